//! Records as JSON, one object a line.

use serde_json::json;

use super::decoding::Decoding;
use super::escape;
use super::keys::Key;
use crate::decode::{self, Decoded, Form, Format, SchemaId, Side, timestamp_type_name};
use crate::record::{Record, TimestampType, TransactionState};

/// Writes records as the command's `--json` does. It keeps its buffers from one to the next.
#[derive(Clone, Debug, Default)]
pub struct RecordWriter {
    shows_transactions: bool,
    key: Vec<u8>,
    value: Vec<u8>,
    header: Vec<u8>,
}

impl RecordWriter {
    /// Writes the usual members.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to add the members `transaction` and `producer_id`.
    #[must_use]
    pub fn show_transactions(self, yes: bool) -> Self {
        Self { shows_transactions: yes, ..self }
    }

    /// Appends one object and a line break. A key or value that does not decode is written as it
    /// is stored, with its reason, and `on_undecodable` is told.
    ///
    /// # Errors
    ///
    /// As for [`Decoder::decode`](crate::decode::Decoder::decode). Nothing is appended then.
    #[inline]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        decoding: &Decoding,
        mut on_undecodable: impl FnMut(Side, &decode::Error),
    ) -> decode::Result<()> {
        let view = record.view();
        let key = decoding.decoder(Side::Key).decode(&view, &mut self.key)?;
        if let Some(reason) = key.as_ref().and_then(Decoded::error) {
            on_undecodable(Side::Key, reason);
        }
        let value = decoding.decoder(Side::Value).decode(&view, &mut self.value)?;
        if let Some(reason) = value.as_ref().and_then(Decoded::error) {
            on_undecodable(Side::Value, reason);
        }
        write_metadata(out, record, self.shows_transactions);
        out.push(b',');
        member(out, b"key", key.as_ref(), decoding.encoding_name(Side::Key));
        if decoding.windowing.is_some() {
            write_window(out, record, decoding);
        }
        out.push(b',');
        member(out, b"value", value.as_ref(), decoding.encoding_name(Side::Value));
        write_headers(out, record, decoding, &mut self.header);
        out.extend(b"}\n");
        Ok(())
    }

    /// Appends an object that has only this key, as a record that had it would show it.
    pub fn write_key(&mut self, out: &mut Vec<u8>, key: Key<'_>, decoding: &Decoding) {
        let encoding = decoding.key.format;
        let shown = match encoding.spelling() {
            Some(Format::String) => Format::String.decode(key.typed, &mut self.key),
            Some(format) => format.decode(key.name, &mut self.key),
            None => Format::Json.decode(key.typed, &mut self.key),
        };
        out.push(b'{');
        member(out, b"key", Some(&shown), encoding.name());
        out.extend(b"}\n");
    }
}

#[inline]
fn write_metadata(out: &mut Vec<u8>, record: &Record, show_transactions: bool) {
    out.extend(br#"{"topic":"#);
    escape::json_string(out, record.topic().as_bytes());
    out.extend(br#","partition":"#);
    escape::number(out, record.partition());
    out.extend(br#","offset":"#);
    escape::number(out, record.offset());
    out.extend(br#","timestamp":"#);
    match record.timestamp().zip(record.timestamp_type()) {
        Some((time_ms, clock)) => {
            escape::number(out, time_ms);
            out.extend(br#","timestamp_type":""#);
            out.extend(timestamp_type(clock).as_bytes());
            out.push(b'"');
        }
        None => out.extend(br#"null,"timestamp_type":null"#),
    }
    if show_transactions {
        let (state, id) = (record.transaction().map(TransactionState::name), record.producer_id());
        out.extend(
            format!(r#","transaction":{},"producer_id":{}"#, json!(state), json!(id)).as_bytes(),
        );
    }
}

#[inline]
fn write_headers(out: &mut Vec<u8>, record: &Record, decoding: &Decoding, scratch: &mut Vec<u8>) {
    out.extend(br#","headers":["#);
    for (index, header) in record.headers().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        out.extend(br#"{"key":"#);
        if !escape::json_string(out, header.key()) {
            sibling(out, b"key", "_encoding", "base64");
        }
        out.push(b',');
        let format = decoding.decoders.header_format(header.key());
        let value = header.value().map(|value| format.decode(value, scratch));
        member(out, b"value", value.as_ref(), format.name());
        out.push(b'}');
    }
    out.push(b']');
}

fn write_window(out: &mut Vec<u8>, record: &Record, decoding: &Decoding) {
    let window = decoding
        .decoder(Side::Key)
        .window(&record.view())
        .map(|it| json!({ "start": it.start(), "end": it.end() }));
    out.extend(format!(r#","key_window":{}"#, json!(window)).as_bytes());
}

/// What the member `timestamp_type` holds.
#[inline]
pub fn timestamp_type(clock: TimestampType) -> &'static str {
    timestamp_type_name(clock)
}

/// Writes `NAME`, then `NAME_encoding`, `NAME_schema_id` and `NAME_error` if there is something to say.
///
/// `own` is the name, already escaped, and `format` is the name of the encoding.
#[inline(always)]
pub fn member(out: &mut Vec<u8>, own: &[u8], decoded: Option<&Decoded<'_>>, format: &str) {
    name(out, own);
    let Some(decoded) = decoded else { return out.extend(b"null") };
    let is_text = match decoded.form() {
        Form::Json => {
            escape::json_document(out, decoded.bytes());
            true
        }
        _ => escape::json_string(out, decoded.bytes()),
    };
    if !is_text || decoded.encoding().is_some() {
        sibling(out, own, "_encoding", if is_text { format } else { "base64" });
    }
    match decoded.schema_id() {
        None => {}
        Some(SchemaId::Number(id)) => {
            sibling_name(out, own, "_schema_id");
            escape::number(out, id);
        }
        Some(id) => sibling(out, own, "_schema_id", &id.to_string()),
    }
    if let Some(reason) = decoded.error() {
        sibling(out, own, "_error", &reason.to_string());
    }
}

/// Writes a name that is already escaped, with its quotes and its colon.
#[inline(always)]
pub fn name(out: &mut Vec<u8>, name: &[u8]) {
    out.push(b'"');
    out.extend(name);
    out.extend(b"\":");
}

fn sibling(out: &mut Vec<u8>, name: &[u8], suffix: &str, text: &str) {
    sibling_name(out, name, suffix);
    escape::json_string(out, text.as_bytes());
}

fn sibling_name(out: &mut Vec<u8>, name: &[u8], suffix: &str) {
    for part in [b",\"", name, suffix.as_bytes(), b"\":"] {
        out.extend(part);
    }
}

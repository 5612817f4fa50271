//! Writes records as JSON, one object on each line. `decode::record_json` defines the members and
//! their order.
//!
//! An annotation is a member that says more about a key or value, such as `value_encoding`.

use serde_json::json;

use super::decoding::Decoding;
use super::escape;
use super::keys::Key;
use crate::decode::record_json::{self, Annotations, Member, MemberWriter, Scalar};
use crate::decode::{self, Decoded, Form, Format, Side};
use crate::record::{RecordView, TimestampType};

/// Writes records as the command's `--json` does. It keeps its buffers from one to the next.
#[derive(Clone, Debug, Default)]
pub struct RecordWriter {
    shows_transactions: bool,
    key: Vec<u8>,
    value: Vec<u8>,
    header: Vec<u8>,
}

impl RecordWriter {
    /// A writer that leaves out `transaction` and `producer_id`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to add the members `transaction` and `producer_id`.
    #[must_use]
    pub fn show_transactions(self, yes: bool) -> Self {
        Self { shows_transactions: yes, ..self }
    }

    /// Appends one object and a line break. A key or value that does not decode is written as it is
    /// stored, with its error, and `on_undecodable` is called for it.
    ///
    /// # Errors
    ///
    /// As for [`Decoder::decode`](crate::decode::Decoder::decode). Nothing is appended then.
    #[inline]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        record: &RecordView<'_>,
        decoding: &Decoding,
        mut on_undecodable: impl FnMut(Side, &decode::Error),
    ) -> decode::Result<()> {
        // The results are read where they lie. Moving them out would take longer than making them.
        let key = decoding.decoder(Side::Key).decode(record, &mut self.key);
        let key = key.as_ref().map_err(Clone::clone)?.as_ref();
        if let Some(reason) = key.and_then(Decoded::error) {
            on_undecodable(Side::Key, reason);
        }
        let value = decoding.decoder(Side::Value).decode(record, &mut self.value);
        let value = value.as_ref().map_err(Clone::clone)?.as_ref();
        if let Some(reason) = value.and_then(Decoded::error) {
            on_undecodable(Side::Value, reason);
        }
        let start = out.len();
        let mut writer = JsonMembers {
            out,
            record,
            decoding,
            shows_transactions: self.shows_transactions,
            key,
            value,
            header_scratch: &mut self.header,
        };
        record_json::write_members(record, &mut writer)?;
        // Every member is written after a comma, the first one too.
        out[start] = b'{';
        out.extend(b"}\n");
        Ok(())
    }

    /// Appends an object whose only member is this key, shown as it would be in a record.
    pub fn write_key(&mut self, out: &mut Vec<u8>, key: Key<'_>, decoding: &Decoding) {
        let encoding = decoding.key.format;
        // `typed` is the key as the user wrote it. For a format such as int64, `name` is its stored
        // bytes, and decoding those gives the spelling that records have.
        let shown = match encoding.text_format() {
            Some(Format::String) => Format::String.decode(key.typed, &mut self.key),
            Some(format) => format.decode(key.name, &mut self.key),
            None => Format::Json.decode(key.typed, &mut self.key),
        };
        out.push(b'{');
        member(out, b"key", Some(&shown), encoding.name());
        out.extend(b"}\n");
    }
}

/// Appends the members of one record, whose key and value have been decoded, as JSON text.
struct JsonMembers<'a> {
    out: &'a mut Vec<u8>,
    record: &'a RecordView<'a>,
    decoding: &'a Decoding,
    shows_transactions: bool,
    key: Option<&'a Decoded<'a>>,
    value: Option<&'a Decoded<'a>>,
    header_scratch: &'a mut Vec<u8>,
}

impl MemberWriter for JsonMembers<'_> {
    #[inline(always)]
    fn wants(&self, member: Member) -> bool {
        match member {
            Member::Transaction | Member::ProducerId => self.shows_transactions,
            Member::KeyWindow => self.decoding.windowing.is_some(),
            _ => true,
        }
    }

    #[inline(always)]
    fn scalar(&mut self, member: Member, value: Scalar<'_>) {
        write_prefix(self.out, member);
        write_scalar(self.out, value);
    }

    #[inline(always)]
    fn key_or_value(&mut self, side: Side) -> decode::Result<Annotations<'static>> {
        let decoded = if side == Side::Key { self.key } else { self.value };
        write_prefix(self.out, side.into());
        Ok(write_decoded(self.out, decoded, self.decoding.encoding_name(side)))
    }

    fn window(&mut self) {
        let window = self.decoding.decoder(Side::Key).window(self.record);
        let window = window.map(|it| json!({ "start": it.start(), "end": it.end() }));
        write_prefix(self.out, Member::KeyWindow);
        self.out.extend(json!(window).to_string().as_bytes());
    }

    #[inline(always)]
    fn headers(&mut self) -> decode::Result<()> {
        let out = &mut *self.out;
        write_prefix(out, Member::Headers);
        out.push(b'[');
        for (index, header) in self.record.headers().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            out.extend(br#"{"key":"#);
            if !escape::json_string(out, header.key()) {
                write_prefix(out, Member::KeyEncoding);
                write_scalar(out, Scalar::Word("base64"));
            }
            out.push(b',');
            let format = self.decoding.decoders.header_format(header.key());
            let value = header.value().map(|value| format.decode(value, self.header_scratch));
            member(out, b"value", value.as_ref(), format.name());
            out.push(b'}');
        }
        out.push(b']');
        Ok(())
    }
}

/// The value of the member `timestamp_type`: `create` or `append`.
#[inline]
pub fn timestamp_type(timestamp_type: TimestampType) -> &'static str {
    record_json::timestamp_type_name(timestamp_type)
}

/// Writes the member `NAME`, followed by those of `NAME_encoding`, `NAME_schema_id` and
/// `NAME_error` that apply.
///
/// `escaped_name` is `NAME` with its JSON escapes, and `encoding` is the name of the format or
/// schema language that `decoded` was decoded from.
#[inline(always)]
pub fn member(
    out: &mut Vec<u8>,
    escaped_name: &[u8],
    decoded: Option<&Decoded<'_>>,
    encoding: &str,
) {
    name(out, escaped_name);
    write_decoded(out, decoded, encoding).write_each(|annotation, value| {
        for part in [b",\"", escaped_name, annotation.suffix().as_bytes(), b"\":"] {
            out.extend(part);
        }
        write_scalar(out, value);
    });
}

/// Writes a name that is already escaped, with its quotes and its colon.
#[inline(always)]
pub fn name(out: &mut Vec<u8>, name: &[u8]) {
    out.push(b'"');
    out.extend(name);
    out.extend(b"\":");
}

/// Writes a key or a value as one JSON value, and returns the annotations that are to follow it.
#[inline(always)]
fn write_decoded<'a>(
    out: &mut Vec<u8>,
    decoded: Option<&Decoded<'_>>,
    encoding: &'a str,
) -> Annotations<'a> {
    let Some(decoded) = decoded else {
        out.extend(b"null");
        return Annotations::default();
    };
    let is_text = if decoded.form() == Form::Json {
        escape::json_document(out, decoded.bytes());
        true
    } else {
        escape::json_string(out, decoded.bytes())
    };
    Annotations {
        encoding: if is_text { decoded.encoding().and(Some(encoding)) } else { Some("base64") },
        schema_id: decoded.schema_id(),
        error: decoded.error().cloned(),
    }
}

#[inline(always)]
fn write_prefix(out: &mut Vec<u8>, member: Member) {
    out.extend_from_slice(member.json_prefix().as_bytes());
}

#[inline(always)]
fn write_scalar(out: &mut Vec<u8>, value: Scalar<'_>) {
    match value {
        Scalar::Null => out.extend(b"null"),
        Scalar::Integer(integer) => escape::number(out, integer),
        Scalar::Word(word) => {
            out.push(b'"');
            out.extend_from_slice(word.as_bytes());
            out.push(b'"');
        }
        Scalar::Text(text) => _ = escape::json_string(out, text.as_bytes()),
        Scalar::Display(text) => _ = escape::json_string(out, text.to_string().as_bytes()),
    }
}

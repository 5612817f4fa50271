//! Records as JSON, one object a line.

use kseek::decode::{Decoded, Form, SchemaId};
use kseek::{TimestampType, TransactionState};
use serde_json::json;

use super::shown::Shown;
use crate::text::escape;

pub(super) fn record(out: &mut Vec<u8>, shown: &mut Shown<'_>, show_transactions: bool) {
    let (record, decoding) = (shown.record, shown.decoding);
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
    out.push(b',');
    member(out, b"key", shown.key.as_ref(), decoding.key.encoding());
    if decoding.windowing.is_some() {
        window(out, shown);
    }
    out.push(b',');
    member(out, b"value", shown.value.as_ref(), decoding.value.encoding());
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
        let (value, format) = shown.header(&header);
        member(out, b"value", value.as_ref(), format);
        out.push(b'}');
    }
    out.extend(b"]}\n");
}

fn window(out: &mut Vec<u8>, shown: &Shown<'_>) {
    let window = shown.window().map(|it| json!({ "start": it.start(), "end": it.end() }));
    out.extend(format!(r#","key_window":{}"#, json!(window)).as_bytes());
}

pub(crate) fn timestamp_type(clock: TimestampType) -> &'static str {
    if clock == TimestampType::Append { "append" } else { "create" }
}

/// An object that holds only a key.
pub(super) fn key(out: &mut Vec<u8>, key: &Decoded<'_>, format: &str) {
    out.push(b'{');
    member(out, b"key", Some(key), format);
    out.extend(b"}\n");
}

/// Writes `NAME`, then `NAME_encoding`, `NAME_schema_id` and `NAME_error` if there is something to say.
#[inline(always)]
pub(super) fn member(out: &mut Vec<u8>, own: &[u8], decoded: Option<&Decoded<'_>>, format: &str) {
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

#[inline(always)]
pub(super) fn name(out: &mut Vec<u8>, name: &[u8]) {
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

/// A line for the commands that print few enough to build a tree for each.
pub(crate) fn line(out: &mut Vec<u8>, object: &serde_json::Value) {
    escape::json_document(out, object.to_string().as_bytes());
    out.push(b'\n');
}

//! Records as JSON, one object a line.

use kseek::{Header, TimestampType};

use super::escape;
use super::writer::Shown;
use crate::decode::{Decoded, Form};

pub(super) fn record(out: &mut Vec<u8>, Shown { record, key, value }: &Shown<'_>) {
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
    out.push(b',');
    field(out, b"key", key.as_ref());
    out.push(b',');
    field(out, b"value", value.as_ref());
    out.extend(br#","headers":["#);
    for (index, each) in record.headers().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        header(out, &each);
    }
    out.extend(b"]}\n");
}

pub(crate) fn timestamp_type(clock: TimestampType) -> &'static str {
    if clock == TimestampType::Append { "append" } else { "create" }
}

/// An object that holds only a key.
pub(crate) fn key(out: &mut Vec<u8>, key: &Decoded<'_>) {
    out.push(b'{');
    field(out, b"key", Some(key));
    out.extend(b"}\n");
}

fn header(out: &mut Vec<u8>, header: &Header<'_>) {
    let stored = |bytes| Decoded { bytes, form: Form::Stored };
    out.push(b'{');
    field(out, b"key", Some(&stored(header.key())));
    out.push(b',');
    field(out, b"value", header.value().map(stored).as_ref());
    out.push(b'}');
}

/// Writes `NAME`, then `NAME_encoding` and `NAME_error` if there is something to say.
#[inline]
fn field<const N: usize>(out: &mut Vec<u8>, name: &[u8; N], decoded: Option<&Decoded<'_>>) {
    out.push(b'"');
    out.extend(name);
    out.extend(b"\":");
    let Some(Decoded { bytes, form }) = decoded else {
        return out.extend(b"null");
    };
    let encoding = match form {
        Form::Stored | Form::Failed(_) => (!escape::json_string(out, bytes)).then_some("base64"),
        Form::Text(format) => {
            escape::json_string(out, bytes);
            Some(format.name())
        }
        Form::Json(format) => {
            escape::json_document(out, bytes);
            Some(format.name())
        }
    };
    if let Some(encoding) = encoding {
        sibling(out, name, "_encoding", encoding);
    }
    if let Form::Failed(reason) = form {
        sibling(out, name, "_error", reason);
    }
}

fn sibling(out: &mut Vec<u8>, name: &[u8], suffix: &str, text: &str) {
    for part in [b",\"", name, suffix.as_bytes(), b"\":"] {
        out.extend(part);
    }
    escape::json_string(out, text.as_bytes());
}

/// A line for the commands that print few enough to build a tree for each.
pub(crate) fn line(out: &mut Vec<u8>, object: &serde_json::Value) {
    escape::json_document(out, object.to_string().as_bytes());
    out.push(b'\n');
}

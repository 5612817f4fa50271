//! Prints a `serde_json::Value` as one line. This is for commands with little output, since
//! building the value is slow.

use kseek::search::escape;

pub(crate) fn line(out: &mut Vec<u8>, object: &serde_json::Value) {
    escape::json_document(out, object.to_string().as_bytes());
    out.push(b'\n');
}

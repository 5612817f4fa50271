//! JSON for the commands that print few enough lines to build a tree for each.

use kseek::search::escape;

pub(crate) fn line(out: &mut Vec<u8>, object: &serde_json::Value) {
    escape::json_document(out, object.to_string().as_bytes());
    out.push(b'\n');
}

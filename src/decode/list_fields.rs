//! Lists the fields of a key or a value.

use super::decoder::{Decoder, with_scratch};
use super::error::Result;
use super::json::node::Node;
use super::json::scanner;
use super::pointer::Pointer;
use crate::record::RecordView;

const MAX_DEPTH: usize = 8;
const MAX_FIELDS: usize = 2000;

impl Decoder {
    /// The fields of the record's key or value, as pointers. A program can use them to suggest a
    /// correction for a misspelt field.
    ///
    /// Only the first element of an array is listed. The result has at most 2,000 fields, from the
    /// first 8 levels.
    ///
    /// # Errors
    ///
    /// If the key or value is not JSON and does not decode, or as for [`find`](Self::find).
    pub fn fields(&self, record: &RecordView<'_>) -> Result<Vec<Pointer>> {
        let mut fields = Vec::new();
        self.with_memory_limit(|tracker| {
            with_scratch(|scratch| {
                if let Some(json) = self.locate(record, Pointer::whole(), scratch, tracker)? {
                    add_fields(json, &mut Vec::new(), &mut fields);
                }
                Ok(())
            })
        })?;
        Ok(fields)
    }
}

/// Adds the fields within `json`, which is valid and lies at `path` in its document.
fn add_fields(json: &str, path: &mut Vec<String>, fields: &mut Vec<Pointer>) {
    let mut add = |name: String, value: &str| {
        if path.len() < MAX_DEPTH && fields.len() < MAX_FIELDS {
            path.push(name);
            fields.push(Pointer::from_steps(&Vec::from_iter(path.iter().map(String::as_str))));
            add_fields(value, path, fields);
            path.pop();
        }
    };
    if json.starts_with('[') {
        scanner::elements(json, |first| {
            add("0".into(), first);
            // `None` declines the other elements.
            None
        });
        return;
    }
    _ = scanner::members(json.as_bytes(), |name, value| {
        if let (Ok(name), Ok(value)) = (str::from_utf8(name.json()), str::from_utf8(value))
            && let Ok(Node::String(name)) = Node::of(name)
        {
            add(name.into(), value);
        }
    });
}

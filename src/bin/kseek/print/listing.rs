//! Prints rows that a command builds as JSON objects: either as they are, or with chosen members as
//! columns.

use serde_json::Value;

use super::json;
use super::output::Output;
use super::row::Row;
use super::table::Column;
use crate::failure::Result;
use crate::text::words;

pub(crate) struct Listing {
    output: Output,
    /// The member that each column shows, or `None` if the output is JSON.
    members: Option<Vec<&'static str>>,
}

impl Listing {
    /// `columns` pairs a member's name with its column. A member whose name ends in `_ms` is shown
    /// as a duration.
    pub(crate) fn new(
        is_json: bool,
        columns: impl IntoIterator<Item = (&'static str, Column)>,
    ) -> Self {
        let (members, columns): (Vec<_>, _) = columns.into_iter().unzip();
        Self {
            output: Output::json_or_columns(is_json, columns),
            members: (!is_json).then_some(members),
        }
    }

    pub(crate) fn print(&mut self, object: &Value) -> Result<()> {
        self.output.record(|out| {
            let Some(members) = &self.members else { return json::line(out, object) };
            let mut row = Row::new(out);
            for member in members {
                match &object[member] {
                    Value::Null => row.bytes(None),
                    Value::String(text) => row.text(text),
                    number if member.ends_with("_ms") => {
                        row.text(&words::signed_duration(number.as_i64().unwrap_or(i64::MAX)));
                    }
                    other => row.text(&other.to_string()),
                }
            }
            row.end();
        })
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.output.flush()
    }
}

//! The FIELDs that an index can be on: those that some flag tests for equality.

use std::fmt;
use std::str::FromStr;

use kseek::decode::{Field, Pointer, Side};

use super::FilterFlags;

const FORMS: &str = "expected key, header:NAME, /json/pointer or key:/json/pointer";

/// It is shown as it is typed, which is also the name of its index.
#[derive(Clone)]
pub(crate) enum Indexable {
    Key,
    Header(String),
    Within(Side, Pointer),
}

impl Indexable {
    /// The first that these filters test for equality.
    pub(crate) fn tested_by(flags: &FilterFlags) -> Option<Self> {
        let key = flags.key.iter().map(|_| Self::Key);
        let headers = flags.header.iter().filter_map(|it| it.split_once('='));
        let all = key
            .chain(headers.map(|(name, _)| Self::Header(name.into())))
            .chain(flags.key_where.iter().map(|test| Self::Within(Side::Key, test.pointer.clone())))
            .chain(
                flags
                    .value_where
                    .iter()
                    .map(|test| Self::Within(Side::Value, test.pointer.clone())),
            );
        // A test may have the empty pointer, and a FIELD may not.
        all.into_iter().find(|field| field.to_string().parse::<Self>().is_ok())
    }
}

impl FromStr for Indexable {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let refusal = match text.parse().map_err(|_| FORMS)? {
            // No filter could ask for it, since a test's first `=` ends the name.
            _ if text.contains('=') => {
                "an index is on a field, whatever its value: leave out the ="
            }
            Field::Whole(Side::Key) => return Ok(Self::Key),
            Field::Header(name) if name.is_empty() => "the header's name is missing",
            Field::Header(name) => return Ok(Self::Header(name)),
            Field::Within(side, pointer) => return Ok(Self::Within(side, pointer)),
            Field::Whole(_) => "no filter looks for a whole value, so name a field of it",
            Field::WindowStart | Field::WindowEnd => "no filter looks for one window",
            Field::Transaction | Field::ProducerId => "no index serves a filter on that",
            _ => "topics, partitions, offsets and times are found without an index",
        };
        Err(format!("{refusal}; {FORMS}"))
    }
}

impl fmt::Display for Indexable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = match self.clone() {
            Self::Key => Field::Whole(Side::Key),
            Self::Header(name) => Field::Header(name),
            Self::Within(side, pointer) => Field::Within(side, pointer),
        };
        field.fmt(f)
    }
}

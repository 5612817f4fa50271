//! The FIELDs that an index can be on: those that some flag tests for equality.

use std::fmt;
use std::str::FromStr;

use crate::flags::FilterFlags;
use crate::flags::field::Field;
use crate::search::json::Pointer;

const FORMS: &str = "expected key, header:NAME, /json/pointer or key:/json/pointer";

/// It is shown as it is typed, which is also the name of its index.
#[derive(Clone)]
pub(crate) enum Indexable {
    Key,
    Header(String),
    KeyField(Pointer),
    ValueField(Pointer),
}

impl Indexable {
    /// The first that these filters test for equality.
    pub(crate) fn tested_by(flags: &FilterFlags) -> Option<Self> {
        let key = flags.key.iter().map(|_| Self::Key);
        let headers = flags.header.iter().filter_map(|it| it.split_once('='));
        let all = key
            .chain(headers.map(|(name, _)| Self::Header(name.into())))
            .chain(flags.key_where.iter().map(|test| Self::KeyField(test.pointer.clone())))
            .chain(flags.value_where.iter().map(|test| Self::ValueField(test.pointer.clone())));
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
            Field::Key(None) => return Ok(Self::Key),
            Field::Header(name) if name.is_empty() => "the header's name is missing",
            Field::Header(name) => return Ok(Self::Header(name)),
            Field::Key(Some(pointer)) => return Ok(Self::KeyField(pointer)),
            Field::Value(Some(pointer)) => return Ok(Self::ValueField(pointer)),
            Field::Value(None) => "no filter looks for a whole value, so name a field of it",
            _ => "topics, partitions, offsets and times are found without an index",
        };
        Err(format!("{refusal}; {FORMS}"))
    }
}

impl fmt::Display for Indexable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key => f.write_str("key"),
            Self::Header(name) => write!(f, "header:{name}"),
            Self::KeyField(pointer) => write!(f, "key:{pointer}"),
            Self::ValueField(pointer) => pointer.fmt(f),
        }
    }
}

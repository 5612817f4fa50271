//! The fields that can be indexed. An index on a field helps only a filter that tests it for
//! equality.

use std::fmt;
use std::str::FromStr;

use crate::decode::{Field, Pointer, Side};

use crate::search::error::Error;

const FORMS: &str = "expected words, key, header:NAME, /json/pointer or key:/json/pointer";

/// The field that an index is on. It is parsed and shown like a [`Field`], and that text is also
/// the index's name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IndexField {
    /// `words`: the [words](crate::decode::Decoders::word) of keys, values and headers.
    Words,
    /// `key`
    Key,
    /// `header:NAME`
    Header(String),
    /// `/json/pointer` or `key:/json/pointer`
    Within(Side, Pointer),
}

impl FromStr for IndexField {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "words" {
            return Ok(Self::Words);
        }
        let refusal = match text.parse().map_err(|_| Error::new(FORMS))? {
            // No filter could use such an index, since the first `=` of a filter ends the field's
            // name.
            _ if text.contains('=') => "an index covers all values of a field, so leave out the =",
            Field::Whole(Side::Key) => return Ok(Self::Key),
            Field::Header(name) if name.is_empty() => "the header's name is missing",
            Field::Header(name) => return Ok(Self::Header(name)),
            Field::Within(side, pointer) => return Ok(Self::Within(side, pointer)),
            Field::Whole(_) => "a whole value cannot be indexed, so name a field of it",
            Field::WindowStart | Field::WindowEnd => "a window cannot be indexed",
            Field::Transaction | Field::ProducerId => {
                "transactions and producer ids cannot be indexed"
            }
            _ => "topics, partitions, offsets and times are found without an index",
        };
        Err(Error::new(format!("{refusal}; {FORMS}")))
    }
}

impl fmt::Display for IndexField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = match self.clone() {
            Self::Words => return f.write_str("words"),
            Self::Key => Field::Whole(Side::Key),
            Self::Header(name) => Field::Header(name),
            Self::Within(side, pointer) => Field::Within(side, pointer),
        };
        field.fmt(f)
    }
}

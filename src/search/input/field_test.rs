//! Parses a test of one field for equality.

use crate::decode::{Number, Pointer, Side};
use crate::search::error::{Error, ErrorKind, Result};

/// A field of a key or a value, and the text that it must equal: `FIELD=VALUE`. See
/// [`SearchBuilder::field_equals`](crate::search::SearchBuilder::field_equals).
#[derive(Clone, Debug)]
pub struct FieldTest {
    pointer: Pointer,
    expected: String,
}

impl FieldTest {
    /// Parses a test such as `status=failed` or `/items/0/sku=A1`.
    ///
    /// # Errors
    ///
    /// If it is malformed, or looks like a comparison of another kind.
    pub fn parse(side: Side, text: &str) -> Result<Self> {
        let (field, expected) = match text.split_once('=') {
            Some((field, expected)) if !has_other_operator(field, expected) => (field, expected),
            None if !text.contains(['<', '>']) => {
                let form = "expected a field and a value, such as status=failed or items[0].sku=A1";
                return Err(Error::new(form));
            }
            _ => {
                let message = "a field can only be tested for equality, as in /status=paid, with \
                               no spaces or quotes";
                return Err(Error::new(message).with_kind(ErrorKind::NotEquality));
            }
        };
        Ok(Self { pointer: Pointer::parse_within(side, field)?, expected: expected.into() })
    }

    /// The field.
    pub fn pointer(&self) -> &Pointer {
        &self.pointer
    }

    /// The text that the field must equal.
    pub fn expected(&self) -> &str {
        &self.expected
    }
}

/// Whether the two sides of a test's first `=` look like another language's comparison, such as
/// `/total>=500` or `/status="paid"`. Taken as it stands, that would silently match nothing.
fn has_other_operator(pointer: &str, expected: &str) -> bool {
    let mut rest = expected.chars();
    pointer.ends_with(['<', '>', '!', '~', '^', '$', '*', ' '])
        || match rest.next() {
            Some('=' | '~' | ' ') => true,
            Some('<' | '>') => Number::parse(rest.as_str()).is_some(),
            Some(quote @ ('"' | '\'')) => rest.as_str().ends_with(quote),
            _ => false,
        }
}

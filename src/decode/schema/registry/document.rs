//! A schema as a registry sends it, and the paths by which it is asked for.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use super::encryption::Rules;

const UNSAFE_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A schema with the rules for its records.
pub(super) struct Contract {
    pub(super) document: Document,
    pub(super) rules: Rules,
    pub(super) is_in_named_context: bool,
}

/// A schema as a registry sends it.
pub(super) struct Document {
    pub(super) kind: String,
    pub(super) text: String,
    pub(super) references: Vec<Reference>,
}

pub(super) struct Reference {
    pub(super) name: String,
    /// Where the API has it.
    pub(super) path: String,
    /// What a message calls it.
    pub(super) title: String,
}

pub(super) fn escape(name: &str) -> PercentEncode<'_> {
    utf8_percent_encode(name, UNSAFE_IN_URL)
}

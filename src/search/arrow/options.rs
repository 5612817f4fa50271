//! The choice of columns for record batches.

use crate::decode::Field;
use crate::search::describe::Description;

/// Which columns [`Search::arrow`](crate::search::Search::arrow) gives.
///
/// By default they are `topic`, `partition`, `offset`, `timestamp`, `key`, `value` and `headers`,
/// with the types that a first pass over the records finds. If some key or value does not decode,
/// `key_bytes` and `key_error`, or `value_bytes` and `value_error`, come after those.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ArrowOptions {
    pub(super) is_raw: bool,
    pub(super) fields: Vec<Field>,
    pub(super) description: Option<Description>,
    /// Whether `description` is from the search's own first pass.
    pub(super) is_first_pass: bool,
    pub(super) columns: Option<Vec<String>>,
    pub(super) value_fields: Option<Vec<String>>,
}

impl ArrowOptions {
    /// The default columns, typed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives keys, values and headers' values as the bytes that Kafka holds. That needs no first
    /// pass. Filters still decode them.
    pub fn raw(self) -> Self {
        Self { is_raw: true, ..self }
    }

    /// Gives one column for each of these fields, in place of the default columns. `/user/id` is
    /// named `user_id`, and `header:trace` is named `header_trace`.
    pub fn fields(self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self { fields: fields.into_iter().collect(), ..self }
    }

    /// Takes the types from this description, and makes no first pass. A record that does not fit
    /// is an error of kind [`NotAsDescribed`](crate::search::ErrorKind::NotAsDescribed).
    pub fn description(self, description: Description) -> Self {
        Self { description: Some(description), is_first_pass: false, ..self }
    }

    /// Like [`description`](Self::description), for one that the same search has made since its
    /// ends were [fixed](crate::search::Search::fix_ends). A record that does not fit it has taken
    /// the place of a removed one, so the error is of kind
    /// [`Incomplete`](crate::search::ErrorKind::Incomplete).
    pub fn first_pass(self, description: Description) -> Self {
        Self { description: Some(description), is_first_pass: true, ..self }
    }

    /// Builds only the columns with these names, in this order. With no names, a batch has only its
    /// number of rows.
    ///
    /// If a named column reads the value, and some value does not decode, `value_error` comes after
    /// them, unless it or `value_bytes` is named. The same goes for the key.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Builds only these fields of the struct in the column `value`, in this order. Give the names
    /// that the struct's fields have in the schema.
    pub fn value_fields(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { value_fields: Some(names.into_iter().map(Into::into).collect()), ..self }
    }
}

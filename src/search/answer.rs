//! The result of a search method that returns all at once, such as a count.

use super::error::{Error, ErrorKind, Result};
use crate::summary::Summary;

/// A result that may not be certain, which means that records may be missing from it. Both ways to
/// take the value also tell whether it is certain.
#[derive(Debug)]
#[must_use]
pub struct Answer<T> {
    pub(super) value: T,
    pub(super) summary: Summary,
    /// An error of kind `Incomplete`.
    pub(super) uncertainty: Option<Error>,
    pub(super) warning: Option<Error>,
}

impl<T> Answer<T> {
    /// Returns the value if the answer is certain.
    ///
    /// # Errors
    ///
    /// Of kind [`Incomplete`](ErrorKind::Incomplete) if it is not.
    pub fn certain(self) -> Result<T> {
        match self.uncertainty {
            Some(error) => Err(error),
            None => Ok(self.value),
        }
    }

    /// Returns the value even if it is not certain, with the error that
    /// [`certain`](Self::certain) would have returned.
    pub fn into_parts(self) -> (T, Option<Error>) {
        (self.value, self.uncertainty)
    }

    /// The ranges that were searched, and any reasons why records in them may have been missed.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// A problem with the file of keys or with the counted fields. It is set only in a
    /// [lenient](crate::Query::lenient) search. In any other, the problem makes the answer
    /// uncertain.
    pub fn warning(&self) -> Option<&Error> {
        self.warning.as_ref()
    }

    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Answer<U> {
        let Self { value, summary, uncertainty, warning } = self;
        Answer { value: convert(value), summary, uncertainty, warning }
    }
}

/// Passes on an item or a failure. An error of kind `Incomplete` gives `None` instead, and is
/// stored in `uncertainty` unless that holds an earlier one.
#[inline]
pub(super) fn defer_incomplete<T>(
    item: Result<T, impl Into<Error>>,
    uncertainty: &mut Option<Error>,
) -> Result<Option<T>> {
    match item.map_err(Into::into) {
        Ok(item) => Ok(Some(item)),
        Err(error) if *error.kind() == ErrorKind::Incomplete => {
            uncertainty.get_or_insert(error);
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

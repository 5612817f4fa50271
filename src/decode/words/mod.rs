//! Words: a filter for them, and an index of them that also serves other filters.
//!
//! The index lists a record under a *term* for each of its words. A filter can use the index if it
//! knows terms that a record must have for the filter to pass it or be unsure of it.

// | Module | Purpose |
// |---|---|
// | `tokenizer` | splits text into words, and folds their case |
// | `phrase` | finds consecutive words in a text |
// | `term`, `ascii_runs` | the terms of a text |
// | `indexer`, `logical_values` | the terms of a record |
// | `required`, `outline` | the terms that a filter requires |
// | `properties` | what the tests and the fuzzer check |

mod ascii_runs;
mod indexer;
mod logical_values;
mod outline;
mod phrase;
#[cfg(any(test, fuzzing))]
pub(crate) mod properties;
mod required;
mod term;
#[cfg(test)]
mod tests;
mod tokenizer;

use std::sync::Arc;

pub(crate) use self::phrase::Phrase;
pub(crate) use self::required::RequiredTerms;
use super::decoders::Decoders;
use super::error::Result;
use crate::query::Filter;

impl Decoders {
    /// A filter that passes a record whose decoded key or value, or the name or value of some
    /// header, has the words of `text` next to each other, in any case.
    ///
    /// A word is a run of letters and digits, with their combining marks. So `10086` is found in
    /// `order_10086` and in an Avro long, but not in `110086`. Chinese, Japanese and Korean
    /// characters end a word of other scripts, and any run of them is found within a longer one.
    /// JSON's escapes count as the characters that they stand for, except in
    /// [`Format::String`](super::Format::String).
    ///
    /// The filter is unsure of the same records as [`contains`](Self::contains). It can use the
    /// [index of words](Self::word_indexer), unless all that `text` has are single Chinese,
    /// Japanese or Korean characters.
    ///
    /// ```
    /// use kseek::decode::Decoders;
    /// use kseek::{Query, logdir::LogDir};
    ///
    /// # fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
    /// let query = Query::backward().filter(Decoders::new().word("status PAID")?);
    /// assert!(orders.scan(query).next().transpose()?.is_some());
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If `text` has no word.
    pub fn word(&self, text: &str) -> Result<Filter> {
        let filter = self.search_anywhere(Arc::new(Phrase::new(text)?));
        Ok(self.with_word_terms(filter, &RequiredTerms::of_text(text.as_bytes())))
    }

    /// Lets `filter` use the index of words. It must fail every record that lacks the terms.
    pub(crate) fn with_word_terms(&self, filter: Filter, required: &RequiredTerms) -> Filter {
        let index = self.word_index();
        let groups = required.groups();
        groups.fold(filter, |filter, group| filter.with_any_index_term(index.clone(), group))
    }
}

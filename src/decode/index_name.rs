//! The names of indexes on decoded keys and fields, and the term that a filter asks one for.

use std::cell::RefCell;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::decoder::{Decoder, Reading};
use super::field::Field;
use super::format::Format;
use super::number;
use super::pointer::Pointer;
use super::time::TimeText;
use crate::query::{Filter, IndexName, Term};

/// Raise it when some record gets a term that it lacked before, so that older indexes are not used.
const VERSION: u32 = 1;

/// Stands beside the version where a field can be a schema's time, or a decimal of Connect's.
const TYPED_VERSION: &str = "typed 2 ";

impl Decoder {
    pub(super) fn with_field_term(&self, filter: Filter, pointer: &Pointer, text: &str) -> Filter {
        let name = self.field_index(pointer);
        with_term(text, self.may_be_typed(pointer), |term| add_term(filter, name, term))
    }

    pub(super) fn index_name(&self, name: &str) -> IndexName {
        self.index_name_with(name, self.fingerprint())
    }

    fn index_name_with(&self, name: &str, fingerprint: u64) -> IndexName {
        let settings = format!("{fingerprint:016x} {}", self.label);
        IndexName { name: name.into(), settings: settings.into() }
    }

    pub(super) fn field_index(&self, pointer: &Pointer) -> IndexName {
        let mut fingerprint = self.fingerprint();
        if self.may_be_typed(pointer) {
            fingerprint = xxh3_64(format!("{TYPED_VERSION}{fingerprint}").as_bytes());
        }
        self.index_name_with(&Field::Within(self.side(), pointer.clone()).to_string(), fingerprint)
    }

    /// Whether the field can be a schema's time, or a decimal of Connect's.
    pub(super) fn may_be_typed(&self, pointer: &Pointer) -> bool {
        match self.reading {
            _ if self.reads_text() => self.fallback.is_some() || pointer.is_in_payload(),
            Reading::Format(format) => format.has_parts(),
            Reading::Schema(_) => true,
            Reading::Internal => false,
        }
    }

    /// A hash of all that its reading depends on. No secret goes into it.
    fn fingerprint(&self) -> u64 {
        let fallback = self.fallback.as_deref().map(|it| it.as_ref().ok().map(Self::fingerprint));
        let Self { framing, windowing, .. } = self;
        let mut all = format!("{VERSION} {} {framing:?} {windowing:?} {fallback:?} ", self.side());
        all.extend(self.charset.map(|charset| format!("{charset} ")));
        let reading = match &self.reading {
            // Indexes that were built with no format have `string` here.
            Reading::Format(Format::String) if !self.is_auto => "stored".into(),
            Reading::Format(format) => format.name().into(),
            Reading::Schema(source) => source.identity(self.side()),
            Reading::Internal => super::internal::NAME.into(),
        };
        xxh3_64(&[all.into_bytes(), reading].concat())
    }
}

/// Promises that the filter fails every record to which this index does not give the term.
pub(super) fn add_term(mut filter: Filter, name: IndexName, term: &[u8]) -> Filter {
    filter.terms.push(Arc::new(Term { name, bytes: term.into() }));
    filter
}

/// What spells a number is known by its value, in a string too, since a test does not say which
/// of the two it is after. Where fields have types, the same holds for what spells a time.
pub(super) fn with_term<T>(text: &str, may_be_typed: bool, take: impl FnOnce(&[u8]) -> T) -> T {
    thread_local!(static NUMBER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    NUMBER.with_borrow_mut(|encoded| {
        encoded.clear();
        if number::encode(text, encoded).is_some() {
            return take(encoded);
        }
        match may_be_typed.then(|| TimeText::parse_time(text)).flatten() {
            Some(TimeText::SinceEpoch(nanos) | TimeText::OfDay(nanos)) => {
                take(&nanos.whole.to_be_bytes())
            }
            _ => take(text.as_bytes()),
        }
    })
}

//! Names the indexes on decoded keys and fields, and computes their terms.
//!
//! A term is the byte string under which an index lists a record. An index's name includes a hash
//! of the decoder's settings, so that the index serves only decoders that give records the same
//! terms. The hash and the terms are stored in index files, so they must not change unless
//! [`VERSION`] does.

use std::cell::RefCell;

use xxhash_rust::xxh3::xxh3_64;

use super::decoder::{Decoder, DecoderKind};
use super::field::Field;
use super::format::Format;
use super::number;
use super::pointer::Pointer;
use super::time::TimeText;
use crate::query::{Filter, IndexName};

/// Raise this whenever some record gets a term that it did not have, so that older indexes are not
/// used.
const VERSION: u32 = 1;

/// Like [`VERSION`], but hashed only for fields that [may have a logical
/// type](Decoder::may_have_logical_type), so that raising it leaves other indexes usable.
const LOGICAL_TYPE_VERSION: &str = "typed 2 ";

/// Like [`VERSION`], but hashed only for the index on keys that a fallback may decode.
const FALLBACK_KEY_VERSION: &str = "keys 2 ";

impl Decoder {
    /// Lets `filter` use this decoder's index on the field at `pointer`. The filter must pass only
    /// records in which that field equals `text`.
    pub(super) fn with_field_term(&self, filter: Filter, pointer: &Pointer, text: &str) -> Filter {
        let name = self.field_index(pointer);
        with_term(text, self.may_have_logical_type(pointer), |term| {
            filter.with_index_term(name, term)
        })
    }

    /// The full name of this decoder's index on keys.
    pub(super) fn key_index(&self) -> IndexName {
        self.index_name("key", self.fallback.is_some().then_some(FALLBACK_KEY_VERSION))
    }

    /// The full name of this decoder's index on a field.
    pub(super) fn field_index(&self, pointer: &Pointer) -> IndexName {
        let name = Field::Within(self.side(), pointer.clone()).to_string();
        self.index_name(&name, self.may_have_logical_type(pointer).then_some(LOGICAL_TYPE_VERSION))
    }

    /// The full name of an index: `name`, with this decoder's label and a hash of its settings and
    /// of the index's own version, if it has one.
    fn index_name(&self, name: &str, version: Option<&str>) -> IndexName {
        let mut fingerprint = self.fingerprint();
        if let Some(version) = version {
            fingerprint = xxh3_64(format!("{version}{fingerprint}").as_bytes());
        }
        let settings = format!("{fingerprint:016x} {}", self.label);
        IndexName { name: name.into(), settings: settings.into() }
    }

    /// Whether the field may have a logical type: a time that a schema or MessagePack marks as
    /// such, or a Kafka Connect decimal.
    pub(super) fn may_have_logical_type(&self, pointer: &Pointer) -> bool {
        match self.kind {
            // Text has such types only by way of the fallback decoder's schemas, or under
            // `/payload` in Kafka Connect's envelope.
            _ if self.reads_text() => self.fallback.is_some() || pointer.is_in_payload(),
            DecoderKind::Format(format) => format.decodes_to_json(),
            DecoderKind::Schema(_) => true,
            DecoderKind::Internal => false,
        }
    }

    /// A hash of every setting that affects how records decode. No secret goes into it.
    pub(super) fn fingerprint(&self) -> u64 {
        let fallback = self.fallback.as_deref().map(|it| it.as_ref().ok().map(Self::fingerprint));
        let Self { framing, windowing, .. } = self;
        let mut settings =
            format!("{VERSION} {} {framing:?} {windowing:?} {fallback:?} ", self.side());
        if let Some(charset) = self.charset {
            settings += &format!("{charset} ");
        }
        if self.compares_json_keys {
            settings += "json keys ";
        }
        let kind = match &self.kind {
            // The automatic decoder also has `Format::String`, and must hash differently.
            DecoderKind::Format(Format::String) if !self.is_auto => "stored".into(),
            DecoderKind::Format(format) => format.name().into(),
            DecoderKind::Schema(source) => source.identity(self.side()),
            DecoderKind::Internal => super::internal::NAME.into(),
        };
        xxh3_64(&[settings.into_bytes(), kind].concat())
    }
}

/// Calls `take` with the term for a field whose value has this text.
///
/// The term of a number depends only on its value, so that `1.50` and `1.5` have the same term. The
/// string `"1.50"` has that term too, since a filter does not say whether it wants a number or a
/// string. If `may_have_logical_type` is set, the term of a time likewise depends only on the time.
pub(super) fn with_term<T>(
    text: &str,
    may_have_logical_type: bool,
    take: impl FnOnce(&[u8]) -> T,
) -> T {
    thread_local!(static NUMBER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    NUMBER.with_borrow_mut(|encoded| {
        encoded.clear();
        if number::encode(text, encoded).is_some() {
            return take(encoded);
        }
        let time = if may_have_logical_type { TimeText::parse_time(text) } else { None };
        match time {
            Some(TimeText::SinceEpoch(nanos) | TimeText::OfDay(nanos)) => {
                take(&nanos.whole.to_be_bytes())
            }
            _ => take(text.as_bytes()),
        }
    })
}

//! Indexes on a field of the decoded key or value.
//!
//! A record is left out of a search only if the filter would plainly fail it. So values that are
//! equal have one term, and a record that the filter might be unsure of is found by every term.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use xxhash_rust::xxh3::xxh3_64;

use super::decoder::{Decoder, Reading, with_scratch};
use super::error::Result;
use super::field::Field;
use super::format::Format;
use super::number;
use super::pointer::{Node, Pointer};
use crate::index::{Indexer, Terms};
use crate::query::{Filter, IndexName};

/// Raise it when some record gets a term that it lacked before, so that older indexes are not used.
const VERSION: u32 = 1;

/// An [index](crate::index) on a decoded field. It stands in front of [`Decoder::field_equals`].
#[derive(Clone, Debug)]
pub struct FieldIndexer {
    indexer: Indexer,
    findings: Arc<Findings>,
}

/// What a build has met, from which a mistyped field or a missing format shows.
#[derive(Debug, Default)]
struct Findings {
    field: AtomicBool,
    undecodable: AtomicBool,
}

impl FieldIndexer {
    /// The index is named as its [`Field`] is shown, and serves decoders that read as this one does.
    pub fn new(decoder: &Decoder, pointer: &Pointer) -> Self {
        let (name, findings) = (decoder.field_index(pointer), Arc::new(Findings::default()));
        let (decoder, pointer, met) = (decoder.clone(), pointer.clone(), findings.clone());
        let indexer = Indexer::custom(&name.name, &name.settings, move |record, terms| {
            Ok(decoder.metered(|meter| {
                with_scratch(|it| met.enter(decoder.node(record, &pointer, it, meter), terms))
            })?)
        });
        Self { indexer, findings }
    }

    /// What to build the index with.
    pub fn indexer(&self) -> &Indexer {
        &self.indexer
    }

    /// Whether a build has met a record whose field is a scalar.
    pub fn has_met_field(&self) -> bool {
        self.findings.field.load(Ordering::Relaxed)
    }

    /// Whether a build has met a record that does not decode, which every search then has to read.
    pub fn has_met_undecodable(&self) -> bool {
        self.findings.undecodable.load(Ordering::Relaxed)
    }
}

impl Findings {
    fn enter(&self, node: Result<Option<Node<'_>>>, terms: &mut Terms) -> Result<()> {
        let flag = match node {
            Ok(node) => {
                let Some(text) = node.as_ref().and_then(Node::text) else { return Ok(()) };
                with_term(text, |term| terms.add(term));
                &self.field
            }
            Err(error) if error.is_undecodable() => {
                terms.add_any();
                &self.undecodable
            }
            Err(error) => return Err(error),
        };
        // Threads that only read a flag do not contend for it.
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Decoder {
    /// Sets a text that its indexes keep, from which a program can make the decoder again. It must
    /// hold no secret. An index serves only decoders with the same label.
    ///
    /// An index's [settings](crate::index::Listed::settings) are a hash of all that the decoder
    /// depends on, a space, and this.
    #[must_use]
    pub fn index_label(mut self, label: &str) -> Self {
        self.label = label.into();
        self
    }

    /// The index named `key` that serves this decoder's [`Query::decode_keys`](crate::Query::decode_keys)
    /// and [`key_is`](Self::key_is).
    pub fn key_indexer(&self) -> Indexer {
        if !self.matches_decoded() {
            return Indexer::key();
        }
        let (name, decoder) = (self.index_name("key"), self.clone());
        Indexer::custom(&name.name, &name.settings, move |record, terms| {
            match decoder.key_names(record, |name| terms.add(name)) {
                Err(error) if error.is_undecodable() => terms.add_any(),
                named => named?,
            }
            Ok(())
        })
    }

    pub(super) fn with_field_term(&self, filter: Filter, pointer: &Pointer, text: &str) -> Filter {
        with_term(text, |term| filter.with_name_and_term(self.field_index(pointer), term))
    }

    pub(super) fn index_name(&self, name: &str) -> IndexName {
        let settings = format!("{:016x} {}", self.fingerprint(), self.label);
        IndexName { name: name.into(), settings: settings.into() }
    }

    fn field_index(&self, pointer: &Pointer) -> IndexName {
        self.index_name(&Field::Within(self.side(), pointer.clone()).to_string())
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

/// What spells a number is known by its value, in a string too, since a test does not say which
/// of the two it is after.
fn with_term<T>(text: &str, take: impl FnOnce(&[u8]) -> T) -> T {
    thread_local!(static NUMBER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    NUMBER.with_borrow_mut(|encoded| {
        encoded.clear();
        take(number::encode(text, encoded).map_or(text.as_bytes(), |()| encoded))
    })
}

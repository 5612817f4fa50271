//! Indexes on a field of the decoded key or value.
//!
//! A record is left out of a search only if the filter would plainly fail it. So values that are
//! equal have one term, and a record that the filter might be unsure of is found by every term.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::decoder::{Decoder, with_scratch};
use super::error::Result;
use super::index_name::with_term;
use super::json::node::Node;
use super::pointer::{Pointer, Typed};
use crate::index::{Indexer, Terms};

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
    /// The index is named as its [`Field`](super::Field) is shown, and serves decoders that read as this one does.
    pub fn new(decoder: &Decoder, pointer: &Pointer) -> Self {
        let (name, findings) = (decoder.field_index(pointer), Arc::new(Findings::default()));
        let (decoder, pointer, met) = (decoder.clone(), pointer.clone(), findings.clone());
        let may_be_typed = decoder.may_be_typed(&pointer);
        let indexer = Indexer::custom(&name.name, &name.settings, move |record, terms| {
            if decoder.encrypted(record, slice::from_ref(&pointer))?.is_some() {
                terms.add_any();
            }
            Ok(decoder.metered(|meter| {
                with_scratch(|scratch| {
                    met.enter(decoder.typed(record, &pointer, scratch, meter), may_be_typed, terms)
                })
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
    fn enter(
        &self,
        field: Result<Option<Typed<'_>>>,
        may_be_typed: bool,
        terms: &mut Terms,
    ) -> Result<()> {
        let flag = match field {
            Ok(None) => return Ok(()),
            Ok(Some(Typed { node, time, base64 })) => {
                let Some(text) = node.text() else { return Ok(()) };
                // A time is shown as text or as its count, and is found by both.
                let respelt = time.map(|time| match node {
                    Node::Number(_) => time.to_string(),
                    _ => time.stored(),
                });
                let base64 = base64.as_deref().filter(|&base64| base64 != text);
                for text in [Some(text), respelt.as_deref(), base64].into_iter().flatten() {
                    with_term(text, may_be_typed, |term| terms.add(term));
                }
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
}

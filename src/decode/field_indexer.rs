//! Builds indexes on decoded keys, and on a field of the decoded key or value.
//!
//! An index lists records under *terms*, which are byte strings made from the key or the field. A
//! search reads only the records that are listed under the term of the value that its filter wants.
//! An index may leave a record out only if the filter would certainly fail it. So equal values have
//! the same term, and a record that the filter may be unable to test is listed with
//! `Terms::add_any`, which makes every search read it.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::decoder::{Decoder, with_scratch};
use super::error::Result;
use super::index_name::with_term;
use super::json::node::Node;
use super::pointer::{Pointer, TypedNode};
use crate::index::{Indexer, Terms};

/// An [index](crate::index) on a decoded field, which speeds up [`Decoder::field_equals`].
#[derive(Clone, Debug)]
pub struct FieldIndexer {
    indexer: Indexer,
    flags: Arc<BuildFlags>,
}

/// What has been seen while building the index. From these flags a program can warn that the user
/// may have misspelt the field, or left out the records' format.
#[derive(Debug, Default)]
struct BuildFlags {
    has_met_field: AtomicBool,
    has_met_undecodable: AtomicBool,
}

impl FieldIndexer {
    /// An indexer for the field at `pointer`. The index is named as the [`Field`](super::Field) is
    /// written, such as `/status`. It can be used by every decoder with the same settings as
    /// `decoder`.
    pub fn new(decoder: &Decoder, pointer: &Pointer) -> Self {
        let name = decoder.field_index(pointer);
        let flags = Arc::new(BuildFlags::default());
        let decoder = decoder.clone();
        let pointer = pointer.clone();
        let shared_flags = flags.clone();
        // A logical type is a time or a decimal that a schema declares as such.
        let may_have_logical_type = decoder.may_have_logical_type(&pointer);
        let indexer = Indexer::custom(&name.name, &name.settings, move |record, terms| {
            // The filter cannot test an encrypted field, so every search must read the record in
            // order to report that.
            if decoder.encrypted_field_error(record, slice::from_ref(&pointer))?.is_some() {
                terms.add_any();
            }
            Ok(decoder.with_memory_limit(|tracker| {
                with_scratch(|scratch| {
                    shared_flags.add_terms(
                        decoder.find_decoded(record, &pointer, scratch, tracker),
                        may_have_logical_type,
                        terms,
                    )
                })
            })?)
        });
        Self { indexer, flags }
    }

    /// The indexer to build the index with.
    pub fn indexer(&self) -> &Indexer {
        &self.indexer
    }

    /// Whether a build has met a record whose field is a scalar.
    pub fn has_met_field(&self) -> bool {
        self.flags.has_met_field.load(Ordering::Relaxed)
    }

    /// Whether a build has met a record that does not decode, which every search then has to read.
    pub fn has_met_undecodable(&self) -> bool {
        self.flags.has_met_undecodable.load(Ordering::Relaxed)
    }
}

impl BuildFlags {
    /// Adds the terms for one record's field, and sets the flag that applies to the record.
    fn add_terms(
        &self,
        field: Result<Option<TypedNode<'_>>>,
        may_have_logical_type: bool,
        terms: &mut Terms,
    ) -> Result<()> {
        let flag = match field {
            Ok(None) => return Ok(()),
            Ok(Some(TypedNode { node, time, base64 })) => {
                let Some(text) = node.text() else { return Ok(()) };
                // A time can be written as text, or as the number that encodes it, such as
                // milliseconds since the epoch. Filters match both, so add the form that `node`
                // does not have.
                let other_form = time.map(|time| match node {
                    Node::Number(_) => time.to_string(),
                    _ => time.stored(),
                });
                // Filters also match a Kafka Connect decimal by the base64 that encodes it.
                let base64 = base64.as_deref().filter(|&base64| base64 != text);
                for text in [Some(text), other_form.as_deref(), base64].into_iter().flatten() {
                    with_term(text, may_have_logical_type, |term| terms.add(term));
                }
                &self.has_met_field
            }
            Err(error) if error.is_undecodable() => {
                terms.add_any();
                &self.has_met_undecodable
            }
            Err(error) => return Err(error),
        };
        // Loading first keeps the threads from contending for the flag's cache line.
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Decoder {
    /// Sets a label: any text, which is saved in the indexes that this decoder builds. A program
    /// can describe the decoder's settings there, and later read the label to make the same
    /// decoder. The label must hold no secret. An index is used only by decoders with the same
    /// label.
    ///
    /// An index's [settings](crate::index::Listed::settings) are a hash of the decoder's settings,
    /// a space, and this label.
    #[must_use]
    pub fn index_label(mut self, label: &str) -> Self {
        self.label = label.into();
        self
    }

    /// An indexer for the index called `key`, which speeds up
    /// [`Query::decode_keys`](crate::Query::decode_keys) and [`key_is`](Self::key_is) with this
    /// decoder.
    ///
    /// A record is listed under each of its key's [names](Self::key_names): the byte strings by
    /// which the key can be looked up, however it is encoded.
    pub fn key_indexer(&self) -> Indexer {
        if !self.matches_decoded() {
            return Indexer::key();
        }
        let name = self.key_index();
        let mut decoder = self.clone();
        // The index serves searches with and without this setting, so it needs every name.
        decoder.names_scalars_by_value = false;
        Indexer::custom(&name.name, &name.settings, move |record, terms| {
            match decoder.key_names(record, |name| terms.add(name)) {
                Err(error) if error.is_undecodable() => terms.add_any(),
                result => result?,
            }
            Ok(())
        })
    }
}

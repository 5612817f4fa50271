//! Indexes on a field of the decoded key or value.
//!
//! A record is left out of a search only if `--where` would plainly fail it. So values that are
//! equal have one term, and a record that the filter might be unsure of is found by every term.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kseek::Filter;
use kseek::index::{Indexer, Terms};
use memchr::memmem;

use super::Indexable;
use crate::decode::{Decoded, Decoder, Form, NotJson, Recipe};
use crate::search::decimal;
use crate::search::json::{Pointer, Scalar};

thread_local!(static NUMBER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

pub(crate) struct FieldIndexer {
    pub(crate) indexer: Indexer,
    pub(crate) findings: Arc<Findings>,
}

/// What a build has met, from which a mistyped field or a missing format shows.
#[derive(Default)]
pub(crate) struct Findings {
    field: AtomicBool,
    undecodable: AtomicBool,
}

impl FieldIndexer {
    pub(crate) fn new(pointer: &Pointer, decoder: &Arc<Decoder>, recipe: &Recipe) -> Self {
        let field = match decoder.side() {
            "key" => Indexable::KeyField(pointer.clone()),
            _ => Indexable::ValueField(pointer.clone()),
        };
        let findings = Arc::new(Findings::default());
        let (pointer, decoder, met) = (pointer.clone(), decoder.clone(), findings.clone());
        let indexer =
            Indexer::custom(&field.to_string(), &recipe.to_settings(), move |record, terms| {
                decoder
                    .with_fields(record, |document| met.enter(scalar(&pointer, document), terms))?;
                Ok(())
            });
        Self { indexer, findings }
    }

    /// Lets the index stand in front of a filter that wants the field to be `expected`.
    pub(crate) fn promise(&self, filter: Filter, expected: &str) -> Filter {
        with_term(expected, |term| filter.with_term(&self.indexer, term))
    }
}

impl Findings {
    pub(crate) fn has_field(&self) -> bool {
        self.field.load(Ordering::Relaxed)
    }

    pub(crate) fn has_undecodable(&self) -> bool {
        self.undecodable.load(Ordering::Relaxed)
    }

    fn enter(&self, scalar: Result<Option<Scalar<'_>>, NotJson>, terms: &mut Terms) {
        match &scalar {
            Ok(None) => return,
            Ok(Some(Scalar::String(text))) => with_term(text, |term| terms.add(term)),
            Ok(Some(Scalar::Literal(text))) => with_term(text, |term| terms.add(term)),
            Err(NotJson) => terms.add_any(),
        }
        // Threads that only read a flag do not contend for it.
        let flag = if scalar.is_ok() { &self.field } else { &self.undecodable };
        if !flag.load(Ordering::Relaxed) {
            flag.store(true, Ordering::Relaxed);
        }
    }
}

/// An error stands for any document on which a test of fields, this one or another, may be unsure.
fn scalar<'a>(pointer: &Pointer, document: Decoded<'a>) -> Result<Option<Scalar<'a>>, NotJson> {
    match document {
        Decoded { form: Form::Failed(_), .. } => Err(NotJson),
        Decoded { bytes: [], .. } => Ok(None),
        Decoded { bytes, .. } if may_have_half_a_pair(bytes) => Err(NotJson),
        Decoded { bytes, .. } => pointer.scalar(bytes),
    }
}

/// A string with half a surrogate pair spoils only the tests that read it, but with them the
/// filter that all of a side's tests share.
fn may_have_half_a_pair(json: &[u8]) -> bool {
    memchr::memchr(b'\\', json).is_some()
        && [br"\ud", br"\uD"].iter().any(|start| memmem::find(json, *start).is_some())
        && serde_json::from_slice::<serde_json::Value>(json).is_err()
}

/// What spells a number is known by its value, in a string too, since a test does not say which
/// of the two it is after.
fn with_term<T>(text: &str, take: impl FnOnce(&[u8]) -> T) -> T {
    NUMBER.with_borrow_mut(|number| {
        number.clear();
        take(decimal::encode(text, number).map_or(text.as_bytes(), |()| number))
    })
}

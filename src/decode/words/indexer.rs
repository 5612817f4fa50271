//! The terms under which the index of words lists a record.
//!
//! The index serves every filter that `required` has terms for. So a record gets the terms of each
//! form in which those filters test it: with and without JSON's escapes, encoded and decoded, and
//! with numbers in plain notation. Extra terms only cost a read.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::xxh3_64;

use super::logical_values::LogicalValues;
use super::term::{self, Term, each_term, each_term_of_number};
use crate::decode::connect::Envelope;
use crate::decode::content::Content;
use crate::decode::decoder::{Decoder, DecoderKind, with_scratch};
use crate::decode::decoders::Decoders;
use crate::decode::error::Result;
use crate::decode::field::Side;
use crate::decode::format::{Form, Format};
use crate::decode::json::{self, escapes, scanner};
use crate::decode::memory::MemoryTracker;
use crate::decode::pointer::Pointer;
use crate::decode::schema;
use crate::decode::visit::Style;
use crate::index::Indexer;
use crate::query::IndexName;
use crate::record::RecordView;

impl Decoders {
    /// An indexer for the [index](crate::index) called `words`, which speeds up
    /// [`word`](Self::word) for all decoders with the same settings as these. A record that does
    /// not decode, or has an encrypted field, is read by every search.
    pub fn word_indexer(&self) -> Indexer {
        self.word_indexer_with(Arc::default())
    }

    /// Like [`word_indexer`](Self::word_indexer), and sets the flag if a record does not decode.
    pub(crate) fn word_indexer_with(&self, has_met_undecodable: Arc<AtomicBool>) -> Indexer {
        let IndexName { name, settings } = self.word_index();
        let decoders = self.clone();
        Indexer::custom(&name, &settings, move |record, terms| {
            if !decoders.add_terms(record, &mut |term| terms.add(&term.0))? {
                terms.add_any();
                if !has_met_undecodable.load(Relaxed) && !decoders.has_encrypted_field(record)? {
                    has_met_undecodable.store(true, Relaxed);
                }
            }
            Ok(())
        })
        .by_block()
    }

    /// Like [`Decoder::index_label`], for the index of words.
    #[must_use]
    pub fn index_label(mut self, label: &str) -> Self {
        self.label = label.into();
        self
    }

    /// The index's full name, with a hash of all that a record's terms depend on.
    pub(super) fn word_index(&self) -> IndexName {
        let mut settings = format!(
            "{} {:?} {:?} {:016x} {:016x}",
            term::VERSION,
            char::UNICODE_VERSION,
            unicode_normalization::UNICODE_VERSION,
            self.side(Side::Key).fingerprint(),
            self.side(Side::Value).fingerprint(),
        );
        for (name, format) in self.header_formats() {
            settings += &format!(" {}={format}", hex::encode(name));
        }
        let settings = format!("{:016x} {}", xxh3_64(settings.as_bytes()), self.label);
        IndexName { name: "words".into(), settings: settings.into() }
    }

    /// Calls `add` with the record's terms. Returns whether all of its words are known.
    #[inline]
    pub(super) fn add_terms(
        &self,
        record: &RecordView<'_>,
        add: &mut impl FnMut(Term),
    ) -> Result<bool> {
        let is_key_known = self.side(Side::Key).add_terms(record, add)?;
        let is_value_known = self.side(Side::Value).add_terms(record, add)?;
        if record.headers().len() > 0 {
            self.add_terms_of_headers(record, add)?;
        }
        Ok(is_key_known && is_value_known)
    }

    fn has_encrypted_field(&self, record: &RecordView<'_>) -> Result<bool> {
        Ok(self.side(Side::Key).has_encrypted_field(record)?
            || self.side(Side::Value).has_encrypted_field(record)?)
    }

    fn add_terms_of_headers(
        &self,
        record: &RecordView<'_>,
        add: &mut impl FnMut(Term),
    ) -> Result<()> {
        // Headers have no decoder, so they use the value decoder's memory limit.
        self.side(Side::Value).with_memory_limit(|tracker| {
            for header in record.headers() {
                each_term(header.key(), add);
                let Some(value) = header.value() else { continue };
                match self.header_format(header.key()) {
                    Format::String => add_text(value, tracker, add),
                    format => {
                        with_scratch(|it| add_text(format.decode(value, it).bytes, tracker, add))
                    }
                }
            }
            Ok(())
        })
    }
}

impl Decoder {
    /// Like [`Decoders::add_terms`], for the key or the value.
    fn add_terms(&self, record: &RecordView<'_>, add: &mut impl FnMut(Term)) -> Result<bool> {
        let Some(stored) = self.side().of(record) else { return Ok(true) };
        let is_known = self.with_memory_limit(|tracker| {
            if self.is_stored_text(record, stored) {
                self.add_shown(record, stored, tracker, add)?;
                return Ok(true);
            }
            match self.content(record, stored, tracker) {
                Ok(Content { bytes, content_decoder }) => {
                    content_decoder.add_content(record, &bytes, tracker, add)
                }
                Err(error) if error.is_undecodable() => Ok(false),
                Err(error) => Err(error),
            }
        })?;
        Ok(is_known && !self.has_encrypted_field(record)?)
    }

    fn has_encrypted_field(&self, record: &RecordView<'_>) -> Result<bool> {
        // The empty pointer stands for every field.
        let whole = std::slice::from_ref(Pointer::whole());
        Ok(self.encrypted_field_error(record, whole)?.is_some())
    }

    /// Adds the terms of a [`Content`], and returns whether its words are known. `self` must be its
    /// `content_decoder`.
    fn add_content(
        &self,
        record: &RecordView<'_>,
        content: &[u8],
        tracker: &MemoryTracker<'_>,
        add: &mut impl FnMut(Term),
    ) -> Result<bool> {
        with_scratch(|scratch| {
            let decoded = self.decode_content(record, content, Style::Display, scratch, tracker)?;
            tracker.check()?;
            if decoded.error.is_some() && !self.has_no_fields(record, content) {
                return Ok(false);
            }
            self.add_shown(record, decoded.bytes, tracker, add)?;
            if decoded.form != Form::Json || self.reads_text() {
                return Ok(true);
            }
            // Searches for text also test the encoded bytes.
            each_term(content, add);
            let is_visited = match self.visit(record, content, tracker, &mut LogicalValues(add)) {
                Err(error) if !error.is_undecodable() => return Err(error),
                result => result.is_ok(),
            };
            // A filter on an encrypted field is unsure even of a record that lacks the field.
            let may_be_encrypted = matches!(&self.kind, DecoderKind::Schema(source)
                if !source.encrypted_fields(self.decode_input(record, content, tracker)).is_empty());
            if !is_visited || may_be_encrypted {
                add(Term::unknown_fields(self.side()));
            }
            Ok(true)
        })
    }

    /// Adds the terms of a key or value as it is shown, and those that filters on its fields need.
    fn add_shown(
        &self,
        record: &RecordView<'_>,
        shown: &[u8],
        tracker: &MemoryTracker<'_>,
        add: &mut impl FnMut(Term),
    ) -> Result<()> {
        add_text(shown, tracker, add);
        let is_json =
            scanner::numbers_with_exponents(shown, &mut |it| each_term_of_number(it, add)).is_ok();
        let are_fields_known = if is_json {
            !escapes::has_half_pair(shown) && add_envelope(shown, tracker, add)?
        } else {
            shown.is_empty() || self.has_no_fields(record, shown)
        };
        if !are_fields_known {
            add(Term::unknown_fields(self.side()));
        }
        Ok(())
    }

    /// Like [`is_plain_text`](Self::is_plain_text), for a caller that has the content.
    fn has_no_fields(&self, record: &RecordView<'_>, content: &[u8]) -> bool {
        self.reads_text()
            && json::is_plain_text(content)
            && !schema::has_id_header(self.side(), record)
    }
}

/// Adds the terms of a text as it is, and with each level of JSON's escapes replaced.
fn add_text(text: &[u8], tracker: &MemoryTracker<'_>, add: &mut impl FnMut(Term)) {
    each_term(text, add);
    if memchr::memchr(b'\\', text).is_some() {
        escapes::any_unescaped(text, tracker, |plain| {
            each_term(plain, add);
            false
        });
    }
}

/// If the JSON is a Kafka Connect envelope, adds the terms of its decimals and times. Returns
/// false for an envelope that does not decode.
fn add_envelope(
    json: &[u8],
    tracker: &MemoryTracker<'_>,
    add: &mut impl FnMut(Term),
) -> Result<bool> {
    let visited = Envelope::of(json, tracker)
        .and_then(|envelope| envelope.map_or(Ok(()), |it| it.visit(&mut LogicalValues(add))));
    match visited {
        Err(error) if !error.is_undecodable() => Err(error),
        result => Ok(result.is_ok()),
    }
}

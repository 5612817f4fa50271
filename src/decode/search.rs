//! Filters that search for text in decoded keys, values and headers.
//!
//! `stored` is a key or value as Kafka holds it. Its *content* is what is left after removing any
//! Kafka Streams window, decompressing, and converting text to UTF-8. A key or value is *shown* as
//! its decoded content.

use std::sync::Arc;

use memchr::memmem::Finder;

use super::content::may_need_decoding;
use super::decoder::{Decoder, DecoderKind, with_scratch};
use super::decoders::Decoders;
use super::error::Result;
use super::field::Side;
use super::format::{Form, Format};
use super::json::escapes::{self, SoughtCharacters};
use super::json::readings::any_reading;
use super::memory::MemoryTracker;
use super::pointer::Pointer;
use super::visit::Style;
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

/// The text or the predicate that a search looks for.
pub(super) trait SearchPattern: Send + Sync + 'static {
    /// Whether to search only the text that a record stands for, and not also its encoded bytes or
    /// the letters of JSON's escapes.
    const IS_FOR_DECODED_TEXT: bool = false;

    fn is_in(&self, text: &[u8]) -> bool;

    /// Whether a JSON escape in this text may hide a match, so that the text has to be searched
    /// again unescaped.
    fn may_be_escaped_in(&self, text: &[u8]) -> bool;

    /// Whether no part of these bytes can match, either as it is or with JSON's escapes replaced.
    fn is_absent_from(&self, _bytes: &[u8]) -> bool {
        false
    }
}

/// A caller's own test of text, such as a regex.
struct Predicate<F>(F);

impl<F: Fn(&[u8]) -> bool + Send + Sync + 'static> SearchPattern for Predicate<F> {
    #[inline]
    fn is_in(&self, text: &[u8]) -> bool {
        self.0(text)
    }

    #[inline]
    fn may_be_escaped_in(&self, text: &[u8]) -> bool {
        memchr::memchr(b'\\', text).is_some()
    }
}

/// A fixed byte string.
struct Literal {
    finder: Finder<'static>,
    characters: SoughtCharacters,
}

impl Literal {
    fn new(text: &[u8]) -> Arc<Self> {
        Arc::new(Self {
            finder: Finder::new(text).into_owned(),
            characters: SoughtCharacters::of(text),
        })
    }
}

impl SearchPattern for Literal {
    #[inline]
    fn is_in(&self, text: &[u8]) -> bool {
        self.finder.find(text).is_some()
    }

    #[inline]
    fn may_be_escaped_in(&self, text: &[u8]) -> bool {
        self.characters.are_escaped_in(text)
    }

    #[inline]
    fn is_absent_from(&self, bytes: &[u8]) -> bool {
        !self.is_in(bytes) && !self.may_be_escaped_in(bytes)
    }
}

impl Decoder {
    /// A filter that passes a record if `test` holds for its key or value in any of these forms:
    ///
    /// - as it is shown;
    /// - with JSON's escapes replaced by the characters that they stand for;
    /// - if it decodes to a string, as the text of that string without quotes;
    /// - if a schema decodes it, as the encoded bytes.
    ///
    /// In [`Format::String`] only the stored bytes are tested.
    ///
    /// The filter fails a null key or value. One that does not decode is tested as it is stored. If
    /// that does not pass, the filter is [unsure](Verdict::Unsure), unless the bytes are plain text
    /// where JSON was expected.
    pub fn text_matches(&self, test: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Filter {
        let decoder = self.clone();
        let pattern = Predicate(test);
        let filter = Filter::judge(move |record| Ok(decoder.search(record, &pattern)?));
        filter.on_key(self.side() == Side::Key)
    }

    /// Like [`text_matches`](Self::text_matches) with a test for this substring, but faster.
    pub fn contains(&self, text: impl AsRef<[u8]>) -> Filter {
        let literal = Literal::new(text.as_ref());
        let filter = {
            let decoder = self.clone();
            let literal = literal.clone();
            Filter::judge(move |record| Ok(decoder.search(record, &*literal)?))
        };
        let filter = filter.on_key(self.side() == Side::Key);
        if !self.has_no_format() {
            return filter;
        }
        // A scan skips a whole batch if this test shows that no record in it can match.
        let is_key = self.side() == Side::Key;
        filter.with_batch_test(move |records| {
            literal.is_absent_from(records.as_bytes())
                && !may_need_decoding(records, is_key, !is_key)
        })
    }

    #[inline]
    fn search<P: SearchPattern>(&self, record: &RecordView<'_>, pattern: &P) -> Result<Verdict> {
        let Some(stored) = self.side().of(record) else { return Ok(Verdict::Fail) };
        if self.is_stored_text(record, stored) {
            // Only an automatic decoder looks through JSON escapes in undecoded text.
            let escapes_matter = || self.is_auto && pattern.may_be_escaped_in(stored);
            if pattern.is_in(stored) && !(P::IS_FOR_DECODED_TEXT && escapes_matter()) {
                return Ok(Verdict::Pass);
            }
            if !escapes_matter() {
                return Ok(Verdict::Fail);
            }
        }
        self.search_slow(record, stored, pattern)
    }

    /// Searches a key or value that must be decoded or unescaped. This is not inlined, so that the
    /// code for plain text stays small.
    #[inline(never)]
    fn search_slow(
        &self,
        record: &RecordView<'_>,
        stored: &[u8],
        pattern: &impl SearchPattern,
    ) -> Result<Verdict> {
        let verdict = self
            .with_memory_limit(|tracker| self.search_decoded(record, stored, pattern, tracker))?;
        // The text may be in an encrypted field. The empty pointer stands for every field.
        if verdict == Verdict::Fail
            && let Some(reason) = self.encrypted_field_error(record, &[Pointer::default()])?
        {
            return Ok(self.unsure(&reason));
        }
        Ok(verdict)
    }

    fn search_decoded<P: SearchPattern>(
        &self,
        record: &RecordView<'_>,
        stored: &[u8],
        pattern: &P,
        tracker: &MemoryTracker<'_>,
    ) -> Result<Verdict> {
        let content = match self.content(record, stored, tracker) {
            Ok(content) => content,
            Err(error) if !error.is_undecodable() => return Err(error),
            // What does not decode is searched as it is stored.
            Err(_) if pattern.is_in(self.without_window(stored).unwrap_or(stored)) => {
                return Ok(Verdict::Pass);
            }
            Err(error) => return Ok(self.unsure(&error)),
        };
        with_scratch(|scratch| {
            let decoded = content.content_decoder.decode_content(
                record,
                &content.bytes,
                Style::Display,
                scratch,
                tracker,
            )?;
            // The caller's test must not see text that was truncated at the memory limit.
            tracker.check()?;
            let tests_other_forms = decoded.form == Form::Json && !P::IS_FOR_DECODED_TEXT;
            let reads_escapes =
                self.is_auto || !matches!(self.kind, DecoderKind::Format(Format::String));
            let is_found = match decoded.bytes {
                [b'"', text @ .., b'"'] if tests_other_forms && pattern.is_in(text) => true,
                text if reads_escapes => is_in_text(text, pattern, tracker),
                text => pattern.is_in(text),
            };
            // The JSON has `bytes` fields in base64 and omits unknown fields, so search the encoded
            // bytes too.
            if is_found || (tests_other_forms && pattern.is_in(&content.bytes)) {
                return Ok(Verdict::Pass);
            }
            Ok(match decoded.error {
                Some(error) if !self.is_plain_text(record) => {
                    self.unsure(&self.with_setting_names(error))
                }
                _ => Verdict::Fail,
            })
        })
    }
}

impl Decoders {
    /// A filter that passes a record if `test` holds for the name of some header, or for its value
    /// as that is shown or with its JSON escapes replaced.
    pub fn header_matches(&self, test: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Filter {
        let decoders = self.clone();
        let pattern = Predicate(test);
        Filter::judge(move |record| Ok(decoders.search_headers(record, &pattern)?.into()))
    }

    /// A filter that passes a record whose key, value or headers [contain](Decoder::contains) this
    /// text.
    pub fn contains(&self, text: impl AsRef<[u8]>) -> Filter {
        self.search_anywhere(Literal::new(text.as_ref()))
    }

    /// A filter that passes a record whose key, value or headers have the pattern.
    pub(super) fn search_anywhere(&self, pattern: Arc<impl SearchPattern>) -> Filter {
        let filter = {
            let decoders = self.clone();
            let pattern = pattern.clone();
            Filter::judge(move |record| Ok(decoders.search(record, &*pattern)?))
        };
        let key = self.side(Side::Key);
        let value = self.side(Side::Value);
        if self.header_formats().len() > 0 || !key.has_no_format() || !value.has_no_format() {
            return filter;
        }
        filter.with_batch_test(move |records| {
            pattern.is_absent_from(records.as_bytes()) && !may_need_decoding(records, true, true)
        })
    }

    #[inline]
    fn search(&self, record: &RecordView<'_>, pattern: &impl SearchPattern) -> Result<Verdict> {
        let mut verdict = Verdict::Fail;
        // A match anywhere passes the record. Otherwise the first unsure verdict is kept.
        for side in [Side::Value, Side::Key] {
            match self.side(side).search(record, pattern)? {
                Verdict::Pass => return Ok(Verdict::Pass),
                unsure @ Verdict::Unsure(_) if verdict == Verdict::Fail => verdict = unsure,
                _ => {}
            }
        }
        Ok(if self.search_headers(record, pattern)? { Verdict::Pass } else { verdict })
    }

    #[inline]
    fn search_headers<P: SearchPattern>(
        &self,
        record: &RecordView<'_>,
        pattern: &P,
    ) -> Result<bool> {
        if record.headers().len() == 0 {
            return Ok(false);
        }
        // Headers have no decoder, so they use the value decoder's memory limit.
        self.side(Side::Value).with_memory_limit(|tracker| {
            Ok(record.headers().any(|header| {
                let is_in_value = |value| match self.header_format(header.key()) {
                    Format::String => is_in_text(value, pattern, tracker),
                    format => with_scratch(|scratch| match format.decode(value, scratch).bytes {
                        text if P::IS_FOR_DECODED_TEXT => is_in_text(text, pattern, tracker),
                        text => pattern.is_in(text),
                    }),
                };
                pattern.is_in(header.key()) || header.value().is_some_and(is_in_value)
            }))
        })
    }
}

/// Whether the pattern matches the text as it is, or with its JSON escapes replaced.
#[inline]
fn is_in_text<P: SearchPattern>(text: &[u8], pattern: &P, tracker: &MemoryTracker<'_>) -> bool {
    if P::IS_FOR_DECODED_TEXT && pattern.may_be_escaped_in(text) {
        return any_reading(text, tracker, |plain| pattern.is_in(plain));
    }
    pattern.is_in(text)
        || (!P::IS_FOR_DECODED_TEXT
            && pattern.may_be_escaped_in(text)
            && escapes::any_unescaped(text, tracker, |plain| pattern.is_in(plain)))
}

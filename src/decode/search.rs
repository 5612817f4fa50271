//! Filters that search for text.

use std::sync::Arc;

use memchr::memmem::Finder;

use super::content::may_need_decoding;
use super::decoder::{Decoder, Reading, with_scratch};
use super::decoders::Decoders;
use super::error::Result;
use super::field::Side;
use super::format::{Form, Format};
use super::json::escapes::{self, Characters};
use super::memory::Meter;
use super::pointer::Pointer;
use super::visit::Style;
use crate::batch::Records;
use crate::query::{Filter, Verdict};
use crate::record::RecordView;

/// What a search looks for.
trait Pattern: Send + Sync + 'static {
    fn is_in(&self, text: &[u8]) -> bool;

    /// False if JSON's escapes in this text cannot hide a match.
    fn may_be_escaped_in(&self, text: &[u8]) -> bool;
}

struct Test<F>(F);

impl<F: Fn(&[u8]) -> bool + Send + Sync + 'static> Pattern for Test<F> {
    #[inline]
    fn is_in(&self, text: &[u8]) -> bool {
        self.0(text)
    }

    #[inline]
    fn may_be_escaped_in(&self, text: &[u8]) -> bool {
        memchr::memchr(b'\\', text).is_some()
    }
}

struct Literal {
    finder: Finder<'static>,
    characters: Characters,
}

impl Literal {
    fn new(text: &[u8]) -> Arc<Self> {
        Arc::new(Self { finder: Finder::new(text).into_owned(), characters: Characters::of(text) })
    }

    /// Whether a batch has it neither as it stands nor with escapes.
    #[inline]
    fn is_absent_from(&self, records: &Records<'_>) -> bool {
        !self.is_in(records.as_bytes()) && !self.may_be_escaped_in(records.as_bytes())
    }
}

impl Pattern for Literal {
    #[inline]
    fn is_in(&self, text: &[u8]) -> bool {
        self.finder.find(text).is_some()
    }

    #[inline]
    fn may_be_escaped_in(&self, text: &[u8]) -> bool {
        self.characters.are_escaped_in(text)
    }
}

impl Decoder {
    /// Passes a record if `test` holds for its side in one of these forms: as it is shown, with the
    /// characters that JSON's escapes stand for, as the text of a decoded string, or as the bytes
    /// that a schema reads. In [`Format::String`] only the stored bytes are tested.
    ///
    /// It fails null. What does not decode is tested as it is stored, and if that does not pass the
    /// filter is [unsure](Verdict::Unsure), unless it is plain text where JSON was expected.
    pub fn text_matches(&self, test: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Filter {
        let (decoder, pattern) = (self.clone(), Test(test));
        let filter = Filter::judge(move |record| Ok(decoder.search(record, &pattern)?));
        filter.on_key(self.side() == Side::Key)
    }

    /// As [`text_matches`](Self::text_matches) for a side that holds this text, and faster.
    pub fn contains(&self, text: impl AsRef<[u8]>) -> Filter {
        let literal = Literal::new(text.as_ref());
        let filter = {
            let (decoder, literal) = (self.clone(), literal.clone());
            Filter::judge(move |record| Ok(decoder.search(record, &*literal)?))
        };
        let filter = filter.on_key(self.side() == Side::Key);
        if !self.has_no_format() {
            return filter;
        }
        let is_key = self.side() == Side::Key;
        filter.with_batch_test(move |records| {
            literal.is_absent_from(records) && !may_need_decoding(records, is_key, !is_key)
        })
    }

    #[inline]
    fn search(&self, record: &RecordView<'_>, pattern: &impl Pattern) -> Result<Verdict> {
        let Some(stored) = self.side().of(record) else { return Ok(Verdict::Fail) };
        if self.is_stored_text(record, stored) {
            if pattern.is_in(stored) {
                return Ok(Verdict::Pass);
            }
            if !(self.is_auto && pattern.may_be_escaped_in(stored)) {
                return Ok(Verdict::Fail);
            }
        }
        self.search_further(record, stored, pattern)
    }

    /// Kept out of line, so that the test of plain text stays small.
    #[inline(never)]
    fn search_further(
        &self,
        record: &RecordView<'_>,
        stored: &[u8],
        pattern: &impl Pattern,
    ) -> Result<Verdict> {
        let verdict = self.metered(|meter| self.search_decoded(record, stored, pattern, meter))?;
        if verdict == Verdict::Fail
            && let Some(reason) = self.encrypted(record, &[Pointer::default()])?
        {
            return Ok(self.unsure(&reason));
        }
        Ok(verdict)
    }

    fn search_decoded(
        &self,
        record: &RecordView<'_>,
        stored: &[u8],
        pattern: &impl Pattern,
        meter: &Meter<'_>,
    ) -> Result<Verdict> {
        let content = match self.content(record, stored, meter) {
            Ok(content) => content,
            Err(error) if !error.is_undecodable() => return Err(error),
            Err(_) if pattern.is_in(self.inner(stored).unwrap_or(stored)) => {
                return Ok(Verdict::Pass);
            }
            Err(error) => return Ok(self.unsure(&error)),
        };
        with_scratch(|scratch| {
            let decoded =
                content.reader.read_bytes(record, &content.bytes, Style::Shown, scratch, meter)?;
            // Text that was cut off at the limit is not for the caller's test to see.
            meter.check()?;
            let is_json = decoded.form == Form::Json;
            let reads_escapes =
                self.is_auto || !matches!(self.reading, Reading::Format(Format::String));
            let is_found = match decoded.bytes {
                [b'"', text @ .., b'"'] if is_json && pattern.is_in(text) => true,
                text if reads_escapes => is_in_text(text, pattern, meter),
                text => pattern.is_in(text),
            };
            // A schema shows `bytes` fields in base64, and unknown fields not at all.
            if is_found || (is_json && pattern.is_in(&content.bytes)) {
                return Ok(Verdict::Pass);
            }
            Ok(match decoded.error {
                Some(error) if !self.is_plain_text(record) => self.unsure(&self.named(error)),
                _ => Verdict::Fail,
            })
        })
    }
}

impl Decoders {
    /// Passes a record if `test` holds for some header's name, or for its value as that is shown or
    /// as its JSON escapes read.
    pub fn header_matches(&self, test: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Filter {
        let (decoders, pattern) = (self.clone(), Test(test));
        Filter::judge(move |record| Ok(decoders.search_headers(record, &pattern)?.into()))
    }

    /// Passes a record whose key, value or headers [hold](Decoder::contains) this text.
    pub fn contains(&self, text: impl AsRef<[u8]>) -> Filter {
        let literal = Literal::new(text.as_ref());
        let filter = {
            let (decoders, literal) = (self.clone(), literal.clone());
            Filter::judge(move |record| Ok(decoders.search(record, &*literal)?))
        };
        let [key, value] = [Side::Key, Side::Value].map(|side| self.side(side));
        if self.has_header_formats() || !key.has_no_format() || !value.has_no_format() {
            return filter;
        }
        filter.with_batch_test(move |records| {
            literal.is_absent_from(records) && !may_need_decoding(records, true, true)
        })
    }

    #[inline]
    fn search(&self, record: &RecordView<'_>, pattern: &impl Pattern) -> Result<Verdict> {
        let mut verdict = Verdict::Fail;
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
    fn search_headers(&self, record: &RecordView<'_>, pattern: &impl Pattern) -> Result<bool> {
        if record.headers().len() == 0 {
            return Ok(false);
        }
        self.side(Side::Value).metered(|meter| {
            Ok(record.headers().any(|header| {
                let is_in_value = |value| match self.header_format(header.key()) {
                    Format::String => is_in_text(value, pattern, meter),
                    format => with_scratch(|it| pattern.is_in(format.decode(value, it).bytes)),
                };
                pattern.is_in(header.key()) || header.value().is_some_and(is_in_value)
            }))
        })
    }
}

/// Whether it is in the text as that stands, or as its JSON escapes read.
#[inline]
fn is_in_text(text: &[u8], pattern: &impl Pattern, meter: &Meter<'_>) -> bool {
    pattern.is_in(text)
        || (pattern.may_be_escaped_in(text)
            && escapes::any_unescaped(text, meter, |plain| pattern.is_in(plain)))
}

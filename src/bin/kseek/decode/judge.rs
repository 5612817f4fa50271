//! Decoding for filters, on any thread.
//!
//! A filter also meets records that were only read ahead, so nothing here leaves a trace: what
//! went wrong with a record is in its verdict.

use std::cell::RefCell;

use kseek::{RecordView, Verdict};

use super::{Decimals, Decoded, Decoder, Form, json, looks_like_json};
use crate::flags::Format;

thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// What a test of fields says of a document that it cannot parse.
pub(crate) struct NotJson;

impl Decoder {
    /// Tests the text as it is shown and, for JSON, as its escapes read. Null passes no test.
    #[inline]
    pub(crate) fn judge_text(
        &self,
        record: &RecordView<'_>,
        test: impl Fn(Text<'_>) -> bool,
    ) -> Result<Verdict, String> {
        let Some(stored) = self.stored(record) else { return Ok(Verdict::Fail) };
        if self.format == Format::String {
            return Ok(test(Text { shown: stored, unescaped: None }).into());
        }
        SCRATCH.with_borrow_mut(|scratch| {
            let Decoded { bytes, form } = self.read(stored, record, Decimals::Plain, scratch)?;
            let unescaped = matches!(form, Form::Json(_)).then(|| json::unescaped(bytes)).flatten();
            Ok(match (test(Text { shown: bytes, unescaped: unescaped.as_deref() }), form) {
                (false, Form::Failed(reason)) => self.unsure(&reason),
                (passes, _) => passes.into(),
            })
        })
    }

    /// Tests the document that holds the fields. Null has none.
    #[inline]
    pub(crate) fn judge_fields(
        &self,
        record: &RecordView<'_>,
        test: impl Fn(&[u8]) -> Result<bool, NotJson>,
    ) -> Result<Verdict, String> {
        let verdict =
            self.with_fields(record, |Decoded { bytes, form }| match (test(bytes), form) {
                (Ok(true), _) => Verdict::Pass,
                (_, Form::Failed(reason)) => self.unsure(&reason),
                _ if bytes.is_empty() => Verdict::Fail,
                (Ok(false), _) if looks_like_json(bytes) => Verdict::Fail,
                (Ok(false) | Err(NotJson), _) => self.unsure(&self.why_no_fields()),
            });
        Ok(verdict?.unwrap_or(Verdict::Fail))
    }

    /// Lends the document that holds the fields, with its decimals marked. Null gives `None`.
    #[inline]
    pub(crate) fn with_fields<T>(
        &self,
        record: &RecordView<'_>,
        take: impl FnOnce(Decoded<'_>) -> T,
    ) -> Result<Option<T>, String> {
        let Some(stored) = self.stored(record) else { return Ok(None) };
        let decoder = match self.standby.as_ref().filter(|_| !looks_like_json(stored)) {
            Some(Ok(standby)) => standby,
            Some(Err(reason)) => {
                return Ok(Some(take(Decoded {
                    bytes: stored,
                    form: Form::Failed(reason.clone()),
                })));
            }
            None if self.format == Format::String => {
                return Ok(Some(take(Decoded { bytes: stored, form: Form::Stored })));
            }
            None => self,
        };
        SCRATCH.with_borrow_mut(|scratch| {
            Ok(Some(take(decoder.read(stored, record, Decimals::Marked, scratch)?)))
        })
    }

    #[cold]
    pub(crate) fn why_no_fields(&self) -> String {
        format!("not JSON, so it has no fields; see --{}-format", self.side.name())
    }

    #[cold]
    fn unsure(&self, reason: &str) -> Verdict {
        Verdict::Unsure(format!("{}: {reason}", self.side.name()))
    }
}

/// The ways in which a key or value reads.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    shown: &'a [u8],
    unescaped: Option<&'a [u8]>,
}

impl Text<'_> {
    #[inline]
    pub(crate) fn any(self, test: impl Fn(&[u8]) -> bool) -> bool {
        test(self.shown) || self.unescaped.is_some_and(test)
    }
}

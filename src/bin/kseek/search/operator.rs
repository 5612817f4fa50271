//! Tests of fields that seem to be written in another language, such as `/total>=500`.
//!
//! That one asks whether the field `total>` is 500, which is seldom meant. But JSON allows such a
//! name, so the records decide.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kseek::Record;

use super::decimal::Decimal;
use super::json::Scalar;
use crate::decode::Decoder;
use crate::flags::values::FieldTest;

pub(crate) const HINT: &str = "a field can only be tested for equality, as in /status=paid, with \
                               no spaces or quotes; for more, pipe --json into jq, or use --regex";

pub(crate) struct Suspect {
    test: FieldTest,
    oddity: Oddity,
    decoder: Arc<Decoder>,
    is_borne_out: AtomicBool,
}

enum Oddity {
    NameEndsInOperator,
    ValueStartsWith(char),
}

impl Suspect {
    pub(super) fn of(test: &FieldTest, decoder: &Arc<Decoder>) -> Option<Self> {
        let mut value = test.expected.chars();
        let oddity = match (value.next(), value.as_str()) {
            _ if test.pointer.to_string().ends_with(['<', '>', '!', '~', '^', '$', '*', ' ']) => {
                Oddity::NameEndsInOperator
            }
            (Some(first @ ('=' | '~' | ' ')), _) => Oddity::ValueStartsWith(first),
            (Some(first @ ('<' | '>')), rest) if Decimal::parse(rest).is_some() => {
                Oddity::ValueStartsWith(first)
            }
            (Some(quote @ ('"' | '\'')), rest) if rest.ends_with(quote) => {
                Oddity::ValueStartsWith(quote)
            }
            _ => return None,
        };
        let (test, decoder) = (test.clone(), decoder.clone());
        Some(Self { test, oddity, decoder, is_borne_out: AtomicBool::new(false) })
    }

    /// Takes a document that really has such a field, or such a value, as proof that it is meant.
    pub(super) fn observe(&self, document: &[u8]) {
        let pointer = &self.test.pointer;
        let is_proof = || match self.oddity {
            Oddity::NameEndsInOperator => matches!(pointer.find(document), Ok(Some(_))),
            Oddity::ValueStartsWith(first) => matches!(
                pointer.scalar(document),
                Ok(Some(Scalar::String(text))) if text.starts_with(first)
            ),
        };
        if self.is_open() && is_proof() {
            self.is_borne_out.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.is_borne_out.load(Ordering::Relaxed)
    }

    /// How the test was read, unless a record bears it out. The sample stands in for the records
    /// that other filters kept from this one.
    pub(crate) fn misreading(&self, sample: &[Record]) -> Option<String> {
        for record in sample {
            let _ = self.decoder.with_fields(&record.view(), |fields| self.observe(fields.bytes));
        }
        let (FieldTest { pointer, expected }, side) = (&self.test, self.decoder.side());
        let lacking = match self.oddity {
            Oddity::NameEndsInOperator => "a field",
            Oddity::ValueStartsWith(_) => "text there",
        };
        self.is_open().then(|| {
            format!(
                "`{pointer}={expected}` asks whether the field `{pointer}` is `{expected}`, and no \
                 {side} that was read has such {lacking}"
            )
        })
    }
}

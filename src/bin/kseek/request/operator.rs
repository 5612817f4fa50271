//! Tests of fields that seem to be written in another language, such as `/total>=500`.
//!
//! That one asks whether the field `total>` is 500, which is seldom meant. But JSON allows such a
//! name, so the records decide.

use std::sync::atomic::{AtomicBool, Ordering};

use kseek::decode::{Decoder, Node, Number};
use kseek::{Record, RecordView};

use crate::flags::values::FieldTest;

pub(crate) struct Suspect {
    test: FieldTest,
    oddity: Oddity,
    decoder: Decoder,
    is_borne_out: AtomicBool,
}

enum Oddity {
    NameEndsInOperator,
    ValueStartsWith(char),
}

impl Suspect {
    pub(super) fn of(test: &FieldTest, decoder: &Decoder) -> Option<Self> {
        let mut value = test.expected.chars();
        let oddity = match (value.next(), value.as_str()) {
            _ if test.pointer.to_string().ends_with(['<', '>', '!', '~', '^', '$', '*', ' ']) => {
                Oddity::NameEndsInOperator
            }
            (Some(first @ ('=' | '~' | ' ')), _) => Oddity::ValueStartsWith(first),
            (Some(first @ ('<' | '>')), rest) if Number::parse(rest).is_some() => {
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

    /// Takes a record that really has such a field, or such a value, as proof that it is meant.
    pub(super) fn observe(&self, record: &RecordView<'_>) {
        let is_proof =
            || match (&self.oddity, self.decoder.find(record, &self.test.pointer, &mut Vec::new()))
            {
                (Oddity::NameEndsInOperator, Ok(Some(_))) => true,
                (&Oddity::ValueStartsWith(first), Ok(Some(Node::String(it)))) => {
                    it.starts_with(first)
                }
                _ => false,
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
        sample.iter().for_each(|record| self.observe(&record.view()));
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

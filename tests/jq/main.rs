//! Tests of `Decoders::jq`: where it agrees with jq, where it deliberately differs, and its limits.

#![cfg(feature = "jq")]

#[path = "../support/encode.rs"]
mod encode;
mod input;
mod limits;
mod lints;
#[path = "../support/one_record.rs"]
mod one_record;
mod oracle;
mod orderings;

use kseek::decode::Decoders;
use kseek::{Filter, Record};
use one_record::OneRecord;

fn filter(expression: &str) -> Filter {
    Decoders::new().jq(expression).unwrap_or_else(|error| panic!("{expression:.200}: {error}"))
}

/// Whether the filter passes a record with this value, or `None` if it is unsure.
fn passes(filter: &Filter, value: &str) -> Option<bool> {
    let record = Record::builder("t", 0, 0).key("k").value(value).build();
    OneRecord::new(&record).passes(filter).unwrap()
}

/// The filter's verdict on each value, as a letter: `y` for pass, `n` for fail and `u` for unsure.
fn verdicts(expression: &str, values: &[&str]) -> String {
    let filter = filter(expression);
    let letters = values.iter().map(|value| match passes(&filter, value) {
        Some(true) => 'y',
        Some(false) => 'n',
        None => 'u',
    });
    letters.collect()
}

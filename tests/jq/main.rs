//! `Decoders::jq`: where it agrees with jq, where it departs, and its limits.

#![cfg(feature = "jq")]

#[path = "../support/encode.rs"]
mod encode;
mod limits;
mod mistakes;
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

/// `None` if the filter is unsure of a record with this value.
fn passes(filter: &Filter, value: &str) -> Option<bool> {
    let record = Record::builder("t", 0, 0).key("k").value(value).build();
    OneRecord::new(&record).passes(filter).unwrap()
}

/// A letter for each value: yes, no or unsure.
fn verdicts(expression: &str, values: &[&str]) -> String {
    let filter = filter(expression);
    let letters = values.iter().map(|value| match passes(&filter, value) {
        Some(true) => 'y',
        Some(false) => 'n',
        None => 'u',
    });
    letters.collect()
}

//! The command, run as users run it. No test here needs a broker.
#![cfg(all(unix, feature = "cli"))]

/// Compares with the snapshot named after the test. A transcript already holds its commands.
macro_rules! assert_snapshot {
    ($text:expr) => {
        insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!($text) })
    };
}

mod bom;
mod columnar;
mod completion;
mod config;
mod context;
mod counts;
mod describe;
mod diff;
mod docs;
mod doubts;
mod fields;
mod filters;
mod get;
mod index;
mod index_answers;
mod inspect;
mod jq;
mod key_columns;
mod library;
mod long;
mod output;
mod pretty;
mod profiles;
mod ranges;
mod reading;
mod save;
mod stats;
mod stopping;
mod support;
mod table;
mod terminal;
mod typed;
mod usage;
mod waiting;
mod words;

//! Parses the values of flags. Each error shows an example of a valid value.

use std::str::FromStr;

use kseek::Position;
use kseek::decode::{self, Field, Side};
use kseek::search::ErrorKind;
use kseek::search::input::{FieldTest, OffsetBound};
pub(super) use kseek::search::input::{rate, size};

/// Parses the value of `--from` or `--to`.
pub(super) fn offset_bound(text: &str) -> Result<OffsetBound, String> {
    OffsetBound::from_str(text).map_err(|error| match error.kind() {
        ErrorKind::NegativeOffset(back) => {
            format!("{error}; for the last records, use kseek tail TOPIC -n {back} --per-partition")
        }
        _ => error.to_string(),
    })
}

/// Parses the value of `--around`, which cannot be `earliest` or `latest`.
pub(super) fn centre(text: &str) -> Result<OffsetBound, &'static str> {
    let is_offset = |position: &Position| matches!(position, Position::Offset(_));
    let is_fit = |bound: &OffsetBound| match bound {
        OffsetBound::Everywhere(position) => is_offset(position),
        OffsetBound::ByPartition(positions) => positions.values().all(is_offset),
        OffsetBound::Group(_) => true,
        _ => false,
    };
    text.parse()
        .ok()
        .filter(is_fit)
        .ok_or("expected PARTITION=OFFSET, such as 3=1042, or group:NAME")
}

/// Splits `CLUSTER:TOPIC`, in which the cluster is optional. A topic's name never has a colon.
pub(super) fn split_cluster(argument: &str) -> (Option<&str>, &str) {
    argument.split_once(':').map_or((None, argument), |(cluster, topic)| (Some(cluster), topic))
}

/// Parses the value of `--where` or `--key-where`.
pub(super) fn field_test(side: Side, text: &str) -> Result<FieldTest, String> {
    FieldTest::parse(side, text).map_err(|error| {
        let first_word = text
            .split_once('=')
            .and_then(|it| it.0.trim_start_matches('.').split(['.', ':', '[']).next());
        let advice = match (error.kind(), first_word) {
            (ErrorKind::NotEquality, _) => {
                "for more, use --filter '.value.total >= 500'; for a name or a value that does \
                 have such a character, use --filter '.value[\"total>\"] == \"~5\"'"
            }
            (_, Some("key")) if side == Side::Value => "for the key, use --key or --key-where",
            (_, Some("header" | "headers")) => "for a header, use --header",
            _ => return error.to_string(),
        };
        format!("{error}; {advice}")
    })
}

/// An item of `--fields`, with the text that it was typed as, which becomes its heading.
#[derive(Clone)]
pub(crate) struct NamedField {
    pub(crate) name: String,
    pub(crate) field: Field,
}

impl FromStr for NamedField {
    type Err = decode::Error;

    fn from_str(text: &str) -> decode::Result<Self> {
        // A list is often typed with a space after each comma.
        let name = text.trim_start();
        Ok(Self { name: name.into(), field: name.parse()? })
    }
}

/// Parses the `FROM=TO` of `--map-broker`.
pub(crate) fn mapping(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((from, to)) if !from.is_empty() && !to.is_empty() => Ok((from.into(), to.into())),
        _ => Err("expected two addresses, such as kafka-1:9092=localhost:19092"),
    }
}

pub(super) fn positive(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&number| number > 0).ok_or("expected a whole number, 1 or more")
}

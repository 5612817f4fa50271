//! Parses the values of flags. Each error shows an example of a valid value.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use kseek::Position;
use kseek::decode::{self, Field, Number, Pointer, Side};
use kseek::search::OrderField;

const ONLY_EQUALITY: &str = "a field can only be tested for equality, as in /status=paid, with no \
    spaces or quotes; for more, use --filter '.value.total >= 500'; for a name or a value that \
    does have such a character, use --filter '.value[\"total>\"] == \"~5\"'";

/// Keeps a mistyped range from filling memory; no cluster comes near it.
const MAX_PARTITION: i32 = 1_000_000;

/// The value of `-p`, such as `0,2,5-7`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PartitionList(Vec<RangeInclusive<i32>>);

impl PartitionList {
    pub(crate) fn iter(&self) -> impl Iterator<Item = i32> {
        self.0.iter().cloned().flatten()
    }
}

impl FromStr for PartitionList {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(partition(first)?..=partition(last)?).filter(|range| !range.is_empty())
        };
        let ranges = text.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or("expected partition numbers or rising ranges, such as 0,2,5-7")
    }
}

fn partition(text: &str) -> Option<i32> {
    text.trim().parse().ok().filter(|number| (0..=MAX_PARTITION).contains(number))
}

/// The value of `--from`, `--to` or `--around`: one position for all partitions, one for each of
/// some, a consumer group's committed offsets, or the output of `offsets --time`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum OffsetBound {
    Everywhere(Position),
    ByPartition(BTreeMap<i32, Position>),
    Group(String),
    /// Offsets by topic and partition. A partition that is left out has no record as late as the
    /// time, so its offset is the end of its log.
    Listed(BTreeMap<(String, i32), Position>),
}

const BOUND_FORMS: &str = "expected an offset, earliest, latest, group:NAME, PARTITION=OFFSET \
    pairs such as 0=100,1=250, or the TOPIC:PARTITION:OFFSET lines that `offsets --time` prints";

impl FromStr for OffsetBound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(name) = text.strip_prefix("group:").filter(|name| !name.is_empty()) {
            return Ok(Self::Group(name.into()));
        }
        if text.trim().is_empty() {
            return Err(
                "it is empty; `offsets --time` prints nothing if no record is that late".into()
            );
        }
        if text.contains(':') {
            return listed_offsets(text).map(Self::Listed);
        }
        if !text.contains('=') {
            return position(text).map(Self::Everywhere);
        }
        let mut positions = BTreeMap::new();
        for pair in text.split(',') {
            let (number, offset) = pair.split_once('=').ok_or(BOUND_FORMS)?;
            let number = partition(number).ok_or(BOUND_FORMS)?;
            if positions.insert(number, position(offset)?).is_some() {
                return Err(format!("partition {number} is given twice"));
            }
        }
        Ok(Self::ByPartition(positions))
    }
}

/// Parses what `offsets --time` prints, with or without `--json`. Commas or spaces may stand for the
/// line breaks of the plain form.
fn listed_offsets(text: &str) -> Result<BTreeMap<(String, i32), Position>, String> {
    let from_json = |line: &str| {
        let row: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(format!("{}:{}:{}", row["topic"].as_str()?, row["partition"], row["offset"]))
    };
    let lines = Vec::from_iter(text.lines().map(|it| from_json(it).unwrap_or_else(|| it.into())));
    let items = lines.iter().flat_map(|line| line.split([',', ' ', '\t']));
    let mut offsets = BTreeMap::new();
    for item in items.filter(|item| !item.is_empty()) {
        let [topic, number, offset] = Vec::from_iter(item.split(':'))[..] else {
            return Err(BOUND_FORMS.into());
        };
        let number = partition(number).ok_or(BOUND_FORMS)?;
        // Where `offsets` leaves a partition out, some releases of kafka-get-offsets print no offset.
        let offset = if offset.is_empty() { Position::Latest } else { position(offset)? };
        if offsets.insert((topic.to_owned(), number), offset).is_some() {
            return Err(format!("partition {number} of {topic} is given twice"));
        }
    }
    Ok(offsets)
}

/// Parses the value of `--around`, which cannot be `earliest` or `latest`.
pub(super) fn centre(text: &str) -> Result<OffsetBound, &'static str> {
    let is_offset = |position: &Position| matches!(position, Position::Offset(_));
    let is_fit = |bound: &OffsetBound| match bound {
        OffsetBound::Everywhere(position) => is_offset(position),
        OffsetBound::ByPartition(positions) => positions.values().all(is_offset),
        OffsetBound::Group(_) => true,
        OffsetBound::Listed(_) => false,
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

fn position(text: &str) -> Result<Position, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "earliest" => Ok(Position::Earliest),
        "latest" => Ok(Position::Latest),
        number => match number.parse::<i64>() {
            Ok(offset @ 0..) => Ok(Position::Offset(offset)),
            Ok(back) => Err(format!(
                "offsets are not negative; for the last records, use kseek tail TOPIC -n {} \
                 --per-partition",
                back.unsigned_abs()
            )),
            Err(_) => Err(BOUND_FORMS.into()),
        },
    }
}

/// The value of `--where` or `--key-where`: `FIELD=VALUE`.
#[derive(Clone)]
pub(crate) struct FieldTest {
    pub(crate) pointer: Pointer,
    pub(crate) expected: String,
}

impl FieldTest {
    pub(super) fn parse(side: Side, text: &str) -> Result<Self, String> {
        const FORM: &str = "expected a field and a value, such as status=failed or items[0].sku=A1";
        let no_equals = if text.contains(['<', '>']) { ONLY_EQUALITY } else { FORM };
        let (field, expected) = text.split_once('=').ok_or(no_equals)?;
        if has_other_operator(field, expected) {
            return Err(ONLY_EQUALITY.into());
        }
        let pointer = Pointer::parse_within(side, field).map_err(|error| {
            match field.trim_start_matches('.').split(['.', ':', '[']).next() {
                Some("key") if side == Side::Value => {
                    format!("{error}; for the key, use --key or --key-where")
                }
                Some("header" | "headers") => format!("{error}; for a header, use --header"),
                _ => error.to_string(),
            }
        })?;
        Ok(Self { pointer, expected: expected.into() })
    }
}

/// Whether the two sides of a test's first `=` look like another language's comparison, such as
/// `/total>=500` or `/status="paid"`. Taken as it stands, that would silently match nothing.
fn has_other_operator(pointer: &str, expected: &str) -> bool {
    let mut rest = expected.chars();
    pointer.ends_with(['<', '>', '!', '~', '^', '$', '*', ' '])
        || match rest.next() {
            Some('=' | '~' | ' ') => true,
            Some('<' | '>') => Number::parse(rest.as_str()).is_some(),
            Some(quote @ ('"' | '\'')) => rest.as_str().ends_with(quote),
            _ => false,
        }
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

/// Parses the value of `--order-by`.
pub(super) fn order_field(text: &str) -> Result<OrderField, &'static str> {
    match (text.parse(), text.parse()) {
        (Ok(pointer), _) | (_, Ok(Field::Within(Side::Value, pointer))) => {
            Ok(OrderField::Value(pointer))
        }
        (_, Ok(Field::Header(name))) => Ok(OrderField::Header(name)),
        _ => Err("expected header:NAME or a JSON pointer, such as header:version or /updated_at"),
    }
}

/// Parses the `FROM=TO` of `--map-broker`.
pub(crate) fn mapping(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((from, to)) if !from.is_empty() && !to.is_empty() => Ok((from.into(), to.into())),
        _ => Err("expected two addresses, such as kafka-1:9092=localhost:19092"),
    }
}

pub(super) fn size<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let bytes = parse_size::parse_size(text).ok().filter(|&bytes| bytes > 0);
    bytes
        .and_then(|bytes| bytes.try_into().ok())
        .ok_or("expected a size above zero, such as 65536, 500MB or 2GiB")
}

/// Parses a size for each second, which may end in `/s`.
pub(super) fn rate(text: &str) -> Result<u64, &'static str> {
    let text = text.trim_end_matches("/s");
    // The parser ignores case, but in a rate `Mb` usually means megabits.
    if text.ends_with('b') && text.contains(char::is_uppercase) {
        return Err("expected a size above zero, in bytes and not bits, such as 20MB");
    }
    size(text)
}

pub(super) fn positive(text: &str) -> Result<u64, &'static str> {
    text.parse().ok().filter(|&number| number > 0).ok_or("expected a whole number, 1 or more")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partition_ranges_are_inclusive() {
        let list: PartitionList = "0, 2,5-7".parse().unwrap();
        assert_eq!(list.iter().collect::<Vec<_>>(), [0, 2, 5, 6, 7]);
        for bad in ["", "1,", "-1", "7-5", "1-2-3", "a", "0-2000000000"] {
            assert!(bad.parse::<PartitionList>().is_err(), "{bad}");
        }
    }

    #[test]
    fn bounds_name_one_position_or_one_a_partition() {
        assert_eq!("Latest".parse(), Ok(OffsetBound::Everywhere(Position::Latest)));
        let pairs = BTreeMap::from([(0, Position::Offset(100)), (1, Position::Earliest)]);
        assert_eq!("0=100,1=earliest".parse(), Ok(OffsetBound::ByPartition(pairs)));
        for bad in [
            "",
            "-1",
            "1,2",
            "0=1,2",
            "0=1,0=2",
            "a=1",
            "0=-5",
            "1.5",
            "t:0",
            "t:0:1 t:0:2",
            "t:0:1 5",
        ] {
            assert!(bad.parse::<OffsetBound>().is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_are_decimal_or_binary() {
        assert_eq!(
            ["1", "2k", "2KiB", "1.5 MB"].map(size::<u64>),
            [Ok(1), Ok(2000), Ok(2048), Ok(1_500_000)]
        );
        assert!(size::<u64>("0").is_err());
    }
}

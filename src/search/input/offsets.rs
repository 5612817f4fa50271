//! Parses lists of partitions, and the ends of a range of offsets.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::query::Position;
use crate::search::error::{Error, ErrorKind, Result};

/// Keeps a mistyped range from filling memory; no cluster comes near it.
const MAX_PARTITION: i32 = 1_000_000;

/// Partition numbers and inclusive ranges of them, such as `0,2,5-7`.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionList(Vec<RangeInclusive<i32>>);

impl PartitionList {
    /// The numbers, in the order typed.
    pub fn iter(&self) -> impl Iterator<Item = i32> {
        self.0.iter().cloned().flatten()
    }
}

impl FromStr for PartitionList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(partition(first)?..=partition(last)?).filter(|range| !range.is_empty())
        };
        let ranges = text.split(',').map(range).collect::<Option<_>>();
        ranges.map(Self).ok_or_else(|| {
            Error::new("expected partition numbers or rising ranges, such as 0,2,5-7")
        })
    }
}

fn partition(text: &str) -> Option<i32> {
    text.trim().parse().ok().filter(|number| (0..=MAX_PARTITION).contains(number))
}

/// One end of a range of offsets.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum OffsetBound {
    /// One position for all partitions: `100`, `earliest` or `latest`.
    Everywhere(Position),
    /// One position for each of some partitions: `0=100,1=250`.
    ByPartition(BTreeMap<i32, Position>),
    /// A consumer group's committed offsets: `group:NAME`.
    Group(String),
    /// Offsets by topic and partition, as `kseek offsets --time` prints them: `orders:0:100`. A
    /// partition that is left out has no record as late as the time, so its offset is the end of
    /// its log.
    Listed(BTreeMap<(String, i32), Position>),
}

impl FromStr for OffsetBound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(name) = text.strip_prefix("group:").filter(|name| !name.is_empty()) {
            return Ok(Self::Group(name.into()));
        }
        if text.trim().is_empty() {
            return Err(Error::new(
                "it is empty; `offsets --time` prints nothing if no record is that late",
            ));
        }
        if text.contains(':') {
            return listed_offsets(text).map(Self::Listed);
        }
        if !text.contains('=') {
            return position(text).map(Self::Everywhere);
        }
        let mut positions = BTreeMap::new();
        for pair in text.split(',') {
            let (number, offset) = pair.split_once('=').ok_or_else(malformed)?;
            let number = partition(number).ok_or_else(malformed)?;
            if positions.insert(number, position(offset)?).is_some() {
                return Err(Error::new(format!("partition {number} is given twice")));
            }
        }
        Ok(Self::ByPartition(positions))
    }
}

/// Parses what `offsets --time` prints, with or without `--json`. Commas or spaces may stand for the
/// line breaks of the plain form.
fn listed_offsets(text: &str) -> Result<BTreeMap<(String, i32), Position>> {
    let from_json = |line: &str| {
        let row: serde_json::Value = serde_json::from_str(line).ok()?;
        Some(format!("{}:{}:{}", row["topic"].as_str()?, row["partition"], row["offset"]))
    };
    let lines = Vec::from_iter(text.lines().map(|it| from_json(it).unwrap_or_else(|| it.into())));
    let items = lines.iter().flat_map(|line| line.split([',', ' ', '\t']));
    let mut offsets = BTreeMap::new();
    for item in items.filter(|item| !item.is_empty()) {
        let [topic, number, offset] = Vec::from_iter(item.split(':'))[..] else {
            return Err(malformed());
        };
        let number = partition(number).ok_or_else(malformed)?;
        // Where `offsets` leaves a partition out, some releases of kafka-get-offsets print no offset.
        let offset = if offset.is_empty() { Position::Latest } else { position(offset)? };
        if offsets.insert((topic.to_owned(), number), offset).is_some() {
            return Err(Error::new(format!("partition {number} of {topic} is given twice")));
        }
    }
    Ok(offsets)
}

fn position(text: &str) -> Result<Position> {
    match text.trim().to_ascii_lowercase().as_str() {
        "earliest" => Ok(Position::Earliest),
        "latest" => Ok(Position::Latest),
        number => match number.parse::<i64>().map_err(|_| malformed())? {
            offset @ 0.. => Ok(Position::Offset(offset)),
            back => Err(Error::new("offsets are not negative")
                .with_kind(ErrorKind::NegativeOffset(back.unsigned_abs()))),
        },
    }
}

fn malformed() -> Error {
    Error::new(
        "expected an offset, earliest, latest, group:NAME, PARTITION=OFFSET pairs such as \
         0=100,1=250, or the TOPIC:PARTITION:OFFSET lines that `offsets --time` prints",
    )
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
        let parse = |text: &str| text.parse::<OffsetBound>().unwrap();
        assert_eq!(parse("Latest"), OffsetBound::Everywhere(Position::Latest));
        let pairs = BTreeMap::from([(0, Position::Offset(100)), (1, Position::Earliest)]);
        assert_eq!(parse("0=100,1=earliest"), OffsetBound::ByPartition(pairs));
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
}

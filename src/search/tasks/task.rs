//! One part of a search, and the text in which it travels. `docs/formats.md` defines that.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::search::error::{Error, Result};
use crate::search::topic_ids::TopicIds;
use crate::search::versioned_json;

const VERSION: u64 = 1;

/// The member that marks a task, and holds its version.
const MARK: &str = "kseek_task";

/// Some of the offsets of a search, from [`Search::split`](crate::search::Search::split). Send it
/// to another process with `Display` and `FromStr`, and there give it to
/// [`SearchBuilder::task`](crate::search::SearchBuilder::task). It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Task {
    /// At most one for each partition.
    pub(in crate::search) ranges: Vec<PartitionRange>,
    pub(in crate::search) topic_ids: TopicIds,
    /// How many records the ranges had before any filter, if they were counted.
    pub(in crate::search) records: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::search) struct PartitionRange {
    pub(in crate::search) topic: String,
    pub(in crate::search) partition: i32,
    pub(in crate::search) offsets: Range<i64>,
}

impl Task {
    /// Each range of offsets, after its topic and its partition.
    pub fn ranges(&self) -> impl Iterator<Item = (&str, i32, Range<i64>)> {
        self.ranges.iter().map(|it| (&*it.topic, it.partition, it.offsets.clone()))
    }

    fn from_json(json: &Value) -> Option<Self> {
        let range = |it: &Value| {
            let offsets = it["start"].as_i64()?..it["end"].as_i64()?;
            Some(PartitionRange {
                topic: it["topic"].as_str()?.into(),
                partition: it["partition"].as_i64()?.try_into().ok()?,
                offsets: Some(offsets).filter(|it| (0..=it.end).contains(&it.start))?,
            })
        };
        Some(Self {
            ranges: json["ranges"].as_array()?.iter().map(range).collect::<Option<_>>()?,
            topic_ids: TopicIds::from_json(&json["topic_ids"])?,
            records: match json.get("records")? {
                Value::Null => None,
                records => Some(records.as_u64()?),
            },
        })
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = |(topic, partition, Range { start, end })| json!({ "topic": topic, "partition": partition, "start": start, "end": end });
        let json = json!({
            MARK: VERSION,
            "ranges": Value::from_iter(self.ranges().map(range)),
            "topic_ids": self.topic_ids.to_json(),
            "records": self.records,
        });
        json.fmt(f)
    }
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        versioned_json::parse(text, "task", MARK, VERSION, Self::from_json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_version_is_read_whole_and_a_damaged_one_is_refused() {
        let text = include_str!("../../../testdata/stored/task-v1").trim_end();
        let task: Task = text.parse().unwrap();
        assert_eq!(Vec::from_iter(task.ranges()), [("orders", 0, 40..92), ("orders", 1, 0..17)]);
        assert_eq!(task.to_string(), text);
        for (right, wrong) in
            [(":1,", ":2,"), ("92", "39"), ("40", "-1"), ("records", "r"), ("}]", "}")]
        {
            assert!(text.replacen(right, wrong, 1).parse::<Task>().is_err(), "{wrong}");
        }
    }
}

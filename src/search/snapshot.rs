//! A search's fixed ends, in a form that another process can take up. `docs/formats.md` defines its
//! text.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::{Value, json};

use super::counts;
use super::error::{Error, Result};
use super::questions::Search;
use super::repeat::{FirstRead, Repeat};
use super::topic_ids::TopicIds;
use super::versioned_json;
use crate::query::FixedEnds;

const VERSION: u64 = 1;

/// The member that marks a snapshot, and holds its version.
const MARK: &str = "kseek_snapshot";

/// Says which records a search with [fixed ends](Search::fix_ends) has. Send it to another process
/// with `Display` and `FromStr`, and there give it to [`Search::restore`]. It holds no record and no
/// secret.
#[derive(Clone, Debug)]
pub struct Snapshot {
    topic_ids: TopicIds,
    ends: FixedEnds,
    /// Set if a read has finished. Its ends are `ends`.
    first_read: Option<FirstRead>,
}

impl Search {
    /// The fixed ends, or those of the first read if that has finished. It is `None` until the ends
    /// are [fixed](Self::fix_ends). This reads nothing and takes no lock.
    pub fn snapshot(&self) -> Option<Snapshot> {
        let repeat = self.runner.repeat.get()?;
        let first_read = repeat.first_read.get().cloned();
        let ends = first_read.as_ref().map(|first| &first.ends).or(repeat.ends.as_ref())?.clone();
        Some(Snapshot { topic_ids: repeat.topic_ids.clone(), ends, first_read })
    }

    /// Fixes the ends so that this search has the records of the one that made the snapshot. Describe
    /// both searches in the same way. A table that had been collected there is collected here.
    ///
    /// # Errors
    ///
    /// Of kind [`LogChanged`](crate::ErrorKind::LogChanged) if a topic has been made again or is in
    /// another cluster. It is also an error if the ends are fixed already.
    pub fn restore(&self, snapshot: Snapshot) -> Result<()> {
        let runner = &*self.runner;
        let Snapshot { topic_ids, ends, first_read } = snapshot;
        topic_ids.check(&runner.topics)?;
        let mut repeat = Repeat::at(ends);
        repeat.topic_ids = topic_ids;
        if let Some(first) = first_read {
            // A table cannot read on once it has given records, so it is checked beforehand.
            let table = runner.query.is_table.then(|| repeat.table.clone());
            if table.is_none() || counts::is_unchanged(runner, &first, table)? {
                repeat.first_read = Arc::new(first.into());
            } else {
                repeat.table = Arc::default();
            }
        }
        runner.repeat.set(repeat).map_err(|_| Error::new("the search's ends are fixed already"))
    }
}

impl Snapshot {
    /// Where a partition ends. One that is newer than the snapshot ends at 0.
    pub fn end(&self, topic: &str, partition: i32) -> i64 {
        self.ends.of(topic, partition)
    }

    fn from_json(json: &Value) -> Option<Self> {
        let ends = json["ends"].as_array()?.iter().map(|it| {
            let partition = it["partition"].as_i64()?.try_into().ok()?;
            Some((it["topic"].as_str()?, partition, it["end"].as_i64().filter(|&end| end >= 0)?))
        });
        let ends = FixedEnds::new(ends.collect::<Option<Vec<_>>>()?);
        let first_read = match json.get("first_read")? {
            Value::Null => None,
            first => Some(FirstRead {
                ends: ends.clone(),
                matches: first["matches"].as_u64()?,
                has_gaps: first["has_gaps"].as_bool()?,
            }),
        };
        Some(Self { topic_ids: TopicIds::from_json(&json["topic_ids"])?, ends, first_read })
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end =
            |(topic, partition, end)| json!({ "topic": topic, "partition": partition, "end": end });
        let read = |it: &FirstRead| json!({ "matches": it.matches, "has_gaps": it.has_gaps });
        let json = json!({
            MARK: VERSION,
            "ends": Value::from_iter(self.ends.iter().map(end)),
            "topic_ids": self.topic_ids.to_json(),
            "first_read": self.first_read.as_ref().map(read),
        });
        json.fmt(f)
    }
}

impl FromStr for Snapshot {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        versioned_json::parse(text, "snapshot", MARK, VERSION, Self::from_json)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_version_is_read_whole_and_a_damaged_one_is_refused() {
        let text = include_str!("../../testdata/stored/snapshot-v1").trim_end();
        let snapshot: Snapshot = text.parse().unwrap();
        assert_eq!([0, 1, 2].map(|partition| snapshot.end("orders", partition)), [92, 17, 0]);
        assert_eq!(snapshot.to_string(), text);
        for (right, wrong) in [(":1,", ":2,"), ("92", "-1"), ("matches", "m"), ("}]", "}")] {
            assert!(text.replacen(right, wrong, 1).parse::<Snapshot>().is_err(), "{wrong}");
        }
    }
}

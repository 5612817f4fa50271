//! Turns a random query into a kseek command line, and computes what that command must print.

use std::collections::HashSet;

use kseek::Position;

use super::oracle::{self, TopicContents};
use super::question::{FilterSpec, PartitionRange, QuerySpec};
use crate::harness::ConsumedRecord;

/// The smallest timestamp that the command reads as milliseconds. It reads a smaller number as
/// seconds.
pub(super) const MIN_MILLISECONDS_TIMESTAMP: i64 = 100_000_000_000;

/// A subcommand (`read`, `get` or `tail`), and a query that the subcommand can express.
pub(super) struct CommandLine {
    pub(super) command: &'static str,
    pub(super) spec: QuerySpec,
}

impl CommandLine {
    /// Chooses a subcommand, and removes from the query whatever that subcommand cannot express. A
    /// backward query without keys becomes `tail` if `prefer_tail` is set, and otherwise `read`.
    pub(super) fn closest_to(mut spec: QuerySpec, prefer_tail: bool) -> Self {
        spec.by_value = false;
        spec.since = spec.since.filter(|&time| time >= MIN_MILLISECONDS_TIMESTAMP);
        spec.until = spec.until.filter(|&time| time >= MIN_MILLISECONDS_TIMESTAMP);
        spec.filters.retain(|filter| !matches!(filter, FilterSpec::OffsetDividesBy(_)));
        spec.filters.truncate(1);
        if spec.per_partition.is_some() {
            spec.limit = None;
        }
        if let Some(PartitionRange { partition, .. }) = spec.partition_range {
            spec.partitions = Some(vec![partition]);
        } else if let (Some(Position::Latest), Some(_)) | (Some(_), Some(Position::Earliest)) =
            (spec.start, spec.end)
        {
            spec.end = None;
        }

        let mut command = "read";
        if let Some(keys) = &mut spec.keys {
            for key in keys.iter_mut().filter(|key| !key.is_ascii() || key.contains(&0)) {
                *key = "absent".into();
            }
            spec.filters.retain(|filter| !matches!(filter, FilterSpec::Key(_)));
            spec.per_key = spec.per_key_in_partition.is_none().then(|| spec.per_key.unwrap_or(1));
            command = "get";
            spec.backward = true;
            spec.limit = None;
            spec.per_partition = None;
        } else if spec.backward && prefer_tail {
            spec.limit = spec.per_partition.is_none().then(|| spec.limit.unwrap_or(10));
            command = "tail";
            spec.memory = None;
        }
        Self { command, spec }
    }

    /// Returns the arguments that follow the subcommand and its topics.
    pub(super) fn arguments(&self) -> Vec<String> {
        let spec = &self.spec;
        let position = |position| match position {
            Position::Offset(offset) => offset.to_string(),
            Position::Earliest => "earliest".to_owned(),
            _ => "latest".to_owned(),
        };
        let (from, to) = match spec.partition_range {
            Some(PartitionRange { partition, start, end }) => {
                (Some(format!("{partition}={start}")), Some(format!("{partition}={end}")))
            }
            None => (spec.start.map(position), spec.end.map(position)),
        };
        let list = |all: &Vec<i32>| Vec::from_iter(all.iter().map(i32::to_string)).join(",");
        let per_partition = spec.per_partition.or(spec.per_key_in_partition);

        let options = [
            flag(
                "partition",
                spec.partitions.as_ref().filter(|_| spec.partition_range.is_none()).map(list),
            ),
            flag("from", from),
            flag("to", to),
            flag("since", spec.since),
            flag("until", spec.until),
            flag("lateness", spec.until.and(spec.lateness_ms).map(|ms| format!("{ms}ms"))),
            spec.has_upper_bound().then(|| "--lenient".to_owned()),
            flag("limit", per_partition.or(spec.per_key).or(spec.limit)),
            flag("isolation-level", spec.uncommitted.then_some("read_uncommitted")),
            flag("fetch-size", spec.fetch_size),
            flag("memory", spec.memory),
            flag("threads", spec.threads),
            per_partition.map(|_| "--per-partition".to_owned()),
            (spec.backward && self.command == "read").then(|| "--reverse".to_owned()),
            spec.filters.first().and_then(|filter| match filter {
                FilterSpec::Key(key) => flag("key", Some(key)),
                FilterSpec::KeyPrefix(prefix) => flag("key-prefix", Some(prefix)),
                FilterSpec::HasHeader(name) => flag("header", Some(name)),
                FilterSpec::Header(name, value) => flag("header", Some(format!("{name}={value}"))),
                FilterSpec::Contains(text) => flag("contains", Some(text)),
                FilterSpec::OffsetDividesBy(_) => None,
            }),
        ];
        let keys = spec.keys.iter().flatten().map(|key| String::from_utf8_lossy(key).into_owned());
        keys.chain(options.into_iter().flatten()).chain(["--json".to_owned()]).collect()
    }

    /// Returns the records that the command must print, and its exit code. `get` exits with 1 if a
    /// key is absent, and otherwise with 3 if a key's latest record is a tombstone.
    pub(super) fn expected<'a>(
        &self,
        topics: &'a [TopicContents],
    ) -> (Vec<&'a ConsumedRecord>, i32) {
        let mut records = oracle::answer(&self.spec, topics);
        if self.command == "tail" {
            records.reverse();
        }
        let Some(keys) = &self.spec.keys else { return (records, 0) };

        let mut seen = HashSet::new();
        let mut latest = records.iter().filter(|record| seen.insert((&record.key, &record.topic)));
        let is_deleted = latest.any(|record| record.value.is_none());
        let is_absent = |key| records.iter().all(|record| record.key.as_ref() != Some(key));
        let code = if keys.iter().any(is_absent) {
            1
        } else if is_deleted {
            3
        } else {
            0
        };
        (records, code)
    }
}

/// Formats `--name=value`, or returns `None` if there is no value.
fn flag(name: &str, value: Option<impl ToString>) -> Option<String> {
    value.map(|value| format!("--{name}={}", value.to_string()))
}

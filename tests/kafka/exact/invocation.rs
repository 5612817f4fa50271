//! A question as a command line.

use std::collections::HashSet;

use kseek::Position;

use super::oracle::{self, Truth};
use super::question::{Question, Test};
use crate::lab::Row;

/// The command reads a smaller number as seconds.
pub(super) const LEAST_MILLISECONDS: i64 = 100_000_000_000;

pub(super) struct Invocation {
    pub(super) command: &'static str,
    pub(super) question: Question,
}

impl Invocation {
    /// Leaves out of the question what no command line can say.
    pub(super) fn nearest(mut question: Question, prefer_tail: bool) -> Self {
        let q = &mut question;
        q.by_value = false;
        q.since = q.since.filter(|&time| time >= LEAST_MILLISECONDS);
        q.until = q.until.filter(|&time| time >= LEAST_MILLISECONDS);
        q.tests.retain(|test| !matches!(test, Test::OffsetDividesBy(_)));
        q.tests.truncate(1);
        q.limit = q.limit.filter(|_| q.per_partition.is_none());
        if let Some((partition, ..)) = q.own_range {
            q.partitions = Some(vec![partition]);
        } else if let (Some(Position::Latest), Some(_)) | (Some(_), Some(Position::Earliest)) =
            q.range
        {
            q.range.1 = None;
        }

        let mut command = "read";
        if let Some(keys) = &mut q.keys {
            for key in keys.iter_mut().filter(|key| !key.is_ascii() || key.contains(&0)) {
                *key = "absent".into();
            }
            q.tests.retain(|test| !matches!(test, Test::Key(_)));
            q.per_key = q.per_key_in_partition.is_none().then(|| q.per_key.unwrap_or(1));
            (command, q.backward, q.limit, q.per_partition) = ("get", true, None, None);
        } else if q.backward && prefer_tail {
            q.limit = q.per_partition.is_none().then(|| q.limit.unwrap_or(10));
            (command, q.memory) = ("tail", None);
        }
        Self { command, question }
    }

    /// What follows the command and its topics.
    pub(super) fn arguments(&self) -> Vec<String> {
        let q = &self.question;
        let position = |position| match position {
            Position::Offset(offset) => offset.to_string(),
            Position::Earliest => "earliest".to_owned(),
            _ => "latest".to_owned(),
        };
        let (from, to) = match q.own_range {
            Some((p, start, end)) => (Some(format!("{p}={start}")), Some(format!("{p}={end}"))),
            None => (q.range.0.map(position), q.range.1.map(position)),
        };
        let list = |all: &Vec<i32>| Vec::from_iter(all.iter().map(i32::to_string)).join(",");
        let per_partition = q.per_partition.or(q.per_key_in_partition);

        let options = [
            flag("partition", q.partitions.as_ref().filter(|_| q.own_range.is_none()).map(list)),
            flag("from", from),
            flag("to", to),
            flag("since", q.since),
            flag("until", q.until),
            flag("lateness", q.until.and(q.lateness_ms).map(|ms| format!("{ms}ms"))),
            q.has_upper_bound().then(|| "--lenient".to_owned()),
            flag("limit", per_partition.or(q.per_key).or(q.limit)),
            flag("isolation-level", q.uncommitted.then_some("read_uncommitted")),
            flag("fetch-size", q.fetch_size),
            flag("memory", q.memory),
            flag("threads", q.threads),
            per_partition.map(|_| "--per-partition".to_owned()),
            (q.backward && self.command == "read").then(|| "--reverse".to_owned()),
            q.tests.first().and_then(|test| match test {
                Test::Key(key) => flag("key", Some(key)),
                Test::KeyPrefix(prefix) => flag("key-prefix", Some(prefix)),
                Test::HasHeader(name) => flag("header", Some(name)),
                Test::Header(name, value) => flag("header", Some(format!("{name}={value}"))),
                Test::Contains(text) => flag("contains", Some(text)),
                Test::OffsetDividesBy(_) => None,
            }),
        ];
        let keys = q.keys.iter().flatten().map(|key| String::from_utf8_lossy(key).into_owned());
        keys.chain(options.into_iter().flatten()).chain(["--json".to_owned()]).collect()
    }

    /// The records that the command must print, and its exit code.
    pub(super) fn expected<'a>(&self, topics: &'a [Truth]) -> (Vec<&'a Row>, i32) {
        let mut rows = oracle::answer(&self.question, topics);
        if self.command == "tail" {
            rows.reverse();
        }
        let Some(keys) = &self.question.keys else { return (rows, 0) };

        let mut seen = HashSet::new();
        let mut latest = rows.iter().filter(|row| seen.insert((&row.key, &row.topic)));
        let is_deleted = latest.any(|row| row.value.is_none());
        let is_absent = |key| rows.iter().all(|row| row.key.as_ref() != Some(key));
        let code = if keys.iter().any(is_absent) { 1 } else { 3 * i32::from(is_deleted) };
        (rows, code)
    }
}

fn flag(name: &str, value: Option<impl ToString>) -> Option<String> {
    value.map(|value| format!("--{name}={}", value.to_string()))
}

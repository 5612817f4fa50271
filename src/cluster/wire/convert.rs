//! Conversions between kseek's values and `kafka-protocol`'s, which several requests share.

use std::hash::Hash;

use foldhash::HashMap;
use kafka_protocol::messages::{GroupId, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::request::PartitionTarget;
use crate::query::Isolation;

/// Builds a request's list of topics: calls `topic` for each run of consecutive parts that have the
/// same topic. A part is the request's entry for one partition.
///
/// The parts keep their order, even if a topic is then listed twice, since a broker serves a Fetch
/// in the order of its partitions.
pub(super) fn group_by_topic<P, T>(
    parts: &[P],
    target: impl Fn(&P) -> &PartitionTarget,
    topic: impl Fn(&PartitionTarget, &[P]) -> T,
) -> Vec<T> {
    let runs = parts.chunk_by(|a, b| target(a).topic == target(b).topic);
    runs.map(|run| topic(target(&run[0]), run)).collect()
}

/// Sorts a reply's answers into the order of the request's `keys`, which a broker need not keep.
/// `missing` makes the value for a key that the reply leaves out.
pub(super) fn in_request_order<K: Hash + Eq, T>(
    keys: impl Iterator<Item = K>,
    answers: impl Iterator<Item = (K, T)>,
    missing: impl Fn() -> T,
) -> Vec<T> {
    let mut answers: HashMap<_, _> = answers.collect();
    keys.map(|key| answers.remove(&key).unwrap_or_else(&missing)).collect()
}

pub(super) fn group_id(name: &str) -> GroupId {
    GroupId(str_bytes(name))
}

pub(super) fn str_bytes(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

pub(super) fn topic_name(name: &str) -> TopicName {
    TopicName(str_bytes(name))
}

pub(super) fn isolation_level(isolation: Isolation) -> i8 {
    (isolation == Isolation::ReadCommitted).into()
}

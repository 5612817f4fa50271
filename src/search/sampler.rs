//! A few records, by which to judge a search that found nothing.

use std::sync::OnceLock;

use super::decoding::Decoding;
use crate::blocking::{Source, Topic};
use crate::decode::Side;
use crate::query::{Direction, Query};
use crate::record::Record;
use crate::summary::{PartitionSummary, Summary};

/// A sample must cost little whatever the topic holds.
const SAMPLE_PARTITIONS: usize = 3;
const SAMPLE_RECORDS: u64 = 20;
const SAMPLE_BYTES: u64 = 4 << 20;

/// Of several topics, every partition gives so many.
const PARTITION_RECORDS: u64 = 4;

/// Reads a few records at each end of some topics, to judge a search that found nothing.
#[derive(Debug)]
pub struct Sampler {
    source: Source,
    topics: Vec<Topic>,
    base: Query,
    newest: OnceLock<Vec<Record>>,
}

impl Sampler {
    /// `base` has the search's isolation level and largest batch, and no range or filter. Nothing
    /// is read until it is needed.
    pub fn new(source: &Source, topics: &[Topic], base: Query) -> Self {
        Self { source: source.clone(), topics: topics.into(), base, newest: OnceLock::new() }
    }

    /// Whether a key that was typed as text and not found may be stored in a form that is not being
    /// read. If so, the miss proves nothing. `summary` is that of the search.
    ///
    /// A topic's keys can change their form, so both of its ends are looked at.
    pub fn may_miss_key(&self, typed: &[u8], decoding: &Decoding, summary: &Summary) -> bool {
        if !decoding.is_text_key(typed) {
            return false;
        }
        let keys = decoding.decoder(Side::Key);
        let in_any_topic = |sample: &[Record]| {
            sample.chunk_by(|a, b| a.topic() == b.topic()).any(|it| keys.may_miss_text_keys(it))
        };
        in_any_topic(self.newest(summary))
            || in_any_topic(&self.sample(Direction::Forward, summary))
    }

    /// The latest few records of each topic.
    pub fn newest(&self, summary: &Summary) -> &[Record] {
        self.newest.get_or_init(|| self.sample(Direction::Backward, summary))
    }

    /// The first few records in a query's direction, by topic. A failure just makes them fewer.
    fn sample(&self, direction: Direction, summary: &Summary) -> Vec<Record> {
        let mut base = self.base.clone();
        base.direction = direction;
        let filled = summary.partitions().iter().filter(|part| !part.range().is_empty());
        let partitions: Vec<_> =
            filled.map(PartitionSummary::partition).take(SAMPLE_PARTITIONS).collect();
        let query = match self.topics.len() {
            _ if partitions.is_empty() => return Vec::new(),
            1 => base.partitions(partitions).limit(SAMPLE_RECORDS).max_bytes(SAMPLE_BYTES),
            _ => base.limit_per_partition(PARTITION_RECORDS),
        };
        let scan = self.source.scan(&self.topics, query.lenient());
        let mut sample: Vec<_> = scan.map_while(Result::ok).collect();
        sample.sort_by(|a, b| a.topic().cmp(b.topic()));
        sample
    }
}

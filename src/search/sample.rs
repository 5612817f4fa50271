//! Reads a few records at each end of the topics, to check or explain an answer that found nothing.

use std::sync::OnceLock;

use super::decoding::Decoding;
use super::event::{Observer, SearchEvent};
use crate::blocking::{Source, Topic};
use crate::decode::Side;
use crate::query::{Direction, Query};
use crate::record::Record;
use crate::summary::{PartitionSummary, Summary};

// These limits keep the sample of a single topic cheap, whatever the topic holds.
const MAX_PARTITIONS: usize = 3;
const MAX_RECORDS: u64 = 20;
const MAX_BYTES: u64 = 4 << 20;

/// In a search of several topics, the sample has this many records of every partition instead.
const RECORDS_PER_PARTITION: u64 = 4;

/// Reads samples on demand. Each method takes the summary of the search, which shows the partitions
/// that have records.
#[derive(Clone, Debug)]
pub(super) struct Sampler {
    source: Source,
    topics: Vec<Topic>,
    /// The base of each sample's query. It has the search's isolation level and largest batch size,
    /// and not its range or filters.
    query: Query,
    observer: Observer,
    newest: OnceLock<Vec<Record>>,
}

impl Sampler {
    pub(super) fn new(
        source: &Source,
        topics: &[Topic],
        search: &Query,
        observer: &Observer,
    ) -> Self {
        let query = Query::backward().isolation(search.isolation);
        Self {
            source: source.clone(),
            topics: topics.into(),
            query: query.max_batch_size(search.max_batch_size).lenient(),
            observer: observer.clone(),
            newest: OnceLock::new(),
        }
    }

    /// Whether some topic has keys in a binary form that `decoding` does not read. Producers may
    /// have changed the form over time, so both ends of each topic are sampled.
    pub(super) fn has_binary_keys(&self, decoding: &Decoding, summary: &Summary) -> bool {
        let keys = decoding.decoder(Side::Key);
        let in_any_topic = |sample: &[Record]| {
            sample.chunk_by(|a, b| a.topic() == b.topic()).any(|it| keys.may_miss_text_keys(it))
        };
        in_any_topic(self.newest(summary)) || in_any_topic(&self.read(Direction::Forward, summary))
    }

    /// The latest few records of each topic. They are read only once.
    pub(super) fn newest(&self, summary: &Summary) -> &[Record] {
        self.newest.get_or_init(|| self.read(Direction::Backward, summary))
    }

    /// Returns the first few records in a direction, sorted by topic. A failure ends the sample
    /// early.
    fn read(&self, direction: Direction, summary: &Summary) -> Vec<Record> {
        self.observer.emit(SearchEvent::SampleStarted);
        let non_empty = summary.partitions().iter().filter(|part| !part.range().is_empty());
        let partitions: Vec<_> =
            non_empty.map(PartitionSummary::partition).take(MAX_PARTITIONS).collect();
        if partitions.is_empty() {
            return Vec::new();
        }
        let mut query = self.query.clone();
        query.direction = direction;
        let query = if self.topics.len() == 1 {
            query.partitions(partitions).limit(MAX_RECORDS).max_bytes(MAX_BYTES)
        } else {
            query.limit_per_partition(RECORDS_PER_PARTITION)
        };
        let scan = self.source.scan(&self.topics, query);
        let mut sample: Vec<_> = scan.map_while(Result::ok).collect();
        sample.sort_by(|a, b| a.topic().cmp(b.topic()));
        sample
    }
}

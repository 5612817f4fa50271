//! A few records, by which to judge a search that found nothing.

use std::cell::OnceCell;

use kseek::decode::Side;
use kseek::{PartitionSummary, Query, Record, Summary, blocking};

use crate::failure::{Failure, Result};
use crate::flags::values::ONLY_EQUALITY;
use crate::request::Search;
use crate::source::{Source, Topic};

/// A sample must cost little whatever the topic holds.
const SAMPLE_PARTITIONS: usize = 3;
const SAMPLE_RECORDS: u64 = 20;
const SAMPLE_BYTES: u64 = 4 << 20;

/// Of several topics, every partition gives so many.
const PARTITION_RECORDS: u64 = 4;

pub(super) struct Sampler<'a> {
    pub(super) search: &'a Search<'a>,
    source: blocking::Source,
    topics: Vec<Topic>,
    newest: OnceCell<Vec<Record>>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(search: &'a Search<'a>, source: &Source, topics: &[Topic]) -> Self {
        let source = blocking::Source::clone(source);
        Self { search, source, topics: topics.into(), newest: OnceCell::new() }
    }

    /// Finding nothing is no answer if a filter does not say what was meant.
    pub(super) fn refuse_misread_filter(&self, summary: &Summary) -> Result<()> {
        let refusal = self.misread_filter(summary).map(Failure::new);
        refusal.map_or(Ok(()), |failure| Err(failure.hint(ONLY_EQUALITY)))
    }

    pub(super) fn misread_filter(&self, summary: &Summary) -> Option<String> {
        let suspects = &self.search.suspects;
        let sample = suspects.iter().any(|it| it.is_open()).then(|| self.newest(summary))?;
        suspects.iter().find_map(|suspect| suspect.misreading(sample))
    }

    /// Whether a key that is typed as text may be stored in a form that is not being read. A topic's
    /// keys can change their form, so both of its ends are looked at.
    pub(super) fn may_miss_text_keys(&self, summary: &Summary) -> bool {
        let keys = self.search.decoding.decoder(Side::Key);
        let in_any_topic = |sample: &[Record]| {
            sample.chunk_by(|a, b| a.topic() == b.topic()).any(|it| keys.may_miss_text_keys(it))
        };
        in_any_topic(self.newest(summary)) || in_any_topic(&self.sample(Query::forward(), summary))
    }

    /// The latest few records of each topic.
    pub(super) fn newest(&self, summary: &Summary) -> &[Record] {
        self.newest.get_or_init(|| self.sample(Query::backward(), summary))
    }

    /// The first few records in a query's direction, by topic. A failure just makes them fewer.
    fn sample(&self, direction: Query, summary: &Summary) -> Vec<Record> {
        let filled = summary.partitions().iter().filter(|part| !part.range().is_empty());
        let partitions: Vec<_> =
            filled.map(PartitionSummary::partition).take(SAMPLE_PARTITIONS).collect();
        let mut query = match self.topics.len() {
            _ if partitions.is_empty() => return Vec::new(),
            1 => direction.partitions(partitions).limit(SAMPLE_RECORDS).max_bytes(SAMPLE_BYTES),
            _ => direction.limit_per_partition(PARTITION_RECORDS),
        };
        if let Some(size) = self.search.flags.tuning.max_batch_size {
            query = query.max_batch_size(size);
        }
        let scan = self.source.scan(&self.topics, query.isolation(self.search.isolation).lenient());
        let mut sample: Vec<_> = scan.map_while(kseek::Result::ok).collect();
        sample.sort_by(|a, b| a.topic().cmp(b.topic()));
        sample
    }
}

//! A few recent records, by which to judge a search that found nothing.

use std::slice;

use kseek::{PartitionSummary, Query, Record, Summary};

use crate::failure::{Failure, Result};
use crate::flags::values::ONLY_EQUALITY;
use crate::request::Search;
use crate::source::{Source, Topic};

/// A sample is a courtesy, so it must cost little whatever the topic holds.
const SAMPLE_PARTITIONS: usize = 3;
const SAMPLE_RECORDS: u64 = 20;
const SAMPLE_BYTES: u64 = 4 << 20;

pub(super) struct Sampler<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) source: &'a Source,
    pub(super) topics: &'a [Topic],
}

impl Sampler<'_> {
    /// Finding nothing is no answer if a filter does not say what was meant.
    pub(super) fn refuse_misread_filter(&self, summary: &Summary) -> Result<()> {
        let refusal = self.misread_filter(summary).map(Failure::new);
        refusal.map_or(Ok(()), |failure| Err(failure.hint(ONLY_EQUALITY)))
    }

    pub(super) fn misread_filter(&self, summary: &Summary) -> Option<String> {
        let suspects = &self.search.suspects;
        let sample = suspects.iter().any(|it| it.is_open()).then(|| self.sample(summary))?;
        suspects.iter().find_map(|suspect| suspect.misreading(&sample))
    }

    /// The latest few records of the first topic that has any. A failure just makes it smaller.
    pub(super) fn sample(&self, summary: &Summary) -> Vec<Record> {
        let sample = self.topics.iter().find_map(|topic| {
            let parts = summary.partitions().iter();
            let filled =
                parts.filter(|part| part.topic() == topic.name() && !part.range().is_empty());
            let partitions: Vec<_> =
                filled.map(PartitionSummary::partition).take(SAMPLE_PARTITIONS).collect();
            (!partitions.is_empty()).then_some((topic, partitions))
        });
        let Some((topic, partitions)) = sample else { return Vec::new() };
        let flags = self.search.flags;
        let query =
            Query::backward().partitions(partitions).limit(SAMPLE_RECORDS).max_bytes(SAMPLE_BYTES);
        let query = flags.tuning.max_batch_size.into_iter().fold(query, Query::max_batch_size);
        let query = query.isolation(self.search.isolation).lenient();
        self.source.scan(slice::from_ref(topic), query).map_while(kseek::Result::ok).collect()
    }
}

//! The methods that the feature `transactions` adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::backend::ByTopic;
use super::handle::Source;
use super::offsets;
use super::outcomes::TransactionOutcomes;
use super::raw_scan::RawScan;
use super::shared::Shared;
use super::topic::Topic;
use crate::bounds::Bounds;
use crate::engine::sink;
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::transaction::OpenTransaction;

impl Query {
    /// Reads under `read_uncommitted`, and finds out whether each record's
    /// [transaction](crate::Record::transaction) was committed, was aborted or is still open.
    /// Filters see that state too. This replaces the [`isolation`](Self::isolation) level, and
    /// cannot be combined with [`follow`](Self::follow).
    ///
    /// If the scan goes past the first open transaction, the log from there on is read twice.
    pub fn show_transactions(mut self) -> Self {
        self.isolation = Isolation::ReadUncommitted;
        self.shows_transactions = true;
        self
    }
}

impl Topic {
    /// The open transactions that hold back `read_committed` readers of these partitions, sorted by
    /// partition and then by first offset.
    ///
    /// Before Kafka 2.8, this reads each partition from its first open transaction on.
    ///
    /// # Errors
    ///
    /// If the topic lacks a partition, if the user may not read it, or if a leader does not answer.
    pub async fn open_transactions(
        &self,
        partitions: impl IntoIterator<Item = i32>,
    ) -> Result<Vec<OpenTransaction>> {
        find_open(&self.shared, &self.select(partitions)).await
    }
}

impl Source {
    pub(crate) async fn open_transactions(
        &self,
        partitions: ByTopic<BTreeSet<i32>>,
    ) -> Result<Vec<OpenTransaction>> {
        find_open(&self.0, &partitions).await
    }
}

/// The open transactions of these partitions, sorted by topic, partition and first offset. All the
/// topics share each request.
async fn find_open(
    shared: &Arc<Shared>,
    partitions: &ByTopic<BTreeSet<i32>>,
) -> Result<Vec<OpenTransaction>> {
    let mut held_back = offsets::bounds(shared, partitions).await?;
    held_back.retain(|_, of_topic| {
        // If the log goes on past the files, their bounds do not show that nothing is open.
        of_topic.retain(|bounds| bounds.stable_end < bounds.end.max(bounds.true_end));
        !of_topic.is_empty()
    });
    if held_back.is_empty() {
        return Ok(Vec::new());
    }
    let mut open = match shared.backend.open_transactions(&held_back).await? {
        Some(open) => open,
        None => scan_for_open(shared, &held_back).await?,
    };
    open.sort_by_key(|it| (it.topic.clone(), it.partition, it.first_offset));
    add_first_timestamps(shared, &mut open).await?;
    Ok(open)
}

/// Finds the open transactions by scanning each partition from its last stable offset.
async fn scan_for_open(
    shared: &Shared,
    partitions: &ByTopic<Vec<Bounds>>,
) -> Result<Vec<OpenTransaction>> {
    let monitor = shared.monitor.child();
    let outcomes =
        TransactionOutcomes::read(shared, partitions, &Query::forward(), monitor).await?;
    let mut open = Vec::new();
    for (topic, of_topic) in partitions {
        for bounds in of_topic {
            let Some(outcomes) = outcomes[topic].get(&bounds.partition) else { continue };
            for start in outcomes.open() {
                open.push(OpenTransaction::new(
                    topic,
                    bounds,
                    start.producer_id,
                    start.first_offset,
                ));
            }
        }
    }
    Ok(open)
}

/// Reads each transaction's first batch for its timestamp. A query can have only one range in each
/// partition, so this works in rounds, each of which reads one transaction of every partition.
/// `open` must be sorted by topic and partition.
async fn add_first_timestamps(shared: &Arc<Shared>, open: &mut [OpenTransaction]) -> Result<()> {
    let mut partitions: Vec<_> = open
        .chunk_by_mut(|a, b| a.topic == b.topic && a.partition == b.partition)
        .map(<[_]>::iter_mut)
        .collect();
    loop {
        let mut round: Vec<_> = partitions.iter_mut().filter_map(Iterator::next).collect();
        if round.is_empty() {
            return Ok(());
        }
        let topics = round.iter().map(|it| it.topic.clone()).collect();
        let firsts =
            round.iter().map(|it| (it.topic(), it.partition, it.first_offset..it.first_offset + 1));
        let query = Query::forward().isolation(Isolation::ReadUncommitted).within_topics(firsts);
        let mut batches =
            RawScan::new(shared, topics, query, sink::batches(), shared.monitor.child());
        while let Some(stored) = batches.try_next().await? {
            let name = (stored.topic(), stored.partition());
            if let Ok(index) = round.binary_search_by(|it| (it.topic(), it.partition).cmp(&name)) {
                round[index].first_timestamp =
                    stored.batch().base_timestamp().filter(|&it| it >= 0);
            }
        }
    }
}

//! The methods that the feature `transactions` adds.

use super::outcomes::TransactionOutcomes;
use super::topic::Topic;
use crate::bounds::Bounds;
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
        let mut held_back = self.bounds(partitions).await?;
        held_back.retain(|bounds| bounds.stable_end < bounds.end);
        if held_back.is_empty() {
            return Ok(Vec::new());
        }
        let mut open = match self
            .shared
            .backend
            .open_transactions(&self.description.name, &held_back)
            .await?
        {
            Some(open) => open,
            None => self.read_open_transactions(&held_back).await?,
        };
        open.sort_by_key(|it| (it.partition, it.first_offset));
        self.add_first_timestamps(&mut open).await?;
        Ok(open)
    }

    /// Finds the open transactions by scanning each partition from its last stable offset.
    async fn read_open_transactions(&self, partitions: &[Bounds]) -> Result<Vec<OpenTransaction>> {
        let name = &self.description.name;
        let monitor = self.shared.monitor.child();
        let outcomes =
            TransactionOutcomes::read(&self.shared, name, partitions, &Query::forward(), monitor)
                .await?;
        let mut open = Vec::new();
        for bounds in partitions {
            let Some(outcomes) = outcomes.get(&bounds.partition) else { continue };
            for start in outcomes.open() {
                open.push(OpenTransaction::new(
                    name,
                    bounds,
                    start.producer_id,
                    start.first_offset,
                ));
            }
        }
        Ok(open)
    }

    /// Reads each transaction's first batch for its timestamp. A query can have only one range in
    /// each partition, so this works in rounds, each of which reads one transaction of every
    /// partition. `open` must be sorted by partition.
    async fn add_first_timestamps(&self, open: &mut [OpenTransaction]) -> Result<()> {
        let mut partitions: Vec<_> =
            open.chunk_by_mut(|a, b| a.partition == b.partition).map(<[_]>::iter_mut).collect();
        loop {
            let mut round: Vec<_> = partitions.iter_mut().filter_map(Iterator::next).collect();
            if round.is_empty() {
                return Ok(());
            }
            let query = Query::forward().isolation(Isolation::ReadUncommitted);
            let firsts =
                round.iter().map(|it| (it.partition, it.first_offset..it.first_offset + 1));
            let mut batches = self.batches(query.within(firsts));
            while let Some(stored) = batches.try_next().await? {
                if let Ok(at) = round.binary_search_by_key(&stored.partition(), |it| it.partition) {
                    round[at].first_timestamp =
                        stored.batch().base_timestamp().filter(|&it| it >= 0);
                }
            }
        }
    }
}

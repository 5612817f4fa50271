//! Who holds a topic's committed readers back.

use super::ledger::Ledger;
use super::topic::Topic;
use crate::error::Result;
use crate::query::{Isolation, Query};
use crate::summary::Bounds;
use crate::transaction::OpenTransaction;

impl Topic {
    /// The transactions that hold back `read_committed` readers of these partitions, by partition
    /// and first offset.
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
        let mut held = self.bounds(partitions).await?;
        held.retain(|bounds| bounds.stable_end < bounds.end);
        if held.is_empty() {
            return Ok(Vec::new());
        }
        let mut open =
            match self.host.store.open_transactions(&self.description.name, &held).await? {
                Some(open) => open,
                None => self.read_open_transactions(&held).await?,
            };
        open.sort_by_key(|it| (it.partition, it.first_offset));
        self.date(&mut open).await.map(|()| open)
    }

    async fn read_open_transactions(&self, held: &[Bounds]) -> Result<Vec<OpenTransaction>> {
        let (name, monitor) = (&self.description.name, self.host.monitor.child());
        let ledgers = Ledger::read(&self.host, name, held, &Query::forward(), monitor).await?;
        let each = held.iter().filter_map(|bounds| Some((bounds, ledgers.get(&bounds.partition)?)));
        let open = each.flat_map(|(bounds, ledger)| {
            ledger
                .open()
                .map(|it| OpenTransaction::new(name, bounds, it.producer_id, it.first_offset))
        });
        Ok(open.collect())
    }

    /// Reads the first batch of each. A scan takes one from every partition.
    async fn date(&self, open: &mut [OpenTransaction]) -> Result<()> {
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

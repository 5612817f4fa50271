//! Keeps the records that may be their keys' latest, out of those that a table's scan has read. Many
//! threads can add records at once.
//!
//! The scan goes backward, so the first record that it meets of a key in a partition is usually the
//! latest there. The builder keeps a map from each key to its versions (where its records are), and
//! copies a record into the spool (a temporary store of batches) only if the map has no version at
//! a higher offset of that partition. The spool can still end up with several records of a key, as
//! when the key is in several partitions, so at the end the map chooses among them.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use roaring::RoaringTreemap;

use super::collector::{ChunkRecords, RecordInfo};
use super::spool::{Spool, SpoolWriter};
use super::versions::KeyVersions;
use crate::aggregate::external_map::ExternalMap;
use crate::batch::{self, HEADER_BYTES, copy_batch_with_records};
use crate::engine::Slot;
use crate::error::Result;
use crate::mutex::{into_inner, lock};
use crate::query::Query;

pub(super) struct TableBuilder {
    versions: ExternalMap<KeyVersions>,
    spool: SpoolWriter,
    /// Whether every record in the spool is its key's latest, as far as the keys in memory show.
    spool_has_only_latest: AtomicBool,
}

/// What the versions of all keys say about one partition.
#[derive(Default)]
pub(super) struct Choice {
    /// The offsets of the records that are their keys' latest.
    pub(super) latest: RoaringTreemap,
    /// Set if the cleaner may have removed a key's latest version within the query's upper bound
    /// (an offset or a time), because the key was written again past that bound. The offsets run
    /// from the gap up to that newer version.
    pub(super) superseded: Option<Range<i64>>,
}

impl TableBuilder {
    /// A builder for `slots` partitions. A slot is a partition's index within the scan.
    pub(super) fn new(query: &Query, slots: usize) -> Self {
        Self {
            // The rest of the memory is for reads, and for the jobs' copies of their records.
            versions: ExternalMap::new(query.memory / 8 * 3, query.threads),
            spool: SpoolWriter::new(slots, query.memory / 32),
            // With an upper bound, `choose_latest` must run in any case, to look for lost versions.
            spool_has_only_latest: AtomicBool::new(!query.is_as_of_bound()),
        }
    }

    /// Adds one job's versions to the map, and spools each of its records unless the partition has
    /// already shown that key at a higher offset. Any order of a partition's chunks gives the same
    /// table, but the scan's order spools the fewest records.
    pub(super) fn add(&self, slot: Slot, chunk: ChunkRecords) -> Result<()> {
        let ChunkRecords { versions, blocks, block_bytes, record_infos, .. } = chunk;
        // By the key's number in the chunk, whether the chunk has its latest record so far.
        let mut is_newest = vec![false; versions.len()];
        let mut has_rival = false;
        self.versions.add_all(versions, |number, known, new| {
            let is_newer = known.is_none_or(|known| known.offset_in(slot) < new.offset_in(slot));
            is_newest[number] = is_newer;
            // If the key was known, the spool may now hold two of its records.
            has_rival |= is_newer && known.is_some();
        })?;
        self.spool_has_only_latest.fetch_and(!has_rival, Relaxed);

        let is_kept = |info: &RecordInfo| info.is_last & is_newest[info.key_number as usize];
        let all = blocks.iter().flat_map(|block| batch::batches(block).map_while(Result::ok));
        let dropped = record_infos.iter().map(|it| it.size as usize * usize::from(!is_kept(it)));
        let mut copies = Vec::with_capacity(block_bytes - dropped.sum::<usize>());
        let mut infos = record_infos.iter();
        // The transaction state of each batch that is written to `copies`.
        let mut transactions = Vec::new();
        for batch in all {
            // Records are split by their noted sizes, and not parsed. Most are dropped, so their
            // bytes are not even brought into the CPU's cache.
            let mut rest = &batch.as_bytes()[HEADER_BYTES..];
            let mut transaction = None;
            let count = batch.record_count().unwrap_or(0) as usize;
            let kept = infos.by_ref().take(count).filter_map(|info| {
                let record = rest.split_off(..info.size as usize)?;
                if !is_kept(info) {
                    return None;
                }
                transaction = Some(info.transaction);
                Some(record)
            });
            copy_batch_with_records(batch, kept, &mut copies);
            transactions.extend(transaction);
        }
        let batches = batch::batches(&copies).map_while(Result::ok);
        self.spool.append(slot, &copies, batches.zip(transactions))
    }

    /// Returns the spool, and a choice for each slot unless every record in the spool is its key's
    /// latest. `gaps` has, for each slot, the offsets from its lowest gap to its highest. A gap is
    /// where the cleaner has removed records.
    pub(super) fn finish(self, gaps: &[Range<i64>]) -> Result<(Spool, Option<Vec<Choice>>)> {
        let Self { versions, spool, spool_has_only_latest } = self;
        // A spilled version was not there to be compared when records were spooled.
        let choices = if spool_has_only_latest.into_inner() && !versions.has_spilled() {
            None
        } else {
            Some(choose_latest(versions, gaps)?)
        };
        Ok((spool.finish(), choices))
    }
}

fn choose_latest(all: ExternalMap<KeyVersions>, gaps: &[Range<i64>]) -> Result<Vec<Choice>> {
    let choices = Vec::from_iter(gaps.iter().map(|_| Mutex::new(Choice::default())));
    all.drain_values(|versions| {
        if let Some((slot, offset)) = versions.latest() {
            lock(&choices[slot]).latest.insert(offset.cast_unsigned());
        }
        for (slot, at_risk) in versions.ranges_at_risk() {
            let first_gap = gaps[slot].start.max(at_risk.start);
            if first_gap < gaps[slot].end.min(at_risk.end) {
                let superseded = &mut lock(&choices[slot]).superseded;
                // The keys come in no order, so the range that ends lowest is the one reported.
                if superseded.as_ref().is_none_or(|known| at_risk.end < known.end) {
                    *superseded = Some(first_gap..at_risk.end);
                }
            }
        }
    })?;
    Ok(choices.into_iter().map(into_inner).collect())
}

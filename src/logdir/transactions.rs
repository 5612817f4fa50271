//! What a broker would say of a partition's transactions, worked out from the log itself.
//!
//! The `.txnindex` files are not read: a segment with no aborts has none, so a lost one could not
//! be noticed, and aborted records would pass for committed.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use super::log::Log;
use super::segment::checked;
use crate::batch::{Batch, BatchDecoder, ControlKind};
use crate::checksum;
use crate::engine::{TransactionStart, corrupt_batch};
use crate::error::Result;

/// How many transactions that cross the end of a chunk are remembered.
const REMEMBERED: usize = 4096;

/// A batch up to this size could be a marker whose header is damaged, so its CRC is checked.
const MARKER_BYTES: usize = 96;

#[derive(Default)]
pub(super) struct Transactions {
    /// The first offset of each producer's open transaction, as of `read_to`.
    open: BTreeMap<i64, i64>,
    read_to: Option<i64>,
    /// By (producer, offset of its marker): an offset from which the transaction is known to run
    /// up to there, and whether it was aborted.
    outcomes: BTreeMap<(i64, i64), (i64, bool)>,
    decoder: BatchDecoder,
}

impl Transactions {
    /// The first offset of the oldest open transaction, or else the end of the log.
    pub(super) fn stable_end(&mut self, log: &mut Log) -> Result<i64> {
        let from = self.read_to.unwrap_or_else(|| {
            let usable = log.snapshots.iter().rev().filter(|(offset, _)| *offset <= log.end);
            let mut snapshots =
                usable.filter_map(|(offset, path)| Some((*offset, read_snapshot(path)?)));
            let offset;
            (offset, self.open) = snapshots.next().unwrap_or_default();
            offset
        });
        self.read_to = Some(from);
        log.walk(from, |cursor, entry| {
            if entry.size <= MARKER_BYTES && !self.open.is_empty() {
                cursor.verify(entry)?;
            }
            let header = entry.header();
            track(&mut self.open, header);
            self.read_to = Some(header.last_offset().saturating_add(1));
            Ok(Continue(()))
        })?;
        let Some(&first) = self.open.values().min() else { return Ok(log.end) };
        // Damage to a header could make up a transaction, which would hide all that follows.
        if first >= from {
            log.walk(first, |cursor, entry| cursor.verify(entry).map(Break))?;
        }
        Ok(first.clamp(log.start, log.end))
    }

    /// Those that were open when the stable end was last found.
    #[cfg(feature = "transactions")]
    pub(super) fn open(&self) -> impl Iterator<Item = TransactionStart> {
        self.open
            .iter()
            .map(|(&producer_id, &first_offset)| TransactionStart { first_offset, producer_id })
    }

    /// The aborted transactions that have records among these batches.
    pub(super) fn aborted<'a>(
        &mut self,
        log: &mut Log,
        batches: impl Iterator<Item = Batch<'a>>,
    ) -> Result<Vec<TransactionStart>> {
        let (mut open, mut aborted, mut next) = (BTreeMap::new(), Vec::new(), 0);
        // The engine, too, goes no further than a damaged batch.
        for batch in batches.take_while(|batch| batch.check_crc().is_ok()) {
            if let Some((producer_id, first_offset)) = track(&mut open, batch)
                && self
                    .is_abort(batch.as_bytes())
                    .map_err(|error| error.at_offset(batch.offset()))?
            {
                aborted.push(TransactionStart { first_offset, producer_id });
            }
            next = batch.last_offset().saturating_add(1);
        }
        if open.is_empty() {
            return Ok(aborted);
        }

        if self.outcomes.len() > REMEMBERED {
            self.outcomes.clear();
        }
        log.walk(next, |cursor, entry| {
            if entry.size <= MARKER_BYTES {
                cursor.verify(entry)?;
            }
            let (header, offset) = (entry.header(), entry.header().offset());
            if let Some(producer) =
                header.producer_id().filter(|it| header.is_control() && open.contains_key(it))
            {
                let is_abort = self.is_abort(&cursor.read_to_vec(entry.position, entry.size)?);
                let is_abort = is_abort.map_err(|error| cursor.blame(error.at_offset(offset)))?;
                self.outcomes.insert((producer, offset), (offset, is_abort));
            }
            open.retain(|&producer_id, &mut first_offset| {
                let mut known =
                    self.outcomes.range_mut((producer_id, offset)..=(producer_id, i64::MAX));
                let Some((_, (from, is_abort))) =
                    known.next().filter(|(_, (from, _))| *from <= offset)
                else {
                    return true;
                };
                *from = first_offset.min(*from);
                aborted.extend(is_abort.then_some(TransactionStart { first_offset, producer_id }));
                false
            });
            Ok(if open.is_empty() { Break(()) } else { Continue(()) })
        })?;
        // An open transaction is never read, so one with no marker has lost it to an old cleaner.
        // That removes aborted records first, so these were committed.
        Ok(aborted)
    }

    fn is_abort(&mut self, marker: &[u8]) -> Result<bool> {
        let control = self.decoder.control(checked(marker)?).map_err(corrupt_batch)?;
        Ok(control.is_some_and(|control| control.kind() == ControlKind::Abort))
    }
}

/// Notes a batch in `open`. For a marker, gives the producer and first offset of what it ends.
fn track(open: &mut BTreeMap<i64, i64>, batch: Batch<'_>) -> Option<(i64, i64)> {
    let producer = batch.producer_id().filter(|_| batch.is_transactional())?;
    if batch.is_control() {
        return open.remove_entry(&producer);
    }
    if batch.record_count() != Some(0) {
        open.entry(producer).or_insert(batch.offset());
    }
    None
}

/// The open transactions in a snapshot of the producers' state, if it is sound.
fn read_snapshot(path: &Path) -> Option<BTreeMap<i64, i64>> {
    let bytes = fs::read(path).ok()?;
    let (crc, covered) = bytes.strip_prefix(&1_i16.to_be_bytes())?.split_first_chunk()?;
    let (entries, []) = covered.get(4..)?.as_chunks::<46>() else { return None };
    // An entry starts with the producer's id, and ends with its transaction's first offset or -1.
    let field = |bytes: Option<&[u8; 8]>| bytes.map(|bytes| i64::from_be_bytes(*bytes));
    let open = entries.iter().filter_map(|entry| {
        Some((field(entry.first_chunk())?, field(entry.last_chunk()).filter(|&first| first >= 0)?))
    });
    (u32::from_be_bytes(*crc) == checksum::castagnoli(covered)).then(|| open.collect())
}

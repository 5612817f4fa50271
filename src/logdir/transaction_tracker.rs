//! Works out from the log what a broker would say of a partition's transactions: the last stable
//! offset, and which transactions in the bytes of a read were aborted. A *marker* is the control
//! batch that commits or aborts a transaction.
//!
//! The `.txnindex` files are not read. A segment with no aborts has no such file, so a lost
//! `.txnindex` could not be noticed, and aborted records would pass for committed.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use super::partition_log::PartitionLog;
use super::segment::parse_with_crc;
use crate::batch::{Batch, BatchDecoder, ControlKind};
use crate::checksum;
use crate::engine::{TransactionStart, batch_error};
use crate::error::Result;

/// The cache of markers is emptied when it has more entries than this.
const MAX_CACHED_MARKERS: usize = 4096;

/// A batch up to this size could be a marker whose header is damaged, so its CRC is checked.
const MAX_MARKER_BYTES: usize = 96;

/// The size of one producer's entry in a snapshot file of version 1.
const SNAPSHOT_ENTRY_BYTES: usize = 46;

/// The first offset of each producer's open transaction, by producer id.
type FirstOffsets = BTreeMap<i64, i64>;

/// What is known of one partition's transactions.
#[derive(Default)]
pub(super) struct TransactionTracker {
    /// The transactions that are open at the offset `tracked_to`.
    open: FirstOffsets,
    /// The offset up to which the log has been searched for open transactions. It is `None` before
    /// the first search.
    tracked_to: Option<i64>,
    /// The markers that were found by searching past the end of a read. With this cache, other
    /// reads in the same long transaction need not search all the way to its marker again.
    markers: BTreeMap<MarkerKey, CachedMarker>,
    decoder: BatchDecoder,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MarkerKey {
    producer_id: i64,
    offset: i64,
}

struct CachedMarker {
    /// The lowest offset from which the producer is known to have no other marker before this one.
    covers_from: i64,
    is_abort: bool,
}

impl TransactionTracker {
    /// Returns the first offset of the oldest open transaction, or else the end of the log.
    ///
    /// The first call starts from the newest valid producer snapshot. Later calls read only the
    /// headers of the batches that have been added since.
    pub(super) fn stable_end(&mut self, log: &mut PartitionLog) -> Result<i64> {
        let from = match self.tracked_to {
            Some(offset) => offset,
            None => self.load_snapshot(log),
        };
        self.tracked_to = Some(from);
        log.for_each_batch(from, |cursor, batch| {
            if batch.size <= MAX_MARKER_BYTES && !self.open.is_empty() {
                cursor.check_crc(batch)?;
            }
            let header = batch.header();
            track(&mut self.open, header);
            self.tracked_to = Some(header.last_offset().saturating_add(1));
            Ok(Continue(()))
        })?;
        let Some(&first) = self.open.values().min() else { return Ok(log.end) };
        // Damage to a header could make up a transaction, which would hide all that follows it. So
        // the CRC of the transaction's first batch is checked, if this call found that batch.
        if first >= from {
            log.for_each_batch(first, |cursor, batch| cursor.check_crc(batch).map(Break))?;
        }
        Ok(first.clamp(log.start, log.end))
    }

    /// The transactions that were open at the last call of [`stable_end`](Self::stable_end).
    pub(super) fn open_transactions(&self) -> impl Iterator<Item = TransactionStart> {
        self.open
            .iter()
            .map(|(&producer_id, &first_offset)| TransactionStart { first_offset, producer_id })
    }

    /// Returns the aborted transactions that have records among these consecutive batches.
    pub(super) fn aborted<'a>(
        &mut self,
        log: &mut PartitionLog,
        batches: impl Iterator<Item = Batch<'a>>,
    ) -> Result<Vec<TransactionStart>> {
        // The transactions that have records among the batches so far, and no marker yet.
        let mut unresolved = FirstOffsets::new();
        let mut aborted = Vec::new();
        let mut next_offset = 0;
        // The scan that decodes these batches also stops at a damaged one.
        for batch in batches.take_while(|batch| batch.check_crc().is_ok()) {
            if let Some((start, is_aborted)) = unmarked_transaction(log, batch) {
                aborted.extend(is_aborted.then_some(start));
            } else if let Some(ended) = track(&mut unresolved, batch) {
                let is_abort = self.is_abort(batch.as_bytes());
                if is_abort.map_err(|error| error.at_offset(batch.offset()))? {
                    aborted.push(ended);
                }
            }
            next_offset = batch.last_offset().saturating_add(1);
        }
        if !unresolved.is_empty() {
            aborted.extend(self.search_for_aborts(log, next_offset, unresolved)?);
        }
        Ok(aborted)
    }

    /// Searches the log from the offset `from` for the markers of the `unresolved` transactions,
    /// and returns the transactions that were aborted.
    ///
    /// Reads stop at the last stable offset, so none of these transactions is open. If one has no
    /// marker, the log cleaner of an old Kafka has removed the marker. The cleaner removes aborted
    /// records before their marker, so that transaction was committed.
    fn search_for_aborts(
        &mut self,
        log: &mut PartitionLog,
        from: i64,
        mut unresolved: FirstOffsets,
    ) -> Result<Vec<TransactionStart>> {
        if self.markers.len() > MAX_CACHED_MARKERS {
            self.markers.clear();
        }
        let mut aborted = Vec::new();
        log.for_each_batch(from, |cursor, batch| {
            if batch.size <= MAX_MARKER_BYTES {
                cursor.check_crc(batch)?;
            }
            let header = batch.header();
            let offset = header.offset();
            if let Some(producer_id) = header.producer_id()
                && header.is_control()
                && unresolved.contains_key(&producer_id)
            {
                let is_abort = self.is_abort(&cursor.read_to_vec(batch.position, batch.size)?);
                let is_abort =
                    is_abort.map_err(|error| cursor.add_path(error.at_offset(offset)))?;
                let marker = CachedMarker { covers_from: offset, is_abort };
                self.markers.insert(MarkerKey { producer_id, offset }, marker);
            }
            // A transaction is resolved once the cache has its marker, from this batch or an
            // earlier search.
            unresolved.retain(|&producer_id, &mut first_offset| {
                let Some(marker) = self.next_marker(producer_id, offset) else { return true };
                marker.covers_from = marker.covers_from.min(first_offset);
                if marker.is_abort {
                    aborted.push(TransactionStart { first_offset, producer_id });
                }
                false
            });
            Ok(if unresolved.is_empty() { Break(()) } else { Continue(()) })
        })?;
        Ok(aborted)
    }

    /// The producer's first marker at or after `offset`, if the cache shows which marker that is.
    fn next_marker(&mut self, producer_id: i64, offset: i64) -> Option<&mut CachedMarker> {
        let later = MarkerKey { producer_id, offset }..=MarkerKey { producer_id, offset: i64::MAX };
        let (_, marker) = self.markers.range_mut(later).next()?;
        (marker.covers_from <= offset).then_some(marker)
    }

    /// Takes the open transactions from the newest valid snapshot, and returns that snapshot's
    /// offset. Returns 0 if there is no such snapshot.
    fn load_snapshot(&mut self, log: &PartitionLog) -> i64 {
        for snapshot in log.snapshots.iter().rev() {
            if snapshot.offset <= log.end
                && let Some(open) = read_snapshot(&snapshot.path)
            {
                self.open = open;
                return snapshot.offset;
            }
        }
        0
    }

    /// Whether the control batch with these bytes is an abort marker.
    fn is_abort(&mut self, marker: &[u8]) -> Result<bool> {
        let control = self.decoder.control(parse_with_crc(marker)?).map_err(batch_error)?;
        Ok(control.is_some_and(|control| control.kind() == ControlKind::Abort))
    }
}

/// If the batch belongs to a transaction whose marker a saved copy lacks, returns that transaction
/// and whether it was aborted.
fn unmarked_transaction(log: &PartitionLog, batch: Batch<'_>) -> Option<(TransactionStart, bool)> {
    let producer_id = batch.producer_id().filter(|_| batch.is_transactional())?;
    let found = log.copy.as_ref()?.saved().unmarked(producer_id, batch.offset())?;
    Some((TransactionStart { first_offset: found.first_offset, producer_id }, found.is_aborted))
}

/// Updates the `open` transactions for the next batch. If the batch is a marker that ends one of
/// them, returns that transaction.
fn track(open: &mut FirstOffsets, batch: Batch<'_>) -> Option<TransactionStart> {
    if !batch.is_transactional() {
        return None;
    }
    let producer_id = batch.producer_id()?;
    if batch.is_control() {
        let first_offset = open.remove(&producer_id)?;
        return Some(TransactionStart { first_offset, producer_id });
    }
    // A batch that the cleaner has emptied does not open a transaction.
    if batch.record_count() != Some(0) {
        open.entry(producer_id).or_insert(batch.offset());
    }
    None
}

/// Reads the open transactions in a producer snapshot. Returns `None` if the file is missing or
/// damaged, or is not of version 1.
///
/// The file is a version, a CRC of the rest, a count, and the entries. An entry starts with the
/// producer's id, and ends with the first offset of its open transaction or -1.
fn read_snapshot(path: &Path) -> Option<FirstOffsets> {
    let bytes = fs::read(path).ok()?;
    let (crc, rest) = bytes.strip_prefix(&1_i16.to_be_bytes())?.split_first_chunk()?;
    let (entries, []) = rest.get(4..)?.as_chunks::<SNAPSHOT_ENTRY_BYTES>() else { return None };
    if u32::from_be_bytes(*crc) != checksum::castagnoli(rest) {
        return None;
    }
    let mut open = FirstOffsets::new();
    for entry in entries {
        let producer_id = i64::from_be_bytes(*entry.first_chunk()?);
        let first_offset = i64::from_be_bytes(*entry.last_chunk()?);
        if first_offset >= 0 {
            open.insert(producer_id, first_offset);
        }
    }
    Some(open)
}

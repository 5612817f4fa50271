//! One job of a table's first scan: the last record of each key in a chunk.

use std::sync::Arc;

use super::versions::Versions;
use crate::aggregate::tally::Totals;
use crate::batch::{Batch, BatchDecoder, BatchWriter, DecodeError};
use crate::engine::Slot;
use crate::engine::sink::{ChunkMatcher, Collector, ErasedOutput};
use crate::error::{BoxError, Error, ErrorKind};
use crate::query::{KeyNamer, KeyNames, Verdict};
use crate::record::{RecordView, TransactionState};

/// What one job saw.
#[derive(Default)]
pub(super) struct Copied {
    pub(super) totals: Totals<Versions>,
    /// Every record, since a key's last is known only at the end.
    pub(super) batches: BatchWriter,
    /// For each of those records.
    pub(super) rows: Vec<Row>,
    pub(super) null_keys: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Its key's number in the totals.
    pub(super) key_number: u32,
    /// The bytes that it takes in its batch.
    pub(super) size: u32,
    /// Whether it is the job's last with that key.
    pub(super) is_last: bool,
    pub(super) transaction: Option<TransactionState>,
}

pub(super) struct Copier {
    slot: Slot,
    /// The topic's number, if it has one, and room for a key after that.
    key: Vec<u8>,
    naming: Option<Arc<KeyNamer>>,
    copied: Copied,
}

impl Copier {
    pub(super) fn new(slot: Slot, topic: Option<u32>, naming: Option<Arc<KeyNamer>>) -> Self {
        let key = topic.iter().flat_map(|topic| topic.to_ne_bytes()).collect();
        Self { slot, key, naming, copied: Copied::default() }
    }
}

impl Collector for Copier {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        chunk_matcher: &mut ChunkMatcher,
        decoder: &mut BatchDecoder,
    ) -> Result<(), DecodeError> {
        if !is_visible {
            return chunk_matcher.skip();
        }
        let Self { slot, key: prefixed, naming, copied } = self;
        let prefix = prefixed.len();
        let mut names = KeyNames::default();
        let result = chunk_matcher.each_match(batch, decoder, |record, place| {
            let Some(key) = record.key() else {
                copied.null_keys += u64::from(!place.is_later);
                return Ok(());
            };
            prefixed.truncate(prefix);
            let key = match naming {
                None if prefix == 0 => key,
                None => {
                    prefixed.extend_from_slice(key);
                    &prefixed[..]
                }
                Some(naming) => {
                    identify(naming, record, key, &mut names, prefixed)
                        .map_err(|cause| Error::from_closure(ErrorKind::Filter, cause))?;
                    &prefixed[..]
                }
            };
            let versions = Versions::of(*slot, place.offset, record.timestamp, place.is_later);
            let key_number = copied.totals.add(key, versions) as u32;
            if !place.is_later {
                let size = copied.batches.push(record, place.offset) as u32;
                let transaction = record.transaction();
                copied.rows.push(Row { key_number, size, is_last: false, transaction });
            }
            Ok(())
        });
        prefixed.truncate(prefix);
        copied.batches.end_batch();
        result
    }

    fn memory_size(&self) -> usize {
        let Copied { totals, batches, rows, .. } = &self.copied;
        batches.as_bytes().len() + totals.memory_size() + size_of_val(&rows[..])
    }

    fn take(&mut self) -> Option<ErasedOutput> {
        let mut copied = std::mem::take(&mut self.copied);
        let mut is_unseen = vec![true; copied.totals.len()];
        for row in copied.rows.iter_mut().rev() {
            row.is_last = std::mem::take(&mut is_unseen[row.key_number as usize]);
        }
        Some(Box::new(copied))
    }
}

/// Appends what a decoded key is known by. One that does not decode is known by its bytes.
fn identify(
    naming: &KeyNamer,
    record: &RecordView<'_>,
    stored: &[u8],
    names: &mut KeyNames,
    out: &mut Vec<u8>,
) -> Result<(), BoxError> {
    let is_named = naming.name(record, names)? == Verdict::Pass;
    out.push(is_named.into());
    out.extend(names.iter().next().filter(|_| is_named).unwrap_or_default());
    out.extend(if is_named { &stored[stored.len() - names.qualifier..] } else { stored });
    Ok(())
}

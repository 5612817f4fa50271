//! One job of a table's first scan: the last record of each key in a chunk.

use std::sync::Arc;

use super::versions::Versions;
use crate::aggregate::tally::Totals;
use crate::batch::{self, Batch, BatchWriter, DecodeError, Decoder, copy_some};
use crate::engine::Slot;
use crate::engine::sink::{Collector, Found, Sifter};
use crate::error::Failure;
use crate::query::{Names, Naming, Verdict};
use crate::record::{RecordView, TransactionState};

/// What one job saw.
#[derive(Default)]
pub(super) struct Copied {
    pub(super) totals: Totals<Versions>,
    /// Batches that hold one record of each key.
    pub(super) batches: Vec<u8>,
    /// For each of their records.
    pub(super) rows: Vec<Row>,
    pub(super) null_keys: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Its key's number in the totals.
    pub(super) key_number: u32,
    pub(super) transaction: Option<TransactionState>,
}

pub(super) struct Copier {
    slot: Slot,
    /// The topic's number, if it has one, and room for a key after that.
    key: Vec<u8>,
    naming: Option<Arc<Naming>>,
    /// Every record so far, since a key's last is known only at the end.
    writer: BatchWriter,
    copied: Copied,
}

impl Copier {
    pub(super) fn new(slot: Slot, topic: Option<u32>, naming: Option<Arc<Naming>>) -> Self {
        let key = topic.iter().flat_map(|topic| topic.to_ne_bytes()).collect();
        Self { slot, key, naming, writer: BatchWriter::default(), copied: Copied::default() }
    }
}

impl Collector for Copier {
    fn collect(
        &mut self,
        batch: Batch<'_>,
        is_visible: bool,
        sifter: &mut Sifter,
        decoder: &mut Decoder,
    ) -> Result<(), DecodeError> {
        if !is_visible {
            return sifter.skip();
        }
        let Self { slot, key: prefixed, naming, writer, copied } = self;
        let prefix = prefixed.len();
        let mut names = Names::default();
        let result = sifter.each_match(batch, decoder, |record, place| {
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
                    identify(naming, record, key, &mut names, prefixed)?;
                    &prefixed[..]
                }
            };
            let versions = Versions::of(*slot, place.offset, record.timestamp, place.is_later);
            let key_number = copied.totals.add(key, versions) as u32;
            if !place.is_later {
                writer.push(record, place.offset);
                copied.rows.push(Row { key_number, transaction: record.transaction() });
            }
            Ok(())
        });
        prefixed.truncate(prefix);
        writer.end_batch();
        result
    }

    fn weight(&self) -> usize {
        let Copied { totals, rows, .. } = &self.copied;
        self.writer.as_bytes().len() + totals.weight() + size_of_val(&rows[..])
    }

    fn take(&mut self) -> Option<Found> {
        let writer = std::mem::take(&mut self.writer);
        let mut copied = std::mem::take(&mut self.copied);
        let all_rows = std::mem::take(&mut copied.rows);
        let mut last_rows = vec![0; copied.totals.len()];
        for (number, row) in all_rows.iter().enumerate() {
            last_rows[row.key_number as usize] = number;
        }
        let mut rows = all_rows.into_iter().enumerate();
        for batch in batch::batches(writer.as_bytes()).map_while(Result::ok) {
            copy_some(batch, &mut copied.batches, |_| {
                let last =
                    rows.next().filter(|(at, row)| last_rows[row.key_number as usize] == *at);
                copied.rows.extend(last.map(|(_, row)| row));
                last.is_some()
            });
        }
        Some(Box::new(copied))
    }
}

/// Appends what a decoded key is known by. One that does not decode is known by its bytes.
fn identify(
    naming: &Naming,
    record: &RecordView<'_>,
    stored: &[u8],
    names: &mut Names,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    let is_named = naming.name(record, names)? == Verdict::Pass;
    out.push(is_named.into());
    out.extend(names.iter().next().filter(|_| is_named).unwrap_or_default());
    out.extend(if is_named { &stored[stored.len() - names.qualifier..] } else { stored });
    Ok(())
}

//! A *table*: each key's latest record, from one scan of the topic.
//!
//! That scan goes backward, and copies the first record that it meets of each key in each partition
//! into a *spool*, a temporary store of batches. A second scan then reads the spool as it would a
//! log, to filter, merge or fold the records. So the log cleaner cannot remove a chosen record,
//! however slowly the caller reads.
//!
//! | Module | Its part |
//! |---|---|
//! | `collector` | Copies the records of one read, on a worker thread |
//! | `builder` | Keeps the latest of those records, on any number of worker threads |
//! | `sink` | Has each read's records added to the builder, and makes the [`Table`] |
//! | `versions` | Where each key was last written |
//! | `spool` | Stores the records that are kept, in memory and then in a temporary file |

mod builder;
mod collector;
mod query;
mod sink;
mod spool;
mod versions;

use std::collections::BTreeSet;

use roaring::RoaringTreemap;
pub(crate) use sink::collect;
use spool::Spool;

use crate::batch::{self, copy_batch_filtered};
use crate::bounds::Bounds;
use crate::engine::{Chunk, Read, Reply, Selection, Slot, TopicLayout, TransactionStart};
use crate::error::Result;
use crate::record::TransactionState;
use crate::summary::Summary;

/// The records of a table, which can be read any number of times.
pub(crate) struct Table {
    /// The topics and partitions that were read. A *slot* is a partition's index in
    /// `selection.partitions`, which holds sorted pairs of a topic's index and a partition number.
    selection: Selection,
    spool: Spool,
    /// By slot, the offsets of the spool's records that are their keys' latest. The spool may hold
    /// other records too. This is `None` if it holds no others.
    chosen: Option<Vec<RoaringTreemap>>,
    /// The summary of the scan that collected the table.
    pub(crate) summary: Summary,
}

impl Table {
    /// The table's topics, with only the partitions that were read.
    pub(crate) fn layouts(&self) -> Vec<TopicLayout> {
        let layouts = self.selection.topics.iter().map(|(topic, slots)| {
            let partitions = self.selection.partitions[slots.clone()].iter().map(|place| place.1);
            TopicLayout::new(topic.name.clone(), partitions.collect())
        });
        layouts.collect()
    }

    /// The offsets among which the partition's records lie.
    pub(crate) fn bounds(&self, topic: &str, partition: i32) -> Bounds {
        let offsets = self.spool.offsets(self.slot(topic, partition));
        // The last stable offset is given as the end.
        Bounds::new(partition, offsets.start, offsets.end, offsets.end)
    }

    /// Answers a read as a broker would, with batches that hold only the table's records.
    /// `read.window` is the range of offsets that is wanted.
    pub(crate) fn read(&self, topic: &str, partition: i32, read: &Read) -> Result<Reply> {
        let slot = self.slot(topic, partition);
        let mut offset = read.window.start;
        while let Some(mut blocks) = self.spool.read(slot, offset, read.max_bytes)? {
            if let Some(chosen) = &self.chosen {
                let chosen = &chosen[slot];
                let spooled = std::mem::take(&mut blocks.bytes);
                blocks.bytes.reserve(spooled.len());
                for batch in batch::batches(&spooled).map_while(Result::ok) {
                    copy_batch_filtered(batch, &mut blocks.bytes, |it| {
                        chosen.contains(it.cast_unsigned())
                    });
                }
            }
            let last = batch::batches(&blocks.bytes).map_while(Result::ok).last();
            if last.is_some_and(|batch| batch.last_offset() >= read.window.start) {
                return Ok(Reply::Chunk(make_chunk(blocks.bytes, blocks.transaction)));
            }
            // No chosen record here reaches the read's start, so try the spool's next batches.
            offset = blocks.end;
        }
        Ok(Reply::Empty)
    }

    fn slot(&self, topic: &str, partition: i32) -> Slot {
        let topics = &self.selection.topics;
        let topic = topics.partition_point(|(layout, _)| *layout.name < *topic);
        self.selection.partitions.partition_point(|&place| place < (topic, partition))
    }
}

/// Wraps batches whose transactions are all in one `state`, as the result of a read. Like a
/// broker's reply, the result lists the producers whose transactions are aborted, or are open.
fn make_chunk(bytes: Vec<u8>, state: Option<TransactionState>) -> Chunk {
    let transactions_if = |wanted| {
        if state != Some(wanted) {
            return Vec::new();
        }
        let batches = batch::batches(&bytes).map_while(Result::ok);
        let producers: BTreeSet<_> = batches.filter_map(|batch| batch.producer_id()).collect();
        // A first offset of 0 makes the transaction cover all of its producer's batches here.
        let transaction = |producer_id| TransactionStart { first_offset: 0, producer_id };
        producers.into_iter().map(transaction).collect()
    };
    let aborted = transactions_if(TransactionState::Aborted);
    let open = transactions_if(TransactionState::Open);
    Chunk { bytes: bytes.into(), aborted, open, leader: None }
}

//! Each key's latest record, from one scan of the topic.
//!
//! That scan goes backward and keeps the first record that it meets of each key in each partition.
//! A second scan then reads what was kept, as it would a log, to filter it and to merge or fold it.
//! So neither the cleaner nor a slow reader can take a chosen record away.
//!
//! | Module | Its part |
//! |---|---|
//! | `copy` | one job: the last record of each key in a chunk |
//! | `collect` | the sink of the first scan |
//! | `versions` | where each key was last written |
//! | `spool` | the records that are kept, in memory and then in a temporary file |

mod collect;
mod copy;
mod query;
mod spool;
mod versions;

use std::collections::BTreeSet;

pub(crate) use collect::collect;
use roaring::RoaringTreemap;
use spool::Spool;

use crate::batch::{self, copy_some};
use crate::bounds::Bounds;
use crate::engine::{Chunk, Read, Reply, Selection, Slot, TopicLayout, TransactionStart};
use crate::error::Result;
use crate::record::TransactionState;
use crate::summary::Summary;

/// The records of a table, which can be read any number of times.
pub(crate) struct Table {
    selection: Selection,
    spool: Spool,
    /// By slot, the offsets that are in the table. With none, it is all that the spool has.
    chosen: Option<Vec<RoaringTreemap>>,
    /// Of the scan that collected it.
    pub(crate) summary: Summary,
}

impl Table {
    /// Its topics, with only the partitions that were read.
    pub(crate) fn layouts(&self) -> Vec<TopicLayout> {
        let layouts = self.selection.topics.iter().map(|(topic, slots)| {
            let partitions = self.selection.places[slots.clone()].iter().map(|place| place.1);
            TopicLayout::new(topic.name.clone(), partitions.collect())
        });
        layouts.collect()
    }

    pub(crate) fn bounds(&self, topic: &str, partition: i32) -> Bounds {
        let offsets = self.spool.offsets(self.slot(topic, partition));
        Bounds::new(partition, offsets.start, offsets.end, offsets.end)
    }

    pub(crate) fn read(&self, topic: &str, partition: i32, read: &Read) -> Result<Reply> {
        let slot = self.slot(topic, partition);
        let mut offset = read.window.start;
        while let Some(mut blocks) = self.spool.read(slot, offset, read.max_bytes)? {
            if let Some(chosen) = self.chosen.as_ref().map(|all| &all[slot]) {
                let kept = std::mem::take(&mut blocks.bytes);
                for batch in batch::batches(&kept).map_while(Result::ok) {
                    copy_some(batch, &mut blocks.bytes, |it| chosen.contains(it.cast_unsigned()));
                }
            }
            let last = batch::batches(&blocks.bytes).map_while(Result::ok).last();
            if last.is_some_and(|batch| batch.last_offset() >= read.window.start) {
                return Ok(Reply::Chunk(chunk(blocks.bytes, blocks.transaction)));
            }
            offset = blocks.end;
        }
        Ok(Reply::Empty)
    }

    fn slot(&self, topic: &str, partition: i32) -> Slot {
        let topics = &self.selection.topics;
        let topic = topics.partition_point(|(layout, _)| *layout.name < *topic);
        self.selection.places.partition_point(|&place| place < (topic, partition))
    }
}

/// Lists the batches' transactions as a broker would. They are all in the same state.
fn chunk(bytes: Vec<u8>, state: Option<TransactionState>) -> Chunk {
    let transactions = |listed| {
        let batches = batch::batches(&bytes).map_while(Result::ok);
        let producers =
            batches.take_while(|_| state == Some(listed)).filter_map(|it| it.producer_id());
        let producers = BTreeSet::from_iter(producers).into_iter();
        producers.map(|producer_id| TransactionStart { first_offset: 0, producer_id }).collect()
    };
    let aborted = transactions(TransactionState::Aborted);
    let open = transactions(TransactionState::Open);
    Chunk { bytes: bytes.into(), aborted, open }
}

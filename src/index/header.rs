//! The header of an index file: which log the file was made from, and which offsets it covers.
//!
//! For the position and size of every field, see "The header" in `docs/formats.md`.
//! [`FileHeader::encode`] and [`FileHeader::parse_fields`] must both follow that layout. Only the
//! newest version is written, and every version is read.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut, TryGetError};
use xxhash_rust::xxh3::xxh3_64;

use super::gaps::{Gaps, ReplicaId};
use crate::batch_id::BatchId;
use crate::engine::TopicLayout;
use crate::query::IndexName;

const MAGIC: &[u8; 8] = b"kseekidx";
const VERSION: u32 = 2;

/// The size of a header's first three fields: the magic, the version and the header's size.
pub(super) const PREAMBLE_BYTES: usize = 16;
pub(super) const MAX_HEADER_BYTES: usize = 64 << 10;

/// Names one index of one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct IndexIdentity {
    pub(super) topic: Arc<str>,
    pub(super) partition: i32,
    pub(super) topic_id: Option<[u8; 16]>,
    /// This is empty if the cluster's id is not known.
    pub(super) cluster_id: Arc<str>,
    /// The index's name, and the settings that decide what it indexes.
    pub(super) name: IndexName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FileHeader {
    pub(super) identity: IndexIdentity,
    /// The offsets that the file covers.
    pub(super) offsets: Range<i64>,
    /// Whether the file's entries name blocks of offsets. If not, they name records.
    pub(super) is_by_block: bool,
    /// An entry that names a record has its offset relative to this one.
    pub(super) base_offset: i64,
    pub(super) entry_count: u64,
    pub(super) layout: Layout,
    /// A random seed for the checksums of the file's pages, so that a page from another file fails
    /// its checksum.
    pub(super) salt: u64,
    /// The last batch of the index file that ends where this one starts, if there was such a file.
    pub(super) previous_batch: Option<BatchId>,
    /// The last batch that this file covers. Only a file that covers no offsets has none.
    pub(super) last_batch: Option<BatchId>,
    pub(super) batch_totals: BatchTotals,
    pub(super) gaps: Option<Gaps>,
}

/// What follows the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// Version 1 has entries of 8 bytes, and no table of blocks.
    Plain,
    /// Version 2 has `entry_bytes` of packed entries, and tables for `block_count` blocks.
    Packed { entry_bytes: u64, block_count: u32 },
}

/// Totals over the batches in a range of offsets. A query sizes its reads by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct BatchTotals {
    pub(super) batches: u64,
    /// The batches' size as stored.
    pub(super) bytes: u64,
    pub(super) largest_batch_bytes: u32,
}

impl IndexIdentity {
    pub(super) fn new(topic: &TopicLayout, partition: i32, name: &IndexName) -> Self {
        Self {
            topic: topic.name.clone(),
            partition,
            topic_id: topic.id,
            cluster_id: topic.cluster_id.clone().unwrap_or_default(),
            name: name.clone(),
        }
    }
}

impl BatchTotals {
    pub(super) fn add(&mut self, other: Self) {
        self.batches = self.batches.saturating_add(other.batches);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.largest_batch_bytes = self.largest_batch_bytes.max(other.largest_batch_bytes);
    }

    /// Estimates the totals of `count` of the `offsets` that these totals are of.
    pub(super) fn part(self, count: i64, offsets: &Range<i64>) -> Self {
        let fraction = count as f64 / (offsets.end - offsets.start) as f64;
        let part = |total| (total as f64 * fraction).ceil() as u64;
        Self { batches: part(self.batches), bytes: part(self.bytes), ..self }
    }

    /// The totals of these files together.
    pub(super) fn of_files(files: &[FileHeader]) -> Self {
        let mut totals = Self::default();
        for file in files {
            totals.add(file.batch_totals);
        }
        totals
    }
}

impl FileHeader {
    /// The header of a file that covers no offsets.
    pub(super) fn empty(identity: IndexIdentity) -> Self {
        Self {
            identity,
            offsets: 0..0,
            is_by_block: false,
            base_offset: 0,
            entry_count: 0,
            layout: Layout::Packed { entry_bytes: 0, block_count: 0 },
            salt: 0,
            previous_batch: None,
            last_batch: None,
            batch_totals: BatchTotals::default(),
            gaps: None,
        }
    }

    /// A file with no table of blocks counts as one block.
    pub(super) fn block_count(&self) -> u32 {
        match self.layout {
            Layout::Plain => (!self.offsets.is_empty()).into(),
            Layout::Packed { block_count, .. } => block_count,
        }
    }

    /// The header's bytes, which end with their checksum.
    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { identity, batch_totals, .. } = self;
        let Layout::Packed { entry_bytes, block_count } = self.layout else {
            unreachable!("version 1 is never written")
        };
        let mut out = MAGIC.to_vec();
        out.put_u32(VERSION);
        out.put_u32(0); // The header's size, which is set below.
        out.put_i32(identity.partition);
        out.put_slice(&identity.topic_id.unwrap_or_default());
        out.put_i64(self.offsets.start);
        out.put_i64(self.offsets.end);
        out.put_i64(self.base_offset);
        out.put_u64(self.entry_count);
        out.put_u64(self.salt);
        out.put_u64(batch_totals.batches);
        out.put_u64(batch_totals.bytes);
        out.put_u32(batch_totals.largest_batch_bytes);
        out.put_u8(self.is_by_block.into());
        out.put_u64(entry_bytes);
        out.put_u32(block_count);
        put_gaps(&mut out, self.gaps.as_ref());
        put_batch_id(&mut out, self.previous_batch);
        put_batch_id(&mut out, self.last_batch);
        let IndexName { name, settings } = &identity.name;
        for text in [&identity.topic, &identity.cluster_id, name, settings] {
            out.put_u32(text.len() as u32);
            out.put_slice(text.as_bytes());
        }
        let size = (out.len() + size_of::<u64>()) as u32;
        out[PREAMBLE_BYTES - 4..PREAMBLE_BYTES].copy_from_slice(&size.to_be_bytes());
        out.put_u64(xxh3_64(&out));
        out
    }

    /// Returns the size of the header that starts with these bytes, or says what is wrong with
    /// them.
    pub(super) fn size(preamble: [u8; PREAMBLE_BYTES]) -> Result<usize, String> {
        let mut rest = preamble.strip_prefix(MAGIC).ok_or("it is not an index file")?;
        match (rest.get_u32(), rest.get_u32() as usize) {
            (1..=VERSION, size @ PREAMBLE_BYTES..=MAX_HEADER_BYTES) => Ok(size),
            (1..=VERSION, _) => Err("its header is damaged".into()),
            (version, _) => Err(format!("its format, version {version}, is unknown to this kseek")),
        }
    }

    /// Parses a whole header. Returns `None` if its checksum fails or its fields contradict each
    /// other.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        if xxh3_64(body).to_be_bytes() != *checksum {
            return None;
        }
        Self::parse_fields(body.strip_prefix(MAGIC)?).ok().filter(Self::is_consistent)
    }

    fn parse_fields(mut rest: &[u8]) -> Result<Self, TryGetError> {
        let rest = &mut rest;
        let version = rest.try_get_u32()?;
        let _size = rest.try_get_u32()?;
        let partition = rest.try_get_i32()?;
        let topic_id = Some(rest.try_get_u128()?).filter(|&id| id != 0).map(u128::to_be_bytes);
        let offsets = rest.try_get_i64()?..rest.try_get_i64()?;
        let base_offset = rest.try_get_i64()?;
        let entry_count = rest.try_get_u64()?;
        let salt = rest.try_get_u64()?;
        // A struct's fields are evaluated in the order in which they are written here.
        let batch_totals = BatchTotals {
            batches: rest.try_get_u64()?,
            bytes: rest.try_get_u64()?,
            largest_batch_bytes: rest.try_get_u32()?,
        };
        let (is_by_block, layout, gaps) = if version == 1 {
            let has_gaps = rest.try_get_u8()? != 0 && !offsets.is_empty();
            let replicas = vec![ReplicaId(rest.try_get_i32()?)];
            (false, Layout::Plain, has_gaps.then(|| Gaps { offsets: offsets.clone(), replicas }))
        } else {
            (
                rest.try_get_u8()? != 0,
                Layout::Packed {
                    entry_bytes: rest.try_get_u64()?,
                    block_count: rest.try_get_u32()?,
                },
                get_gaps(rest)?,
            )
        };
        Ok(Self {
            offsets,
            is_by_block,
            base_offset,
            entry_count,
            layout,
            salt,
            batch_totals,
            gaps,
            previous_batch: get_batch_id(rest)?,
            last_batch: get_batch_id(rest)?,
            identity: IndexIdentity {
                partition,
                topic_id,
                topic: get_text(rest)?,
                cluster_id: get_text(rest)?,
                name: IndexName { name: get_text(rest)?, settings: get_text(rest)? },
            },
        })
    }

    /// Whether `offsets` is not negative, has `base_offset` in it or at its end, holds the gaps, and
    /// ends where `last_batch` does. An empty range must have no last batch and no block.
    fn is_consistent(&self) -> bool {
        let Range { start, end } = self.offsets;
        let last_offset = self.last_batch.map(|batch| batch.last_offset);
        0 <= start
            && (start..=end).contains(&self.base_offset)
            && last_offset == (start < end).then(|| end - 1)
            && (start < end) == (self.block_count() > 0)
            && self.gaps.iter().all(|it| start <= it.offsets.start && it.offsets.end <= end)
    }
}

/// `None` is written as an empty range with no replicas.
fn put_gaps(out: &mut Vec<u8>, gaps: Option<&Gaps>) {
    let none = Gaps { offsets: 0..0, replicas: Vec::new() };
    let Gaps { offsets, replicas } = gaps.unwrap_or(&none);
    out.put_i64(offsets.start);
    out.put_i64(offsets.end);
    out.put_u8(replicas.len() as u8);
    for replica in replicas {
        out.put_i32(replica.0);
    }
}

fn get_gaps(rest: &mut &[u8]) -> Result<Option<Gaps>, TryGetError> {
    let offsets = rest.try_get_i64()?..rest.try_get_i64()?;
    let replicas = (0..rest.try_get_u8()?).map(|_| rest.try_get_i32().map(ReplicaId));
    let replicas = replicas.collect::<Result<_, _>>()?;
    Ok((!offsets.is_empty()).then_some(Gaps { offsets, replicas }))
}

/// `None` is written as a batch whose last offset is -1.
fn put_batch_id(out: &mut Vec<u8>, batch: Option<BatchId>) {
    let none = BatchId { offset: -1, last_offset: -1, leader_epoch: None, crc: 0, records: 0 };
    let BatchId { offset, last_offset, leader_epoch, crc, records } = batch.unwrap_or(none);
    out.put_i64(offset);
    out.put_i64(last_offset);
    out.put_i32(leader_epoch.unwrap_or(-1));
    out.put_u32(crc);
    out.put_u32(records);
}

fn get_batch_id(rest: &mut &[u8]) -> Result<Option<BatchId>, TryGetError> {
    let batch = BatchId {
        offset: rest.try_get_i64()?,
        last_offset: rest.try_get_i64()?,
        leader_epoch: Some(rest.try_get_i32()?).filter(|&epoch| epoch >= 0),
        crc: rest.try_get_u32()?,
        records: rest.try_get_u32()?,
    };
    Ok((batch.last_offset >= 0).then_some(batch))
}

fn get_text(rest: &mut &[u8]) -> Result<Arc<str>, TryGetError> {
    let requested = rest.try_get_u32()? as usize;
    let available = rest.len();
    let bytes = rest.split_off(..requested).ok_or(TryGetError { requested, available })?;
    Ok(String::from_utf8_lossy(bytes).into())
}

//! The header of an index file: which log the file was made from, and which offsets it covers.
//!
//! The header is followed by checksummed *blocks* of *entries*, each of which pairs a hash with an
//! offset. A *batch* is a record batch of the log.
//!
//! For the position and size of every field, see "The header" in `docs/formats.md`.
//! [`FileHeader::encode`] and [`FileHeader::parse_fields`] must both follow that layout.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut, TryGetError};
use xxhash_rust::xxh3::xxh3_64;

use crate::batch_id::BatchId;
use crate::bounds::Bounds;
use crate::engine::TopicLayout;
use crate::query::IndexName;

const MAGIC: &[u8; 8] = b"kseekidx";
const VERSION: u32 = 1;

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
    /// The file's entries store their offsets relative to this one.
    pub(super) base_offset: i64,
    pub(super) entry_count: u64,
    /// A random seed for the checksums of the file's blocks, so that a block from another file
    /// fails its checksum.
    pub(super) salt: u64,
    /// The last batch of the index file that ends where this one starts, if there was such a file.
    pub(super) previous_batch: Option<BatchId>,
    /// The last batch that this file covers. Only a file that covers no offsets has none.
    pub(super) last_batch: Option<BatchId>,
    pub(super) batch_totals: BatchTotals,
    pub(super) replica: ReplicaId,
}

/// Which copy of a partition was read: a broker's id, or a negative number that is derived from the
/// path of a partition's directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ReplicaId(i32);

/// Totals over the batches in a range of offsets. A query sizes its reads by them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct BatchTotals {
    pub(super) batches: u64,
    /// The batches' size as stored.
    pub(super) bytes: u64,
    pub(super) largest_batch_bytes: u32,
    /// Whether some offset had no record. Another replica, which has been compacted less, may still
    /// have a record there.
    pub(super) has_gaps: bool,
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

impl ReplicaId {
    /// The replica that reported a partition's bounds (its start and end offsets).
    pub(super) fn of(bounds: Bounds) -> Self {
        // `directory` is a checksum of the path. The sign bit keeps it apart from brokers' ids.
        Self(bounds.leader.unwrap_or(bounds.directory.cast_signed() | i32::MIN))
    }
}

impl BatchTotals {
    pub(super) fn add(&mut self, other: Self) {
        self.batches = self.batches.saturating_add(other.batches);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.largest_batch_bytes = self.largest_batch_bytes.max(other.largest_batch_bytes);
        self.has_gaps |= other.has_gaps;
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
            base_offset: 0,
            entry_count: 0,
            salt: 0,
            previous_batch: None,
            last_batch: None,
            batch_totals: BatchTotals::default(),
            replica: ReplicaId::default(),
        }
    }

    /// The header's bytes, which end with their checksum.
    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { identity, batch_totals, .. } = self;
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
        out.put_u8(batch_totals.has_gaps.into());
        out.put_i32(self.replica.0);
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
            (VERSION, size @ PREAMBLE_BYTES..=MAX_HEADER_BYTES) => Ok(size),
            (VERSION, _) => Err("its header is damaged".into()),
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
        Self::parse_fields(body.get(PREAMBLE_BYTES..)?).ok().filter(Self::is_consistent)
    }

    fn parse_fields(mut rest: &[u8]) -> Result<Self, TryGetError> {
        let rest = &mut rest;
        let partition = rest.try_get_i32()?;
        let topic_id = Some(rest.try_get_u128()?).filter(|&id| id != 0).map(u128::to_be_bytes);
        // A struct's fields are evaluated in the order in which they are written here.
        Ok(Self {
            offsets: rest.try_get_i64()?..rest.try_get_i64()?,
            base_offset: rest.try_get_i64()?,
            entry_count: rest.try_get_u64()?,
            salt: rest.try_get_u64()?,
            batch_totals: BatchTotals {
                batches: rest.try_get_u64()?,
                bytes: rest.try_get_u64()?,
                largest_batch_bytes: rest.try_get_u32()?,
                has_gaps: rest.try_get_u8()? != 0,
            },
            replica: ReplicaId(rest.try_get_i32()?),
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

    /// Whether `offsets` is not negative, has `base_offset` in it or at its end, and ends where
    /// `last_batch` does. An empty range must have no last batch.
    fn is_consistent(&self) -> bool {
        let Range { start, end } = self.offsets;
        let last_offset = self.last_batch.map(|batch| batch.last_offset);
        0 <= start
            && (start..=end).contains(&self.base_offset)
            && last_offset == (start < end).then(|| end - 1)
    }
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

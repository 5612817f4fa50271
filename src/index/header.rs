//! The front of an index file: whose log it was made from, and what it covers.
//!
//! `docs/index.md` describes the bytes.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut, TryGetError};
use xxhash_rust::xxh3::xxh3_64;

use crate::bounds::Bounds;
use crate::engine::TopicLayout;
use crate::engine::skip_index::BatchId;
use crate::query::IndexName;

const MAGIC: &[u8; 8] = b"kseekidx";
const VERSION: u32 = 1;

/// The magic, the version and the header's size.
pub(super) const LEAD_BYTES: usize = 16;
pub(super) const MAX_BYTES: usize = 64 << 10;

/// One index of one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) topic: Arc<str>,
    pub(super) partition: i32,
    pub(super) topic_id: Option<[u8; 16]>,
    pub(super) cluster_id: Arc<str>,
    pub(super) name: IndexName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) identity: Identity,
    pub(super) offsets: Range<i64>,
    /// Entries hold their offset as a distance from this one.
    pub(super) base: i64,
    pub(super) entries: u64,
    /// Ties the blocks' checksums to this file.
    pub(super) salt: u64,
    /// The batch that ends the run before this one, and the batch that ends this one.
    pub(super) previous: Option<BatchId>,
    pub(super) last: Option<BatchId>,
    pub(super) volume: Volume,
    pub(super) replica: Replica,
}

/// Whose copy of a partition was read: a broker's id, or a negative number for a directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Replica(i32);

/// What the batches of some offsets came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Volume {
    pub(super) batches: u64,
    pub(super) bytes: u64,
    pub(super) largest_batch: u32,
    /// Whether some offset had no record. Another replica may not have compacted it away yet.
    pub(super) has_gaps: bool,
}

impl Identity {
    pub(super) fn new(topic: &TopicLayout, partition: i32, name: &IndexName) -> Self {
        let cluster_id = topic.cluster_id.clone().unwrap_or_default();
        let (topic_id, topic, name) = (topic.id, topic.name.clone(), name.clone());
        Self { topic, partition, topic_id, cluster_id, name }
    }
}

impl Replica {
    pub(super) fn of(bounds: Bounds) -> Self {
        Self(bounds.leader.unwrap_or(bounds.directory.cast_signed() | i32::MIN))
    }
}

impl Volume {
    pub(super) fn add(&mut self, other: Self) {
        self.batches = self.batches.saturating_add(other.batches);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.largest_batch = self.largest_batch.max(other.largest_batch);
        self.has_gaps |= other.has_gaps;
    }
}

impl Header {
    pub(super) fn empty(identity: Identity) -> Self {
        let (offsets, base, entries, salt, previous, last, volume, replica) = Default::default();
        Self { identity, offsets, base, entries, salt, previous, last, volume, replica }
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { identity, offsets, volume, .. } = self;
        let mut out = [&MAGIC[..], &VERSION.to_be_bytes(), &[0; 4]].concat();
        out.put_i32(identity.partition);
        out.put_slice(&identity.topic_id.unwrap_or_default());
        [offsets.start, offsets.end, self.base].into_iter().for_each(|it| out.put_i64(it));
        [self.entries, self.salt, volume.batches, volume.bytes]
            .into_iter()
            .for_each(|it| out.put_u64(it));
        out.put_u32(volume.largest_batch);
        out.put_u8(volume.has_gaps.into());
        out.put_i32(self.replica.0);
        [self.previous, self.last].into_iter().for_each(|stamp| put_stamp(&mut out, stamp));
        let IndexName { name, settings } = &identity.name;
        for text in [&identity.topic, &identity.cluster_id, name, settings] {
            out.put_u32(text.len() as u32);
            out.put_slice(text.as_bytes());
        }
        let size = (out.len() + size_of::<u64>()) as u32;
        out[LEAD_BYTES - 4..LEAD_BYTES].copy_from_slice(&size.to_be_bytes());
        out.put_u64(xxh3_64(&out));
        out
    }

    /// The size of the header that starts with these bytes.
    pub(super) fn size(lead: [u8; LEAD_BYTES]) -> Result<usize, String> {
        let mut rest = lead.strip_prefix(MAGIC).ok_or("it is not an index file")?;
        match (rest.get_u32(), rest.get_u32() as usize) {
            (VERSION, size @ LEAD_BYTES..=MAX_BYTES) => Ok(size),
            (VERSION, _) => Err("its header is damaged".into()),
            (version, _) => Err(format!("its format, version {version}, is unknown to this kseek")),
        }
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        let fields = body.get(LEAD_BYTES..).filter(|_| xxh3_64(body).to_be_bytes() == *checksum)?;
        Self::parse(fields).ok().filter(Self::is_coherent)
    }

    fn parse(mut rest: &[u8]) -> Result<Self, TryGetError> {
        let rest = &mut rest;
        let partition = rest.try_get_i32()?;
        let topic_id = Some(rest.try_get_u128()?).filter(|&id| id != 0).map(u128::to_be_bytes);
        let (offsets, base) = (rest.try_get_i64()?..rest.try_get_i64()?, rest.try_get_i64()?);
        let (entries, salt) = (rest.try_get_u64()?, rest.try_get_u64()?);
        let volume = Volume {
            batches: rest.try_get_u64()?,
            bytes: rest.try_get_u64()?,
            largest_batch: rest.try_get_u32()?,
            has_gaps: rest.try_get_u8()? != 0,
        };
        let replica = Replica(rest.try_get_i32()?);
        let (previous, last) = (get_stamp(rest)?, get_stamp(rest)?);
        let (topic, cluster_id) = (get_text(rest)?, get_text(rest)?);
        let name = IndexName { name: get_text(rest)?, settings: get_text(rest)? };
        let identity = Identity { topic, partition, topic_id, cluster_id, name };
        Ok(Self { identity, offsets, base, entries, salt, previous, last, volume, replica })
    }

    /// A run ends with its last batch, and only one that is empty has none.
    fn is_coherent(&self) -> bool {
        let Range { start, end } = self.offsets;
        let last_offset = self.last.map(|stamp| stamp.last_offset);
        0 <= start
            && (start..=end).contains(&self.base)
            && last_offset == (start < end).then(|| end - 1)
    }
}

fn put_stamp(out: &mut Vec<u8>, stamp: Option<BatchId>) {
    let none = BatchId { offset: -1, last_offset: -1, leader_epoch: None, crc: 0, records: 0 };
    let BatchId { offset, last_offset, leader_epoch, crc, records } = stamp.unwrap_or(none);
    out.put_i64(offset);
    out.put_i64(last_offset);
    out.put_i32(leader_epoch.unwrap_or(-1));
    out.put_u32(crc);
    out.put_u32(records);
}

fn get_stamp(rest: &mut &[u8]) -> Result<Option<BatchId>, TryGetError> {
    let stamp = BatchId {
        offset: rest.try_get_i64()?,
        last_offset: rest.try_get_i64()?,
        leader_epoch: Some(rest.try_get_i32()?).filter(|&epoch| epoch >= 0),
        crc: rest.try_get_u32()?,
        records: rest.try_get_u32()?,
    };
    Ok((stamp.last_offset >= 0).then_some(stamp))
}

fn get_text(rest: &mut &[u8]) -> Result<Arc<str>, TryGetError> {
    let (requested, available) = (rest.try_get_u32()? as usize, rest.len());
    let bytes = rest.split_off(..requested).ok_or(TryGetError { requested, available })?;
    Ok(String::from_utf8_lossy(bytes).into())
}

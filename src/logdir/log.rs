//! One partition's segments, which a live broker may roll, compact and delete at any moment.

use std::collections::BTreeSet;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::segment::{Cursor, Entry, Found, Segment};
use super::{listing, notes};
use crate::batch;
use crate::engine::{offset_not_in_log, offsets_out_of_order};
use crate::error::{Error, ErrorKind, Result};
use crate::record::NO_TIMESTAMP;
use crate::system::Buffers;

/// How often something is tried while files vanish under it.
const ATTEMPTS: usize = 8;

pub(super) struct Log {
    /// The partition's directory, or one segment.
    pub(super) path: PathBuf,
    /// What `partition.metadata` holds: the topic's id, since Kafka 2.8.
    identity: Option<Vec<u8>>,
    segments: Vec<Segment>,
    pub(super) snapshots: Vec<(i64, PathBuf)>,
    /// Where the broker's log starts, which is lower if these files are not the whole of it.
    pub(super) true_start: i64,
    pub(super) start: i64,
    pub(super) end: i64,
    /// Beside a lone segment, an offset that the broker's log is known to reach.
    pub(super) true_end: i64,
}

impl Log {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        let (identity, segments, snapshots, true_start, start, end) = Default::default();
        let mut log =
            Self { path, identity, segments, snapshots, true_start, start, end, true_end: 0 };
        log.identity = log.read_identity();
        log.refresh().map(|()| log)
    }

    /// Looks again at which segments there are, and where they start and end.
    pub(super) fn refresh(&mut self) -> Result<()> {
        let mut result = Ok(());
        for _ in 0..ATTEMPTS {
            result = self.try_refresh();
            if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::LogChanged) {
                break;
            }
        }
        result
    }

    /// Runs `step`, and again on a fresh listing whenever a file has gone meanwhile.
    pub(super) fn steadily<T>(
        &mut self,
        mut step: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        for _ in 1..ATTEMPTS {
            match step(self) {
                Err(error) if error.kind() == ErrorKind::LogChanged => self.refresh()?,
                result => return result,
            }
        }
        step(self)
    }

    /// About `max_bytes` from the first batch that reaches `offset`, which is whole if it can be.
    ///
    /// Damage on the way is given as it is, for the engine to judge whether it matters.
    pub(super) fn read(
        &mut self,
        offset: i64,
        max_bytes: usize,
        buffers: &Buffers,
    ) -> Result<Option<Bytes>> {
        for index in self.index_of(offset)..self.segments.len() {
            let mut cursor = self.segments[index].open()?;
            let Some((position, first_size)) = find(&mut cursor, offset)? else { continue };
            let mut buffer = buffers.take(max_bytes.max(first_size).min(cursor.left(position)));
            cursor.read(position, buffer.as_mut())?;
            return self.check_identity().map(|()| Some(buffer.freeze()));
        }
        // Finding nothing is right only if the log has not been truncated.
        self.refresh().map(|()| None)
    }

    /// Visits the headers of the batches from `offset` to the end, in order.
    ///
    /// A damaged length could hide batches, so wherever offsets do not run on, a CRC is checked.
    pub(super) fn walk(
        &mut self,
        offset: i64,
        mut visit: impl FnMut(&mut Cursor<'_>, Entry) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (count, end) = (self.segments.len(), self.end);
        for index in self.index_of(offset)..count {
            let next_base = self.segments.get(index + 1).map_or(end, |segment| segment.base);
            let (mut cursor, mut passed) = (self.segments[index].open()?, None::<Entry>);
            cursor.seek_before(offset)?;
            loop {
                let entry = cursor.next_batch(index + 1 == count)?;
                let first = entry.map_or(next_base, |entry| entry.header().offset());
                if let Some(passed) = passed
                    && passed.header().last_offset().checked_add(1) != Some(first)
                {
                    cursor.verify(passed)?;
                }
                let Some(entry) = entry.filter(|_| first < end) else { break };
                let is_reached = first.max(entry.header().last_offset()) >= offset;
                if is_reached && visit(&mut cursor, entry)?.is_break() {
                    return Ok(());
                }
                passed = Some(entry);
            }
        }
        Ok(())
    }

    /// An offset below which every record is stamped before `time`, within a batch of the highest.
    pub(super) fn offset_before(&mut self, time: i64) -> Result<i64> {
        let mut offset = self.start;
        for index in self.index_of(self.start)..self.segments.len() {
            let mut cursor = self.segments[index].open()?;
            offset = offset.max(cursor.skip_earlier(time)?.map_or(0, |(_, next)| next));
            loop {
                let entry = match cursor.next()? {
                    Found::Batch(entry) => entry,
                    Found::End => break,
                    Found::Torn | Found::Damage(_) => return Ok(offset),
                };
                let header = entry.header();
                let may_match =
                    header.magic() > 0 && !(0..time).contains(&header.raw_max_timestamp());
                if (may_match && header.last_offset() >= self.start) || !cursor.is_sound(entry)? {
                    return Ok(offset);
                }
                offset = offset.max(header.last_offset().saturating_add(1));
            }
        }
        Ok(offset)
    }

    pub(super) fn greatest_time(&mut self) -> Result<i64> {
        let (count, mut greatest) = (self.segments.len(), NO_TIMESTAMP);
        for index in self.index_of(self.start)..count {
            let is_whole = self.segments[index].base >= self.start;
            let mut cursor = self.segments[index].open()?;
            if is_whole && let Some((time, _)) = cursor.skip_earlier(i64::MAX)? {
                greatest = greatest.max(time);
            }
            while let Some(entry) = cursor.next_batch(index + 1 == count)? {
                cursor.verify(entry)?;
                let header = entry.header();
                if header.last_offset() >= self.start && header.record_count() != Some(0) {
                    greatest = greatest.max(header.raw_max_timestamp());
                }
            }
        }
        Ok(greatest)
    }

    fn try_refresh(&mut self) -> Result<()> {
        self.check_identity()?;
        let files = listing::files(&self.path)?;
        let mut segments: Vec<_> = files.segments.into_iter().map(Segment::new).collect();
        for mut swap in files.swaps.into_iter().map(Segment::new) {
            let replaced = swap.base..end_of(&mut swap, 0)?.max(swap.base.saturating_add(1));
            segments.retain(|segment| !replaced.contains(&segment.base));
            segments.insert(segments.partition_point(|segment| segment.base < swap.base), swap);
        }
        // Keep what has been learnt of a segment that has no index.
        for old in std::mem::take(&mut self.segments) {
            if let Ok(at) = segments.binary_search_by_key(&old.base, |segment| segment.base)
                && segments[at].path == old.path
            {
                segments[at] = old;
            }
        }

        let first_base = segments.first().map_or(0, |segment| segment.base);
        let end = segments.last_mut().map_or(Ok(0), |last| end_of(last, self.end))?;
        let (true_start, start) = self.starts(first_base)?;
        check_orphans(self.directory(), &files.orphans, &mut segments, true_start)?;
        let start = start.min(end);
        if end < self.end {
            return Err(offset_not_in_log(self.end, start..end));
        }
        self.true_end = files.end_beside;
        (self.segments, self.snapshots) = (segments, files.snapshots);
        (self.true_start, self.start, self.end) =
            (true_start.unwrap_or(start).min(start), start, end);
        Ok(())
    }

    /// Where the broker's log starts, if anything says, and where these files are read from.
    fn starts(&self, first_base: i64) -> Result<(Option<i64>, i64)> {
        let checkpoint = notes::checkpointed_start(self.directory())?;
        // Both only rise, and the checkpoint lags by up to a minute.
        let epoch = (first_base > 0).then(|| notes::first_epoch_start(self.directory())).flatten();
        let noted = checkpoint.max(epoch.filter(|&offset| offset <= first_base));
        Ok(match listing::lone_segment(&self.path) {
            Some(base) => (noted.or(Some(0)), base),
            None => (noted, checkpoint.unwrap_or(0).max(first_base)),
        })
    }

    fn directory(&self) -> &Path {
        listing::directory_of(&self.path)
    }

    fn index_of(&self, offset: i64) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }

    fn check_identity(&self) -> Result<()> {
        if self.identity.is_some() && self.read_identity() != self.identity {
            return Err(Error::new(ErrorKind::LogChanged, "the topic was deleted or made again"));
        }
        Ok(())
    }

    fn read_identity(&self) -> Option<Vec<u8>> {
        fs::read(self.directory().join("partition.metadata")).ok().filter(|text| !text.is_empty())
    }
}

/// An index with no segment shows that records are missing, which could be any key's latest or the
/// end of any transaction. But they may have been deleted, or merged into the segment before.
fn check_orphans(
    directory: &Path,
    orphans: &BTreeSet<i64>,
    segments: &mut [Segment],
    true_start: Option<i64>,
) -> Result<()> {
    for &base in orphans {
        let at = segments.partition_point(|segment| segment.base < base);
        let next_orphan = orphans.range(base..).nth(1).copied();
        let mut successors = segments.get(at).map(|next| next.base).into_iter().chain(next_orphan);
        let is_deleted = successors.any(|next| Some(next) <= true_start);
        if !is_deleted && segments[..at].last_mut().map_or(Ok(0), |it| end_of(it, 0))? <= base {
            let message = "this segment is missing, although its index is there; \
                           copy it too, or remove its indexes to search without it";
            let path = directory.join(format!("{base:020}.log"));
            return Err(Error::new(ErrorKind::Corrupt, message).at_path(path));
        }
    }
    Ok(())
}

/// The position and size of the first batch that reaches `offset`, or of damage before it.
fn find(cursor: &mut Cursor<'_>, offset: i64) -> Result<Option<(u64, usize)>> {
    cursor.seek_before(offset)?;
    let mut passed = None;
    let found = loop {
        match cursor.next()? {
            Found::Batch(entry) if entry.header().last_offset() < offset => passed = Some(entry),
            Found::Batch(entry) if entry.header().offset() <= offset => {
                return Ok(Some((entry.position, entry.size)));
            }
            Found::Batch(entry) => break Some((entry.position, entry.size)),
            Found::Torn | Found::Damage(_) => break Some((cursor.position, batch::HEADER_BYTES)),
            Found::End => break None,
        }
    };
    // The offset seems to lie in a gap. Only its CRC shows that the batch before ends where it says.
    match passed {
        Some(entry) if !cursor.is_sound(entry)? => Ok(Some((entry.position, entry.size))),
        _ => Ok(found),
    }
}

/// One past the segment's last whole batch. An end that is `known` is not verified again.
fn end_of(segment: &mut Segment, known: i64) -> Result<i64> {
    let (mut end, mut last) = (segment.base, None);
    let mut cursor = segment.open()?;
    cursor.seek_before(i64::MAX)?;
    while let Some(entry) = cursor.next_batch(true)? {
        let header = entry.header();
        if header.offset() < end {
            return Err(cursor.blame(offsets_out_of_order().at_offset(end)));
        }
        (end, last) = (header.last_offset().max(header.offset()).saturating_add(1), Some(entry));
    }
    if let Some(last) = last.filter(|_| end != known) {
        cursor.verify_last(last)?;
    }
    Ok(end)
}

//! Appends batches to one partition's segments, and keeps their offset and time indexes.
//!
//! No file is held open between calls, so a topic may have more partitions than a process may have
//! open files.

use std::fs;
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::destination::{private_file, write_error};
use super::io_error::io_error;
use super::listing;
use crate::batch::Batch;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{KIB, MIB};
use crate::record::NO_TIMESTAMP;

/// The size at which a new segment is started. It is Kafka's default.
const MAX_SEGMENT_BYTES: u64 = 1024 * MIB as u64;

/// The indexes get an entry for each batch that crosses a multiple of this position.
const INDEX_INTERVAL_BYTES: u64 = 32 * KIB as u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct WrittenSegment {
    pub(crate) base_offset: i64,
    pub(crate) bytes: u64,
    /// The greatest timestamp so far. It is `i64::MAX` after a batch whose header gives none, which
    /// ends the time index.
    pub(crate) max_timestamp: i64,
}

/// A batch to append.
#[derive(Clone, Copy)]
pub(crate) struct NewBatch<'a> {
    pub(crate) batch: Batch<'a>,
    /// The batch's first offset, which the header of a compressed v0 or v1 batch lacks.
    pub(crate) first_offset: i64,
    /// Whether the batch must be the first of a segment.
    pub(crate) starts_segment: bool,
}

#[derive(Debug)]
pub(crate) struct SegmentWriter {
    directory: PathBuf,
    segments: Vec<WrittenSegment>,
    /// The lowest offset that the next batch may have.
    next_offset: i64,
    /// The index of the first segment that has changed since [`take_changed`](Self::take_changed).
    first_changed: Option<usize>,
    /// Whether a segment has been started since then.
    has_new_file: bool,
}

/// What is about to be appended to the three files of one segment.
struct SegmentAppend<'a> {
    position: u64,
    /// The segment as it will be afterwards.
    segment: WrittenSegment,
    batches: Vec<IoSlice<'a>>,
    offset_index: Vec<u8>,
    time_index: Vec<u8>,
}

impl WrittenSegment {
    pub(super) fn path(&self, directory: &Path) -> PathBuf {
        directory.join(format!("{:020}.log", self.base_offset))
    }

    /// Fails unless the file has at least the bytes that were written to it.
    pub(super) fn check_size(&self, directory: &Path) -> Result<()> {
        let path = self.path(directory);
        let size = match path.metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => 0,
            metadata => metadata.map_err(io_error(&path))?.len(),
        };
        if size >= self.bytes {
            return Ok(());
        }
        let message = format!(
            "this segment is missing or cut short: {} bytes were saved, and there are {size}",
            self.bytes
        );
        Err(Error::new(ErrorKind::Corrupt, message).at_path(path))
    }

    /// A segment's indexes hold offsets and positions in 31 bits.
    fn has_room_for(&self, batch: Batch<'_>) -> bool {
        self.bytes + batch.as_bytes().len() as u64 <= MAX_SEGMENT_BYTES
            && batch.last_offset() - self.base_offset <= i32::MAX.into()
    }
}

impl SegmentWriter {
    /// Starts a partition in a directory that has no segments.
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self {
            directory,
            segments: Vec::new(),
            next_offset: 0,
            first_changed: None,
            has_new_file: false,
        }
    }

    /// Goes on after these segments, which end below `next_offset`. Whatever an interrupted writer
    /// has left after them is removed.
    pub(crate) fn resume(
        directory: PathBuf,
        segments: Vec<WrittenSegment>,
        next_offset: i64,
    ) -> Result<Self> {
        for segment in &segments {
            segment.check_size(&directory)?;
        }
        let last = segments.last();
        for file in listing::files(&directory)?.segments {
            if last.is_none_or(|last| file.offset > last.base_offset) {
                // An index without its segment would look like damage, so the segment goes last.
                for extension in ["index", "timeindex", "log"] {
                    remove_if_present(&file.path.with_extension(extension))?;
                }
            }
        }
        if let Some(last) = last {
            let path = last.path(&directory);
            let is_kept = |relative| {
                last.base_offset.saturating_add(u32::from_be_bytes(relative).into()) < next_offset
            };
            truncate_index(&path.with_extension("index"), |[offset @ .., _, _, _, _]: [u8; 8]| {
                is_kept(offset)
            })?;
            truncate_index(&path.with_extension("timeindex"), |[.., a, b, c, d]: [u8; 12]| {
                is_kept([a, b, c, d])
            })?;
            truncate(&path, last.bytes)?;
        }
        Ok(Self { directory, segments, next_offset, first_changed: None, has_new_file: false })
    }

    pub(crate) fn segments(&self) -> &[WrittenSegment] {
        &self.segments
    }

    pub(crate) fn next_offset(&self) -> i64 {
        self.next_offset
    }

    /// Appends the batches. Nothing is written unless their offsets ascend.
    pub(crate) fn append(&mut self, batches: &[NewBatch<'_>]) -> Result<()> {
        let mut next_offset = self.next_offset;
        let mut appends = Vec::<SegmentAppend<'_>>::new();
        for new in batches {
            let offsets = new.first_offset..=new.batch.last_offset();
            if *offsets.start() < next_offset || offsets.is_empty() || *offsets.end() == i64::MAX {
                let message =
                    format!("offsets must ascend, and the next is at least {next_offset}");
                let error = Error::new(ErrorKind::Config, message);
                return Err(error.at_path(&self.directory).at_offset(new.first_offset));
            }
            next_offset = offsets.end() + 1;
            let current = appends.last().map(|append| &append.segment).or(self.segments.last());
            match current.filter(|it| !new.starts_segment && it.has_room_for(new.batch)) {
                Some(_) if !appends.is_empty() => {}
                Some(&segment) => appends.push(SegmentAppend::to(segment)),
                None => appends.push(SegmentAppend::to(WrittenSegment {
                    base_offset: new.first_offset,
                    bytes: 0,
                    max_timestamp: NO_TIMESTAMP,
                })),
            }
            appends.last_mut().expect("one has been started").push(new.batch);
        }
        for mut append in appends {
            append.write(&self.directory)?;
            self.has_new_file |= append.position == 0;
            self.segments.pop_if(|last| last.base_offset == append.segment.base_offset);
            self.first_changed.get_or_insert(self.segments.len());
            self.segments.push(append.segment);
        }
        self.next_offset = next_offset;
        Ok(())
    }

    /// The segment files that have changed since the last call, and their directory if one is
    /// new. The indexes are left out, since a reader checks each entry that it uses.
    pub(crate) fn take_changed(&mut self) -> Vec<PathBuf> {
        let Some(first) = self.first_changed.take() else { return Vec::new() };
        let files = self.segments[first..].iter().map(|segment| segment.path(&self.directory));
        let directory = std::mem::take(&mut self.has_new_file).then(|| self.directory.clone());
        files.chain(directory).collect()
    }
}

impl<'a> SegmentAppend<'a> {
    fn to(segment: WrittenSegment) -> Self {
        let [offset_index, time_index] = Default::default();
        Self { position: segment.bytes, segment, batches: Vec::new(), offset_index, time_index }
    }

    fn push(&mut self, batch: Batch<'a>) {
        let WrittenSegment { base_offset, bytes, max_timestamp } = &mut self.segment;
        let position = *bytes;
        *bytes += batch.as_bytes().len() as u64;
        self.batches.push(IoSlice::new(batch.as_bytes()));

        let timestamp = batch.raw_max_timestamp();
        if position > 0 && position / INDEX_INTERVAL_BYTES < *bytes / INDEX_INTERVAL_BYTES {
            let relative_offset = ((batch.last_offset() - *base_offset) as u32).to_be_bytes();
            self.offset_index.extend(relative_offset);
            self.offset_index.extend((position as u32).to_be_bytes());
            if timestamp > *max_timestamp {
                self.time_index.extend(timestamp.to_be_bytes());
                self.time_index.extend(relative_offset);
            }
        }
        // Some producers leave the header's field negative although their records have timestamps.
        let is_unknown = timestamp < 0 && batch.magic() > 0;
        *max_timestamp = if is_unknown { i64::MAX } else { timestamp.max(*max_timestamp) };
    }

    fn write(&mut self, directory: &Path) -> Result<()> {
        let path = self.segment.path(directory);
        write_at(&path, self.position, &mut self.batches).map_err(write_error(&path))?;
        for (extension, entries) in [("index", &self.offset_index), ("timeindex", &self.time_index)]
        {
            if !entries.is_empty() || self.position == 0 {
                let path = path.with_extension(extension);
                let file = private_file().append(true).open(&path);
                file.and_then(|mut file| file.write_all(entries)).map_err(write_error(&path))?;
            }
        }
        Ok(())
    }
}

fn write_at(path: &Path, position: u64, mut slices: &mut [IoSlice<'_>]) -> io::Result<()> {
    let mut file = private_file().open(path)?;
    file.seek(SeekFrom::Start(position))?;
    while !slices.is_empty() {
        match file.write_vectored(slices) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut slices, written),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

/// Cuts an index off at its first `N`-byte entry that is not to be kept, or is not whole.
fn truncate_index<const N: usize>(path: &Path, is_kept: impl Fn([u8; N]) -> bool) -> Result<()> {
    let bytes = fs::read(path).unwrap_or_default();
    let kept = bytes.as_chunks().0.iter().take_while(|&&entry| is_kept(entry)).count();
    truncate(path, (kept * N) as u64)
}

fn truncate(path: &Path, bytes: u64) -> Result<()> {
    if path.metadata().is_ok_and(|file| file.len() == bytes) {
        return Ok(());
    }
    private_file().open(path).and_then(|file| file.set_len(bytes)).map_err(write_error(path))
}

fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(write_error(path)(cause)),
        _ => Ok(()),
    }
}

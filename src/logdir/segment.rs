//! One segment file, and a cursor that steps through the headers of its batches.
//!
//! The file may be damaged, or a broker may be writing its last batch. So the cursor checks every
//! hint from an index file, and distinguishes an unfinished write from a batch whose length field
//! is damaged.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use super::io_error::io_error;
use super::listing::OffsetFile;
use super::segment_index::{self, OffsetIndexEntry};
use crate::batch::{self, Batch, BatchPrefix, DecodeError, HEADER_BYTES};
use crate::engine::batch_error;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{BATCH_BYTES, KIB, MIB};
use crate::system::read_at;

/// A cursor notes a batch's position each time that it has moved this far. So a segment whose
/// offset index is missing has to be stepped through only once.
const MEMORY_INDEX_INTERVAL_BYTES: u64 = 256 * KIB as u64;

/// Copying a batch smaller than this costs less than a system call to read the next header. So
/// after such a batch the cursor reads ahead, by an amount that doubles from `MIN_READ_AHEAD_BYTES`
/// up to `MAX_READ_AHEAD_BYTES`.
const SMALL_BATCH_BYTES: usize = 2 * KIB;
const MIN_READ_AHEAD_BYTES: usize = 4 * KIB;
const MAX_READ_AHEAD_BYTES: usize = 64 * KIB;

/// The most CRCs that [`contains_later_batch`] computes for bytes that look like a batch.
const MAX_CRC_ATTEMPTS: usize = 64;

pub(super) struct Segment {
    pub(super) base_offset: i64,
    pub(super) path: PathBuf,
    /// How many of the file's bytes count. A saved copy's file may have more than its manifest lists.
    max_bytes: u64,
    /// The byte positions of some batches that cursors have passed, by each batch's last offset.
    memory_index: BTreeMap<i64, u64>,
}

/// One batch in a segment file, of which only the header has been read.
#[derive(Clone, Copy)]
pub(super) struct FileBatch {
    /// The byte at which the batch starts.
    pub(super) position: u64,
    /// The size of the whole batch, in bytes.
    pub(super) size: usize,
    header: [u8; HEADER_BYTES],
}

/// What a cursor finds at its position.
pub(super) enum CursorItem {
    Batch(FileBatch),
    /// The file ends here.
    End,
    /// The file ends inside a batch.
    PartialBatch,
    /// The bytes here are not a batch's header.
    Damage(DecodeError),
}

/// The batches at a segment's start that [`SegmentCursor::skip_earlier`] has moved past.
pub(super) struct TimeSkip {
    pub(super) max_timestamp: i64,
    /// The offset after the last of the batches.
    pub(super) end_offset: i64,
}

/// A position in an open segment. It does not see bytes that are appended after it was opened.
pub(super) struct SegmentCursor<'a> {
    segment: &'a mut Segment,
    file: File,
    file_size: u64,
    /// The byte at which the next batch starts.
    pub(super) position: u64,
    /// The last position that was taken from an index, or added to the segment's `memory_index`.
    last_indexed_position: u64,
    last_batch_size: usize,
    /// A copy of the file's bytes from `buffer_position` on.
    buffer: Vec<u8>,
    buffer_position: u64,
}

impl Segment {
    pub(super) fn new(file: OffsetFile) -> Self {
        let OffsetFile { offset: base_offset, path } = file;
        Self { base_offset, path, max_bytes: u64::MAX, memory_index: BTreeMap::new() }
    }

    pub(super) fn with_max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// Takes over the batch positions that were noted in an earlier listing of the same file.
    pub(super) fn keep_positions_of(&mut self, earlier: Self) {
        self.memory_index = earlier.memory_index;
    }

    /// Opens the file, with a cursor at its start.
    pub(super) fn open(&mut self) -> Result<SegmentCursor<'_>> {
        let file = File::open(&self.path).map_err(io_error(&self.path))?;
        let file_size = file.metadata().map_err(io_error(&self.path))?.len().min(self.max_bytes);
        Ok(SegmentCursor {
            segment: self,
            file,
            file_size,
            position: 0,
            last_indexed_position: 0,
            last_batch_size: 0,
            buffer: Vec::new(),
            buffer_position: 0,
        })
    }
}

impl FileBatch {
    /// The header as a [`Batch`]. Its fields can be read, but not its records, and its CRC cannot
    /// be checked.
    pub(super) fn header(&self) -> Batch<'_> {
        Batch::new(&self.header).expect("the cursor has read this header")
    }
}

impl SegmentCursor<'_> {
    /// Moves to a batch before which every batch ends below `offset`. It picks the furthest such
    /// batch that the `.index` file or `memory_index` names and whose header confirms the entry. If
    /// there is none, it moves to the segment's start.
    pub(super) fn seek_before(&mut self, offset: i64) -> Result<()> {
        let base_offset = self.segment.base_offset;
        let from_file = segment_index::find_offset(&self.segment.path, base_offset, offset);
        let from_memory = self.segment.memory_index.range(..=offset).next_back();
        let from_memory =
            from_memory.map(|(&offset, &position)| OffsetIndexEntry { offset, position });
        let mut hints = [from_file, from_memory];
        hints.sort_by_key(|hint| hint.map(|hint| hint.position));
        for hint in hints.into_iter().flatten().rev() {
            self.move_to(hint.position);
            let CursorItem::Batch(batch) = self.peek()? else { continue };
            let header = batch.header();
            // Some Kafka releases index the last offset of several batches at the position of the
            // first. But bytes inside a batch can pass for a header too, so a batch that does not
            // end at the indexed offset must have a valid CRC.
            if (base_offset..=hint.offset).contains(&header.offset())
                && (header.last_offset() == hint.offset || self.has_valid_crc(batch)?)
            {
                return Ok(());
            }
        }
        self.move_to(0);
        Ok(())
    }

    /// Moves past the batches whose timestamps the time index shows to be below `time`.
    ///
    /// If the index has no such entry, or the batch that it names does not confirm the entry, this
    /// moves to the segment's start and returns `None`.
    pub(super) fn skip_earlier(&mut self, time: i64) -> Result<Option<TimeSkip>> {
        let Segment { path, base_offset, .. } = &*self.segment;
        if let Some(hint) = segment_index::find_time(path, *base_offset, time) {
            self.seek_before(hint.offset)?;
            while let CursorItem::Batch(batch) = self.next()? {
                let header = batch.header();
                if header.last_offset() < hint.offset {
                    continue;
                }
                if header.raw_max_timestamp() != hint.timestamp || !self.has_valid_crc(batch)? {
                    break;
                }
                let end_offset = header.last_offset().saturating_add(1);
                return Ok(Some(TimeSkip { max_timestamp: hint.timestamp, end_offset }));
            }
        }
        self.position = 0;
        Ok(None)
    }

    /// Returns what is at the cursor's position, and moves past it if it is a whole batch.
    #[inline]
    pub(super) fn next(&mut self) -> Result<CursorItem> {
        let item = self.peek()?;
        if let CursorItem::Batch(batch) = &item {
            if self.position >= self.last_indexed_position + MEMORY_INDEX_INTERVAL_BYTES {
                self.segment.memory_index.insert(batch.header().last_offset(), self.position);
                self.last_indexed_position = self.position;
            }
            self.position += batch.size as u64;
            self.last_batch_size = batch.size;
        }
        Ok(item)
    }

    /// Returns the next whole batch, or `None` at the end. Anything else is an error, except that
    /// the partition's last segment (`is_active`) may end in an unfinished write or in zeros.
    #[inline]
    pub(super) fn next_batch(&mut self, is_active: bool) -> Result<Option<FileBatch>> {
        let error = match self.next()? {
            CursorItem::Batch(batch) => return Ok(Some(batch)),
            CursorItem::End => return Ok(None),
            CursorItem::PartialBatch if is_active && self.is_unfinished_write()? => {
                return Ok(None);
            }
            CursorItem::Damage(_) if is_active && self.is_padding()? => return Ok(None),
            CursorItem::PartialBatch => {
                Error::new(ErrorKind::Corrupt, "corrupt batch: it runs past the end of the file")
            }
            CursorItem::Damage(cause) => batch_error(cause),
        };
        Err(self.add_path(error))
    }

    /// Reads the whole batch, and returns whether its CRC matches.
    pub(super) fn has_valid_crc(&mut self, batch: FileBatch) -> Result<bool> {
        Ok(parse_with_crc(&self.read_to_vec(batch.position, batch.size)?).is_ok())
    }

    /// Reads the whole batch, and fails if its CRC does not match.
    pub(super) fn check_crc(&mut self, batch: FileBatch) -> Result<()> {
        if self.has_valid_crc(batch)? {
            return Ok(());
        }
        Err(self.add_path(batch_error(DecodeError::BadCrc).at_offset(batch.header().offset())))
    }

    /// Fails unless what seems to be the file's last batch really is the last, and ends at the
    /// offset that it says. Damage to its records alone is reported only to a scan that reads them.
    pub(super) fn check_last_batch(&mut self, batch: FileBatch) -> Result<()> {
        let header = batch.header();
        let span = header.last_offset().wrapping_sub(header.offset()).wrapping_add(1);
        let count_agrees = header.is_v2() && header.record_count().map(i64::from) == Some(span);
        // A batch that fails its CRC is still believed if its record count confirms its last
        // offset, and no valid batch is hidden inside it by a damaged length.
        let is_credible = self.has_valid_crc(batch)?
            || (count_agrees
                && !contains_later_batch(&self.read_to_vec(batch.position, BATCH_BYTES)?));
        if is_credible { Ok(()) } else { self.check_crc(batch) }
    }

    /// Makes the error name this segment's file.
    pub(super) fn add_path(&self, error: Error) -> Error {
        error.at_path(&self.segment.path)
    }

    /// How many bytes the file holds from `position` on.
    pub(super) fn bytes_from(&self, position: u64) -> usize {
        self.file_size.saturating_sub(position).try_into().unwrap_or(usize::MAX)
    }

    /// Fills `bytes` from `position` on. The cursor does not move.
    pub(super) fn read(&mut self, position: u64, bytes: &mut [u8]) -> Result<()> {
        read_at(&self.file, position, bytes).map_err(io_error(&self.segment.path))
    }

    /// Reads up to `max_bytes` from `position` on. The cursor does not move.
    pub(super) fn read_to_vec(&mut self, position: u64, max_bytes: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; max_bytes.min(self.bytes_from(position))];
        self.read(position, &mut bytes)?;
        Ok(bytes)
    }

    fn move_to(&mut self, position: u64) {
        self.position = position;
        self.last_indexed_position = position;
    }

    /// Returns what is at the cursor's position, without moving.
    #[inline(always)]
    fn peek(&mut self) -> Result<CursorItem> {
        let left = self.bytes_from(self.position);
        if left == 0 {
            return Ok(CursorItem::End);
        }
        let wanted = left.min(HEADER_BYTES);
        let in_buffer = self.position.checked_sub(self.buffer_position).map(|at| at as usize);
        let at = match in_buffer {
            Some(at) if at + wanted <= self.buffer.len() => at,
            _ => {
                self.refill_buffer()?;
                0
            }
        };
        let mut header = [0; HEADER_BYTES];
        header[..wanted].copy_from_slice(&self.buffer[at..at + wanted]);
        // `BatchPrefix::parse` reads the batch's size, and gives `None` if too few bytes are left
        // for that.
        Ok(match (BatchPrefix::parse(&header[..wanted]), Batch::new(&header)) {
            (Err(cause), _) | (Ok(Some(_)), Err(cause)) => CursorItem::Damage(cause),
            (Ok(Some(BatchPrefix { size, .. })), Ok(_)) if size <= left => {
                CursorItem::Batch(FileBatch { position: self.position, size, header })
            }
            (Ok(_), _) => CursorItem::PartialBatch,
        })
    }

    /// Makes the buffer start at the cursor's position.
    fn refill_buffer(&mut self) -> Result<()> {
        let size = if self.last_batch_size < SMALL_BATCH_BYTES {
            (2 * self.buffer.len()).clamp(MIN_READ_AHEAD_BYTES, MAX_READ_AHEAD_BYTES)
        } else {
            HEADER_BYTES
        };
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.resize(size.min(self.bytes_from(self.position)), 0);
        self.read(self.position, &mut buffer)?;
        self.buffer = buffer;
        self.buffer_position = self.position;
        Ok(())
    }

    /// Whether the partial batch at the cursor is one that the broker has not finished writing.
    ///
    /// A whole batch whose length is damaged looks the same. But then either it is the last batch,
    /// and its CRC matches the bytes up to the file's end, or a valid batch follows it.
    fn is_unfinished_write(&mut self) -> Result<bool> {
        // A remainder above the default limit on a batch's size is taken to be damage.
        if self.bytes_from(self.position) > BATCH_BYTES {
            return Ok(false);
        }
        let rest = self.read_to_vec(self.position, BATCH_BYTES)?;
        if rest.len() < HEADER_BYTES {
            return Ok(true);
        }
        let Ok(partial) = Batch::new(&rest) else { return Ok(true) };
        Ok(partial.check_crc().is_err() && !contains_later_batch(&rest))
    }

    /// Whether zeros follow the cursor, as they do at the end of a preallocated segment. Only the
    /// next MiB is looked at.
    fn is_padding(&mut self) -> Result<bool> {
        Ok(self.read_to_vec(self.position, MIB)?.iter().all(|&byte| byte == 0))
    }
}

/// Parses the batch at the start of `bytes`, and fails if its CRC does not match.
pub(super) fn parse_with_crc(bytes: &[u8]) -> Result<Batch<'_>> {
    let batch = batch::batches(bytes).next().unwrap_or(Err(DecodeError::BadLength));
    let batch = batch.map_err(batch_error)?;
    batch.check_crc().map_err(batch_error)?;
    Ok(batch)
}

/// Returns whether a batch with a valid CRC starts anywhere after the first byte of `bytes`, with a
/// higher offset than the batch whose header `bytes` must start with. It gives up, with false,
/// after [`MAX_CRC_ATTEMPTS`] candidates.
fn contains_later_batch(bytes: &[u8]) -> bool {
    let Some(&first) = bytes.first_chunk() else { return false };
    let first = i64::from_be_bytes(first);
    // A segment's offsets span 31 bits at most.
    let later = first.saturating_add(1)..first.saturating_add(i32::MAX.into());
    let candidates = (1..bytes.len()).filter_map(|at| batch::batches(&bytes[at..]).next()?.ok());
    let candidates = candidates.filter(|batch| later.contains(&batch.offset()));
    candidates.take(MAX_CRC_ATTEMPTS).any(|batch| batch.check_crc().is_ok())
}

//! One segment file, and a cursor over the headers of its batches.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::{index, io_error};
use crate::batch::{self, Batch, DecodeError, HEADER_BYTES, Prefix};
use crate::engine::corrupt_batch;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{BATCH_BYTES, KIB, MIB};
use crate::system::read_at;

/// A walk leaves a landmark after going this far, so that a missing index costs one pass only.
const LANDMARK_BYTES: u64 = 256 * KIB as u64;

/// A batch smaller than this costs less to copy than to step over with a call to the system, so
/// such batches are walked a page of them at a time. Pages double up to their limit.
const SMALL_BATCH_BYTES: usize = 2 * KIB;
const PAGE_BYTES: RangeInclusive<usize> = 4 * KIB..=64 * KIB;

/// How many look-alikes of a batch have their CRC computed in a search for a real one.
const SUCCESSOR_TRIES: usize = 64;

pub(super) struct Segment {
    pub(super) base: i64,
    pub(super) path: PathBuf,
    /// The positions of some batches, by their last offset.
    time_offsets: BTreeMap<i64, u64>,
}

/// The header of one batch, and where that lies.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) position: u64,
    pub(super) size: usize,
    header: [u8; HEADER_BYTES],
}

/// What a cursor finds at its position.
pub(super) enum Found {
    Batch(Entry),
    End,
    /// The file ends inside a batch.
    Torn,
    Damage(DecodeError),
}

/// An open segment, as long as it was when it was opened.
pub(super) struct Cursor<'a> {
    segment: &'a mut Segment,
    file: File,
    len: u64,
    pub(super) position: u64,
    last_landmark: u64,
    last_size: usize,
    page: Vec<u8>,
    page_position: u64,
}

impl Segment {
    pub(super) fn new((base, path): (i64, PathBuf)) -> Self {
        Self { base, path, time_offsets: BTreeMap::new() }
    }

    pub(super) fn open(&mut self) -> Result<Cursor<'_>> {
        let file = File::open(&self.path).map_err(io_error(&self.path))?;
        let len = file.metadata().map_err(io_error(&self.path))?.len();
        let (position, last_landmark, last_size, page, page_position) = Default::default();
        Ok(Cursor {
            segment: self,
            file,
            len,
            position,
            last_landmark,
            last_size,
            page,
            page_position,
        })
    }
}

impl Entry {
    /// A view on which only the header's fields mean anything.
    pub(super) fn header(&self) -> Batch<'_> {
        Batch::new(&self.header).expect("the cursor has read this header")
    }
}

impl Cursor<'_> {
    /// Moves to a batch such that none before it reaches `offset`.
    pub(super) fn seek_before(&mut self, offset: i64) -> Result<()> {
        let Segment { base, path, time_offsets } = &*self.segment;
        let landmark = time_offsets
            .range(..=offset)
            .next_back()
            .map(|(&offset, &position)| (offset, position));
        let (base, mut hints) = (*base, [index::position_before(path, *base, offset), landmark]);
        hints.sort_by_key(|hint| hint.map(|(_, position)| position));
        for (indexed, position) in hints.into_iter().flatten().rev() {
            (self.position, self.last_landmark) = (position, position);
            let Found::Batch(entry) = self.peek()? else { continue };
            let (first, last) = (entry.header().offset(), entry.header().last_offset());
            // Some releases index the end of a run of batches. But bytes inside a batch can pass
            // for a header too, so a loose match needs the CRC.
            if (base..=indexed).contains(&first) && (last == indexed || self.is_sound(entry)?) {
                return Ok(());
            }
        }
        (self.position, self.last_landmark) = (0, 0);
        Ok(())
    }

    /// Moves past batches that the time index shows to be earlier than `time`, if it can be
    /// believed. Gives the greatest timestamp among them, and the offset after them.
    pub(super) fn skip_earlier(&mut self, time: i64) -> Result<Option<(i64, i64)>> {
        if let Some((indexed, offset)) =
            index::time_before(&self.segment.path, self.segment.base, time)
        {
            self.seek_before(offset)?;
            while let Found::Batch(entry) = self.next()? {
                match entry.header() {
                    header if header.last_offset() < offset => {}
                    header if header.raw_max_timestamp() != indexed => break,
                    _ if !self.is_sound(entry)? => break,
                    header => return Ok(Some((indexed, header.last_offset().saturating_add(1)))),
                }
            }
        }
        self.position = 0;
        Ok(None)
    }

    /// Like [`peek`](Self::peek), and moves past a batch.
    #[inline]
    pub(super) fn next(&mut self) -> Result<Found> {
        let found = self.peek()?;
        if let Found::Batch(entry) = &found {
            if self.position >= self.last_landmark + LANDMARK_BYTES {
                self.segment.time_offsets.insert(entry.header().last_offset(), self.position);
                self.last_landmark = self.position;
            }
            (self.position, self.last_size) = (self.position + entry.size as u64, entry.size);
        }
        Ok(found)
    }

    /// The next whole batch. Only the active segment may end in something else.
    #[inline]
    pub(super) fn next_batch(&mut self, is_active: bool) -> Result<Option<Entry>> {
        let cause = match self.next()? {
            Found::Batch(entry) => return Ok(Some(entry)),
            Found::End => return Ok(None),
            Found::Torn if is_active && self.is_unfinished_write()? => return Ok(None),
            Found::Damage(_) if is_active && self.is_padding()? => return Ok(None),
            Found::Torn => {
                Error::new(ErrorKind::Corrupt, "corrupt batch: it runs past the end of the file")
            }
            Found::Damage(cause) => corrupt_batch(cause),
        };
        Err(self.blame(cause))
    }

    /// Whether the batch's CRC vouches for its header.
    pub(super) fn is_sound(&mut self, entry: Entry) -> Result<bool> {
        Ok(checked(&self.read_to_vec(entry.position, entry.size)?).is_ok())
    }

    pub(super) fn verify(&mut self, entry: Entry) -> Result<()> {
        if self.is_sound(entry)? {
            return Ok(());
        }
        Err(self.blame(corrupt_batch(DecodeError::BadCrc).at_offset(entry.header().offset())))
    }

    /// Fails unless the file's last batch really is the last, and ends at the offset that it says.
    /// Damage to its records alone is left for whoever reads them.
    pub(super) fn verify_last(&mut self, entry: Entry) -> Result<()> {
        let header = entry.header();
        let span = header.last_offset().wrapping_sub(header.offset()).wrapping_add(1);
        let count_agrees = header.is_v2() && header.record_count().map(i64::from) == Some(span);
        let is_credible = self.is_sound(entry)?
            || count_agrees && !has_successor(&self.read_to_vec(entry.position, BATCH_BYTES)?);
        if is_credible { Ok(()) } else { self.verify(entry) }
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.at_path(&self.segment.path)
    }

    /// How many bytes the file holds from `position` on.
    pub(super) fn left(&self, position: u64) -> usize {
        self.len.saturating_sub(position).try_into().unwrap_or(usize::MAX)
    }

    pub(super) fn read(&mut self, position: u64, bytes: &mut [u8]) -> Result<()> {
        read_at(&self.file, position, bytes).map_err(io_error(&self.segment.path))
    }

    /// Up to `most` bytes from `position` on.
    pub(super) fn read_to_vec(&mut self, position: u64, most: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; most.min(self.left(position))];
        self.read(position, &mut bytes).map(|()| bytes)
    }

    #[inline(always)]
    fn peek(&mut self) -> Result<Found> {
        let left = self.left(self.position);
        if left == 0 {
            return Ok(Found::End);
        }
        let wanted = left.min(HEADER_BYTES);
        let in_page = self.position.checked_sub(self.page_position).map(|at| at as usize);
        let at = match in_page.filter(|at| at + wanted <= self.page.len()) {
            Some(at) => at,
            None => self.turn_page().map(|()| 0)?,
        };
        let mut header = [0; HEADER_BYTES];
        header[..wanted].copy_from_slice(&self.page[at..at + wanted]);
        Ok(match (Prefix::parse(&header[..wanted]), Batch::new(&header)) {
            (Err(cause), _) | (Ok(Some(_)), Err(cause)) => Found::Damage(cause),
            (Ok(Some(Prefix { size, .. })), Ok(_)) if size <= left => {
                Found::Batch(Entry { position: self.position, size, header })
            }
            (Ok(_), _) => Found::Torn,
        })
    }

    fn turn_page(&mut self) -> Result<()> {
        let size = match self.last_size < SMALL_BATCH_BYTES {
            true => (2 * self.page.len()).clamp(*PAGE_BYTES.start(), *PAGE_BYTES.end()),
            false => HEADER_BYTES,
        };
        let mut page = std::mem::take(&mut self.page);
        page.resize(size.min(self.left(self.position)), 0);
        self.read(self.position, &mut page)?;
        (self.page, self.page_position) = (page, self.position);
        Ok(())
    }

    /// A damaged length looks like a torn write, but a sound batch then lies in what it claims.
    fn is_unfinished_write(&mut self) -> Result<bool> {
        if self.left(self.position) > BATCH_BYTES {
            return Ok(false);
        }
        let rest = self.read_to_vec(self.position, BATCH_BYTES)?;
        let Some(Ok(torn)) = (rest.len() >= HEADER_BYTES).then(|| Batch::new(&rest)) else {
            return Ok(true);
        };
        Ok(torn.check_crc().is_err() && !has_successor(&rest))
    }

    /// A preallocated segment ends in zeros.
    fn is_padding(&mut self) -> Result<bool> {
        Ok(self.read_to_vec(self.position, MIB)?.iter().all(|&byte| byte == 0))
    }
}

/// The batch that these bytes are, if its CRC matches.
pub(super) fn checked(bytes: &[u8]) -> Result<Batch<'_>> {
    let batch = batch::batches(bytes).next().unwrap_or(Err(DecodeError::BadLength));
    batch.and_then(|batch| batch.check_crc().map(|()| batch)).map_err(corrupt_batch)
}

/// Whether a sound batch that could follow the first lies anywhere in these bytes.
fn has_successor(bytes: &[u8]) -> bool {
    let Some(&first) = bytes.first_chunk() else { return false };
    let first = i64::from_be_bytes(first);
    // A segment's offsets span 31 bits at most.
    let later = first.saturating_add(1)..first.saturating_add(i32::MAX.into());
    let candidates = (1..bytes.len()).filter_map(|at| batch::batches(&bytes[at..]).next()?.ok());
    let candidates = candidates.filter(|batch| later.contains(&batch.offset()));
    candidates.take(SUCCESSOR_TRIES).any(|batch| batch.check_crc().is_ok())
}

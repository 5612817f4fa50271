//! One index file, called a run: a header, then sorted entries in blocks that each have a checksum.
//!
//! An entry is a term's hash above an offset's distance from the base, 32 bits each. So one term's
//! entries lie together, by offset.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::folder;
use super::header::{self, Header};
use crate::error::{Error, ErrorKind, Result};
use crate::system::read_at;

const BLOCK_ENTRIES: u64 = 511;
const ENTRY_BYTES: u64 = 8;

/// Hashes are spread evenly, so a search guesses by proportion. A term with very many entries
/// spoils that, and after this many guesses it halves instead.
const GUESSES: u32 = 4;

pub(super) struct Run {
    pub(super) header: Header,
    pub(super) path: PathBuf,
    file: File,
    header_bytes: u64,
    /// The number of the block that was read last, and its bytes without the checksum.
    number: Option<u64>,
    block: Vec<u8>,
}

#[inline]
pub(super) fn entry(hash: u32, distance: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(distance)
}

/// The size of a run's blocks together.
pub(super) fn body_bytes(entries: u64) -> u64 {
    entries.saturating_add(entries.div_ceil(BLOCK_ENTRIES)).saturating_mul(ENTRY_BYTES)
}

impl Run {
    /// Gives `None` if the file is gone, as when a build has just merged it into another.
    pub(super) fn open(path: &Path) -> Result<Option<Self>> {
        let file = match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(unreadable(path))?,
        };
        let mut lead = [0; header::LEAD_BYTES];
        read_at(&file, 0, &mut lead).map_err(unreadable(path))?;
        let mut block = vec![0; Header::size(lead).map_err(|cause| damaged(path, &cause))?];
        read_at(&file, 0, &mut block).map_err(unreadable(path))?;
        let header =
            Header::decode(&block).ok_or_else(|| damaged(path, "its header is damaged"))?;
        let (header_bytes, size) =
            (block.len() as u64, file.metadata().map_err(unreadable(path))?.len());
        if header_bytes.saturating_add(body_bytes(header.entries)) != size {
            return Err(damaged(path, "it is not of the size that its header states"));
        }
        Ok(Some(Self { header, path: path.into(), file, header_bytes, number: None, block }))
    }

    /// Writes a run of these ascending entries under a temporary name, and then gives it its own.
    ///
    /// Nothing is synced: what a crash leaves half written fails its checksums.
    pub(super) fn publish(
        directory: &Path,
        mut header: Header,
        entries: impl Iterator<Item = Result<u64>>,
    ) -> Result<Header> {
        let failed = folder::unwritable(directory);
        header.salt = RandomState::new().hash_one(header.offsets.end);
        let front = header.encode();
        if front.len() > header::MAX_BYTES {
            return Err(Error::new(
                ErrorKind::Config,
                "an index's settings may have 60 KiB at most",
            ));
        }
        let draft = folder::draft(directory).map_err(&failed)?;
        let mut out = BufWriter::with_capacity(256 << 10, draft.as_file());
        out.write_all(&front).map_err(&failed)?;

        let (mut entries, mut block) = (entries.peekable(), Vec::new());
        header.entries = 0;
        while entries.peek().is_some() {
            block.clear();
            for entry in entries.by_ref().take(BLOCK_ENTRIES as usize) {
                block.extend(entry?.to_be_bytes());
            }
            let checksum = checksum(&block, header.salt, header.entries / BLOCK_ENTRIES);
            out.write_all(&block).and_then(|()| out.write_all(&checksum)).map_err(&failed)?;
            header.entries += block.len() as u64 / ENTRY_BYTES;
        }
        let finished = out.rewind().and_then(|()| out.write_all(&header.encode()));
        finished.and_then(|()| out.flush()).map_err(&failed)?;
        drop(out);
        draft.persist(folder::path_of(directory, &header)).map_err(|error| failed(error.error))?;
        Ok(header)
    }

    /// Where the entries with this hash lie. None that is before `from` has it, or a greater one.
    pub(super) fn find(&mut self, hash: u32, from: u64) -> Result<Range<u64>> {
        let start = self.seek(entry(hash, 0), from)?;
        let end = match hash.checked_add(1) {
            Some(next) => self.seek(entry(next, 0), start)?,
            None => self.header.entries,
        };
        Ok(start..end)
    }

    /// The offset in the entry at this position.
    pub(super) fn offset(&mut self, position: u64) -> Result<i64> {
        let offset = self.header.base.saturating_add((self.entry(position)? as u32).into());
        match self.header.offsets.contains(&offset) {
            true => Ok(offset),
            false => Err(damaged(&self.path, "it names an offset that it does not cover")),
        }
    }

    #[inline]
    pub(super) fn entry(&mut self, position: u64) -> Result<u64> {
        let entries = self.load(position / BLOCK_ENTRIES)?;
        Ok(u64::from_be_bytes(entries[(position % BLOCK_ENTRIES) as usize]))
    }

    /// Checks every block.
    pub(super) fn verify(&mut self) -> Result<()> {
        (0..self.blocks()).try_for_each(|number| self.load(number).map(drop))
    }

    /// The position of the first entry from `from` on that is at least `target`.
    fn seek(&mut self, target: u64, from: u64) -> Result<u64> {
        // The answer is in one of these blocks, or is the first entry after them.
        let (mut blocks, mut values) = (from / BLOCK_ENTRIES..self.blocks(), 0..u64::MAX);
        let mut guess = self.number.filter(|&number| number == blocks.start);
        for step in 0.. {
            let Some(width) = blocks.end.checked_sub(blocks.start).filter(|&it| it > 0) else {
                break;
            };
            let share = match step < GUESSES {
                true => {
                    target.saturating_sub(values.start) as f64
                        / values.end.abs_diff(values.start) as f64
                }
                false => 0.5,
            };
            let steps = ((share * width as f64) as u64).min(width - 1);
            let number = guess.take().unwrap_or(blocks.start + steps);
            let entries = self.load(number)?;
            match entries.partition_point(|entry| u64::from_be_bytes(*entry) < target) {
                0 => (blocks.end, values.end) = (number, u64::from_be_bytes(entries[0])),
                at if at < entries.len() => {
                    return Ok((number * BLOCK_ENTRIES + at as u64).max(from));
                }
                at => {
                    (blocks.start, values.start) = (number + 1, u64::from_be_bytes(entries[at - 1]))
                }
            }
        }
        Ok((blocks.start * BLOCK_ENTRIES).max(from).min(self.header.entries))
    }

    fn blocks(&self) -> u64 {
        self.header.entries.div_ceil(BLOCK_ENTRIES)
    }

    #[inline]
    fn load(&mut self, number: u64) -> Result<&[[u8; 8]]> {
        if self.number != Some(number) {
            self.read(number)?;
        }
        Ok(self.block.as_chunks().0)
    }

    fn read(&mut self, number: u64) -> Result<()> {
        let first = number * BLOCK_ENTRIES;
        let size = (BLOCK_ENTRIES.min(self.header.entries - first) * ENTRY_BYTES) as usize;
        self.number = None;
        self.block.resize(size + size_of::<u64>(), 0);
        let position = self.header_bytes + body_bytes(first);
        read_at(&self.file, position, &mut self.block).map_err(unreadable(&self.path))?;
        if self.block[size..] != checksum(&self.block[..size], self.header.salt, number) {
            return Err(damaged(&self.path, "a block fails its checksum"));
        }
        self.block.truncate(size);
        self.number = Some(number);
        Ok(())
    }
}

fn checksum(block: &[u8], salt: u64, number: u64) -> [u8; 8] {
    xxh3_64_with_seed(block, salt.wrapping_add(number)).to_be_bytes()
}

pub(super) fn damaged(path: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::Corrupt, cause).at_path(path)
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => damaged(path, "it is cut short"),
        _ => Error::new(ErrorKind::Io, cause.to_string()).at_path(path),
    }
}

/// Reads any bytes as a run, and then again with their checksums made right, so that a fuzzer gets
/// past those. A search must end, and find just what a walk does if the entries are sorted.
#[cfg(fuzzing)]
pub fn fuzz(input: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut sealed = input.to_vec();
    if let Some(size) = input.first_chunk().and_then(|&lead| Header::size(lead).ok())
        && let Some((front, body)) = sealed.split_at_mut_checked(size)
        && let Some((fields, sum)) = front.split_last_chunk_mut()
    {
        *sum = xxhash_rust::xxh3::xxh3_64(fields).to_be_bytes();
        let salt = Header::decode(front).map_or(0, |header| header.salt);
        for (block, number) in body.chunks_mut(body_bytes(BLOCK_ENTRIES) as usize).zip(0..) {
            let Some((entries, sum)) = block.split_last_chunk_mut() else { break };
            *sum = checksum(entries, salt, number);
        }
    }
    for bytes in [input, &sealed] {
        std::fs::write(&file, bytes).unwrap();
        let Ok(Some(mut run)) = Run::open(file.path()) else { continue };
        let all: Result<Vec<_>> = (0..run.header.entries).map(|at| run.entry(at)).collect();
        assert_eq!(all.is_ok(), run.verify().is_ok());
        let hashes = all.iter().flatten().step_by(37).map(|entry| (entry >> 32) as u32);
        for hash in hashes.flat_map(|hash| [hash, hash ^ 1]).chain([0, u32::MAX]) {
            let Ok(found) = run.find(hash, 0) else { continue };
            found.clone().for_each(|position| drop(run.offset(position)));
            if let Some(all) = all.as_ref().ok().filter(|all| all.is_sorted()) {
                let first = |hash| all.partition_point(|entry| entry >> 32 < hash) as u64;
                assert_eq!(found, first(hash.into())..first(u64::from(hash) + 1));
            }
        }
    }
}

//! Sorted runs of keys and totals in temporary files, and their merge.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;
use std::{env, iter};

use crate::error::{Error, ErrorKind, Result};

/// This many runs of one size become one, which bounds the open files and their buffers.
const MAX_FAN_IN: usize = 32;
const BUFFER_BYTES: usize = 32 << 10;

/// Keys and their totals, by ascending key.
pub(super) type Entries<V> = Box<dyn Iterator<Item = Result<(Vec<u8>, V)>> + Send + Sync>;

/// A value that can be added to another in any order, and written out.
pub(super) trait Total: Default + Send + Sync + 'static {
    /// Gives the bytes that this allocated.
    fn add(&mut self, other: Self) -> usize;

    /// Some part of it, which is read only to bring it into the cache.
    fn any_word(&self) -> u64;

    fn write(&self, out: &mut impl Write) -> io::Result<()>;

    fn read(input: &mut impl Read) -> io::Result<Self>;
}

pub(super) struct Runs<V> {
    /// Each with the number of merges behind it, which falls toward the end.
    files: Vec<(u32, File)>,
    memory: usize,
    longest_key: usize,
    total: PhantomData<V>,
}

impl<V: Total> Runs<V> {
    /// A merge holds a key of each run, and they are to fit in `memory`.
    pub(super) fn new(memory: usize) -> Self {
        Self { files: Vec::new(), memory, longest_key: 0, total: PhantomData }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn push(&mut self, entries: Entries<V>) -> Result<()> {
        let file = self.write(entries)?;
        self.files.push((0, file));
        while let Some(first) = self.files.len().checked_sub(self.fan_in())
            && self.files[first].0 <= self.files[self.files.len() - 1].0
        {
            self.merge_from(first)?;
        }
        Ok(())
    }

    pub(super) fn merge(mut self) -> Result<Entries<V>> {
        while self.files.len() > self.fitting_keys() {
            self.merge_from(self.files.len() - self.fan_in())?;
        }
        merge(self.files)
    }

    fn fitting_keys(&self) -> usize {
        (self.memory / self.longest_key.max(1)).max(2)
    }

    fn fan_in(&self) -> usize {
        self.fitting_keys().min(MAX_FAN_IN)
    }

    /// Makes one run of those from this one on.
    fn merge_from(&mut self, first: usize) -> Result<()> {
        let level = self.files[first].0;
        let entries = merge(self.files.split_off(first))?;
        let file = self.write(entries)?;
        self.files.push((level + 1, file));
        Ok(())
    }

    fn write(&mut self, entries: Entries<V>) -> Result<File> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().map_err(failed)?);
        for entry in entries {
            let (key, total) = entry?;
            self.longest_key = self.longest_key.max(key.len());
            write_numbers(&mut out, &[key.len() as u64])
                .and_then(|()| out.write_all(&key))
                .and_then(|()| total.write(&mut out))
                .map_err(failed)?;
        }
        let mut file = out.into_inner().map_err(|error| failed(error.into_error()))?;
        file.rewind().map_err(failed)?;
        Ok(file)
    }
}

pub(super) fn read_number(input: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
}

pub(super) fn write_numbers(out: &mut impl Write, numbers: &[u64]) -> io::Result<()> {
    numbers.iter().try_for_each(|number| out.write_all(&number.to_ne_bytes()))
}

fn merge<V: Total>(files: Vec<(u32, File)>) -> Result<Entries<V>> {
    let open = |(_, file)| BufReader::with_capacity(BUFFER_BYTES, file);
    let mut merge = Merge { runs: files.into_iter().map(open).collect(), heads: BinaryHeap::new() };
    (0..merge.runs.len()).try_for_each(|run| merge.read_key(run)).map_err(failed)?;
    Ok(Box::new(iter::from_fn(move || merge.next().map_err(failed).transpose())))
}

struct Merge {
    runs: Vec<BufReader<File>>,
    /// The next key of each run that has one. Its total is what the run holds next.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

impl Merge {
    fn next<V: Total>(&mut self) -> io::Result<Option<(Vec<u8>, V)>> {
        let Some(Reverse((key, run))) = self.heads.pop() else { return Ok(None) };
        let mut total = V::read(&mut self.runs[run])?;
        self.read_key(run)?;
        while let Some(Reverse((_, run))) =
            self.heads.peek_mut().filter(|head| head.0.0 == key).map(PeekMut::pop)
        {
            total.add(V::read(&mut self.runs[run])?);
            self.read_key(run)?;
        }
        Ok(Some((key, total)))
    }

    fn read_key(&mut self, run: usize) -> io::Result<()> {
        let input = &mut self.runs[run];
        if !input.fill_buf()?.is_empty() {
            let mut key = vec![0; read_number(input)? as usize];
            input.read_exact(&mut key)?;
            self.heads.push(Reverse((key, run)));
        }
        Ok(())
    }
}

pub(super) fn failed(cause: io::Error) -> Error {
    let message = format!("cannot use a temporary file for what outgrows the memory: {cause}");
    Error::new(ErrorKind::Io, message).at_path(env::temp_dir())
}

//! An external merge sort of keys and values, which combines the values of equal keys.
//!
//! A *run* is a temporary file of entries that ascend by key. Each entry is the key's length, the
//! key and the value. A new run has level 0. When enough runs have the same level, they are merged
//! into one run of the next level. The runs that are left at the end are merged as they are read.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::iter;
use std::marker::PhantomData;

use super::aggregate_value::AggregateValue;
use super::temp_file::{read_number, temp_file_error, write_numbers};
use crate::error::Result;
use crate::system::SortedMerge;

/// At most this many runs of one level are merged at a time, which bounds the open files and their
/// buffers.
const MAX_FAN_IN: usize = 32;
const BUFFER_BYTES: usize = 32 << 10;

/// Keys and their values, by ascending key.
pub(super) type SortedEntries<V> = Box<dyn Iterator<Item = Result<(Vec<u8>, V)>> + Send + Sync>;

/// The runs of one sort.
pub(super) struct SortedRuns<V> {
    /// The runs, oldest first. Their levels never rise toward the end.
    runs: Vec<RunFile>,
    /// The bytes that a merge may use for keys. A merge holds one key from each of its runs.
    memory: usize,
    longest_key_bytes: usize,
    value_type: PhantomData<V>,
}

struct RunFile {
    /// This is 0 for a run that was written from memory. For a merged run, it is one more than the
    /// level of its oldest input.
    level: u32,
    /// The file, positioned at its start.
    file: File,
}

impl<V: AggregateValue> SortedRuns<V> {
    pub(super) fn new(memory: usize) -> Self {
        Self { runs: Vec::new(), memory, longest_key_bytes: 0, value_type: PhantomData }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Writes the entries as a new run. Then, for as long as the newest [`fan_in`](Self::fan_in)
    /// runs have the same level, it merges them.
    pub(super) fn push(&mut self, entries: SortedEntries<V>) -> Result<()> {
        self.write_run(entries, 0)?;
        while let Some(first) = self.runs.len().checked_sub(self.fan_in())
            && self.runs[first].level <= self.runs[self.runs.len() - 1].level
        {
            self.merge_from(first)?;
        }
        Ok(())
    }

    /// Returns each key once, with its values from all runs combined.
    pub(super) fn into_sorted(mut self) -> Result<SortedEntries<V>> {
        while self.runs.len() > self.max_keys_in_memory() {
            self.merge_from(self.runs.len() - self.fan_in())?;
        }
        merge(self.runs)
    }

    /// How many runs one merge can read within `memory`. A merge needs two, even if they exceed it.
    fn max_keys_in_memory(&self) -> usize {
        (self.memory / self.longest_key_bytes.max(1)).max(2)
    }

    /// How many runs are merged at a time.
    fn fan_in(&self) -> usize {
        self.max_keys_in_memory().min(MAX_FAN_IN)
    }

    /// Replaces the runs from the index `first` on with one run.
    fn merge_from(&mut self, first: usize) -> Result<()> {
        let level = self.runs[first].level + 1;
        let entries = merge(self.runs.split_off(first))?;
        self.write_run(entries, level)
    }

    fn write_run(&mut self, entries: SortedEntries<V>, level: u32) -> Result<()> {
        let file = tempfile::tempfile().map_err(temp_file_error)?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
        for entry in entries {
            let (key, value) = entry?;
            self.longest_key_bytes = self.longest_key_bytes.max(key.len());
            write_entry(&mut out, &key, &value).map_err(temp_file_error)?;
        }
        let mut file = out.into_inner().map_err(|error| temp_file_error(error.into_error()))?;
        file.rewind().map_err(temp_file_error)?;
        self.runs.push(RunFile { level, file });
        Ok(())
    }
}

/// Merges the runs as they are read, and combines the values of equal keys.
fn merge<V: AggregateValue>(runs: Vec<RunFile>) -> Result<SortedEntries<V>> {
    let mut merged = SortedMerge::new(runs.into_iter().map(|run| {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, run.file);
        iter::from_fn(move || read_entry::<V>(&mut input).map_err(temp_file_error).transpose())
    }))?;
    let mut next_entry = move || {
        let Some((key, mut value)) = merged.next().transpose()? else { return Ok(None) };
        while merged.peek_key() == Some(&key)
            && let Some((_, other)) = merged.next().transpose()?
        {
            value.combine(other);
        }
        Ok(Some((key, value)))
    };
    Ok(Box::new(iter::from_fn(move || next_entry().transpose())))
}

fn write_entry(out: &mut impl Write, key: &[u8], value: &impl AggregateValue) -> io::Result<()> {
    write_numbers(out, &[key.len() as u64])?;
    out.write_all(key)?;
    value.write(out)
}

/// Returns `None` at the end of the run.
fn read_entry<V: AggregateValue>(input: &mut BufReader<File>) -> io::Result<Option<(Vec<u8>, V)>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut key = vec![0; read_number(input)? as usize];
    input.read_exact(&mut key)?;
    Ok(Some((key, V::read(input)?)))
}

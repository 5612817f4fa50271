//! The manifest of a saved copy: which records of one topic the copy holds. `docs/formats.md`
//! describes the file.
//!
//! The manifest is replaced atomically, after the bytes that it lists are on the disk. Bytes and
//! files that it does not list are no part of the copy.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs, io};

use super::segment_writer::WrittenSegment;
use crate::bounds::Bounds;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};

const HEADING: &str = "kseek copy ";
const VERSION: &str = "1";

/// An empty file in each partition's directory of a copy. It tells the directory from a broker's,
/// and keeps it from being read as a whole log if the manifest is lost.
pub(crate) const COPY_MARK: &str = "kseek-copy";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Manifest {
    /// A random number, which tells this copy from other copies of the same topic.
    pub(crate) id: u64,
    /// The id of the cluster that the copy was made from, escaped so that it fits on one line.
    pub(crate) cluster_id: Option<String>,
    pub(crate) topic_id: Option<[u8; 16]>,
    /// How many partitions the topic has, including those that were not saved.
    pub(crate) partition_count: i64,
    pub(crate) since: Option<i64>,
    pub(crate) until: Option<i64>,
    /// The names of the filters that the saved records passed.
    pub(crate) filters: BTreeSet<String>,
    /// Whether the log cleaner had removed records at offsets that were saved.
    pub(crate) is_compacted: bool,
    /// Whether a registry has been asked for the schemas of all the saved records.
    pub(crate) has_schemas: bool,
    pub(crate) partitions: BTreeMap<i32, SavedPartition>,
    /// Where the next run resumes. It lacks the partitions of which nothing has been read.
    pub(crate) checkpoint: Checkpoint,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SavedPartition {
    /// The offsets that have been read for the copy.
    pub(crate) offsets: Range<i64>,
    /// From the log's start when the partition was first saved, to its last stable offset when the
    /// copy was last added to.
    pub(crate) log: Range<i64>,
    /// Whether a key may have moved past the end of `log`. That is so from when a run meets a gap
    /// until the log's end has been asked for again.
    pub(crate) is_unfinished: bool,
    /// The log's high watermark, if an open transaction held the stable offset back. Otherwise 0.
    pub(crate) unstable_end: i64,
    /// No record at or after this offset has been left out by the copy's times or filters.
    pub(crate) filtered_end: i64,
    /// Where the latest run that met a gap resumed. The gap may have held a tombstone for any record
    /// below this offset. It is 0 if only the first run met gaps.
    pub(crate) stale_end: i64,
    pub(crate) segments: Vec<WrittenSegment>,
    /// The parts of `offsets` whose records could not be saved.
    pub(crate) omitted: Vec<Range<i64>>,
    /// By producer id, the transactions whose markers a later run may still save.
    pub(crate) awaiting_marker: BTreeMap<i64, UnmarkedTransaction>,
    /// The transactions whose markers the log lost before they could be saved, by producer id and
    /// first offset.
    pub(crate) lost_marker: BTreeMap<(i64, i64), UnmarkedTransaction>,
}

/// A transaction that has records in the copy, but no marker there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UnmarkedTransaction {
    pub(crate) first_offset: i64,
    pub(crate) last_offset: i64,
    pub(crate) is_aborted: bool,
}

impl Manifest {
    pub(crate) fn path(directory: &Path, topic: &str) -> PathBuf {
        directory.join(format!("{topic}.manifest"))
    }

    /// The file beside the manifest that holds the schemas of the topic's records.
    pub(crate) fn schemas_path(directory: &Path, topic: &str) -> PathBuf {
        directory.join(format!("{topic}.schemas"))
    }

    /// Returns `None` if there is no such file.
    pub(crate) fn load(path: &Path) -> Result<Option<Self>> {
        use io::ErrorKind::{InvalidFilename, NotFound};
        match fs::read_to_string(path) {
            Ok(text) => text.parse().map(Some).map_err(|error: Error| error.at_path(path)),
            Err(cause) if matches!(cause.kind(), NotFound | InvalidFilename) => Ok(None),
            Err(cause) => {
                Err(Error::new(ErrorKind::Io, cause.to_string()).at_path(path).caused_by(cause))
            }
        }
    }

    /// Whether the copy holds only some of the records at its offsets.
    pub(crate) fn is_selective(&self) -> bool {
        !self.filters.is_empty() || self.since.or(self.until).is_some()
    }

    /// Applies one line. `partition` is that of the latest `partition` line. Returns `None` if the
    /// line is malformed.
    fn parse_line(&mut self, line: &str, partition: &mut Option<i32>) -> Option<()> {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match word {
            "id" => self.id = u64::from_str_radix(rest, 16).ok()?,
            "cluster" => self.cluster_id = Some(rest.into()),
            "topic-id" => self.topic_id = Some(u128::from_str_radix(rest, 16).ok()?.to_be_bytes()),
            "partitions" => self.partition_count = rest.parse::<u32>().ok()?.into(),
            "since" => self.since = Some(rest.parse().ok()?),
            "until" => self.until = Some(rest.parse().ok()?),
            "filter" => _ = self.filters.insert(rest.into()),
            "compacted" => self.is_compacted = true,
            "schemas" => self.has_schemas = true,
            "partition" => {
                let number = rest.parse().ok().filter(|&it| it >= 0 && Some(it) > *partition)?;
                self.partitions.insert(*partition.insert(number), SavedPartition::default());
            }
            _ => self.partitions.get_mut(partition.as_ref()?)?.parse_line(word, rest)?,
        }
        Some(())
    }
}

impl SavedPartition {
    /// Takes the source's current bounds. Every key that the log cleaner has moved so far is below
    /// their last stable offset.
    pub(crate) fn update_log_end(&mut self, log: &Bounds) {
        self.log.end = self.log.end.max(log.stable_end).max(log.true_end);
        self.unstable_end = if log.stable_end < log.end { log.end } else { 0 };
        self.is_unfinished = false;
        // The source may be a copy too.
        self.stale_end = self.stale_end.max(log.stale_end);
    }

    /// Records that the copy may lack the records at these offsets.
    pub(crate) fn omit(&mut self, offsets: Range<i64>) {
        if offsets.is_empty() {
            return;
        }
        let touches = |it: &&mut Range<i64>| it.start <= offsets.end && offsets.start <= it.end;
        match self.omitted.iter_mut().find(touches) {
            Some(known) => *known = known.start.min(offsets.start)..known.end.max(offsets.end),
            None => self.omitted.push(offsets),
        }
    }

    /// The transaction without a marker to which the producer's batch at `offset` belongs, if any.
    pub(super) fn unmarked(&self, producer_id: i64, offset: i64) -> Option<UnmarkedTransaction> {
        let lost = self.lost_marker.range((producer_id, i64::MIN)..=(producer_id, offset));
        let candidates = lost.map(|(_, it)| it).rev().take(1);
        let mut candidates = candidates.chain(self.awaiting_marker.get(&producer_id));
        candidates.find(|it| (it.first_offset..=it.last_offset).contains(&offset)).copied()
    }

    fn parse_line(&mut self, word: &str, rest: &str) -> Option<()> {
        match word {
            "offsets" => self.offsets = parse_range(rest)?,
            "log" => self.log = parse_range(rest)?,
            "unfinished" => self.is_unfinished = true,
            "unstable-end" => [self.unstable_end] = parse_offsets(rest)?,
            "filtered-end" => [self.filtered_end] = parse_offsets(rest)?,
            "stale-end" => [self.stale_end] = parse_offsets(rest)?,
            "omitted" => self.omitted.push(parse_range(rest)?),
            "segment" => {
                let (numbers, max_timestamp) = rest.rsplit_once(' ')?;
                let [base_offset, bytes] = parse_offsets(numbers)?;
                if self.segments.last().is_some_and(|last| last.base_offset >= base_offset) {
                    return None;
                }
                let max_timestamp = max_timestamp.parse().ok()?;
                let bytes = bytes.unsigned_abs();
                self.segments.push(WrittenSegment { base_offset, bytes, max_timestamp });
            }
            "awaiting-marker" => {
                let (producer_id, transaction) = UnmarkedTransaction::parse(rest)?;
                self.awaiting_marker.insert(producer_id, transaction);
            }
            "lost-marker" => {
                let (producer_id, transaction) = UnmarkedTransaction::parse(rest)?;
                self.lost_marker.insert((producer_id, transaction.first_offset), transaction);
            }
            _ => return None,
        }
        Some(())
    }
}

impl UnmarkedTransaction {
    /// Parses a producer's id and its transaction.
    fn parse(text: &str) -> Option<(i64, Self)> {
        let (numbers, outcome) = text.rsplit_once(' ')?;
        let [producer_id, first_offset, last_offset] = parse_offsets(numbers)?;
        let is_aborted = match outcome {
            "aborted" => true,
            "committed" => false,
            _ => return None,
        };
        Some((producer_id, Self { first_offset, last_offset, is_aborted }))
    }
}

impl FromStr for Manifest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |cause: &str| Error::new(ErrorKind::Corrupt, format!("bad manifest: {cause}"));
        let (own, checkpoint) = text.split_once("\n\n").unwrap_or((text, ""));
        let mut lines = own.split('\n');
        match lines.next().and_then(|line| line.strip_prefix(HEADING)) {
            Some(VERSION) => {}
            Some(version) => {
                let message = format!("a copy of version {version} needs a newer kseek");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            None => return Err(bad(&format!("it does not start with `{}`", HEADING.trim_end()))),
        }
        // The checkpoint ends in a count of its lines, so it also shows that the file is whole.
        let checkpoint = checkpoint.parse().map_err(|error: Error| bad(error.message()))?;
        let mut manifest = Self { checkpoint, ..Self::default() };
        let mut partition = None;
        for (line, number) in lines.zip(2..) {
            let parsed = manifest.parse_line(line.trim_start(), &mut partition);
            parsed.ok_or_else(|| bad(&format!("line {number} is malformed")))?;
        }
        Ok(manifest)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}{VERSION}\nid {:016x}", self.id)?;
        if let Some(id) = &self.cluster_id {
            writeln!(f, "cluster {id}")?;
        }
        if let Some(id) = self.topic_id {
            writeln!(f, "topic-id {:032x}", u128::from_be_bytes(id))?;
        }
        writeln!(f, "partitions {}", self.partition_count)?;
        for (word, time_ms) in [("since", self.since), ("until", self.until)] {
            if let Some(time_ms) = time_ms {
                writeln!(f, "{word} {time_ms}")?;
            }
        }
        for name in &self.filters {
            writeln!(f, "filter {name}")?;
        }
        for (word, is_set) in [("compacted", self.is_compacted), ("schemas", self.has_schemas)] {
            if is_set {
                writeln!(f, "{word}")?;
            }
        }
        for (number, partition) in &self.partitions {
            write!(f, "partition {number}\n{partition}")?;
        }
        write!(f, "\n{}", self.checkpoint)
    }
}

impl fmt::Display for SavedPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let omitted = self.omitted.iter().map(|offsets| ("omitted", offsets));
        for (word, Range { start, end }) in
            [("offsets", &self.offsets), ("log", &self.log)].into_iter().chain(omitted)
        {
            writeln!(f, "  {word} {start} {end}")?;
        }
        if self.is_unfinished {
            writeln!(f, "  unfinished")?;
        }
        for (word, end) in [
            ("unstable-end", self.unstable_end),
            ("filtered-end", self.filtered_end),
            ("stale-end", self.stale_end),
        ] {
            if end > 0 {
                writeln!(f, "  {word} {end}")?;
            }
        }
        for WrittenSegment { base_offset, bytes, max_timestamp } in &self.segments {
            writeln!(f, "  segment {base_offset} {bytes} {max_timestamp}")?;
        }
        for (producer_id, transaction) in &self.awaiting_marker {
            writeln!(f, "  awaiting-marker {producer_id} {transaction}")?;
        }
        for ((producer_id, _), transaction) in &self.lost_marker {
            writeln!(f, "  lost-marker {producer_id} {transaction}")?;
        }
        Ok(())
    }
}

impl fmt::Display for UnmarkedTransaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.is_aborted { "aborted" } else { "committed" };
        write!(f, "{} {} {outcome}", self.first_offset, self.last_offset)
    }
}

fn parse_range(text: &str) -> Option<Range<i64>> {
    let [start, end] = parse_offsets(text)?;
    (start <= end).then_some(start..end)
}

/// Parses exactly `N` numbers, none of them negative.
fn parse_offsets<const N: usize>(text: &str) -> Option<[i64; N]> {
    let offset = |word: &str| word.parse().ok().filter(|&it| it >= 0);
    text.split(' ').map(offset).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Parses any text, and checks that what parses is written and read back unchanged.
#[cfg(any(test, fuzzing))]
#[cfg_attr(test, allow(unreachable_pub))]
pub fn fuzz(text: &str) {
    if let Ok(manifest) = text.parse::<Manifest>() {
        assert_eq!(manifest.to_string().parse::<Manifest>().unwrap(), manifest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> String {
        fs::read_to_string("fuzz/inputs/manifest/every-line").unwrap()
    }

    #[test]
    fn a_manifest_is_written_as_it_was_read() {
        let sample = sample();
        assert_eq!(sample.parse::<Manifest>().unwrap().to_string(), sample);
    }

    #[test]
    fn a_manifest_that_is_cut_short_is_refused() {
        let sample = sample();
        for length in 0..sample.trim_end().len() {
            assert!(sample[..length].parse::<Manifest>().is_err(), "{length}");
        }
    }

    #[test]
    fn a_changed_byte_is_refused_or_round_trips() {
        let sample = sample();
        for at in 0..sample.len() {
            for byte in [" ", "\n", "\r", "-", "9", ""] {
                fuzz(&[&sample[..at], byte, &sample[at + 1..]].concat());
            }
        }
    }
}

//! Fuzzes the log directory reader. Each case writes a partition, damages its files, runs a query,
//! and compares the answer with a model of what was written.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use arbitrary::Arbitrary;
use kseek::logdir::LogDir;
use kseek::{Error, ErrorKind, Filter, Isolation, Query};

use crate::encode::{CONTROL, Rec, V2};
use crate::{compress, disk, owned};

/// One fuzz input: the steps that write a partition, the damage to its files, and a query.
#[derive(Arbitrary, Debug)]
pub struct Case {
    query: QuerySpec,
    damage: Damage,
    steps: Vec<Step>,
}

/// The options of a query.
#[derive(Arbitrary, Debug)]
struct QuerySpec {
    is_backward: bool,
    is_committed: bool,
    key: Option<u8>,
    since: Option<u8>,
    start: u8,
    length: Option<u8>,
    limit: Option<u8>,
    fetch_size: u8,
}

/// One write to the partition: a batch, a transaction marker, or a new segment. There are two
/// transactional producers, so a `bool` identifies one.
#[derive(Arbitrary, Debug)]
enum Step {
    Append { gap: u8, records: u8, time: u8, producer: Option<bool>, is_compressed: bool },
    End { producer: bool, commits: bool },
    Roll,
}

/// Which files are damaged, which determines how much of the answer must be right.
#[derive(Arbitrary, Debug)]
enum Damage {
    /// At most one offset index, one time index and one snapshot are damaged. The answer must still
    /// be right.
    Hints([Option<(u8, FileDamage)>; 3]),
    /// One byte of a batch, outside its base offset, is changed. The answer must be right, or a
    /// correct prefix followed by an error.
    Batch { batch: u8, at: u8, mask: u8 },
    /// Any files are damaged, so the result may look like another valid log. The answer must still
    /// hold only values that were written.
    Any([(u8, FileDamage); 3]),
}

/// One change to one file.
#[derive(Arbitrary, Debug)]
enum FileDamage {
    Flip { at: u16, mask: u8 },
    Truncate(u16),
    Pad(u8),
    Remove,
}

/// The partition as it is written, and what a reader should see of it.
#[derive(Default)]
struct Model {
    segments: Vec<Vec<V2>>,
    /// The next offset to write.
    next: i64,
    records: Vec<Rec>,
    /// The offsets in each open transaction, by producer id.
    open: BTreeMap<i64, Vec<i64>>,
    aborted: BTreeSet<i64>,
}

impl Case {
    pub fn check(&self) {
        let mut model = Model { segments: vec![Vec::new()], ..Model::default() };
        self.steps.iter().take(48).for_each(|step| model.take(step));
        if let Damage::Batch { .. } = self.damage {
            // Damage can hide the start of an open transaction, as if it had never begun.
            for producer in [false, true] {
                model.take(&Step::End { producer, commits: true });
            }
        }
        let root = tempfile::tempdir().unwrap();
        let partition = root.path().join("t-0");
        disk::write(&partition, &model.segments);
        self.damage.apply(&partition, &model);

        let (found, error) = self.query.run(root.path());
        let expected = self.query.answer(&model);
        match (&self.damage, error) {
            (Damage::Any(_), _) => {
                let is_real = |it: &Rec| model.records.iter().any(|real| real.value == it.value);
                assert!(found.iter().all(is_real));
            }
            (_, None) => assert_eq!(found, expected),
            (Damage::Batch { .. }, Some(error)) => {
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
                assert!(expected.starts_with(&found), "{found:?}, then {error}");
            }
            (Damage::Hints(_), Some(error)) => panic!("{error}"),
        }
    }
}

impl QuerySpec {
    /// Runs the query with kseek, and returns the records found and the error that ended the scan,
    /// if any.
    fn run(&self, root: &Path) -> (Vec<Rec>, Option<Error>) {
        let mut query = if self.is_backward { Query::backward() } else { Query::forward() };
        query = query.start(i64::from(self.start)).threads(0);
        query = query.fetch_size(1 + 4 * usize::from(self.fetch_size));
        if !self.is_committed {
            query = query.isolation(Isolation::ReadUncommitted);
        }
        if let Some(key) = self.key {
            query = query.filter(Filter::key([key % 4]));
        }
        if let Some(time) = self.since {
            query = query.since(time_ms(time, 0));
        }
        if self.length.is_some() {
            query = query.end(self.end());
        }
        if let Some(limit) = self.limit {
            query = query.limit(limit.into());
        }
        let mut found = Vec::new();
        let end = LogDir::open([root]).and_then(|dir| dir.topic("t")).and_then(|topic| {
            topic.scan(query).try_for_each(|it| it.map(|it| found.push(owned(it.view()))))
        });
        (found, end.err())
    }

    /// Computes the expected records from the model.
    fn answer(&self, model: &Model) -> Vec<Rec> {
        let stable_end = model.open.values().map(|offsets| offsets[0]).min().unwrap_or(model.next);
        let is_committed = |offset| offset < stable_end && !model.aborted.contains(&offset);
        let matches = |record: &&Rec| {
            (i64::from(self.start)..self.end()).contains(&record.offset)
                && (!self.is_committed || is_committed(record.offset))
                && self.key.is_none_or(|key| record.key.as_deref() == Some(&[key % 4]))
                && self.since.is_none_or(|time| record.timestamp >= time_ms(time, 0))
        };
        let mut answer: Vec<_> = model.records.iter().filter(matches).cloned().collect();
        if self.is_backward {
            answer.reverse();
        }
        answer.truncate(self.limit.map_or(usize::MAX, usize::from));
        answer
    }

    fn end(&self) -> i64 {
        self.length.map_or(i64::MAX, |length| i64::from(self.start) + i64::from(length))
    }
}

impl Model {
    /// Applies one step to the model.
    fn take(&mut self, step: &Step) {
        let segment = self.segments.last_mut().unwrap();
        let batch = match *step {
            Step::Roll if segment.is_empty() => return,
            Step::Roll => return self.segments.push(Vec::new()),
            Step::Append { gap, records, time, producer, is_compressed } => {
                let first = self.next + i64::from(gap.saturating_sub(250));
                let offsets = first..=first + i64::from(records % 4);
                let record = |at| Rec::new(at, time_ms(time, at), [at as u8 % 4], at.to_be_bytes());
                let mut batch = V2::new(offsets.clone().map(record).collect());
                if is_compressed {
                    batch.compression = compress::SNAPPY_RAW;
                }
                if let Some(producer) = producer.map(i64::from) {
                    self.open.entry(producer).or_default().extend(offsets);
                    batch = batch.in_transaction(producer);
                }
                batch
            }
            Step::End { producer, commits } => {
                let offsets = self.open.remove(&producer.into()).unwrap_or_default();
                self.aborted.extend(offsets.into_iter().filter(|_| !commits));
                V2::marker(self.next, time_ms(0, self.next), producer.into(), commits)
            }
        };
        if batch.flags & CONTROL == 0 {
            self.records.extend(batch.records.clone());
        }
        self.next = batch.last_offset + 1;
        segment.push(batch);
    }
}

/// Returns a timestamp that no other batch has, so that one flipped byte cannot turn an index entry
/// into a valid entry for another batch.
fn time_ms(time: u8, offset: i64) -> i64 {
    1_700_000_000_000 + 1000 * i64::from(time) + offset
}

impl Damage {
    fn apply(&self, partition: &Path, model: &Model) {
        match self {
            Self::Hints(damages) => {
                for (suffix, damage) in ["index", "timeindex", "snapshot"].iter().zip(damages) {
                    if let Some((choice, damage)) = damage {
                        damage.apply(&files(partition, suffix), *choice);
                    }
                }
            }
            Self::Batch { batch, at, mask } => {
                let mut positions = Vec::new();
                for (segment, batches) in model.segments.iter().enumerate() {
                    let mut position = 0;
                    for size in batches.iter().map(|batch| batch.encode().len()) {
                        positions.push((segment, position + 8 + usize::from(*at) % (size - 8)));
                        position += size;
                    }
                }
                let (segment, at) = positions[usize::from(*batch) % positions.len()];
                FileDamage::Flip { at: at as u16, mask: *mask }
                    .apply(&files(partition, "log"), segment as u8);
            }
            Self::Any(damages) => {
                damages
                    .iter()
                    .for_each(|(choice, damage)| damage.apply(&files(partition, ""), *choice));
            }
        }
    }
}

impl FileDamage {
    /// Applies the change to the file that `choice` selects, if there is any file.
    fn apply(&self, files: &[PathBuf], choice: u8) {
        let Some(path) = files.get(usize::from(choice) % files.len().max(1)) else { return };
        let mut bytes = fs::read(path).unwrap();
        let size = bytes.len();
        match *self {
            Self::Flip { .. } | Self::Truncate(_) if size == 0 => {}
            Self::Flip { at, mask } => bytes[usize::from(at) % size] ^= mask,
            Self::Truncate(at) => bytes.truncate(usize::from(at) % size),
            Self::Pad(zeros) => bytes.resize(size + usize::from(zeros), 0),
            Self::Remove => return fs::remove_file(path).unwrap(),
        }
        fs::write(path, bytes).unwrap();
    }
}

/// Returns the partition's files with this extension, or all of them if `suffix` is empty, sorted
/// by name.
fn files(partition: &Path, suffix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(partition).unwrap().map(|entry| entry.unwrap().path());
    let chosen = all.filter(|path| suffix.is_empty() || path.extension().unwrap() == suffix);
    BTreeSet::from_iter(chosen).into_iter().collect()
}

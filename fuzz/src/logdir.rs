//! The reader of log directories against what was written there, before it was damaged.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use arbitrary::Arbitrary;
use kseek::logdir::LogDir;
use kseek::{Error, ErrorKind, Filter, Isolation, Query};

use crate::encode::{CONTROL, Rec, V2};
use crate::{compress, disk, owned};

#[derive(Arbitrary, Debug)]
pub struct Case {
    question: Question,
    damage: Damage,
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
struct Question {
    is_backward: bool,
    is_committed: bool,
    key: Option<u8>,
    since: Option<u8>,
    start: u8,
    length: Option<u8>,
    limit: Option<u8>,
    fetch_size: u8,
}

#[derive(Arbitrary, Debug)]
enum Step {
    Append { gap: u8, records: u8, time: u8, producer: Option<bool>, is_compressed: bool },
    End { producer: bool, commits: bool },
    Roll,
}

#[derive(Arbitrary, Debug)]
enum Damage {
    /// To indexes and snapshots, once each at most. The answer is still right.
    Hints([Option<(u8, Harm)>; 3]),
    /// To one byte of a batch, other than its offset. The answer is right as far as it goes.
    Batch { batch: u8, at: u8, mask: u8 },
    /// To anything, which may look like another log. Yet no record is made up.
    Any([(u8, Harm); 3]),
}

#[derive(Arbitrary, Debug)]
enum Harm {
    Flip { at: u16, mask: u8 },
    Truncate(u16),
    Pad(u8),
    Remove,
}

/// A log as it is being written, and what a reader should see of it.
#[derive(Default)]
struct Model {
    segments: Vec<Vec<V2>>,
    next: i64,
    records: Vec<Rec>,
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

        let (found, error) = self.question.ask(root.path());
        let expected = self.question.answer(&model);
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

impl Question {
    fn ask(&self, root: &Path) -> (Vec<Rec>, Option<Error>) {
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

/// No two batches share a time, so one flipped byte cannot make an index entry that fits another.
fn time_ms(time: u8, offset: i64) -> i64 {
    1_700_000_000_000 + 1000 * i64::from(time) + offset
}

impl Damage {
    fn apply(&self, partition: &Path, model: &Model) {
        match self {
            Self::Hints(harms) => {
                for (suffix, harm) in ["index", "timeindex", "snapshot"].iter().zip(harms) {
                    if let Some((choice, harm)) = harm {
                        harm.apply(&files(partition, suffix), *choice);
                    }
                }
            }
            Self::Batch { batch, at, mask } => {
                let mut places = Vec::new();
                for (segment, batches) in model.segments.iter().enumerate() {
                    let mut position = 0;
                    for size in batches.iter().map(|batch| batch.encode().len()) {
                        places.push((segment, position + 8 + usize::from(*at) % (size - 8)));
                        position += size;
                    }
                }
                let (segment, at) = places[usize::from(*batch) % places.len()];
                Harm::Flip { at: at as u16, mask: *mask }
                    .apply(&files(partition, "log"), segment as u8);
            }
            Self::Any(harms) => {
                harms.iter().for_each(|(choice, harm)| harm.apply(&files(partition, ""), *choice));
            }
        }
    }
}

impl Harm {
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

/// Those with this suffix, or with any if it is empty.
fn files(partition: &Path, suffix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(partition).unwrap().map(|entry| entry.unwrap().path());
    let chosen = all.filter(|path| suffix.is_empty() || path.extension().unwrap() == suffix);
    BTreeSet::from_iter(chosen).into_iter().collect()
}

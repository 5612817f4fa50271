//! Where a scan stopped, in a form that outlives the process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, process};

use crate::batch_id::BatchId;
use crate::error::{Error, ErrorKind, Result};
use crate::record::Record;

const HEADING: &str = "kseek checkpoint ";
const VERSION: &str = "2";

/// The older format, whose lines do not identify a batch. It is still read.
const FIRST_VERSION: &str = "1";

/// The offset at which a later scan resumes each partition, so that no record is missed or
/// repeated.
///
/// Get one from [`Summary::checkpoint`](crate::Summary::checkpoint), and pass it to
/// [`Query::resume`](crate::Query::resume). [`save`](Self::save) and [`load`](Self::load) keep it
/// in a file. To keep it elsewhere, use `Display` and `FromStr`, which write and read the same
/// text.
///
/// ```
/// use kseek::{Checkpoint, Query, logdir::LogDir};
///
/// # fn main() -> kseek::Result<()> {
/// let orders = LogDir::open(["testdata/demo"])?.topic("orders")?;
/// let mut scan = orders.scan(Query::forward());
/// let first: Vec<_> = scan.by_ref().take(100).collect();
/// let saved = scan.summary().checkpoint()?.to_string();
///
/// let rest = orders.scan(Query::forward().resume(&saved.parse::<Checkpoint>()?));
/// assert_eq!(first.len() + rest.count(), 368);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub(crate) points: BTreeMap<(Arc<str>, i32), ResumePoint>,
}

/// Where one partition resumes. The fields other than `next_offset` serve to detect that the log
/// has since been truncated or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ResumePoint {
    pub(crate) next_offset: i64,
    /// The leader epoch of the batch that holds `next_offset - 1`.
    pub(crate) leader_epoch: Option<i32>,
    pub(crate) topic_id: Option<[u8; 16]>,
    /// The batch that holds `next_offset - 1`. The epoch alone is not enough, since a broker that
    /// is restored from a backup can use an epoch twice.
    pub(crate) batch: Option<BatchId>,
}

impl Checkpoint {
    /// The offset at which a partition resumes, if it was in the scan.
    pub fn next_offset(&self, topic: &str, partition: i32) -> Option<i64> {
        self.points.get(&(topic.into(), partition)).map(|point| point.next_offset)
    }

    /// Moves the record's partition back, so that a scan which resumes here gives the record again.
    ///
    /// A checkpoint lies past every record that the scan has given. Call this for a record that
    /// your program could not handle.
    pub fn rewind_to(&mut self, record: &Record) {
        self.rewind(record.topic(), record.partition(), record.offset());
    }

    /// Moves a partition back to `offset`, and returns whether it lay past that.
    pub(crate) fn rewind(&mut self, topic: &str, partition: i32, offset: i64) -> bool {
        let point = self.points.get_mut(&(topic.into(), partition));
        let Some(point) = point.filter(|point| offset < point.next_offset) else { return false };
        point.next_offset = offset;
        // The batch and its epoch still apply only if the batch holds `offset - 1`.
        point.batch = point.batch.filter(|batch| batch.offset < offset);
        point.leader_epoch = point.batch.and(point.leader_epoch);
        true
    }

    /// Moves a partition forward to `offset`, unless it lies past that.
    pub(crate) fn skip(&mut self, topic: &Arc<str>, partition: i32, offset: i64) {
        let point = self.points.get_mut(&(topic.clone(), partition));
        if let Some(point) = point.filter(|point| point.next_offset < offset) {
            *point = ResumePoint { next_offset: offset, leader_epoch: None, batch: None, ..*point };
        }
    }

    /// Writes the checkpoint to a file. The file is replaced atomically, so a crash leaves either
    /// the old checkpoint or the new one.
    ///
    /// # Errors
    ///
    /// If it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let temporary = path.with_added_extension(format!("{}.tmp", process::id()));
        let write = || {
            let mut file = File::create(&temporary)?;
            file.write_all(self.to_string().as_bytes())?;
            file.sync_all()?;
            fs::rename(&temporary, path)?;
            // The new name is durable once the folder is, but not every system can sync a folder.
            let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
            _ = File::open(folder.unwrap_or(Path::new("."))).and_then(|it| it.sync_all());
            Ok(())
        };
        write().inspect_err(|_| drop(fs::remove_file(&temporary))).map_err(io_error("save", path))
    }

    /// Reads a file that [`save`](Self::save) wrote, in this release or an earlier one.
    ///
    /// # Errors
    ///
    /// If it cannot be read, or is not a whole checkpoint.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = fs::read_to_string(path).map_err(io_error("load", path))?;
        text.parse().map_err(|error: Error| error.at_path(path))
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}{VERSION}")?;
        for ((topic, partition), point) in &self.points {
            let epoch = point.leader_epoch.map_or("-".into(), |epoch| epoch.to_string());
            let id = point.topic_id.map(|id| format!("{:032x}", u128::from_be_bytes(id)));
            let id = id.as_deref().unwrap_or("-");
            let offset = point.next_offset;
            let batch = point.batch.map_or("-".into(), |batch| {
                format!(
                    "{}:{}:{}:{:08x}",
                    batch.offset, batch.last_offset, batch.records, batch.crc
                )
            });
            writeln!(f, "{partition} {offset} {epoch} {id} {batch} {topic}")?;
        }
        writeln!(f, "end {}", self.points.len())
    }
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |cause: String| Error::new(ErrorKind::Config, format!("bad checkpoint: {cause}"));
        let mut lines = text.trim_start_matches('\u{feff}').trim_end().lines();
        let has_batches = match lines.next().and_then(|line| line.strip_prefix(HEADING)) {
            Some(VERSION) => true,
            Some(FIRST_VERSION) => false,
            Some(version) => return Err(bad(format!("version {version} needs a newer kseek"))),
            None => return Err(bad(format!("it does not start with `{}`", HEADING.trim_end()))),
        };
        let count = lines.next_back().and_then(|line| line.strip_prefix("end ")?.parse().ok());
        let points = lines.zip(2..).map(|(line, number)| {
            let batch = if has_batches { " batch" } else { "" };
            let form = format!("partition offset epoch topic-id{batch} topic");
            parse_line(line, has_batches)
                .ok_or_else(|| bad(format!("line {number} is not `{form}`")))
        });
        let points = points.collect::<Result<BTreeMap<_, _>>>()?;
        if count != Some(points.len()) {
            return Err(bad("some of its lines are missing".into()));
        }
        Ok(Self { points })
    }
}

fn parse_line(line: &str, has_batch: bool) -> Option<((Arc<str>, i32), ResumePoint)> {
    let mut words = line.splitn(5 + usize::from(has_batch), ' ');
    let partition = words.next()?.parse().ok()?;
    let next_offset = words.next()?.parse().ok().filter(|&offset| offset >= 0)?;
    let leader_epoch = match words.next()? {
        "-" => None,
        epoch => Some(epoch.parse().ok()?),
    };
    let topic_id = match words.next()? {
        "-" => None,
        id => Some(u128::from_str_radix(id, 16).ok()?.to_be_bytes()),
    };
    let batch = match if has_batch { words.next()? } else { "-" } {
        "-" => None,
        batch => Some(parse_batch(batch, leader_epoch)?),
    };
    Some((
        (words.next()?.into(), partition),
        ResumePoint { next_offset, leader_epoch, topic_id, batch },
    ))
}

fn parse_batch(text: &str, leader_epoch: Option<i32>) -> Option<BatchId> {
    let mut fields = text.splitn(4, ':');
    Some(BatchId {
        offset: fields.next()?.parse().ok()?,
        last_offset: fields.next()?.parse().ok()?,
        records: fields.next()?.parse().ok()?,
        crc: u32::from_str_radix(fields.next()?, 16).ok()?,
        leader_epoch,
    })
}

pub(crate) fn io_error(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| {
        let message = format!("cannot {verb} the checkpoint: {cause}");
        Error::new(ErrorKind::Io, message).at_path(path).caused_by(cause)
    }
}

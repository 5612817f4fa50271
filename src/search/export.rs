//! Reading a search's matches over many runs, each of which goes on where the last one ended.

use std::sync::Arc;

use super::error::{Error, Result};
use super::event::SearchEvent;
use super::matches::Matches;
use super::questions::Search;
use super::runner::QueryRunner;
use crate::blocking::Topic;
use crate::checkpoint::Checkpoint;
use crate::checkpoint_file::CheckpointFile;
use crate::doubt::{Doubt, DoubtKind};
use crate::error::{self, ErrorKind};
use crate::query::{Direction, Query};
use crate::summary::{PartitionSummary, Summary};

/// One run of an export that resumes. It comes from [`Search::export`].
///
/// Write the matches, call [`mark_written`](Self::mark_written) whenever all that were taken have
/// been written, and [`save`](Self::save) once they are durable. No record is then ever lost. The
/// next run repeats only what was written after the mark that was last saved.
///
/// ```
/// use kseek::CheckpointFile;
/// use kseek::search::{Search, Settings};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("orders.checkpoint");
/// let settings = Settings::builder().log_dir("testdata/demo").load()?;
/// let search = Search::builder(&settings, "orders").open()?;
/// let mut export = search.export(CheckpointFile::open(&path)?)?;
/// let mut matches = export.read();
/// for record in &mut matches {
///     println!("{}", record?.offset());
/// }
/// export.mark_written(&matches.summary());
/// export.save()?;
/// assert_eq!(export.read().count(), 0);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Export {
    pub(super) runner: Arc<QueryRunner>,
    query: Query,
    file: CheckpointFile,
    start_summary: Summary,
    /// Where the next run is to start, as of the last mark.
    written: Checkpoint,
    /// Why `written` lies before some records that have been written, if it does.
    doubt: Option<Doubt>,
}

impl Search {
    /// Starts a run of an export, which goes on where the checkpoint in `file` says.
    ///
    /// The query's start and `since` only say where the first run starts, and that is saved at once.
    /// A partition or a topic that a later run meets for the first time is read from its start.
    ///
    /// # Errors
    ///
    /// If the query goes backward, is a table or has an `until`, since a checkpoint cannot say what
    /// those have left out. If a log has been truncated or made again, or retention has deleted
    /// records that no run has read, which is only a warning in a lenient search. If the range is
    /// not certain, or the file cannot be written.
    pub fn export(&self, mut file: CheckpointFile) -> Result<Export> {
        let runner = &self.runner;
        let mut query = runner.scan_query(runner.query.direction)?;
        if query.direction == Direction::Backward || query.is_table || query.until.is_some() {
            return Err(Error::new("an export cannot go backward, be a table or end at a time"));
        }
        let since = query.since.take();
        let mut earlier = file.checkpoint().cloned();
        if let Some(earlier) = &mut earlier {
            if runner.is_lenient() {
                skip_deleted(runner, &query, earlier)?;
            }
            query = query.start_only_at(earlier);
        }
        // A scan for no records finds where each partition starts, and checks it against the log.
        let check = runner.scan_all(query.clone().limit(0), |_| Ok(()))?;
        let start_summary = check.summary().clone();
        check.certain()?;
        let mut start = start_summary.checkpoint()?;
        match (&earlier, since) {
            (Some(earlier), _) => check_new_partitions(runner, earlier, &start_summary)?,
            (None, Some(time_ms)) => skip_to_time(runner, &mut start, &start_summary, time_ms)?,
            (None, None) => {}
        }
        // Otherwise, if this run were killed, the next could find a later start.
        file.save(start.clone())?;
        let runner = runner.clone();
        Ok(Export { runner, query, file, start_summary, written: start, doubt: None })
    }
}

impl Export {
    /// Yields the matching records from the last mark on, oldest first.
    pub fn read(&self) -> Matches {
        Matches::new(&self.runner, self.unread())
    }

    /// The query for the records from the last mark on.
    pub(super) fn unread(&self) -> Query {
        self.query.clone().start_only_at(&self.written)
    }

    /// Like [`read`](Self::read), and then yields new records as they arrive.
    pub fn follow(&self) -> Matches {
        Matches::new(&self.runner, self.unread().follow())
    }

    /// The ranges that there were to read when the run began, with any doubts about them.
    pub fn start_summary(&self) -> &Summary {
        &self.start_summary
    }

    /// Records that every record which the matches have given has been written. `summary` is theirs
    /// as it is at that moment, which may be after an error. This does not write the file.
    ///
    /// Unless the search is lenient, the mark stays before any record that may have been left out,
    /// such as one that a filter could not judge.
    pub fn mark_written(&mut self, summary: &Summary) {
        let Ok(mut written) = summary.checkpoint() else { return };
        self.doubt = None;
        let is_passed_over = |doubt: &Doubt| {
            matches!(doubt.kind(), DoubtKind::Unjudged | DoubtKind::Unserved)
                && !self.runner.is_lenient()
        };
        for doubt in summary.doubts().filter(is_passed_over) {
            if written.rewind(doubt.topic(), doubt.partition(), doubt.offsets().start) {
                self.doubt.get_or_insert(doubt);
            }
        }
        self.written = written;
    }

    /// Writes the last mark to the file.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. If the mark has stayed before a record that may have been left
    /// out, it is saved, and the error is of kind [`Incomplete`](super::ErrorKind::Incomplete). The
    /// run should then end, since the next will repeat all that follows that record.
    pub fn save(&mut self) -> Result<()> {
        self.file.save(self.written.clone())?;
        self.doubt.as_ref().map_or(Ok(()), |doubt| Err(error::Error::incomplete(doubt).into()))
    }
}

/// Moves the checkpoint past the records that retention has deleted, and warns of them.
fn skip_deleted(runner: &QueryRunner, query: &Query, checkpoint: &mut Checkpoint) -> Result<()> {
    let now = runner.scan_all(query.clone().limit(0), |_| Ok(()))?;
    for PartitionSummary { topic, partition, log_start, .. } in now.summary().partitions() {
        if let Some(next) = checkpoint.next_offset(topic, *partition).filter(|it| it < log_start) {
            let message = format!(
                "the records of {topic}-{partition} from offset {next} to {} were deleted before \
                 they were read",
                log_start - 1
            );
            let error = Error::from(error::Error::new(ErrorKind::Incomplete, message));
            runner.observer.emit(SearchEvent::Warning(&error));
            checkpoint.skip(topic, *partition, *log_start);
        }
    }
    Ok(())
}

/// Fails if a partition that is new to the export has already lost records. In a lenient search
/// that is a warning, since the partition may be an old one that the search has been widened to.
fn check_new_partitions(runner: &QueryRunner, earlier: &Checkpoint, now: &Summary) -> Result<()> {
    let has_lost_records = |part: &&PartitionSummary| {
        part.log_start > 0 && earlier.next_offset(part.topic(), part.partition()).is_none()
    };
    for part in now.partitions().iter().filter(has_lost_records) {
        let PartitionSummary { topic, partition, log_start, .. } = part;
        let message = format!(
            "{topic}-{partition} is not in the checkpoint, and its records below offset \
             {log_start} were deleted before they were read"
        );
        let error = Error::from(error::Error::new(ErrorKind::Incomplete, message));
        if !runner.is_lenient() {
            return Err(error);
        }
        runner.observer.emit(SearchEvent::Warning(&error));
    }
    Ok(())
}

/// Moves each partition of `summary` to its first offset at or after a time, or else to its end.
fn skip_to_time(
    runner: &QueryRunner,
    start: &mut Checkpoint,
    summary: &Summary,
    time_ms: i64,
) -> Result<()> {
    let numbers = |topic: &Topic| {
        let parts = summary.partitions().iter().filter(|part| part.topic() == topic.name());
        Vec::from_iter(parts.map(PartitionSummary::partition))
    };
    let partitions = runner.topics.iter().map(|topic| (topic, numbers(topic)));
    let offsets = runner.source.offsets_at(time_ms, partitions)?;
    for PartitionSummary { topic, partition, range, .. } in summary.partitions() {
        // The end was found before the look-up, so no record at or after the time lies below it.
        let offset = offsets.get(topic).and_then(|of_topic| of_topic.get(partition));
        start.skip(topic, *partition, offset.copied().unwrap_or(range.end));
    }
    Ok(())
}

//! Writing a log directory from records and batches, as a test needs one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use super::destination;
use super::segment_writer::{NewBatch, SegmentWriter};
use crate::batch::{self, Batch, BatchDecoder, BatchWriter};
use crate::engine::batch_error;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MIB;
use crate::record::{NO_TIMESTAMP, Record, TimestampType};

/// A batch is ended once its records take this much, which is about what a broker accepts.
const MAX_BATCH_BYTES: usize = MIB;

/// Writes a new log in Kafka's segment format, which [`LogDir`](super::LogDir) and Kafka's own
/// tools read.
///
/// Each call writes its batches before it returns. Within a partition, offsets must ascend, and may
/// have gaps as in a compacted topic. The files are private to the user.
///
/// ```
/// use kseek::Record;
/// use kseek::logdir::{LogDir, LogWriter};
///
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let directory = tempfile::tempdir()?;
/// let mut log = LogWriter::create(&directory)?;
/// log.write(&[
///     Record::builder("orders", 0, 0).key("order_1").value("placed").build(),
///     Record::builder("orders", 0, 1).key("order_1").value("paid").build(),
/// ])?;
///
/// let latest = LogDir::open([&directory])?.topic("orders")?.latest("order_1")?;
/// assert_eq!(latest.record().and_then(Record::value), Some(&b"paid"[..]));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct LogWriter {
    directory: PathBuf,
    partitions: BTreeMap<(String, i32), PartitionWriter>,
}

#[derive(Debug)]
struct PartitionWriter {
    segments: SegmentWriter,
    /// The greatest timestamp of the last batch.
    last_timestamp: i64,
}

impl LogWriter {
    /// Starts writing partitions in this directory, which is made if it does not exist.
    ///
    /// # Errors
    ///
    /// If the directory cannot be made, or is within a broker's log directory.
    pub fn create(directory: impl AsRef<Path>) -> Result<Self> {
        let directory = destination::create_log_dir(directory.as_ref())?;
        Ok(Self { directory, partitions: BTreeMap::new() })
    }

    /// Makes a partition that is to stay empty. The other methods make the partitions they need.
    ///
    /// # Errors
    ///
    /// If Kafka does not allow the topic's name, or the partition's directory cannot be made or was
    /// there before.
    pub fn add_partition(&mut self, topic: &str, partition: i32) -> Result<()> {
        self.partition(topic, partition).map(drop)
    }

    /// Writes each record at its own topic, partition and offset. Consecutive records of one
    /// partition and producer share an uncompressed batch.
    ///
    /// A record that has a [transaction](crate::RecordBuilder::transaction), of whatever state, is
    /// in an open one until [`commit`](Self::commit) or [`abort`](Self::abort) is called.
    ///
    /// # Errors
    ///
    /// If a partition's offsets do not ascend, a record has a transaction but no producer id, or a
    /// file cannot be written. Otherwise as for [`add_partition`](Self::add_partition).
    pub fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut writer = BatchWriter::default();
        for run in records.chunk_by(can_share_batch) {
            let first = &run[0];
            if first.transaction().is_some() && first.producer_id().is_none() {
                let error = Error::new(ErrorKind::Config, "a transaction needs a producer id");
                return Err(error.at_partition(first.topic(), first.partition()));
            }
            let mut batch_bytes = 0;
            for record in run {
                batch_bytes += writer.push(&record.view(), record.offset());
                if batch_bytes >= MAX_BATCH_BYTES {
                    writer.end_batch();
                    batch_bytes = 0;
                }
            }
            let mut bytes = Vec::new();
            writer.move_to(&mut bytes, None);
            for batch in batch::batches(&bytes) {
                self.write_batch(first.topic(), first.partition(), batch.map_err(batch_error)?)?;
            }
        }
        Ok(())
    }

    /// Writes a batch as it is, such as one from [`Topic::batches`](crate::blocking::Topic::batches).
    ///
    /// # Errors
    ///
    /// If the partition's offsets do not ascend, or a file cannot be written. Otherwise as for
    /// [`add_partition`](Self::add_partition).
    pub fn write_batch(&mut self, topic: &str, partition: i32, batch: Batch<'_>) -> Result<()> {
        let first_offset = match batch.base_offset() {
            Some(offset) => offset,
            None => {
                let mut decoder = BatchDecoder::new();
                let first = decoder.records(batch).and_then(|mut all| all.next().transpose());
                first.map_err(batch_error)?.map_or(batch.offset(), |record| record.offset())
            }
        };
        let writer = self.partition(topic, partition)?;
        writer.segments.append(&[NewBatch { batch, first_offset, starts_segment: false }])?;
        writer.last_timestamp = batch.raw_max_timestamp();
        Ok(())
    }

    /// Commits a producer's transaction in one partition. The marker takes the next offset.
    ///
    /// # Errors
    ///
    /// As for [`write_batch`](Self::write_batch).
    pub fn commit(&mut self, topic: &str, partition: i32, producer_id: i64) -> Result<()> {
        self.write_marker(topic, partition, producer_id, true)
    }

    /// Aborts a producer's transaction in one partition. The marker takes the next offset.
    ///
    /// # Errors
    ///
    /// As for [`write_batch`](Self::write_batch).
    pub fn abort(&mut self, topic: &str, partition: i32, producer_id: i64) -> Result<()> {
        self.write_marker(topic, partition, producer_id, false)
    }

    fn write_marker(
        &mut self,
        topic: &str,
        partition: i32,
        producer_id: i64,
        is_commit: bool,
    ) -> Result<()> {
        let PartitionWriter { segments, last_timestamp } = self.partition(topic, partition)?;
        let marker = batch::marker(segments.next_offset(), *last_timestamp, producer_id, is_commit);
        self.write_batch(topic, partition, Batch::new(&marker).map_err(batch_error)?)
    }

    fn partition(&mut self, topic: &str, partition: i32) -> Result<&mut PartitionWriter> {
        let vacant = match self.partitions.entry((topic.into(), partition)) {
            Entry::Occupied(entry) => return Ok(entry.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        let directory = destination::partition_dir(&self.directory, topic, partition)?;
        if directory.exists() {
            let message = "this partition exists, and a writer makes only new ones";
            return Err(Error::new(ErrorKind::Config, message).at_path(directory));
        }
        destination::create_private_dir(&directory)?;
        let segments = SegmentWriter::new(directory);
        Ok(vacant.insert(PartitionWriter { segments, last_timestamp: NO_TIMESTAMP }))
    }
}

/// Whether `next` can follow `record` in one batch, whose header they would share.
fn can_share_batch(record: &Record, next: &Record) -> bool {
    // Under `LogAppendTime`, all the records of a batch have one timestamp.
    let append_time =
        |it: &Record| it.timestamp().filter(|_| it.timestamp_type() == Some(TimestampType::Append));
    let header = |it: &Record| {
        (it.partition(), it.producer_id(), it.transaction().is_some(), append_time(it))
    };
    record.topic() == next.topic()
        && header(record) == header(next)
        && (0..next.offset()).contains(&record.offset())
}

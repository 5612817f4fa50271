//! Encodes the row groups of a Parquet file on several threads, and writes them in order.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::mpsc::{self, Receiver, Sender};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use crate::limits::{KIB, MIB};
use crate::query::Query;
use crate::system::{Background, BackgroundThreads, max_threads};

/// An encoder takes batches up to the one that brings them to this size in memory. That usually ends
/// the row group. For records of 200 bytes, it is a little more than the 122,880 rows that DuckDB writes.
const QUEUE_BYTES: usize = 32 * MIB;

/// A row group goes on if it has fewer bytes of cells that are not null, and has not been encoded to
/// [`QUEUE_BYTES`]. Nulls take little room in it, whereas each row group's list of columns stays in memory.
const MIN_GROUP_BYTES: usize = QUEUE_BYTES / 4;

/// About what a column's writer takes, however little data it has.
const WRITER_BYTES: usize = 32 * KIB;

/// A column whose dictionary outgrows this is written plainly for the rest of its row group. With a
/// larger one, much of a column of ids would be hashed for nothing.
const DICTIONARY_BYTES: usize = 128 * KIB;

/// A file with more columns has no dictionaries, each of which starts with a sizeable table.
const MAX_DICTIONARY_COLUMNS: usize = 1000;

pub(super) struct ParquetWriter<'a> {
    file: SerializedFileWriter<&'a File>,
    factory: ArrowRowGroupWriterFactory,
    /// The last encoder's queue of batches, while it has room. The encoder ends once this is dropped.
    queue: Option<Sender<Message>>,
    queued_bytes: usize,
    /// The rows of the last row group, and the bytes of its cells that are not null. Both are 0 once
    /// it has ended.
    group_rows: usize,
    group_bytes: usize,
    /// The encoded size of that row group when the last encoder began.
    encoded_bytes: usize,
    /// The row groups that are not in the file yet.
    encoders: VecDeque<Background<Result<RowGroup>>>,
    threads: BackgroundThreads,
}

enum Message {
    Batch(RecordBatch),
    EndOfGroup,
}

enum RowGroup {
    Open(Vec<ArrowColumnWriter>),
    Ended(Vec<ArrowColumnChunk>),
}

impl<'a> ParquetWriter<'a> {
    /// Keeps to the query's threads, and to about half of its memory.
    pub(super) fn new(file: &'a File, schema: SchemaRef, query: &Query) -> Result<Self> {
        let columns = ArrowSchemaConverter::new().convert(&schema)?.num_columns();
        // An index of pages would stay in memory until the end of the file.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(columns <= MAX_DICTIONARY_COLUMNS)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let (file, factory) =
            ArrowWriter::try_new(file, schema, Some(properties))?.into_serialized_writer()?;
        let threads_for_memory = query.memory / 2 / (QUEUE_BYTES + columns * WRITER_BYTES);
        let threads = max_threads(query.threads).min(threads_for_memory.max(1));
        Ok(Self {
            file,
            factory,
            queue: None,
            queued_bytes: 0,
            group_rows: 0,
            group_bytes: 0,
            encoded_bytes: 0,
            encoders: VecDeque::new(),
            threads: BackgroundThreads::new("kseek-parquet", threads),
        })
    }

    pub(super) fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let queue = self.take_queue()?;
        for data in batch.columns().iter().map(|column| column.to_data()) {
            self.queued_bytes += data.get_slice_memory_size()?;
        }
        self.group_rows += batch.num_rows();
        self.group_bytes += batch.columns().iter().map(|it| bytes_without_nulls(it)).sum::<usize>();
        // An encoder that has failed takes no more, and gives its error when it is joined.
        if queue.send(Message::Batch(batch)).is_err() {
            return Ok(());
        }
        if self.queued_bytes < QUEUE_BYTES {
            self.queue = Some(queue);
        } else if self.group_bytes >= MIN_GROUP_BYTES || self.encoded_bytes >= QUEUE_BYTES {
            self.end_row_group(queue);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        if self.group_rows > 0 {
            let queue = self.take_queue()?;
            self.end_row_group(queue);
        }
        self.write_row_groups(0)?;
        self.file.finish().map(drop)
    }

    /// Takes the queue that has room, or else starts an encoder.
    fn take_queue(&mut self) -> Result<Sender<Message>> {
        if let Some(queue) = self.queue.take() {
            return Ok(queue);
        }
        let running = if self.group_rows > 0 { 0 } else { self.threads.capacity() - 1 };
        let open_writers = self.write_row_groups(running)?;
        let index = self.file.flushed_row_groups().len() + self.encoders.len();
        let writers = open_writers.map_or_else(|| self.factory.create_column_writers(index), Ok)?;
        self.encoded_bytes = writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum();
        let (queue, messages) = mpsc::channel();
        self.encoders.push_back(self.threads.start(|| encode(writers, messages)));
        self.queued_bytes = 0;
        Ok(queue)
    }

    fn end_row_group(&mut self, queue: Sender<Message>) {
        _ = queue.send(Message::EndOfGroup);
        (self.group_rows, self.group_bytes) = (0, 0);
    }

    /// Waits for the oldest encoders and writes their row groups, until only `left` remain. If the last
    /// row group has not ended, this returns its writers instead.
    fn write_row_groups(&mut self, left: usize) -> Result<Option<Vec<ArrowColumnWriter>>> {
        for encoder in self.encoders.drain(..self.encoders.len().saturating_sub(left)) {
            let chunks = match encoder.join()? {
                RowGroup::Open(writers) => return Ok(Some(writers)),
                RowGroup::Ended(chunks) => chunks,
            };
            let mut row_group = self.file.next_row_group()?;
            for chunk in chunks {
                chunk.append_to_row_group(&mut row_group)?;
            }
            row_group.close()?;
        }
        Ok(None)
    }
}

fn encode(mut writers: Vec<ArrowColumnWriter>, messages: Receiver<Message>) -> Result<RowGroup> {
    for message in messages {
        let Message::Batch(batch) = message else {
            let chunks = writers.into_iter().map(ArrowColumnWriter::close);
            return chunks.collect::<Result<_>>().map(RowGroup::Ended);
        };
        let mut writers = writers.iter_mut();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    Ok(RowGroup::Open(writers))
}

/// An estimate of the memory of the cells that are not null.
fn bytes_without_nulls(array: &dyn Array) -> usize {
    let parts = match array.data_type() {
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|it| bytes_without_nulls(it)).sum()
        }
        DataType::List(_) => bytes_without_nulls(array.as_list::<i32>().values()),
        DataType::Map(..) => bytes_without_nulls(array.as_map().entries()),
        DataType::Utf8 => array.as_string::<i32>().value_data().len(),
        DataType::Binary => array.as_binary::<i32>().value_data().len(),
        _ => 0,
    };
    parts + size_of::<i64>() * (array.len() - array.null_count())
}

//! Encodes the row groups of a Parquet file on several threads, and writes them in order.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::mpsc::{self, Receiver, Sender};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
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

/// A row group ends with the batch that takes it to this size in memory. For records of 200 bytes,
/// that is a little more than the 122,880 rows that DuckDB writes.
const ROW_GROUP_BYTES: usize = 32 * MIB;

/// A column whose dictionary outgrows this is written plainly for the rest of its row group. With a
/// larger one, much of a column of ids would be hashed for nothing.
const DICTIONARY_BYTES: usize = 128 * KIB;

/// A file with more columns has no dictionaries, each of which starts with a sizeable table.
const MAX_DICTIONARY_COLUMNS: usize = 1000;

pub(super) struct ParquetWriter<'a> {
    file: SerializedFileWriter<&'a File>,
    factory: ArrowRowGroupWriterFactory,
    /// The last row group's queue of batches, while it has room. Its encoder ends once this
    /// is dropped.
    queue: Option<Sender<RecordBatch>>,
    queued_bytes: usize,
    /// The row groups that are not in the file yet.
    encoders: VecDeque<Background<Result<Vec<ArrowColumnChunk>>>>,
    threads: BackgroundThreads,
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
        let threads = max_threads(query.threads).min((query.memory / 2 / ROW_GROUP_BYTES).max(1));
        let threads = BackgroundThreads::new("kseek-parquet", threads);
        Ok(Self { file, factory, queue: None, queued_bytes: 0, encoders: VecDeque::new(), threads })
    }

    pub(super) fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let queue = match self.queue.take() {
            Some(queue) => queue,
            None => self.begin_row_group()?,
        };
        let sizes = batch.columns().iter().map(|it| it.to_data().get_slice_memory_size());
        self.queued_bytes += sizes.sum::<Result<usize, _>>()?;
        // An encoder that has failed takes no more, and gives its error when it is joined.
        if queue.send(batch).is_ok() && self.queued_bytes < ROW_GROUP_BYTES {
            self.queue = Some(queue);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.queue = None;
        self.write_row_groups(0)?;
        self.file.finish().map(drop)
    }

    fn begin_row_group(&mut self) -> Result<Sender<RecordBatch>> {
        self.write_row_groups(self.threads.capacity() - 1)?;
        let index = self.file.flushed_row_groups().len() + self.encoders.len();
        let writers = self.factory.create_column_writers(index)?;
        let (queue, batches) = mpsc::channel();
        self.encoders.push_back(self.threads.start(|| encode(writers, batches)));
        self.queued_bytes = 0;
        Ok(queue)
    }

    /// Waits for the oldest row groups and writes them, until only `left` remain.
    fn write_row_groups(&mut self, left: usize) -> Result<()> {
        for encoder in self.encoders.drain(..self.encoders.len().saturating_sub(left)) {
            let mut row_group = self.file.next_row_group()?;
            for chunk in encoder.join()? {
                chunk.append_to_row_group(&mut row_group)?;
            }
            row_group.close()?;
        }
        Ok(())
    }
}

fn encode(
    mut writers: Vec<ArrowColumnWriter>,
    batches: Receiver<RecordBatch>,
) -> Result<Vec<ArrowColumnChunk>> {
    for batch in batches {
        let mut writers = writers.iter_mut();
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    writers.into_iter().map(ArrowColumnWriter::close).collect()
}

//! Where a Parquet file's row groups end.

use std::fs::File;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use kseek::Query;
use kseek::search::{ArrowOptions, ParquetFile};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::Log;

/// The number of row groups in the log's file, whose values' fields `n` must count up from 0.
fn row_groups(log: &Log, threads: usize, rows: i64) -> usize {
    let path = log.0.path().join("t.parquet");
    let search = log.search_with(|it| it.query(Query::forward().threads(threads)));
    let mut batches = search.arrow(ArrowOptions::new()).unwrap();
    ParquetFile::create(&path).unwrap().write(&mut batches).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
    let row_groups = reader.metadata().num_row_groups();
    let numbers = reader.build().unwrap().flat_map(|batch| {
        batch.unwrap()["value"].as_struct()["n"].as_primitive::<Int64Type>().values().to_vec()
    });
    assert!(numbers.eq(0..rows));
    row_groups
}

#[test]
fn a_row_group_ends_at_its_size_unless_that_is_mostly_nulls() {
    let padding = "x".repeat(100_000);
    let dense = Log::of((0..400).map(|n| format!(r#"{{"n":{n},"pad":"{padding}"}}"#)));
    // As arrays, these rows have 40 MB.
    let big = "9".repeat(30);
    let sparse = Log::of((0..5000).map(|n| format!(r#"{{"n":{n},"f{}":{big}}}"#, n % 500)));
    for threads in [0, 2] {
        assert_eq!(row_groups(&dense, threads, 400), 2);
        assert_eq!(row_groups(&sparse, threads, 5000), 1);
    }
}

//! The public writer, checked with the decoder of the `kafka-protocol` crate.

use std::fs;

use bytes::Bytes;
use kafka_protocol::records::RecordBatchDecoder;
use kseek::logdir::LogWriter;
use kseek::{Query, Record, TimestampType, TransactionState};
use tempfile::TempDir;

use crate::support::{answer, assert_fails, in_transaction, log, open, record, segment};

#[test]
fn another_decoder_reads_what_was_written() {
    let written = log(|log| {
        log.write(&[record(3).header("h", "1").build(), Record::builder("t", 0, 5).build()])?;
        log.write(&[in_transaction(record(6), 7)])?;
        log.abort("t", 0, 7)
    });
    let mut bytes = Bytes::from(fs::read(segment(&written, 3)).unwrap());
    let batches = RecordBatchDecoder::decode_all(&mut bytes).unwrap();
    let records = batches.iter().flat_map(|batch| &batch.records);
    let found = records.map(|it| {
        (it.offset, it.timestamp, it.key.as_deref(), it.headers.len(), it.producer_id, it.control)
    });
    let expected = [
        (3, 3, Some(&b"3"[..]), 1, -1, false),
        (5, -1, None, 0, -1, false),
        (6, 6, Some(b"6"), 0, 7, false),
        (7, 6, Some(&[0; 4]), 0, 7, true),
    ];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn records_come_back_unchanged() {
    let appended = |offset| record(offset).timestamp_type(TimestampType::Append).build();
    let large = |offset| record(offset).value(vec![0; 700_000]).build();
    // The last offset is too far from the first for one batch or one segment.
    let records = [appended(0), appended(1), large(2), large(3), large(4), record(1 << 40).build()];
    let written = log(|log| log.add_partition("t", 1).and_then(|()| log.write(&records)));
    assert_eq!(open(&written).partitions().len(), 2);
    let found = open(&written).scan(Query::forward()).map(Result::unwrap);
    assert_eq!(Vec::from_iter(found), records);
    assert!(segment(&written, 1 << 40).exists());
    assert_eq!(answer(&written, Query::forward().since(4)).0, [4, 1 << 40]);
}

#[test]
fn what_kafka_would_not_store_is_refused() {
    let directory = TempDir::new().unwrap();
    let mut log = LogWriter::create(&directory).unwrap();
    assert_fails(log.write(&[record(-1).build()]), "offsets must ascend");
    assert_fails(log.write(&[record(2).build(), record(2).build()]), "offsets must ascend");
    assert_fails(log.write(&[record(i64::MAX).build()]), "offsets must ascend");
    let no_producer = record(3).transaction(TransactionState::Open).build();
    assert_fails(log.write(&[no_producer]), "needs a producer id");
    assert_fails(log.add_partition("../t", 0), "no such name");
    assert_fails(LogWriter::create(&directory).unwrap().add_partition("t", 0), "exists");
    assert_eq!(answer(&directory, Query::forward()).0, [2]);
}

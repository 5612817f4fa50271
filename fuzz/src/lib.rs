//! The checks that the fuzz targets run. Each check panics if it fails.

pub mod avro;
pub mod batch;
pub mod codec;
#[path = "../../tests/support/compress.rs"]
mod compress;
mod decoding;
#[path = "../../tests/faults/disk.rs"]
mod disk;
#[path = "../../tests/support/encode.rs"]
mod encode;
pub mod internal;
pub mod json;
pub mod logdir;
pub mod protobuf;
pub mod roundtrip;

use encode::Rec;
use kseek::RecordView;
use kseek::batch::{Batch, BatchDecoder, DecodeError};

/// The most bytes that a batch may decompress to while fuzzing. The limit keeps each run short.
const LIMIT_BYTES: usize = 1 << 18;

/// Returns the records of a batch up to its first error, and that error if there is one.
fn decode(decoder: &mut BatchDecoder, batch: Batch<'_>) -> (Vec<Rec>, Result<(), DecodeError>) {
    let mut decoded = Vec::new();
    let end = decoder.records(batch).and_then(|mut records| {
        let end = records.try_for_each(|record| record.map(|record| decoded.push(owned(record))));
        assert!(records.next().is_none(), "nothing follows the end or an error");
        end
    });
    (decoded, end)
}

fn owned(record: RecordView<'_>) -> Rec {
    let headers = record.headers().map(|it| (it.key().to_vec(), it.value().map(<[u8]>::to_vec)));
    let owned = Rec {
        offset: record.offset(),
        timestamp: record.timestamp().unwrap_or(-1),
        key: record.key().map(<[u8]>::to_vec),
        value: record.value().map(<[u8]>::to_vec),
        headers: headers.collect(),
    };
    assert_eq!(owned.headers.len(), record.headers().len());
    owned
}

fn first_batch(bytes: &[u8]) -> Batch<'_> {
    kseek::batch::batches(bytes).next().unwrap().unwrap()
}

//! Fuzzes the batch decoder. Its different ways of reading a batch must agree with one another, and
//! with the `kafka-protocol` crate.

use std::collections::BTreeMap;
use std::iter;

use kafka_protocol::records::RecordBatchDecoder;
use kseek::TimestampType;
use kseek::batch::{Batch, BatchDecoder, Codec, batches};

use crate::compress::SNAPPY_RAW;
use crate::encode::{self, Rec};
use crate::{LIMIT_BYTES, decode, first_batch, owned};

/// Checks arbitrary bytes as a sequence of batches.
pub fn check_log(log: &[u8]) {
    let mut decoder = BatchDecoder::with_limit(LIMIT_BYTES);
    let (mut batches, mut size) = (batches(log), 0);
    while let Some(Ok(batch)) = batches.next() {
        size += batch.as_bytes().len();
        check_header(batch);
        check_records(&mut decoder, batch);
    }
    assert!(batches.next().is_none());
    assert_eq!(batches.remainder(), &log[size..], "every byte is in a batch or in the remainder");
}

/// Compresses a message set of format v0 or v1 into a wrapper message, and checks that. Mutating
/// compressed bytes would seldom produce a valid wrapper.
pub fn check_wrapped(set: &[u8]) {
    let Some(Ok(last)) = batches(set).last() else { return };
    if last.magic() < 2 {
        let value = Some(SNAPPY_RAW.1(set));
        let wrapper = Rec { offset: last.crc().cast_signed().into(), value, ..Rec::default() };
        check_log(&encode::message(last.magic(), SNAPPY_RAW.0, &wrapper));
    }
}

fn check_header(batch: Batch<'_>) {
    let mut sealed = batch.as_bytes().to_vec();
    encode::seal(&mut sealed);
    assert_eq!(batch.check_crc().is_ok(), sealed == batch.as_bytes());

    let v2_fields = [
        batch.base_timestamp(),
        batch.delete_horizon(),
        batch.producer_id(),
        batch.leader_epoch().map(i64::from),
        batch.producer_epoch().map(i64::from),
        batch.base_sequence().map(i64::from),
    ];
    if batch.magic() < 2 {
        assert_eq!(v2_fields, [None; 6]);
        assert!(!batch.is_transactional() && !batch.is_control());
    }
}

fn check_records(decoder: &mut BatchDecoder, batch: Batch<'_>) {
    let (records, end) = decode(decoder, batch);
    let keys = [records.first(), records.last()].into_iter().flatten();
    for key in keys.filter_map(|record| record.key.as_deref()).chain([&b"absent"[..]]) {
        let expected = records.iter().filter(|record| record.key.as_deref() == Some(key));
        let expected: Vec<_> = expected.cloned().collect();
        let Ok(mut search) = decoder.records(batch) else { break };
        let found = iter::from_fn(|| search.find_key(key).transpose()).map(|it| it.map(owned));
        if end.is_ok() {
            assert_eq!(found.collect::<Result<Vec<_>, _>>(), Ok(expected));
        } else {
            // A key search parses less of each record, so it may get past the error.
            assert!(found.flatten().collect::<Vec<_>>().starts_with(&expected));
        }
    }
    if let Ok(Some(_)) = decoder.control(batch) {
        assert!(batch.is_control() && !records.is_empty());
    }
    if end.is_ok() {
        assert!(batch.record_count().is_none_or(|count| count as usize == records.len()));
        check_against_kafka_protocol(batch, &records);
    }
}

/// Compares a batch's records with those that `kafka-protocol` decodes. That crate allocates
/// whatever a count claims and does not guard against overflow, so it gets only valid batches. It
/// also ignores `LogAppendTime`, and keeps one header of each name.
fn check_against_kafka_protocol(batch: Batch<'_>, ours: &[Rec]) {
    let is_in_safe_range = |number: i64| (0..1 << 60).contains(&number);
    let is_comparable = batch.magic() == 2
        && batch.codec() == Codec::None
        && batch.timestamp_type() == Some(TimestampType::Create)
        && batch.base_offset().is_some_and(is_in_safe_range)
        && batch.base_timestamp().is_some_and(is_in_safe_range)
        && ours.iter().all(|record| is_in_safe_range(record.timestamp));
    if !is_comparable {
        return;
    }
    let mut sealed = batch.as_bytes().to_vec();
    encode::seal(&mut sealed);
    first_batch(&sealed).check_crc().unwrap();
    // Unlike Apache's reader, the crate refuses lengths below -1 and header names that are not
    // UTF-8.
    let Ok(theirs) = RecordBatchDecoder::decode(&mut &sealed[..]) else { return };
    assert_eq!(ours.len(), theirs.records.len());
    for (ours, theirs) in ours.iter().zip(theirs.records) {
        assert_eq!((ours.offset, ours.timestamp), (theirs.offset, theirs.timestamp));
        assert_eq!(ours.key.as_deref(), theirs.key.as_deref());
        assert_eq!(ours.value.as_deref(), theirs.value.as_deref());
        assert_eq!(batch.is_control(), theirs.control);
        assert_eq!(batch.is_transactional(), theirs.transactional);
        let ours = ours.headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
        let theirs = theirs.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_deref()));
        assert_eq!(BTreeMap::from_iter(ours), BTreeMap::from_iter(theirs));
    }
}

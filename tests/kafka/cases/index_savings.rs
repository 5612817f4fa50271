//! Tests that searches by word and by time read a small part of an indexed topic, and find what
//! Apache's consumer reads.

use std::ops::Range;

use kseek::Isolation::{self, ReadCommitted, ReadUncommitted};

use crate::harness::{
    COMPACTED, ConsumedRecord, IndexFolder, ProducerRecord, TestTopic, assert_same_records,
    segment_bytes, shared_cluster, wait_until,
};

const T0: i64 = 1_700_000_000_000;

/// The number of one record that is far older than its neighbours, and of one that is far newer.
const LATE: i64 = 7001;
const EARLY: i64 = 502;

/// Records of about 300 bytes for two partitions. Record `n` mentions `n` in its value, and is about `n`
/// seconds after `T0`. Neighbours' times are out of order.
fn orders(numbers: Range<i64>) -> Vec<ProducerRecord> {
    let record = |n: i64| {
        let second = match n {
            LATE => 105,
            EARLY => 6005,
            _ => n ^ 6,
        };
        let value = format!(r#"{{"id":{},"zip":1{0},"pad":"{}"}}"#, 10_000 + n, "-".repeat(250));
        ProducerRecord {
            partition: Some(n as i32 % 2),
            timestamp: Some(T0 + 1000 * second),
            key: Some(format!("Order_k{}", n % 6000).into()),
            value: Some(value.into()),
            headers: vec![("trace".into(), Some(format!("t{n}").into()))],
        }
    };
    numbers.map(record).collect()
}

/// Asserts that each search finds the records that it should, and reads under a fifth of what it
/// reads with no index.
#[track_caller]
fn assert_searches_are_cheap(topic: &TestTopic, folders: &[IndexFolder], isolation: Isolation) {
    let all = Vec::from_iter(topic.read(isolation).into_iter().flat_map(|it| it.records));
    let level = if isolation == ReadCommitted { "read_committed" } else { "read_uncommitted" };
    let check = |flags: &str, is_wanted: &dyn Fn(&ConsumedRecord) -> bool| {
        let expected = Vec::from_iter(all.iter().filter(|record| is_wanted(record)));
        for folder in folders {
            let line = format!("read {} {flags} --isolation-level {level}", topic.name);
            let mut cost = folder.search(&line);
            cost.records.sort_by_key(|record| (record.partition, record.offset));
            assert_same_records(&cost.records, &expected, &line);
            assert!(cost.share_of_bytes < 0.2 && !cost.has_fault, "{line}: {cost:?}");
        }
    };
    let has_number = |record: &ConsumedRecord, n: i64| {
        record.headers[0].1.as_deref() == Some(format!("t{n}").as_bytes())
    };
    // These are a record that compaction removes, and a plain, an aborted and a committed one.
    for n in [86, 3000, 4010, 4110] {
        check(&format!("--word {}", 10_000 + n), &|record| has_number(record, n));
    }
    check("--word T3000 --word 13000 -r", &|record| has_number(record, 3000));
    check("--word order_K86", &|record| record.key.as_deref() == Some(b"Order_k86"));
    check("--word absent", &|_| false);
    for (seconds, order) in [(100..110, ""), (4000..4120, "-r"), (6000..6010, "")] {
        let [since, until] = [seconds.start, seconds.end].map(|second| T0 + 1000 * second);
        let is_inside =
            |record: &ConsumedRecord| (since..until).contains(&record.timestamp.unwrap());
        check(&format!("--since {since} --until {until} {order}"), &is_inside);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn words_and_times_are_found_among_transactions_and_after_compaction_removes_records_that_match() {
    let topic = TestTopic::new(2, &[&segment_bytes(100_000), "retention.ms=-1"]);
    let plain = topic.producer(&["batch.size=4000"]);
    plain.send(&orders(0..4000));
    let transactional = topic.transactional_producer(&["batch.size=4000"]);
    transactional.send(&orders(4000..4100)).abort();
    transactional.send(&orders(4100..4200)).commit();
    plain.send(&orders(4200..8000));
    wait_until("the commit is visible", || topic.records().len() == 7900);

    let folders = shared_cluster().source_flags().map(|source| IndexFolder::new(&source));
    for folder in &folders {
        folder.build(&format!("{} --on words", topic.name));
    }
    assert_searches_are_cheap(&topic, &folders, ReadCommitted);
    assert_searches_are_cheap(&topic, &folders[..1], ReadUncommitted);

    topic.configure(&COMPACTED);
    topic.await_cleaner();
    assert!(topic.records().len() < 7000);
    assert_searches_are_cheap(&topic, &folders[..1], ReadCommitted);

    // This index has seen the gaps that compaction has left.
    let folder = IndexFolder::new(&shared_cluster().source_flags()[0]);
    folder.build(&format!("{} --on words", topic.name));
    assert_searches_are_cheap(&topic, &[folder], ReadCommitted);
}

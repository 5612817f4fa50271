//! The last N records, where the last N offsets are something else.

use kseek::{Isolation, Query};

use crate::doubts::hidden_offsets;
use crate::lab::{Log, Reader, assert_same, drafts, kafka};

fn last(log: &Log, count: usize) -> String {
    log.kseek_with(&format!("tail -n {count} --format"), &["%o:%k "]).exits(0).trim_end().to_owned()
}

#[test]
#[ignore = "needs Kafka"]
fn only_three_offsets_survive() {
    let log = Log::of_spans(&[vec![(0, 2, vec![0]), (3, 7, vec![5]), (8, 9, vec![9])]]);
    assert_eq!(last(&log, 3), "0:0 5:5 9:9");
}

#[test]
#[ignore = "needs Kafka"]
fn a_commit_marker_is_last() {
    let log = Log::new(1, &[]);
    log.transactional_producer(&[]).write("a").commit();
    assert_eq!(last(&log, 1), "0:a");
}

#[test]
#[ignore = "needs Kafka"]
fn data_and_markers_alternate() {
    let log = Log::new(1, &[]);
    let producer = log.transactional_producer(&[]);
    for key in ["a", "b", "c", "d", "e", "f"] {
        producer.write(key).commit();
    }
    assert_eq!(last(&log, 5), "2:b 4:c 6:d 8:e 10:f");
}

#[test]
#[ignore = "needs Kafka"]
fn a_long_aborted_transaction_is_last() {
    let log = Log::new(1, &[]);
    let producer = log.transactional_producer(&["batch.size=4000"]);
    producer.write("a b c d e f").commit().write(&"lost ".repeat(5000)).abort();
    assert_eq!(last(&log, 5), "1:b 2:c 3:d 4:e 5:f");
}

#[test]
#[ignore = "needs Kafka"]
fn an_aborted_version_shows_only_when_asked_for() {
    let log = Log::new(1, &[]);
    log.transactional_producer(&[]).write("k=a").commit().write("k=b").abort();
    assert_eq!(log.kseek("get k --format %s").exits(0), "a");
    assert_eq!(log.kseek("get k --format %s --isolation-level read_uncommitted").exits(0), "b");
}

#[test]
#[ignore = "needs Kafka"]
fn an_open_transaction_hides_newer_offsets_and_that_is_said() {
    let log = Log::new(1, &[]);
    log.producer(&[]).write("k=old");
    let open = log.transactional_producer(&[]);
    open.write("other");
    log.transactional_producer(&[]).write("k=new").commit();

    let output = log.kseek("get k --format %s");
    assert_eq!(output.exits(0), "old");
    assert!(output.stderr.contains("open transaction"), "{}", output.stderr);
    log.kseek("get k --strict").exits(2);
    for reader in Reader::both(kafka()) {
        for (isolation, hidden) in [(Isolation::ReadCommitted, 3), (Isolation::ReadUncommitted, 0)]
        {
            let mut scan = reader.scan(&log, Query::backward().key("k").isolation(isolation));
            assert!(scan.finish(&mut Vec::new()).is_none());
            assert_eq!(hidden_offsets(&scan.summary()), hidden, "{reader}");
        }
    }

    open.abort();
    let output = log.kseek("get k --format %s --strict");
    assert_eq!((output.exits(0), output.stderr.as_str()), ("new", ""));
}

#[test]
#[ignore = "needs Kafka"]
fn one_record_is_left_after_a_trim() {
    let log = Log::of(&[&format!("{} last", "gone ".repeat(100))]);
    log.trim(0, 100);
    assert_eq!(last(&log, 10), "100:last");
    log.kseek("get gone").exits(1);
}

#[test]
#[ignore = "needs Kafka"]
fn nothing_is_left_and_nothing_is_fetched() {
    let log = Log::of(&["a b c"]);
    log.trim(0, 3);
    assert_eq!(last(&log, 10), "");
    let mut scan = Reader::cluster(kafka()).scan(&log, Query::backward().limit(10));
    assert!(scan.next().is_none());
    assert_eq!(scan.summary().partitions()[0].range(), 3..3);
    assert!(scan.stats().requests() <= 3, "only the three bounds are asked for");
}

#[test]
#[ignore = "needs Kafka"]
fn the_newest_records_are_all_in_one_partition() {
    let records = |name: &str, times: std::ops::Range<i32>| -> String {
        times.map(|time| format!("{name}@{time} ")).collect()
    };
    let log = Log::of(&[&records("old", 0..100), &records("new", 100..150)]);
    let expected: Vec<_> = (0..50).map(|offset| format!("{offset}:new")).collect();
    for _ in 0..3 {
        assert_eq!(last(&log, 50), expected.join(" "));
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_hollow_batch_then_an_empty_one_then_data() {
    let log = Log::of_spans(&[vec![(0, 9, vec![0]), (10, 19, vec![])]]);
    assert_eq!(last(&log, 10), "0:0");
    log.producer(&[]).send(&drafts(0, "new"));
    assert_eq!(last(&log, 10), "0:0 20:new");
    assert_eq!(log.kseek("read --fetch-size 1 --format %o,").exits(0), "0,20,");
    assert_eq!(log.kseek("read --from 1 --format %o,").exits(0), "20,");
}

#[test]
#[ignore = "needs Kafka"]
fn a_hundred_records_over_a_hundred_million_offsets() {
    let spread = |n| n * 1_000_000;
    let two_ends = |n| if n < 50 { n } else { 100_000_000 + n };
    for offset in [spread, two_ends] {
        let log = Log::of_spans(&[(0..100).map(offset).map(|at| (at, at, vec![at])).collect()]);
        let mut expected = log.rows();
        assert_eq!(expected.len(), 100);
        for query in [Query::forward(), Query::backward()] {
            for reader in Reader::both(kafka()) {
                let (mut scan, mut found) = (reader.scan(&log, query.clone()), Vec::new());
                assert!(scan.finish(&mut found).is_none());
                assert_same(&found, &expected, &reader);
                assert!(scan.stats().requests() <= 48, "{reader}: {:?}", scan.stats());
            }
            expected.reverse();
        }
    }
}

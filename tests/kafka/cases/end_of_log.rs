//! Tests of reading the last N records when they are not at the last N offsets, because of
//! compaction, transaction markers, aborted records or deletion.

use kseek::{Isolation, Query};

use crate::doubts::hidden_offsets;
use crate::harness::{
    BatchLayout, LibraryReader, TestTopic, assert_same_records, parse_records, shared_cluster,
};

/// Runs `kseek tail`, and returns the records as `offset:key` separated by spaces.
fn last_records(topic: &TestTopic, count: usize) -> String {
    topic
        .kseek_with(&format!("tail -n {count} --format"), &["%o:%k "])
        .expect_exit(0)
        .trim_end()
        .to_owned()
}

#[test]
#[ignore = "needs Kafka"]
fn only_three_offsets_survive() {
    let topic = TestTopic::of_batch_layouts(&[vec![
        BatchLayout { first: 0, last: 2, offsets: vec![0] },
        BatchLayout { first: 3, last: 7, offsets: vec![5] },
        BatchLayout { first: 8, last: 9, offsets: vec![9] },
    ]]);
    assert_eq!(last_records(&topic, 3), "0:0 5:5 9:9");
}

#[test]
#[ignore = "needs Kafka"]
fn a_commit_marker_is_last() {
    let topic = TestTopic::new(1, &[]);
    topic.transactional_producer(&[]).write("a").commit();
    assert_eq!(last_records(&topic, 1), "0:a");
}

#[test]
#[ignore = "needs Kafka"]
fn data_and_markers_alternate() {
    let topic = TestTopic::new(1, &[]);
    let producer = topic.transactional_producer(&[]);
    for key in ["a", "b", "c", "d", "e", "f"] {
        producer.write(key).commit();
    }
    assert_eq!(last_records(&topic, 5), "2:b 4:c 6:d 8:e 10:f");
}

#[test]
#[ignore = "needs Kafka"]
fn a_long_aborted_transaction_is_last() {
    let topic = TestTopic::new(1, &[]);
    let producer = topic.transactional_producer(&["batch.size=4000"]);
    producer.write("a b c d e f").commit().write(&"lost ".repeat(5000)).abort();
    assert_eq!(last_records(&topic, 5), "1:b 2:c 3:d 4:e 5:f");
}

#[test]
#[ignore = "needs Kafka"]
fn an_aborted_version_shows_only_when_asked_for() {
    let topic = TestTopic::new(1, &[]);
    topic.transactional_producer(&[]).write("k=a").commit().write("k=b").abort();
    assert_eq!(topic.kseek("get k --format %s").expect_exit(0), "a");
    assert_eq!(
        topic.kseek("get k --format %s --isolation-level read_uncommitted").expect_exit(0),
        "b"
    );
}

#[test]
#[ignore = "needs Kafka"]
fn an_open_transaction_hides_newer_offsets_and_that_is_said() {
    let topic = TestTopic::new(1, &[]);
    topic.producer(&[]).write("k=old");
    let open = topic.transactional_producer(&[]);
    open.write("other");
    topic.transactional_producer(&[]).write("k=new").commit();

    let output = topic.kseek("get k --format %s");
    assert_eq!(output.expect_exit(0), "old");
    assert!(output.stderr.contains("open transaction"), "{}", output.stderr);
    topic.kseek("get k --strict").expect_exit(2);
    for reader in LibraryReader::both(shared_cluster()) {
        for (isolation, hidden) in [(Isolation::ReadCommitted, 3), (Isolation::ReadUncommitted, 0)]
        {
            let mut scan = reader.scan(&topic, Query::backward().key("k").isolation(isolation));
            assert!(scan.finish(&mut Vec::new()).is_none());
            assert_eq!(hidden_offsets(&scan.summary()), hidden, "{reader}");
        }
    }

    open.abort();
    let output = topic.kseek("get k --format %s --strict");
    assert_eq!((output.expect_exit(0), output.stderr.as_str()), ("new", ""));
}

#[test]
#[ignore = "needs Kafka"]
fn one_record_is_left_after_a_trim() {
    let topic = TestTopic::of(&[&format!("{} last", "gone ".repeat(100))]);
    topic.delete_records(0, 100);
    assert_eq!(last_records(&topic, 10), "100:last");
    topic.kseek("get gone").expect_exit(1);
}

#[test]
#[ignore = "needs Kafka"]
fn nothing_is_left_and_nothing_is_fetched() {
    let topic = TestTopic::of(&["a b c"]);
    topic.delete_records(0, 3);
    assert_eq!(last_records(&topic, 10), "");
    let mut scan =
        LibraryReader::cluster(shared_cluster()).scan(&topic, Query::backward().limit(10));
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
    let topic = TestTopic::of(&[&records("old", 0..100), &records("new", 100..150)]);
    let expected: Vec<_> = (0..50).map(|offset| format!("{offset}:new")).collect();
    for _ in 0..3 {
        assert_eq!(last_records(&topic, 50), expected.join(" "));
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_hollow_batch_then_an_empty_one_then_data() {
    let topic = TestTopic::of_batch_layouts(&[vec![
        BatchLayout { first: 0, last: 9, offsets: vec![0] },
        BatchLayout { first: 10, last: 19, offsets: vec![] },
    ]]);
    assert_eq!(last_records(&topic, 10), "0:0");
    topic.producer(&[]).send(&parse_records(0, "new"));
    assert_eq!(last_records(&topic, 10), "0:0 20:new");
    assert_eq!(topic.kseek("read --fetch-size 1 --format %o,").expect_exit(0), "0,20,");
    assert_eq!(topic.kseek("read --from 1 --format %o,").expect_exit(0), "20,");
}

#[test]
#[ignore = "needs Kafka"]
fn a_hundred_records_over_a_hundred_million_offsets() {
    let spread = |n| n * 1_000_000;
    let two_ends = |n| if n < 50 { n } else { 100_000_000 + n };
    for offset in [spread, two_ends] {
        let topic = TestTopic::of_batch_layouts(&[(0..100)
            .map(offset)
            .map(|at| BatchLayout { first: at, last: at, offsets: vec![at] })
            .collect()]);
        let mut expected = topic.records();
        assert_eq!(expected.len(), 100);
        for query in [Query::forward(), Query::backward()] {
            for reader in LibraryReader::both(shared_cluster()) {
                let mut scan = reader.scan(&topic, query.clone());
                let mut found = Vec::new();
                assert!(scan.finish(&mut found).is_none());
                assert_same_records(&found, &expected, &reader);
                assert!(scan.stats().requests() <= 48, "{reader}: {:?}", scan.stats());
            }
            expected.reverse();
        }
    }
}

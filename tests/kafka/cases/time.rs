//! Tests of time ranges on topics whose timestamps are out of order or wrong.

use std::time::Duration;

use kseek::Query;

use crate::doubts::doubted_offsets;
use crate::harness::{LibraryReader, TestTopic, shared_cluster};

/// Returns the offsets that kseek reads between two times in the first second of 1970, each
/// followed by a comma.
fn offsets_between(topic: &TestTopic, since_ms: u32, until_ms: u32) -> String {
    let [since, until] = [since_ms, until_ms].map(|ms| format!("1970-01-01T00:00:00.{ms:03}Z"));
    let line = format!("read --since {since} --until {until} --format %o,");
    topic.kseek(&line).expect_exit(0).to_owned()
}

#[test]
#[ignore = "needs Kafka"]
fn the_window_holds_a_partitions_only_record() {
    let topic = TestTopic::of(&["a@100"]);
    assert_eq!(offsets_between(&topic, 100, 101), "0,");
    assert_eq!(offsets_between(&topic, 0, 100), "");
    assert_eq!(offsets_between(&topic, 101, 999), "");
}

#[test]
#[ignore = "needs Kafka"]
fn timestamps_out_of_order() {
    assert_eq!(offsets_between(&TestTopic::of(&["a@100 b@300 c@200"]), 100, 250), "0,2,");
}

#[test]
#[ignore = "needs Kafka"]
fn one_record_dated_far_ahead_cuts_nothing() {
    let topic = TestTopic::of(&["a@100 b@110 wrong@4102444800000 c@120 d@130 e@900"]);
    assert_eq!(offsets_between(&topic, 100, 200), "0,1,3,4,");
}

#[test]
#[ignore = "needs Kafka"]
fn a_thousand_late_records_cut_the_window_only_with_a_lateness() {
    let late = |count| "late@20000 ".repeat(count);
    let topic = TestTopic::of(&[&format!("a@100 {} b@110 {} c@120", late(999), late(1000))]);
    for reader in LibraryReader::both(shared_cluster()) {
        for query in [Query::forward(), Query::backward()] {
            assert_eq!(reader.read(&topic, query.clone().until(200)).len(), 3, "{reader}");
            let query = query.until(200).lateness(Duration::from_secs(10));
            let mut scan = reader.scan(&topic, query);
            let mut records = Vec::new();
            assert!(scan.finish(&mut records).is_none());
            assert_eq!(records.len(), 2, "{reader}");
            assert_eq!(
                doubted_offsets(&scan.summary(), kseek::DoubtKind::UntilCut).map(|cut| cut.start),
                Some(1001),
                "{reader}"
            );
        }
    }
    let read = |flag| topic.kseek(&format!("read --until 1970-01-01T00:00:01Z --format %k {flag}"));
    let cut = read("--lateness 10s");
    assert_eq!(cut.expect_exit(0), "ab");
    assert!(cut.stderr.contains("--lateness"), "{}", cut.stderr);
    for flag in ["", "--lateness 1m", "--lateness any", "--strict"] {
        let whole = read(flag);
        assert_eq!((whole.expect_exit(0), whole.stderr.as_str()), ("abc", ""), "{flag}");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_ten_digit_time_is_in_seconds() {
    let topic = TestTopic::of(&["before@1506038399999 at@1506038400000"]);
    assert_eq!(topic.kseek("read --since 1506038400 --format %k").expect_exit(0), "at");
}

#[test]
#[ignore = "needs Kafka"]
fn under_log_append_time_a_batch_has_one_time() {
    let topic = TestTopic::new(1, &["message.timestamp.type=LogAppendTime"]);
    topic.producer(&["compression.type=gzip"]).write("a@100 b@300 c@200");
    let appended = topic.records()[0].timestamp.unwrap();
    assert_eq!(topic.kseek("read --format %T,").expect_exit(0), format!("{appended},").repeat(3));
    assert_eq!(topic.kseek(&format!("read --since {appended} --format %k")).expect_exit(0), "abc");
    assert_eq!(offsets_between(&topic, 0, 999), "");
}

#[test]
#[ignore = "needs Kafka"]
fn the_offset_of_the_greatest_timestamp() {
    let topic = TestTopic::of(&["a@100 b@300 c@200 d@300", "", "a@5"]);
    let expected = format!("{0}:0:1\n{0}:2:0\n", topic.name);
    assert_eq!(topic.get_offset_shell("max-timestamp"), expected);
    assert_eq!(topic.kseek("offsets --time max-timestamp").expect_exit(0), expected);
    assert_eq!(topic.kseek("offsets --time -3").expect_exit(0), expected);
}

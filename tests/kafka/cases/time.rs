//! Windows of time, over clocks that cannot be trusted.

use std::time::Duration;

use kseek::Query;

use crate::doubts::doubted_offsets;
use crate::lab::{Log, Reader, kafka};

/// The offsets in a window of the first second of 1970.
fn window(log: &Log, since_ms: u32, until_ms: u32) -> String {
    let [since, until] = [since_ms, until_ms].map(|ms| format!("1970-01-01T00:00:00.{ms:03}Z"));
    let line = format!("read --since {since} --until {until} --format %o,");
    log.kseek(&line).exits(0).to_owned()
}

#[test]
#[ignore = "needs Kafka"]
fn the_window_holds_a_partitions_only_record() {
    let log = Log::of(&["a@100"]);
    assert_eq!(window(&log, 100, 101), "0,");
    assert_eq!(window(&log, 0, 100), "");
    assert_eq!(window(&log, 101, 999), "");
}

#[test]
#[ignore = "needs Kafka"]
fn timestamps_out_of_order() {
    assert_eq!(window(&Log::of(&["a@100 b@300 c@200"]), 100, 250), "0,2,");
}

#[test]
#[ignore = "needs Kafka"]
fn one_record_dated_far_ahead_cuts_nothing() {
    let log = Log::of(&["a@100 b@110 wrong@4102444800000 c@120 d@130 e@900"]);
    assert_eq!(window(&log, 100, 200), "0,1,3,4,");
}

#[test]
#[ignore = "needs Kafka"]
fn a_thousand_late_records_cut_the_window_only_with_a_lateness() {
    let late = |count| "late@20000 ".repeat(count);
    let log = Log::of(&[&format!("a@100 {} b@110 {} c@120", late(999), late(1000))]);
    for reader in Reader::both(kafka()) {
        for query in [Query::forward(), Query::backward()] {
            assert_eq!(reader.read(&log, query.clone().until(200)).len(), 3, "{reader}");
            let query = query.until(200).lateness(Duration::from_secs(10));
            let (mut scan, mut rows) = (reader.scan(&log, query), Vec::new());
            assert!(scan.finish(&mut rows).is_none());
            assert_eq!(rows.len(), 2, "{reader}");
            assert_eq!(
                doubted_offsets(&scan.summary(), kseek::DoubtKind::UntilCut).map(|cut| cut.start),
                Some(1001),
                "{reader}"
            );
        }
    }
    let read = |flag| log.kseek(&format!("read --until 1970-01-01T00:00:01Z --format %k {flag}"));
    let cut = read("--lateness 10s");
    assert_eq!(cut.exits(0), "ab");
    assert!(cut.stderr.contains("--lateness"), "{}", cut.stderr);
    for flag in ["", "--lateness 1m", "--lateness any", "--strict"] {
        let whole = read(flag);
        assert_eq!((whole.exits(0), whole.stderr.as_str()), ("abc", ""), "{flag}");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_ten_digit_time_is_in_seconds() {
    let log = Log::of(&["before@1506038399999 at@1506038400000"]);
    assert_eq!(log.kseek("read --since 1506038400 --format %k").exits(0), "at");
}

#[test]
#[ignore = "needs Kafka"]
fn under_log_append_time_a_batch_has_one_time() {
    let log = Log::new(1, &["message.timestamp.type=LogAppendTime"]);
    log.producer(&["compression.type=gzip"]).write("a@100 b@300 c@200");
    let appended = log.rows()[0].timestamp.unwrap();
    assert_eq!(log.kseek("read --format %T,").exits(0), format!("{appended},").repeat(3));
    assert_eq!(log.kseek(&format!("read --since {appended} --format %k")).exits(0), "abc");
    assert_eq!(window(&log, 0, 999), "");
}

#[test]
#[ignore = "needs Kafka"]
fn the_offset_of_the_greatest_timestamp() {
    let log = Log::of(&["a@100 b@300 c@200 d@300", "", "a@5"]);
    let expected = format!("{0}:0:1\n{0}:2:0\n", log.name);
    assert_eq!(log.apache_offsets("max-timestamp"), expected);
    assert_eq!(log.kseek("offsets --time max-timestamp").exits(0), expected);
    assert_eq!(log.kseek("offsets --time -3").exits(0), expected);
}

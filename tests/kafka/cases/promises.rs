//! Order, cost and leaving no trace. Logs are written `key@timestamp`, in offset order.

use kseek::{ErrorKind, Limit, Query};

use crate::lab::{Draft, Log, Reader, kafka, run};

#[track_caller]
fn assert_reads(log: &Log, query: Query, expected: &str) {
    for reader in Reader::both(kafka()) {
        let rows = reader.read(log, query.clone());
        assert_eq!(
            Vec::from_iter(rows.iter().map(|r| r.to_string())).join(" "),
            expected,
            "{reader}"
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn each_key_is_merged_as_if_asked_alone() {
    let log = Log::of(&["A@100 B@10", "A@50"]);
    assert_reads(&log, Query::backward().keys(["A", "B"]).limit_per_key(1), "A@100 B@10");
    assert_reads(&log, Query::backward(), "A@50 B@10 A@100");
}

#[test]
#[ignore = "needs Kafka"]
fn a_partitions_next_record_decides_and_not_its_greatest() {
    let log = Log::of(&["a@100 a@110 a@10", "b@50 b@55 b@60"]);
    assert_reads(&log, Query::backward().limit(2), "b@60 b@55");
}

#[test]
#[ignore = "needs Kafka"]
fn a_later_offset_replaces_a_later_timestamp() {
    let log = Log::of(&["k@50", "k@100 k@10"]);
    assert_reads(&log, Query::backward().key("k").limit(1), "k@50");
}

#[test]
#[ignore = "needs Kafka"]
fn ties_go_by_partition() {
    let log = Log::of(&["a@7 b@7", "c@7"]);
    assert_reads(&log, Query::forward(), "a@7 b@7 c@7");
    assert_reads(&log, Query::backward(), "c@7 b@7 a@7");
}

#[test]
#[ignore = "needs Kafka"]
fn the_cost_of_a_look_up_follows_the_age_of_the_key() {
    let log = Log::new(8, &[]);
    let record = |n: i64| Draft {
        // One key is where no partitioner would put it.
        partition: (n == 39_901).then_some(stray_partition()),
        timestamp: Some(n),
        key: Some(format!("key-{n}").into()),
        value: Some(vec![b'x'; 250]),
        headers: Vec::new(),
    };
    log.producer(&["batch.size=16000"]).send(&Vec::from_iter((0..40_000).map(record)));

    for reader in Reader::both(kafka()) {
        let cost = |key: &str, found| {
            let mut scan = reader.scan(&log, Query::backward().key(key).limit(1));
            assert_eq!(scan.by_ref().map(Result::unwrap).count(), found);
            scan.stats().bytes_read()
        };
        let whole = cost("absent", 0);
        assert!(whole > 10_000_000, "{reader}: an absent key is proved by all {whole} bytes");
        for key in ["key-39900", "key-39901"] {
            let recent = cost(key, 1);
            assert!(recent < whole / 3, "{reader}: {key} took {recent} of {whole} bytes");
        }

        let mut scan = reader.scan(&log, Query::backward().key("absent").max_bytes(100_000));
        let error = scan.finish(&mut Vec::new()).expect("a spent budget is no answer");
        assert_eq!(error.limit(), Some(Limit::MaxBytes), "{reader}");
    }
    log.kseek("get absent --max-bytes 100000").exits(2);
}

fn stray_partition() -> i32 {
    use kseek::Partitioner::{Crc32, Fnv1a, Murmur2};
    let likely =
        [Murmur2, Crc32, Fnv1a].map(|hash| hash.partition(b"key-39901", 8.try_into().unwrap()));
    (0..8).find(|partition| !likely.contains(partition)).unwrap()
}

#[test]
#[ignore = "needs Kafka"]
fn no_topic_and_no_group_is_created() {
    for reader in Reader::both(kafka()) {
        let error = reader.scan_topics(&["never-created"], Query::forward()).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::UnknownTopic, "{reader}");
    }
    let [cluster, _] = kafka().sources();
    for command in ["tail", "read", "offsets", "batches"] {
        run([command, "never-created", &cluster]).exits(2);
    }
    // The controller works in order, so it would have made that topic before this one.
    let log = Log::of(&["k"]);
    log.kseek("get k").exits(0);
    log.kseek("get k -p 1").exits(2);

    let topics = kafka().topics();
    assert!(topics.contains(&log.name) && !topics.contains(&"never-created".to_owned()));
    kafka().assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn topics_are_listed_with_their_partition_counts() {
    let log = Log::new(3, &[]);
    for source in kafka().sources() {
        let listed = run(["topics", "--json", &source]);
        let own = listed.objects().find(|topic| topic["topic"] == log.name.as_str());
        assert_eq!(own.expect(&listed.stderr)["partitions"], 3, "{source}");
    }
}

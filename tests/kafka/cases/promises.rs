//! Tests of what kseek promises about the order of records, the cost of a look-up, and creating
//! nothing on the cluster. Records are written `key@timestamp`, in offset order.

use kseek::{ErrorKind, Limit, Query};

use crate::harness::{LibraryReader, ProducerRecord, TestTopic, run_kseek, shared_cluster};

/// Asserts that on both sources the query returns the `expected` records, in that order.
#[track_caller]
fn assert_reads(topic: &TestTopic, query: Query, expected: &str) {
    for reader in LibraryReader::both(shared_cluster()) {
        let records = reader.read(topic, query.clone());
        assert_eq!(
            Vec::from_iter(records.iter().map(|r| r.to_string())).join(" "),
            expected,
            "{reader}"
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn each_key_is_merged_as_if_asked_alone() {
    let topic = TestTopic::of(&["A@100 B@10", "A@50"]);
    assert_reads(&topic, Query::backward().keys(["A", "B"]).limit_per_key(1), "A@100 B@10");
    assert_reads(&topic, Query::backward(), "A@50 B@10 A@100");
}

#[test]
#[ignore = "needs Kafka"]
fn a_partitions_next_record_decides_and_not_its_greatest() {
    let topic = TestTopic::of(&["a@100 a@110 a@10", "b@50 b@55 b@60"]);
    assert_reads(&topic, Query::backward().limit(2), "b@60 b@55");
}

#[test]
#[ignore = "needs Kafka"]
fn a_later_offset_replaces_a_later_timestamp() {
    let topic = TestTopic::of(&["k@50", "k@100 k@10"]);
    assert_reads(&topic, Query::backward().key("k").limit(1), "k@50");
}

#[test]
#[ignore = "needs Kafka"]
fn ties_go_by_partition() {
    let topic = TestTopic::of(&["a@7 b@7", "c@7"]);
    assert_reads(&topic, Query::forward(), "a@7 b@7 c@7");
    assert_reads(&topic, Query::backward(), "c@7 b@7 a@7");
}

#[test]
#[ignore = "needs Kafka"]
fn the_cost_of_a_look_up_follows_the_age_of_the_key() {
    let topic = TestTopic::new(8, &[]);
    let record = |n: i64| ProducerRecord {
        // One key is where no partitioner would put it.
        partition: (n == 39_901).then_some(unlikely_partition()),
        timestamp: Some(n),
        key: Some(format!("key-{n}").into()),
        value: Some(vec![b'x'; 250]),
        headers: Vec::new(),
    };
    topic.producer(&["batch.size=16000"]).send(&Vec::from_iter((0..40_000).map(record)));

    for reader in LibraryReader::both(shared_cluster()) {
        let cost = |key: &str, found| {
            let mut scan = reader.scan(&topic, Query::backward().key(key).limit(1));
            assert_eq!(scan.by_ref().map(Result::unwrap).count(), found);
            scan.stats().bytes_read()
        };
        let whole = cost("absent", 0);
        assert!(whole > 10_000_000, "{reader}: an absent key is proved by all {whole} bytes");
        for key in ["key-39900", "key-39901"] {
            let recent = cost(key, 1);
            assert!(recent < whole / 3, "{reader}: {key} took {recent} of {whole} bytes");
        }

        let mut scan = reader.scan(&topic, Query::backward().key("absent").max_bytes(100_000));
        let error = scan.finish(&mut Vec::new()).expect("a spent budget is no answer");
        assert_eq!(error.limit(), Some(Limit::MaxBytes), "{reader}");
    }
    topic.kseek("get absent --max-bytes 100000").expect_exit(2);
}

/// Returns a partition in which no common partitioner would put `key-39901`.
fn unlikely_partition() -> i32 {
    use kseek::Partitioner::{Crc32, Fnv1a, Murmur2};
    let likely =
        [Murmur2, Crc32, Fnv1a].map(|hash| hash.partition(b"key-39901", 8.try_into().unwrap()));
    (0..8).find(|partition| !likely.contains(partition)).unwrap()
}

#[test]
#[ignore = "needs Kafka"]
fn no_topic_and_no_group_is_created() {
    for reader in LibraryReader::both(shared_cluster()) {
        let error = reader.scan_topics(&["never-created"], Query::forward()).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::UnknownTopic, "{reader}");
    }
    let [cluster, _] = shared_cluster().source_flags();
    for command in ["tail", "read", "offsets", "batches"] {
        run_kseek([command, "never-created", &cluster]).expect_exit(2);
    }
    // The controller works in order, so it would have created `never-created` before this topic.
    let topic = TestTopic::of(&["k"]);
    topic.kseek("get k").expect_exit(0);
    topic.kseek("get k -p 1").expect_exit(2);

    let topics = shared_cluster().topics();
    assert!(topics.contains(&topic.name) && !topics.contains(&"never-created".to_owned()));
    shared_cluster().assert_no_consumer_groups();
}

#[test]
#[ignore = "needs Kafka"]
fn topics_are_listed_with_their_partition_counts() {
    let topic = TestTopic::new(3, &[]);
    for source in shared_cluster().source_flags() {
        let listed = run_kseek(["topics", "--json", &source]);
        let own = listed.json_lines().find(|entry| entry["topic"] == topic.name.as_str());
        assert_eq!(own.expect(&listed.stderr)["partitions"], 3, "{source}");
    }
}

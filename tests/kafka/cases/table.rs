//! Tests of the commands that aggregate a whole topic: `table`, `--count-by` and `stats`.

use serde_json::Value;

use crate::harness::{ProducerRecord, TestTopic};

#[test]
#[ignore = "needs Kafka"]
fn a_table_holds_what_get_gives() {
    let topic =
        TestTopic::of(&["a=old@900 a=new@100 moved=old@200 gone@1", "moved=new@300 gone=null@400"]);
    assert_eq!(topic.kseek("table --format %k=%s,").expect_exit(0), "a=new,moved=new,");
    assert_eq!(topic.kseek("table --deleted --format %k,").expect_exit(0), "a,moved,gone,");
    assert_eq!(topic.kseek("table --contains old --count").expect_exit(0), "0\n");
}

#[test]
#[ignore = "needs Kafka"]
fn a_tiny_memory_changes_no_answer() {
    const KEYS: i64 = 6000;
    let topic = TestTopic::new(3, &[]);
    let record = |number: i64| ProducerRecord {
        timestamp: Some(number),
        key: Some(format!("key-{}", number % KEYS).into()),
        value: Some(number.to_string().into()),
        ..ProducerRecord::default()
    };
    topic.producer(&["batch.size=4000"]).send(&Vec::from_iter((0..3 * KEYS).map(record)));

    let latest = String::from_iter((2 * KEYS..3 * KEYS).map(|number| format!("{number},")));
    let counts = topic.kseek("read --count-by key").stdout;
    assert_eq!(counts.lines().filter(|line| line.contains("\t3\t")).count(), KEYS as usize);
    for memory in ["1", "50kB"] {
        assert_eq!(
            topic.kseek(&format!("table --format %s, --memory {memory}")).expect_exit(0),
            latest
        );
        assert_eq!(
            topic.kseek(&format!("read --count-by key --memory {memory}")).expect_exit(0),
            counts
        );
    }
}

#[test]
#[ignore = "needs Kafka"]
fn stats_knows_javas_partitioner_and_what_is_on_disk() {
    let topic = TestTopic::new(5, &[]);
    let keyed = |number| ProducerRecord {
        key: Some(format!("key-{number}").into()),
        ..ProducerRecord::default()
    };
    let records = Vec::from_iter((0..200).map(keyed));
    topic.producer(&["compression.type=gzip"]).send(&records);
    // Write one key to all five partitions, so that four of those records are misplaced.
    let copies = (0..5).map(|partition| ProducerRecord { partition: Some(partition), ..keyed(0) });
    topic.producer(&[]).send(&Vec::from_iter(copies));

    let stats: Value = topic.kseek("stats --json").json_lines().next().unwrap();
    assert_eq!((&stats["partitioner"], &stats["misplaced"]), (&"murmur2".into(), &4.into()));
    let segments = (0..5).flat_map(|partition| topic.segments(partition));
    let on_disk: u64 = segments.map(|path| path.metadata().unwrap().len()).sum();
    assert_eq!(stats["stored_bytes"], on_disk);
    assert_eq!(Vec::from_iter(stats["codecs"].as_object().unwrap().keys()), ["none", "gzip"]);
    assert_eq!(stats["codecs"]["none"]["batches"], 5);
}

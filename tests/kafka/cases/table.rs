//! Answers about a whole topic.

use serde_json::Value;

use crate::lab::{Draft, Log};

#[test]
#[ignore = "needs Kafka"]
fn a_table_holds_what_get_gives() {
    let log = Log::of(&["a=old@900 a=new@100 moved=old@200 gone@1", "moved=new@300 gone=null@400"]);
    assert_eq!(log.kseek("table --format %k=%s,").exits(0), "a=new,moved=new,");
    assert_eq!(log.kseek("table --deleted --format %k,").exits(0), "a,moved,gone,");
    assert_eq!(log.kseek("table --contains old --count").exits(0), "0\n");
}

#[test]
#[ignore = "needs Kafka"]
fn a_tiny_memory_changes_no_answer() {
    const KEYS: i64 = 6000;
    let log = Log::new(3, &[]);
    let record = |number: i64| Draft {
        timestamp: Some(number),
        key: Some(format!("key-{}", number % KEYS).into()),
        value: Some(number.to_string().into()),
        ..Draft::default()
    };
    log.producer(&["batch.size=4000"]).send(&Vec::from_iter((0..3 * KEYS).map(record)));

    let latest = String::from_iter((2 * KEYS..3 * KEYS).map(|number| format!("{number},")));
    let counts = log.kseek("read --count-by key").stdout;
    assert_eq!(counts.lines().filter(|line| line.contains("\t3\t")).count(), KEYS as usize);
    for memory in ["1", "50kB"] {
        assert_eq!(log.kseek(&format!("table --format %s, --memory {memory}")).exits(0), latest);
        assert_eq!(log.kseek(&format!("read --count-by key --memory {memory}")).exits(0), counts);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn stats_knows_javas_partitioner_and_what_is_on_disk() {
    let log = Log::new(5, &[]);
    let keyed = |number| Draft { key: Some(format!("key-{number}").into()), ..Draft::default() };
    let records = Vec::from_iter((0..200).map(keyed));
    log.producer(&["compression.type=gzip"]).send(&records);
    // Of one key in every partition, all but one are astray.
    let strays = (0..5).map(|partition| Draft { partition: Some(partition), ..keyed(0) });
    log.producer(&[]).send(&Vec::from_iter(strays));

    let stats: Value = log.kseek("stats --json").objects().next().unwrap();
    assert_eq!((&stats["partitioner"], &stats["misplaced"]), (&"murmur2".into(), &4.into()));
    let segments = (0..5).flat_map(|partition| log.segments(partition));
    let on_disk: u64 = segments.map(|path| path.metadata().unwrap().len()).sum();
    assert_eq!(stats["stored_bytes"], on_disk);
    assert_eq!(Vec::from_iter(stats["codecs"].as_object().unwrap().keys()), ["none", "gzip"]);
    assert_eq!(stats["codecs"]["none"]["batches"], 5);
}

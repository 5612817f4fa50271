//! The latest record for a key.

use std::fs;

use kseek::{Partitioner, Query};

use crate::lab::{Draft, Log, Reader, drafts, kafka, run};

#[test]
#[ignore = "needs Kafka"]
fn followed_by_a_million_other_records() {
    let log = Log::of(&["needle=found"]);
    let broker = format!("bootstrap.servers={}", kafka().address());
    let load = ["--topic", &log.name, "--num-records", "1000000", "--record-size", "1"];
    let how = ["--throughput", "-1", "--producer-props", &broker, "batch.size=100000"];
    kafka().tool("ProducerPerformance", &[&load[..], &how].concat());
    assert_eq!(log.apache_offsets("latest"), format!("{}:0:1000001\n", log.name));
    assert_eq!(log.kseek("get needle --format %o:%s").exits(0), "0:found");
}

#[test]
#[ignore = "needs Kafka"]
fn in_the_oldest_batch_and_the_newest() {
    let log = Log::new(1, &[]);
    let producer = log.producer(&["batch.size=2000"]);
    producer.write("k=oldest").write(&"other ".repeat(3000)).write("k=newer k=newest other");
    for tuning in ["", "--fetch-size 1", "--threads 4"] {
        assert_eq!(log.kseek(&format!("get k --format %s {tuning}")).exits(0), "newest");
    }
    assert_eq!(log.kseek("get k -n 9 --format %s,").exits(0), "newest,newer,oldest,");
}

#[test]
#[ignore = "needs Kafka"]
fn whichever_partitioner_placed_it() {
    let log = Log::new(15, &[]);
    let producer = log.producer(&[]);
    let get = |flags: &str| log.kseek(&format!("get TT0124 --format %p:%s {flags}"));

    // Java's producer places this one itself.
    producer.send(&[Draft { partition: None, ..drafts(0, "TT0124=java@100").remove(0) }]);
    assert_eq!(get("").exits(0), "10:java");
    for (partition, writer, time) in [(9, "librdkafka", 200), (2, "sarama", 300), (7, "own", 400)] {
        producer.send(&drafts(partition, &format!("TT0124={writer}@{time}")));
        assert_eq!(get("").exits(0), format!("{partition}:{writer}"));
    }

    let [cluster, _] = kafka().sources();
    for (partitioner, found) in [("murmur2", "java"), ("crc32", "librdkafka"), ("fnv1a", "sarama")]
    {
        let line = format!("get TT0124 --format %s --partitioner {partitioner}");
        assert_eq!(run(log.arguments(&line, &cluster)).exits(0), found);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn murmur2_agrees_with_the_java_producer() {
    let log = Log::new(7, &[]);
    let keys: Vec<Vec<u8>> = (0..=255).map(|byte| vec![byte; usize::from(byte) % 23]).collect();
    let record = |key: &Vec<u8>| Draft { key: Some(key.clone()), ..Draft::default() };
    log.producer(&[]).send(&Vec::from_iter(keys.iter().map(record)));
    let query = Query::backward().keys(&keys).partitioner(Partitioner::Murmur2);
    assert_eq!(Reader::cluster(kafka()).read(&log, query).len(), keys.len());
}

#[test]
#[ignore = "needs Kafka"]
fn found_deleted_and_absent_are_different_answers() {
    let log = Log::of(&["a=1 b=1 a=2 b=null"]);
    assert_eq!(log.kseek("get a --format %s").exits(0), "2");
    assert_eq!(log.kseek("get b --format %o:%S").exits(3), "3:-1");
    assert_eq!(log.kseek("get c").exits(1), "");
    assert_eq!(log.kseek("get b a --format %k").exits(3), "ba");
    assert_eq!(log.kseek("get c b a --format %k").exits(1), "ba");
}

#[test]
#[ignore = "needs Kafka"]
fn six_keys_that_look_alike() {
    let log = Log::new(1, &[]);
    let keys = [Some("k"), Some("k "), Some("K"), Some("k1"), Some(""), None];
    let record = |key: Option<&str>| Draft { key: key.map(Vec::from), ..drafts(0, "_").remove(0) };
    log.producer(&[]).send(&keys.map(record));
    for (offset, key) in keys.into_iter().flatten().enumerate() {
        let output = log.kseek_with("get -n 9 --format %o", &[key]);
        assert_eq!(output.exits(0), offset.to_string(), "{key:?}");
    }
    assert_eq!(log.kseek("read --format %K,").exits(0), "1,2,1,2,0,-1,");
}

#[test]
#[ignore = "needs Kafka"]
fn ids_saved_from_a_spreadsheet() {
    let ids: Vec<_> = (0..500).map(|n| format!("id{n}")).collect();
    let (missing, present) = (&ids[490..], &ids[..490]);
    let log = Log::of(&[&present[..200].join(" "), &present[200..].join(" ")]);

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ids.csv");
    for text in [ids.join("\n"), format!("\u{feff}{}\r\n\r\n", ids.join("\r\n"))] {
        fs::write(&file, text).unwrap();
        let get = |flags| log.kseek_with(flags, &["--keys-from", file.to_str().unwrap()]);
        assert_eq!(get("get --format %k\\n").exits(1), present.join("\n") + "\n");
        assert_eq!(get("get --absent").exits(1), missing.join("\n") + "\n");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn ranked_by_the_applications_own_clock() {
    let log = Log::of(&[r#"k={"v":99}@1 k={"v":10}@2"#, r#"k={"v":9}@3"#]);
    assert_eq!(log.kseek("get k --format %s").exits(0), r#"{"v":9}"#);
    assert_eq!(log.kseek("get k --format %s --order-by /v").exits(0), r#"{"v":10}"#);
}

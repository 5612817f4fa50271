//! Tests of looking up the latest record for a key.

use std::fs;

use kseek::{Partitioner, Query};

use crate::harness::{
    LibraryReader, ProducerRecord, TestTopic, parse_records, run_kseek, shared_cluster,
};

#[test]
#[ignore = "needs Kafka"]
fn followed_by_a_million_other_records() {
    let topic = TestTopic::of(&["needle=found"]);
    let broker = format!("bootstrap.servers={}", shared_cluster().address());
    let load = ["--topic", &topic.name, "--num-records", "1000000", "--record-size", "1"];
    let how = ["--throughput", "-1", "--producer-props", &broker, "batch.size=100000"];
    shared_cluster().tool("ProducerPerformance", &[&load[..], &how].concat());
    assert_eq!(topic.get_offset_shell("latest"), format!("{}:0:1000001\n", topic.name));
    assert_eq!(topic.kseek("get needle --format %o:%s").expect_exit(0), "0:found");
}

#[test]
#[ignore = "needs Kafka"]
fn in_the_oldest_batch_and_the_newest() {
    let topic = TestTopic::new(1, &[]);
    let producer = topic.producer(&["batch.size=2000"]);
    producer.write("k=oldest").write(&"other ".repeat(3000)).write("k=newer k=newest other");
    for tuning in ["", "--fetch-size 1", "--threads 4"] {
        assert_eq!(topic.kseek(&format!("get k --format %s {tuning}")).expect_exit(0), "newest");
    }
    assert_eq!(topic.kseek("get k -n 9 --format %s,").expect_exit(0), "newest,newer,oldest,");
}

#[test]
#[ignore = "needs Kafka"]
fn whichever_partitioner_placed_it() {
    let topic = TestTopic::new(15, &[]);
    let producer = topic.producer(&[]);
    let get = |flags: &str| topic.kseek(&format!("get TT0124 --format %p:%s {flags}"));

    // Java's producer chooses this record's partition itself.
    producer.send(&[ProducerRecord {
        partition: None,
        ..parse_records(0, "TT0124=java@100").remove(0)
    }]);
    assert_eq!(get("").expect_exit(0), "10:java");
    for (partition, writer, time) in [(9, "librdkafka", 200), (2, "sarama", 300), (7, "own", 400)] {
        producer.send(&parse_records(partition, &format!("TT0124={writer}@{time}")));
        assert_eq!(get("").expect_exit(0), format!("{partition}:{writer}"));
    }

    let [cluster, _] = shared_cluster().source_flags();
    for (partitioner, found) in [("murmur2", "java"), ("crc32", "librdkafka"), ("fnv1a", "sarama")]
    {
        let line = format!("get TT0124 --format %s --partitioner {partitioner}");
        assert_eq!(run_kseek(topic.arguments(&line, &cluster)).expect_exit(0), found);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn murmur2_agrees_with_the_java_producer() {
    let topic = TestTopic::new(7, &[]);
    let keys: Vec<Vec<u8>> = (0..=255).map(|byte| vec![byte; usize::from(byte) % 23]).collect();
    let record =
        |key: &Vec<u8>| ProducerRecord { key: Some(key.clone()), ..ProducerRecord::default() };
    topic.producer(&[]).send(&Vec::from_iter(keys.iter().map(record)));
    let query = Query::backward().keys(&keys).partitioner(Partitioner::Murmur2);
    assert_eq!(LibraryReader::cluster(shared_cluster()).read(&topic, query).len(), keys.len());
}

#[test]
#[ignore = "needs Kafka"]
fn found_deleted_and_absent_are_different_answers() {
    let topic = TestTopic::of(&["a=1 b=1 a=2 b=null"]);
    assert_eq!(topic.kseek("get a --format %s").expect_exit(0), "2");
    assert_eq!(topic.kseek("get b --format %o:%S").expect_exit(3), "3:-1");
    assert_eq!(topic.kseek("get c").expect_exit(1), "");
    assert_eq!(topic.kseek("get b a --format %k").expect_exit(3), "ba");
    assert_eq!(topic.kseek("get c b a --format %k").expect_exit(1), "ba");
}

#[test]
#[ignore = "needs Kafka"]
fn six_keys_that_look_alike() {
    let topic = TestTopic::new(1, &[]);
    let keys = [Some("k"), Some("k "), Some("K"), Some("k1"), Some(""), None];
    let record = |key: Option<&str>| ProducerRecord {
        key: key.map(Vec::from),
        ..parse_records(0, "_").remove(0)
    };
    topic.producer(&[]).send(&keys.map(record));
    for (offset, key) in keys.into_iter().flatten().enumerate() {
        let output = topic.kseek_with("get -n 9 --format %o", &[key]);
        assert_eq!(output.expect_exit(0), offset.to_string(), "{key:?}");
    }
    assert_eq!(topic.kseek("read --format %K,").expect_exit(0), "1,2,1,2,0,-1,");
}

#[test]
#[ignore = "needs Kafka"]
fn ids_saved_from_a_spreadsheet() {
    let ids: Vec<_> = (0..500).map(|n| format!("id{n}")).collect();
    let missing = &ids[490..];
    let present = &ids[..490];
    let topic = TestTopic::of(&[&present[..200].join(" "), &present[200..].join(" ")]);

    let temp_dir = tempfile::tempdir().unwrap();
    let file = temp_dir.path().join("ids.csv");
    for text in [ids.join("\n"), format!("\u{feff}{}\r\n\r\n", ids.join("\r\n"))] {
        fs::write(&file, text).unwrap();
        let get = |flags| topic.kseek_with(flags, &["--keys-from", file.to_str().unwrap()]);
        assert_eq!(get("get --format %k\\n").expect_exit(1), present.join("\n") + "\n");
        assert_eq!(get("get --absent").expect_exit(1), missing.join("\n") + "\n");
    }
}

#[test]
#[ignore = "needs Kafka"]
fn ranked_by_the_applications_own_clock() {
    let topic = TestTopic::of(&[r#"k={"v":99}@1 k={"v":10}@2"#, r#"k={"v":9}@3"#]);
    assert_eq!(topic.kseek("get k --format %s").expect_exit(0), r#"{"v":9}"#);
    assert_eq!(topic.kseek("get k --format %s --order-by /v").expect_exit(0), r#"{"v":10}"#);
}

//! Tests that decoded keys, filters and selected fields work on a cluster as they do on its log
//! directory.

use std::path::Path;

use crate::harness::{ProducerRecord, TestTopic};

const ENCODINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/encodings");

#[test]
#[ignore = "needs Kafka"]
fn one_key_under_two_schema_ids_is_one_key() {
    let topic = TestTopic::new(3, &[]);
    // The Avro long 42 is one byte, 84.
    let record = |(partition, schema_id, key, timestamp): (i32, u8, u8, i64)| ProducerRecord {
        partition: Some(partition),
        timestamp: Some(timestamp),
        key: Some(vec![0, 0, 0, 0, schema_id, key]),
        value: Some(format!(r#"{{"at":{timestamp}}}"#).into()),
        ..ProducerRecord::default()
    };
    topic.producer(&[]).send(&[(0, 1, 84, 100), (2, 2, 84, 200), (1, 1, 86, 300)].map(record));
    topic.transactional_producer(&[]).send(&[record((1, 3, 84, 400))]).abort();

    let schema = format!("{ENCODINGS}/files/avro/parcel-key.avsc");
    let directory = tempfile::tempdir().unwrap();
    let file = ["--key-avro-schema", &schema];
    // This fails, because no flag says which of the two schema ids the file is for.
    topic.kseek_with(r#"get {"id":44}"#, &file).expect_exit(2);

    let index_dir = directory.path().to_str().unwrap();
    let flags = [file[0], file[1], "--key-schema-id", "1,2", "--index-dir", index_dir];
    for is_indexed in [false, true] {
        let run = |line| topic.kseek_with(line, &flags);
        let history = run(r#"get {"id":42} -n 5 --fields /at,key:/id --csv --stats"#);
        assert_eq!(history.expect_exit(0), "/at,key:/id\n200,42\n100,42\n");
        assert_eq!(history.stderr.contains("the index covered"), is_indexed);
        assert_eq!(run(r#"get {"id":44}"#).expect_exit(1), "");
        assert_eq!(run("table --fields /at").expect_exit(0), "200\n300\n");
        assert_eq!(
            run("tail --filter .key.id==42 --filter .value.at>150 --fields /at").expect_exit(0),
            "200\n"
        );
        for source in topic.kafka.source_flags() {
            crate::harness::run_kseek(topic.arguments("index", &source).chain(flags))
                .expect_exit(0);
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_streams_keys_are_found_on_a_broker() {
    let segment = Path::new(ENCODINGS).join("log/session-windows-0/00000000000000000000.log");
    let topic = TestTopic::of_segments(&[vec![segment]]);
    assert_eq!(
        topic.kseek("get user1 -n 9 --key-window session --format %s").expect_exit(0),
        "531"
    );
    assert_eq!(
        topic
            .kseek("grep -vw user1 --oldest-first --key-window session --format %s")
            .expect_exit(0),
        "24"
    );
}

//! Decoded keys, filters and chosen fields, on a cluster as on its files.

use std::path::Path;

use crate::lab::{Draft, Log};

const ENCODINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/encodings");

#[test]
#[ignore = "needs Kafka"]
fn one_key_under_two_schema_ids_is_one_key() {
    let log = Log::new(3, &[]);
    // The Avro long 42 is one byte, 84.
    let record = |(partition, schema_id, key, timestamp): (i32, u8, u8, i64)| Draft {
        partition: Some(partition),
        timestamp: Some(timestamp),
        key: Some(vec![0, 0, 0, 0, schema_id, key]),
        value: Some(format!(r#"{{"at":{timestamp}}}"#).into()),
        ..Draft::default()
    };
    log.producer(&[]).send(&[(0, 1, 84, 100), (2, 2, 84, 200), (1, 1, 86, 300)].map(record));
    log.transactional_producer(&[]).send(&[record((1, 3, 84, 400))]).abort();

    let schema = format!("{ENCODINGS}/files/avro/parcel-key.avsc");
    let folder = tempfile::tempdir().unwrap();
    let file = ["--key-avro-schema", &schema];
    // Nothing says which of the two ids the file is for.
    log.kseek_with(r#"get {"id":44}"#, &file).exits(2);

    let index_dir = folder.path().to_str().unwrap();
    let flags = [file[0], file[1], "--key-schema-id", "1,2", "--index-dir", index_dir];
    for is_indexed in [false, true] {
        let run = |line| log.kseek_with(line, &flags);
        let history = run(r#"get {"id":42} -n 5 --fields /at,key:/id --csv --stats"#);
        assert_eq!(history.exits(0), "/at,key:/id\n200,42\n100,42\n");
        assert_eq!(history.stderr.contains("the index covered"), is_indexed);
        assert_eq!(run(r#"get {"id":44}"#).exits(1), "");
        assert_eq!(run("table --fields /at").exits(0), "200\n300\n");
        assert_eq!(
            run("tail --filter .key.id==42 --filter .value.at>150 --fields /at").exits(0),
            "200\n"
        );
        for source in log.kafka.sources() {
            crate::lab::run(log.arguments("index", &source).chain(flags)).exits(0);
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn kafka_streams_keys_are_found_on_a_broker() {
    let segment = Path::new(ENCODINGS).join("log/session-windows-0/00000000000000000000.log");
    let log = Log::of_segments(&[vec![segment]]);
    assert_eq!(log.kseek("get user1 -n 9 --key-window session --format %s").exits(0), "531");
    assert_eq!(
        log.kseek("grep -vw user1 --oldest-first --key-window session --format %s").exits(0),
        "24"
    );
}

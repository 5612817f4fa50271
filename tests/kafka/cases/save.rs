//! Tests of saved copies, against Apache's consumer and `kafka-dump-log`.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::harness::{
    CommandOutput, TestTopic, assert_same_records, is_kfake, kafka_version, parse_records,
    run_kseek,
};

fn save(topic: &TestTopic, copy: &TempDir, flags: &str) -> CommandOutput {
    let [cluster, _] = topic.kafka.source_flags();
    let line = format!("save {flags}");
    run_kseek(topic.arguments(&line, &cluster).chain(copy.path().to_str()))
}

fn on_copy(topic: &TestTopic, copy: &TempDir, line: &str) -> CommandOutput {
    run_kseek(topic.arguments(line, &format!("--log-dir={}", copy.path().display())))
}

/// Has `kafka-dump-log` check a partition's segments and indexes, and returns the offsets of the
/// records that it prints, markers included.
fn dump_log(topic: &TestTopic, directory: &Path) -> Vec<i64> {
    let files = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files = Vec::from_iter(files.filter(|path| path.extension().is_some()));
    files.sort();
    let files = Vec::from_iter(files.iter().map(|path| path.to_str().unwrap())).join(",");
    let dump = topic.kafka.tool("DumpLogSegments", &["--deep-iteration", "--files", &files]);
    for complaint in ["isvalid: false", "invalid bytes", "ismatch", "out of order"] {
        assert!(!dump.contains(complaint), "{dump}");
    }
    let offset = |line: &str| line.strip_prefix("| offset: ")?.split(' ').next()?.parse().ok();
    dump.lines().filter_map(offset).collect()
}

#[test]
#[ignore = "needs Kafka"]
fn a_copy_answers_as_the_cluster_does_and_kafka_reads_its_files() {
    let topic = TestTopic::new(2, &[]);
    let [first, second] = ["lz4", "none"]
        .map(|codec| topic.transactional_producer(&[&format!("compression.type={codec}")]));
    let padding = "x".repeat(9000);
    for round in 0..6 {
        let batch = |partition| {
            parse_records(
                partition,
                &format!("a={padding}@{round}1 b=2@{round}2 c={round}@{round}3"),
            )
        };
        first.send(&[batch(0), batch(1)].concat());
        second.send(&batch(0));
        let (committed, aborted) =
            if round % 2 == 0 { (&first, &second) } else { (&second, &first) };
        committed.commit();
        aborted.abort();
    }
    let expected = topic.records();
    let [cluster, _] = topic.kafka.source_flags();
    // The range starts and ends inside batches, and before the markers of both producers.
    for flags in ["", "--from 1 --to 13", "--since 1970-01-01T00:00:00.022Z", "--key b"] {
        let copy = TempDir::new().unwrap();
        save(&topic, &copy, flags).expect_exit(0);
        for command in ["read --json", "read -r --json --show-transactions", "table --json"] {
            let line = format!("{command} {flags}");
            let of_cluster = run_kseek(topic.arguments(&line, &cluster));
            assert_eq!(on_copy(&topic, &copy, &line).expect_exit(0), of_cluster.expect_exit(0));
        }
        if flags.is_empty() {
            let mut records = on_copy(&topic, &copy, "read --json").records();
            records.sort_by_key(|record| record.partition);
            assert_same_records(&records, &expected, "the copy");
        }
        // Before Kafka 4.3, the tool's class is in another package.
        if !is_kfake() && kafka_version() >= (4, 3) {
            let batches = on_copy(&topic, &copy, "batches -p 0 --json --lenient");
            let counts = batches.json_lines().map(|it| it["records"].as_u64().unwrap() as usize);
            let dumped = dump_log(&topic, &copy.path().join(format!("{}-0", topic.name)));
            assert!(
                dumped.len() == counts.sum::<usize>() && !dumped.is_empty(),
                "{flags}: {dumped:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_copy_outlives_retention_and_refuses_a_topic_that_was_made_again() {
    let topic = TestTopic::of(&["a b c"]);
    let open = topic.transactional_producer(&[]);
    open.write("d");
    let copy = TempDir::new().unwrap();
    assert!(save(&topic, &copy, "").stderr.contains("hidden by an open transaction"));
    let keys = |flags| on_copy(&topic, &copy, &format!("read --format %k {flags}"));
    assert_eq!(keys("").expect_exit(0), "abc");

    open.commit();
    assert_eq!(topic.records().len(), 4);
    topic.delete_records(0, 3);
    topic.grow_to_partitions(2);
    topic.producer(&[]).send(&parse_records(1, "e"));
    save(&topic, &copy, "").expect_exit(0);
    assert_eq!(keys("-p 0").expect_exit(0), "abcd");
    assert_eq!(keys("-p 1").expect_exit(0), "e");

    topic.producer(&[]).write("f g");
    topic.delete_records(0, 6);
    save(&topic, &copy, "").expect_exit(2);
    assert_eq!(keys("-p 0").expect_exit(2), "abcdg");

    topic.delete();
    topic.create(2, &[]);
    topic.producer(&[]).write("1 2 3 4 5 6 7 8");
    save(&topic, &copy, "").expect_exit(2);
    assert_eq!(keys("-p 0").expect_exit(2), "abcdg");
}

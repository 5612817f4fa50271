//! Tests of listing open transactions, and of showing whether each record's transaction was
//! committed or aborted.

use std::collections::BTreeSet;

use kseek::{Isolation, Query, TransactionState};
use serde_json::json;

use super::site::{group_cluster, select_fields};
use crate::harness::{TestTopic, is_kfake, kafka_version, parse_records, run_kseek};

#[test]
#[ignore = "needs Kafka"]
fn each_open_transaction_has_a_row() {
    let cluster = group_cluster();
    let topic = cluster.topic("held", 3);
    assert_eq!(topic.kseek("transactions").expect_exit(0), "");
    let producer = |id| topic.producer(&[id, "transaction.timeout.ms=3600000"]);
    let [first, second] = ["transactional.id=first", "transactional.id=second"].map(producer);
    first
        .write("a@1")
        .commit()
        .send(&[parse_records(0, "b@2 c@3"), parse_records(2, "d@4")].concat());
    second.write("e@5").abort().write("f@6");
    topic.producer(&[]).write("g@7");

    let members = ["partition", "first_offset", "hidden_offsets", "first_timestamp"];
    let [from_cluster, from_files] = cluster
        .kafka
        .source_flags()
        .map(|it| run_kseek(topic.arguments("transactions --json", &it)));
    for output in [&from_cluster, &from_files] {
        assert_eq!(
            select_fields(output, &members),
            json!([[0, 2, 6, 2], [0, 6, 2, 6], [2, 0, 1, 4]])
        );
    }
    assert_eq!(
        select_fields(&from_cluster, &["producer_id"]),
        select_fields(&from_files, &["producer_id"])
    );
    assert!(
        is_kfake() || from_files.stderr.contains("a log directory does not tell"),
        "{from_files:?}"
    );

    let coordinated = select_fields(&from_cluster, &["transactional_id", "timeout_ms"]);
    if kafka_version() < (3, 0) {
        assert_eq!(coordinated, json!([[null, null], [null, null], [null, null]]));
        assert!(from_cluster.stderr.contains("are left out"), "{}", from_cluster.stderr);
        return;
    }
    assert_eq!(coordinated, json!([["first", 3600000], ["second", 3600000], ["first", 3600000]]));
    let broker = cluster.kafka.address();
    let describe = ["--bootstrap-server", &broker, "describe", "--transactional-id", "second"];
    let apache = cluster.kafka.tool("TransactionsCommand", &describe);
    let second = from_cluster.json_lines().nth(1).unwrap();
    for member in ["producer_id", "start_timestamp"] {
        let number = second[member].to_string();
        assert!(apache.split_whitespace().any(|it| it == number), "{apache}");
    }
    assert!(second["open_ms"].as_i64().unwrap() < 3_600_000 && from_cluster.stderr.is_empty());
}

/// Creates a topic with interleaved transactions. Each record's value is the final state of its
/// transaction (`committed`, `aborted` or `open`), or null if the record is in none.
fn interleaved_transactions(seed: u64) -> TestTopic {
    let topic = TestTopic::new(2, &[]);
    let mut random = fastrand::Rng::with_seed(seed);
    let plain = topic.producer(&[]);
    let stuck = topic.transactional_producer(&[]);
    let mut writers = [(); 3].map(|()| (topic.transactional_producer(&[]), "committed"));
    for step in 0..90 {
        let mut records = |outcome| {
            parse_records(random.i32(0..2), &format!("k{}={outcome} x={outcome}", step % 7))
        };
        let own = records(writers[step % 3].1);
        let outside = records("null");
        let open = records("open");
        let (producer, outcome) = &mut writers[step % 3];
        producer.send(&own);
        if step % 5 == 0 {
            plain.send(&outside);
        }
        if step >= 50 && step % 10 == 0 {
            stuck.send(&open);
        }
        if step >= 87 || random.bool() {
            if *outcome == "committed" {
                producer.commit();
            } else {
                producer.abort();
            }
            *outcome = ["committed", "aborted"][random.usize(..2)];
        }
    }
    topic
}

#[test]
#[ignore = "needs Kafka"]
fn every_record_and_batch_says_what_became_of_it() {
    let topic = interleaved_transactions(1);
    let all: usize = topic.read(Isolation::ReadUncommitted).iter().map(|it| it.records.len()).sum();
    for flags in
        ["read", "read -r", "read --fetch-size 1", "read -r --fetch-size 300", "tail -n 999"]
    {
        let output = topic.kseek(&format!("{flags} --show-transactions --json"));
        assert_eq!(output.expect_exit(0).lines().count(), all, "{flags}");
        for record in output.json_lines() {
            assert_eq!(record["transaction"], record["value"], "{flags}: {record}");
            assert!(record["producer_id"].is_i64());
        }
    }
    for line in
        ["get k1 k2 k3 -n 99", "table --deleted", "read --around 0=60 -C 50", "grep ^k3$ -C 2"]
    {
        let output = topic.kseek(&format!("{line} --show-transactions --json"));
        assert!(output.json_lines().count() > 5, "{line}: {}", output.stderr);
        assert!(output.json_lines().all(|it| it["transaction"] == it["value"]), "{line}");
    }
    let aborted = topic.kseek("read --isolation-level read_uncommitted --contains aborted --count");
    let filtered = topic
        .kseek_with("read --show-transactions --count --filter", &[r#".transaction == "aborted""#]);
    assert_eq!(filtered.expect_exit(0), aborted.expect_exit(0));
    let counted = topic.kseek("read --show-transactions --count-by transaction");
    assert!(counted.expect_exit(0).contains(&format!("aborted\t{}\t", aborted.stdout.trim())));

    let records = Vec::from_iter(topic.kseek("read --show-transactions --json").json_lines());
    let mut kinds = BTreeSet::new();
    for batch in topic.kseek("batches --json").json_lines() {
        let is_first = |it: &&serde_json::Value| {
            (&it["partition"], &it["offset"]) == (&batch["partition"], &batch["base_offset"])
        };
        let expected = match batch["kind"].as_str().unwrap() {
            "commit" => json!("committed"),
            "abort" => json!("aborted"),
            _ => records.iter().find(is_first).unwrap()["value"].clone(),
        };
        assert_eq!(batch["transaction"], expected, "{batch}");
        kinds.insert(format!("{} {}", batch["kind"], batch["transaction"]));
    }
    assert_eq!(kinds.len(), 6, "{kinds:?}");
}

#[test]
#[ignore = "needs Kafka"]
fn the_library_does_not_guess() {
    let cluster = group_cluster();
    let topic = cluster.topic("unguessed", 1);
    topic.transactional_producer(&[]).write("a").commit().write("b").abort();
    for source in cluster.sources() {
        let topic = source.topic(&topic.name).unwrap();
        let states =
            |query| Vec::from_iter(topic.scan(query).map(|it| it.unwrap().transaction().unwrap()));
        use TransactionState::{Aborted, Committed, Unknown};
        assert_eq!(states(Query::forward()), [Committed]);
        assert_eq!(states(Query::forward().isolation(Isolation::ReadUncommitted)), [Unknown; 2]);
        assert_eq!(states(Query::forward().show_transactions()), [Committed, Aborted]);
        assert!(topic.scan(Query::forward().show_transactions().follow()).next().unwrap().is_err());
    }
}

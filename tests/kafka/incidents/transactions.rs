//! Open transactions, and what became of the others.

use std::collections::BTreeSet;

use kseek::{Isolation, Query, TransactionState};
use serde_json::json;

use super::site::{pick, site};
use crate::lab::{Log, drafts, is_kfake, run, version};

#[test]
#[ignore = "needs Kafka"]
fn each_open_transaction_has_a_row() {
    let (site, log) = (site(), site().topic("held", 3));
    assert_eq!(log.kseek("transactions").exits(0), "");
    let producer = |id| log.producer(&[id, "transaction.timeout.ms=3600000"]);
    let [first, second] = ["transactional.id=first", "transactional.id=second"].map(producer);
    first.write("a@1").commit().send(&[drafts(0, "b@2 c@3"), drafts(2, "d@4")].concat());
    second.write("e@5").abort().write("f@6");
    log.producer(&[]).write("g@7");

    let members = ["partition", "first_offset", "hidden_offsets", "first_timestamp"];
    let [cluster, files] =
        site.kafka.sources().map(|it| run(log.arguments("transactions --json", &it)));
    for output in [&cluster, &files] {
        assert_eq!(pick(output, &members), json!([[0, 2, 6, 2], [0, 6, 2, 6], [2, 0, 1, 4]]));
    }
    assert_eq!(pick(&cluster, &["producer_id"]), pick(&files, &["producer_id"]));
    assert!(is_kfake() || files.stderr.contains("a log directory does not tell"), "{files:?}");

    let coordinated = pick(&cluster, &["transactional_id", "timeout_ms"]);
    if version() < (3, 0) {
        assert_eq!(coordinated, json!([[null, null], [null, null], [null, null]]));
        return assert!(cluster.stderr.contains("are left out"), "{}", cluster.stderr);
    }
    assert_eq!(coordinated, json!([["first", 3600000], ["second", 3600000], ["first", 3600000]]));
    let broker = site.kafka.address();
    let describe = ["--bootstrap-server", &broker, "describe", "--transactional-id", "second"];
    let apache = site.kafka.tool("TransactionsCommand", &describe);
    let second = cluster.objects().nth(1).unwrap();
    for member in ["producer_id", "start_timestamp"] {
        let number = second[member].to_string();
        assert!(apache.split_whitespace().any(|it| it == number), "{apache}");
    }
    assert!(second["open_ms"].as_i64().unwrap() < 3_600_000 && cluster.stderr.is_empty());
}

/// Each record's value says how its transaction is going to end.
fn tangle(seed: u64) -> Log {
    let (log, mut random) = (Log::new(2, &[]), fastrand::Rng::with_seed(seed));
    let (plain, stuck) = (log.producer(&[]), log.transactional_producer(&[]));
    let mut writers = [(); 3].map(|()| (log.transactional_producer(&[]), "committed"));
    for step in 0..90 {
        let mut records =
            |fate| drafts(random.i32(0..2), &format!("k{}={fate} x={fate}", step % 7));
        let (own, outside, open) = (records(writers[step % 3].1), records("null"), records("open"));
        let (producer, fate) = &mut writers[step % 3];
        producer.send(&own);
        if step % 5 == 0 {
            plain.send(&outside);
        }
        if step >= 50 && step % 10 == 0 {
            stuck.send(&open);
        }
        if step >= 87 || random.bool() {
            let _ = if *fate == "committed" { producer.commit() } else { producer.abort() };
            *fate = ["committed", "aborted"][random.usize(..2)];
        }
    }
    log
}

#[test]
#[ignore = "needs Kafka"]
fn every_record_and_batch_says_what_became_of_it() {
    let log = tangle(1);
    let all: usize = log.read(Isolation::ReadUncommitted).iter().map(|it| it.rows.len()).sum();
    for flags in
        ["read", "read -r", "read --fetch-size 1", "read -r --fetch-size 300", "tail -n 999"]
    {
        let output = log.kseek(&format!("{flags} --show-transactions --json"));
        assert_eq!(output.exits(0).lines().count(), all, "{flags}");
        for record in output.objects() {
            assert_eq!(record["transaction"], record["value"], "{flags}: {record}");
            assert!(record["producer_id"].is_i64());
        }
    }
    for line in
        ["get k1 k2 k3 -n 99", "table --deleted", "read --around 0=60 -C 50", "grep ^k3$ -C 2"]
    {
        let output = log.kseek(&format!("{line} --show-transactions --json"));
        assert!(output.objects().count() > 5, "{line}: {}", output.stderr);
        assert!(output.objects().all(|it| it["transaction"] == it["value"]), "{line}");
    }
    let aborted = log.kseek("read --isolation-level read_uncommitted --contains aborted --count");
    let filtered = log
        .kseek_with("read --show-transactions --count --filter", &[r#".transaction == "aborted""#]);
    assert_eq!(filtered.exits(0), aborted.exits(0));
    let counted = log.kseek("read --show-transactions --count-by transaction");
    assert!(counted.exits(0).contains(&format!("aborted\t{}\t", aborted.stdout.trim())));

    let records = Vec::from_iter(log.kseek("read --show-transactions --json").objects());
    let mut kinds = BTreeSet::new();
    for batch in log.kseek("batches --json").objects() {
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
    let (site, log) = (site(), site().topic("unguessed", 1));
    log.transactional_producer(&[]).write("a").commit().write("b").abort();
    for source in site.sources() {
        let topic = source.topic(&log.name).unwrap();
        let states =
            |query| Vec::from_iter(topic.scan(query).map(|it| it.unwrap().transaction().unwrap()));
        use TransactionState::{Aborted, Committed, Unknown};
        assert_eq!(states(Query::forward()), [Committed]);
        assert_eq!(states(Query::forward().isolation(Isolation::ReadUncommitted)), [Unknown; 2]);
        assert_eq!(states(Query::forward().show_transactions()), [Committed, Aborted]);
        assert!(topic.scan(Query::forward().show_transactions().follow()).next().unwrap().is_err());
    }
}

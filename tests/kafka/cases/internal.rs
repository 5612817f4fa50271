//! Tests that kseek decodes `__consumer_offsets` and `__transaction_state` as Apache's own code
//! does.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::harness::{
    ProducerRecord, TestCluster, TestTopic, kafka_version, release_classpath, run_java,
};

/// Broker properties without which each group would take seconds to form.
const QUICK_GROUPS: [&str; 7] = [
    "group.consumer.heartbeat.interval.ms=100",
    "group.consumer.min.heartbeat.interval.ms=100",
    "group.share.heartbeat.interval.ms=100",
    "group.share.min.heartbeat.interval.ms=100",
    "share.coordinator.state.topic.num.partitions=1",
    "share.coordinator.state.topic.replication.factor=1",
    "share.coordinator.state.topic.min.isr=1",
];

/// A sample of every record type and version that the Kafka release defines, with its encoded
/// bytes.
static SAMPLES: LazyLock<Vec<Value>> =
    LazyLock::new(|| run_internal_java(&["samples", &release_classpath()]));

/// Runs `tests/java/Internal.java` and parses each line that it prints as JSON.
fn run_internal_java(args: &[&str]) -> Vec<Value> {
    run_java("Internal.java", args)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Returns a sample's encoded key and value.
fn encoded_key_and_value(sample: &Value) -> [Vec<u8>; 2] {
    ["stored_key", "stored_value"]
        .map(|side| BASE64_STANDARD.decode(sample[side].as_str().unwrap()).unwrap())
}

/// Creates a topic that holds these keys and values.
fn topic_of(records: impl IntoIterator<Item = (Option<Vec<u8>>, Vec<u8>)>) -> TestTopic {
    let topic = TestTopic::new(1, &[]);
    let record =
        |(key, value)| ProducerRecord { key, value: Some(value), ..ProducerRecord::default() };
    topic.producer(&[]).send(&Vec::from_iter(records.into_iter().map(record)));
    topic
}

/// Asserts that kseek decodes the topic's records to the keys and values in `expected`.
#[track_caller]
fn assert_shown_as(topic: &TestTopic, flags: &str, expected: &[&Value]) {
    let output = topic.kseek(&format!("read --value-format internal --json {flags}"));
    assert_eq!((output.expect_exit(0).lines().count(), &*output.stderr), (expected.len(), ""));
    for (found, expected) in output.json_lines().zip(expected) {
        assert_eq!([&found["key"], &found["value"]], [&expected["key"], &expected["value"]]);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn what_a_coordinator_writes_is_shown_as_by_apaches_formatters() {
    // The shared broker has to stay free of groups.
    let kafka: &TestCluster = Box::leak(TestCluster::start(1, &QUICK_GROUPS).into());
    let address = kafka.address();
    let orders = TestTopic::on(kafka, 2, &[]).name;
    let kinds = [((4, 0), "consumer"), ((4, 2), "share")];
    let kinds = Vec::from_iter(kinds.iter().filter(|it| kafka_version() >= it.0).map(|it| it.1));
    let records = run_internal_java(&[&["traffic", &address, &orders], &kinds[..]].concat());

    let types = BTreeSet::from_iter(records.iter().filter_map(|it| it["key"]["type"].as_str()));
    let of_groups = kinds.iter().map(|kind| format!("{kind}_group_current_member_assignment"));
    for name in of_groups.chain(["group_metadata".into()]) {
        assert!(types.contains(&*name), "no {name} among {types:?}");
    }
    let [offsets, transactions] = ["__consumer_offsets", "__transaction_state"].map(|name| {
        let topic = TestTopic { kafka, name: name.into() };
        let own = Vec::from_iter(records.iter().filter(|record| record["topic"] == name));
        // The broker may still be writing.
        let end = own.last().unwrap()["offset"].as_i64().unwrap() + 1;
        assert_shown_as(&topic, &format!("--to {end}"), &own);
        topic
    });

    // Offset 30 was committed in a transaction, and offset 40 in a transaction that was aborted.
    let run = |line: &str| offsets.kseek(&format!("{line} --value-format internal"));
    let billing = "--key-where /group=billing --key-where /type=offset_commit";
    let history = run(&format!("read {billing} --fields key:/partition,/offset --csv"));
    assert_eq!(history.expect_exit(0), "key:/partition,/offset\n1,10\n1,20\n1,30\n");
    assert_eq!(run(&format!("table {billing} --fields /offset")).expect_exit(0), "30\n");
    assert_eq!(run("read --where /offset=20 --fields key:/group").expect_exit(0), "billing\n");
    let owner = r#"read --filter .value.members[0].subscription.topics|length==1 -n 1"#;
    assert_eq!(run(&format!("{owner} --fields key:/group")).expect_exit(0), "billing\n");
    let counts = run(&format!("read {billing} --count-by key:/topic --json"));
    assert_eq!(
        Vec::from_iter(counts.json_lines().map(|it| json!([it["by"], it["records"]]))),
        [json!([[orders], 3])]
    );

    let get = |group: &str| {
        let key = json!({"partition": 1, "topic": orders, "group": group, "type": "offset_commit"});
        run(&format!("get {key} --fields /offset"))
    };
    assert_eq!(get("billing").expect_exit(0), "30\n");
    get("retired").expect_exit(3);
    get("unheard-of").expect_exit(1);

    let aborted = "read --value-format internal --where /transactionStatus=CompleteAbort";
    let aborted = transactions.kseek(&format!("{aborted} --fields key:/transactionalId"));
    assert_eq!(aborted.expect_exit(0), "payments\n");
    kafka.end();
}

#[test]
#[ignore = "needs Kafka"]
fn every_type_and_version_that_the_release_defines_is_read() {
    let types = BTreeSet::from_iter(SAMPLES.iter().map(|it| it["key"]["type"].as_str()));
    assert!(types.len() >= 17, "Kafka 4.0 already has more than {types:?}");
    let topic =
        topic_of(SAMPLES.iter().map(encoded_key_and_value).map(|[key, value]| (Some(key), value)));
    assert_shown_as(&topic, "", &Vec::from_iter(SAMPLES.iter()));
}

#[test]
#[ignore = "needs Kafka"]
fn no_record_that_the_release_defines_decodes_if_it_is_cut_short_or_goes_on() {
    let mut records = Vec::new();
    for [key, value] in
        SAMPLES.iter().filter(|sample| sample["is_full"] == true).map(encoded_key_and_value)
    {
        let corruptions = |whole: &[u8]| {
            let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
            Vec::from_iter(cut.chain([[whole, &[0]].concat()]))
        };
        records.extend(corruptions(&value).into_iter().map(|value| (Some(key.clone()), value)));
        records.extend(corruptions(&key).into_iter().map(|key| (Some(key), value.clone())));
        records.push((None, value));
    }
    let output = topic_of(records.clone()).kseek("read --value-format internal --json");
    assert_eq!(output.expect_exit(0).lines().count(), records.len());
    for record in output.json_lines() {
        assert!(record["value_error"].is_string(), "{record}");
    }
}

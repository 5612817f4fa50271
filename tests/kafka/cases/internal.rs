//! `__consumer_offsets` and `__transaction_state`, against what Apache's own code makes of them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::lab::{Draft, Kafka, Log, java, release_classpath, version};

/// Without these, each group would take seconds to form.
const QUICK_GROUPS: [&str; 7] = [
    "group.consumer.heartbeat.interval.ms=100",
    "group.consumer.min.heartbeat.interval.ms=100",
    "group.share.heartbeat.interval.ms=100",
    "group.share.min.heartbeat.interval.ms=100",
    "share.coordinator.state.topic.num.partitions=1",
    "share.coordinator.state.topic.replication.factor=1",
    "share.coordinator.state.topic.min.isr=1",
];

/// Every type and version that the release defines, with its bytes.
static SAMPLES: LazyLock<Vec<Value>> = LazyLock::new(|| apache(&["samples", &release_classpath()]));

fn apache(args: &[&str]) -> Vec<Value> {
    java("Internal.java", args).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn stored(sample: &Value) -> [Vec<u8>; 2] {
    ["stored_key", "stored_value"]
        .map(|side| BASE64_STANDARD.decode(sample[side].as_str().unwrap()).unwrap())
}

fn log_of(records: impl IntoIterator<Item = (Option<Vec<u8>>, Vec<u8>)>) -> Log {
    let log = Log::new(1, &[]);
    let draft = |(key, value)| Draft { key, value: Some(value), ..Draft::default() };
    log.producer(&[]).send(&Vec::from_iter(records.into_iter().map(draft)));
    log
}

#[track_caller]
fn assert_shown_as(log: &Log, flags: &str, expected: &[&Value]) {
    let output = log.kseek(&format!("read --value-format internal --json {flags}"));
    assert_eq!((output.exits(0).lines().count(), &*output.stderr), (expected.len(), ""));
    for (found, expected) in output.objects().zip(expected) {
        assert_eq!([&found["key"], &found["value"]], [&expected["key"], &expected["value"]]);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn what_a_coordinator_writes_is_shown_as_by_apaches_formatters() {
    // The shared broker has to stay free of groups.
    let kafka: &Kafka = Box::leak(Kafka::start(1, &QUICK_GROUPS).into());
    let (address, orders) = (kafka.address(), Log::on(kafka, 2, &[]).name);
    let kinds = [((4, 0), "consumer"), ((4, 2), "share")];
    let kinds = Vec::from_iter(kinds.iter().filter(|it| version() >= it.0).map(|it| it.1));
    let records = apache(&[&["traffic", &address, &orders], &kinds[..]].concat());

    let types = BTreeSet::from_iter(records.iter().filter_map(|it| it["key"]["type"].as_str()));
    let of_groups = kinds.iter().map(|kind| format!("{kind}_group_current_member_assignment"));
    for name in of_groups.chain(["group_metadata".into()]) {
        assert!(types.contains(&*name), "no {name} among {types:?}");
    }
    let [offsets, transactions] = ["__consumer_offsets", "__transaction_state"].map(|name| {
        let log = Log { kafka, name: name.into() };
        let own = Vec::from_iter(records.iter().filter(|record| record["topic"] == name));
        // The broker may still be writing.
        let end = own.last().unwrap()["offset"].as_i64().unwrap() + 1;
        assert_shown_as(&log, &format!("--to {end}"), &own);
        log
    });

    // 30 was committed in a transaction, and 40 in one that was aborted.
    let run = |line: &str| offsets.kseek(&format!("{line} --value-format internal"));
    let billing = "--key-where /group=billing --key-where /type=offset_commit";
    let history = run(&format!("read {billing} --fields key:/partition,/offset --csv"));
    assert_eq!(history.exits(0), "key:/partition,/offset\n1,10\n1,20\n1,30\n");
    assert_eq!(run(&format!("table {billing} --fields /offset")).exits(0), "30\n");
    assert_eq!(run("read --where /offset=20 --fields key:/group").exits(0), "billing\n");
    let owner = r#"read --filter .value.members[0].subscription.topics|length==1 -n 1"#;
    assert_eq!(run(&format!("{owner} --fields key:/group")).exits(0), "billing\n");
    let counts = run(&format!("read {billing} --count-by key:/topic --json"));
    assert_eq!(
        Vec::from_iter(counts.objects().map(|it| json!([it["by"], it["records"]]))),
        [json!([[orders], 3])]
    );

    let get = |group: &str| {
        let key = json!({"partition": 1, "topic": orders, "group": group, "type": "offset_commit"});
        run(&format!("get {key} --fields /offset"))
    };
    assert_eq!(get("billing").exits(0), "30\n");
    get("retired").exits(3);
    get("unheard-of").exits(1);

    let aborted = "read --value-format internal --where /transactionStatus=CompleteAbort";
    let aborted = transactions.kseek(&format!("{aborted} --fields key:/transactionalId"));
    assert_eq!(aborted.exits(0), "payments\n");
    kafka.end();
}

#[test]
#[ignore = "needs Kafka"]
fn every_type_and_version_that_the_release_defines_is_read() {
    let types = BTreeSet::from_iter(SAMPLES.iter().map(|it| it["key"]["type"].as_str()));
    assert!(types.len() >= 17, "Kafka 4.0 already has more than {types:?}");
    let log = log_of(SAMPLES.iter().map(stored).map(|[key, value]| (Some(key), value)));
    assert_shown_as(&log, "", &Vec::from_iter(SAMPLES.iter()));
}

#[test]
#[ignore = "needs Kafka"]
fn no_record_that_the_release_defines_decodes_if_it_is_cut_short_or_goes_on() {
    let mut records = Vec::new();
    for [key, value] in SAMPLES.iter().filter(|sample| sample["is_full"] == true).map(stored) {
        let spoilt = |whole: &[u8]| {
            let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
            Vec::from_iter(cut.chain([[whole, &[0]].concat()]))
        };
        records.extend(spoilt(&value).into_iter().map(|value| (Some(key.clone()), value)));
        records.extend(spoilt(&key).into_iter().map(|key| (Some(key), value.clone())));
        records.push((None, value));
    }
    let output = log_of(records.clone()).kseek("read --value-format internal --json");
    assert_eq!(output.exits(0).lines().count(), records.len());
    for record in output.objects() {
        assert!(record["value_error"].is_string(), "{record}");
    }
}

//! `index --follow` on decoded fields: its decoders are kept, and are those that searches use.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fake_registry::{FakeRegistry, error};
use crate::kseek::ScratchDir;
use crate::service::Service;

const SCHEMA: &str = r#"{"type":"record","name":"R","fields":[{"name":"a","type":"int"}]}"#;

/// Replaces a topic's segment in one step, with one record for each of these schema ids.
fn write(scratch: &ScratchDir, topic: &str, ids: &[u8]) {
    let values = Vec::from_iter(ids.iter().zip(0..).map(|(&id, n)| [0, 0, 0, 0, id, 2 * n]));
    let draft = ScratchDir::new();
    draft.topic_partition(topic, 0, &values);
    let segment = format!("logs/{topic}-0/00000000000000000000.log");
    let path = scratch.path().join(&segment);
    if !path.exists() {
        scratch.file(&segment, "");
    }
    fs::rename(draft.path().join(segment), path).unwrap();
}

/// How many offsets an index covers for a search on the field.
fn indexed_offsets(scratch: &ScratchDir, arguments: &str) -> Value {
    let run = scratch.kseek(&format!("read --where /a=1 --json --stats -q {arguments}"));
    serde_json::from_str::<Value>(&run.stderr).unwrap()["indexed_offsets"].clone()
}

#[test]
fn a_topic_that_was_empty_gets_the_index_that_searches_use() {
    let scratch = ScratchDir::new();
    write(scratch.file("r.avsc", SCHEMA), "t", &[]);
    let mut follower =
        Service::start(&mut scratch.command("index t --follow --on /a --avro-schema r.avsc"));
    follower.wait_until("the empty topic is indexed", |it| !it.rows().is_empty());
    write(&scratch, "t", &[7, 7, 7]);
    follower.wait_until("it is used", |_| indexed_offsets(&scratch, "t --avro-schema r.avsc") == 3);
    follower.stop(Signal::TERM);
}

#[test]
fn the_index_follows_producers_to_another_schema_id() {
    for field in ["/a", "words"] {
        let scratch = ScratchDir::new();
        write(scratch.file("r.avsc", SCHEMA), "t", &[7]);
        let flags = "t --avro-schema r.avsc";
        let mut follower =
            Service::start(&mut scratch.command(&format!("index {flags} -f --on {field}")));
        follower.wait_until("it is indexed", |it| !it.rows().is_empty());
        write(&scratch, "t", &[7, 8, 8]);
        follower.wait_for_note("do not decode");
        let search = format!("{flags} --lenient");
        follower.wait_until("it is used", |_| indexed_offsets(&scratch, &search) == 3);
    }
}

#[test]
fn a_topic_that_is_created_again_is_decoded_with_schemas_fetched_afresh() {
    let is_reset = Arc::new(AtomicBool::new(false));
    let registry = FakeRegistry::new({
        let is_reset = is_reset.clone();
        move |_| {
            let name = if is_reset.load(Relaxed) { r#""paid""# } else { r#""a""# };
            (200, json!({ "schema": SCHEMA.replace(r#""a""#, name) }))
        }
    });
    let scratch = ScratchDir::new();
    write(&scratch, "t", &[2]);
    write(&scratch, "u", &[1]);
    let flags = format!("--schema-registry {}", registry.url);
    let mut follower =
        Service::start(&mut scratch.command(&format!("index * -f --on words {flags}")));
    follower.wait_until("both are indexed", |it| it.rows().lines().count() == 2);
    assert_eq!(indexed_offsets(&scratch, &format!("t {flags}")), 1);
    fs::rename(scratch.path().join("logs/t-0"), scratch.path().join("deleted")).unwrap();
    follower.wait_for_note("topic t is gone");

    is_reset.store(true, Relaxed);
    write(&scratch, "t", &[1, 1]);
    follower.wait_until("it is used", |_| indexed_offsets(&scratch, &format!("t {flags}")) == 2);
    assert_eq!(
        scratch.kseek(&format!("read t --word paid --json {flags}")).field("offset"),
        [0, 1]
    );
}

#[test]
fn a_registry_is_asked_once_for_a_schema_and_its_outage_is_noted_once() {
    let is_up = Arc::new(AtomicBool::new(true));
    let registry = FakeRegistry::new({
        let is_up = is_up.clone();
        move |_| match is_up.load(Relaxed) {
            true => (200, json!({ "schema": SCHEMA })),
            false => error(503, "Unavailable"),
        }
    });
    let scratch = ScratchDir::new();
    let write_both = |ids| ["t", "u"].map(|topic| write(&scratch, topic, ids));
    let has_offsets =
        |count: u64| scratch.kseek("index --list --json").field("offsets") == [count, count];
    write_both(&[1]);
    let flags = format!("--schema-registry {}", registry.url);
    let mut follower =
        Service::start(&mut scratch.command(&format!("index t,u -f --on /a --timeout 1s {flags}")));
    follower.wait_until("both are indexed", |_| has_offsets(1));
    let requests = registry.requests().len();
    write_both(&[1, 1]);
    follower.wait_until("both are updated", |_| has_offsets(2));
    assert_eq!(registry.requests().len(), requests);

    let earlier = follower.notes().len();
    is_up.store(false, Relaxed);
    write_both(&[1, 1, 2]);
    follower.wait_until("it is noted", |it| it.notes().len() > earlier);
    let requests = registry.requests().len();
    follower.wait_until("it is asked again", |_| registry.requests().len() > requests + 1);
    is_up.store(true, Relaxed);
    follower.wait_for_note("the schema registry is back");
    let notes = follower.notes();
    assert_eq!(notes[earlier..].matches("waiting for the schema registry").count(), 1, "{notes}");
    assert_eq!(notes[earlier..].lines().count(), 2, "{notes}");
    follower.wait_until("it is used", |_| indexed_offsets(&scratch, &format!("t,u {flags}")) == 6);
}

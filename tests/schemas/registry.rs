//! Tests of requests to the registry: how many are sent, when they are retried, and how failures
//! are reported.

use std::collections::HashSet;
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::expected;
use crate::fake_registry::{FakeRegistry, error, recorded_schemas};
use crate::kseek::{ScratchDir, kseek};

pub(crate) const READ: &str = "read avro --json --value-format registry";

#[test]
fn each_schema_and_reference_is_fetched_once_by_many_threads() {
    let registry = FakeRegistry::new(|request| {
        // The delay keeps the first request open while the other threads come to need the same
        // schema.
        thread::sleep(Duration::from_millis(50));
        let reference = json!({ "name": "E", "subject": "e/1", "version": 3 });
        match request.path.as_str() {
            "/subjects/e%2F1/versions/3" => {
                (200, json!({ "schema": r#"{"type":"enum","name":"E","symbols":["yes"]}"# }))
            }
            "/schemas/ids/3" => error(40403, "Schema not found"),
            _ => (200, json!({ "schema": r#"["E"]"#, "references": [reference] })),
        }
    });
    let scratch = ScratchDir::new();
    for partition in 0..16 {
        let values: Vec<_> = (0..30).map(|n| [0, 0, 0, 0, 1 + (n + partition) % 3, 0, 0]).collect();
        scratch.partition(partition.into(), &values);
    }
    let run = scratch.kseek(&format!(
        "read t --json --threads 8 --fetch-size 1KiB --contains yes --lenient --schema-registry {}",
        registry.url
    ));
    assert_eq!(run.values(), ["yes"; 320]);
    let mut paths: Vec<_> = registry.requests().into_iter().map(|request| request.path).collect();
    paths.sort();
    // An unknown id is sought again as time passes.
    paths.retain(|path| path != "/schemas/ids/3");
    let once =
        "/associations/resources/-/t /schemas/ids/1 /schemas/ids/2 /subjects/e%2F1/versions/3";
    assert_eq!(paths.join(" "), once);
}

#[test]
fn references_that_form_a_circle_end() {
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"r","type":["null","R"]}]}"#;
    let references = json!([{ "name": "R", "subject": "r", "version": 1 }]);
    let registry =
        FakeRegistry::new(move |_| (200, json!({ "schema": schema, "references": references })));
    let run = ScratchDir::new()
        .partition(0, &[[0, 0, 0, 0, 1, 0]])
        .kseek(&format!("read t --json --schema-registry {}", registry.url));
    assert_eq!(run.values(), [json!({ "r": null })]);
}

#[test]
fn a_missing_reference_is_the_records_reason() {
    let registry = FakeRegistry::new(|request| {
        if request.path.starts_with("/subjects/") {
            error(40402, "Version not found")
        } else {
            recorded_schemas(request)
        }
    });
    kseek(&format!("{READ} -n 1 --schema-registry {}", registry.url))
        .assert_reasons(&[r#"no version 1 of "shop.common.Address""#]);
}

#[test]
fn asking_stops_after_a_thousand_unknown_ids() {
    let registry = FakeRegistry::new(|_| error(40403, "Schema not found"));
    let values: Vec<_> = (0..1500_u64).map(|number| (number << 24).to_be_bytes()).collect();
    ScratchDir::new()
        .partition(0, &values)
        .kseek(&format!("read t --threads 1 --schema-registry {}", registry.url))
        .assert_fails("another format");
    let ids = registry.requests().into_iter().map(|request| request.path);
    assert_eq!(HashSet::<_>::from_iter(ids.filter(|path| path.contains("/ids/"))).len(), 1000);
}

/// Starts a server that closes every connection, and returns its URL. Unlike a closed port, its
/// port cannot be taken by another test.
fn broken_url() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    url
}

#[test]
fn an_unreachable_registry_is_an_error_for_output_and_for_filters() {
    let url = broken_url();
    for command in ["read avro", "read avro --where /status=failed --count", "grep avro failed"] {
        let run = kseek(&format!("{command} --schema-registry {url} --timeout 1s"));
        run.assert_fails(&format!("the schema registry at {url} cannot be reached"));
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn the_next_url_is_tried_when_one_fails() {
    let refusing = FakeRegistry::new(|_| error(403, ""));
    let working = FakeRegistry::new(recorded_schemas);
    let run = kseek(&format!("{READ} --schema-registry {},{}/", refusing.url, working.url));
    assert_eq!(run.values(), expected::avro_orders());
}

#[test]
fn a_silent_registry_meets_the_time_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    kseek(&format!("{READ} --schema-registry {url} --timeout 200ms")).assert_fails("time");
}

#[test]
fn a_busy_registry_is_retriable_and_refused_credentials_are_not() {
    use kseek::decode::{Decoder, ErrorKind, Registry, Side};

    let record = kseek::Record::builder("t", 0, 0).value(b"\0\0\0\0\x01\x02").build();
    for (status, is_retriable) in [(503, true), (401, false)] {
        let server = FakeRegistry::new(move |_| error(status, ""));
        let timeout = Duration::from_millis(50);
        let registry = Registry::builder().url(&server.url).timeout(timeout).build().unwrap();
        let values = Decoder::registry(Side::Value, &registry);
        let failure = values.decode(&record.view(), &mut Vec::new()).unwrap_err();
        assert_eq!(failure.kind(), ErrorKind::Registry);
        assert_eq!(failure.is_retriable(), is_retriable, "HTTP {status}");

        let record = record.clone();
        let filter = kseek::Filter::try_custom(move |_| {
            Ok(values.decode(&record.view(), &mut Vec::new())?.is_some())
        });
        let files = kseek::logdir::LogDir::open(["testdata/demo"]).unwrap();
        let query = kseek::Query::forward().partitions([0]).filter(filter);
        let failure = files.topic("orders").unwrap().scan(query).next().unwrap().unwrap_err();
        assert_eq!(failure.is_retriable(), is_retriable, "a scan, after HTTP {status}");
    }
}

#[test]
fn a_busy_registry_is_asked_again() {
    let asked = AtomicUsize::new(0);
    let registry = FakeRegistry::new(move |request| match asked.fetch_add(1, Ordering::Relaxed) {
        0 => error(429, "Too many requests"),
        1 => error(50001, "Error in the backend data store"),
        2..5 => error(503, "Service unavailable"),
        _ => recorded_schemas(request),
    });
    let run = kseek(&format!("{READ} --schema-registry {}", registry.url));
    assert_eq!(run.values(), expected::avro_orders());
}

#[test]
fn a_busy_registry_gives_way_to_the_next_and_is_an_error_in_the_end() {
    let busy = FakeRegistry::new(|_| error(503, ""));
    let working = FakeRegistry::new(recorded_schemas);
    let run = kseek(&format!("{READ} --schema-registry {},{}", busy.url, working.url));
    assert_eq!(run.values(), expected::avro_orders());
    assert_eq!(busy.requests().len(), working.requests().len());
    kseek(&format!("{READ} --schema-registry {} --timeout 1s", busy.url)).assert_fails("HTTP 503");
}

/// Starts a registry with a context for each of the clusters `east` and `west`. In each, schema 1
/// is an enum whose only symbol is the cluster's name.
fn shared_by_clusters(may_read_associations: bool) -> FakeRegistry {
    FakeRegistry::new(move |request| {
        if let Some(resource) = request.path.strip_prefix("/associations/resources/") {
            let clusters = ["east", "west"].into_iter();
            let clusters = clusters.filter(|it| resource == "-/t" || resource == format!("{it}/t"));
            let association =
                |it| json!({ "subject": format!(":.{it}:t-value"), "associationType": "value" });
            return if may_read_associations {
                (200, clusters.map(association).collect())
            } else {
                error(403, "")
            };
        }
        let is_west = request.query.contains("west") || request.path.contains("west");
        let context = if is_west { "west" } else { "east" };
        let schema = json!({ "type": "enum", "name": "E", "symbols": [context] }).to_string();
        (200, json!({ "subject": format!(":.{context}:t-value"), "schema": schema }))
    })
}

#[test]
fn an_id_is_sought_in_its_own_clusters_context() {
    let scratch = ScratchDir::new();
    scratch.partition(0, &[[0, 0, 0, 0, 1, 0]]);
    let read = |flags: &str| scratch.kseek(&format!("read t --json --schema-registry {flags}"));
    let url = shared_by_clusters(true).url;
    read(&url).assert_fails("say which cluster");

    scratch.file(
        "logs/meta.properties",
        "cluster.id=west
",
    );
    assert_eq!(read(&url).values(), ["west"]);
    let east = format!("{url} -X subject.name.strategy.kafka.cluster.id=east");
    assert_eq!(read(&east).values(), ["east"]);

    let url = shared_by_clusters(false).url;
    read(&url).assert_fails("/contexts/");
    assert_eq!(read(&format!("{url}/contexts/.west")).values(), ["west"]);
}

#[test]
fn a_payload_that_is_encrypted_whole_does_not_decode() {
    let rules = json!({ "encodingRules": [{ "type": "ENCRYPT_PAYLOAD", "mode": "WRITEREAD" }] });
    let registry =
        FakeRegistry::new(move |_| (200, json!({ "schema": r#""int""#, "ruleSet": rules })));
    ScratchDir::new()
        .partition(0, &[[0, 0, 0, 0, 1, 2]])
        .kseek(&format!("read t --json --schema-registry {}", registry.url))
        .assert_reasons(&["a rule encrypts"]);
}

#[test]
fn what_is_not_a_registry_is_an_error_and_not_an_unknown_schema() {
    let wrong_path = format!("{}/api", FakeRegistry::new(recorded_schemas).url);
    let web_page = FakeRegistry::new(|_| (200, json!("<html>"))).url;
    let login = FakeRegistry::new(|_| (302, json!(""))).url;
    for url in [wrong_path, web_page, login] {
        kseek(&format!("{READ} --schema-registry {url}")).assert_fails("check the URL");
    }
}

#[test]
fn a_registry_that_only_a_file_names_decodes() {
    let scratch = ScratchDir::new();
    let registry = FakeRegistry::new(recorded_schemas);
    scratch.file("c", format!("schema.registry.url={}", registry.url));
    let run = scratch.kseek_recorded("read avro --json --config ./c --where /status=failed");
    assert_eq!(run.values(), expected::avro_orders()[..2]);
    let run = scratch.kseek_recorded("read avro --json --config ./c --key-where /id=1");
    assert_eq!(run.field("offset"), [0, 2]);
    let run = scratch.kseek_recorded("grep avro failed --config ./c");
    assert_eq!((run.code, run.stdout.lines().count()), (Some(0), 2), "{run:?}");

    // Plain JSON needs no registry, and so no sound settings for one.
    scratch.partition(0, &[r#"{"a":1}"#, r#"{"a":2}"#]);
    let unsupported = "-X basic.auth.credentials.source=SASL_INHERIT";
    let run =
        scratch.kseek(&format!("read t --json --strict --config ./c --where /a=2 {unsupported}"));
    assert_eq!((run.field("offset"), &*run.stderr), (vec![json!(1)], ""));
}

#[test]
fn a_refusal_matters_only_if_the_answer_reaches_its_record() {
    let registry = FakeRegistry::new(|request| match &*request.path {
        "/schemas/ids/1" => error(403, ""),
        "/schemas/ids/2" => (200, json!({ "schema": r#""int""# })),
        _ => error(40403, "Schema not found"),
    });
    let scratch = ScratchDir::new();
    scratch.partition(0, &[[0, 0, 0, 0, 1, 2], [0, 0, 0, 0, 3, 2], [0, 0, 0, 0, 2, 2]]);
    let tail = |flags| {
        scratch
            .kseek(&format!("tail t --json --where =1 --schema-registry {} {flags}", registry.url))
    };
    let run = tail("-n 1 --strict");
    assert_eq!((run.values(), &*run.stderr), (vec![json!(1)], ""));
    tail("-n 2").assert_fails("HTTP 403");
    tail("-n 2 --from 1 --strict").assert_fails("offset 1").assert_fails("has no schema 3");
}

#[test]
fn a_profile_decodes_what_names_a_schema_and_leaves_the_rest() {
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}"#;
    let registry = FakeRegistry::new(move |_| (200, json!({ "schema": schema })));
    let scratch = ScratchDir::new();
    scratch.partition(0, &[&b"\0\0\0\0\x01\x0e"[..], br#"{"n":7}"#, b"text"]);
    scratch.file("kseek/prod.properties", format!("schema.registry.url={}", registry.url));

    let all = scratch.kseek("read prod:t --json");
    assert_eq!(all.values(), [json!({ "n": 7 }), json!(r#"{"n":7}"#), json!("text")]);
    assert!(all.stdout.contains(r#""value_encoding":"registry""#) && all.stderr.is_empty());
    for filter in ["--where /n=7", "--contains :7", "--filter .value.n==7"] {
        let run = scratch.kseek(&format!("read t -c prod --to 2 --count {filter}"));
        assert_eq!((&*run.stdout, &*run.stderr), ("2\n", ""), "{filter}");
    }
    assert_eq!(scratch.kseek("read t --config prod --json -n 1").values(), [json!({ "n": 7 })]);
    let stored = scratch.kseek("read t -c prod --value-format string --json -n 1");
    assert_eq!(stored.values(), ["\0\0\0\0\x01\x0e"]);
}

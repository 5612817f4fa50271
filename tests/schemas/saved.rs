//! A saved copy decodes with no registry.

use std::fs;

use serde_json::json;

use crate::fake_registry::{FakeRegistry, apicurio, encodings_schemas, recorded_schemas};
use crate::kseek::{ScratchDir, encodings, testdata};

#[test]
fn a_copy_decodes_as_its_source_does_with_the_registry() {
    let confluent = (testdata().join("logs"), FakeRegistry::new(recorded_schemas).url);
    let debezium = (encodings().join("log"), FakeRegistry::new(encodings_schemas).url);
    let apicurio = (encodings().join("log"), FakeRegistry::new(apicurio).url + "/apis/registry/v2");
    for ((logs, url), topics, flags) in [
        (confluent, "avro*,json,protobuf,protobuf-guid", ""),
        (debezium, "cdc-avro,cdc-protobuf", ""),
        (apicurio, "apicurio-*-references,apicurio-header", "--framing apicurio"),
    ] {
        let scratch = ScratchDir::new();
        let registry = format!("--schema-registry {url} --schema-registry-user app:s3cret");
        let saved =
            scratch.kseek_on(&logs, &format!("save {topics} logs --json {flags} {registry}"));
        assert!(saved.field("schemas").iter().all(|count| *count != 0), "{saved:?}");
        let read = format!("read {topics} --json {flags}");
        let expected = scratch.kseek_on(&logs, &format!("{read} {registry}"));
        assert_eq!(scratch.kseek(&read).values(), expected.values());
        assert_eq!(scratch.kseek(&read).stdout, expected.stdout);

        for entry in fs::read_dir(scratch.path().join("logs")).unwrap() {
            let text = fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
            assert!(!text.contains("s3cret") && !text.contains("127.0.0.1"), "{text}");
        }
    }
}

#[test]
fn only_the_schemas_of_saved_records_are_kept_and_a_later_run_adds_them() {
    let registry = FakeRegistry::new(|request| match request.path.rsplit('/').next().unwrap() {
        "1" | "2" => (200, json!({ "schema": r#""int""# })),
        _ => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
    });
    let scratch = ScratchDir::new();
    scratch.partition(0, &[1, 9, 2].map(|id| [0, 0, 0, 0, id, 2 * id]));
    let copy = scratch.path().join("copy");
    let without = scratch.kseek("save t copy --to 2");
    assert!(without.stderr.contains("run this again with --schema-registry"), "{without:?}");

    let save = format!("save t copy --json --schema-registry {}", registry.url);
    assert_eq!(scratch.kseek(&format!("{save} --to 2")).field("schemas"), [1]);
    assert_eq!(scratch.kseek(&save).field("schemas"), [2]);
    assert_eq!(scratch.kseek_on(&copy, "read t --from 2 --json").values(), [2]);
    scratch.kseek_on(&copy, "read t --from 1 -n 1 --json").assert_reasons(&["was not saved"]);

    // The reader's own registry may number its schemas otherwise.
    let other = FakeRegistry::new(|_| (200, json!({ "schema": r#""string""# }))).url;
    let read = format!("read t -n 1 --json --schema-registry {other}");
    assert_eq!(scratch.kseek_on(&copy, &read).values(), [1]);
    for _ in 0..2 {
        assert_eq!(scratch.kseek_on(&copy, "index t").code, Some(0));
    }
}

#[test]
fn a_registry_that_refuses_fails_the_run() {
    let url = FakeRegistry::new(|_| (401, json!({}))).url;
    let scratch = ScratchDir::new();
    scratch.partition(0, &[[0, 0, 0, 0, 1, 2]]);
    scratch.kseek(&format!("save t copy --schema-registry {url}")).assert_fails("schema registry");
}

#[test]
fn the_sample_of_version_1_decodes() {
    let sample = testdata().with_file_name("stored/copy-v1");
    let url = FakeRegistry::new(recorded_schemas).url;
    let scratch = ScratchDir::new();
    let expected = scratch.kseek_recorded(&format!("read avro --json --schema-registry {url}"));
    assert_eq!(scratch.kseek_on(&sample, "read avro --json").values(), expected.values());
}

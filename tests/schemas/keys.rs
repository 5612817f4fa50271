//! Tests that a key can be given on the command line as kseek shows it, whichever bytes it is
//! stored as.

use kseek::decode::{Decoder, Format, Side};
use kseek::search::{DecodingOptions, IndexField, IndexLocation, IndexPlanner, Settings};
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::fake_registry::{FakeRegistry, encodings_schemas};
use crate::kseek::{CommandOutput, ScratchDir, kseek_on_encodings};

/// Change data capture topics that hold the same records in three formats.
const CDC: [&str; 3] = ["cdc-avro", "cdc-protobuf", "cdc-json"];

/// Starts a registry, and returns the flags that decode keys with it.
fn decoding() -> String {
    format!("--key-format registry --schema-registry {}", FakeRegistry::new(encodings_schemas).url)
}

/// Returns the exit code, and the lines of output joined by spaces. Most tests print the field
/// `step`, which numbers the records in the order in which they were written.
fn steps(run: &CommandOutput) -> (i32, String) {
    (run.code.unwrap(), run.stdout.replace('\n', " ").trim().into())
}

#[test]
fn a_key_is_found_under_every_schema_that_wrote_it() {
    let decoding = decoding();
    for topic in CDC {
        for (key, code, expected) in [
            (r#"{"id":42}"#, 0, "7 1"),
            (r#"{"id":4.2e1,"tenant":null}"#, 0, "7 1"),
            (r#"{"id":43}"#, 3, r"\N 2"),
            (r#"{"id":0}"#, 0, "9 3"),
            (r#"{"id":42,"region":"eu"}"#, 0, "12 5"),
            (r#"{"region":"us","id":42}"#, 0, "13 6"),
            (r#"{"id":42,"tenant":"acme"}"#, 0, "10"),
            (r#"{"id":9007199254740993}"#, 0, "11"),
            (r#"{"id":9007199254740992}"#, 1, ""),
            (r#"{"id":"42"}"#, 1, ""),
            (r#"{"region":"eu"}"#, 1, ""),
        ] {
            let run =
                kseek_on_encodings(&format!("get {topic} {key} -n 5 --fields /step {decoding}"));
            assert_eq!(steps(&run), (code, expected.into()), "{topic} {key}: {run:?}");
            let run = kseek_on_encodings(&format!(
                "read {topic} -r --key {key} --fields /step {decoding}"
            ));
            assert_eq!(steps(&run), (0, expected.into()), "{topic} {key}: {run:?}");
        }
    }
}

#[test]
fn every_key_that_is_shown_can_be_typed() {
    let scratch = ScratchDir::new();
    let decoding = decoding();
    for topic in CDC.into_iter().chain(["variable-avro", "variable-protobuf"]) {
        for (output, column) in [("--format %k\\n", ""), ("--csv", "--column key")] {
            scratch.file(
                "keys",
                kseek_on_encodings(&format!("read {topic} {output} {decoding}")).stdout,
            );
            let run = scratch.kseek_on_encodings(&format!(
                "get {topic} --keys-from keys {column} --absent {decoding}"
            ));
            assert!(matches!(run.code, Some(0 | 3)) && run.stdout.is_empty(), "{topic}: {run:?}");
        }
    }
}

#[test]
fn a_table_has_one_row_for_each_decoded_key() {
    let decoding = decoding();
    for topic in CDC {
        let run = kseek_on_encodings(&format!("table {topic} --fields /step {decoding}"));
        assert_eq!(steps(&run), (0, "4 7 9 10 11 12 13".into()), "{topic}");
    }
}

#[test]
fn an_index_finds_decoded_keys_and_stores_the_decoding() {
    let scratch = ScratchDir::new();
    let decoding = decoding();
    scratch.file("keys", "{\"id\": 42}\n{\"id\": 44}\n{\"region\": \"eu\", \"id\": 42}\n");
    for topic in CDC {
        scratch.kseek_on_encodings(&format!("index {topic} --json {decoding}")).records();
        let update = scratch.kseek_on_encodings(&format!("index {topic} --json"));
        assert_eq!(update.field("offsets_read"), [0]);

        let get = format!("get {topic} --keys-from keys -n 5 --json --fields /step -q --stats");
        let run = scratch.kseek_on_encodings(&format!("{get} {decoding}"));
        let stats: Value = serde_json::from_str(&run.stderr).unwrap();
        assert_eq!(stats["indexed_offsets"], 13);
        assert_eq!(
            steps(&run),
            (1, [7, 1, 12, 5].map(|it| json!({ "/step": it }).to_string()).join(" "))
        );
        // An index of decoded keys is not used for a look-up of raw keys.
        assert!(scratch.kseek_on_encodings(&get).stderr.contains(r#""indexed_offsets":0"#));
    }
}

#[test]
fn only_an_index_on_keys_with_a_fallback_has_a_version_of_its_own() {
    let settings = |decoder: &Decoder| decoder.key_indexer().settings().to_owned();
    let hash = |text: &str| xxh3_64(text.as_bytes());
    let decoder = Decoder::new(Side::Key, Format::MessagePack);
    let released = hash("1 key None None None msgpack");
    assert_eq!(settings(&decoder), format!("{released:016x} "));

    // An index without the version may lack the term `1.0` for a decoded double.
    let without_version = hash(&format!("1 key None None Some(Some({released})) string"));
    let expected = hash(&format!("keys 2 {without_version}"));
    let decoder = Decoder::auto(Side::Key).fall_back_on(Ok(decoder));
    assert_eq!(settings(&decoder), format!("{expected:016x} "));
}

#[test]
fn an_index_has_every_name_even_if_its_builder_finds_scalars_by_value() {
    let registry = FakeRegistry::new(|request| match request.path.contains("/ids/1") {
        true => (200, json!({ "schema": r#""double""# })),
        false => (200, json!({ "schema": r#""string""# })),
    });
    let double = [&b"\0\0\0\0\x01"[..], &1f64.to_le_bytes()].concat();
    let string = b"\0\0\0\0\x02\x02x".to_vec();
    let scratch = ScratchDir::new();
    scratch.keyed("t", &[double, string].map(|key| (key, b"v".into()))).file("empty", "");

    let path = |name| scratch.path().join(name);
    let settings = Settings::builder().config(path("empty")).log_dir(path("logs")).load().unwrap();
    let topics = settings.open().unwrap().topics("t").unwrap();
    let options = DecodingOptions::new().registry(&registry.url).scalar_keys_by_value();
    let location = IndexLocation::new(Some(path("index")));
    let planner = IndexPlanner::new(&settings, &options, &[IndexField::Key], &location).unwrap();
    for indexed in planner.plan(&topics[0], |warning| panic!("{warning}")).unwrap().build() {
        indexed.unwrap();
    }

    let flags = format!("--fields offset -q --stats --schema-registry {}", registry.url);
    let run = scratch.kseek(&format!(r#"get t 1.0 "x" {flags}"#));
    assert_eq!(steps(&run), (0, "0 1".into()), "{run:?}");
    assert!(!run.stderr.contains(r#""indexed_offsets":0"#), "{run:?}");
}

#[test]
fn a_variable_scale_decimal_is_a_number() {
    let decoding = decoding();
    for topic in ["variable-avro", "variable-protobuf"] {
        let offsets =
            |flags| kseek_on_encodings(&format!("{flags} {topic} --fields offset {decoding}"));
        assert_eq!(steps(&offsets("read --where /amount=12.50")).1, "0 1");
        assert_eq!(steps(&offsets("read --filter .value.amount>12")).1, "0 1 4");
        assert_eq!(steps(&offsets("read --filter .key.id==1000")).1, "5");
        assert_eq!(steps(&offsets(r#"get --key {"id":12.5} -n 5"#)).1, "1 0");
        let shown =
            kseek_on_encodings(&format!("read {topic} -n 1 --json {decoding}")).field("key");
        assert_eq!(shown, [json!({ "id": { "scale": 1, "value": "fQ==" } })]);
    }
}

#[test]
fn a_windowed_key_is_matched_on_its_inner_key() {
    const START: i64 = 1_767_225_600_000;
    for (topic, kind, end) in
        [("time-windows", "time", None), ("session-windows", "session", Some(300_000))]
    {
        let run = |line: &str| {
            kseek_on_encodings(&format!("{line} --key-window {kind}").replace("TOPIC", topic))
        };
        let first = &run("read TOPIC -n 1 --json").records()[0];
        assert_eq!(first["key"], "user1");
        assert_eq!(first["key_window"], json!({ "start": START, "end": end.map(|it| START + it) }));
        assert_eq!(run("get TOPIC user1 --format %s").stdout, "5");
        assert_eq!(run("get TOPIC user1 -n 9 --format %s").stdout, "531");
        assert_eq!(run("get TOPIC use").code, Some(1));
        assert_eq!(run("read TOPIC --key-prefix user1 --format %s").stdout, "1235");
        assert_eq!(run("table TOPIC --count").stdout, "5\n");
        assert_eq!(
            run(&format!("read TOPIC --filter .key_window.start=={START} --count")).stdout,
            "2\n"
        );
        assert!(run("read TOPIC -n 1").stdout.contains("\tuser1\t2026-01-01T00:00:00.000Z\t"));
    }
}

#[test]
fn messagepack_keys_are_typed_as_json() {
    let get = |key| {
        kseek_on_encodings(&format!("get msgpack {key} -n 5 --key-format msgpack --format %o"))
            .stdout
    };
    let keys = [r#"{"id":42,"region":"eu"}"#, r#""order_1""#, "42", "18446744073709551615"];
    assert_eq!(keys.map(get), ["21", "3", "4", "5"]);
}

#[test]
fn a_malformed_key_or_an_uncertain_answer_is_reported() {
    let decoding = decoding();
    kseek_on_encodings(&format!("get cdc-avro id=42 {decoding}")).assert_fails("as kseek shows it");
    kseek_on_encodings(&format!("get cdc-avro 42 --partitioner murmur2 {decoding}"))
        .assert_fails("--partitioner");
    // These keys are text, so the key that is sought may be among them.
    kseek_on_encodings(&format!("get union 7 --strict {decoding}")).assert_fails("offset 2");
    let run = kseek_on_encodings(&format!(r#"get cdc-avro {{"id":5}} --absent --json {decoding}"#));
    assert_eq!(run.stdout, "{\"key\":{\"id\":5},\"key_encoding\":\"registry\"}\n");
}

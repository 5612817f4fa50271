//! Tests that a key can be given on the command line as kseek shows it, whichever bytes it is
//! stored as.

use kseek::decode::{Decoder, Format, Side};
use kseek::search::{DecodingOptions, IndexField, IndexLocation, IndexPlanner, Search, Settings};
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

/// A registry in which the schemas 1, 2 and 3 are a double, a long and a string.
fn scalar_registry() -> FakeRegistry {
    FakeRegistry::new(|request| {
        let types = [("/ids/1", r#""double""#), ("/ids/2", r#""long""#), ("", r#""string""#)];
        let (_, schema) = types.iter().find(|(path, _)| request.path.contains(path)).unwrap();
        (200, json!({ "schema": schema }))
    })
}

const DOUBLE_2: &[u8] = b"\0\0\0\0\x01\0\0\0\0\0\0\0\x40";
const LONG_2: &[u8] = b"\0\0\0\0\x02\x04";
const STRING_2: &[u8] = b"\0\0\0\0\x03\x022";

fn write_keys(scratch: &ScratchDir, topic: &str, keys: &[&[u8]]) {
    scratch.keyed(topic, &Vec::from_iter(keys.iter().map(|key| (key.to_vec(), b"v".into()))));
}

#[test]
fn get_and_read_give_the_records_of_the_typed_key_and_no_others() {
    let flags = format!("--format %o --schema-registry {}", scalar_registry().url);
    let cases: [(&[&[u8]], _, _); 6] = [
        (&[b"2.0", DOUBLE_2], "2.0", "10"),
        (&[DOUBLE_2, b"2"], "2.0", "0"),
        (&[DOUBLE_2, STRING_2], "2.0", "0"),
        (&[STRING_2, LONG_2, b"2"], r#""2""#, "20"),
        (&[LONG_2, b"2.0", DOUBLE_2, LONG_2, STRING_2, b"2"], "2.0", "3210"),
        (&[LONG_2, DOUBLE_2, b"2.0"], "2.0", "21"),
    ];
    let mut failures = Vec::new();
    for (number, (keys, typed, offsets)) in cases.into_iter().enumerate() {
        let scratch = ScratchDir::new();
        write_keys(&scratch, "t", keys);
        scratch.file("keys", typed);
        for way in ["a scan", "an index"] {
            for (command, expected) in [
                (format!("read t -r --key {typed}"), offsets),
                (format!("get t {typed} -n 9"), offsets),
                (format!("get t {typed}"), &offsets[..1]),
                ("get t --keys-from keys -n 9".into(), offsets),
                ("get t --keys-from keys".into(), &offsets[..1]),
            ] {
                let run = scratch.kseek(&format!("{command} {flags}"));
                // In a file, a line in quotes may also mean the key without them.
                let is_ambiguous = typed.starts_with('"') && command.contains("--keys-from");
                if !is_ambiguous && steps(&run) != (0, expected.into()) {
                    failures.push(format!("case {number}, {way}, {command}: {run:?}"));
                }
            }
            let index = format!("index t {}", flags.replace("--format %o", "--json"));
            scratch.kseek(&index).records();
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_key_that_shares_a_record_with_an_earlier_key_keeps_its_answer() {
    let flags = format!("--format %o --schema-registry {}", scalar_registry().url);
    let cases: [(&[&[u8]], _, _); 10] = [
        (&[DOUBLE_2, b"2"], "2 2.0", (0, "10")),
        (&[DOUBLE_2, b"2.0"], "2.0 2", (0, "10")),
        (&[STRING_2, LONG_2], r#"2 "2""#, (0, "10")),
        (&[b"2.0", DOUBLE_2, b"2"], "2 2.0", (0, "21")),
        (&[b"2", DOUBLE_2, LONG_2], "2.0 2", (0, "22")),
        (&[DOUBLE_2, b"2", b"a", b"b", b"c"], "a 2 b 2.0 c", (0, "21304")),
        (&[DOUBLE_2, b"2", b"a"], "2 x 2.0 y a", (1, "102")),
        (&[DOUBLE_2, STRING_2, b"2"], r#"2 2.0 "2""#, (0, "202")),
        (&[DOUBLE_2], "2 2.0", (0, "0")),
        (&[DOUBLE_2], "2.0 2", (0, "0")),
    ];
    let mut failures = Vec::new();
    for (keys, typed, (code, offsets)) in cases {
        let scratch = ScratchDir::new();
        write_keys(&scratch, "t", keys);
        scratch.file("keys", typed.replace(' ', "\n"));
        for way in ["a scan", "an index"] {
            for list in [typed, "--keys-from keys"] {
                let run = scratch.kseek(&format!("get t {list} {flags}"));
                if steps(&run) != (code, offsets.into()) {
                    failures.push(format!("{typed}, {way}, {list}: {run:?}"));
                }
            }
            let index = format!("index t {}", flags.replace("--format %o", "--json"));
            scratch.kseek(&index).records();
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn only_keys_of_different_lines_cost_scans_and_too_many_are_an_error() {
    let flags = format!("--format %o\\n --schema-registry {}", scalar_registry().url);
    let double = |number: u8| [&DOUBLE_2[..5], &f64::from(number).to_le_bytes()].concat();
    let keys = Vec::from_iter((1..=20).flat_map(|it| [double(it), it.to_string().into()]));
    let scratch = ScratchDir::new();
    write_keys(&scratch, "t", &Vec::from_iter(keys.iter().map(Vec::as_slice)));
    let get = |lines: String| {
        scratch.file("keys", lines);
        scratch.kseek(&format!("get t --keys-from keys {flags}"))
    };
    // Each of these lines also stands for the number without its fraction.
    let run = get((1..=20).map(|it| format!("{it}.0\n")).collect());
    let doubles = Vec::from_iter((0..20).map(|it| (2 * it).to_string()));
    assert_eq!(steps(&run), (0, doubles.join(" ")), "{run:?}");

    let run = get((1..=20).map(|it| format!("{it}\n{it}.0\n")).collect());
    assert!(run.code == Some(2) && run.stderr.contains("too many keys"), "{run:?}");
}

#[test]
fn a_key_with_more_records_than_a_look_up_holds_is_given_whole() {
    let flags = format!("--format %o\\n --schema-registry {}", scalar_registry().url);
    let scratch = ScratchDir::new();
    write_keys(&scratch, "t", &[vec![&b"b"[..]], vec![LONG_2; 10_005], vec![b"a"]].concat());
    let run = scratch.kseek(&format!("get t a 2 b -n 20000 {flags}"));
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    assert!(run.stdout.lines().map(|it| it.parse::<u32>().unwrap()).eq((0..=10_006).rev()));
}

#[test]
fn a_key_that_is_text_in_one_topic_and_decoded_in_another_is_given_once() {
    let flags = format!("--format %t%o\\n --schema-registry {}", scalar_registry().url);
    let scratch = ScratchDir::new();
    write_keys(&scratch, "a", &[b"x", b"x", b"x", b"2.0"]);
    write_keys(&scratch, "b", &[DOUBLE_2, LONG_2, b"2"]);
    for command in ["get a,b 2.0 -n 9", "read a,b --key 2.0"] {
        let run = scratch.kseek(&format!("{command} {flags}"));
        let mut records = Vec::from_iter(run.stdout.lines());
        records.sort_unstable();
        assert_eq!(records, ["a3", "b0", "b1"], "{command}: {run:?}");
    }
}

#[test]
fn a_copy_is_complete_only_for_a_search_that_compares_keys_as_it_did() {
    let registry = scalar_registry();
    let decoded = DecodingOptions::new().registry(&registry.url);
    let by_value = decoded.clone().scalar_keys_by_value();
    let latin1 = DecodingOptions::new().charset("latin1".parse().unwrap());
    let mut failures = Vec::new();
    for (key, saved_with, read_with, is_complete) in [
        ("2.0", &by_value, &by_value, true),
        ("2.0", &by_value, &decoded, false),
        (r#""2""#, &by_value, &decoded, false),
        ("2", &by_value, &decoded, true),
        ("2", &decoded, &by_value, true),
        ("[2]", &latin1, &latin1, true),
        ("[2]", &latin1, &latin1.clone().compare_json_keys(), false),
        ("2", &latin1, &latin1.clone().registry(&registry.url), false),
    ] {
        let scratch = ScratchDir::new();
        write_keys(&scratch, "t", &[DOUBLE_2, STRING_2, b"[ 2 ]", key.as_bytes()]);
        scratch.file("empty", "");
        let path = |name| scratch.path().join(name);
        let search = |logs, options: &DecodingOptions| {
            let settings = Settings::builder().config(path("empty")).log_dir(path(logs));
            let settings = settings.load().unwrap();
            Search::builder(&settings, "t").decoding(options.clone()).key(key).open().unwrap()
        };
        let source = search("logs", saved_with);
        source.save(&path("copy")).next().unwrap().unwrap().certain().unwrap();
        let count = search("copy", read_with).count().unwrap().certain();
        if count.is_ok() != is_complete {
            failures.push(format!("{key}: {count:?}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

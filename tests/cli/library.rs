//! Another front end gets the command's answers from the library alone.

use kseek::Query;
use kseek::decode::Side;
use kseek::search::json::RecordWriter;
use kseek::search::{
    DecodingOptions, Encoding, ErrorKind, IndexField, IndexFolder, IndexPlanner, KeyLookup, Keys,
    OrderField, Request, Sampler, Settings,
};

use crate::support::Shell;
use crate::support::log::partition;

/// Key 1 has a record in each partition. By its own clock, the one with the older timestamp is later.
fn shell() -> Shell {
    let first = partition().put(1, r#"{"id": 1}"#, r#"{"version":10}"#);
    let first = (2..50).fold(first, |log, second| log.put(second, r#"{"id":2}"#, "{}"));
    let second = partition().put(60, r#"{ "id":1 }"#, r#"{"version":9}"#);
    let binary = partition().put(0, 7i64.to_be_bytes(), "seven");
    let shell = Shell::with([("t-0", first), ("t-1", second), ("binary-0", binary)]);
    shell.write(".config/kseek/app.properties", "kseek.key.format=json\nkseek.value.format=json");
    shell
}

fn settings(shell: &Shell) -> Settings {
    let profile = shell.path(".config/kseek/app.properties");
    Settings::builder().config(profile).log_dir(shell.path("log")).load().unwrap()
}

#[test]
fn a_typed_key_is_found_by_a_profile_an_index_and_a_clock() {
    let shell = shell();
    let settings = settings(&shell);
    let source = settings.open().unwrap();
    let topics = source.topics("t*").unwrap();

    let folder = IndexFolder::new(Some(shell.path("indexes")));
    let index = folder.for_update().unwrap();
    let options = DecodingOptions::new();
    let planner = IndexPlanner::new(&settings, &options, &[IndexField::Key]).unwrap();
    let plan = planner.plan(&topics[0], &[], |warning| panic!("{warning}")).unwrap();
    for indexed in topics[0].index(&index, &plan.indexers(), Query::forward()) {
        indexed.unwrap();
    }
    assert_eq!(IndexFolder::recipe(&index.list().unwrap()[0]), ["--key-format=json"]);

    let builder = Request::builder(&settings, "t*").index(folder.for_search().unwrap());
    let request = builder.build().unwrap();
    let keys = Keys::new(&[r#"{"id":1}"#, r#"{"id":3}"#], None, request.decoding()).unwrap();
    let clock = OrderField::Value("/version".parse().unwrap());
    let mut lookup = KeyLookup::new(&request, &keys, Query::backward()).order_by(clock);
    while let Some(query) = lookup.next_query().unwrap() {
        let mut scan = source.scan(&topics, query);
        for record in &mut scan {
            lookup.push(record.unwrap()).unwrap();
        }
        assert_eq!(scan.summary().indexed_offsets(), 50);
    }
    let (records, findings) = lookup.finish();
    assert_eq!(Vec::from_iter(findings.absent().map(|key| key.typed())), [br#"{"id":3}"#]);

    let (mut writer, mut lines) = (RecordWriter::new(), Vec::new());
    for record in &records {
        writer.write(&mut lines, record, request.decoding(), |_, why| panic!("{why}")).unwrap();
    }
    let lines = String::from_utf8(lines).unwrap();
    assert!(lines.contains(r#""value":{"version":10}"#), "{lines}");

    // The command uses the library's index, and prints the same line.
    let run = shell.run(
        r#"kseek get app:t '{"id":1}' '{"id":3}' --order-by /version --json --stats --index-dir indexes"#,
    );
    assert_eq!((run.code, run.stdout), (1, lines));
    assert!(run.stderr.contains(r#""indexed_offsets":50"#), "{}", run.stderr);
}

#[test]
fn a_miss_among_binary_keys_is_not_certain() {
    let shell = shell();
    let settings = settings(&shell);
    let source = settings.open().unwrap();
    let topics = source.topics("binary").unwrap();
    let request = Request::builder(&settings, "binary").key("7").build().unwrap();
    let mut scan = source.scan(&topics, request.scan(Query::backward()).unwrap());
    assert!(scan.next().is_none());
    let sampler = Sampler::new(&source, &topics, Query::backward());
    assert!(sampler.may_miss_key(b"7", request.decoding(), &scan.summary()));
    assert_eq!(shell.run("kseek get app:binary 7").code, 2);
}

#[test]
fn errors_have_a_kind_and_name_no_flag() {
    let shell = shell();
    let settings = settings(&shell);
    let error = settings.open().unwrap().topics("binery").unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::UnknownTopic("binery".into()));
    assert_eq!(error.candidates(), ["binary", "t"]);

    let request = || Request::builder(&settings, "t");
    let avro = DecodingOptions::new().encoding(Side::Value, Encoding::Avro);
    for builder in [
        request().decoding(avro),
        request().regex("("),
        request().jq(".value >"),
        request().partitioner(kseek::Partitioner::Murmur2),
    ] {
        let error = builder.build().unwrap_err();
        assert!(!format!("{error} {:?}", error.hint()).contains("--"), "{error}");
    }
}

//! Another front end gets the command's answers from the library alone.

use kseek::Query;
use kseek::decode::Side;
use kseek::search::json::RecordWriter;
use kseek::search::{
    self, DecodingOptions, Encoding, ErrorKind, Grep, IndexField, IndexLocation, IndexPlanner,
    KeyFile, OrderField, Search, SearchBuilder, Settings, Uncertainty,
};

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

/// In the topic `t`, key 1 has a record in each partition, and the record with the older timestamp
/// has the higher `version`. The topic `binary` has an int64 key.
fn shell() -> Shell {
    let first = partition().put(1, r#"{"id": 1}"#, r#"{"version":10}"#);
    let first = (2..50).fold(first, |log, second| log.put(second, r#"{"id":2}"#, "{}"));
    let second = partition().put(60, r#"{ "id":1 }"#, r#"{"version":9}"#);
    let binary = partition().put(0, 7i64.to_be_bytes(), "seven");
    // The second value names schema 1 of a registry that the settings do not have.
    let framed = partition().put(0, "text", "failed").put(1, "avro", b"\0\0\0\0\x01\x02");
    let shell =
        Shell::with([("t-0", first), ("t-1", second), ("binary-0", binary), ("framed-0", framed)]);
    shell.write(".config/kseek/app.properties", "kseek.key.format=json\nkseek.value.format=json");
    shell
}

fn settings(shell: &Shell) -> Settings {
    let profile = shell.path(".config/kseek/app.properties");
    Settings::builder().config(profile).log_dir(shell.path("log")).load().unwrap()
}

/// Settings with no profile, and so with no formats.
fn plain_settings(shell: &Shell) -> Settings {
    shell.write("empty.properties", "");
    let config = shell.path("empty.properties");
    Settings::builder().config(config).log_dir(shell.path("log")).load().unwrap()
}

/// A search that uses none of the developer's own indexes.
fn builder<'a>(settings: &'a Settings, topics: &'a str) -> SearchBuilder<'a> {
    Search::builder(settings, topics).no_index()
}

#[track_caller]
fn assert_incomplete<T>(result: search::Result<T>, reason: Uncertainty) {
    let Err(error) = result else { panic!("the answer is certain") };
    assert_eq!((error.kind(), error.uncertainty()), (&ErrorKind::Incomplete, Some(reason)));
}

fn collect<T>(items: impl Iterator<Item = search::Result<T>>) -> search::Result<Vec<T>> {
    items.collect()
}

#[test]
fn a_typed_key_is_found_by_a_profile_an_index_and_a_version_field() {
    let shell = shell();
    let settings = settings(&shell);
    let topics = settings.open().unwrap().topics("t*").unwrap();

    let location = IndexLocation::new(Some(shell.path("indexes")));
    let options = DecodingOptions::new();
    let planner = IndexPlanner::new(&settings, &options, &[IndexField::Key], &location).unwrap();
    for indexed in planner.plan(&topics[0], |warning| panic!("{warning}")).unwrap().build() {
        indexed.unwrap();
    }
    let listed = location.open().unwrap().list().unwrap();
    assert_eq!(IndexLocation::stored_options(&listed[0]), ["--key-format=json"]);

    let search = Search::builder(&settings, "t*")
        .index_folder(shell.path("indexes"))
        .order_by(OrderField::Value("/version".parse().unwrap()))
        .open()
        .unwrap();
    let mut lookup = search.get([r#"{"id":1}"#, r#"{"id":3}"#]).unwrap();
    let records = collect(&mut lookup).unwrap();
    let answer = lookup.finish().unwrap();
    assert_eq!(answer.summary().indexed_offsets(), 50);
    let keys = answer.certain().unwrap();
    assert_eq!(Vec::from_iter(keys.absent().map(|key| key.typed())), [br#"{"id":3}"#]);

    let mut writer = RecordWriter::new();
    let mut lines = Vec::new();
    for record in &records {
        writer
            .write(&mut lines, &record.view(), search.decoding(), |_, why| panic!("{why}"))
            .unwrap();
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
    let settings = plain_settings(&shell);
    let reason = Uncertainty::BinaryKeys;
    let search = builder(&settings, "binary").open().unwrap();
    assert_incomplete(collect(search.get(["7"]).unwrap()), reason);
    assert_incomplete(search.get(["7"]).unwrap().finish().unwrap().certain(), reason);
    assert_eq!(shell.run("kseek get binary 7").code, 2);

    let search = builder(&settings, "binary").key("7").open().unwrap();
    assert_incomplete(collect(search.read().unwrap()), reason);
    assert_incomplete(collect(search.context(search.read().unwrap(), 1, 1).unwrap()), reason);
    assert_incomplete(search.tail().unwrap().certain(), reason);
    assert_incomplete(search.count().unwrap().certain(), reason);
    assert_incomplete(search.count_by(&["key".parse().unwrap()], None).unwrap().certain(), reason);
    assert_incomplete(search.stats().unwrap().certain(), reason);
    assert_incomplete(collect(search.around(&[(0, 0)], 1, 1).unwrap()), reason);
    assert_incomplete(collect(search.diff(&search).unwrap()), reason);
    let commands = [
        "read",
        "read -C 1",
        "read --around 0=0",
        "tail",
        "read --count",
        "read --count-by key",
        "stats",
        "diff t",
    ];
    for command in commands {
        assert_eq!(shell.run(&format!("kseek {command} binary --key 7")).code, 2, "{command}");
    }

    let search = builder(&settings, "binary").query(Query::forward().lenient()).open().unwrap();
    assert!(search.get(["7"]).unwrap().next().is_none());
    let run = shell.run("kseek get binary 7 --lenient");
    assert!(run.code == 1 && run.stderr.contains("may be there in another form"), "{}", run.stderr);
}

#[test]
fn the_summary_of_an_answer_that_is_not_certain_says_so() {
    let shell = shell();
    let settings = plain_settings(&shell);
    for query in [Query::forward(), Query::forward().lenient()] {
        let search = builder(&settings, "binary").query(query.clone()).key("7").open().unwrap();
        assert!(!search.get(["7"]).unwrap().finish().unwrap().summary().is_certain());
        assert!(!search.count().unwrap().summary().is_certain());
        let mut matches = search.read().unwrap();
        while matches.next().is_some() {}
        assert!(!matches.summary().is_certain());
        let mut neighbours = search.around(&[(0, 0)], 1, 1).unwrap();
        while neighbours.next().is_some() {}
        assert!(!neighbours.summary().is_certain());
        let mut differences = search.diff(&search).unwrap();
        while differences.next().is_some() {}
        assert!(!differences.summaries()[0].is_certain());

        let search = builder(&settings, "framed").query(query.clone()).open().unwrap();
        let counts = search.count_by(&["/status".parse().unwrap()], None).unwrap();
        assert!(!counts.summary().is_certain());
        assert!(search.count().unwrap().summary().is_certain());

        let search = builder(&settings, "t").query(query.max_bytes(1)).open().unwrap();
        let mut matches = search.read().unwrap();
        assert!(matches.any(|item| item.is_err()));
        assert!(!matches.summary().is_certain());
    }
}

#[test]
fn a_query_that_would_get_round_the_checks_is_refused() {
    let shell = shell();
    let settings = plain_settings(&shell);
    let all = Query::forward;
    let key_filter = kseek::Filter::key("7");
    for query in [all().key("7"), all().filter(key_filter), all().limit_per_key(3), all().follow()]
    {
        let error = builder(&settings, "binary").query(query).open().unwrap_err();
        assert!(error.to_string().contains("a search's query cannot have"), "{error}");
    }
    let search = builder(&settings, "framed").query(all().limit(0)).open().unwrap();
    assert!(search.get(["text"]).unwrap_err().to_string().contains("limit of 0"));
}

#[test]
fn a_text_search_among_undecoded_schema_records_is_not_certain() {
    let shell = shell();
    let settings = plain_settings(&shell);
    let grep = || builder(&settings, "framed").grep(Grep::new("failed"));
    let search = grep().open().unwrap();
    let mut matches = search.read().unwrap();
    assert_eq!(matches.next().unwrap().unwrap().key().unwrap(), b"text");
    assert_incomplete(matches.next().unwrap(), Uncertainty::Scan);
    assert!(matches.next().is_none());
    assert_incomplete(search.count().unwrap().certain(), Uncertainty::Scan);
    let run = shell.run("kseek grep framed failed --format %k");
    assert_eq!((run.code, &*run.stdout), (2, "text"));

    let search = grep().query(Query::forward().lenient()).open().unwrap();
    assert_eq!(search.count().unwrap().certain().unwrap(), 1);
    assert_eq!(shell.stdout("kseek grep framed failed --count --lenient"), "1\n");
}

#[test]
fn undecoded_fields_and_rounded_keys_are_not_certain() {
    let shell = Shell::with([("t-0", partition().put(0, "k", r#"{"f":"#))]);
    let settings = plain_settings(&shell);
    let search = builder(&settings, "t").open().unwrap();
    let counts = search.count_by(&["/f".parse().unwrap()], None).unwrap();
    assert_incomplete(counts.certain(), Uncertainty::UndecodedFields);
    let file = KeyFile::read(&b"1.23457E+18"[..], "ids", None).unwrap();
    assert_incomplete(collect(search.get_with_file(["k"], file).unwrap()), Uncertainty::KeyAltered);
}

#[test]
fn the_isolation_level_comes_from_the_settings() {
    let open =
        TestRecord { second: 1, value: Some(b"open"), uncommitted: true, ..TestRecord::default() };
    let shell = Shell::with([("t-0", partition().put(0, "a", "").add(open))]);
    shell.write(".config/kseek/app.properties", "isolation.level=read_uncommitted");
    let settings = settings(&shell);
    let count =
        |builder: SearchBuilder<'_>| builder.open().unwrap().count().unwrap().certain().unwrap();
    assert_eq!(count(builder(&settings, "t")), 2);
    assert_eq!(count(builder(&settings, "t").isolation(kseek::Isolation::ReadCommitted)), 1);
}

#[test]
fn errors_have_a_kind_and_name_no_flag() {
    let shell = shell();
    let settings = settings(&shell);
    let error = settings.open().unwrap().topics("binery").unwrap_err();
    assert_eq!(error.kind(), &ErrorKind::UnknownTopic("binery".into()));
    assert_eq!(error.candidates(), ["binary", "framed", "t"]);

    let request = || builder(&settings, "t");
    let avro = DecodingOptions::new().encoding(Side::Value, Encoding::Avro);
    for builder in [
        request().decoding(avro),
        request().regex("("),
        request().jq(".value >"),
        request().partitioner(kseek::Partitioner::Murmur2),
    ] {
        let error = builder.open().unwrap_err();
        assert!(!format!("{error} {:?}", error.hint()).contains("--"), "{error}");
    }
}

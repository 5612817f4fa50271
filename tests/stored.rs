//! Tests that kseek still reads the indexes, checkpoints, saved copies and descriptions that earlier
//! releases wrote.
//!
//! The samples in `testdata/stored` represent the files on users' disks, so they are never
//! regenerated. If one stops working, the code is wrong.

#![cfg(all(feature = "index", feature = "codecs"))]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use kseek::blocking::Topic;
use kseek::index::{Index, Indexer};
use kseek::logdir::LogDir;
use kseek::{Checkpoint, ErrorKind, Filter, Query, Record, Summary};

const LOG: &str = "testdata/stored/log";
const PARTITION: i32 = 3;
const OFFSETS: u64 = 54;
/// The sample indexes. They were built in two steps, so that each consists of two files.
const INDEX: &str = "testdata/stored/index-v1";
/// The same indexes with small blocks. The custom one is by block.
const INDEX_V2: &str = "testdata/stored/index-v2";
/// A checkpoint taken after the first 20 records.
const CHECKPOINT: &str = "testdata/stored/checkpoint-v1";
const CHECKPOINT_V2: &str = "testdata/stored/checkpoint-v2";

fn orders() -> Topic {
    LogDir::open([LOG]).unwrap().topic("orders").unwrap()
}

fn records() -> Vec<Record> {
    orders().scan(Query::forward().partitions([PARTITION])).map(Result::unwrap).collect()
}

/// Runs the query on the sample partition, and returns the offsets found and the scan's summary.
fn offsets(query: Query) -> (Vec<i64>, Summary) {
    let mut scan = orders().scan(query.partitions([PARTITION]));
    (scan.by_ref().map(|it| it.unwrap().offset()).collect(), scan.summary())
}

/// Returns the indexers that built the sample indexes. The custom one covers the rest of the
/// format: its index has settings, more than one page, and entries that match every term.
fn indexers() -> [Indexer; 3] {
    let pieces = Indexer::custom("pieces", "size=4", |record, terms| {
        match record.value() {
            Some(value) => {
                for piece in value.chunks(4) {
                    terms.add(piece);
                }
            }
            None => terms.add_any(),
        }
        Ok(())
    });
    [Indexer::key(), Indexer::header("source"), pieces]
}

/// Asserts that the index covers the whole partition and does not change the query's answer.
#[track_caller]
fn assert_index_is_used(index: &Index, query: Query) {
    let (found, summary) = offsets(query.clone().index(index));
    assert!(!found.is_empty() && found == offsets(query).0);
    assert_eq!((summary.indexed_offsets(), summary.index_faults().len()), (OFFSETS, 0));
}

/// Copies a directory tree, and applies `change` to the bytes of each file.
fn copy(from: &Path, to: &Path, change: fn(&mut [u8])) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(&name), change);
        }
    } else {
        let mut bytes = fs::read(from).unwrap();
        change(&mut bytes);
        fs::write(to, bytes).unwrap();
    }
}

#[test]
fn an_index_of_version_1_is_listed() {
    let listed = Index::new(INDEX).list().unwrap();
    let names = Vec::from_iter(listed.iter().map(|it| (it.name(), it.settings().unwrap())));
    assert_eq!(names, [("header:source", ""), ("key", ""), ("pieces", "size=4")]);
    for entry in listed {
        let expected = ("orders", Some("a3NlZWstdGVzdC1rYWZrYQ"), OFFSETS);
        assert_eq!((entry.topic(), entry.cluster_id(), entry.offsets()), expected);
    }
}

#[test]
fn an_index_of_each_version_finds_every_term() {
    for folder in [INDEX, INDEX_V2] {
        assert_finds_every_term(Index::new(folder));
    }
}

fn assert_finds_every_term(index: Index) {
    let (records, [.., pieces]) = (records(), indexers());
    assert!(records.iter().any(|it| it.value().is_none()));
    for key in BTreeSet::from_iter(records.iter().filter_map(Record::key)) {
        assert_index_is_used(&index, Query::backward().key(key));
    }
    for source in ["web", "app", "warehouse"] {
        assert_index_is_used(&index, Query::forward().filter(Filter::header("source", source)));
    }
    let values = records.iter().filter_map(Record::value);
    for piece in BTreeSet::from_iter(values.flat_map(|it| it.chunks(4))) {
        let own = piece.to_vec();
        let filter = Filter::custom(move |record| {
            record.value().is_none_or(|value| value.chunks(4).any(|it| it == own))
        });
        assert_index_is_used(&index, Query::forward().filter(filter.with_term(&pieces, piece)));
    }

    let mut scan =
        orders().scan(Query::backward().key("absent").partitions([PARTITION]).index(&index));
    assert!(scan.next().is_none());
    assert_eq!(scan.monitor().stats().records_examined(), 0);
}

/// A build checks every page of a file that has been copied.
#[test]
fn an_index_of_each_version_needs_no_repair() {
    let [key, header, pieces] = indexers();
    for (folder, pieces) in [(INDEX, pieces.clone()), (INDEX_V2, pieces.by_block())] {
        let directory = tempfile::tempdir().unwrap();
        copy(folder.as_ref(), directory.path(), |_| {});
        let indexers = [key.clone(), header.clone(), pieces];
        let mut build = orders().index(&Index::new(&directory), &indexers, Query::forward());
        assert!(build.next().unwrap().unwrap().read().is_empty());
        assert_finds_every_term(Index::new(&directory));
    }
}

#[test]
fn an_index_of_version_1_is_brought_up_to_date_without_reading_its_offsets_again() {
    let directory = tempfile::tempdir().unwrap();
    copy(INDEX.as_ref(), directory.path(), |_| {});
    for name in ["key", "header%3Asource", "pieces"] {
        let newer_file = format!("orders/a3NlZWstdGVzdC1rYWZrYQ/{name}/3-48-54.run");
        fs::remove_file(directory.path().join(newer_file)).unwrap();
    }
    let index = Index::new(&directory);
    let mut build = orders().index(&index, &indexers(), Query::forward());
    assert_eq!(build.next().unwrap().unwrap().read(), 48..54);
    assert_finds_every_term(index.clone());
    assert_finds_every_time(&index);
}

#[test]
fn an_index_of_version_2_has_the_times_of_its_blocks() {
    let index = Index::new(INDEX_V2);
    assert_finds_every_time(&index);
    let first_time = records()[0].timestamp().unwrap();
    let mut scan = orders().scan(Query::backward().until(first_time + 1).index(&index).lenient());
    assert_eq!(scan.next().unwrap().unwrap().offset(), 0);
    assert!(scan.monitor().stats().records_examined() < OFFSETS / 2);
}

/// A build with another version of Unicode must not use the sample, since its words may differ.
#[cfg(feature = "words")]
#[test]
fn an_index_of_words_finds_every_key() {
    let index = Index::new("testdata/stored/words-v1");
    let expected = if char::UNICODE_VERSION == (17, 0, 0) { OFFSETS } else { 0 };
    for key in BTreeSet::from_iter(records().iter().filter_map(Record::key)) {
        let decoders = kseek::decode::Decoders::new().index_label("[]");
        let query = Query::forward().filter(decoders.word(str::from_utf8(key).unwrap()).unwrap());
        let (found, summary) = offsets(query.clone().index(&index));
        assert!(!found.is_empty() && found == offsets(query).0);
        assert_eq!(summary.indexed_offsets(), expected);
    }
}

fn assert_finds_every_time(index: &Index) {
    for time in records().iter().filter_map(Record::timestamp) {
        let query = Query::forward().since(time).until(time + 1);
        assert_eq!(offsets(query.clone().index(index)).0, offsets(query).0);
    }
}

#[test]
fn an_index_of_an_unknown_version_is_ignored_until_a_build_replaces_it() {
    let directory = tempfile::tempdir().unwrap();
    copy(INDEX.as_ref(), directory.path(), |bytes| bytes[11] = 200);
    let index = Index::new(&directory);
    let query = Query::backward().key(records()[0].key().unwrap());
    let (found, summary) = offsets(query.clone().index(&index));
    assert_eq!((found, summary.indexed_offsets()), (offsets(query.clone()).0, 0));
    assert!(summary.index_faults()[0].to_string().contains("version 200, is unknown"));

    for partition in orders().index(&index, &indexers(), Query::forward()) {
        partition.unwrap();
    }
    assert_index_is_used(&index, query);
}

#[test]
fn a_checkpoint_of_version_1_is_resumed() {
    let checkpoint = Checkpoint::load(CHECKPOINT).unwrap();
    assert_eq!(offsets(Query::forward().resume(&checkpoint)).0, Vec::from_iter(20..OFFSETS as i64));

    let of_an_old_broker = "kseek checkpoint 1\n3 50 - - orders\nend 1\n".parse().unwrap();
    assert_eq!(offsets(Query::forward().resume(&of_an_old_broker)).0[0], 50);
}

#[test]
fn a_checkpoint_of_version_1_still_tells_one_log_from_another() {
    let text = fs::read_to_string(CHECKPOINT).unwrap();
    for (old, new) in [(" 0 3c01", " 7 3c01"), (" 3c01", " 4c01")] {
        let checkpoint = text.replace(old, new).parse().unwrap();
        let first = orders().scan(Query::forward().resume(&checkpoint)).next().unwrap();
        assert_eq!(first.unwrap_err().kind(), ErrorKind::LogChanged, "{new}");
    }
}

#[test]
fn a_checkpoint_of_version_2_is_what_a_scan_gives_and_tells_one_batch_from_another() {
    let text = fs::read_to_string(CHECKPOINT_V2).unwrap();
    assert_eq!(offsets(Query::forward().limit(20)).1.checkpoint().unwrap().to_string(), text);
    let rest = offsets(Query::forward().resume(&text.parse().unwrap())).0;
    assert_eq!(rest, Vec::from_iter(20..OFFSETS as i64));

    let (front, _) = text.rsplit_once(':').unwrap();
    let other_batch = format!("{front}:00000000 orders\nend 1\n").parse().unwrap();
    let first = orders().scan(Query::forward().resume(&other_batch)).next().unwrap();
    assert_eq!(first.unwrap_err().kind(), ErrorKind::LogChanged);
}

#[test]
fn saving_a_checkpoint_replaces_the_file_and_leaves_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("checkpoint");
    for checkpoint in [Checkpoint::load(CHECKPOINT).unwrap(), Checkpoint::default()] {
        checkpoint.save(&path).unwrap();
        assert_eq!(Checkpoint::load(&path).unwrap(), checkpoint);
    }
    let occupied = directory.path().join("directory");
    fs::create_dir(&occupied).unwrap();
    assert_eq!(Checkpoint::default().save(&occupied).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
}

#[test]
fn a_checkpoint_that_is_cut_short_anywhere_is_refused() {
    let text = fs::read_to_string(CHECKPOINT).unwrap();
    for length in 0..text.trim_end().len() {
        let error = text[..length].parse::<Checkpoint>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{length}");
    }
}

#[test]
fn a_refused_checkpoint_names_its_file_and_the_cause() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("my-checkpoint");
    let assert_refused = |cause: &str| {
        let error = Checkpoint::load(&path).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("my-checkpoint"), "{error}");
    };
    assert_refused("cannot load");
    for (text, cause) in [
        ("kseek checkpoint 200\nend 0\n", "version 200 needs a newer kseek"),
        ("{}", "does not start with `kseek checkpoint`"),
        ("kseek checkpoint 1\n0 -5 - - t\nend 1\n", "line 2"),
        ("kseek checkpoint 1\n0 5 - - t\nend 2\n", "lines are missing"),
    ] {
        fs::write(&path, text).unwrap();
        assert_refused(cause);
    }
}

/// The sample ends inside an aborted transaction, so only its manifest has that outcome.
#[test]
fn a_copy_of_version_1_is_read_and_added_to() {
    const TOPIC: &str = "java-transactions.none";
    let open = |path: &Path| LogDir::open([path]).unwrap().topic(TOPIC).unwrap();
    let read = |topic: &Topic, query| Vec::from_iter(topic.scan(query).map(Result::unwrap));
    let source = open(Path::new("testdata/clients"));
    let sample = Path::new("testdata/stored/copy-v1");
    let saved = Query::forward().end(open(sample).bounds([0]).unwrap()[0].end());
    assert_eq!(read(&open(sample), saved.clone()), read(&source, saved));

    let copy = tempfile::tempdir().unwrap();
    let partition = format!("{TOPIC}-0");
    fs::create_dir(copy.path().join(&partition)).unwrap();
    let files = ["kseek-copy", "00000000000000000000.log"].map(|it| format!("{partition}/{it}"));
    for file in files.into_iter().chain([format!("{TOPIC}.manifest")]) {
        fs::copy(sample.join(&file), copy.path().join(&file)).unwrap();
    }
    source.save(&copy, Query::forward()).unwrap();
    assert_eq!(read(&open(copy.path()), Query::forward()), read(&source, Query::forward()));
}

/// The sample describes the topics `avro-guid`, `avro-types` and `protobuf` of `testdata/schemas`.
#[cfg(feature = "arrow")]
#[test]
fn a_description_of_version_1_is_read_whole() {
    use kseek::search::{ArrowOptions, Description, Search, Settings};

    let path = "testdata/stored/description-v1";
    let description = Description::load(path).unwrap();
    assert_eq!(description.to_json(), fs::read_to_string(path).unwrap().trim_end());

    let settings = Settings::builder().log_dir(LOG).load().unwrap();
    let search = Search::builder(&settings, "orders").open().unwrap();
    let batches = search.arrow(ArrowOptions::new().description(description)).unwrap();
    let value = batches.schema().field_with_name("value").unwrap().data_type().to_string();
    for part in ["Decimal128(38, ", "Date32", "Map(", "List(", "FixedSizeBinary(16)"] {
        assert!(value.contains(part), "{part} in {value}");
    }
}

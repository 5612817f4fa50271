//! Seeded random queries on awkward topics. Each runs through the library and some through the
//! command, on the cluster and on its log directory. The answers are compared with those of an
//! oracle, a naive implementation over the records that Apache's consumer reads.
//!
//! `KSEEK_TEST_SEED` chooses other records and queries, and `KSEEK_TEST_QUESTIONS` sets the number
//! of queries for each topic.

mod invocation;
mod logs;
mod oracle;
mod question;
mod tiered;
mod tools;
mod traffic;
mod whole;

use std::env;
use std::path::Path;

use fastrand::Rng;
use kseek::index::{Index, Indexer};
use kseek::{Doubt, DoubtKind, Query, Summary};

use crate::harness::{self, ConsumedRecord, LibraryReader, TestTopic, assert_same_records};
use invocation::CommandLine;
use oracle::TopicContents;
use question::QuerySpec;

/// One query in this many also runs through the command.
const COMMAND_INTERVAL: u64 = 4;
/// One query in this many also runs as a table, as counts and as `stats`.
const AGGREGATE_INTERVAL: u64 = 12;

/// Runs every check on a topic that has stopped changing: random queries, and comparisons with
/// Kafka's own tools.
fn check_topic(topic: &TestTopic) {
    let contents = [TopicContents::of(topic)];
    check_random_queries(
        &[topic],
        &contents,
        &LibraryReader::both(topic.kafka),
        &topic.kafka.source_flags(),
    );
    tools::compare(topic, &contents[0]);
    topic.kafka.assert_no_consumer_groups();
}

/// Runs random queries over the topics together, and compares each answer with the oracle's. The
/// topics and their contents must be sorted by name. `sources` are the command's source flags.
fn check_random_queries(
    topics: &[&TestTopic],
    contents: &[TopicContents],
    readers: &[LibraryReader],
    sources: &[String],
) {
    // kseek gets the names in reverse, because its answer must not depend on their order.
    let names: Vec<_> = topics.iter().rev().map(|topic| topic.name.as_str()).collect();
    let mut rng = rng();
    let query_count = env_number("KSEEK_TEST_QUESTIONS", 48);
    // Each test runs only a few aggregate checks, so each starts at a random variant.
    let first_variant = rng.u64(..whole::VARIANTS);
    let mut answered = 0;
    let mut indexed = vec![0; readers.len()];
    let directory = tempfile::tempdir().unwrap();
    let indexes =
        Vec::from_iter(readers.iter().map(|it| build_index(it, &names, directory.path())));
    for number in 0..query_count {
        let spec = QuerySpec::random(&mut rng, contents);
        let expected = oracle::answer(&spec, contents);
        if !expected.is_empty() {
            answered += 1;
        }
        for ((reader, index), indexed) in readers.iter().zip(&indexes).zip(&mut indexed) {
            let check = |query, label| {
                check_library(reader, &names, query, &expected, &format!("{label}{reader}: {spec}"))
            };
            check(spec.to_query(), "");
            if spec.can_use_index() {
                *indexed += check(spec.to_query().index(index), "indexed, ").indexed_offsets();
            }
        }
        if number % AGGREGATE_INTERVAL == 1 {
            whole::check_aggregates(
                spec.clone(),
                first_variant + number / AGGREGATE_INTERVAL,
                &names,
                contents,
                sources,
            );
        }
        if number % COMMAND_INTERVAL == 0 {
            check_command(&CommandLine::closest_to(spec, rng.bool()), &names, contents, sources);
        }
    }
    assert!(answered >= query_count / 5, "only {answered} queries had any record for an answer");
    assert!(!indexed.contains(&0), "an index was never used: {indexed:?}");
}

/// Builds an index for one reader, with so little memory that it is written as many files.
fn build_index(reader: &LibraryReader, names: &[&str], directory: &Path) -> Index {
    let index = Index::new(directory.join(reader.to_string()));
    let on = [Indexer::key(), Indexer::header("source")];
    for name in names {
        reader.index(name, &index, &on, Query::forward().memory(20_000));
    }
    index
}

/// Asserts that the library answers `query` with the `expected` records, and with no unexpected
/// doubt (a reason why the answer may lack records).
fn check_library(
    reader: &LibraryReader,
    names: &[&str],
    query: Query,
    expected: &[&ConsumedRecord],
    context: &str,
) -> Summary {
    let mut scan = reader.scan_topics(names, query).expect(context);
    let mut found = Vec::new();
    if let Some(error) = scan.finish(&mut found) {
        panic!("{context}\n{error}");
    }
    assert_same_records(&found, expected, context);
    let summary = scan.summary();
    let is_expected = |it: Doubt| !it.is_uncertain() || it.kind() == DoubtKind::Superseded;
    assert!(summary.doubts().all(is_expected), "{context}\n{summary:?}");
    summary
}

/// Asserts that on each source the command prints the oracle's records and has the right exit code.
fn check_command(
    command_line: &CommandLine,
    names: &[&str],
    contents: &[TopicContents],
    sources: &[String],
) {
    let (expected, code) = command_line.expected(contents);
    let topics = names.join(",");
    let arguments = command_line.arguments();
    for source in sources {
        let mut line = vec![command_line.command, &topics, source];
        line.extend(arguments.iter().map(String::as_str));
        let output = harness::run_kseek(line.clone());
        let context = format!("kseek {line:?}\n{}", output.stderr);
        assert_same_records(&output.records(), &expected, &context);
        assert_eq!(output.code, code, "{context}");
    }
}

/// Returns a generator seeded by `KSEEK_TEST_SEED` and the current test's name, so that each test
/// has its own repeatable sequence.
fn rng() -> Rng {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let mix = |seed: u64, byte: u8| seed.wrapping_mul(31).wrapping_add(byte.into());
    Rng::with_seed(test.bytes().fold(env_number("KSEEK_TEST_SEED", 0), mix))
}

/// Returns the number in the environment variable `name`, or `default` if it is not set.
fn env_number(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect(name))
}

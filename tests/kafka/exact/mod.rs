//! Seeded random questions about awkward logs, put to both drivers and to the command, and compared
//! with an oracle over what Apache's consumer reads.
//!
//! `KSEEK_TEST_SEED` chooses other logs and questions, and `KSEEK_TEST_QUESTIONS` how many a log.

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

use crate::lab::{self, Log, Reader, Row, assert_same};
use invocation::Invocation;
use oracle::Truth;
use question::Question;

/// One question in so many also goes to the command.
const COMMAND_SHARE: u64 = 4;
/// One in so many also becomes a question about the whole topic.
const WHOLE_SHARE: u64 = 12;

/// Checks everything that kseek says about a log which nothing changes any more.
fn examine(log: &Log) {
    let truth = [Truth::of(log)];
    ask_around(&[log], &truth, &Reader::both(log.kafka), &log.kafka.sources());
    tools::compare(log, &truth[0]);
    log.kafka.assert_no_consumer_groups();
}

/// The logs come in the order of their names.
fn ask_around(logs: &[&Log], truth: &[Truth], readers: &[Reader], sources: &[String]) {
    // kseek is given them in another.
    let names: Vec<_> = logs.iter().rev().map(|log| log.name.as_str()).collect();
    let mut rng = rng();
    let questions = setting("KSEEK_TEST_QUESTIONS", 48);
    // Each log has few such questions, so each starts elsewhere among their kinds.
    let first_turn = rng.u64(..whole::TURNS);
    let (mut answered, mut indexed) = (0, vec![0; readers.len()]);
    let folder = tempfile::tempdir().unwrap();
    let indexes = Vec::from_iter(readers.iter().map(|it| build_index(it, &names, folder.path())));
    for number in 0..questions {
        let question = Question::random(&mut rng, truth);
        let expected = oracle::answer(&question, truth);
        answered += u64::from(!expected.is_empty());
        for ((reader, index), indexed) in readers.iter().zip(&indexes).zip(&mut indexed) {
            let ask = |query, how| {
                ask_library(reader, &names, query, &expected, &format!("{how}{reader}: {question}"))
            };
            ask(question.to_query(), "");
            if question.suits_an_index() {
                *indexed += ask(question.to_query().index(index), "indexed, ").indexed_offsets();
            }
        }
        if number % WHOLE_SHARE == 1 {
            whole::ask(question.clone(), first_turn + number / WHOLE_SHARE, &names, truth, sources);
        }
        if number % COMMAND_SHARE == 0 {
            ask_command(&Invocation::nearest(question, rng.bool()), &names, truth, sources);
        }
    }
    assert!(answered >= questions / 5, "only {answered} questions had any record for an answer");
    assert!(!indexed.contains(&0), "an index was never used: {indexed:?}");
}

/// Each reader gets an index of its own, written in many runs.
fn build_index(reader: &Reader, names: &[&str], folder: &Path) -> Index {
    let index = Index::new(folder.join(reader.to_string()));
    let on = [Indexer::key(), Indexer::header("source")];
    for name in names {
        reader.index(name, &index, &on, Query::forward().memory(20_000));
    }
    index
}

fn ask_library(
    reader: &Reader,
    names: &[&str],
    query: Query,
    expected: &[&Row],
    context: &str,
) -> Summary {
    let mut scan = reader.scan_topics(names, query).expect(context);
    let mut found = Vec::new();
    if let Some(error) = scan.finish(&mut found) {
        panic!("{context}\n{error}");
    }
    assert_same(&found, expected, context);
    let summary = scan.summary();
    let is_expected = |it: Doubt| !it.is_uncertain() || it.kind() == DoubtKind::Superseded;
    assert!(summary.doubts().all(is_expected), "{context}\n{summary:?}");
    summary
}

fn ask_command(invocation: &Invocation, names: &[&str], truth: &[Truth], sources: &[String]) {
    let (expected, code) = invocation.expected(truth);
    let (topics, arguments) = (names.join(","), invocation.arguments());
    for source in sources {
        let mut line = vec![invocation.command, &topics, source];
        line.extend(arguments.iter().map(String::as_str));
        let output = lab::run(line.clone());
        let context = format!("kseek {line:?}\n{}", output.stderr);
        assert_same(&output.rows(), &expected, &context);
        assert_eq!(output.code, code, "{context}");
    }
}

/// Each test draws its own sequence from the one seed.
fn rng() -> Rng {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let mix = |seed: u64, byte: u8| seed.wrapping_mul(31).wrapping_add(byte.into());
    Rng::with_seed(test.bytes().fold(setting("KSEEK_TEST_SEED", 0), mix))
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect(name))
}

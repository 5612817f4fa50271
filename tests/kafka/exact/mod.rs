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

use fastrand::Rng;

use crate::lab::{self, Log, Reader, assert_same};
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
    let mut answered = 0;
    for number in 0..questions {
        let question = Question::random(&mut rng, truth);
        answered += u64::from(ask_library(&question, &names, truth, readers));
        if number % WHOLE_SHARE == 1 {
            whole::ask(question.clone(), number / WHOLE_SHARE, &names, truth, sources);
        }
        if number % COMMAND_SHARE == 0 {
            ask_command(&Invocation::nearest(question, rng.bool()), &names, truth, sources);
        }
    }
    assert!(answered >= questions / 5, "only {answered} questions had any record for an answer");
}

/// Returns whether the answer has any record.
fn ask_library(question: &Question, names: &[&str], truth: &[Truth], readers: &[Reader]) -> bool {
    let expected = oracle::answer(question, truth);
    for reader in readers {
        let context = format!("{reader}: {question}");
        let mut scan = reader.scan_topics(names, question.to_query()).expect(&context);
        let mut found = Vec::new();
        if let Some(error) = scan.finish(&mut found) {
            panic!("{context}\n{error}");
        }
        assert_same(&found, &expected, context);
    }
    !expected.is_empty()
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

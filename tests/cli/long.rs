//! Answers that are long enough to be formatted on the worker threads.

use std::fmt::Write;

use crate::support::Shell;
use crate::support::log::{TestPartition, partition};

const RECORDS: i64 = 25_000;

fn long_log() -> TestPartition {
    (0..RECORDS).fold(partition(), |log, n| log.put(n, n.to_string(), "v"))
}

fn keys(count: i64) -> String {
    (0..count).fold(String::new(), |mut text, n| {
        writeln!(text, "{n}").unwrap();
        text
    })
}

#[test]
fn every_record_comes_in_order_with_or_without_threads() {
    let shell = Shell::with([("t-0", long_log())]);
    for command in ["read t", "read t --threads 0", "tail t -n 99999", "read t -f -n 25000"] {
        let printed = shell.stdout(&format!(r"kseek {command} --format '%k\n'"));
        assert!(printed == keys(RECORDS), "{command}");
    }
}

#[test]
fn all_that_precedes_an_error_is_printed_before_it() {
    let shell = Shell::with([("t-0", long_log().put(0, "bad", "v").damaged().put(0, "k", "v"))]);
    let run = shell.run(r"kseek read t --format '%k\n' 2>&1");
    let rest = run.stdout.strip_prefix(&keys(RECORDS)).expect("a record is missing");
    assert!(run.code == 2 && rest.starts_with("error: ") && rest.contains("CRC"), "{rest}");
}

#[test]
fn a_write_that_fails_late_is_an_error() {
    let shell = Shell::with([("t-0", long_log())]);
    let run = shell.run(r"trap '' XFSZ; ulimit -f 100; kseek read t --format '%k\n' >out");
    assert!(run.code == 2 && run.stderr.contains("cannot write the output"), "{}", run.stderr);
}

#[test]
fn a_tail_of_tiny_records_counts_what_holding_them_costs() {
    let run = Shell::with([("t-0", long_log())]).run("kseek tail t -n 99999 --memory 1MB");
    assert!(run.code == 2 && run.stderr.contains("exceeds --memory"), "{}", run.stderr);
}

#[test]
fn a_long_list_of_keys_is_answered_in_its_order() {
    let shell = Shell::with([("t-0", long_log())]);
    let get =
        |flags| shell.run(&format!("(seq 0 29999; seq 5) | kseek get t --keys-from - {flags}"));
    assert!(get(r"--format '%k\n'").stdout == keys(RECORDS));
    assert!(get("--absent").stdout == keys(30_000)[keys(RECORDS).len()..]);
}

/// Four partitions whose timestamps interleave, with a tombstone now and then.
fn orders() -> Shell {
    let log = |number: i64| {
        (0..RECORDS / 2).fold(partition(), |log, n| match n % 97 {
            0 => log.delete(3 * n + number, "gone"),
            _ => log.put(3 * n + number, format!("k{n}"), format!(r#"{{"n":{n},"note":"a,\"b"}}"#)),
        })
    };
    Shell::with([("t-0", log(0)), ("t-1", log(1)), ("t-2", log(2)), ("t-3", log(3))])
}

#[test]
fn the_workers_format_records_as_a_tail_does() {
    let shell = orders();
    for layout in ["", "--json", "--csv --fields offset,key,/n,/note", "--format '%p@%o '"] {
        // A tail holds its records, and the main thread formats them all.
        let expected = shell.stdout(&format!("kseek tail t -n 99999 {layout}"));
        for tuning in ["--threads 0", "--threads 16 --fetch-size 32KB", "--memory 1MB"] {
            let printed = shell.stdout(&format!("kseek read t {layout} {tuning}"));
            assert!(printed == expected, "{layout} {tuning}");
        }
    }
    let newest_first = shell.stdout("kseek tail t -n 30001 | tac");
    assert!(shell.stdout("kseek read t -r -n 30001 --fetch-size 32KB") == newest_first);
}

#[test]
fn a_record_that_is_only_read_ahead_gives_no_note_and_no_error() {
    let log = (0..RECORDS).fold(partition(), |log, n| match n {
        20_000 => log.put(n, "k", r#"{"n":1,"rare":2}"#),
        20_001 => log.put(n, "k", "{damaged"),
        _ => log.put(n, "k", r#"{"n":1}"#),
    });
    let shell = Shell::with([("t-0", log)]);
    let read = |limit| {
        let flags = "--value-format json --fields /n,/rare --fetch-size 32KB";
        shell.run(&format!("kseek read t {flags} -n {limit}"))
    };
    let before = read(20_000);
    assert!(before.code == 0 && before.stderr.contains("/rare"), "{}", before.stderr);
    let with_field = read(20_001);
    assert_eq!((with_field.code, &*with_field.stderr), (0, ""));
    let with_damage = read(20_002);
    assert!(with_damage.code == 2 && with_damage.stderr.contains("offset 20001"));
}

//! Answers that are long enough to be printed on a second thread.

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
    // The first 10,000 records fit in this many KiB.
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

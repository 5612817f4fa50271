//! Answers that are not certain: records that a filter cannot test, and files that lack part of a
//! log.

use crate::support::Shell;
use crate::support::log::partition;

fn shell() -> Shell {
    let log =
        partition().put(0, "k", r#"{"a":1}"#).put(1, "k", b"\x02raw").put(2, "k", r#"{"a":2}"#);
    Shell::with([("t-0", log.put(3, "empty", "").delete(4, "gone"))])
}

#[test]
fn a_record_that_may_match_is_a_doubt() {
    assert_snapshot!(shell().transcript(
        r"kseek get t k --where /a=3 --format '%o\n'
          kseek get t k --where /a=1 --format '%o\n' --lenient
          kseek read t --where /b=absent --count
          kseek read t --key-where /id=1 --count --strict
          kseek grep t absent --value-format json --to 3 --strict"
    ));
}

#[test]
fn a_record_that_the_answer_does_not_need_is_no_doubt() {
    for (arguments, offsets) in [
        ("tail t -n 1 --where /a=2", "2"),
        ("tail t -n 1 --where /a=2 --value-format json --to 3", "2"),
        ("read t -n 1 --where /a=1", "0"),
        ("read t --from 2 --where /a=2", "2"),
        ("read t --key empty --where /a=2 -q", ""),
    ] {
        let run = shell().run(&format!("kseek {arguments} --strict --format %o"));
        assert_eq!((run.code, &*run.stdout, &*run.stderr), (0, offsets, ""), "{arguments}");
    }
}

#[test]
fn a_record_that_passes_as_stored_is_no_doubt() {
    let line = "kseek grep t 'raw|a.:' --value-format json --to 3 --strict --format %o";
    assert_eq!(shell().stdout(line), "210");
}

#[test]
fn a_lone_segment_whose_log_goes_on_is_a_doubt() {
    let older = partition().put(0, "k", "old");
    let whole = partition().put(0, "k", "old");
    let shell = Shell::bare();
    let newer = whole.put(1, "k", "new").bytes.split_off(older.bytes.len());
    shell.write("t-0/00000000000000000000.log", older.bytes);
    shell.write("t-0/00000000000000000001.log", newer);
    assert_snapshot!(shell.transcript(
        r"kseek get t k --format '%s\n' --log-dir t-0/00000000000000000000.log
          kseek get t k --format '%s\n' --log-dir t-0/00000000000000000000.log --lenient
          kseek get t k --format '%s\n' --log-dir t-0/00000000000000000000.log --strict --to 1
          kseek get t k --format '%s\n' --log-dir t-0 --strict"
    ));
}

#[test]
fn files_that_lack_partitions_give_hits_and_no_miss_or_total() {
    let shell =
        Shell::with([("t-0", partition().put(0, "a", "1")), ("t-2", partition().put(1, "c", "3"))]);
    assert_snapshot!(shell.transcript(
        r"kseek get t a --format '%s\n'
          kseek get t b -q
          kseek get t a b --absent -q
          kseek get t b -p 0,2 -q
          kseek get t b --lenient
          kseek table t --count
          kseek tail t -n 1 --format '%s\n'
          command kseek read t --count --log-dir log/t-0
          rm -r log/t-2; printf '0\n2\nt 0 1\nt 1 0\n' >log/replication-offset-checkpoint; kseek read t --count"
    ));
}

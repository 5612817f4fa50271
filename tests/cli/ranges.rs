//! Counts, offsets, times and topics.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

fn two_partitions() -> Shell {
    Shell::with([
        (
            "t-0",
            partition().put(0, "a", "0").put(60, "b", "1").put(180, "c", "2").put(120, "d", "3"),
        ),
        ("t-1", partition().put(30, "e", "0").put(90, "f", "1").put(150, "g", "2")),
        ("t.dlq-0", partition().put(90, "x", "0")),
        ("__consumer_offsets-0", partition().put(0, "own", "0")),
    ])
}

/// The keys that each set of arguments gives, in order.
#[track_caller]
fn assert_keys(cases: &[(&str, &str)]) {
    let shell = two_partitions();
    for (line, keys) in cases {
        assert_eq!(shell.stdout(&format!("{line} --format %k")), *keys, "{line}");
    }
}

#[test]
fn limits_count_from_either_end() {
    assert_keys(&[
        ("kseek read t", "aebfgcd"),
        ("kseek read t --from-beginning --max-messages 3", "aeb"),
        ("kseek read t -n 1 --per-partition", "ae"),
        ("kseek read t -r", "gdcfbea"),
        ("kseek tail t -n 3", "cdg"),
        ("kseek tail t -n 1 --per-partition", "dg"),
        ("kseek tail t -n 0", ""),
        ("kseek read t -n 0", ""),
    ]);
}

#[test]
fn tail_is_the_reverse_of_reading_backward() {
    let shell = Shell::demo();
    assert_eq!(shell.stdout("kseek tail orders").lines().count(), 10);
    for flags in [
        "-n 37",
        "-n 1000",
        "-n 3 --per-partition",
        "-n 9 --header source=app --fetch-size 1 --threads 0",
    ] {
        let [tail, read] =
            ["tail", "read -r"].map(|verb| shell.stdout(&format!("kseek {verb} orders {flags}")));
        assert!(tail.lines().count() > 8 && tail.lines().eq(read.lines().rev()), "{flags}");
    }
}

#[test]
fn offsets_bound_a_half_open_range() {
    assert_keys(&[
        ("kseek read t --partition 0 --offset 2", "cd"),
        ("kseek read t -p 0 -p 1 --from 1 --to 2", "bf"),
        ("kseek read t -p 0-1 --from 1 --to 3 -r", "cgfb"),
        ("kseek read t --from 1=1", "fg"),
        ("kseek read t --from 0=3,1=earliest --to latest", "efdg"),
        ("kseek read t --from 1=2 -p 0 --to 3", "abgc"),
        ("kseek read t --from latest", ""),
    ]);
}

#[test]
fn times_bound_a_half_open_range() {
    assert_keys(&[
        ("kseek read t --since 2026-03-01T14:01:00Z --until 2026-03-01T14:02:30Z", "bfd"),
        ("kseek read t --since 1772373660 --until 1772373750000", "bfd"),
        ("TZ=EST5 kseek read t --since '2026-03-01 09:02:30'", "gc"),
        ("TZ=EST5 kseek read t --since '2026-03-01 14:02:30' --utc", "gc"),
        ("kseek tail t --since -36500d --until now -n 1", "g"),
        ("kseek read t --since 2026-03-02", ""),
    ]);
}

#[test]
fn lists_and_globs_join_one_merge() {
    assert_keys(&[
        ("kseek read t.dlq,t,t", "aebfxgcd"),
        ("kseek read '*'", "aebfxgcd"),
        ("kseek read 't{,.dlq},__c*' -n 2", "owna"),
        ("kseek read 't.?lq'", "x"),
    ]);
    assert_snapshot!(two_partitions().transcript(
        "kseek tail 't.*'
         kseek tail t.dql
         kseek tail 'T.d*'
         kseek tail payments
         kseek tail t,
         kseek tail 't['
         kseek tail t -p 2"
    ));
}

#[test]
fn notes_say_what_an_answer_leaves_out() {
    let open = TestRecord {
        second: 1,
        key: Some(b"k"),
        value: Some(b"open"),
        uncommitted: true,
        ..TestRecord::default()
    };
    let late =
        (0..1000).fold(partition().put(0, "a", "early"), |log, _| log.put(600, "b", "later"));
    let shell = Shell::with([
        ("open-0", partition().put(0, "k", "old").add(open).put(2, "k", "new")),
        ("late-0", late.put(1, "c", "straggler")),
        ("empty-0", partition()),
    ]);
    assert_snapshot!(shell.transcript(
        "kseek get open k
         kseek get open k -q
         kseek get open k --strict
         kseek get open k --isolation-level read_uncommitted
         kseek read late --until '2026-03-01 14:01'
         kseek read late --until '2026-03-01 14:01' --lateness 10s
         kseek read late --until '2026-03-01 14:01' --lateness 10m
         kseek read late --until '2026-03-01 14:01' --lateness any --count
         kseek read late --until '2026-03-01 14:01' --strict --count
         kseek read late --from 1001 --to 5000
         kseek read late --from 5000
         kseek tail empty
         kseek get empty k"
    ));
}

#[test]
fn a_failure_follows_a_correct_prefix() {
    let log = partition().put(0, "a", "1").put(1, "b", "2").damaged().put(2, "c", "3");
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        "kseek read t
         kseek read t --count
         kseek tail t
         kseek get t a
         kseek get t a --absent
         kseek get t c"
    ));
}

#[test]
fn limits_name_their_flag() {
    assert_snapshot!(Shell::on("testdata/clients").transcript(
        "kseek tail java.none --memory 400
         kseek tail java.none --memory 400 --count
         kseek tail java.zstd --max-batch-size 100"
    ));
}

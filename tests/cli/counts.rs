//! `--count` and `--count-by`.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

fn values(values: &[&str]) -> Shell {
    Shell::with([("t-0", values.iter().fold(partition(), |log, value| log.put(0, "k", value)))])
}

#[test]
fn every_field_can_be_counted() {
    let headers = &[("via", Some(&b"first"[..])), ("via", Some(b"last"))];
    let first = partition()
        .put(0, r#"{"id":1}"#, r#"{"a":{"b":"x"}}"#)
        .put(61, r#"{"id":1}"#, r#"{"a":{"b":"tab\t"}}"#)
        .add(TestRecord { second: 62, key: Some(b"\xff\0"), headers, ..TestRecord::default() });
    let second = partition().put(200, r#"{"id":2}"#, "{}").put(1, "", "");
    let empty =
        ["t-0", "t-1", "t-3", "t-4", "t-5", "t-6", "t-7", "t-8", "t-9"].map(|it| (it, partition()));
    assert_snapshot!(
        Shell::with([("t-2", first), ("t-10", second)].into_iter().chain(empty)).transcript(
            "kseek read t --count-by topic --count-by partition --json
         kseek read t --count-by offset
         kseek read t --count-by time --top 2
         kseek read t --count-by time:1m
         kseek read t --count-by time:1m --top 1 --json
         kseek read t --count-by key --count-by header:via
         kseek read t --count-by key --count-by header:via --json
         kseek read t --count-by key --key-format hex --top 1
         kseek read t --count-by value
         kseek read t --count-by /a/b
         kseek read t --count-by key:/id --json
         kseek read t -r -n 2 --count-by partition
         kseek grep t tab --count-by partition
         kseek grep t absent --count-by partition
         kseek grep t absent --count"
        )
    );
}

#[test]
fn a_value_is_one_group_however_it_is_spelt() {
    let fields = [
        "1.5",
        "1.50",
        "15e-1",
        "\"1.5\"",
        "10",
        "9",
        "-2",
        "0",
        "-0.0",
        "9007199254740993",
        "9007199254740992",
        "\"é\"",
        r#""\u00e9""#,
        "true",
        "null",
        r#"{"b":[1.0],"a":"\/"}"#,
        r#"{ "a": 0, "a": "/", "b": [ 1 ] }"#,
    ];
    let documents = fields.map(|field| format!(r#"{{"f":{field}}}"#));
    assert_snapshot!(values(&documents.each_ref().map(String::as_str)).transcript(
        "kseek read t --count-by /f --json
         kseek read t --count-by value --value-format json --top 2"
    ));
}

#[test]
fn what_does_not_decode_counts_under_null_with_a_note() {
    let shell = values(&[r#"{"f":1}"#, r#"{"f":1"#, "text", r#"{"f":"\ud800"}"#]);
    assert_snapshot!(shell.transcript(
        "kseek read t --count-by /f
         kseek read t --count-by /f --from 3
         kseek read t --count-by /f --to 1
         kseek read t --count-by value --value-format json --to 2
         kseek read t --count-by /f --lenient"
    ));
}

#[test]
fn mistakes_show_a_good_form() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek read orders --count-by status
         kseek read orders --count-by time:0s
         kseek read orders --top 3
         kseek read orders --count-by key --count
         kseek read orders --count-by key -f
         kseek read orders --group-by key
         kseek tail orders --count-by key
         kseek read orders --count-by key --where '/total>=500'
         kseek read orders --count --where '/total>=500'"
    ));
}

#[test]
fn a_fold_and_a_merge_count_alike_in_any_memory() {
    let shell = Shell::demo();
    for flags in ["--count", "--count-by key", "--count-by time:10m --count-by /customer"] {
        let line = format!("kseek grep orders 'pa(id|cked)' {flags}");
        let merged = shell.stdout(&format!("{line} -n 1000"));
        for tuning in ["", "--memory 1", "--fetch-size 300 --threads 0"] {
            assert_eq!(shell.stdout(&format!("{line} {tuning}")), merged, "{line} {tuning}");
        }
    }
}

#[test]
fn a_damaged_log_gets_no_partial_answer() {
    let shell = Shell::with([("t-0", partition().put(0, "a", "1").put(1, "b", "2").damaged())]);
    for command in ["read t --count", "read t --count-by key", "table t", "stats t"] {
        let run = shell.run(&format!("kseek {command}"));
        assert_eq!((run.code, &*run.stdout), (2, ""), "{command}");
    }
}

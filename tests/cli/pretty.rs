//! Records as blocks, with their changes, and `grep`'s matches.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

const TRACE: &str = "java.io.IOException: 连接超时\r\n\tat a.B.c(B.java:7)\n\tat a.D.e(D.java:9)";

fn awkward() -> Shell {
    let document = r#" { "id": 12345678901234567890.10, "none": null, "empty": [{}, [ ]], "nan": NaN,
        "a\nb": {"name": "\u6f22\u5b57 \"q\" \\ \/ \ud83d \u001b[2J", "ok": [true, -1]},
        "stack": "Error: x\n\tat f\n"} "#;
    let headers =
        [("source", Some(&b"web"[..])), ("a\nb", None), ("trace", Some(TRACE.as_bytes()))];
    let log = partition()
        .put(0, "json", document)
        .put(1, "text", TRACE)
        .put(2, "binary", b"\xff\n\x00\x1b]0;title\x07")
        .put(3, "cut", r#"{"a":"#)
        .delete(4, "gone")
        .add(TestRecord {
            second: 5,
            value: Some(b""),
            headers: &headers,
            ..TestRecord::default()
        });
    Shell::with([("t-0", log)])
}

fn history() -> Shell {
    let log = partition()
        .put(0, "k", r#"{"status":"new","items":["a"]}"#)
        .put(1, "other", "1")
        .put(2, "k", r#"{"status":"paid","items":["a","b"]}"#)
        .put(3, "k", r#"{"status": "paid", "items": ["a", "b"]}"#)
        .delete(4, "k");
    Shell::with([("t-0", log)])
}

#[test]
fn every_kind_of_record_has_a_block() {
    assert_snapshot!(awkward().transcript(
        "kseek read t --pretty
         kseek get t cut --pretty --value-format json
         kseek get t json --pretty --value-format string"
    ));
}

#[test]
fn a_history_marks_what_changed() {
    assert_snapshot!(history().transcript(
        "kseek get t k other -n 9 --pretty
         kseek read t --key k --pretty -n 2
         kseek read t --key k --pretty -r --to 3
         kseek tail t --key k --pretty -n 2"
    ));
}

#[test]
fn labels_go_before_the_title_and_other_layouts_are_refused() {
    let log = || partition().put(0, "a", "hit").put(1, "b", "-").put(2, "c", "-");
    let shell = Shell::with([("t-0", log().put(3, "d", "hit")), ("u-0", log())]);
    assert_snapshot!(shell.transcript(
        "kseek grep t hit -A 1 --pretty
         kseek diff t u --pretty -q"
    ));
    for flags in ["--json", "--csv", "--format %s", "--fields key", "--count", "--count-by key"] {
        let run = shell.run(&format!("kseek read t --pretty {flags}"));
        assert!(run.code == 2 && run.stderr.contains("cannot be used with"), "{}", run.stderr);
    }
}

#[test]
fn get_chooses_a_block_for_what_does_not_fit_a_row() {
    let line = "kseek get t gone text cut --utc";
    assert_snapshot!(awkward().on_terminal(80, &format!("NO_COLOR=1 {line}")));
    assert_eq!(awkward().on_terminal(200, line).lines().count(), 4);
    assert_eq!(awkward().run(line).stdout.lines().count(), 3);
}

#[test]
fn colour_marks_json_changes_and_matches() {
    let screen = history()
        .on_terminal(80, "kseek get t k -n 2 --to 3; kseek grep t 'paid|^k' -n 1 --to 3 --pretty");
    assert_snapshot!(screen.replace('\x1b', "␛"));
}

#[test]
fn grep_shows_the_part_of_a_long_value_that_matched() {
    let long = format!(r#"{{"a":"{0}m\u00fcller{0}"}}"#, "漢字e\u{301} ".repeat(500));
    let log =
        partition().put(0, "a", &long).put(1, "müller", "x".repeat(500)).put(2, "c", "müller");
    let shell = Shell::with([("t-0", log)]);
    let screens = [
        shell.on_terminal(80, "NO_COLOR=1 kseek grep t müller"),
        shell.on_terminal(120, "kseek grep t müller -q"),
    ];
    assert_snapshot!(screens.concat().replace('\x1b', "␛"));
    let whole = long.replace('\\', r"\\");
    assert!(shell.stdout("CLICOLOR_FORCE=1 kseek grep t müller").contains(&whole));
    assert!(
        shell.on_terminal(80, "NO_COLOR=1 kseek grep t müller --fields value").contains(&whole)
    );
}

#[test]
fn output_grows_no_faster_than_a_deep_or_huge_value() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let huge = format!("[{}1]", "1,".repeat(2 << 20));
    let shell = Shell::with([("t-0", partition().put(0, "deep", &deep).put(1, "huge", &huge))]);
    for (key, value) in [("deep", deep), ("huge", huge)] {
        let block = shell.stdout(&format!("kseek get t {key} --pretty"));
        assert!(block.len() < value.len() + 2000);
        let shown = block.split_once("value:").unwrap().1;
        assert!(shown.split_whitespace().collect::<String>() == value);
    }
}

#[test]
fn the_workers_change_no_block() {
    let log = (0..1500).fold(partition(), |log, n| log.put(n, "k", format!("[{n:<2000}]")));
    let shell = Shell::with([("t-0", log)]);
    for (flags, changes) in [("", 0), ("--key k", 1499)] {
        let read = |threads| shell.stdout(&format!("kseek read t --pretty {flags} {threads}"));
        let blocks = read("--threads 3 --fetch-size 64KiB");
        assert!(blocks == read("--threads 0"));
        assert_eq!(blocks.matches("\n+ ").count(), changes);
    }
}

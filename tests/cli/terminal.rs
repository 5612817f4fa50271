//! What people see on a terminal.

use crate::support::log::{TestRecord, partition};
use crate::support::{KSEEK, Shell, Terminal};

fn mixed() -> Shell {
    let headers = &[("error", Some(&b"timeout"[..]))];
    let log = partition()
        .put(0, "注文", "漢字 😀")
        .put(1, "e\u{301}", "\x1b]0;title\x07")
        .delete(2, "gone");
    Shell::with([(
        "t-0",
        log.add(TestRecord {
            second: 3,
            value: Some(br#"{"status":"failed"}"#),
            headers,
            ..TestRecord::default()
        }),
    )])
}

#[test]
fn columns_line_up_around_wide_characters() {
    assert_snapshot!(mixed().on_terminal(120, "NO_COLOR=1 kseek tail t --headers"));
}

#[test]
fn what_cannot_fit_moves_to_the_next_line() {
    assert_snapshot!(
        mixed().on_terminal(60, "NO_COLOR=1 kseek tail t --headers --value-format json -q")
    );
}

#[test]
fn colour_marks_columns_tombstones_and_notes() {
    assert_snapshot!(mixed().on_terminal(120, "kseek get t gone nope").replace('\x1b', "␛"));
}

#[test]
fn times_are_local_unless_told() {
    let shell = mixed();
    assert!(
        shell
            .on_terminal(120, "TZ=EST5 kseek read t -n 1")
            .contains("2026-03-01T09:00:00.000-05:00")
    );
    assert!(
        shell
            .on_terminal(120, "TZ=EST5 kseek read t -n 1 --utc")
            .contains("2026-03-01T14:00:00.000Z")
    );
}

#[test]
fn offsets_have_an_age() {
    let screen = mixed().on_terminal(120, "NO_COLOR=1 kseek offsets t");
    let (heading, row) = screen.trim_end().split_once('\n').unwrap();
    assert!(
        heading.starts_with("PARTITION  LEADER  START  STABLE END  END  SPAN  LAST RECORD")
            && heading.ends_with("AGE")
    );
    assert!(row.ends_with('h') && row.len() == heading.len(), "{screen}");
}

#[test]
fn a_slow_scan_shows_progress_and_leaves_no_trace() {
    let shell =
        Shell::with([("t-0", (0..200).fold(partition(), |log, n| log.put(n, "k", [b'v'; 5000])))]);
    let mut command = shell.program(KSEEK);
    let mut terminal = Terminal::attach(&mut command, 60);
    // The scan stalls for as long as nobody reads its output.
    let child = command
        .args(["read", "t", "--log-dir", "log"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    drop(command);
    let line = terminal.read_until("B/s");
    assert!(line.contains('%'), "{line:?}");
    assert_eq!(
        child.wait_with_output().unwrap().stdout.iter().filter(|&&byte| byte == b'\n').count(),
        200
    );
    let screen = terminal.read_to_end();
    assert!(
        screen.ends_with("\r\x1b[2K") && screen.split("\r\x1b[2K").all(|line| line.len() <= 60),
        "{screen:?}"
    );
}

#[test]
fn progress_leaves_a_pager_alone() {
    let shell =
        Shell::with([("t-0", (0..200).fold(partition(), |log, n| log.put(n, "k", [b'v'; 5000])))]);
    // Like a pager, this takes the terminal out of canonical mode and stalls the scan.
    let line = "stty -icanon <&2; kseek read t | { head -c 1 > /dev/null; sleep 1; grep -c v; }";
    assert_eq!(shell.on_terminal(60, line), "200\n");
}

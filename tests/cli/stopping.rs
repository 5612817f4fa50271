//! Following, and the ways to stop it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::log::{TestPartition, partition};
use crate::support::{KSEEK, Shell, Terminal};

fn backlog() -> TestPartition {
    partition().put(0, "a", "x").put(1, "b", "x").put(2, "c", "x")
}

fn start(shell: &Shell, arguments: &str) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut command = shell.program(KSEEK);
    command.args(arguments.split(' ')).args(["--log-dir", "log", "--format", r"%k\n"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines)
}

fn take(lines: &mut Lines<impl BufRead>, count: usize) -> String {
    lines.take(count).map(Result::unwrap).collect()
}

#[track_caller]
fn assert_ends_quietly(child: Child, code: i32) {
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(code), ""));
}

#[test]
fn following_has_no_gap_and_no_repeat() {
    let shell = Shell::with([("t-0", backlog())]);
    let (tail, mut tail_lines) = start(&shell, "tail t -n 2 -f --contains x");
    let (read, mut read_lines) = start(&shell, "read t -n 4 -f");
    assert_eq!((take(&mut tail_lines, 2), take(&mut read_lines, 3)), ("bc".into(), "abc".into()));

    let longer = backlog().put(3, "d", "x").put(4, "e", "other").put(5, "f", "x").put(6, "g", "x");
    let segment =
        std::fs::File::options().append(true).open(shell.path("log/t-0/00000000000000000000.log"));
    segment.unwrap().write_all(&longer.bytes[backlog().bytes.len()..]).unwrap();
    assert_eq!((take(&mut tail_lines, 3), take(&mut read_lines, 9)), ("dfg".into(), "d".into()));
    assert_ends_quietly(read, 0);

    // There is nothing more to write, so only watching the pipe can end this one.
    drop(tail_lines);
    assert_ends_quietly(tail, 0);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let shell =
        Shell::with([("t-0", (0..100).fold(partition(), |log, n| log.put(n, [b'k'; 9000], "")))]);
    for arguments in ["read t --stats", "tail t -n 100", "grep t k"] {
        let (child, mut lines) = start(&shell, arguments);
        assert_eq!(take(&mut lines, 1).len(), 9000);
        drop(lines);
        assert_ends_quietly(child, 0);
    }
}

#[test]
fn ctrl_c_exits_130() {
    let shell = Shell::with([("t-0", backlog())]);
    let (child, mut lines) = start(&shell, "tail t -f");
    assert_eq!(take(&mut lines, 3), "abc");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_ends_quietly(child, 130);

    let mut command = shell.program(KSEEK);
    let mut terminal = Terminal::attach(&mut command, 80);
    let mut child = command.args(["tail", "t", "-f", "--log-dir", "log"]).spawn().unwrap();
    terminal.read_until("14:00:02");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

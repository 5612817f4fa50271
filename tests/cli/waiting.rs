//! `get --wait`, on a log directory that grows.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, Stdio};

use crate::support::log::{TestPartition, partition};
use crate::support::{KSEEK, Shell};

/// A `get` whose first scan has ended.
struct Waiting {
    child: Child,
    log: BufReader<ChildStderr>,
}

impl Waiting {
    fn start(shell: &Shell, arguments: &str) -> Self {
        let mut command = shell.program(KSEEK);
        command.args(["get", "t", "--log-dir=log", "--wait=10m", "--format", r"%k=%s\n", "-v"]);
        command.args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap());
        assert!(log.by_ref().lines().any(|line| line.unwrap().contains("scan ends")));
        Self { child, log }
    }

    fn finish(mut self) -> (String, i32) {
        self.log.read_to_end(&mut Vec::new()).unwrap();
        let output = self.child.wait_with_output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), output.status.code().unwrap())
    }
}

fn old() -> TestPartition {
    partition().put(0, "a", "1").put(1, "b", r#"{"status":"new"}"#)
}

/// Appends to partition 0, which holds `before`, what `after` has more.
fn grow(shell: &Shell, before: &TestPartition, after: &TestPartition) {
    let segment = File::options().append(true).open(shell.path("log/t-0/00000000000000000000.log"));
    segment.unwrap().write_all(&after.bytes[before.bytes.len()..]).unwrap();
}

#[test]
fn what_is_there_is_answered_and_what_never_comes_is_absent() {
    assert_snapshot!(Shell::with([("t-0", old().delete(2, "gone"))]).transcript(
        "kseek get t a --wait 1h
         kseek get t gone --wait 1h
         kseek get t c a --wait 300ms
         kseek get t c a --wait 0s --absent -q
         kseek get t b --where status=paid --wait 300ms -q
         kseek get t --key-where id=1 --wait 300ms -q
         kseek get t a --wait 30"
    ));
}

#[test]
fn a_start_past_the_end_and_a_name_of_the_records_own_are_refused() {
    let shell = Shell::with([("t-0", old())]);
    let run = shell.run("kseek get t c --from 500 --wait 1h");
    assert!(run.code == 2 && run.stderr.contains("past the end of t-0"), "{}", run.stderr);
    let run = shell.run("kseek get t c --where .transaction=aborted --wait 1h");
    assert!(run.code == 2 && run.stderr.contains("write /transaction"), "{}", run.stderr);
}

#[test]
fn keys_are_printed_once_they_have_all_arrived() {
    let paid = r#"{"status":"paid"}"#;
    let new = old().put(2, "b", "{}").put(3, "d", "1").put(4, "b", paid).delete(5, "e");
    let new = new.put(6, r#"{ "id": 7 }"#, "1").put(7, "c", "1");
    for (arguments, printed, code) in [
        ("c", "c=1\n", 0),
        ("c a d", "a=1\nc=1\nd=1\n", 0),
        ("e", "e=\n", 3),
        ("b --where status=paid", &format!("b={paid}\n"), 0),
        ("b c --from latest -n 9", &format!("b={paid}\nb={{}}\nc=1\n"), 0),
        ("--keys-from ids.txt", "a=1\nd=1\nc=1\n", 0),
        ("--key-where id=7", "{ \"id\": 7 }=1\n", 0),
        (r#"{"id":7} --key-format json"#, "{\"id\":7}=1\n", 0),
    ] {
        let shell = Shell::with([("t-0", old())]);
        shell.write("ids.txt", "\"d\"\n a \nc,,\n");
        let waiting = Waiting::start(&shell, arguments);
        grow(&shell, &old(), &new);
        assert_eq!(waiting.finish(), (printed.into(), code), "{arguments}");
    }
}

#[test]
fn a_key_that_is_there_is_printed_before_the_wait() {
    let shell = Shell::with([("t-0", old())]);
    let mut waiting = Waiting::start(&shell, "c a");
    let mut first = [0; 4];
    waiting.child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    assert_eq!(&first, b"a=1\n");
    grow(&shell, &old(), &old().put(2, "c", "1"));
    assert_eq!(waiting.finish(), ("c=1\n".into(), 0));
}

#[test]
fn a_new_partition_is_read_from_its_start() {
    let shell = Shell::with([("t-0", old())]);
    let waiting = Waiting::start(&shell, "c --from latest");
    shell.write("new/00000000000000000000.log", partition().put(2, "c", "1").bytes);
    fs::rename(shell.path("new"), shell.path("log/t-1")).unwrap();
    assert_eq!(waiting.finish(), ("c=1\n".into(), 0));
}

#[test]
fn an_old_record_that_does_not_decode_matters_only_to_a_miss() {
    let damaged = || old().put(2, "c", r#"{"status":"#);
    let shell = Shell::with([("t-0", damaged())]);
    assert_eq!(shell.run("kseek get t c --where status=1 --wait 100ms").code, 2);
    assert_eq!(shell.run("kseek get t c b --where status=new --wait 100ms").code, 2);
    let waiting = Waiting::start(&shell, "c --where status=1");
    grow(&shell, &damaged(), &damaged().put(3, "c", r#"{"status":1}"#));
    assert_eq!(waiting.finish(), ("c={\"status\":1}\n".into(), 0));
}

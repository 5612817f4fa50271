//! `read --checkpoint` loses no record however a run ends, and repeats none unless it must.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use kseek::Checkpoint;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::encode::{Rec, V2};
use crate::fake::{FakeCluster, Log, T0, TOPIC, wait_until};

/// A cluster, and the checkpoint of an export from it.
struct Site {
    fake: FakeCluster,
    folder: TempDir,
}

impl Site {
    fn new(logs: Vec<Log>) -> Self {
        Self { fake: FakeCluster::new(logs), folder: TempDir::new().unwrap() }
    }

    /// A partition with one batch for each value.
    fn of_values(values: &[&str]) -> Self {
        let batch = |(value, offset)| V2::new(vec![Rec::new(offset, T0 + offset, "k", value)]);
        Self::new(vec![Log::from_batches(values.iter().copied().zip(0..).map(batch))])
    }

    /// More records than a pipe holds, so that a run stalls until its output is read.
    fn long() -> Self {
        let record = |offset| Rec::new(offset, T0 + offset, "k", [b'x'; 500]);
        let batch = |number: i64| V2::new((10 * number..10 * (number + 1)).map(record).collect());
        Self::new(vec![Log::from_batches((0..200).map(batch)); 3])
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("checkpoint")
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.fake.command(&format!("read {arguments}"));
        command.arg("--checkpoint").arg(self.path());
        command
    }

    /// Runs an export that must exit with `code`. Returns the records' positions, and stderr.
    #[track_caller]
    fn exits(&self, code: i32, arguments: &str) -> (Vec<String>, String) {
        let output = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{stderr}");
        (positions(output.stdout.lines()), stderr)
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Vec<String> {
        self.exits(0, arguments).0
    }

    fn start(&self, arguments: &str) -> (Child, Lines<BufReader<ChildStdout>>) {
        let mut child =
            self.command(arguments).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        (child, lines)
    }

    fn saved_offset(&self) -> Option<i64> {
        Checkpoint::load(self.path()).unwrap().next_offset(TOPIC, 0)
    }

    #[track_caller]
    fn assert_each_record_once(&self, mut printed: Vec<String>) {
        let all = self.fake.state(|state| state.positions());
        let all = BTreeSet::from_iter(
            all.iter().map(|(partition, offset)| format!("{partition}@{offset}")),
        );
        printed.sort();
        assert!(printed.iter().eq(&all), "{} of {}", printed.len(), all.len());
    }
}

/// The first two columns of each line, joined by `@`.
fn positions(lines: impl Iterator<Item = std::io::Result<String>>) -> Vec<String> {
    lines.map(|line| Vec::from_iter(line.unwrap().split('\t').take(2)).join("@")).collect()
}

#[test]
fn runs_go_on_where_the_last_ended() {
    let site = Site::new(vec![Log::with_batches(3); 2]);
    let mut printed = Vec::new();
    for (flags, count) in [
        ("-n 0", 0),
        ("-n 7", 7),
        ("-n 2 --per-partition", 4),
        ("-p 1 --to 9", 4),
        ("-f -n 3", 3),
        ("", 12),
        ("", 0),
    ] {
        let run = site.run(&format!("orders {flags}"));
        assert_eq!(run.len(), count, "{flags}: {run:?}");
        printed.extend(run);
    }
    site.fake.state(|state| state.logs[1].produce());
    printed.extend(site.run(TOPIC));
    site.assert_each_record_once(printed);
}

#[test]
fn only_the_first_run_starts_where_the_flags_say() {
    for (start, first) in [
        ("--from latest".into(), 0),
        (format!("--since {}", T0 + 7), 3),
        (format!("--since {}", T0 + 99), 0),
    ] {
        let site = Site::new(vec![Log::with_batches(2)]);
        let arguments = format!("orders* {start}");
        assert_eq!(site.run(&arguments).len(), first, "{start}");
        site.fake.state(|state| {
            state.logs[0].produce();
            state.logs.push(Log::with_batches(1));
        });
        assert_eq!(site.run(&arguments).len(), 5 + 5, "{start}");
        site.fake.state(|state| state.other_topics.push("orders.dlq".into()));
        assert_eq!(site.run(&arguments).len(), 15 + 5, "{start}");
        assert_eq!(site.run(&arguments).len(), 0, "{start}");
    }
}

#[test]
fn records_that_retention_has_deleted_are_an_error() {
    let site = Site::new(vec![Log::with_batches(3)]);
    site.run("orders -n 5");
    site.fake.state(|state| state.logs[0].start = 6);
    let (printed, error) = site.exits(2, TOPIC);
    assert!(
        error.contains("deleted before they were read") && error.contains("remove the"),
        "{error}"
    );
    assert_eq!((printed.len(), site.saved_offset()), (0, Some(5)));

    site.fake.state(|state| {
        state.logs[0].start = 5;
        state.logs.push(Log { start: 5, ..Log::with_batches(2) });
    });
    assert!(site.exits(2, TOPIC).1.contains("orders-1 is not in the checkpoint"));
    let (printed, note) = site.exits(0, "orders --lenient");
    assert!(printed.len() == 10 + 5 && note.contains("orders-1 is not in"), "{note}");

    site.fake.state(|state| state.logs[0] = Log { start: 18, ..Log::with_batches(4) });
    assert!(site.exits(2, TOPIC).1.contains("--lenient"));
    let (printed, note) = site.exits(0, "orders --lenient");
    assert!(printed == ["0@18", "0@19"] && note.contains("from offset 15 to 17"), "{note}");
    assert!(site.run(TOPIC).is_empty());
}

#[test]
fn an_error_keeps_what_was_printed() {
    let site = Site::new(vec![Log::with_batches(20)]);
    site.fake.on_fetch(|call| {
        if call.offset() >= 50 {
            call.fail_with(29);
        }
    });
    let (mut printed, _) = site.exits(2, "orders --fetch-size 200");
    assert!(!printed.is_empty());
    site.fake.on_fetch(|_| {});
    printed.extend(site.run(TOPIC));
    site.assert_each_record_once(printed);
}

#[test]
fn a_filter_moves_past_what_it_rejects_but_not_past_what_it_cannot_judge() {
    for follow in ["", "-f"] {
        let site = Site::of_values(&[r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":"#, r#"{"a":1}"#, "{}"]);
        let arguments = format!("orders --where /a=1 {follow}");
        assert_eq!(site.exits(2, &arguments).0, ["0@0", "0@3"]);
        assert_eq!(site.saved_offset(), Some(2));
        assert_eq!(site.run("orders --where /a=1 --lenient"), ["0@3"]);
        assert_eq!(site.saved_offset(), Some(5));
    }
}

#[test]
fn other_uncertain_answers_do_not_move_it_past_their_cause() {
    let unserved = Site::new(vec![Log { end: 7, ..Log::with_batches(1) }]);
    assert_eq!((unserved.exits(2, TOPIC).0.len(), unserved.saved_offset()), (5, Some(5)));

    let undecoded = Site::of_values(&["{}", r#"{"a":"#, "{}"]);
    let (printed, _) =
        undecoded.exits(2, "orders --fields partition,offset,/a --value-format json");
    assert!(printed.len() < 2);
    undecoded.assert_each_record_once([printed, undecoded.run(TOPIC)].concat());

    let record = Rec::new(0, T0, 42_i64.to_be_bytes(), "v");
    let binary_key = Site::new(vec![Log::from_batches([V2::new(vec![record])])]);
    binary_key.exits(2, "orders --key 42");
    assert_eq!(binary_key.run("orders --key 42 --key-format int64"), ["0@0"]);
}

#[test]
fn ctrl_c_and_sigterm_repeat_nothing() {
    for (signal, code, flags) in
        [(Signal::INT, 130, ""), (Signal::TERM, 143, ""), (Signal::TERM, 143, "-f")]
    {
        let site = Site::long();
        let (mut child, mut lines) = site.start(&format!("orders {flags} --max-rate 1MB"));
        let mut printed = positions(lines.by_ref().take(1));
        kill_process(Pid::from_child(&child), signal).unwrap();
        printed.extend(positions(lines));
        assert_eq!(child.wait().unwrap().code(), Some(code));
        let rest = site.run(TOPIC);
        assert!(!rest.is_empty());
        site.assert_each_record_once([printed, rest].concat());
    }
}

#[tokio::test]
async fn following_saves_as_it_goes_and_keeps_other_runs_out() {
    let site = Site::new(vec![Log::with_batches(1)]);
    let (mut child, mut lines) = site.start("orders -f");
    assert_eq!(lines.by_ref().take(5).count(), 5);
    site.fake.state(|state| state.logs[0].produce());
    wait_until("the checkpoint moves", || site.saved_offset() == Some(10)).await;
    assert!(site.exits(2, TOPIC).1.contains("another run is using the checkpoint"));
    let link = site.folder.path().join("link");
    std::os::unix::fs::symlink(site.path(), &link).unwrap();
    let by_link = site.fake.command("read orders --checkpoint").arg(link).output().unwrap();
    assert_eq!(by_link.status.code(), Some(2));

    child.kill().and_then(|()| child.wait()).unwrap();
    site.fake.state(|state| state.logs[0].produce());
    assert_eq!(site.run(TOPIC).len(), 5);
}

#[test]
fn a_first_run_that_is_killed_has_saved_its_start() {
    let site = Site::long();
    let (mut child, mut lines) = site.start("orders --from 1000");
    lines.next().unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(site.run("orders --from latest").len(), 3000);
}

#[test]
fn a_closed_pipe_or_a_failed_write_does_not_move_it() {
    let site = Site::long();
    let (mut child, mut lines) = site.start(TOPIC);
    lines.next().unwrap().unwrap();
    drop(lines);
    assert_eq!((child.wait().unwrap().code(), site.saved_offset()), (Some(2), Some(0)));
    if cfg!(target_os = "linux") {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = site.command(TOPIC).stdout(full).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the output"));
    }
    site.assert_each_record_once(site.run(TOPIC));
}

#[test]
#[cfg(target_os = "linux")]
fn a_record_is_not_joined_to_half_a_line_that_an_earlier_run_left() {
    for earlier in ["", "0\t0\twhole\n", "0\t0\tha"] {
        let site = Site::of_values(&["a", "b"]);
        let path = site.folder.path().join("export");
        fs::write(&path, earlier).unwrap();
        let file = fs::File::options().append(true).open(&path).unwrap();
        assert!(site.command(TOPIC).stdout(file).status().unwrap().success());
        let lines = positions(fs::read(&path).unwrap().lines());
        assert_eq!(lines[earlier.lines().count()..], ["0@0", "0@1"], "{earlier:?}");
    }
}

#[test]
fn a_closed_pipe_ends_a_run_that_has_nothing_to_write() {
    let site = Site::new(vec![Log::default()]);
    let (mut child, lines) = site.start("orders -f");
    drop(lines);
    assert_eq!(child.wait().unwrap().code(), Some(2));
}

#[test]
fn a_bad_file_or_flag_is_refused_before_anything_is_printed() {
    let site = Site::new(vec![Log::with_batches(1)]);
    for flags in ["-r", "--until 1h", "--count", "--count-by key", "-C 1", "--around 0=1"] {
        assert!(site.exits(2, &format!("orders {flags}")).1.contains("--checkpoint"), "{flags}");
    }
    fs::write(site.path(), "my notes").unwrap();
    let (printed, error) = site.exits(2, TOPIC);
    assert!(printed.is_empty() && error.contains("bad checkpoint"), "{error}");
    assert_eq!(fs::read_to_string(site.path()).unwrap(), "my notes");
}

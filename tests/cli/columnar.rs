//! `--parquet` and `--arrow`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_ipc::reader::StreamReader;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::log::{TestPartition, partition};
use crate::support::{KSEEK, Shell};

fn parquet(shell: &Shell, name: &str) -> Vec<RecordBatch> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(shell.path(name)).unwrap());
    reader.unwrap().build().unwrap().map(Result::unwrap).collect()
}

fn stream(shell: &Shell, name: &str) -> Vec<RecordBatch> {
    let reader = StreamReader::try_new(File::open(shell.path(name)).unwrap(), None).unwrap();
    assert!(!reader.schema().fields().is_empty());
    reader.map(Result::unwrap).collect()
}

fn offsets(batches: &[RecordBatch]) -> Vec<i64> {
    batches
        .iter()
        .flat_map(|it| it["offset"].as_primitive::<Int64Type>().values().to_vec())
        .collect()
}

fn files(shell: &Shell, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(shell.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn numbered(records: i64) -> TestPartition {
    (0..records).fold(partition(), |log, n| log.put(n, "k", format!(r#"{{"n":{n}}}"#)))
}

#[test]
fn both_outputs_have_the_rows_that_are_printed() {
    let shell = Shell::demo();
    for command in
        ["read orders -r -n 50 --where status=paid", "table orders --deleted", "read orders"]
    {
        let printed = shell.stdout(&format!("kseek {command} --fields offset"));
        let printed = Vec::from_iter(printed.lines().map(|line| line.parse::<i64>().unwrap()));
        for flags in ["", "--raw", "--fields offset,/total,time:1h,header:source"] {
            let kseek = format!("kseek {command} {flags}");
            shell.stdout(&format!("{kseek} --parquet file && {kseek} --arrow > stream"));
            assert_eq!(parquet(&shell, "file"), stream(&shell, "stream"), "{kseek}");
            assert_eq!(offsets(&parquet(&shell, "file")), printed, "{kseek}");
        }
    }
}

#[test]
fn every_fallback_type_survives_parquet() {
    let long = "n".repeat(300);
    let value = format!(
        r#"{{"e":{{}},"n":null,"l":[],"m":{{"{long}":[[1]]}},"big":{},"x":[1,""]}}"#,
        u64::MAX
    );
    let shell =
        Shell::with([("t-0", partition().put(0, "k", &value).put(1, "k", "oops").delete(2, "k"))]);
    shell.stdout("kseek read t --parquet file && kseek read t --arrow > stream");
    assert_eq!(parquet(&shell, "file"), stream(&shell, "stream"));
}

#[test]
fn row_groups_are_in_order_whatever_the_threads() {
    let value = vec![b'x'; 1 << 20];
    let shell = Shell::with([("t-0", (0..70).fold(partition(), |log, n| log.put(n, "k", &value)))]);
    shell.stdout(
        "kseek read t --raw --parquet a --threads 0 && kseek read t --raw --parquet b --threads 3",
    );
    assert!(fs::read(shell.path("a")).unwrap() == fs::read(shell.path("b")).unwrap());
    let file = ParquetRecordBatchReaderBuilder::try_new(File::open(shell.path("b")).unwrap());
    assert_eq!(file.unwrap().metadata().num_row_groups(), 3);
    assert_eq!(offsets(&parquet(&shell, "b")), Vec::from_iter(0..70));
}

#[test]
fn a_failed_or_uncertain_run_leaves_the_old_file() {
    let shell = Shell::with([
        ("bad-0", numbered(3).damaged()),
        ("part-1", numbered(3)),
        ("t-0", numbered(3)),
    ]);
    shell.write("out/file", "old");
    for arguments in ["bad", "bad --raw", "part", "t --max-bytes 1 --fetch-size 1 --raw"] {
        assert_eq!(
            shell.run(&format!("kseek read {arguments} --parquet out/file")).code,
            2,
            "{arguments}"
        );
        assert_eq!(files(&shell, "out"), ["file"]);
        assert_eq!(fs::read(shell.path("out/file")).unwrap(), b"old");
    }
    shell.stdout(
        "chmod 600 out/file; ln -s out/file link; kseek read part --lenient --parquet link",
    );
    assert_eq!(offsets(&parquet(&shell, "out/file")), [0, 1, 2]);
    assert_eq!(fs::metadata(shell.path("out/file")).unwrap().permissions().mode() & 0o777, 0o600);

    assert_eq!(shell.run("kseek read part --raw --arrow > stream").code, 2);
    assert_eq!(offsets(&stream(&shell, "stream")), [0, 1, 2]);
}

#[test]
fn a_signal_leaves_no_file() {
    let shell = Shell::with([("t-0", numbered(20_000))]);
    fs::create_dir(shell.path("out")).unwrap();
    let stop = |mut command: Command, flag: &str, signals: &[Signal]| {
        command.args("read t --log-dir log --max-rate 1kB --parquet out/file".split(' ')).arg(flag);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        while files(&shell, "out").is_empty() {
            assert_eq!(child.try_wait().unwrap(), None);
            thread::sleep(Duration::from_millis(5));
        }
        for &signal in signals {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
        let code = child.wait().unwrap().code();
        assert_eq!(files(&shell, "out"), [""; 0]);
        code
    };
    for (flag, signal, code) in [("--quiet", Signal::INT, 130), ("--raw", Signal::TERM, 143)] {
        assert_eq!(stop(shell.program(KSEEK), flag, &[signal]), Some(code));
    }
    if cfg!(target_os = "linux") {
        // The tests themselves may run under nohup.
        let with = |disposition: &str| {
            let mut command = shell.program("env");
            command.args([disposition, KSEEK]);
            command
        };
        assert_eq!(stop(with("--default-signal=HUP"), "--raw", &[Signal::HUP]), Some(129));
        let both = [Signal::HUP, Signal::TERM];
        assert_eq!(stop(with("--ignore-signal=HUP"), "--raw", &both), Some(143));
    }
    let output = shell.stdout("ulimit -f 1; kseek read t --parquet out/file 2>&1; echo $?");
    assert!(output.contains("File too large") && output.ends_with("\n2\n"), "{output}");
    assert_eq!(files(&shell, "out"), [""; 0]);
}

#[test]
fn a_checkpoint_moves_only_with_a_new_file() {
    let shell = Shell::with([("t-0", numbered(2))]);
    let run = |flags: &str| shell.run(&format!("kseek read t --checkpoint mark {flags}")).code;
    let grow = |log: TestPartition| shell.write("log/t-0/00000000000000000000.log", log.bytes);
    shell.stdout("kseek describe t --json > saved");
    assert_eq!(run("--parquet a"), 0);
    grow(numbered(4).put(4, "k", r#"{"new":1}"#));
    assert_eq!(run("--parquet a"), 2);
    assert_eq!(run("--parquet b --description saved"), 2);
    assert_eq!(run("--arrow > /dev/full"), 2);
    assert_eq!([run("--parquet b -n 1"), run("--arrow > c"), run("--parquet d")], [0; 3]);
    assert_eq!(offsets(&parquet(&shell, "a")), [0, 1]);
    assert_eq!(offsets(&parquet(&shell, "b")), [2]);
    assert_eq!(offsets(&stream(&shell, "c")), [3, 4]);
    assert!(!shell.path("d").exists());
    let note = shell.stdout("kseek read t --checkpoint mark --parquet d 2>&1");
    assert!(note.contains("d is not written") && note.contains("--description"), "{note}");
    assert_eq!([run("--parquet d --description saved"), run("--parquet e --raw")], [0; 2]);
    assert_eq!([parquet(&shell, "d"), parquet(&shell, "e")], [[], []]);
}

#[test]
fn a_note_counts_what_is_set_apart_and_gives_the_first_reason() {
    let avro = b"\0\0\0\0\x07\x02";
    let shell = Shell::with([("t-0", numbered(2).put(2, "k", avro).put(3, "k", "oops"))]);
    for output in ["--parquet a", "--arrow"] {
        let note = shell.stdout(&format!("kseek read t {output} 2>&1 > stream"));
        assert!(note.contains("2 values are set apart"), "{note}");
        assert!(note.contains("--schema-registry"), "{note}");
    }
}

#[test]
fn a_description_loads_as_editors_save_it() {
    let shell = Shell::demo();
    let json: serde_json::Value =
        serde_json::from_str(&shell.stdout("kseek describe orders --json")).unwrap();
    let text = format!("\u{feff}{json:#}\n").replace('\n', "\r\n");
    shell.write("utf8", &text);
    shell.write("utf16", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    shell.stdout("kseek read orders --arrow > own");
    for name in ["utf8", "utf16"] {
        shell.stdout(&format!("kseek read orders --arrow --description {name} | cmp - own"));
    }
}

#[test]
fn a_field_is_not_taken_for_an_added_column() {
    let shell =
        Shell::with([("t-0", partition().put(0, "k", r#"{"value":{"bytes":1,"error":2}}"#))]);
    assert_eq!(
        shell.stdout("kseek read t --fields /value/bytes,/value/error --parquet a 2>&1"),
        ""
    );
}

#[test]
fn mistakes_are_explained() {
    let shell = Shell::with([("t-0", numbered(2).put(2, "k", "oops"))]);
    assert!(shell.on_terminal(100, "kseek read t --arrow").contains("stdout is a terminal"));
    assert_snapshot!(shell.transcript(
        r#"kseek read t --parquet a --fields /n,/m
           kseek read t --parquet a --checkpoint mark
           kseek read t --parquet log
           kseek read t --parquet -
           kseek read t --parquet nowhere/a 2>&1 | cut -d: -f1-3
           kseek read t --parquet a --raw --fields /n
           kseek describe t --to 2 --json > saved; kseek read t --parquet a --description saved
           kseek describe t > page; kseek read t --parquet a --description page
           sed s/:1,/:2,/ saved > newer; kseek read t --parquet a --description newer
           for flags in --json -f '-C 1' --count --arrow; do kseek read t --parquet a $flags 2>&1 | head -1; done
           kseek read t --raw 2>&1 | head -2
           kseek read t --raw --json 2>&1 | head -1"#
    ));
}

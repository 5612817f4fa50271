//! What scripts read: columns, JSON, `--format` and `--stats`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

fn awkward() -> Shell {
    let headers =
        &[("a", Some(&b"1"[..])), ("a", Some(b"")), ("null", None), ("é\t", Some(b"\xff\xfe\0"))];
    let log = partition()
        .add(TestRecord::default())
        .put(1, "", "")
        .put(2, r"\N", "null")
        .put(3, "tab\there", "line\n0\t9\tforged\r\x1b[2J\u{9b}\u{202e}")
        .add(TestRecord {
            second: 4,
            key: Some(b"\xff\xfe\0"),
            value: Some(b"\xff\xfe\0"),
            headers,
            uncommitted: false,
        });
    Shell::with([("t-0", log)])
}

#[test]
fn null_empty_and_awkward_bytes_stay_distinct() {
    assert_snapshot!(awkward().transcript(
        r"kseek read t --headers
          kseek read t --json
          kseek read t --key-format hex --value-format base64 --json
          kseek read t --format '%t %p %o %T %K %S %%\n'"
    ));
}

#[test]
fn a_template_prints_raw_bytes() {
    let shell = awkward();
    let raw =
        |flags: &str| shell.command(&format!("kseek read t {flags}")).output().unwrap().stdout;
    assert_eq!(
        raw(r"--from 4 --format '%k|%R%s|%h\t\r\x00\\'"),
        b"\xff\xfe\0|\0\0\0\x03\xff\xfe\0|a=1,a=,null=NULL,\xc3\xa9\t=\xff\xfe\0\t\r\0\\"
    );
    assert_eq!(raw("--to 2 --format '<%k%s%h%R>'"), b"<\xff\xff\xff\xff><\0\0\0\0>");
    assert_eq!(raw("--from 4 --value-format hex --format '%S:%s'"), b"6:fffe00");
}

#[test]
fn json_gives_back_any_bytes() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut value = |ceiling| {
        (0..random.usize(..3000) >> random.u32(..9)).map(|_| random.u8(..=ceiling)).collect()
    };
    let values: Vec<Vec<u8>> = [127, 255].repeat(100).into_iter().map(&mut value).collect();
    let shell = Shell::with([(
        "t-0",
        values.iter().fold(partition(), |log, value| log.put(0, "k", value)),
    )]);
    let decode = |line: &str| {
        let record: Value = serde_json::from_str(line).unwrap();
        let text = record["value"].as_str().unwrap();
        if record["value_encoding"] == "base64" {
            BASE64_STANDARD.decode(text).unwrap()
        } else {
            text.into()
        }
    };
    assert_eq!(shell.stdout("kseek read t --json").lines().map(decode).collect::<Vec<_>>(), values);
    assert_eq!(shell.stdout("kseek read t").lines().count(), values.len());
}

#[test]
fn json_values_are_embedded_with_every_digit() {
    let pretty = "{\n  \"id\": 123456789012345678901234567890,\n  \"price\": 1.10, \"note\": \"a \\\" b\\\\\", \"c1\": \"\u{9b}\"\n}";
    let log = partition()
        .put(0, "a", pretty)
        .put(1, "b", "null")
        .delete(2, "c")
        .put(3, "d", "{oops")
        .put(4, "e", b"\xff");
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        r"kseek read t --value-format json --json
          kseek read t --value-format json -q
          kseek read t --value-format json --where /price=1.1 --count"
    ));
}

#[test]
fn times_come_from_the_log_or_not_at_all() {
    assert_snapshot!(Shell::on("testdata/clients").transcript(
        r"kseek read java-v0.none --from 1 -n 1
          kseek read java-v0.none --from 1 -n 1 --json
          kseek read java-v0.none --from 1 -n 1 --format '%T\n'
          TZ=EST5 kseek read java.none --from 1 -n 1
          kseek read java-append-time.gzip -n 1 --json | cut -d, -f5"
    ));
}

#[test]
fn stats_are_the_last_line_even_after_an_error() {
    let shell = Shell::demo();
    let last_line = |line| shell.run(line).stderr.lines().last().unwrap().to_owned();
    let stats: Value =
        serde_json::from_str(&last_line("kseek grep orders nothing --stats --json")).unwrap();
    assert_eq!(stats["records_examined"], 368);
    for field in
        ["requests", "bytes_read", "batches_skipped", "elapsed_ms", "hidden_offsets", "until_cuts"]
    {
        assert!(stats[field].is_u64(), "{field}");
    }
    assert!(last_line("kseek read orders --stats -q").contains("368 records examined"));
    assert!(last_line("kseek read nothing --stats").starts_with("stats: "));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let run = Shell::demo().run("kseek tail orders >/dev/full");
    assert_eq!(
        (run.code, run.stderr.starts_with("error: cannot write the output")),
        (2, true),
        "{}",
        run.stderr
    );
}

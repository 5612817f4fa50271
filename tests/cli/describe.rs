//! `kseek describe`.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

#[test]
fn odd_records_stand_out_and_cannot_drive_the_terminal() {
    let usual = (0..40).fold(partition(), |log, n| {
        log.put(
            n,
            format!("k{n}"),
            format!(r#"{{"total":{n},"lines":[{{"sku":"A{n}"}}],"note":null}}"#),
        )
    });
    let headers = [("trace", Some(&b"\x1b[2J"[..])), ("trace", None), ("\x07", Some(b"\xff"))];
    let odd = partition()
        .put(0, "a", "{\"total\":\"12\u{9b}2J\",\"a\\u001b b\":{\"x\":1,\"x\":2.5}}")
        .put(1, "b", format!("<html>\x1b]0;{}", "é".repeat(40)))
        .put(2, b"\xff\xfe", b"\0\0\0\0\x07avro")
        .delete(3, "d")
        .add(TestRecord { value: Some(b"[]"), headers: &headers, ..TestRecord::default() });
    let shell = Shell::with([("t-0", usual), ("t-1", odd)]);
    let text = shell.transcript(
        "kseek describe t
         kseek describe t -p 0 --where total=7 --json
         kseek describe t --key nobody -p 0",
    );
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
    assert!(!shell.stdout("kseek describe t --json").trim_end().contains(char::is_control));
    assert_snapshot!(text);
}

#[test]
fn a_partial_answer_is_printed_and_exits_2() {
    let run = Shell::on("testdata/demo/orders-3").run("kseek describe orders");
    assert_eq!((run.code, run.stdout.lines().next()), (2, Some("54 records")));
}

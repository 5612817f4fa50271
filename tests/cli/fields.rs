//! `--fields` and `--csv`.

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

#[test]
fn fields_choose_the_columns() {
    let value = "{\"total\": 1.50, \"to\": {\n\"city\": \"Ōsaka\"}, \"note\": null, \"ok\": true}";
    let log = partition().add(TestRecord {
        second: 61,
        key: Some(br#"{"id":7}"#),
        value: Some(value.as_bytes()),
        headers: &[("source", Some(b"app")), ("source", Some(b"\xff"))],
        ..TestRecord::default()
    });
    assert_snapshot!(
        Shell::with([(
            "t-0",
            log.delete(62, "{}").put(63, "{}", "text").put(64, "{}", r#"{"total":"#)
        )])
        .transcript(
            "kseek read t --fields key:/id,/total,/to,/to/city,/note,/ok,header:source,time:1m
         kseek read t -n 2 --fields 'offset, /total,/to,/ok,header:source,time,key' --json
         kseek read t -n 2 --fields offset,/total,/to,/note,time --csv
         kseek read t --fields offset,/total --lenient
         kseek read t --fields total
         kseek read t --csv --headers
         kseek read t --csv --key none -q
         kseek read t --csv --count-by key
         kseek get t {} =1 --csv --absent -q"
        )
    );
}

#[test]
fn a_terminal_names_the_chosen_columns() {
    let text = Shell::demo()
        .on_terminal(80, "NO_COLOR=1 kseek tail orders -n 1 --fields key,/total,header:source");
    assert_eq!(
        Vec::from_iter(text.lines()),
        ["KEY          /total  header:source", "order_10100  67.45   app"]
    );
}

#[test]
fn csv_is_read_back_whole_and_runs_no_formula() {
    let cases = [
        ("plain", "plain"),
        ("a,b;c", "a,b;c"),
        ("say \"hi\"", "say \"hi\""),
        ("two\r\nlines\t", "two\r\nlines\t"),
        (r"C:\new", r"C:\new"),
        ("\x1b[2J", r"\x1b[2J"),
        ("", ""),
        ("=1+1", "'=1+1"),
        (" =1+1", "' =1+1"),
        ("+49 30", "'+49 30"),
        ("-2+3", "'-2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("\tx", "'\tx"),
        ("-12.5", "-12.5"),
    ];
    let log = cases.iter().fold(partition(), |log, (text, _)| {
        log.put(0, text, serde_json::json!({ "text": text, "n": -1e-7 }).to_string())
    });
    let csv = Shell::with([("t-0", log)]).stdout("kseek read t --csv --fields key,/text,/n,/none");
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
    let expected = cases.map(|(_, cell)| csv::StringRecord::from(vec![cell, cell, "-1e-7", ""]));
    assert_eq!(Vec::from_iter(rows), expected);
    assert!(csv.contains("\n\"\",\"\",-1e-7,\n"), "empty text is not null");
}

#[test]
fn a_long_answer_has_one_heading() {
    let log = (0..12_000).fold(partition(), |log, second| log.put(second, "k", "v"));
    let csv = Shell::with([("t-0", log)]).stdout("kseek read t --csv --fields offset");
    assert_eq!(
        csv,
        String::from_iter(
            ["offset\n".into()].into_iter().chain((0..12_000).map(|it| format!("{it}\n")))
        )
    );
}

#[test]
fn a_lone_null_is_no_blank_line() {
    let shell = Shell::with([("t-0", partition().put(0, "a", "{}"))]);
    assert_eq!(shell.stdout("kseek read t --csv --fields /a"), "/a\n\"\"\n");
}

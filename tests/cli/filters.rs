//! Filters and `grep`.

use serde_json::Value;

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

#[test]
fn filters_agree_with_the_printed_records() {
    let shell = Shell::demo();
    let records = |flags: &str| -> Vec<Value> {
        let lines = shell.stdout(&format!("kseek read orders --json --value-format json {flags}"));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    type Test = fn(&Value) -> bool;
    let cases: [(&str, Test); 9] = [
        ("--key order_10086", |record| record["key"] == "order_10086"),
        ("--key-prefix order_1009", |record| {
            record["key"].as_str().unwrap().starts_with("order_1009")
        }),
        ("--header source", |_| true),
        ("--header source=app --header version=2", |record| {
            record["headers"][0]["value"] == "app" && record["headers"][1]["value"] == "2"
        }),
        ("--contains björn", |record| record["value"]["customer"] == "björn"),
        ("--contains ''", |record| !record["value"].is_null()),
        ("--regex '\"pa(id|cked)'", |record| {
            record["value"]["status"] == "paid" || record["value"]["status"] == "packed"
        }),
        ("--where /status=paid --where /customer=chen", |record| {
            record["value"]["status"] == "paid" && record["value"]["customer"] == "chen"
        }),
        ("--where /status=paid --contains chen --header source=web", |record| {
            record["value"]["status"] == "paid"
                && record["value"]["customer"] == "chen"
                && record["headers"][0]["value"] == "web"
        }),
    ];
    let all = records("");
    for (flags, test) in cases {
        let expected: Vec<_> = all.iter().filter(|record| test(record)).cloned().collect();
        assert!(!expected.is_empty(), "{flags}");
        assert_eq!(records(flags), expected, "{flags}");
        assert_eq!(
            shell.stdout(&format!("kseek read orders --count {flags}")),
            format!("{}\n", expected.len())
        );
    }
}

#[test]
fn grep_looks_where_it_is_told() {
    let header = |second, headers| TestRecord { second, headers, ..TestRecord::default() };
    let log = partition().put(0, "a.c", "-").put(1, "-", "A.C").put(2, "-", b"\xffabc\xff");
    let shell = Shell::with([(
        "t-0",
        log.add(header(3, &[("a.c", None)])).add(header(4, &[("h", Some(b"a.c"))])),
    )]);
    for (arguments, offsets) in [
        ("a.c", "4320"),
        ("a.c -n 2", "43"),
        ("-F a.c", "430"),
        ("-iF a.c", "4310"),
        ("-i ABC", "2"),
        ("abc", "2"),
        ("'^a.c$' --in key,value", "0"),
        ("a.c --in headers", "43"),
        (r"'(?-u:\xff)'", "2"),
        ("ff6162 --value-format hex", "2"),
        ("a.c --header h", "4"),
        ("'' --in key", "210"),
        ("a.c --oldest-first", "0234"),
        ("a.c --oldest-first -n 1", "0"),
        ("-v a.c", "1"),
        ("-vF a.c", "21"),
        ("-v a.c --in value", "4310"),
        ("-w abc", "2"),
        ("-w 'ab|a'", "430"),
    ] {
        assert_eq!(
            shell.stdout(&format!("kseek grep t {arguments} --format %o")),
            offsets,
            "{arguments}"
        );
    }
}

#[test]
fn a_word_ends_where_grep_says_it_does() {
    let values = ["id 7", "id 77", "é7", "_7", "→7←", "7-x", "77 7", "a -7 b", "a-7"];
    let log = values.iter().fold(partition(), |log, value| log.put(0, "k", value));
    let shell = Shell::with([("t-0", log)]);
    shell.write("values", values.join("\n") + "\n");
    for pattern in ["7", "-7", "'7|77'", "'id 7'"] {
        let ours =
            shell.stdout(&format!(r"kseek grep t --oldest-first --format '%s\n' -w -- {pattern}"));
        assert_eq!(
            ours,
            shell.stdout(&format!("LC_ALL=C.UTF-8 grep -Ew -- {pattern} values")),
            "{pattern}"
        );
    }
}

#[test]
fn undecodable_records_are_found_or_make_a_search_uncertain() {
    let log = partition().put(0, "a", "{}").put(1, "b", "{").delete(2, "c").put(3, "d", b"\xff");
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        "kseek read t --undecodable --value-format json
         kseek read t --undecodable
         kseek grep t -v x --value-format json"
    ));
}

#[test]
fn a_search_that_finds_nothing_says_why_it_might() {
    assert_snapshot!(Shell::demo().transcript(
        "kseek grep orders refunded
         kseek grep orders refunded --count -q
         kseek grep orders 'paid('
         kseek tail orders --key 10086
         kseek tail orders --where /state=paid
         kseek tail orders --where /status=lost"
    ));
}

#[test]
fn text_is_found_through_json_escapes() {
    let log = partition().put(0, "a", r#"{"name": "bj\u00f6rn", "url": "a\/b", "x": "\ud800"}"#);
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        r"kseek grep t björn
          kseek read t --contains a/b
          kseek grep t björn --value-format json --format '%s\n'
          kseek read t --contains a/b --regex 'bj.rn' --contains u00f6 --value-format json --count"
    ));
}

#[test]
fn an_operator_is_a_usage_error() {
    let shell = Shell::demo();
    for test in [
        "/total>=500",
        "/total<=5",
        "/total=>500",
        "/total>500",
        "/status!=paid",
        "/status==paid",
        "/status=~paid",
        "/status = paid",
        "/status=\"paid\"",
    ] {
        for command in ["read orders --count", "tail orders", "get orders order_10086 --absent"] {
            let run = shell.run(&format!("kseek {command} --where '{test}'"));
            assert_eq!((run.code, &*run.stdout), (2, ""), "{command} {test}");
            assert!(run.stderr.contains("only be tested for equality"), "{}", run.stderr);
        }
    }
    // A name or a value that does have such a character is reached with --filter.
    let odd = partition().put(0, "a", r#"{"total>": 500, "formula": "=A1"}"#);
    let log = (1..50).fold(odd, |log, second| log.put(second, "a", "{}"));
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        r#"kseek read t --count -q --filter '.value["total>"] == 500 and .value.formula == "=A1"'
         kseek read t --count -q --filter '.value["total>"] == 9'
         kseek read t --where '/total>=500'
         kseek read t --key-where /id==9 -q"#
    ));
}

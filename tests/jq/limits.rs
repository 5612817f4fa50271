//! Tests that no record and no expression can overflow the stack or exhaust memory. They run on a
//! thread with the default stack size. In the expected results, `y`, `n` and `u` mean that the
//! filter passes a record, fails it or is unsure.

use kseek::decode::{Decoders, ErrorKind};

use crate::verdicts;

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(separator)
}

fn nested(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn a_string_that_nests_too_deep_is_not_parsed() {
    let values = [nested(200), nested(50_000), "[".repeat(50_000)].map(|it| format!("\"{it}\""));
    let values = values.each_ref().map(String::as_str);
    assert_eq!(verdicts(".value | fromjson | length == 1", &values), "yuu");
    assert_eq!(verdicts(".value | tonumber == 1", &values), "uuu");
}

#[test]
fn the_deepest_value_can_be_worked_on() {
    let objects = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    let values = [nested(255), objects(255), nested(256), objects(50_000)];
    for test in [
        ". == (tojson | fromjson)",
        "[..] | length > 250",
        "walk(.) == .",
        "[.[], .[]] | unique | length == 1",
        "contains(.)",
        "flatten | length < 2",
        "setpath([paths][40]; 7) != .",
        "delpaths([[paths][-1]]) != .",
        "[tostream] | length > 250",
    ] {
        // A value that does not decode is a string, which `iterables` drops.
        let test = format!(".value | iterables | {test}");
        assert_eq!(verdicts(&test, &values.each_ref().map(String::as_str)), "yyuu", "{test}");
    }
}

#[test]
fn values_whose_size_depends_on_the_record_are_bounded() {
    let values = [10, 20_000].map(|count| format!("[{}]", list(count, ",", |_| "0".into())));
    for test in [
        "reduce .[] as $it (null; [.]) | tojson | length > 0",
        "reduce .[] as $it (null; {next: .}) | . == .",
        "reduce .[] as $it ({}; .next = .) | . == .",
        ". as $path | null | setpath($path; 1) | length == 1",
        ". as $path | null | (try setpath($path; 1) catch [1]) | length == 1",
        r#""x" * (length * length) | length > 0"#,
        "(length * length) as $at | .[$at] = 1 | length > 0",
        "def count: if . == 0 then 0 else 1 + (. - 1 | count) end; length | count > 0",
    ] {
        let test = format!(".value | {test}");
        assert_eq!(verdicts(&test, &values.each_ref().map(String::as_str)), "yu", "{test}");
    }
}

#[test]
fn endless_recursion_fails() {
    for test in [
        "def f: f; f",
        "def f: 1 + f; f",
        "def f: false, f; f",
        "def f(g): f(g | g); f(.)",
        "def f: try f catch f; f",
        "def f: [.[]?, 1] | map(f); f",
        "def f: .a | f; path(f)",
        "def f: .a | f; (null | f = 1) != null",
        "__main",
    ] {
        assert_eq!(verdicts(test, &["1"]), "u", "{test}");
    }
}

#[test]
fn long_lists_work() {
    const COUNT: usize = 10_000;
    let ids = list(COUNT, ", ", |it| format!(r#""id-{it}""#));
    let values = [r#"{"id":"id-0"}"#, r#"{"id":"id-9999"}"#, r#"{"id":"other"}"#];
    for test in [
        format!(".value.id | IN({ids})"),
        format!(".value.id | IN([{ids}][])"),
        format!(".value.id | IN({ids}, now)"),
        format!("IN(.value.id; {ids})"),
        format!(".value.id == ({ids})"),
        format!(".value.id as $id | [{ids}] | index($id) != null"),
        format!(".value.id as $id | [{ids}] | any(. == $id)"),
        format!("[{ids}] as $ids | .value.id | IN($ids[])"),
        format!("[.value.id] | inside([{ids}])"),
        format!("{{{}}}[.value.id]", list(COUNT, ",", |it| format!(r#""id-{it}": true"#))),
        format!(r#".value.id | test("^({})$")"#, list(COUNT, "|", |it| format!(r"id\\-{it}"))),
        list(COUNT, " or ", |it| format!(r#".value.id == "id-{it}""#)),
        list(COUNT, " or ", |it| format!(r#"(.value.id | endswith("-{it}"))"#)),
        list(COUNT, " and ", |it| format!(r#".value.id != "id-{it}""#)) + " | not",
    ] {
        assert_eq!(verdicts(&test, &values), "yyn", "{test:.60}");
    }
}

#[test]
fn the_deepest_expressions_run() {
    for test in [
        format!(".offset{} == 120", " + 1".repeat(120)),
        format!("{}true", ". | ".repeat(120)),
        format!("{}.offset{} | length == 1", "[".repeat(120), "]".repeat(120)),
        format!("{}true{}", "any(1; ".repeat(60), ")".repeat(60)),
        format!("(null | {} = 1) != null", ".a".repeat(120)),
    ] {
        assert_eq!(verdicts(&test, &["1"]), "y", "{test:.60}");
    }
}

#[test]
fn expressions_past_the_limits_are_refused() {
    const COUNT: usize = 30_000;
    let repeated = ["(", "\"\\(", "- ", ".|", "try ", "1+", "1%", ".=", "if . then ", "def f: "];
    let mut expressions = Vec::from_iter(repeated.map(|it| it.repeat(COUNT) + "1"));
    expressions.extend([
        ".a".repeat(COUNT),
        format!("\"{}\"", r"\(1)".repeat(COUNT)),
        format!("{{{}}}", "a,".repeat(COUNT)),
        format!(". as [{}$it] | 1", "$it,".repeat(COUNT)),
        format!("if 1 then 1 {} end", "elif 1 then 1 ".repeat(COUNT)),
        format!("# \\\n\"\n{}", "(".repeat(COUNT)),
    ]);
    for expression in expressions {
        let error = Decoders::new().jq(&expression).unwrap_err();
        assert!(error.to_string().contains("nests deeper"), "{expression:.30}: {error}");
        assert_eq!(Decoders::jq_fields(&expression), []);
    }

    let error = Decoders::new().jq(&"1,".repeat(3 << 20)).unwrap_err();
    assert!(error.to_string().contains("longer than 4 MiB"), "{error}");
    let unfinished = format!("({}1) +", "1,".repeat(COUNT));
    assert_eq!(Decoders::new().jq(&unfinished).unwrap_err().kind(), ErrorKind::Syntax);
}

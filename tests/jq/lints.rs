//! Tests that expressions which jq would compile, but which are certainly mistakes, are refused
//! with advice and a position.

use kseek::decode::{Decoders, ErrorKind};

use crate::verdicts;

#[test]
fn certain_mistakes_are_refused_with_advice() {
    for (expression, advice, rest) in [
        (r#".value.s="x""#, "`==`", r#"s="x""#),
        (r#".key == "k" and .value.s = "x""#, "`==`", r#"s = "x""#),
        (r#"select(.value.s = "x")"#, "`==`", "s = "),
        (r#"(.value.s = "x") or .key == "k""#, "`==`", "s = "),
        (r#".value.s = "x" | not"#, "`==`", "s = "),
        (r#"[.value.items[] | select(.qty = 1)] != []"#, "`==`", "qty = "),
        (r#".value.items | any(.qty = 1)"#, "`==`", "qty = "),
        (r#"if .value.s = "x" then true else false end"#, "`==`", "s = "),
        (r#".key | test("(")"#, "invalid regex", "test("),
        (r#".key | test("\\d[")?"#, "invalid regex", "test("),
        (r#".key | test(["(", "i"])"#, "invalid regex", "test("),
        (r#".key | gsub("a"; "b"; "q") == "b""#, "q is no flag", "gsub("),
        (r#".key | split("("; null) == []"#, "invalid regex", "split("),
        (r#".headers.source == "web""#, r#"header("source")"#, ".headers"),
        (r#".offset > 0 and .headers["a-b"]? == "1""#, r#"header("a-b")"#, ".headers"),
        (r#".headers | length > 0 and .source == "web""#, r#"header("source")"#, ".headers"),
    ] {
        let error = Decoders::new().jq(expression).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Syntax, "{expression}");
        assert!(error.to_string().contains(advice), "{expression}: {error}");
        assert!(expression[error.position().unwrap()..].starts_with(rest), "{expression}");
    }
}

#[test]
fn what_only_looks_like_a_mistake_runs() {
    for expression in [
        r#".value.s = "y" | .value.s == "y""#,
        r#"(.value | .s = 1) == {"s": 1, "headers": {"a": 1}}"#,
        r#"any(.value.s = 1; .value.s == 1)"#,
        r#"(.value.s = 1) as $it | $it.value.s == 1"#,
        r#".key | split("(") == ["k"]"#,
        r#".key | test("k # ("; "x")"#,
        r#"def test(f): true; test("(")"#,
        r#".value.headers.a == 1 and .headers[0].key == null"#,
        r#"(.headers | from_entries).source == null"#,
    ] {
        assert_eq!(verdicts(expression, &[r#"{"s":"x","headers":{"a":1}}"#]), "y", "{expression}");
    }
}

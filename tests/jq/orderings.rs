//! Tests of where filters deliberately differ from jq: ordering operators, large integers and a
//! final `select`. In the expected results, `y`, `n` and `u` mean that the filter passes a record,
//! fails it or is unsure.

use crate::verdicts;

#[test]
fn orderings_are_false_for_null_read_numbers_in_text_and_fail_on_other_mixes() {
    let values = [
        r#"{"total":5}"#,
        r#"{"total":900}"#,
        r#"{"total":"12.50"}"#,
        r#"{"total":"9e2"}"#,
        r#"{"total":null}"#,
        r#"{}"#,
        r#"{"total":NaN}"#,
        r#"{"total":-Infinity}"#,
        r#"{"total":"many"}"#,
        r#"{"total":true}"#,
        r#"{"total":[1]}"#,
    ];
    // The first form uses the fast path, the second builds only the field, and the third builds the
    // whole record.
    for field in [".value.total", "(.value | .total)", "(.value as $it | $it.total)"] {
        for (expected, test) in [
            ("ynynnnnyuuu", format!("{field} < 20")),
            ("ynynnnnyuuu", format!("12.5 >= {field}")),
            ("nynynnnnuuu", format!("{field} > 500")),
            ("nynynnnnnnn", format!("({field} >= 900)?")),
            ("nynynnnnyuu", format!(r#"{field} > "100""#)),
            ("nnnnnnnnnnn", format!("{field} <= null")),
            ("nynnnnnnnnn", format!("{field} == 900")),
            ("nnnnnnynnnn", format!("{field} | isnan")),
            ("nnnnnnnynnn", format!("{field} | isinfinite")),
        ] {
            assert_eq!(verdicts(&test, &values), expected, "{test}");
        }
    }
}

#[test]
fn sorting_keeps_the_order_of_jq() {
    let value = r#"[{}, "10", "9", 11, NaN, [], null, true]"#;
    let sorted = r#".value | sort | tojson == "[null,true,null,11,\"10\",\"9\",[],{}]""#;
    for test in [sorted, ".value | min == null and max == {}", "[.value[1]] < [.value[2]]"] {
        assert_eq!(verdicts(test, &[value]), "y", "{test}");
    }
}

#[test]
fn whole_numbers_keep_every_digit() {
    let values = [
        r#"{"id":9007199254740993}"#,
        r#"{"id":9007199254740992}"#,
        r#"{"id":"9007199254740993"}"#,
        r#"{"id":18446744073709551615}"#,
    ];
    for (expected, test) in [
        ("ynnn", ".value.id == 9007199254740993"),
        ("ynyy", ".value.id > 9007199254740992.0"),
        ("nnny", ".value.id | IN(18446744073709551615, 18446744073709551614)"),
        ("nnny", "(.value.id | tonumber) % 10 == 5"),
        ("ynyn", r#".value.id | tostring == "9007199254740993""#),
    ] {
        assert_eq!(verdicts(test, &values), expected, "{test}");
    }
}

#[test]
fn a_last_select_passes_what_it_selects() {
    let values = [
        r#"{"paid":true,"items":[{"qty":1},{"qty":9}]}"#,
        r#"{"paid":false,"items":[{"qty":1}]}"#,
        "<html>",
    ];
    for (expected, test) in [
        ("ynn", "select(.value.paid)"),
        ("ynn", "select(.value.items[1])"),
        ("nyn", ".value.paid | select(. == false)"),
        ("ynn", ".value.items[] | select(.qty > 5)"),
        ("ynn", r#"select(.key == "k") | select(.value.paid == true)"#),
        ("ynn", r#"select(.value.paid) | .key == "k""#),
        ("ynn", r#"select(.value.paid) | .key | startswith("k")"#),
        ("yyy", r#"select(.value.paid), select(.key == "k")"#),
        ("unn", "select(.value.paid) | .key"),
        ("nnn", "def select(f): false; select(true)"),
    ] {
        assert_eq!(verdicts(test, &values), expected, "{test}");
    }
}

//! Tests that the predicate and the fast path give the verdict that jaq gives for the expression as
//! it is written.

use fastrand::Rng;

use super::{JqFilter, syntax};
use crate::decode::{Decoder, Decoders, Format, Side};
use crate::record::Record;

/// Scalars that can be written both in JSON and in an expression.
const SCALARS: &str = r#"null true false 0 -0 1 1.0 10e-1 -1 2 2.5 -2.5 0.1 1e400 -1e400 1e-400
    9007199254740992 9007199254740993 9007199254740992.5 999999999999999999 9223372036854775807
    9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551616
    "" "a" "b" "\u0061" "é" "\u00e9" "a\"b" "1" "01" "+1" "1." ".5" "2.5" "10" "9" "1e400" "-" "inf"
    "NaN" "9007199254740993" "2026-03-01" "k" "t""#;

/// Values that only documents have.
const ODD_VALUES: &str = r#"NaN Infinity -Infinity "\ud800" "\ud83d\ude00" [] {} ["\udc00"]"#;

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(Vec::from_iter(words.split_whitespace())).unwrap()
}

fn path(rng: &mut Rng) -> String {
    let paths = r#".value.a .value.a .value.a .value.b .value.b .value.b? .value.none .value.none.a
        .value.o.a .value.o.b? .value.o["0"] .value.l[0] .value.l[1] .value.l[-1] .value.l[0].a
        .value.o .value (.value|.a) .key .topic .partition .offset .timestamp header("h")"#;
    pick(rng, paths).into()
}

fn expression(rng: &mut Rng, depth: u32) -> String {
    let operand = |rng: &mut Rng| match rng.u32(..8) {
        0 => path(rng),
        _ => pick(rng, SCALARS).into(),
    };
    let choices = |rng: &mut Rng| Vec::from_iter((0..rng.usize(1..20)).map(|_| pick(rng, SCALARS)));
    let operator = pick(rng, "== != < <= > >=");
    let inner = |rng: &mut Rng| expression(rng, depth - 1);
    match rng.u32(..if depth == 0 { 10 } else { 20 }) {
        0..=3 => format!("{} {operator} {}", path(rng), operand(rng)),
        4 => format!("{} {operator} {}", operand(rng), path(rng)),
        5 => format!("({} | IN({}))", path(rng), choices(rng).join(", ")),
        6 => format!("IN({}; {})", path(rng), choices(rng).join(", ")),
        7 => format!("({} // {}) {operator} {}", path(rng), operand(rng), operand(rng)),
        8 => format!("({} | {})", path(rng), pick(rng, "not . true .a==1 not|not")),
        9 => {
            let path = path(rng);
            let tests = choices(rng).into_iter().map(|choice| format!("{path} != {choice}"));
            format!("({})", Vec::from_iter(tests).join(" and "))
        }
        10..=12 => format!("({} and {})", inner(rng), inner(rng)),
        13..=15 => format!("({} or {})", inner(rng), inner(rng)),
        16 | 17 => format!("({} | not)", inner(rng)),
        18 => format!("({})?", inner(rng)),
        _ => format!("select({})", inner(rng)),
    }
}

fn value(rng: &mut Rng, name: &str, depth: u32) -> String {
    let member = |rng: &mut Rng| {
        let name = pick(rng, r"a a a b b b o l 0 \u0061");
        format!("\"{name}\":{}{}", [" ", ""][rng.usize(..2)], value(rng, name, depth + 1))
    };
    let several = |rng: &mut Rng, item: &dyn Fn(&mut Rng) -> String| {
        Vec::from_iter((0..rng.usize(..6)).map(|_| item(rng))).join(",")
    };
    match (rng.u32(..30), name) {
        (0, _) => pick(rng, ODD_VALUES).into(),
        (1, _) | (4.., "o") if depth < 3 => format!("{{{}}}", several(rng, &member)),
        (2, _) | (4.., "l") if depth < 3 => {
            format!("[{}]", several(rng, &|rng| value(rng, "", depth + 1)))
        }
        _ => pick(rng, SCALARS).into(),
    }
}

fn record(rng: &mut Rng) -> Record {
    let bytes = |rng: &mut Rng| {
        rng.choice([&b"k"[..], b"k", b"1", b"2.5", b"", b"\xff", b"\0\0\0\0\x01x"]).unwrap()
    };
    let mut record = Record::builder("t", rng.i32(0..3), rng.i64(0..3));
    if rng.u32(..8) > 0 {
        record = record.key(bytes(rng));
    }
    for _ in 0..rng.usize(..3) {
        record = record.header("h", bytes(rng));
    }
    let json = value(rng, "o", 0);
    match rng.u32(..30) {
        0 => record,
        1 => record.value("<html>"),
        2 => record.value(&json[..json.len() - 1]),
        3 => record.value(format!(r#"{{"a":1,"b":{}{}}}"#, "[".repeat(300), "]".repeat(300))),
        _ => record.value(json),
    }
    .build()
}

#[test]
fn every_form_of_an_expression_gives_the_same_verdict() {
    let mut rng = Rng::with_seed(0);
    let records = Vec::from_iter((0..2000).map(|_| record(&mut rng)));
    let as_json = Decoders::new().with(Decoder::new(Side::Value, Format::Json));
    let mut answers = [0; 2];
    let mut left_to_jaq = 0;
    for round in 0..300 {
        let text = expression(&mut rng, round % 3);
        let decoders = if round % 4 == 0 { as_json.clone() } else { Decoders::new() };
        let mut filter = syntax::with_stack_for(&text, || JqFilter::new(&decoders, &text)).unwrap();
        let records = &records[rng.usize(..1800)..][..200];
        let verdicts = |filter: &JqFilter| {
            Vec::from_iter(records.iter().map(|it| filter.judge_with_jaq(&it.view()).unwrap()))
        };
        let by_fast_path = verdicts(&filter);
        filter.fast_path = None;
        for ((record, expected), fast) in records.iter().zip(verdicts(&filter)).zip(by_fast_path) {
            assert_eq!(fast, expected, "{text} on {record:?}");
            match filter.predicate.as_ref().and_then(|predicate| predicate.test(&record.view())) {
                Some(passes) => {
                    assert_eq!(expected, passes.into(), "{text} on {record:?}");
                    answers[usize::from(passes)] += 1;
                }
                None => left_to_jaq += 1,
            }
        }
    }
    assert!(
        answers.iter().all(|&it| it > 10_000) && left_to_jaq > 5000,
        "{answers:?}, {left_to_jaq}"
    );
}

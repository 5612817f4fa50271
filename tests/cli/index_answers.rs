//! With an index, a search gives the same output, notes and exit code as without one.

use fastrand::Rng;

use crate::support::Shell;
use crate::support::log::{TestPartition, TestRecord, partition};

/// Different JSON spellings of a few values, and values that are nearly equal to them.
const SCALARS: &str = r#"1 1.0 10e-1 0.1E+1 "1" "1.0" "\u0031" 100 1e2 "1e2" "01" 0 -0.0 -1 1e400
    10e399 1e99999999999 9007199254740992 9007199254740993 true "true" null "null" "" "x" "\u0078"
    "é" "\u00e9" "😀" "\ud83d\ude00" "=x" [1] {"c":1} {"@kseek.decimal":"1.00"}"#;
/// The values that the searches look for.
const TYPED: &str = "1 1.0 1e0 01 100 1e2 0 -0 -1 1e400 1e99999999999 9007199254740993 true null x \
                     é 😀 [1] =x absent";

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(Vec::from_iter(words.split_whitespace())).unwrap()
}

/// A random JSON document, or `None` for null. About one in `rarity` is malformed, so that a filter
/// may be unable to test it.
fn document(rng: &mut Rng, rarity: u32) -> Option<Vec<u8>> {
    let a = pick(rng, SCALARS);
    let b = pick(rng, SCALARS);
    let text = match (rng.u32(..rarity), rng.u32(..8)) {
        (0, 0) => format!(r#"{{"a":{a},"b":"\ud83d"}}"#),
        (0, 1) => format!(r#"{{"a":"\uDE00","b":{b}}}"#),
        (0, 2) => format!(r#"{{"a":{a},"b":{b}"#),
        (0, 3) => format!(r#"{{"a":{a},,"b":{b}}}"#),
        (0, 4) => return Some([&br#"{"a":1,"b":""#[..], b"\xff\"}"].concat()),
        (0, 5) => "plain text".into(),
        (0, 6) => String::new(),
        (0, _) => " ".into(),
        (_, 0) => return None,
        (_, 1) => format!(r#"{{"a":{b},"b":1,"\u0061":{a}}}"#),
        (_, 2) => format!(" {{ \"b\" : {b} ,\n\"a\" : {a} }} "),
        (_, 3) => a.into(),
        _ => format!(r#"{{"a":{a},"b":{b}}}"#),
    };
    Some(text.into())
}

/// Only the middle has malformed documents, so that searches near the ends have no doubt.
fn log(rng: &mut Rng) -> TestPartition {
    (0..400).fold(partition(), |log, second| {
        let rarity = if (100..300).contains(&second) { 20 } else { u32::MAX };
        let key = document(rng, rarity);
        let value = document(rng, rarity);
        let headers = [("h", Some(pick(rng, "1 2 x").as_bytes())), ("h", None), ("h", Some(b"3"))];
        let key = key.as_deref();
        let value = value.as_deref();
        let headers = &headers[..rng.usize(..4)];
        log.add(TestRecord { second, key, value, headers, ..TestRecord::default() })
    })
}

fn search(rng: &mut Rng) -> String {
    let commands = [
        "read t",
        "read t -n 2",
        "read t --count",
        "read t --count-by /b",
        "tail t -n 3",
        "grep t b",
        "get t 1 true '\"x\"' -n 2",
        "table t",
        "table t --key 1",
        "stats t --json",
    ];
    let mut line = String::from(rng.choice(commands).unwrap());
    for _ in 0..[1, 1, 1, 2][rng.usize(..4)] {
        let flag = pick(rng, "--where --where --key-where");
        let typed = if rng.u8(..20) == 0 { "" } else { pick(rng, TYPED) };
        line += &format!(" {flag} '{}={typed}'", pick(rng, "/a /a /a /b /b /a/c /a>"));
    }
    if rng.u8(..6) == 0 {
        line += " --header h=3";
    }
    if rng.bool() {
        line += &format!(" -p {} --from {}", rng.u8(..2), rng.u16(..400));
    }
    line + ["", "", "", " --strict"][rng.usize(..4)]
}

#[test]
fn awkward_json_is_answered_alike() {
    let mut found = 0;
    let mut doubted = 0;
    let mut used_index = 0;
    let fields = "--on key --on header:h --on /a --on /b --on /a/c --on '/a>' --on key:/a";
    let json = "--key-format json --value-format json";
    for (seed, fields, decoding) in [(0, fields, ""), (1, fields, json), (2, "--on words", "")] {
        let mut rng = Rng::with_seed(seed);
        let shell = Shell::with([("t-0", log(&mut rng)), ("t-1", log(&mut rng))]);
        shell.stdout(&format!("kseek index t {fields} {decoding}"));
        for _ in 0..80 {
            let line = format!("kseek {} {decoding} --stats", search(&mut rng));
            let [with, without] = ["", "--no-index"].map(|it| shell.run(&format!("{line} {it}")));
            let notes =
                |stderr: &str| Vec::from_iter(stderr.lines().rev().skip(1).map(String::from));
            assert_eq!(
                (with.code, &with.stdout, notes(&with.stderr)),
                (without.code, &without.stdout, notes(&without.stderr)),
                "seed {seed}: {line}"
            );
            if with.stderr.contains("the index covered") {
                used_index += 1;
                if !with.stderr.contains("found") {
                    found += 1;
                }
                if with.stderr.contains("cannot judge") {
                    doubted += 1;
                }
            }
        }
    }
    assert!(used_index > 105 && found > 45 && doubted > 22, "{used_index}, {found}, {doubted}");
}

#[test]
fn a_record_that_one_test_fails_is_no_doubt_of_another() {
    let log = (0..9).fold(partition(), |log, n| log.put(n, r#"{"b":"x""#, r#"{"a":0}"#));
    let shell = Shell::with([("t-0", log)]);
    shell.stdout("kseek index t --on /a");
    for flag in ["", "--no-index"] {
        let read = |a| format!("kseek read t --key-where /b=x --where /a={a} --strict {flag}");
        assert_eq!([0, 1].map(|a| shell.run(&read(a)).code), [2, 0]);
    }
}

//! `--filter`.

use fastrand::Rng;

use crate::support::Shell;
use crate::support::log::{TestRecord, partition};

/// jq 1.6 has only doubles, and later releases keep a literal's spelling, so numbers are plain.
const SCALARS: [&str; 12] = [
    "null",
    "true",
    "false",
    "0",
    "7",
    "-3",
    "12.5",
    "500",
    r#""""#,
    r#""paid""#,
    r#""é""#,
    r#""7""#,
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    random.choice(choices).unwrap()
}

fn document(random: &mut Rng, depth: u32) -> String {
    match random.u32(..if depth == 0 { 1 } else { 4 }) {
        0 => pick(random, &SCALARS).into(),
        1 => format!(
            "[{}]",
            Vec::from_iter((0..random.u32(..3)).map(|_| document(random, depth - 1))).join(", ")
        ),
        _ => object(random, depth),
    }
}

fn object(random: &mut Rng, depth: u32) -> String {
    let names = Vec::from_iter(["a", "b", "c"].into_iter().filter(|_| random.u32(..4) > 0));
    let members = names.iter().map(|name| format!(r#""{name}": {}"#, document(random, depth - 1)));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

fn term(random: &mut Rng) -> String {
    let paths = ".value .value.a .value.b .value.a.b .value.c.a .value[\"b\"] (.value.a|arrays[0]) .value.b[]? \
                 .value.a?.c? .key .offset .partition .headers[0].value .topic header(\"h\") (.value|.a,.b) \
                 (.value.c//7) ([.value[]?]|length) (.value|type) (.value.a|tostring|length) (.headers|length) \
                 (.|keys|length>7) ({a:.value.a}|.a) (.value|objects|has(\"a\")) ([.value|..|numbers]|add)";
    match random.u32(..4) {
        0 => pick(random, &SCALARS).into(),
        _ => pick(random, &Vec::from_iter(paths.split(' '))).into(),
    }
}

/// A random expression. An ordering comparison is marked as `«a ‹<› b»`, so that `for_jq` can
/// rewrite it.
fn expression(random: &mut Rng, depth: u32) -> String {
    let inner = |random: &mut Rng| expression(random, depth - 1);
    match random.u32(..if depth == 0 { 2 } else { 8 }) {
        0 => format!("{} {} {}", term(random), pick(random, &["==", "!="]), term(random)),
        1 | 2 => {
            let operator = pick(random, &["<", "<=", ">", ">="]);
            format!("«{} ‹{operator}› {}»", term(random), term(random))
        }
        3 | 4 => {
            format!("({}) {} ({})", inner(random), pick(random, &["and", "or"]), inner(random))
        }
        5 => format!("({}) | not", inner(random)),
        6 => format!(
            "{} as $x | if ({}) then $x != null else $x == null end",
            term(random),
            inner(random)
        ),
        _ => format!("select({}) | {}", inner(random), inner(random)),
    }
}

/// kseek's rules for `<`, `<=`, `>` and `>=`, as a jq function.
const ORDER: &str = r#"
    def order(left; test; right): left as $left | right as $right | [$left, $right]
        | if any(. == null) then false
          elif all(try (tonumber | true) catch false) then map(tonumber) | test
          elif map(type) | .[0] == .[1] then test
          else error("mixed") end;"#;

fn for_jq(expression: &str) -> String {
    expression
        .replace('«', "order(")
        .replace('‹', "; .[0] ")
        .replace('›', " .[1];")
        .replace('»', ")")
}

#[test]
#[ignore = "needs jq"]
fn seeded_expressions_pass_what_jq_passes() {
    let mut random = Rng::with_seed(16);
    let log = (0..60).fold(partition(), |log, second| {
        let value = if second % 6 == 0 { document(&mut random, 2) } else { object(&mut random, 3) };
        let headers = [("h", Some(&b"7"[..])), ("h", Some(b"paid")), ("h", None)];
        log.add(TestRecord {
            second,
            key: Some(pick(&mut random, &["7", "paid"]).as_bytes()),
            value: (second % 17 > 0).then_some(value.as_bytes()),
            headers: &headers[..random.usize(..4)],
            ..TestRecord::default()
        })
    });
    let shell = Shell::with([("t-0", log)]);
    shell.stdout("kseek read t --json --value-format json > all.json");

    let mut tell_apart = 0;
    for _ in 0..200 {
        let marked = expression(&mut random, 2);
        let expression = marked.replace(['«', '‹', '›', '»'], "");
        let program = format!(
            "{ORDER} . as $record | def header($name): [$record.headers[] | select(.key == $name)][-1].value;
             select([({})?] | any(. == true)) | .offset",
 for_jq(&marked)
        );
        let theirs = shell.stdout(&format!("jq '{program}' all.json"));
        let ours = shell
            .stdout(&format!("kseek read t --fields offset --lenient --filter '{expression}'"));
        assert_eq!(ours, theirs, "{expression}");
        if (1..60).contains(&ours.lines().count()) {
            tell_apart += 1;
        }
    }
    assert!(tell_apart > 70, "only {tell_apart} expressions tell records apart");
}

#[test]
fn mistakes_are_pointed_at_and_failures_are_doubts() {
    let log =
        partition().put(0, "a", r#"{"total": 700}"#).put(1, "b", r#"{"total":"#).delete(2, "c");
    assert_snapshot!(Shell::with([("t-0", log)]).transcript(
        r#"kseek read t --filter '.value.total >'
           kseek read t --filter '.key == "é" && true'
           kseek read t --filter '.key | startwith("a")'
           kseek read t --filter '.value.total > 500'
           kseek read t --filter '.value.total > 500' --lenient --count
           kseek read t --filter '.value.total > 500' --to 1
           kseek get t a --filter '.value.total' --strict
           kseek read t --filter 'select(.key == "a")' --fields key
           kseek read t --filter '.key > 5'
           kseek read t --filter '.total > 500'
           kseek read t --filter '.value.total=700'
           kseek read t --filter '.key | test("(")'
           kseek read t --filter '.headers.source == "web"'
           kseek read t --filter '.key | IN("a", "c")' --fields key
           kseek read t --filter 'IN(.offset, .key; 1, "c")' --fields key
           kseek table t --filter '.value == "text"' --filter '.offset > 0'"#
    ));
}

#[test]
fn a_field_whose_text_cannot_be_read_is_not_called_missing() {
    let shell = Shell::with([("t-0", partition().put(0, "k", r#"{"s":"\ud83d"}"#))]);
    let run = shell.run(r#"kseek read t --lenient --filter '.value.s == "a" or .value.n == 1'"#);
    assert!(run.stderr.contains("has a field /n"), "{}", run.stderr);
    assert!(!run.stderr.contains("has a field /s"), "{}", run.stderr);
}

#[test]
fn a_record_whose_tree_outgrows_the_memory_is_refused() {
    let list = format!("[{}0]", "0,".repeat(200_000));
    let shell = Shell::with([("t-0", partition().put(0, "k", list))]);
    let line = "kseek read t --filter '.value | length > 5' --count";
    assert_eq!(shell.stdout(line), "1\n");
    let run = shell.run(&format!("{line} --memory 1MB"));
    assert!(run.code == 2 && run.stderr.contains("--memory"), "{}", run.stderr);
}

#[test]
fn an_expression_is_given_what_json_prints() {
    let shell = Shell::demo();
    for flags in ["--value-format json", "--value-format hex --header-format source=base64"] {
        let lines = shell.stdout(&format!("kseek read orders -n 5 --json {flags}"));
        assert_eq!(lines.lines().count(), 5);
        for line in lines.lines() {
            let run = format!("kseek read orders --json {flags} --filter '. == {line}'");
            assert_eq!(shell.stdout(&run).trim_end(), line);
        }
    }
}

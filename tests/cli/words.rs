//! `--word`, and the index of words.

use fastrand::Rng;
use serde_json::Value;

use crate::support::Shell;
use crate::support::log::{TestPartition, TestRecord, partition};

/// Values that a search for the order 10086, or for a word of theirs, may or may not be after.
const RARE: [&str; 10] = [
    r#"{"customer":10086,"city":"Zürich"}"#,
    r#"{"customer":1.0086e4,"city":"ZÜRICH"}"#,
    r#"{"customer":110086,"note":"call\n10086"}"#,
    r#"{"customer":"10086","city":"\u5317\u4eac\u5e02"}"#,
    r#"{"row":"{\"customer\":10086,\"city\":\"Z\\u00fcrich\"}"}"#,
    r#"{"customer":10086,"#,
    "WARN order_10086 is late",
    "订单10086已发往北京",
    "zip 110086, é10086",
    "Hauptstraße 7",
];

/// Many ordinary orders, with each of the rare values among them once.
fn orders() -> TestPartition {
    let mut rng = Rng::with_seed(0);
    (0..4000).fold(partition(), |log, n| {
        let trace = String::from_iter((0..600).map(|_| rng.digit(16)));
        let usual = format!(r#"{{"customer":{},"trace":"{trace}"}}"#, 20_000 + n);
        let value = if n % 400 == 7 { RARE[n as usize / 400] } else { &usual };
        let headers = [("source", Some(if n == 3000 { &b"Night-Job"[..] } else { b"web" }))];
        let key = format!("order_{}", 50_000 + n);
        let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
        log.add(TestRecord { second: n, key, value, headers: &headers, ..TestRecord::default() })
    })
}

/// The exit code, the offsets that were found, and the statistics.
fn search(shell: &Shell, line: &str) -> (i32, String, Value) {
    let run = shell.run(&format!("kseek {line} --json --stats -q"));
    let offset = |line| serde_json::from_str::<Value>(line).unwrap()["offset"].to_string();
    let stats = run.stderr.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let stats = stats.into_iter().find(|it| it.get("indexed_offsets").is_some());
    (run.code, Vec::from_iter(run.stdout.lines().map(offset)).join(" "), stats.expect(&run.stderr))
}

#[test]
fn the_index_gives_the_same_answers_from_fewer_bytes() {
    let shell = Shell::with([("t-0", orders())]);
    shell.stdout("kseek index t --on words");
    for (line, code, offsets) in [
        ("read t --word 10086", 0, "7 807 1207 1607 2007 2407 2807"),
        ("read t --word 10086 --word zürich", 0, "7 1607"),
        ("read t --word 'ORDER 10086'", 0, "2407"),
        ("read t --word 北京", 0, "1207 2807"),
        ("read t --word HAUPTSTRASSE", 0, "3607"),
        ("read t --word night", 0, "3000"),
        ("read t --word 50123", 0, "123"),
        ("tail t -n 1 --word 110086", 0, "3207"),
        ("read t --word never", 0, ""),
        ("read t --header source=Night-Job", 0, "3000"),
        ("read t --contains ' order_10086 '", 0, "2407"),
        (r"read t --regex '^zip\s+110086,'", 0, "3207"),
        (r#"grep t '"customer":10086,'"#, 0, "2007 1607 7"),
        ("grep t -w 110086", 0, "3207 807"),
        ("grep t 北京市", 0, "1207"),
        ("grep t -w never", 1, ""),
        ("grep t -iw -e WARN -e zip", 0, "3207 2407"),
        ("grep t -iw -e SKU -e LATE", 0, "2407"),
        ("read t --where city=ZÜRICH --lenient", 0, "407"),
        // The damaged JSON is a doubt.
        ("read t --where customer=10086", 2, "7 407 1207"),
    ] {
        let [with, without] = ["", "--no-index"].map(|it| search(&shell, &format!("{line} {it}")));
        assert_eq!([(with.0, &*with.1), (without.0, &*without.1)], [(code, offsets); 2], "{line}");
        let [with, without] =
            [with.2, without.2].map(|stats| stats["bytes_read"].as_u64().unwrap());
        assert!(with < without / 2, "{line}: {with} of {without} bytes");
    }
}

#[test]
fn a_search_with_no_whole_word_is_scanned() {
    let shell = Shell::with([("t-0", orders())]);
    shell.stdout("kseek index t --on words");
    for (line, offsets) in [
        ("read t --word 京", "1207 2807"),
        ("grep t 'é1008'", "3207"),
        ("grep t -e ' late$' -e Haupt", "3607 2407"),
        ("grep t -w -v customer", "3607 3207 2807 2407"),
        ("read t --word n10086 --value-format string", "807"),
    ] {
        let (code, found, stats) = search(&shell, line);
        assert_eq!((code, &*found, &stats["indexed_offsets"]), (0, offsets, &0.into()), "{line}");
    }
}

#[test]
fn an_update_restores_the_formats_of_keys_values_and_headers() {
    let log = |records| {
        (0..records).fold(partition(), |log, n: i32| {
            let [key, header] = [n + 100, n + 200].map(i32::to_be_bytes);
            let headers = [("a=b", Some(&header[..]))];
            let value = Some(&b"caf\xe9"[..]);
            log.add(TestRecord { key: Some(&key), value, headers: &headers, ..Default::default() })
        })
    };
    let shell = Shell::with([("t-0", log(5))]);
    let formats = "--key-format int32 --charset latin1 --header-format a=b=int32";
    shell.stdout(&format!("kseek index t --on words {formats}"));
    shell.write("log/t-0/00000000000000000000.log", log(7).bytes);
    assert!(shell.stdout("kseek index t --json").contains(r#""offsets_read":2"#));
    for (word, offsets) in [("106", "6"), ("201", "1"), ("CAFÉ -n 1", "0")] {
        let (_, found, stats) = search(&shell, &format!("read t --word {word} {formats}"));
        assert_eq!((&*found, &stats["indexed_offsets"]), (offsets, &7.into()), "{word}");
    }
    let (_, _, stats) = search(&shell, "read t --word 106 --key-format int32 --charset latin1");
    assert_eq!(stats["indexed_offsets"], 0);
}

#[test]
fn the_topics_of_a_glob_keep_their_own_formats() {
    let log =
        |records| (0..records).fold(partition(), |log, n| log.put(n, [0xab], [0xc0 + n as u8]));
    let shell = Shell::with([("a-0", log(2)), ("b-0", log(2))]);
    let topics = [("a", "--key-format hex", "ab"), ("b", "--value-format hex", "c2")];
    for (topic, format, _) in topics {
        shell.stdout(&format!("kseek index {topic} --on words {format}"));
        shell.write(&format!("log/{topic}-0/00000000000000000000.log"), log(3).bytes);
    }
    shell.stdout("kseek index '*'");
    for (topic, format, word) in topics {
        let (_, found, stats) =
            search(&shell, &format!("tail {topic} -n 1 --word {word} {format}"));
        assert_eq!((&*found, &stats["indexed_offsets"]), ("2", &3.into()), "{topic}");
    }
}

#[test]
fn a_record_that_does_not_decode_is_a_doubt_with_the_index_too() {
    let log = partition().put(0, "a", "10086").put(1, "b", b"\0\0\0\0\x01\x02").put(2, "c", "x");
    let shell = Shell::with([("t-0", log)]);
    shell.stdout("kseek index t --on words");
    for flag in ["", "--no-index"] {
        let run = shell.run(&format!("kseek read t --word 10086 --format '%k' {flag}"));
        assert_eq!((run.code, &*run.stdout), (2, "a"), "{}", run.stderr);
    }
}

#[test]
fn words_work_as_other_filters_do() {
    let script = "
        kseek read orders --word '?!'
        kseek read orders --word 1008
        kseek get orders order_10086 --word PAID --fields offset,/status
        kseek table orders --word björn --word shipped --count
        kseek save orders copy --word 10086 -q > /dev/null; command kseek read orders --log-dir copy --word 10086 --count
        command kseek read orders --log-dir copy --word 10087 --count
    ";
    assert_snapshot!(Shell::demo().transcript(script));
}

#[test]
fn words_are_coloured_on_a_terminal() {
    let shell = Shell::with([("t-0", partition().put(0, "110086", "Order 10086"))]);
    let [word, grep] = ["read t --word 10086", "grep t -w 10086"]
        .map(|line| shell.on_terminal(100, &format!("kseek {line}")));
    assert_eq!(word, grep);
    assert!(word.contains("110086") && !word.contains("Order 10086"), "{word}");
}

//! `table`, `--count-by`, `--count` and `stats`, against what the oracle's records add up to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::invocation::Invocation;
use super::oracle::{self, Truth};
use super::question::Question;
use crate::lab::{self, Row, assert_same};

/// After so many turns, they repeat.
pub(super) const TURNS: u64 = 12;
const BUCKET_MS: i64 = 60_000;

/// Puts the question's range, filter and tuning to each command. `turn` varies the source and the rest.
pub(super) fn ask(
    mut question: Question,
    turn: u64,
    names: &[&str],
    truth: &[Truth],
    sources: &[String],
) {
    let q = &mut question;
    (q.keys, q.per_key, q.per_key_in_partition, q.backward) = (None, None, None, false);
    // With no limit, counting is a fold.
    if turn % 3 != 2 {
        (q.limit, q.per_partition) = (None, None);
    }
    let invocation = Invocation::nearest(question, false);
    let (question, arguments, topics) =
        (&invocation.question, invocation.arguments(), names.join(","));
    let deleted = turn.is_multiple_of(2);
    let table_line = if deleted { "table --deleted" } else { "table" };
    let (table, matches) =
        (oracle::table(question, truth, deleted), oracle::answer(question, truth));

    let source = &sources[turn.div_ceil(2) as usize % sources.len()];
    let run = |line: &str| {
        let mut line = Vec::from_iter(line.split(' ').chain([&*topics, source]));
        line.extend(arguments.iter().map(String::as_str));
        let output = lab::run(line.clone());
        let context = format!("kseek {line:?}\n{}", output.stderr);
        assert_eq!(output.code, 0, "{context}");
        (output, context)
    };
    let (output, context) = run(table_line);
    assert_same(&output.rows(), &table, context);

    let (command, rows) = if turn % 4 < 2 { ("read", &matches) } else { (table_line, &table) };
    let (output, context) = run(&format!("{command} --count"));
    assert_eq!(output.stdout, format!("{}\n", rows.len()), "{context}");

    let (flags, expected) = if deleted {
        ("--count-by=key --top=20", hottest_keys(rows, 20))
    } else {
        ("--count-by=time:1m --count-by=partition --count-by=header:source", by_minute(rows))
    };
    let (output, context) = run(&format!("{command} {flags}"));
    assert_eq!(Vec::from_iter(output.objects()), expected, "{context}");

    if question.limit.or(question.per_partition).is_none() {
        let (output, context) = run("stats");
        check_stats(&Vec::from_iter(output.objects()), &matches, names.len(), &context);
    }
}

fn sizes(row: &Row) -> [usize; 3] {
    let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
    let headers = row.headers.iter().map(|(name, value)| name.len() + length(value)).sum();
    [length(&row.key), length(&row.value), headers]
}

fn size(row: &Row) -> usize {
    sizes(row).iter().sum()
}

fn groups<'a, G: Ord>(rows: &[&'a Row], group: impl Fn(&'a Row) -> G) -> Vec<(G, Vec<&'a Row>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|&row| groups.entry(group(row)).or_default().push(row));
    groups.into_iter().collect()
}

/// The line for some numbers and then some bytes.
fn line(numbers: &[Option<i64>], bytes: Option<&Vec<u8>>, rows: &[&Row]) -> Value {
    let total: usize = rows.iter().copied().map(size).sum();
    let mut line = json!({"by": numbers, "records": rows.len(), "bytes": total});
    let text = bytes.map(|bytes| {
        String::from_utf8(bytes.clone()).unwrap_or_else(|_| {
            line["by_encoding"] = numbers.iter().map(|_| None).chain([Some("base64")]).collect();
            BASE64_STANDARD.encode(bytes)
        })
    });
    line["by"].as_array_mut().unwrap().push(text.into());
    line
}

fn hottest_keys(rows: &[&Row], top: usize) -> Vec<Value> {
    let mut groups = groups(rows, |row| row.key.as_ref());
    groups.sort_by_key(|(_, rows)| Reverse(rows.len()));
    groups.iter().take(top).map(|(key, rows)| line(&[], *key, rows)).collect()
}

fn by_minute(rows: &[&Row]) -> Vec<Value> {
    let groups = groups(rows, |row| {
        let minute = row.timestamp.map(|time| time.div_euclid(BUCKET_MS) * BUCKET_MS);
        let source = row.headers.iter().rfind(|(name, _)| name == b"source");
        ([minute, Some(row.partition.into())], source.and_then(|(_, value)| value.as_ref()))
    });
    groups.iter().map(|((numbers, source), rows)| line(numbers, *source, rows)).collect()
}

fn check_stats(objects: &[Value], rows: &[&Row], topics: usize, context: &str) {
    assert_eq!(objects.len(), topics, "{context}");
    for topic in objects {
        let rows = Vec::from_iter(rows.iter().copied().filter(|row| topic["topic"] == row.topic));
        check_figures(topic, &rows, context);
        let mut records = 0;
        for partition in topic["partitions"].as_array().unwrap() {
            let is_in = |row: &&Row| partition["partition"] == row.partition;
            let rows = Vec::from_iter(rows.iter().copied().filter(is_in));
            check_figures(partition, &rows, context);
            records += rows.len();
        }
        assert_eq!(records, rows.len(), "{context}");
    }
}

fn check_figures(found: &Value, rows: &[&Row], context: &str) {
    let (mut out_of_order, mut late) = (0, Vec::new());
    for (partition, rows) in groups(rows, |row| row.partition) {
        let (mut last, mut greatest) = (i64::MIN, i64::MIN);
        for (time, offset) in rows.iter().filter_map(|row| Some((row.timestamp?, row.offset))) {
            out_of_order += u64::from(time < last);
            (last, greatest) = (time, greatest.max(time));
            late.extend((time < greatest).then(|| (Reverse(greatest - time), partition, offset)));
        }
    }
    let most_late = late.iter().min().map(
        |(Reverse(ms), partition, offset)| json!({"partition": partition, "offset": offset, "ms": ms}),
    );
    let mut by_size = rows.to_vec();
    by_size.sort_by_key(|row| (Reverse(size(row)), row.partition, row.offset));
    let place =
        |row: &&Row| json!({"partition": row.partition, "offset": row.offset, "bytes": size(row)});
    let total = |part: usize| rows.iter().map(|row| sizes(row)[part]).sum::<usize>();
    let times = || rows.iter().filter_map(|row| row.timestamp);

    let exact = json!({
        "records": rows.len(),
        "tombstones": rows.iter().filter(|row| row.value.is_none()).count(),
        "null_keys": rows.iter().filter(|row| row.key.is_none()).count(),
        "key_bytes": total(0),
        "value_bytes": total(1),
        "header_bytes": total(2),
        "min_timestamp": times().min(),
        "max_timestamp": times().max(),
        "largest": Vec::from_iter(by_size.iter().take(5).map(place)),
        "out_of_order": out_of_order,
        "most_late": most_late,
    });
    for (name, expected) in exact.as_object().unwrap() {
        assert_eq!(&found[name], expected, "{name} of {found}\n{context}");
    }

    let assert_near = |figure: &Value, expected: usize, percent: usize| {
        let error = (figure.as_u64().unwrap_or(0) as usize).abs_diff(expected);
        assert!(
            error * 100 <= expected * percent,
            "{figure} is not {expected} in {found}\n{context}"
        );
    };
    let keys: HashSet<_> = rows.iter().filter_map(|row| row.key.as_ref()).collect();
    let percent = if found["distinct_keys_estimated"] == true { 2 } else { 0 };
    assert_near(&found["distinct_keys"], keys.len(), percent);
    assert_near(&found["sizes"]["p50"], by_size.get(rows.len() / 2).copied().map_or(0, size), 1);
}

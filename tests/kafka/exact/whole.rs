//! Checks the commands that aggregate a whole topic (`table`, `--count`, `--count-by` and `stats`)
//! against figures computed from the oracle's records.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::invocation::CommandLine;
use super::oracle::{self, TopicContents};
use super::question::QuerySpec;
use crate::harness::{self, ConsumedRecord, assert_same_records};

/// The number of distinct combinations that `variant` selects in [`check_aggregates`].
pub(super) const VARIANTS: u64 = 12;
const BUCKET_MS: i64 = 60_000;

/// Runs each aggregating command with the query's ranges, filter and tuning. `variant` selects the
/// source, whether limits apply, whether tombstones are shown, and what is counted.
pub(super) fn check_aggregates(
    mut spec: QuerySpec,
    variant: u64,
    names: &[&str],
    contents: &[TopicContents],
    sources: &[String],
) {
    spec.keys = None;
    spec.per_key = None;
    spec.per_key_in_partition = None;
    spec.backward = false;
    // Without a limit, kseek counts with a fold instead of a merge, so both cases are tested.
    if variant % 3 != 2 {
        spec.limit = None;
        spec.per_partition = None;
    }
    let command_line = CommandLine::closest_to(spec, false);
    let spec = &command_line.spec;
    let arguments = command_line.arguments();
    let topics = names.join(",");
    let deleted = variant.is_multiple_of(2);
    let table_line = if deleted { "table --deleted" } else { "table" };
    let table = oracle::table(spec, contents, deleted);
    let matches = oracle::answer(spec, contents);

    let source = &sources[variant.div_ceil(2) as usize % sources.len()];
    let run = |line: &str| {
        let mut line = Vec::from_iter(line.split(' ').chain([&*topics, source]));
        line.extend(arguments.iter().map(String::as_str));
        let output = harness::run_kseek(line.clone());
        let context = format!("kseek {line:?}\n{}", output.stderr);
        assert_eq!(output.code, 0, "{context}");
        (output, context)
    };
    let (output, context) = run(table_line);
    assert_same_records(&output.records(), &table, context);

    let (command, records) =
        if variant % 4 < 2 { ("read", &matches) } else { (table_line, &table) };
    let (output, context) = run(&format!("{command} --count"));
    assert_eq!(output.stdout, format!("{}\n", records.len()), "{context}");

    let (flags, expected) = if deleted {
        ("--count-by=key --top=20", hottest_keys(records, 20))
    } else {
        ("--count-by=time:1m --count-by=partition --count-by=header:source", by_minute(records))
    };
    let (output, context) = run(&format!("{command} {flags}"));
    assert_eq!(Vec::from_iter(output.json_lines()), expected, "{context}");

    if spec.limit.or(spec.per_partition).is_none() {
        let (output, context) = run("stats");
        check_stats(&Vec::from_iter(output.json_lines()), &matches, names.len(), &context);
    }
}

/// Returns the sizes in bytes of the record's key, value and headers.
fn sizes(record: &ConsumedRecord) -> [usize; 3] {
    let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
    let headers = record.headers.iter().map(|(name, value)| name.len() + length(value)).sum();
    [length(&record.key), length(&record.value), headers]
}

fn size(record: &ConsumedRecord) -> usize {
    sizes(record).iter().sum()
}

/// Groups the records by what `group` returns, in the order of that value.
fn groups<'a, G: Ord>(
    records: &[&'a ConsumedRecord],
    group: impl Fn(&'a ConsumedRecord) -> G,
) -> Vec<(G, Vec<&'a ConsumedRecord>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &record in records {
        groups.entry(group(record)).or_default().push(record);
    }
    groups.into_iter().collect()
}

/// Returns the line of `--count-by --json` for a group that is identified by `numbers` and then
/// `bytes`.
fn line(numbers: &[Option<i64>], bytes: Option<&Vec<u8>>, records: &[&ConsumedRecord]) -> Value {
    let total: usize = records.iter().copied().map(size).sum();
    let mut line = json!({"by": numbers, "records": records.len(), "bytes": total});
    let text = bytes.map(|bytes| {
        String::from_utf8(bytes.clone()).unwrap_or_else(|_| {
            line["by_encoding"] = numbers.iter().map(|_| None).chain([Some("base64")]).collect();
            BASE64_STANDARD.encode(bytes)
        })
    });
    line["by"].as_array_mut().unwrap().push(text.into());
    line
}

/// Returns the expected output of `--count-by=key --top`.
fn hottest_keys(records: &[&ConsumedRecord], top: usize) -> Vec<Value> {
    let mut groups = groups(records, |record| record.key.as_ref());
    groups.sort_by_key(|(_, records)| Reverse(records.len()));
    groups.iter().take(top).map(|(key, records)| line(&[], *key, records)).collect()
}

/// Returns the expected counts by minute, partition and `source` header.
fn by_minute(records: &[&ConsumedRecord]) -> Vec<Value> {
    let groups = groups(records, |record| {
        let minute = record.timestamp.map(|time| time.div_euclid(BUCKET_MS) * BUCKET_MS);
        let source = record.headers.iter().rfind(|(name, _)| name == b"source");
        ([minute, Some(record.partition.into())], source.and_then(|(_, value)| value.as_ref()))
    });
    groups.iter().map(|((numbers, source), records)| line(numbers, *source, records)).collect()
}

/// Checks the output of `stats --json`, which has one object for each topic.
fn check_stats(objects: &[Value], records: &[&ConsumedRecord], topics: usize, context: &str) {
    assert_eq!(objects.len(), topics, "{context}");
    for topic in objects {
        let records =
            Vec::from_iter(records.iter().copied().filter(|record| topic["topic"] == record.topic));
        check_figures(topic, &records, context);
        let mut counted = 0;
        for partition in topic["partitions"].as_array().unwrap() {
            let is_in = |record: &&ConsumedRecord| partition["partition"] == record.partition;
            let records = Vec::from_iter(records.iter().copied().filter(is_in));
            check_figures(partition, &records, context);
            counted += records.len();
        }
        assert_eq!(counted, records.len(), "{context}");
    }
}

/// Checks the statistics of one topic or one partition against its records.
fn check_figures(found: &Value, records: &[&ConsumedRecord], context: &str) {
    let mut out_of_order: u64 = 0;
    let mut late = Vec::new();
    for (partition, records) in groups(records, |record| record.partition) {
        let mut last = i64::MIN;
        let mut greatest = i64::MIN;
        for (time, offset) in
            records.iter().filter_map(|record| Some((record.timestamp?, record.offset)))
        {
            if time < last {
                out_of_order += 1;
            }
            last = time;
            greatest = greatest.max(time);
            if time < greatest {
                late.push((Reverse(greatest - time), partition, offset));
            }
        }
    }
    let most_late = late.iter().min().map(
        |(Reverse(ms), partition, offset)| json!({"partition": partition, "offset": offset, "ms": ms}),
    );
    let mut by_size = records.to_vec();
    by_size.sort_by_key(|record| (Reverse(size(record)), record.partition, record.offset));
    let location = |record: &&ConsumedRecord| json!({"partition": record.partition, "offset": record.offset, "bytes": size(record)});
    let total = |part: usize| records.iter().map(|record| sizes(record)[part]).sum::<usize>();
    let times = || records.iter().filter_map(|record| record.timestamp);

    let exact = json!({
        "records": records.len(),
        "tombstones": records.iter().filter(|record| record.value.is_none()).count(),
        "null_keys": records.iter().filter(|record| record.key.is_none()).count(),
        "key_bytes": total(0),
        "value_bytes": total(1),
        "header_bytes": total(2),
        "min_timestamp": times().min(),
        "max_timestamp": times().max(),
        "largest": Vec::from_iter(by_size.iter().take(5).map(location)),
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
    let keys: HashSet<_> = records.iter().filter_map(|record| record.key.as_ref()).collect();
    let percent = if found["distinct_keys_estimated"] == true { 2 } else { 0 };
    assert_near(&found["distinct_keys"], keys.len(), percent);
    assert_near(&found["sizes"]["p50"], by_size.get(records.len() / 2).copied().map_or(0, size), 1);
}

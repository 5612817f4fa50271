//! Compares kseek's commands with Kafka's own tools: `offsets` with GetOffsetShell, and `batches`
//! with DumpLogSegments.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::invocation::MIN_MILLISECONDS_TIMESTAMP;
use super::oracle::TopicContents;
use crate::harness::{self, TestTopic};

/// The `name: value` pairs on one line of DumpLogSegments.
type Fields = HashMap<String, String>;

/// One batch as DumpLogSegments prints it.
struct DumpedBatch {
    header: Fields,
    records: Vec<Fields>,
}

/// Runs all the comparisons on one topic.
pub(super) fn compare(topic: &TestTopic, contents: &TopicContents) {
    compare_bounds(topic, contents);
    // The other comparisons need a dump of the broker's files, which kfake does not have.
    if harness::is_kfake() {
        return;
    }
    let dumps: Vec<_> = (0..contents.committed.len()).map(|p| dump(topic, p as i32)).collect();
    compare_times(topic, contents, &dumps);
    compare_batches(topic, contents, &dumps);
}

/// Checks the start and end offsets that `kseek offsets` prints.
fn compare_bounds(topic: &TestTopic, contents: &TopicContents) {
    for time in ["earliest", "latest"] {
        let printed = topic.kseek_with("offsets --time", &[time]);
        assert_eq!(printed.expect_exit(0), topic.get_offset_shell(time), "{time}");
    }
    for source in topic.kafka.source_flags() {
        let printed = harness::run_kseek(topic.arguments("offsets --json", &source));
        let fields = ["start", "stable_end", "end", "last_timestamp"];
        let found = printed.json_lines().map(|object| json!(fields.map(|name| &object[name])));
        let expected = contents.committed.iter().zip(&contents.uncommitted).map(|(stable, all)| {
            json!([
                all.start,
                stable.end,
                all.end,
                stable.records.last().and_then(|record| record.timestamp)
            ])
        });
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{source}: {}", printed.stderr);
    }
}

/// Checks `kseek offsets --time`. It must print every line that GetOffsetShell does, and also the
/// partitions that the broker wrongly leaves out.
fn compare_times(topic: &TestTopic, contents: &TopicContents, dumps: &[Vec<DumpedBatch>]) {
    let records = contents.uncommitted.iter().flat_map(|partition| &partition.records);
    let mut times: Vec<_> = records.filter_map(|record| record.timestamp).collect();
    times.retain(|&time| time >= MIN_MILLISECONDS_TIMESTAMP);
    times.sort_unstable();
    let past_the_last = times.last().map(|last| last + 1);

    for time in times.iter().copied().step_by(times.len() / 3 + 1).chain(past_the_last) {
        let line = |(partition, batches): (usize, &Vec<DumpedBatch>)| {
            let entries = batches.iter().flat_map(|batch| &batch.records);
            let (offset, _) =
                entries.map(|record| (number(record, "offset"), timestamp(record))).find(
                    |&(offset, at)| offset >= contents.committed[partition].start && at >= time,
                )?;
            Some(format!("{}:{partition}:{offset}\n", topic.name))
        };
        let expected: String = dumps.iter().enumerate().filter_map(line).collect();
        let printed = topic.kseek(&format!("offsets --time {time}"));
        assert_eq!(Vec::from_iter(printed.expect_exit(0).lines()), sorted(&expected), "at {time}");
        for line in topic.get_offset_shell(&time.to_string()).split_inclusive('\n') {
            assert!(expected.contains(line), "at {time}, GetOffsetShell says {line}");
        }
    }
}

/// Sorts lines as GetOffsetShell does, which orders partitions as text, with 10 before 2.
fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_by_key(|&line| line.rsplit_once(':').map(|(place, _)| place));
    lines
}

/// Checks `kseek batches` against the dumped batches that reach the log's start offset.
fn compare_batches(topic: &TestTopic, contents: &TopicContents, dumps: &[Vec<DumpedBatch>]) {
    let printed = topic.kseek("batches --json");
    printed.expect_exit(0);
    let mut printed: Vec<_> = printed.json_lines().collect();
    printed.sort_by_key(|batch| batch["partition"].as_i64());

    let mut expected = Vec::new();
    for (partition, (batches, bounds)) in dumps.iter().zip(&contents.uncommitted).enumerate() {
        let is_live = |batch: &Value| batch["last_offset"].as_i64() >= Some(bounds.start);
        expected.extend(batches.iter().map(|batch| as_json(partition, batch)).filter(is_live));
    }
    assert_eq!(printed.len(), expected.len(), "batches");
    for (printed, expected) in printed.iter().zip(&expected) {
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(printed.get(name), Some(value), "{name} in {printed}");
        }
    }
}

/// Returns the fields of `batches --json` that DumpLogSegments shows too.
fn as_json(partition: usize, batch: &DumpedBatch) -> Value {
    let header = &batch.header;
    let given = |name| Some(number(header, name)).filter(|&value| value != -1);
    let mut json = json!({
        "partition": partition,
        "magic": number(header, "magic"),
        "codec": header["compresscodec"],
        "crc": number(header, "crc"),
        "bytes": number(header, "size"),
        "max_timestamp": Some(timestamp(header)).filter(|&time| time != -1),
    });
    let more = if header["magic"] == "2" {
        let marker = batch.records.first().and_then(|record| record.get("endTxnMarker"));
        let mut json = json!({
            "base_offset": number(header, "baseOffset"),
            "last_offset": number(header, "lastOffset"),
            "records": number(header, "count"),
            "leader_epoch": given("partitionLeaderEpoch"),
            "producer_id": given("producerId"),
            "producer_epoch": given("producerEpoch"),
            "base_sequence": given("baseSequence"),
            "transactional": header["isTransactional"] == "true",
            "control": header["isControl"] == "true",
        });
        if let Some(kind) = marker {
            json["kind"] = kind.to_lowercase().into();
            json["coordinator_epoch"] = number(&batch.records[0], "coordinatorEpoch").into();
        }
        json
    } else {
        json!({"last_offset": number(header, "offset")})
    };
    json.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json
}

/// Runs DumpLogSegments on the partition's segments and parses its output.
fn dump(topic: &TestTopic, partition: i32) -> Vec<DumpedBatch> {
    let mut batches = Vec::<DumpedBatch>::new();
    let files = topic.segments(partition).into_iter().map(|path| path.display().to_string());
    let args = ["--deep-iteration", "--files", &Vec::from_iter(files).join(",")];
    for line in topic.kafka.tool("DumpLogSegments", &args).lines() {
        let words: Vec<_> = line.split(' ').collect();
        let pair = |pair: &[&str]| Some((pair[0].strip_suffix(':')?.into(), pair[1].into()));
        let fields = words.windows(2).filter_map(pair).collect();
        match words[0] {
            "baseOffset:" | "offset:" => {
                batches.push(DumpedBatch { header: fields, records: vec![] })
            }
            "|" => batches.last_mut().unwrap().records.push(fields),
            _ => {}
        }
    }
    batches
}

/// Returns the timestamp on a dumped line, or -1 if it has none.
fn timestamp(fields: &Fields) -> i64 {
    let name = ["CreateTime", "LogAppendTime"].into_iter().find(|&name| fields.contains_key(name));
    name.map_or(-1, |name| number(fields, name))
}

fn number(fields: &Fields, name: &str) -> i64 {
    let number = fields.get(name).and_then(|value| value.parse().ok());
    number.unwrap_or_else(|| panic!("no {name} in {fields:?}"))
}

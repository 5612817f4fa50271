//! `offsets` against GetOffsetShell, and `batches` against DumpLogSegments.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::invocation::LEAST_MILLISECONDS;
use super::oracle::Truth;
use crate::lab::{self, Log};

/// The `name: value` pairs on one line of DumpLogSegments.
type Fields = HashMap<String, String>;

struct DumpedBatch {
    header: Fields,
    records: Vec<Fields>,
}

pub(super) fn compare(log: &Log, truth: &Truth) {
    compare_bounds(log, truth);
    // The rest goes by a dump of the broker's files.
    if lab::is_kfake() {
        return;
    }
    let dumps: Vec<_> = (0..truth.committed.len()).map(|p| dump(log, p as i32)).collect();
    compare_times(log, truth, &dumps);
    compare_batches(log, truth, &dumps);
}

fn compare_bounds(log: &Log, truth: &Truth) {
    for time in ["earliest", "latest"] {
        let printed = log.kseek_with("offsets --time", &[time]);
        assert_eq!(printed.exits(0), log.apache_offsets(time), "{time}");
    }
    for source in log.kafka.sources() {
        let printed = lab::run(log.arguments("offsets --json", &source));
        let fields = ["start", "stable_end", "end", "last_timestamp"];
        let found = printed.objects().map(|object| json!(fields.map(|name| &object[name])));
        let expected = truth.committed.iter().zip(&truth.uncommitted).map(|(stable, all)| {
            json!([
                all.start,
                stable.end,
                all.end,
                stable.rows.last().and_then(|row| row.timestamp)
            ])
        });
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{source}: {}", printed.stderr);
    }
}

/// kseek prints every line that GetOffsetShell does, and those that the broker wrongly leaves out.
fn compare_times(log: &Log, truth: &Truth, dumps: &[Vec<DumpedBatch>]) {
    let rows = truth.uncommitted.iter().flat_map(|partition| &partition.rows);
    let mut times: Vec<_> = rows.filter_map(|row| row.timestamp).collect();
    times.retain(|&time| time >= LEAST_MILLISECONDS);
    times.sort_unstable();
    let past_the_last = times.last().map(|last| last + 1);

    for time in times.iter().copied().step_by(times.len() / 3 + 1).chain(past_the_last) {
        let line = |(partition, batches): (usize, &Vec<DumpedBatch>)| {
            let entries = batches.iter().flat_map(|batch| &batch.records);
            let (offset, _) =
                entries.map(|record| (number(record, "offset"), timestamp(record))).find(
                    |&(offset, at)| offset >= truth.committed[partition].start && at >= time,
                )?;
            Some(format!("{}:{partition}:{offset}\n", log.name))
        };
        let expected: String = dumps.iter().enumerate().filter_map(line).collect();
        let printed = log.kseek(&format!("offsets --time {time}"));
        assert_eq!(Vec::from_iter(printed.exits(0).lines()), sorted(&expected), "at {time}");
        for line in log.apache_offsets(&time.to_string()).split_inclusive('\n') {
            assert!(expected.contains(line), "at {time}, GetOffsetShell says {line}");
        }
    }
}

/// GetOffsetShell orders partitions as text, with 10 before 2.
fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_by_key(|&line| line.rsplit_once(':').map(|(place, _)| place));
    lines
}

fn compare_batches(log: &Log, truth: &Truth, dumps: &[Vec<DumpedBatch>]) {
    let printed = log.kseek("batches --json");
    printed.exits(0);
    let mut printed: Vec<_> = printed.objects().collect();
    printed.sort_by_key(|batch| batch["partition"].as_i64());

    let mut expected = Vec::new();
    for (partition, (batches, bounds)) in dumps.iter().zip(&truth.uncommitted).enumerate() {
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

/// The fields of `batches --json` that DumpLogSegments shows too.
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

fn dump(log: &Log, partition: i32) -> Vec<DumpedBatch> {
    let mut batches = Vec::<DumpedBatch>::new();
    let files = log.segments(partition).into_iter().map(|path| path.display().to_string());
    let args = ["--deep-iteration", "--files", &Vec::from_iter(files).join(",")];
    for line in log.kafka.tool("DumpLogSegments", &args).lines() {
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

fn timestamp(fields: &Fields) -> i64 {
    let name = ["CreateTime", "LogAppendTime"].into_iter().find(|&name| fields.contains_key(name));
    name.map_or(-1, |name| number(fields, name))
}

fn number(fields: &Fields, name: &str) -> i64 {
    let number = fields.get(name).and_then(|value| value.parse().ok());
    number.unwrap_or_else(|| panic!("no {name} in {fields:?}"))
}

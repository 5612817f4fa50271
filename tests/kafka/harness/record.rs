//! The tests' two record types: one for records to produce, and one for records that were read,
//! whether by Apache's consumer, kseek's library or kseek's command.

use std::borrow::Borrow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use kseek::{Record, TimestampType};
use serde_json::{Value, json};

type Bytes = Option<Vec<u8>>;

/// A record to produce. The producer chooses the partition or the timestamp if it is `None`.
#[derive(Clone, Default)]
pub(crate) struct ProducerRecord {
    pub(crate) partition: Option<i32>,
    pub(crate) timestamp: Option<i64>,
    pub(crate) key: Bytes,
    pub(crate) value: Bytes,
    pub(crate) headers: Vec<(String, Bytes)>,
}

/// Parses records for one partition, written as `key[=value][@timestamp]` and separated by spaces.
/// The value `null` makes a tombstone, and the default value is `value`.
pub(crate) fn parse_records(partition: i32, records: &str) -> Vec<ProducerRecord> {
    let record = |text: &str| {
        let (text, timestamp) = text.split_once('@').map_or((text, None), |(a, b)| (a, Some(b)));
        let (key, value) = text.split_once('=').unwrap_or((text, "value"));
        ProducerRecord {
            partition: Some(partition),
            timestamp: timestamp.map(|timestamp| timestamp.parse().unwrap()),
            key: Some(key.into()),
            value: (value != "null").then(|| value.into()),
            headers: Vec::new(),
        }
    };
    records.split_whitespace().map(record).collect()
}

impl ProducerRecord {
    /// Returns the record in the form that `tests/java/Apache.java` takes.
    pub(super) fn to_json(&self) -> Value {
        let text = |bytes: &Bytes| bytes.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        let header = |(key, value): &(_, _)| json!({"key": key, "value": text(value)});
        json!({
            "partition": self.partition,
            "timestamp": self.timestamp,
            "key": text(&self.key),
            "value": text(&self.value),
            "headers": Vec::from_iter(self.headers.iter().map(header)),
        })
    }
}

/// A record that was read, in a form that can be compared between readers.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ConsumedRecord {
    pub(crate) topic: String,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) timestamp: Option<i64>,
    pub(crate) is_append_time: bool,
    pub(crate) key: Bytes,
    pub(crate) value: Bytes,
    pub(crate) headers: Vec<(Vec<u8>, Bytes)>,
}

impl ConsumedRecord {
    /// Converts a record that Apache's consumer read, as `tests/java/Apache.java` reports it.
    pub(super) fn from_consumer(topic: &str, partition: i32, record: &Value) -> Self {
        let bytes = |text: &Value| text.as_str().map(|text| BASE64_STANDARD.decode(text).unwrap());
        let header = |h: &Value| (h["key"].as_str().unwrap().into(), bytes(&h["value"]));
        Self {
            topic: topic.to_owned(),
            partition,
            offset: record["offset"].as_i64().unwrap(),
            timestamp: record["timestamp"].as_i64().filter(|&timestamp| timestamp != -1),
            is_append_time: record["type"] == "LogAppendTime",
            key: bytes(&record["key"]),
            value: bytes(&record["value"]),
            headers: record["headers"].as_array().unwrap().iter().map(header).collect(),
        }
    }

    /// Converts a line of `kseek --json`.
    pub(super) fn from_output(record: &Value) -> Self {
        let bytes = |object: &Value, field: &str| {
            let text = object[field].as_str()?;
            Some(match object[format!("{field}_encoding")].as_str() {
                Some("base64") => BASE64_STANDARD.decode(text).unwrap(),
                _ => text.into(),
            })
        };
        let header = |header| (bytes(header, "key").unwrap(), bytes(header, "value"));
        Self {
            topic: record["topic"].as_str().unwrap().to_owned(),
            partition: record["partition"].as_i64().unwrap().try_into().unwrap(),
            offset: record["offset"].as_i64().unwrap(),
            timestamp: record["timestamp"].as_i64(),
            is_append_time: record["timestamp_type"] == "append",
            key: bytes(record, "key"),
            value: bytes(record, "value"),
            headers: record["headers"].as_array().unwrap().iter().map(header).collect(),
        }
    }
}

impl From<Record> for ConsumedRecord {
    fn from(record: Record) -> Self {
        Self {
            topic: record.topic().to_owned(),
            partition: record.partition(),
            offset: record.offset(),
            timestamp: record.timestamp(),
            is_append_time: record.timestamp_type() == Some(TimestampType::Append),
            key: record.key().map(Vec::from),
            value: record.value().map(Vec::from),
            headers: record.headers().map(|h| (h.key().into(), h.value().map(Vec::from))).collect(),
        }
    }
}

/// Formats the record as `key@timestamp`, the notation of [`parse_records`].
impl fmt::Display for ConsumedRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.key.as_deref().unwrap_or(b"null").escape_ascii();
        write!(f, "{key}@{}", self.timestamp.unwrap_or(-1))
    }
}

impl fmt::Debug for ConsumedRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { topic, partition, offset, .. } = self;
        let size = self.value.as_ref().map(Vec::len);
        let headers = self.headers.len();
        write!(f, "{topic}:{partition}:{offset} {self} ({size:?} bytes, {headers} headers)")
    }
}

/// Like `assert_eq!`, but on failure shows only the first difference between the two lists.
#[track_caller]
pub(crate) fn assert_same_records(
    found: &[ConsumedRecord],
    expected: &[impl Borrow<ConsumedRecord>],
    context: impl fmt::Display,
) {
    let pair = |at| (found.get(at), expected.get(at).map(Borrow::borrow));
    let mut pairs = (0..found.len().max(expected.len())).map(pair).enumerate();
    if let Some((at, (one, other))) = pairs.find(|(_, (one, other))| one != other) {
        let found = found.len();
        let expected = expected.len();
        panic!(
            "{context}\nfound {found} records, expected {expected}; at index {at}:\n   \
             found {one:?}\nexpected {other:?}"
        );
    }
}

//! Building a record from its parts.

use std::sync::Arc;

use super::{NO_TIMESTAMP, ProducerInfo, Record, RecordView, TimestampType, TransactionState};
use crate::varint;

/// Makes a [`Record`] without reading one from Kafka, for tests of your own code. Start with
/// [`Record::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RecordBuilder {
    topic: Arc<str>,
    partition: i32,
    offset: i64,
    timestamp: i64,
    timestamp_type: TimestampType,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<u8>,
    header_count: u32,
    producer: ProducerInfo,
}

impl Record {
    /// Starts a record at this place, with a null key and value, and no timestamp or header.
    ///
    /// ```
    /// let record = kseek::Record::builder("orders", 0, 42).key("k").header("source", "web").build();
    /// assert!(record.is_tombstone() && record.headers().len() == 1);
    /// ```
    pub fn builder(topic: &str, partition: i32, offset: i64) -> RecordBuilder {
        RecordBuilder {
            topic: topic.into(),
            partition,
            offset,
            timestamp: NO_TIMESTAMP,
            timestamp_type: TimestampType::Create,
            key: None,
            value: None,
            headers: Vec::new(),
            header_count: 0,
            producer: ProducerInfo::NONE,
        }
    }
}

impl RecordBuilder {
    /// Sets the key.
    pub fn key(self, key: impl AsRef<[u8]>) -> Self {
        Self { key: Some(key.as_ref().into()), ..self }
    }

    /// Sets the value.
    pub fn value(self, value: impl AsRef<[u8]>) -> Self {
        Self { value: Some(value.as_ref().into()), ..self }
    }

    /// Adds a header.
    pub fn header(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.add_header(key.as_ref(), Some(value.as_ref()))
    }

    /// Adds a header whose value is null.
    pub fn null_header(self, key: impl AsRef<[u8]>) -> Self {
        self.add_header(key.as_ref(), None)
    }

    /// Sets the timestamp, in milliseconds since the epoch.
    pub fn timestamp(self, time_ms: i64) -> Self {
        Self { timestamp: time_ms, ..self }
    }

    /// Says whose clock gave the timestamp. The default is the producer's.
    pub fn timestamp_type(self, timestamp_type: TimestampType) -> Self {
        Self { timestamp_type, ..self }
    }

    /// Sets the producer's id.
    pub fn producer_id(mut self, id: i64) -> Self {
        self.producer.producer_id = id;
        self
    }

    /// Puts the record in a transaction.
    pub fn transaction(mut self, state: TransactionState) -> Self {
        self.producer.transaction = Some(state);
        self
    }

    /// The record.
    ///
    /// # Panics
    ///
    /// If it is larger than Kafka allows, which is 2 GiB.
    pub fn build(self) -> Record {
        let record = RecordView {
            topic: &self.topic,
            partition: self.partition,
            offset: self.offset,
            timestamp: self.timestamp,
            timestamp_type: self.timestamp_type,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: &self.headers,
            header_count: self.header_count,
            producer: self.producer,
        };
        assert!(i32::try_from(record.size()).is_ok(), "a record holds less than 2 GiB");
        Record::copy_of(&self.topic, self.partition, &record)
    }

    fn add_header(mut self, key: &[u8], value: Option<&[u8]>) -> Self {
        varint::write_nullable(&mut self.headers, Some(key));
        varint::write_nullable(&mut self.headers, value);
        self.header_count += 1;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_gives_back_what_it_was_built_from() {
        let long = vec![7; 20_000];
        let builder = Record::builder("orders", 3, 42).key("").timestamp(5).producer_id(9);
        let record = builder.header("a", &long).null_header("a").header("", "").build();

        assert_eq!((record.topic(), record.partition(), record.offset()), ("orders", 3, 42));
        assert_eq!((record.key(), record.value()), (Some(&b""[..]), None));
        assert_eq!((record.timestamp(), record.producer_id()), (Some(5), Some(9)));
        let headers: Vec<_> = record.headers().map(|it| (it.key(), it.value())).collect();
        assert_eq!(headers, [(&b"a"[..], Some(&long[..])), (b"a", None), (b"", Some(b""))]);
    }
}

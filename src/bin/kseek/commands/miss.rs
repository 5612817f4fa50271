//! Notes on finding nothing: what was searched, and what is there instead.

use std::slice;

use kseek::{PartitionSummary, Query, Record, Summary};
use serde::de::IgnoredAny;

use super::session::Session;
use crate::decode::{Decoded, Decoder, Form};
use crate::flags::Format;
use crate::flags::values::FieldTest;
use crate::print::escape;
use crate::report::words;

/// A sample is a courtesy, so it must cost little whatever the topic holds.
const SAMPLE_PARTITIONS: usize = 3;
const SAMPLE_RECORDS: u64 = 20;
const SAMPLE_BYTES: u64 = 4 << 20;
const SHOWN_KEYS: usize = 3;

impl Session<'_> {
    /// Explains an empty output, if that is what a command other than `get` gave.
    pub(super) fn explain_if_empty(&mut self, summary: &Summary) {
        if self.printer.printed() == 0 {
            self.explain_miss("no record found", summary, self.search.flags.filters.test_keys());
        }
    }

    pub(super) fn explain_miss(&mut self, finding: &str, summary: &Summary, sample_keys: bool) {
        self.report.note(&format!("{finding}{}", self.extent(summary)));
        let (filters, decoders) = (&self.search.flags.filters, &self.search.decoders);
        if self.report.is_quiet() || (!sample_keys && filters.value_where.is_empty()) {
            return;
        }
        self.report.stop_metering();
        let sample = self.sample(summary);
        if sample.is_empty() {
            return;
        }
        if sample_keys {
            self.report.note(&describe_keys(&sample, &decoders.key));
        }
        self.note_missing_fields("key", &filters.key_where, &decoders.key, &sample);
        self.note_missing_fields("value", &filters.value_where, &decoders.value, &sample);
    }

    /// What was searched, where that is less than the whole topic.
    fn extent(&self, summary: &Summary) -> String {
        let flags = self.search.flags;
        let is_empty = summary.partitions().iter().all(|part| part.range().is_empty());
        let mut text =
            if is_empty { ": the range is empty".into() } else { self.search.describe_range() };
        let topics = summary.partitions().chunk_by(|a, b| a.topic() == b.topic()).map(|parts| {
            let numbers: Vec<_> = parts.iter().map(PartitionSummary::partition).collect();
            let noun = if numbers.len() == 1 { "partition" } else { "partitions" };
            format!("{noun} {} of {}", words::ranges(&numbers), parts[0].topic())
        });
        let all_partitions = self.topics.iter().map(|topic| topic.partitions().len()).sum();
        if flags.time.partitioner.is_some() {
            text += &format!(
                "; --partitioner chose {}, and the others were left out",
                words::list(topics)
            );
        } else if self.source.is_log_dir() {
            text += &format!("; searched {} in the log directory", words::list(topics));
        } else if summary.partitions().len() < all_partitions {
            text += &format!("; searched only {}", words::list(topics));
        }
        text
    }

    /// The latest few records of the first topic that has any. A failure just makes it smaller.
    fn sample(&self, summary: &Summary) -> Vec<Record> {
        let sample = self.topics.iter().find_map(|topic| {
            let parts = summary.partitions().iter();
            let filled =
                parts.filter(|part| part.topic() == topic.name() && !part.range().is_empty());
            let partitions: Vec<_> =
                filled.map(PartitionSummary::partition).take(SAMPLE_PARTITIONS).collect();
            (!partitions.is_empty()).then_some((topic, partitions))
        });
        let Some((topic, partitions)) = sample else { return Vec::new() };
        let flags = self.search.flags;
        let query =
            Query::backward().partitions(partitions).limit(SAMPLE_RECORDS).max_bytes(SAMPLE_BYTES);
        let query = flags.tuning.max_batch_size.into_iter().fold(query, Query::max_batch_size);
        let query = query.isolation(flags.time.isolation_level.into());
        self.source.scan(slice::from_ref(topic), query).map_while(Result::ok).collect()
    }

    fn note_missing_fields(
        &self,
        side: &str,
        tests: &[FieldTest],
        decoder: &Decoder,
        sample: &[Record],
    ) {
        let in_any = |test: &dyn Fn(&[u8]) -> bool| {
            sample.iter().any(|record| decoder.test(&record.borrowed(), test) == Ok(true))
        };
        let is_json = |bytes: &[u8]| serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        if !tests.is_empty() && !in_any(&is_json) {
            return self.report.note(&format!(
                "recent {side}s are not JSON, so they have no fields; see --{side}-format"
            ));
        }
        for FieldTest { pointer, .. } in tests {
            if !in_any(&|json| pointer.scalar(json).is_some()) {
                self.report.note(&format!("no recent {side} has a field {pointer}"));
            }
        }
    }
}

/// The usual cause of a miss is a key typed in another form than it is stored in.
fn describe_keys(sample: &[Record], decoder: &Decoder) -> String {
    let (mut shown, mut better, mut scratch) = (Vec::new(), None, Vec::new());
    for record in sample {
        if let Ok(Some(Decoded { bytes, form })) = decoder.decode(&record.borrowed(), &mut scratch)
        {
            if matches!(form, Form::Stored | Form::Failed(_)) {
                better.get_or_insert(likely_format(bytes));
            }
            let key = escape::quoted(bytes);
            if shown.len() < SHOWN_KEYS && !shown.contains(&key) {
                shown.push(key);
            }
        }
    }
    match (words::list(shown), better.filter(|&format| format != decoder.format())) {
        (keys, _) if keys.is_empty() => "the latest records have no keys; try kseek grep".into(),
        (keys, None) => format!("recent keys look like {keys}"),
        (keys, Some(format)) => format!("recent keys look like {keys}; try --key-format {format}"),
    }
}

fn likely_format(key: &[u8]) -> Format {
    let is_binary = |c: char| c.is_control() && !c.is_whitespace();
    match key {
        _ if str::from_utf8(key).is_ok_and(|text| !text.contains(is_binary)) => Format::String,
        _ if key.len() == 4 => Format::Int32,
        _ if key.len() == 8 => Format::Int64,
        // A Schema Registry's frame is a zero and a 32-bit id, which is seldom large.
        [0, 0, _, _, _, _, ..] => Format::Registry,
        _ if key.len() == 16 => Format::Uuid,
        _ => Format::Hex,
    }
}

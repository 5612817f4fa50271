//! Notes on finding nothing: what was searched, and what is there instead.

use kseek::decode::{Form, Node, Pointer, Side};
use kseek::{PartitionSummary, Record, Summary};

use super::sample::Sampler;
use super::session::Session;
use crate::flags::values::FieldTest;
use crate::flags::{Format, Indexable};
use crate::report::range_offsets;
use crate::request::decoding::Decoding;
use crate::text::{escape, words};

const SHOWN_KEYS: usize = 3;

/// A miss that has read this much is long. By the clock, one run's notes would differ from the next's.
const LONG_MISS_BYTES: u64 = 100_000_000;

impl Session<'_> {
    pub(super) fn sampler(&self) -> Sampler<'_> {
        Sampler { search: self.search, source: &self.source, topics: &self.topics }
    }

    pub(super) fn explain_no_record(&mut self, summary: &Summary) {
        self.explain_miss("no record found", summary, self.search.flags.filters.test_keys());
    }

    pub(super) fn explain_miss(&mut self, finding: &str, summary: &Summary, sample_keys: bool) {
        // The error that follows says why this is no miss. What is there instead may still help.
        if self.report.is_certain() {
            self.report.note(&format!("{finding}{}", self.extent(summary)));
        }
        self.suggest_index(summary);
        let (filters, decoding) = (&self.search.flags.filters, &self.search.decoding);
        let seeks_stored_text =
            !self.patterns.is_empty() && decoding.value.format == Format::String;
        if self.report.is_quiet()
            || !(sample_keys || seeks_stored_text || !filters.value_where.is_empty())
        {
            return;
        }
        self.report.stop_metering();
        let sample = self.sampler().sample(summary);
        if sample.is_empty() {
            return;
        }
        if sample_keys {
            self.report.note(&describe_keys(&sample, decoding));
        }
        if seeks_stored_text && let Some(note) = self.describe_charset(&sample) {
            self.report.note(note);
        }
        self.note_missing_fields(&filters.key_where, Side::Key, &sample);
        self.note_missing_fields(&filters.value_where, Side::Value, &sample);
    }

    fn suggest_index(&self, summary: &Summary) {
        let bytes = self.source.stats().bytes_read();
        let is_covered = summary.indexed_offsets() > range_offsets(summary) / 2;
        let is_wanted =
            bytes >= LONG_MISS_BYTES && !is_covered && !self.search.flags.index.no_index;
        let Some(field) = self.indexable.as_ref().filter(|_| is_wanted) else { return };
        let topics = if let [topic] = &self.topics[..] { topic.name() } else { "TOPICS" };
        let decoding = match field {
            Indexable::Key if !self.search.decoding.decoder(Side::Key).matches_decoded() => "",
            Indexable::Header(_) => "",
            _ => ", with the same decoding flags,",
        };
        self.report.note(&format!(
            "that read {}; after `kseek index {topics} --on {field}`{decoding} such a search reads \
             next to nothing",
            words::size(bytes)
        ));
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

    /// Text in another charset has other bytes than the text that was typed.
    fn describe_charset(&self, sample: &[Record]) -> Option<&'static str> {
        let values = self.search.decoding.decoder(Side::Value);
        let is_not_utf8 = |record: &Record| match values.find(
            &record.view(),
            &Pointer::default(),
            &mut Vec::new(),
        ) {
            Ok(_) => false,
            Err(_) => record.value().is_some_and(|value| str::from_utf8(value).is_err()),
        };
        sample.iter().any(is_not_utf8).then_some(
            "some recent values are not UTF-8; give their --charset, or their schema or format",
        )
    }

    fn note_missing_fields(&self, tests: &[FieldTest], side: Side, sample: &[Record]) {
        let decoder = self.search.decoding.decoder(side);
        let in_any = |pointer: &Pointer, test: fn(Node<'_>) -> bool| {
            sample.iter().any(|record| {
                decoder
                    .find(&record.view(), pointer, &mut Vec::new())
                    .is_ok_and(|it| it.is_some_and(test))
            })
        };
        if tests.is_empty() {
            return;
        }
        if !in_any(&Pointer::default(), |_| true) {
            // Of what does not decode, the scan's own doubt tells.
            if self.report.is_certain() {
                self.report.note(&format!("no recent {side} is JSON, so none has fields"));
            }
            return;
        }
        for FieldTest { pointer, .. } in tests {
            if !in_any(pointer, |node| node.text().is_some()) {
                self.report.note(&format!("no recent {side} has a field {pointer}"));
            }
        }
    }
}

/// The usual cause of a miss is a key typed in another form than it is stored in.
fn describe_keys(sample: &[Record], decoding: &Decoding) -> String {
    let (decoder, value) = (decoding.decoder(Side::Key), decoding.decoder(Side::Value));
    let (mut shown, mut undecoded, mut scratch) = (Vec::new(), None, Vec::new());
    for record in sample {
        if let Ok(Some(decoded)) = decoder.decode(&record.view(), &mut scratch) {
            if decoded.form() == Form::Stored && decoding.windowing.is_none() {
                undecoded.get_or_insert(record.borrowed());
            }
            let key = escape::quoted(decoded.bytes());
            if shown.len() < SHOWN_KEYS && !shown.contains(&key) {
                shown.push(key);
            }
        }
    }
    if shown.is_empty() {
        return "the latest records have no keys; try kseek grep".into();
    }
    let advice = undecoded.and_then(|record| {
        let format = likely_format(record.key()?);
        // A schema id with three bytes after it is also a number.
        let may_be_framed = format == Format::Int64 && decoder.looks_framed(&record);
        match format {
            _ if format == decoding.key.format => None,
            _ if may_be_framed && value.looks_framed(&record) => Some("registry, or else int64"),
            _ if may_be_framed => Some("int64, or registry if they have a schema"),
            _ => Some(format.name()),
        }
    });
    let advice = advice.map(|formats| format!("; try --key-format {formats}"));
    format!("recent keys look like {}{}", words::list(shown), advice.unwrap_or_default())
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

//! Notes on finding nothing: what was searched, and what is there instead.

use kseek::decode::{Form, Side};
use kseek::search::{Decoding, Encoding, IndexField, escape};
use kseek::{PartitionSummary, Record, Summary};

use super::session::Session;
use crate::failure::{Failure, Result};
use crate::report::range_offsets;
use crate::text::words;

const SHOWN_KEYS: usize = 3;

/// A miss that has read this much is long. By the clock, one run's notes would differ from the next's.
const LONG_MISS_BYTES: u64 = 100_000_000;

impl Session<'_> {
    /// Completes an answer that is all there will be, and explains it if it is empty.
    pub(super) fn answer(&mut self, summary: &Summary) -> Result<()> {
        let is_empty = self.printer.printed() == 0;
        self.conclude(summary)?;
        if is_empty {
            self.explain_no_record(summary);
        }
        Ok(())
    }

    pub(super) fn explain_no_record(&mut self, summary: &Summary) {
        let filters = &self.search.flags.filters;
        if let Some(key) = filters.key.as_ref().or(filters.key_prefix.as_ref()) {
            self.doubt_miss_of_key(key.as_encoded_bytes(), summary);
        }
        self.explain_miss("no record found", summary, filters.test_keys());
    }

    /// A key that was typed as text is not shown to be absent from keys that are binary.
    pub(super) fn doubt_miss_of_key(&mut self, typed: &[u8], summary: &Summary) {
        if !self.search.decoding().is_text_key(typed) || self.search.flags.time.lenient {
            return;
        }
        self.report.stop_metering();
        if self.sample.may_miss_key(typed, summary) {
            let key = escape::quoted(typed);
            self.report.fail_at_end(
                Failure::new(format!(
                    "some keys are not text, so {key} may be there in another form"
                ))
                .hint(
                    "give --schema-registry, --key-format, --key-window or --charset; \
                         --key-format string compares the stored bytes",
                ),
            );
        }
    }

    pub(super) fn explain_miss(&mut self, finding: &str, summary: &Summary, sample_keys: bool) {
        // The error that follows says why this is no miss. What is there instead may still help.
        if self.report.is_certain() {
            self.report.note(&format!("{finding}{}", self.extent(summary)));
        }
        self.report.stop_metering();
        self.suggest_index(summary);
        if self.report.is_quiet() {
            return;
        }
        let decoding = self.search.decoding();
        let is_whole_key = self.search.flags.filters.key_where.is_empty();
        if sample_keys && let sample @ [_, ..] = self.sample.newest(summary) {
            self.report.note(&describe_keys(sample, decoding, is_whole_key));
        }
        let seeks_text = !self.patterns.is_empty()
            && matches!(decoding.encoding(Side::Value), None | Some(Encoding::String));
        let is_not_utf8 = |record: &Record| is_not_utf8(record, decoding);
        if seeks_text && self.sample.newest(summary).iter().any(is_not_utf8) {
            self.report.note(
                "some recent values are not UTF-8 text; give their --charset, or their schema or format",
            );
        }
        self.sample.explain_filters(summary, self.report);
    }

    fn suggest_index(&self, summary: &Summary) {
        let bytes = self.report.bytes_read();
        let is_covered = summary.indexed_offsets() > range_offsets(summary) / 2;
        let is_wanted =
            bytes >= LONG_MISS_BYTES && !is_covered && !self.search.flags.index.no_index;
        let Some(field) = self.indexable.as_ref().filter(|_| is_wanted) else { return };
        let topics = if let [topic] = &self.topics[..] { topic.name() } else { "TOPICS" };
        let decoding = match field {
            IndexField::Key if !self.search.decoding().decoder(Side::Key).matches_decoded() => "",
            IndexField::Header(_) => "",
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
}

/// Whether its value is searched as bytes that are not UTF-8 text. Of one that does not decode, the
/// scan's own doubt tells.
fn is_not_utf8(record: &Record, decoding: &Decoding) -> bool {
    let (values, mut scratch) = (decoding.decoder(Side::Value), Vec::new());
    let Ok(Some(value)) = values.decode(&record.view(), &mut scratch) else { return false };
    // A compressed value may be shown as it is stored, and still be searched as the JSON in it.
    value.error().is_none()
        && (str::from_utf8(value.bytes()).is_err() || value.bytes().contains(&0))
        && values.fields(&record.view()).is_err()
}

/// The usual cause of a miss is a key typed in another form than it is stored in.
fn describe_keys(sample: &[Record], decoding: &Decoding, is_whole_key: bool) -> String {
    let (decoder, value) = (decoding.decoder(Side::Key), decoding.decoder(Side::Value));
    let (mut shown, mut undecoded, mut scratch) = (Vec::new(), None, Vec::new());
    for record in sample {
        if let Ok(Some(decoded)) = decoder.decode(&record.view(), &mut scratch) {
            if decoded.form() == Form::Stored && decoding.windowing().is_none() {
                undecoded.get_or_insert(record.view());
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
    let key_encoding = decoding.encoding(Side::Key);
    let advice = undecoded.and_then(|record| {
        let format = likely_format(record.key()?);
        // A schema id with three bytes after it is also a number.
        let may_be_framed = format == Encoding::Int64 && decoder.looks_framed(&record);
        match format {
            Encoding::Registry
                if decoding.falls_back_on_registry(Side::Value) && key_encoding.is_none() =>
            {
                // Only `--partitioner` keeps a registry from keys, and an unknown id has its own doubt.
                return (!decoding.falls_back_on_registry(Side::Key))
                    .then(|| "it without --partitioner".into());
            }
            Encoding::Hex if record.key().is_some_and(may_end_in_window) => {
                return Some("--key-window time, session or changelog".into());
            }
            Encoding::Registry if !decoding.may_have_schema(Side::Key) => {
                return Some("--schema-registry URL".into());
            }
            _ if format == key_encoding.unwrap_or(Encoding::String) => None,
            _ if may_be_framed && value.looks_framed(&record) => Some("registry, or else int64"),
            _ if may_be_framed => Some("int64, or registry if they have a schema"),
            _ => Some(format.name()),
        }
        .map(|formats| format!("--key-format {formats}"))
    });
    let are_json = || sample.iter().any(|it| matches!(it.key(), Some([b'{' | b'[', ..])));
    let advice = advice.or_else(|| {
        let is_by_bytes = key_encoding.is_none() && !decoding.falls_back_on_registry(Side::Key);
        (is_whole_key && is_by_bytes && are_json())
            .then(|| "--key-format json, which ignores spacing and order".into())
    });
    let advice = advice.map(|flags| format!("; try {flags}"));
    format!("recent keys look like {}{}", words::list(shown), advice.unwrap_or_default())
}

fn likely_format(key: &[u8]) -> Encoding {
    let is_binary = |c: char| c.is_control() && !c.is_whitespace();
    match key {
        _ if str::from_utf8(key).is_ok_and(|text| !text.contains(is_binary)) => Encoding::String,
        _ if key.len() == 4 => Encoding::Int32,
        _ if key.len() == 8 => Encoding::Int64,
        // A Schema Registry's frame is a zero and a 32-bit id, which is seldom large.
        [0, 0, _, _, _, _, ..] => Encoding::Registry,
        _ if key.len() == 16 => Encoding::Uuid,
        _ => Encoding::Hex,
    }
}

/// Whether text is followed by what could be a time of this century, in milliseconds.
fn may_end_in_window(key: &[u8]) -> bool {
    let text_bytes = key.iter().position(|&byte| byte == 0).unwrap_or(0);
    text_bytes > 0 && matches!(key[text_bytes..], [0, 0, 0..=3, _, _, _, _, _, ..])
}

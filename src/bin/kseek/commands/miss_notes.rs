//! The notes for a search that found nothing: what was searched, and what is there instead.
//!
//! Such a search is called a miss. A note is a remark on stderr.

use kseek::decode::Side;
use kseek::search::{Decoding, Encoding, IndexField};
use kseek::{PartitionSummary, Record, Summary};

use super::key_notes::describe_keys;
use super::presenter::Presenter;
use crate::report::range_offsets;
use crate::text::words;

/// An index is suggested after a miss that has read this much. The measure is bytes and not time,
/// so that the same run always gives the same notes.
const LONG_MISS_BYTES: u64 = 100_000_000;

impl Presenter<'_> {
    pub(super) fn explain_no_record(&self, summary: &Summary) {
        self.explain_miss("no record found", summary, self.request.flags.filters.filter_on_key());
    }

    /// `finding` says what was not found. `show_keys` adds a note on what recent keys look like.
    pub(super) fn explain_miss(&self, finding: &str, summary: &Summary, show_keys: bool) {
        // An uncertain answer must not say "not found". The other notes may still help.
        if self.report.is_certain() {
            self.report.note(&format!("{finding}{}", self.describe_scope(summary)));
        }
        self.suggest_index(summary);
        if self.report.is_quiet() {
            return;
        }
        let decoding = self.search.decoding();
        let filters = &self.request.flags.filters;
        if show_keys && let sample @ [_, ..] = self.search.recent_records(summary) {
            self.report.note(&describe_keys(sample, decoding, filters.key_where.is_empty()));
        }
        if self.searches_text
            && matches!(decoding.encoding(Side::Value), None | Some(Encoding::String))
            && self.search.recent_records(summary).iter().any(|it| is_not_utf8(it, decoding))
        {
            self.report.note(
                "some recent values are not UTF-8 text; give their --charset, or their schema or format",
            );
        }
        if !filters.word.is_empty() && self.report.is_certain() {
            self.report
                .note("--word matches only whole words; `kseek grep` finds parts of them too");
        }
        self.field_notes(summary).explain_filters(filters);
    }

    fn suggest_index(&self, summary: &Summary) {
        // This returns the bytes read so far, and leaves later reads out of `--stats`.
        let bytes = self.report.stop_metering();
        // No index is suggested if one already covers more than half of the range.
        let is_covered = summary.indexed_offsets() > range_offsets(summary) / 2;
        // An index with other settings has a note of its own.
        let is_noted = summary.indexes_with_other_settings().next().is_some();
        if bytes < LONG_MISS_BYTES || is_covered || is_noted || self.request.flags.index.no_index {
            return;
        }
        let Some(field) = &self.useful_index else { return };
        let topics = if let [topic] = self.search.topics() { topic.name() } else { "TOPICS" };
        // An index on decoded keys or on a JSON pointer serves only searches that decode alike.
        let decoding = match field {
            IndexField::Key if !self.search.decoding().decoder(Side::Key).matches_decoded() => "",
            IndexField::Header(_) => "",
            _ => ", with the same decoding flags,",
        };
        self.report.note(&format!(
            "that read {}; after `kseek index {topics} --on {field}`{decoding} such a search reads \
             almost nothing",
            words::size(bytes)
        ));
    }

    /// The text to append to "not found" if less than the whole topic was searched.
    fn describe_scope(&self, summary: &Summary) -> String {
        let flags = self.request.flags;
        let is_empty = summary.partitions().iter().all(|part| part.range().is_empty());
        let mut text =
            if is_empty { ": the range is empty".into() } else { self.request.describe_range() };
        let topics = summary.partitions().chunk_by(|a, b| a.topic() == b.topic()).map(|parts| {
            let numbers: Vec<_> = parts.iter().map(PartitionSummary::partition).collect();
            let noun = if numbers.len() == 1 { "partition" } else { "partitions" };
            format!("{noun} {} of {}", words::ranges(&numbers), parts[0].topic())
        });
        let all_partitions =
            self.search.topics().iter().map(|topic| topic.partitions().len()).sum();
        if flags.time.partitioner.is_some() {
            text += &format!(
                "; --partitioner chose {}, and the others were left out",
                words::list(topics)
            );
        } else if self.search.source().is_log_dir() {
            text += &format!("; searched {} in the log directory", words::list(topics));
        } else if summary.partitions().len() < all_partitions {
            text += &format!("; searched only {}", words::list(topics));
        }
        text
    }
}

/// Whether the record's value is searched as bytes that are not UTF-8 text. It is false for a value
/// that does not decode, since the scan reports that itself.
fn is_not_utf8(record: &Record, decoding: &Decoding) -> bool {
    let values = decoding.decoder(Side::Value);
    let mut scratch = Vec::new();
    let Ok(Some(value)) = values.decode(&record.view(), &mut scratch) else { return false };
    // A compressed value may be shown as it is stored, and still be searched as the JSON in it.
    value.error().is_none()
        && (str::from_utf8(value.bytes()).is_err() || value.bytes().contains(&0))
        && values.fields(&record.view()).is_err()
}

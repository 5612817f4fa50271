//! Notes what an answer may leave out. A doubt is a reason why an answer may lack records, and all
//! the doubts of one kind share one note.
//!
//! A note is a remark on stderr.

use std::collections::HashSet;
use std::ops::Range;

use kseek::{Doubt, DoubtKind, Summary};

use super::{DoubtId, Report};
use crate::text::words;

/// Remembers which doubts have been noted, since a scan under `--follow` reports them repeatedly.
#[derive(Default)]
pub(crate) struct DoubtNotes {
    noted: HashSet<DoubtId>,
}

impl DoubtNotes {
    /// Notes the doubts that are new.
    pub(crate) fn note(&mut self, report: &Report, doubts: impl Iterator<Item = Doubt>) {
        let mut rest: Vec<_> =
            doubts.filter(|doubt| self.noted.insert(DoubtId::of(doubt))).collect();
        while let Some(first) = rest.first().cloned() {
            let kind = first.kind();
            // A saved copy can lack records for several reasons, each with its own remedy.
            let is_alike = |doubt: &mut Doubt| {
                doubt.kind() == kind
                    && (kind != DoubtKind::Omitted || doubt.reason() == first.reason())
            };
            let alike: Vec<_> = rest.extract_if(.., is_alike).collect();
            // The command's final error describes one doubt, which needs no note of its own.
            let is_in_error = |doubt: &Doubt| report.doubt_in_error == Some(DoubtId::of(doubt));
            if !alike.iter().all(is_in_error) {
                report.note(&describe(kind, &alike));
            }
        }
    }

    /// Notes a finished scan's doubts, any unusable index, keyless records in a table, and clamped
    /// offsets.
    pub(crate) fn note_all(&mut self, report: &Report, summary: &Summary) {
        self.note(report, summary.doubts());
        if let Some(faults) = words::first_and_more(summary.index_faults()) {
            report.note(&format!(
                "part of the index was not used, which only costs time ({faults}); `kseek index` \
                 repairs it"
            ));
        }
        let skipped = summary.indexes_with_other_settings();
        let skipped = words::list_as(skipped, |(topic, name)| format!("{name} of {topic}"));
        if !skipped.is_empty() {
            report.note(&format!(
                "an index that decodes differently was skipped ({skipped}); run `kseek index --on` \
                 with this search's decoding flags, and with a schema file give both the same \
                 --schema-id"
            ));
        }
        if summary.null_keys() > 0 {
            let records = words::count(summary.null_keys(), "record has", "records have");
            let mut topics = Vec::from_iter(summary.partitions().iter().map(|it| it.topic()));
            topics.dedup();
            let topics = words::list(topics.into_iter().map(str::to_owned));
            report.note(&format!("{records} a null key, and cannot be in the table of {topics}"));
        }
        let clamped = summary.partitions().iter().filter(|part| part.is_clamped());
        let places =
            words::list(clamped.map(|part| {
                format!("{}-{} to {:?}", part.topic(), part.partition(), part.range())
            }));
        if !places.is_empty() {
            report.note(&format!("offsets outside the log were clamped ({places})"));
        }
    }
}

/// The text of the note for some doubts of one kind. There must be at least one.
fn describe(kind: DoubtKind, doubts: &[Doubt]) -> String {
    let places = |detail: fn(Range<i64>) -> String| {
        let place =
            |it: &Doubt| format!("{}-{} {}", it.topic(), it.partition(), detail(it.offsets()));
        words::list(doubts.iter().map(place))
    };
    let at = |offsets: Range<i64>| format!("at offset {}", offsets.start);
    let below = |offsets: Range<i64>| format!("below offset {}", offsets.end);
    match kind {
        DoubtKind::OpenTransaction => {
            let spans = doubts.iter().map(|it| it.offsets().end.abs_diff(it.offsets().start));
            let hidden = spans.fold(0, u64::saturating_add);
            format!(
                "{} hidden by an open transaction ({}); `kseek transactions {}` shows its producer, and \
                 --show-transactions reads past it",
                words::count(hidden, "newer offset is", "newer offsets are"),
                places(|offsets| format!("from offset {}", offsets.start)),
                doubts[0].topic(),
            )
        }
        DoubtKind::UntilCut => format!(
            "--lateness ended the scan after 1,000 later records in a row ({}); any match after \
             them is left out",
            places(at)
        ),
        DoubtKind::Overtaken => {
            format!("retention removed records before the scan reached them ({})", places(below))
        }
        DoubtKind::Unserved => format!(
            "the broker had nothing for the last offsets, as can happen after compaction ({})",
            places(|offsets| format!("at {offsets:?}"))
        ),
        DoubtKind::Unjudged => format!(
            "records that could not be tested were left out, and may match (the first: {}); {}",
            places(at),
            doubts[0].reason().unwrap_or_default()
        ),
        DoubtKind::Missing => format!(
            "older records are not in these files, as with tiered storage or a saved range ({})",
            places(below)
        ),
        DoubtKind::Continued => format!(
            "newer records are not in these files, as with one segment or a saved range ({})",
            places(|offsets| format!("from offset {}", offsets.start))
        ),
        DoubtKind::Omitted => format!(
            "the saved copy may lack records ({}); {}",
            places(|offsets| format!("at {offsets:?}")),
            doubts[0].reason().unwrap_or("its manifest says what it holds")
        ),
        DoubtKind::MissingPartition => {
            let of_topic = |it: &Doubt| {
                format!("number {} of {}", it.reason().unwrap_or_default(), it.topic())
            };
            format!(
                "some partitions are not in these files ({})",
                words::list(doubts.iter().map(of_topic))
            )
        }
        DoubtKind::Superseded => format!(
            "some keys were written again after the range, so their versions in it may have been compacted \
             away (the first: {})",
            places(|offsets| format!("at offset {}", offsets.end))
        ),
        DoubtKind::Outrun => format!(
            "the topic is written and compacted faster than it is read, so keys may be missing ({})",
            places(|offsets| format!("from offset {}", offsets.start))
        ),
        _ => words::list(doubts.iter().map(Doubt::to_string)),
    }
}

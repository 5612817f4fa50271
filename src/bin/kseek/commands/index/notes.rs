//! Says on stderr what an index may lack, what had to be rebuilt, and which fields were of no use.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use kseek::index::Indexed;
use kseek::search::IndexedTopic;

use crate::report::Report;
use crate::report::doubt_notes::DoubtNotes;
use crate::text::words;

/// The least time between two notes that one topic's index had to be rebuilt.
const FAULT_NOTE_INTERVAL: Duration = Duration::from_secs(600);

/// What has been said of one topic, so that its updates under `--follow` do not repeat it.
#[derive(Default)]
pub(super) struct TopicNotes {
    doubts: DoubtNotes,
    last_fault: Option<Instant>,
    /// The names of the indexes that have met records that do not decode.
    undecodable: HashSet<String>,
}

impl TopicNotes {
    /// Notes a build of all the topic's partitions.
    pub(super) fn note_build(&mut self, indexed: &IndexedTopic, report: &Report) {
        self.note_update(indexed, report);
        // Only a build that has read all that the index covers can say what no record has.
        let was_read_whole = |it: &Indexed| it.offsets().is_empty() || it.read() == it.offsets();
        let partitions = indexed.partitions();
        if partitions.iter().all(was_read_whole)
            && partitions.iter().any(|it| !it.read().is_empty())
        {
            for field in indexed.plan().fields() {
                if !field.has_met_field() && !field.has_met_undecodable() {
                    let (topic, name) = (indexed.name(), field.indexer().name());
                    report.note(&format!("no record of {topic} has text or a number at {name}"));
                }
            }
        }
    }

    pub(super) fn note_update(&mut self, indexed: &IndexedTopic, report: &Report) {
        self.doubts.note(report, indexed.doubts().iter().cloned());
        if let Some(faults) = words::first_and_more(indexed.faults())
            && self.last_fault.is_none_or(|last| last.elapsed() >= FAULT_NOTE_INTERVAL)
        {
            self.last_fault = Some(Instant::now());
            report.note(&format!("part of the index was built again ({faults})"));
        }
        let topic = indexed.name();
        for name in indexed.plan().names_with_undecodable() {
            if self.undecodable.insert(name.into()) {
                report.note(&format!(
                    "some records of {topic} do not decode, so every search by {name} reads them; \
                     give `kseek index` their format or schema"
                ));
            }
        }
    }
}

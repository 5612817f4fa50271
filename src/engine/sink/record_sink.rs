//! The sink that delivers records in order. A sink makes a scan's answer from the outputs of
//! *jobs*, each of which decodes and matches the bytes of one read. A *slot* is a partition's index
//! within the scan. A *pass* is one traversal of all partitions' ranges.
//!
//! The answer is a sequence of *sections*, each of which is one merge of partitions. A query for
//! several keys has a section for each key, and most other queries have only one. The current
//! section's matches go to a [`PartitionMerge`], and those of later sections wait in
//! [`PendingSections`]. The sections for which a pass collects matches are *open*. If memory runs
//! out, the last ones are *deferred* to another pass.
//!
//! Once the scan has met a gap left by the log cleaner, a key's latest record may have moved past
//! the end of the range. The sections that have delivered nothing are then *held*: none is merged
//! until the offsets that were added to the logs have been read too.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::MakeSink;
use super::formatter::Formatter;
use super::match_run::MatchRun;
use super::partition_merge::{Compare, PartitionMerge};
use super::pending_sections::PendingSections;
use super::record_collector::{RecordCollector, RecordMatches};
use super::sections::Sections;
use super::{
    BestMatchTimes, Collector, Delivery, ItemSink, JobOutput, Matcher, Pass, RemainingMatches,
    Sink, SinkDemand, SinkReport, SinkState,
};
use crate::engine::exchange::Slot;
use crate::engine::job::UnsureRecord;
use crate::engine::selection::Selection;
use crate::error::Result;
use crate::limits::KIB;
use crate::query::{Direction, Query, QueryRole};
use crate::record::{Page, Record};

/// A page ends once its records take this much memory.
const PAGE_BYTES: usize = 256 * KIB;
/// A caller may take a summary after each page, which takes a step for each partition. So with many
/// partitions, pages are larger.
const PAGE_BYTES_PER_PARTITION: usize = 2 * KIB;

/// Jobs start to format once this many records have been delivered. A short answer would otherwise
/// pay for the many records that are only read ahead. The model's logs are short.
const FORMAT_AFTER_RECORDS: u64 = if cfg!(any(test, fuzzing)) { 1 } else { 1000 };

/// A sink for the records that a consumer would see.
pub(crate) fn records() -> MakeSink<Record> {
    Box::new(|query, selection| Ok(Box::new(RecordSink::new(query, selection, false))))
}

/// A sink that also delivers transaction markers and aborted records, which a broker's time look-up
/// counts too.
pub(crate) fn records_and_markers() -> MakeSink<Record> {
    Box::new(|query, selection| Ok(Box::new(RecordSink::new(query, selection, true))))
}

/// Delivers the sections one after another.
struct RecordSink {
    query: Query,
    matcher: Arc<Matcher>,
    /// Whether to deliver transaction markers and aborted records too.
    with_markers: bool,
    /// Set if jobs may format their matches.
    formatter: Option<Formatter>,
    /// The length of the last page, which is the estimate for the next.
    page_length: usize,
    sections: Sections,
    /// The section that `merge` is working on. It is `None` while the sections are held, and when
    /// this pass has no more.
    section: Option<usize>,
    merge: PartitionMerge<MatchRun>,
    pending: PendingSections,
    /// By slot, the first record whose key could not be decoded. It might belong to any key, so
    /// every section has to be told of it.
    undecodable_keys: BTreeMap<Slot, UnsureRecord>,
    /// The bytes that `pending` may use before it defers sections to another pass.
    max_pending_bytes: usize,
    pass: Pass,
    /// Whether some partition has offsets for a [`Pass::CatchUp`].
    expects_catch_up: bool,
    /// Whether the open sections wait for such a pass.
    is_held: bool,
    /// Whether the current section has too many matches to be held.
    is_too_large: bool,
    /// Whether any match has arrived.
    has_matches: bool,
    /// Whether every section so far had all that the limits ask for. It is `None` until a section
    /// has ended.
    has_met_limits: Option<bool>,
    /// Whether a limit may leave out matches of a forward scan, or a catch-up pass has added
    /// matches. If the answer has several sections, one offset in each partition then cannot
    /// describe what the caller has received.
    is_scattered: bool,
}

impl RecordSink {
    fn new(query: &Query, selection: &Selection, with_markers: bool) -> Self {
        let sections = Sections::new(query, selection);
        let ranking = query.ranking.clone().map(|ranking| -> Compare<MatchRun> {
            Arc::new(move |a, b| ranking.0(a.record(), b.record()))
        });
        let merge = PartitionMerge::new(query, ranking, selection.len(), sections.count);
        let mut records = Self {
            query: query.clone(),
            matcher: Arc::new(Matcher::new(query)),
            with_markers,
            formatter: None,
            page_length: 0,
            pending: PendingSections::new(&sections, merge.limits),
            undecodable_keys: BTreeMap::new(),
            // Pending matches get 9/16 of the memory. The rest is for the reads and for the keys
            // themselves.
            max_pending_bytes: query.memory / 16 * 9,
            is_scattered: query.direction == Direction::Forward && query.has_limit(),
            sections,
            section: None,
            merge,
            pass: Pass::Fixed,
            expects_catch_up: false,
            is_held: false,
            is_too_large: false,
            has_matches: false,
            has_met_limits: None,
        };
        records.open_from(0);
        records
    }

    /// Starts a pass that collects matches for the sections from `first` on.
    fn open_from(&mut self, first: usize) {
        self.pending.open_from(first, &self.sections);
        self.next_section();
        self.narrow_matcher();
    }

    /// Starts the next section, or holds the sections if their matches may not be final.
    fn next_section(&mut self) {
        self.is_too_large = false;
        if self.needs_hold() && !self.pending.open.is_empty() {
            self.section = None;
            self.is_held = true;
            self.merge.begin_section([]);
        } else {
            self.start_section();
        }
    }

    /// Whether a match could turn out not to be its key's latest. With an upper bound, a partition
    /// may also have to be read further than the merge needs, to check for compacted versions.
    fn needs_hold(&self) -> bool {
        (self.expects_catch_up && self.query.seeks_latest())
            || (self.pass == Pass::Fixed && self.query.is_as_of_bound())
    }

    /// Moves the current section's matches back to `pending`, and holds the sections. The section
    /// must not have delivered anything.
    fn hold(&mut self) {
        let Some(section) = self.section.take() else { return };
        let Self { pending, sections, .. } = self;
        pending.reopen_previous(sections);
        self.merge.abandon_section(|slot, runs, unsure| {
            for unsure in unsure.into_iter().filter(|it| it.key_number != UnsureRecord::ANY_KEY) {
                pending.push_unsure(section, slot, unsure, sections);
            }
            for run in runs {
                pending.push(section, slot, run.record(), sections);
            }
        });
        self.is_held = true;
    }

    /// Whether a section that has delivered all its matches should also get those from added
    /// offsets. In a backward scan those would be out of order, so a key that already has a match
    /// gets no more.
    fn wants_more(&self) -> bool {
        self.expects_catch_up
            && !self.merge.is_full()
            && (self.query.keys.is_none() || self.merge.has_no_match())
    }

    /// Records the outcome of a finished section. Calling it again for the same section is
    /// harmless.
    fn end_section(&mut self, section: usize) {
        self.pending.versions.end_section(section);
        // With a limit per key in each partition, one match is enough for the limit to count as
        // met.
        let is_hit = self.query.limit_per_key_in_partition.is_some() && self.merge.taken() > 0;
        *self.has_met_limits.get_or_insert(true) &= self.merge.is_full() || is_hit;
    }

    /// Moves the first open section's matches from `pending` into the merge.
    fn start_section(&mut self) {
        self.is_held = false;
        self.section = self.pending.open.clone().next();
        self.merge.begin_section(
            self.section.into_iter().flat_map(|section| self.sections.members(section)),
        );
        // A summary names only one unjudged record in each partition.
        self.undecodable_keys.retain(|&slot, _| !self.merge.has_unjudged(slot));
        let mut undecodable_keys: Vec<_> =
            self.undecodable_keys.iter().map(|(&at, it)| (at, it.clone())).collect();
        self.pending.pop_first(&self.sections, |slot, entries, mut unsure| {
            if let Ok(at) = undecodable_keys.binary_search_by_key(&slot, |it| it.0) {
                let (_, undecodable) = undecodable_keys.remove(at);
                let ahead = unsure.partition_point(|it| {
                    self.query.direction.is_ahead(it.offset, undecodable.offset)
                });
                unsure.insert(ahead, undecodable);
            }
            let (topic, partition) = self.sections.selection.name(slot);
            let records = entries.iter().map(|it| Record::copy_of(topic, partition, &it.record));
            self.merge.accept(slot, records.map(MatchRun::Record), unsure.into_iter());
        });
        for (slot, undecodable) in undecodable_keys {
            self.merge.accept(slot, iter::empty(), iter::once(undecodable));
        }
    }

    /// Restricts the matcher to the keys of this pass, so that jobs do not copy the matches of
    /// deferred keys.
    fn narrow_matcher(&mut self) {
        if self.sections.count > 1 {
            let sections = self.section.unwrap_or(self.pending.open.start)..self.pending.open.end;
            self.matcher = Arc::new(self.matcher.for_keys(self.sections.keys(sections)));
        }
    }

    /// Passes the current section's matches and unsure records to the merge, and the others to
    /// `pending`.
    fn distribute(&mut self, slot: Slot, matches: RecordMatches, unsure: Vec<UnsureRecord>) {
        let Self { sections, pending, .. } = self;
        let mut current = Vec::new();
        let mut current_unsure = Vec::new();
        let mut unsure = unsure.into_iter().peekable();
        pending
            .prefetch(matches.key_numbers.iter().map(|&number| sections.section_of(number, slot)));
        let mut records = matches.with_key_numbers();
        loop {
            let next = records.next();
            let is_ahead = |it: &UnsureRecord| {
                next.is_none_or(|(record, _)| {
                    self.query.direction.is_ahead(it.offset, record.offset())
                })
            };
            while let Some(unsure) = unsure.next_if(is_ahead) {
                if unsure.key_number == UnsureRecord::ANY_KEY {
                    let known = self.undecodable_keys.entry(slot).or_insert_with(|| unsure.clone());
                    known.absorb(unsure.clone(), self.query.direction);
                    current_unsure.push(unsure);
                    continue;
                }
                match sections.section_of(unsure.key_number, slot) {
                    section if Some(section) == self.section => current_unsure.push(unsure),
                    section => pending.push_unsure(section, slot, unsure, sections),
                }
            }
            let Some((record, key_number)) = next else { break };
            match sections.section_of(key_number, slot) {
                section if Some(section) == self.section => current.push(record),
                section => pending.push(section, slot, record, sections),
            }
        }
        // The records are copied out of their shared blocks, so that a few of them do not keep
        // whole blocks alive.
        self.merge.accept(
            slot,
            current.into_iter().map(|record| MatchRun::Record(record.detached())),
            current_unsure.into_iter(),
        );
        if self.pending.memory_size() > self.max_pending_bytes {
            self.free_memory();
        }
    }

    /// Brings `pending` back within its memory limit.
    fn free_memory(&mut self) {
        // While the sections are held, one must stay open, or the pass would deliver nothing.
        let held_sections = usize::from(self.is_held);
        if self.pending.open.len() > held_sections || !self.is_held {
            self.pending.free_memory(self.max_pending_bytes, held_sections, &self.sections);
            self.narrow_matcher();
        }
        // If one key's history alone exceeds the memory, it has to be delivered as it arrives.
        let is_history = self.merge.limits.per_input > 1 && self.pass == Pass::Fixed;
        if self.is_held && is_history && self.pending.memory_size() > self.max_pending_bytes {
            self.start_section();
            self.is_too_large = true;
        }
    }

    /// Passes a job's matches, later versions and gaps to the check for versions lost to
    /// compaction.
    fn feed_superseded_check(&mut self, slot: Slot, matches: &RecordMatches, gaps: &[Range<i64>]) {
        let open = self.section.unwrap_or(self.pending.open.start)..self.pending.open.end;
        let sections = &self.sections;
        let in_section = |(key_number, offset)| {
            let section = sections.section_of(key_number, slot);
            (open.contains(&section) && sections.seeks(section, slot)).then_some((section, offset))
        };
        let found = matches.with_key_numbers().map(|(record, number)| (number, record.offset()));
        let later =
            matches.later_versions.iter().map(|version| (version.key_number, version.offset));
        // A gap among offsets that were added after the scan began cannot have held a version that
        // the scan lacks.
        let gaps = if self.pass == Pass::Fixed { gaps } else { &[] };
        self.pending.versions.accept(
            slot,
            found.filter_map(in_section),
            later.filter_map(in_section),
            gaps,
        );
    }

    /// Removes the next match. `deliver` is given the run that starts with it.
    #[inline]
    fn take_with<R>(&mut self, mut deliver: impl FnMut(&mut MatchRun) -> R) -> Option<R> {
        if self.sections.count == 1 {
            return self.merge.take(deliver);
        }
        while self.peek() == SinkState::Item {
            let delivered = self.merge.take(&mut deliver);
            if delivered.is_some() {
                // Start the next section now, so that `has_item` does not report a pause between
                // two keys.
                self.peek();
                return delivered;
            }
        }
        None
    }

    /// Whether jobs should start to format their matches. In a query about certain keys they never
    /// do, since its matches may be held in `pending`, ranked or shown as progress.
    fn should_format(&self) -> bool {
        let Query { keys, ranking, .. } = &self.query;
        let is_about_keys = keys.is_some() || ranking.is_some() || self.query.seeks_latest();
        !is_about_keys && self.sections.count == 1 && self.merge.taken() >= FORMAT_AFTER_RECORDS
    }

    /// The timestamp below which no record of this scope can still enter the answer, if that is
    /// known. A scope is a set of topics that are merged together.
    fn threshold(&mut self, scope: usize) -> Option<i64> {
        let is_current =
            self.section.is_some_and(|section| section % self.sections.scopes == scope);
        let (count, time) = if is_current { self.merge.threshold()? } else { (0, i64::MAX) };
        Some(time.min(self.pending.threshold(scope, self.merge.left() - count, &self.sections)?))
    }
}

impl Sink for RecordSink {
    fn matcher_and_collector(&self, _: Slot) -> (Arc<Matcher>, Box<dyn Collector>) {
        let collector: Box<dyn Collector> = match &self.formatter {
            Some(formatter) => formatter.collector(self.query.direction),
            None => Box::new(RecordCollector::new(self.sections.count > 1, self.with_markers)),
        };
        (self.matcher.clone(), collector)
    }

    fn accept(&mut self, slot: Slot, _: Range<i64>, mut output: JobOutput) -> Result<()> {
        let mut matches: RecordMatches = output.take().unwrap_or_default();
        let has_matches = !(matches.records.is_empty() && matches.formatted.is_empty());
        self.has_matches |= has_matches;
        self.is_scattered |= self.pass == Pass::CatchUp && has_matches;
        if self.query.direction == Direction::Backward {
            matches.records.reverse();
            matches.formatted.reverse();
            matches.key_numbers.reverse();
            output.unsure.reverse();
        }
        if self.query.is_as_of_bound() {
            self.feed_superseded_check(slot, &matches, &output.gaps);
        }
        if self.sections.count == 1 && !self.is_held {
            let runs = matches.records.into_iter().map(MatchRun::Record).chain(matches.formatted);
            self.merge.accept(slot, runs, output.unsure.into_iter());
        } else {
            self.distribute(slot, matches, output.unsure);
        }
        Ok(())
    }

    fn expect_catch_up(&mut self) {
        self.expects_catch_up = true;
        let has_begun = self.merge.taken() > 0 || self.merge.is_full() || self.is_too_large;
        if !self.is_held && !has_begun && self.needs_hold() {
            self.hold();
        }
    }

    fn skip_deleted(&mut self, slot: Slot) -> bool {
        // Unless the query tolerates deleted records, skipping must leave no hole in the answer.
        if self.query.role == QueryRole::IfStillThere {
            true
        } else if self.sections.count == 1 {
            self.merge.restart(slot)
        } else {
            !self.has_matches
        }
    }

    fn is_merge(&self) -> bool {
        true
    }

    fn has_met_limits(&self) -> bool {
        self.has_met_limits == Some(true)
    }

    fn set_remaining(&mut self, slot: Slot, remaining: RemainingMatches) -> Result<()> {
        self.merge.set_remaining(slot, remaining);
        Ok(())
    }

    fn peek(&mut self) -> SinkState {
        while let Some(section) = self.section {
            match self.merge.peek() {
                SinkState::End if self.wants_more() && self.sections.count == 1 => {
                    return SinkState::Pass(Pass::CatchUp);
                }
                SinkState::End if self.wants_more() => self.hold(),
                SinkState::End => {
                    self.end_section(section);
                    if self.sections.count == 1 || self.merge.is_limit_met() {
                        return SinkState::End;
                    }
                    self.next_section();
                }
                next => return next,
            }
        }
        if self.is_held {
            return SinkState::Pass(Pass::CatchUp);
        }
        let has_deferred = self.pending.open.end < self.sections.count;
        if has_deferred { SinkState::Pass(Pass::Fixed) } else { SinkState::End }
    }

    #[inline]
    fn has_item(&self) -> bool {
        self.merge.has_item()
    }

    fn begin_pass(&mut self, pass: Pass) -> Result<()> {
        self.pass = pass;
        self.merge.begin_pass(pass);
        let has_more = std::mem::take(&mut self.expects_catch_up);
        match pass {
            Pass::Fixed => self.open_from(self.pending.open.end),
            // No partition has offsets left to add, so the held matches are final.
            Pass::CatchUp if self.is_held && !has_more => self.start_section(),
            Pass::CatchUp if self.is_held && self.query.direction == Direction::Backward => {
                self.pending.expect_newer();
            }
            Pass::CatchUp | Pass::Live => {}
        }
        Ok(())
    }

    fn add_partition(&mut self) {
        self.merge.add_partition();
    }

    fn report(&self, slot: Slot) -> SinkReport {
        let mut report = self.merge.report(slot);
        report.superseded = self.pending.versions.superseded(slot);
        if self.sections.count > 1 {
            report.is_satisfied = false;
            let has_ended = self.section.is_none()
                && !self.is_held
                && self.pending.open.end == self.sections.count;
            let is_whole = has_ended || self.query.direction == Direction::Backward;
            report.delivered =
                if is_whole && !self.is_scattered { Delivery::Fixed } else { Delivery::Scattered };
        }
        report
    }

    fn items_per_top_up(&self) -> usize {
        self.merge.items_per_top_up()
    }

    fn thresholds(&mut self) -> Vec<Option<i64>> {
        if !self.merge.is_by_latest_time() || self.pass == Pass::CatchUp {
            return Vec::new();
        }
        let by_scope: Vec<_> =
            (0..self.sections.scopes).map(|scope| self.threshold(scope)).collect();
        let of_slot = |slot| {
            if self.pending.versions.is_unresolved(slot) {
                None
            } else {
                by_scope[self.sections.scope_of(slot)]
            }
        };
        (0..self.sections.selection.len()).map(of_slot).collect()
    }

    fn best(&self) -> Option<&Record> {
        self.query.keys.as_ref()?;
        self.merge.best().map(|(run, _)| run.record())
    }

    #[cfg(any(test, fuzzing))]
    fn pending_memory(&self) -> usize {
        self.pending.memory_size()
    }
}

impl ItemSink<Record> for RecordSink {
    #[inline]
    fn take(&mut self) -> Option<Record> {
        self.take_with(|run| run.record().clone())
    }

    fn take_page(&mut self, formatter: &Formatter) -> Option<Page> {
        if self.formatter.is_none() && self.should_format() {
            self.formatter = Some(formatter.clone());
        }
        if self.peek() != SinkState::Item {
            return None;
        }
        let mut page = Page::with_capacity(self.page_length);
        let mut memory = 0;
        let for_partitions = PAGE_BYTES_PER_PARTITION * self.sections.selection.len();
        let max_memory = PAGE_BYTES.max(for_partitions.min(self.query.memory / 16));
        while memory < max_memory
            && let Some(size) = self.take_with(|run| run.add_first_to(&mut page))
        {
            memory += size;
        }
        self.page_length = page.len();
        (page.len() > 0).then_some(page)
    }
}

impl SinkDemand for RecordSink {
    fn wants(&self, slot: Slot, threshold: Option<i64>) -> bool {
        self.merge.wants(slot, threshold)
            || (!self.merge.is_limit_met() && self.pending.wants(slot, &self.sections))
    }

    fn wants_key(&self, slot: Slot, key_number: usize) -> bool {
        // A single section can be resumed from a checkpoint, in which skipped offsets would count
        // as delivered. So nothing may be skipped.
        if self.sections.count == 1 {
            return true;
        }
        match self.sections.section_of(key_number, slot) {
            section if self.section == Some(section) => self.merge.wants(slot, None),
            section => self.pending.wants_section(section, slot),
        }
    }

    fn waiting_memory(&self, slot: Slot) -> usize {
        self.merge.waiting_memory(slot)
    }

    fn best_match_times(&self) -> Option<BestMatchTimes> {
        let times = self.merge.best_match_times()?;
        let least_time = if self.sections.count == 1 { times.least_time } else { None };
        Some(BestMatchTimes { least_time, ..times })
    }

    fn partition_limit(&self) -> Option<u64> {
        self.merge.partition_limit()
    }
}

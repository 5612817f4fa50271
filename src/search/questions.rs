//! An open search, with a method for each thing that the command can do with records.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::answer::Answer;
use super::counts::{self, GroupCounts};
use super::decoding::Decoding;
use super::differences::Differences;
use super::error::{Error, Result};
use super::keys::{KeyFile, KeyList, OrderField};
use super::lookup::KeyLookup;
use super::matches::Matches;
use super::neighbours::{Centre, Neighbours};
use super::repeat::{Repeat, ends_of};
use super::runner::QueryRunner;
use super::topic_ids::TopicIds;
use super::topic_pattern::TopicPattern;
use super::topic_source::TopicSource;
use super::{saving, tail, wait};
use crate::aggregate::Profile;
use crate::blocking::Topic;
use crate::decode::Field;
use crate::group::Group;
use crate::query::{CancelFlag, Direction, Query};
use crate::record::Record;
use crate::save::Saved;
use crate::summary::Summary;

/// Some topics, with the range, decoders and filters to read them by. [`Search::builder`] makes
/// one.
///
/// | Command | Method |
/// |---|---|
/// | `get` | [`get`](Self::get), [`get_with_file`](Self::get_with_file) |
/// | `read`, `grep`, `table` | [`read`](Self::read) |
/// | `tail` | [`tail`](Self::tail) |
/// | `--follow` | [`follow`](Self::follow), [`follow_after`](Self::follow_after) |
/// | `--count`, `--count-by` | [`count`](Self::count), [`count_by`](Self::count_by) |
/// | `-C`, `--around` | [`context`](Self::context), [`around`](Self::around) |
/// | `--checkpoint` | [`export`](Self::export) |
/// | `stats` | [`stats`](Self::stats) |
/// | `describe` | [`describe`](Self::describe) |
/// | `--arrow`, `--parquet` | `arrow`, with the feature of that name |
/// | `diff` | [`diff`](Self::diff) |
/// | `save` | [`save`](Self::save) |
///
/// A search with a partitioner needs a key to hash. Every method that reads matches, except the
/// look-ups, then fails without a [key filter](super::SearchBuilder::key).
#[derive(Clone, Debug)]
pub struct Search {
    pub(super) runner: Arc<QueryRunner>,
    /// The topic, list or glob as it was typed.
    pub(super) topic_pattern: String,
    pub(super) groups: Vec<Group>,
    pub(super) order_field: Option<OrderField>,
    pub(super) tail_memory: usize,
    pub(super) wait: Option<Duration>,
}

impl Search {
    /// Finds the latest record of each key in each topic. Write keys as they are shown after
    /// decoding, such as `42` for an int64 key.
    ///
    /// A limit in the search's query asks for that many records of each key.
    ///
    /// # Errors
    ///
    /// If there is no key, a key does not fit the keys' encoding, or the query's limit is 0.
    pub fn get(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<KeyLookup> {
        self.look_up(KeyList::new(&Vec::from_iter(keys), None, self.decoding())?)
    }

    /// Like [`get`](Self::get), for keys that may each be written in several ways, such as `"42"` or
    /// `42`. It yields the records of every spelling. A key is absent, and is
    /// [waited](super::SearchBuilder::wait) for, only while none of its spellings has a record.
    ///
    /// # Errors
    ///
    /// As for `get`, and if a key has no spelling.
    pub fn get_any_of<S: AsRef<[u8]>>(
        &self,
        keys: impl IntoIterator<Item = impl AsRef<[S]>>,
    ) -> Result<KeyLookup> {
        self.look_up(KeyList::of_spellings(keys, self.decoding())?)
    }

    /// Like [`get`](Self::get), for `keys` and then the keys in a file.
    ///
    /// A line that is not found as it is spelt is also tried without padding, quotes and the like.
    ///
    /// # Errors
    ///
    /// As for `get`, and if the file has no keys, too many lines, or no such column.
    pub fn get_with_file(
        &self,
        keys: impl IntoIterator<Item = impl AsRef<[u8]>>,
        file: KeyFile,
    ) -> Result<KeyLookup> {
        self.look_up(KeyList::new(&Vec::from_iter(keys), Some(file), self.decoding())?)
    }

    fn look_up(&self, keys: KeyList) -> Result<KeyLookup> {
        KeyLookup::start(&self.runner, keys, self.order_field.as_ref(), self.wait)
    }

    /// Yields the matching records in the direction of the search's query.
    ///
    /// # Errors
    ///
    /// If the search has a partitioner and no key, or fails while it
    /// [waits](super::SearchBuilder::wait).
    pub fn read(&self) -> Result<Matches> {
        let query = self.read_query()?;
        Ok(match self.runner.repeat.get() {
            Some(repeat) => Matches::repeated(&self.runner, query, repeat),
            None => Matches::new(&self.runner, query),
        })
    }

    /// The query for [`read`](Self::read), once any wait for a first match is over.
    pub(super) fn read_query(&self) -> Result<Query> {
        let query = self.runner.scan_query(self.runner.query.direction)?;
        match self.wait {
            Some(limit) => wait::for_match(&self.runner, query, limit),
            None => Ok(query),
        }
    }

    /// Returns the last matching records, oldest first: as many as the query's limit, or else ten.
    ///
    /// # Errors
    ///
    /// If the scan fails, or the records exceed the [memory](super::SearchBuilder::tail_memory).
    pub fn tail(&self) -> Result<Answer<Vec<Record>>> {
        tail::last_records(&self.runner, self.tail_memory)
    }

    /// Yields the matching records oldest first, and then new ones as they arrive.
    ///
    /// Such a scan may never end, so its range is checked before it starts. The [`Answer`] has the
    /// summary and the certainty of that check.
    ///
    /// # Errors
    ///
    /// If the check fails.
    pub fn follow(&self) -> Result<Answer<Matches>> {
        let query = self.runner.scan_query(Direction::Forward)?;
        let check = self.runner.scan_all(query.clone().limit(0), |_| Ok(()))?;
        Ok(check.map(|()| Matches::new(&self.runner, query.follow())))
    }

    /// Yields the matching records that come after an earlier answer, such as a
    /// [`tail`](Self::tail), with no gap and no repeat. The query's limit does not apply.
    ///
    /// # Errors
    ///
    /// If the summary has no [checkpoint](Summary::checkpoint).
    pub fn follow_after(&self, earlier: &Summary) -> Result<Matches> {
        let mut query = self.runner.scan_query(Direction::Forward)?;
        query.limit = None;
        query.limit_per_partition = None;
        Ok(Matches::new(&self.runner, query.follow().resume(&earlier.checkpoint()?)))
    }

    /// Counts the matching records.
    ///
    /// # Errors
    ///
    /// If the scan fails.
    pub fn count(&self) -> Result<Answer<u64>> {
        counts::count(&self.runner)
    }

    /// Counts the matching records by the values of some fields, largest count first. `top` keeps
    /// only that many groups. With a time bucket and no `top`, groups are in the order of their
    /// values.
    ///
    /// # Errors
    ///
    /// If the scan fails, or a temporary file cannot be used.
    pub fn count_by(&self, fields: &[Field], top: Option<usize>) -> Result<Answer<GroupCounts>> {
        counts::count_by(&self.runner, fields, top)
    }

    /// Measures the matching records: their keys, sizes, times and spread over partitions.
    ///
    /// # Errors
    ///
    /// If the scan fails, or the query has a limit.
    pub fn stats(&self) -> Result<Answer<Profile>> {
        let count_of =
            |topic: &Topic| Some((topic.name().into(), self.partition_count(topic.name())?));
        let counts: HashMap<String, _> = self.topics().iter().filter_map(count_of).collect();
        let reducer = Profile::reducer(move |topic| counts.get(topic).copied());
        let query = self.runner.scan_query(Direction::Forward)?;
        let mut profile = Profile::new();
        let mut has_matches = false;
        let mut answer = self.runner.fold_all(query, reducer, |part| {
            profile.add(part);
            has_matches = true;
            Ok(())
        })?;
        if !has_matches {
            self.runner.check_empty_answer(&mut answer);
        }
        Ok(answer.map(|()| profile))
    }

    /// The number of partitions that [`stats`](Self::stats) hashes a topic's keys to, when it looks
    /// for the producer's partitioner. A log directory does not record the number, so the
    /// partitions that it holds are taken to be all, and the result is `None` if their numbers have
    /// a gap.
    pub fn partition_count(&self, topic: &str) -> Option<NonZeroU32> {
        let partitions = self.topics().iter().find(|it| it.name() == topic)?.partitions();
        let count = partitions.len();
        if partitions.eq(0..count as i32) { NonZeroU32::new(count as u32) } else { None }
    }

    /// Reads all of `matches`, which come from [`read`](Self::read) or [`get`](Self::get). Then
    /// yields each with up to `before` and `after` records of its partition, matching or not.
    ///
    /// # Errors
    ///
    /// If finding the matches fails, or they exceed the query's [memory](crate::Query::memory).
    pub fn context(
        &self,
        matches: impl IntoIterator<Item = Result<Record>>,
        before: u64,
        after: u64,
    ) -> Result<Neighbours> {
        Neighbours::of_matches(&self.runner, matches.into_iter(), before, after)
    }

    /// Yields the records at these partitions and offsets of each topic, each with up to `before`
    /// and `after` matching records of its partition.
    ///
    /// # Errors
    ///
    /// If the search has a partitioner and no key.
    pub fn around(&self, offsets: &[(i32, i64)], before: u64, after: u64) -> Result<Neighbours> {
        let mut centres = Vec::new();
        for topic in self.topics() {
            for &(partition, offset) in offsets {
                centres.push(Centre { topic: topic.name().into(), partition, offset });
            }
        }
        Neighbours::of_offsets(&self.runner, centres, before, after)
    }

    /// Like [`around`](Self::around), for one offset in every partition that the search reads.
    ///
    /// # Errors
    ///
    /// As for `around`.
    pub fn around_offset(&self, offset: i64, before: u64, after: u64) -> Result<Neighbours> {
        let mut centres = Vec::new();
        for topic in self.topics() {
            let selected = self.runner.query.partitions_of(topic.name()).cloned();
            for partition in selected.unwrap_or_else(|| topic.partitions().collect()) {
                centres.push(Centre { topic: topic.name().into(), partition, offset });
            }
        }
        Neighbours::of_offsets(&self.runner, centres, before, after)
    }

    /// Like [`around`](Self::around), for a [group's](TopicSource::group) committed offset in every
    /// partition that the search reads. Where it has none, the log's start is used.
    ///
    /// # Errors
    ///
    /// As for `around`.
    pub fn around_group(&self, group: &Group, before: u64, after: u64) -> Result<Neighbours> {
        let mut centres = Vec::new();
        for position in group.positions() {
            let partition = position.partition();
            let selected = self.runner.query.partitions_of(position.topic());
            if selected.is_none_or(|selected| selected.contains(&partition)) {
                let start = position.bounds().map_or(0, |bounds| bounds.start());
                let offset = position.committed().unwrap_or(start);
                centres.push(Centre { topic: position.topic().into(), partition, offset });
            }
        }
        Neighbours::of_offsets(&self.runner, centres, before, after)
    }

    /// Compares this search's matching records with those of `other`. Keys and values are compared
    /// decoded if both searches decode them in the same way.
    ///
    /// # Errors
    ///
    /// If either search is of a list or a glob.
    pub fn diff(&self, other: &Self) -> Result<Differences> {
        let query = |side: &Self, opposite: &Self| {
            if TopicPattern::names_several(&side.topic_pattern) {
                return Err(Error::new(format!("'{}' is not one topic", side.topic_pattern))
                    .with_hint("compare them one pair at a time"));
            }
            let decoders = side.decoding().for_comparison(opposite.decoding());
            Ok(side.runner.scan_query(Direction::Forward)?.compare_decoded(&decoders))
        };
        let diff =
            self.topics()[0].diff(query(self, other)?, &other.topics()[0], query(other, self)?);
        Ok(Differences::new(diff, [self.runner.clone(), other.runner.clone()]))
    }

    /// Saves the matching records in a directory, as [`Topic::save`] does, with the registry's
    /// schemas that they name. Each step of the iterator saves one topic. A search of that
    /// directory uses those schemas by itself.
    pub fn save(&self, directory: &Path) -> impl Iterator<Item = Result<Answer<Saved>>> {
        self.topics().iter().map(move |topic| saving::save(&self.runner, topic, directory))
    }

    /// Fixes the end of each partition where it is now, so that every later read, count,
    /// description and Arrow stream of this search has the same records. Returns the ranges. A
    /// second call changes nothing, and look-ups of keys are not affected.
    ///
    /// No key is missed in a topic that is being compacted. If the cleaner may have removed a
    /// record from the ranges, a read also gives the records that were written since, as its
    /// summary then shows. A [table](super::SearchBuilder::table) is collected by its first read,
    /// and kept in memory or in a temporary file until the search is dropped.
    ///
    /// A [`snapshot`](Self::snapshot) gives another process the same records.
    ///
    /// # Errors
    ///
    /// If the source cannot say where the partitions end.
    pub fn fix_ends(&self) -> Result<Summary> {
        let mut query = self.runner.scan_query(Direction::Forward)?;
        query.is_table = false;
        let topic_ids = TopicIds::of(self.topics())?;
        let summary = self.runner.scan_all(query.limit(0), |_| Ok(()))?.summary;
        self.runner.repeat.get_or_init(|| Repeat { topic_ids, ..Repeat::at(ends_of(&summary)) });
        Ok(summary)
    }

    /// A handle to the same search, whose reads [stop](Query::cancel_on) once this flag is set.
    /// [`count`](Self::count) and the other calls that read a whole range then stop within 50 ms.
    /// Both handles have the same [fixed ends](Self::fix_ends).
    #[must_use]
    pub fn cancel_on(&self, flag: Arc<AtomicBool>) -> Self {
        let mut search = self.clone();
        Arc::make_mut(&mut search.runner).query.cancel_flag = CancelFlag(Some(flag));
        search
    }

    /// The cluster or log directories that are searched.
    pub fn source(&self) -> &TopicSource {
        &self.runner.source
    }

    /// The topics that are searched, sorted by name. There is at least one.
    pub fn topics(&self) -> &[Topic] {
        &self.runner.topics
    }

    /// The decoders with which to show the records.
    pub fn decoding(&self) -> &Decoding {
        &self.runner.decoding
    }

    /// The consumer groups at whose committed offsets the range starts or ends.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The latest few records of each topic, whatever the search's offsets, times and filters. A
    /// front end can use them to explain why nothing was found. `summary` is that of the answer,
    /// and there are none if all its ranges are empty. The first call reads from the source unless
    /// the search already has, and gives fewer records if that fails.
    pub fn recent_records(&self, summary: &Summary) -> &[Record] {
        self.runner.sampler.newest(summary)
    }
}

//! One partition's matches in a merge.

use std::collections::VecDeque;
use std::sync::Arc;

use super::RemainingMatches;
use crate::engine::job::Unsure;
use crate::query::Direction;

/// What can be merged.
pub(super) trait Match: Send + Sync {
    fn offset(&self) -> i64;

    /// The timestamp as it sorts.
    fn time(&self) -> i64;

    /// The memory that holding it costs, in bytes.
    fn memory_size(&self) -> usize;
}

/// A match, and all that merging it takes. The match itself has long left the cache by then.
pub(super) struct Waiting<T> {
    pub(super) time: i64,
    memory_size: usize,
    pub(super) item: T,
}

pub(super) struct Lane<T> {
    /// In scan order.
    pub(super) waiting: VecDeque<Waiting<T>>,
    pub(super) memory_size: usize,
    /// How many matches have entered in this turn, and the least of their timestamps.
    pub(super) accepted: u64,
    pub(super) least_time: i64,
    /// Each after so many matches of this turn.
    unsure: VecDeque<(u64, Unsure)>,
    pub(super) is_queued: bool,

    // These outlast a turn.
    pub(super) remaining: RemainingMatches,
    /// How many matches the caller has been given.
    pub(super) given: u64,
    /// The offset of the first match that a limit kept from the caller.
    first_dropped: Option<i64>,
    /// The first unsure record that the answer has come to.
    pub(super) unjudged: Option<(i64, Arc<str>)>,
}

impl<T: Match> Lane<T> {
    pub(super) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            memory_size: 0,
            accepted: 0,
            least_time: i64::MAX,
            unsure: VecDeque::new(),
            is_queued: false,
            remaining: RemainingMatches::Unknown,
            given: 0,
            first_dropped: None,
            unjudged: None,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, item: T) {
        self.accepted += 1;
        let (time, memory_size) = (item.time(), item.memory_size());
        self.memory_size += memory_size;
        self.least_time = self.least_time.min(time);
        self.waiting.push_back(Waiting { time, memory_size, item });
    }

    pub(super) fn push_unsure(&mut self, unsure: Unsure, direction: Direction) {
        match self.unsure.back_mut() {
            _ if self.unjudged.is_some() => {}
            Some((after, last)) if *after == self.accepted => last.absorb(unsure, direction),
            _ => self.unsure.push_back((self.accepted, unsure)),
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<T> {
        if self.next_unsure().is_some() {
            self.reach_unsure();
        }
        let Waiting { memory_size, item, .. } = self.waiting.pop_front()?;
        self.memory_size -= memory_size;
        Some(item)
    }

    /// The unsure records that would be next in this lane, had they passed.
    #[inline]
    pub(super) fn next_unsure(&self) -> Option<&Unsure> {
        let (after, unsure) = self.unsure.front()?;
        (*after == self.accepted - self.waiting.len() as u64).then_some(unsure)
    }

    /// One is all that a summary names, so the others go.
    #[cold]
    pub(super) fn reach_unsure(&mut self) {
        self.unjudged = self.unsure.drain(..).next().map(|(_, it)| (it.offset, it.reason));
    }

    pub(super) fn drop_match(&mut self, offset: i64) {
        self.first_dropped = Some(self.first_dropped.map_or(offset, |first| first.min(offset)));
    }

    /// Going forward, the first offset that has entered and that the caller knows nothing of.
    pub(super) fn first_undelivered(&self, is_next_unsure_reported: bool) -> Option<i64> {
        let unsure = self.unsure.get(is_next_unsure_reported.into()).map(|it| it.1.offset);
        [self.waiting.front().map(|it| it.item.offset()), self.first_dropped, unsure]
            .into_iter()
            .flatten()
            .min()
    }

    /// Takes out all that waits.
    pub(super) fn drain(&mut self) -> (Vec<T>, Vec<Unsure>) {
        let matches = self.waiting.drain(..).map(|waiting| waiting.item).collect();
        (matches, self.unsure.drain(..).map(|(_, unsure)| unsure).collect())
    }

    pub(super) fn is_used(&self) -> bool {
        self.accepted > 0 || !self.unsure.is_empty()
    }

    pub(super) fn end_turn(&mut self) {
        self.waiting.clear();
        self.unsure.clear();
        (self.memory_size, self.accepted, self.least_time) = (0, 0, i64::MAX);
    }
}

/// The least timestamp among the first `count` matches of a backward merge of these lanes.
///
/// A match cannot leave before those ahead of it in its lane, so the merge sorts matches by the
/// least timestamp up to and including their own.
pub(super) fn least_time_of_first(
    count: u64,
    lanes: impl Iterator<Item = impl ExactSizeIterator<Item = i64>> + Clone,
) -> Option<i64> {
    let count = usize::try_from(count).ok()?;
    let Some(last) = count.checked_sub(1) else { return Some(i64::MAX) };
    if lanes.clone().map(|times| times.len()).sum::<usize>() < count {
        return None;
    }
    let ranks = lanes.flat_map(|times| {
        times.take(count).scan(i64::MAX, |least, time| {
            *least = time.min(*least);
            Some(*least)
        })
    });
    match last {
        0 => ranks.max(),
        _ => Some(*ranks.collect::<Vec<_>>().select_nth_unstable_by(last, |a, b| b.cmp(a)).1),
    }
}

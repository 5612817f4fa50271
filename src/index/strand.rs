//! One index of one partition, while it is built: new runs are added, and runs are merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::iter;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chain::Chain;
use super::collect::Collected;
use super::folder;
use super::header::{Header, Identity, Replica, Volume};
use super::indexer::Terms;
use super::run::{Run, body_bytes, entry};
use crate::engine::skip_index::{CheckResult, PartitionRange};
use crate::error::{Error, ErrorKind, Result};

/// In the middle of a build, runs are merged only once there are this many.
const MAX_RUNS: usize = 16;

/// The first run is written again once retention has taken one in this many of its offsets.
const DEAD_SHARE: i64 = 8;

pub(super) struct Strand {
    directory: Arc<Path>,
    pub(super) chain: Chain,
    /// Every file that was there or has been written. Those outside the chain go at the end.
    files: Vec<PathBuf>,
    /// The run in the making, and its entries.
    next: Header,
    entries: Vec<u64>,
    /// Where the records that can be read start.
    log_start: i64,
    /// Retention has taken those below. Others may be in remote storage, and not in these files.
    true_start: i64,
}

impl Strand {
    /// Reads all the blocks of the runs that are there, so that a damaged one is built again.
    pub(super) fn open(
        directory: Arc<Path>,
        identity: Identity,
        files: &[(Range<i64>, PathBuf)],
        faults: &mut Vec<Error>,
    ) -> Self {
        let chain = Chain::read(&identity, files, faults, Run::verify);
        let next = Header::empty(identity);
        let files = files.iter().map(|(_, path)| path.clone()).collect();
        Self { directory, chain, files, next, entries: Vec::new(), log_start: 0, true_start: 0 }
    }

    /// Keeps the runs if they are of this log and reach down to its start. Says where to go on.
    pub(super) fn place(
        &mut self,
        placed: &PartitionRange<'_>,
        check_result: CheckResult,
        faults: &mut Vec<Error>,
    ) -> i64 {
        (self.log_start, self.true_start) = (placed.bounds.start, placed.bounds.true_start);
        self.next.replica = Replica::of(placed.bounds);
        let is_whole = self.chain.offsets().is_some_and(|it| it.start <= self.log_start);
        let holds = self.chain.holds(placed, check_result, faults) && is_whole;
        self.chain.runs.retain(|run| holds && run.offsets.end > self.true_start);
        self.begin_run();
        self.next.offsets.start
    }

    /// Takes in the next batches, which may start below where this index ends.
    pub(super) fn push(&mut self, collected: &Collected, terms: &Terms) -> Result<()> {
        let start = self.next.offsets.end;
        if collected.offsets.end <= start {
            return Ok(());
        }
        let distance = |base: i64, offset: i64| u32::try_from(offset - base).ok();
        if distance(self.next.base, collected.offsets.end).is_none() {
            self.flush()?;
        }
        let entries = terms.entries.iter().filter(|&&(_, offset)| offset >= start);
        if self.entries.is_empty() {
            self.next.base = entries.clone().map(|it| it.1).min().unwrap_or(start);
        }
        for &(hash, offset) in entries {
            let too_wide =
                || Error::new(ErrorKind::Unsupported, "one read spans over 2^32 offsets");
            self.entries.push(entry(hash, distance(self.next.base, offset).ok_or_else(too_wide)?));
        }
        self.next.volume.add(collected.volume);
        self.next.volume.has_gaps |= collected.offsets.start > start;
        (self.next.offsets.end, self.next.last) = (collected.offsets.end, Some(collected.last));
        Ok(())
    }

    /// The memory that the entries in hand take.
    pub(super) fn memory_size(&self) -> usize {
        size_of_val(&self.entries[..])
    }

    /// Publishes the entries in hand.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.next.offsets.is_empty() {
            return Ok(());
        }
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_unstable();
        entries.dedup();
        let run = self.publish(self.next.clone(), entries.into_iter().map(Ok))?;
        self.chain.runs.push(run);
        self.begin_run();
        if self.chain.runs.len() >= MAX_RUNS { self.merge_newest() } else { Ok(()) }
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.flush()?;
        self.merge_newest()?;
        if let Some(Range { start, end }) = self.chain.runs.first().map(|run| run.offsets.clone())
            && self.true_start - start > (end - start) / DEAD_SHARE
        {
            self.merge(0..1)?;
        }
        // An empty run keeps an empty partition's index, and its settings, on record.
        let empty =
            self.chain.runs.is_empty().then(|| self.publish(self.next.clone(), iter::empty()));
        let kept = empty.transpose()?.into_iter().chain(self.chain.runs.iter().cloned());
        let kept: Vec<_> = kept.map(|run| folder::path_of(&self.directory, &run)).collect();
        self.files
            .drain(..)
            .filter(|it| !kept.contains(it))
            .try_for_each(|it| folder::remove_file(&it))
    }

    /// The size of its runs.
    pub(super) fn bytes(&self) -> u64 {
        self.chain.runs.iter().map(|run| run.encode().len() as u64 + body_bytes(run.entries)).sum()
    }

    fn begin_run(&mut self) {
        let before = self.chain.runs.last();
        let start = before.map_or(self.log_start, |run| run.offsets.end);
        (self.next.offsets, self.next.base) = (start..start, start);
        (self.next.previous, self.next.last) = (before.and_then(|run| run.last), None);
        self.next.volume = Volume::default();
    }

    fn publish(
        &mut self,
        header: Header,
        entries: impl Iterator<Item = Result<u64>>,
    ) -> Result<Header> {
        let header = Run::publish(&self.directory, header, entries)?;
        self.files.push(folder::path_of(&self.directory, &header));
        Ok(header)
    }

    /// Leaves each run over twice the size of all later ones, so that there are few, and a small
    /// update rewrites little.
    fn merge_newest(&mut self) -> Result<()> {
        let runs = &self.chain.runs;
        let (end, mut later) = (runs.last().map_or(0, |run| run.offsets.end), 0);
        let joins = |run: &&Header| {
            let is_small = later == 0 || run.entries <= 2 * later;
            later += run.entries.max(1);
            is_small && end - run.base <= u32::MAX.into()
        };
        match runs.iter().rev().take_while(joins).count() {
            0 | 1 => Ok(()),
            count => self.merge(runs.len() - count..runs.len()),
        }
    }

    /// Makes some runs one, without the entries that retention has taken.
    fn merge(&mut self, places: Range<usize>) -> Result<()> {
        let headers = &self.chain.runs[places.clone()];
        let open = |header: &Header| Run::open(&folder::path_of(&self.directory, header)).ok()?;
        let runs = headers.iter().map(|it| open(it).filter(|run| run.header == *it));
        // Another build has been here, and its runs will do as well.
        let Some(runs) = runs.collect::<Option<Vec<_>>>() else { return Ok(()) };

        let (first, last) = (&headers[0], &headers[headers.len() - 1]);
        let start = first.offsets.start.max(self.true_start);
        let header = Header {
            offsets: start..last.offsets.end,
            base: first.base.max(start),
            previous: first.previous.filter(|_| start == first.offsets.start),
            last: last.last,
            volume: Chain { runs: headers.to_vec() }.volume(),
            ..self.next.clone()
        };
        let merged = self.publish(header.clone(), merged(runs, header.base))?;
        self.chain.runs.splice(places, [merged]);
        Ok(())
    }
}

/// The entries of these runs from the offset `base` on, ascending, as distances from that.
fn merged(runs: Vec<Run>, base: i64) -> impl Iterator<Item = Result<u64>> {
    let cursor = move |mut run: Run| {
        let entries = (0..run.header.entries).filter_map(move |position| {
            let found = run.entry(position).and_then(|found| {
                let distance = u32::try_from(run.offset(position)? - base).ok();
                Ok(distance.map(|distance| entry((found >> 32) as u32, distance)))
            });
            found.transpose()
        });
        entries.fuse()
    };
    let mut cursors: Vec<_> = runs.into_iter().map(cursor).collect();
    let (mut heads, mut started) = (BinaryHeap::new(), 0);
    let mut next = move || {
        for (at, cursor) in cursors.iter_mut().enumerate().skip(started) {
            heads.extend(cursor.next().transpose()?.map(|entry| Reverse((entry, at))));
            started += 1;
        }
        let Some(mut head) = heads.peek_mut() else { return Ok(None) };
        let Reverse((least, at)) = *head;
        match cursors[at].next().transpose()? {
            Some(entry) => *head = Reverse((entry, at)),
            None => _ = PeekMut::pop(head),
        }
        Ok(Some(least))
    };
    iter::from_fn(move || next().transpose())
}

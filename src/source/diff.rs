//! The scans that compare two topics.

use std::fmt;
use std::sync::Arc;

use super::run::{Run, Runner, block_on};
use super::topic::Topic;
use crate::aggregate::Difference;
use crate::aggregate::diff::{Balance, Digests, Places, Surplus};
use crate::engine::MakeSink;
use crate::engine::sink::{self, Reducer};
use crate::error::{Error, ErrorKind, Result};
use crate::query::{Filter, Query};
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::Summary;

/// The [differences](Difference) between two topics. What comes before an error is a correct start
/// of the answer, and nothing follows it.
#[must_use = "it reads nothing until it is polled"]
pub struct Diff {
    sides: [Side; 2],
    /// Once the sides have been compared, the surplus that is still to be fetched, the next last.
    surplus: Option<Vec<(usize, Surplus)>>,
    fetch: Option<Fetch>,
}

struct Side {
    topic: Topic,
    query: Query,
    monitor: Monitor,
    /// Two blocking sources cannot wait for each other, so each waits for itself.
    runner: Option<Arc<dyn Runner>>,
    summary: Summary,
    records: u64,
}

struct Fetch {
    side: usize,
    run: Run<Record>,
    surplus: Arc<Surplus>,
    left: u64,
}

impl Topic {
    /// The records that this query finds here and the other does not find there, and the reverse.
    /// The two may be of different clusters. Each query is as for a [fold](Self::fold).
    ///
    /// This topic's bounds are fixed first, and the other's once this has been read.
    pub fn diff(&self, query: Query, other: &Self, other_query: Query) -> Diff {
        let side = |(topic, query): (&Self, Query)| {
            let (topic, monitor) = (topic.clone(), topic.host.monitor.child());
            Side { topic, query, monitor, runner: None, summary: Summary::default(), records: 0 }
        };
        Diff { sides: [(self, query), (other, other_query)].map(side), surplus: None, fetch: None }
    }
}

impl Diff {
    /// The next difference, or `None` once all have been given. If the future is dropped before
    /// the first has come, the next call starts the comparison again.
    ///
    /// # Errors
    ///
    /// If a query is invalid, if either topic cannot be read, or if retention or compaction
    /// removes a record that matters before it has been given.
    pub async fn try_next(&mut self) -> Result<Option<Difference>> {
        self.advance().await.inspect_err(|_| (self.surplus, self.fetch) = (Some(Vec::new()), None))
    }

    /// What was compared on each side. They are whole once the first item has come.
    pub fn summaries(&self) -> [Summary; 2] {
        self.sides.each_ref().map(|side| side.summary.clone())
    }

    /// How many records each side has there.
    pub fn records(&self) -> [u64; 2] {
        self.sides.each_ref().map(|side| side.records)
    }

    /// Handles on each side's cost and progress, for any thread.
    pub fn monitors(&self) -> [Monitor; 2] {
        self.sides.each_ref().map(|side| side.monitor.clone())
    }

    pub(crate) fn blocking(mut self, runners: [Arc<dyn Runner>; 2]) -> Self {
        self.sides.iter_mut().zip(runners).for_each(|(side, runner)| side.runner = Some(runner));
        self
    }

    async fn advance(&mut self) -> Result<Option<Difference>> {
        if self.surplus.is_none() {
            let all = self.compare().await?.into_iter().enumerate().rev();
            self.surplus = Some(all.filter(|(_, surplus)| surplus.len() > 0).collect());
        }
        loop {
            let Some(Fetch { side, run, surplus, left }) = &mut self.fetch else {
                let Some((side, surplus)) = self.surplus.as_mut().and_then(Vec::pop) else {
                    return Ok(None);
                };
                self.fetch = Some(self.sides[side].fetch(side, surplus));
                continue;
            };
            match self.sides[*side].next(run).await? {
                Some(record) => {
                    *left = left.saturating_sub(1);
                    let is_repeat = surplus.is_repeat(record.partition(), record.offset());
                    return Ok(Some(Difference { record, is_in_first: *side == 0, is_repeat }));
                }
                None if *left > 0 => return Err(changed()),
                None => self.fetch = None,
            }
        }
    }

    async fn compare(&mut self) -> Result<[Surplus; 2]> {
        let mut balance = Balance::new();
        let every_record = balance.reducer(false);
        for (side, adds) in self.sides.iter_mut().zip([true, false]) {
            if side.query.follow {
                return Err(Error::new(ErrorKind::InvalidQuery, "a comparison cannot follow"));
            }
            let mut records = 0;
            let enter = |digests: Digests| {
                balance.enter(&digests, adds);
                records += digests.all.len() as u64;
                Ok(())
            };
            side.summary = side.fold(side.query.clone(), &every_record, enter).await?;
            side.records = records;
        }
        if balance.is_even() {
            return Ok(Default::default());
        }

        let suspects = balance.reducer(true);
        let mut places = self.sides.each_ref().map(|side| Places::new(side.query.memory / 8));
        for ((side, places), adds) in self.sides.iter().zip(&mut places).zip([false, true]) {
            let enter = |digests: Digests| {
                balance.enter(&digests, adds);
                places.add(digests.all)
            };
            side.fold(side.same_range(), &suspects, enter).await?;
        }
        // The second pass has taken back what the first put in, if it met the same records.
        if balance.is_even() { Places::compare(places) } else { Err(changed()) }
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Diff").field(&self.sides[0].topic).field(&self.sides[1].topic).finish()
    }
}

impl Side {
    async fn fold(
        &self,
        query: Query,
        reducer: &Reducer<Digests>,
        mut take: impl FnMut(Digests) -> Result<()>,
    ) -> Result<Summary> {
        let mut run = self.run(query, sink::fold(reducer.clone()));
        while let Some(found) = self.next(&mut run).await? {
            take(sink::accumulator(found))?;
        }
        Ok(run.summary())
    }

    /// The query, held to the offsets that it covered the first time.
    fn same_range(&self) -> Query {
        let ranges = self.summary.partitions.iter().map(|part| (part.partition, part.range()));
        self.query.clone().within(ranges)
    }

    fn fetch(&self, side: usize, surplus: Surplus) -> Fetch {
        let (left, surplus) = (surplus.len(), Arc::new(surplus));
        let wanted = surplus.clone();
        let is_surplus =
            Filter::judge(move |it| Ok(wanted.contains(it.partition, it.offset).into()));
        let mut query = Query::tuned_as(&self.query);
        (query.isolation, query.shows_transactions) =
            (self.query.isolation, self.query.shows_transactions);
        let run = self.run(query.within(surplus.ranges()).filter(is_surplus), sink::records());
        Fetch { side, run, surplus, left }
    }

    fn run<T: 'static>(&self, query: Query, sink: MakeSink<T>) -> Run<T> {
        Run::further(
            &self.topic.host,
            self.topic.description.name.clone(),
            query,
            sink,
            &self.monitor,
        )
    }

    async fn next<T: 'static>(&self, run: &mut Run<T>) -> Result<Option<T>> {
        match &self.runner {
            Some(runner) if !run.is_ready() => block_on(&**runner, run.try_next()),
            _ => run.try_next().await,
        }
    }
}

fn changed() -> Error {
    let message = "retention or compaction removed records during the comparison; try again, or \
                   compare a later range";
    Error::new(ErrorKind::LogChanged, message)
}

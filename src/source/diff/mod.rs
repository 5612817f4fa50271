//! The scans that compare two topics.

mod side;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use side::Side;

use super::raw_scan::{Executor, RawScan};
use super::topic::Topic;
use crate::aggregate::Difference;
use crate::aggregate::diff::{Balance, Digester, Surplus, Unmatched};
use crate::error::{Error, ErrorKind, Result};
use crate::query::Query;
use crate::record::Record;
use crate::stats::Monitor;
use crate::summary::{Strictness, Summary};
use crate::system::sleep;

const DEFAULT_MAX_LAG: Duration = Duration::from_secs(10);

/// The pauses between two looks at what the sides have gained.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The [differences](Difference) between two topics. What comes before an error is a correct start
/// of the answer, and nothing follows it.
#[must_use = "it reads nothing until it is polled"]
pub struct Diff {
    sides: [Side; 2],
    max_lag: Duration,
    ignored_headers: Vec<Box<[u8]>>,
    /// Whether a difference does not decode, and so may mean the same as one on the other side.
    has_undecoded: bool,
    has_surplus_on_both_sides: bool,
    /// Whether a side has grown during the comparison.
    is_live: bool,
    /// Once the sides have been compared, the surplus that is still to be fetched, the next last.
    surplus: Option<Vec<(usize, Surplus)>>,
    fetch: Option<Fetch>,
    /// How many of the differences so far are pending, and how many are not.
    pending: u64,
    confirmed: u64,
    has_ended: bool,
}

struct Fetch {
    side: usize,
    run: RawScan<Record>,
    surplus: Arc<Surplus>,
    digester: Digester,
}

impl Topic {
    /// The records that this query finds here and the other does not find there, and the reverse.
    /// The two may be of different clusters. Each query is as for a [fold](Self::fold).
    ///
    /// This topic's bounds are fixed first, and the other's once this has been read. A record is
    /// no difference if the other side gains it meanwhile, or [soon after](Diff::max_lag), nor if
    /// its own side loses it to retention or the cleaner.
    pub fn diff(&self, query: Query, other: &Self, other_query: Query) -> Diff {
        Diff {
            sides: [Side::new(self, query), Side::new(other, other_query)],
            max_lag: DEFAULT_MAX_LAG,
            ignored_headers: Vec::new(),
            has_undecoded: false,
            has_surplus_on_both_sides: false,
            is_live: false,
            surplus: None,
            fetch: None,
            pending: 0,
            confirmed: 0,
            has_ended: false,
        }
    }
}

impl Diff {
    /// How long to wait for a mirror that is not catching up. The default is 10 seconds.
    ///
    /// There is a wait only if there are differences, and a side is on a cluster or is seen to grow.
    pub fn max_lag(self, max_lag: Duration) -> Self {
        Self { max_lag, ..self }
    }

    /// Leaves the headers of this name out of the comparison, such as one that a mirror adds.
    pub fn ignore_header(mut self, name: impl AsRef<[u8]>) -> Self {
        self.ignored_headers.push(name.as_ref().into());
        self
    }

    /// The next difference, or `None` once all have been given. If the future is dropped before
    /// the first has come, the next call starts the comparison again.
    ///
    /// # Errors
    ///
    /// If a query is invalid, or either topic cannot be read. After the last difference, as for
    /// [`check`](Self::check).
    pub async fn try_next(&mut self) -> Result<Option<Difference>> {
        if self.has_ended {
            return Ok(None);
        }
        let next = self.advance().await;
        self.has_ended = !matches!(next, Ok(Some(_)));
        match next {
            Ok(None) => self.check().map(|()| None),
            next => next,
        }
    }

    /// Whether the differences so far settle that the topics are the same, or that they are not.
    /// This is for a caller that stops before the last.
    ///
    /// # Errors
    ///
    /// Of kind [`Incomplete`](ErrorKind::Incomplete), unless the queries are
    /// [lenient](Query::lenient): if a side is in [doubt](crate::Doubt), if a table has left out
    /// records with no key, if a difference does not decode, or if every difference is [pending](Difference::is_pending).
    pub fn check(&self) -> Result<()> {
        let incomplete = |cause: &str| {
            Error::new(ErrorKind::Incomplete, format!("the answer is incomplete: {cause}"))
        };
        for side in self.sides.iter().filter(|side| side.strictness != Strictness::Lenient) {
            side.summary.check(side.strictness)?;
            if side.summary.null_keys() > 0 {
                let error = incomplete("records with a null key were not compared");
                return Err(error.at_topic(side.topic.name()));
            }
            if self.has_undecoded {
                return Err(incomplete("some differences do not decode, and may mean the same"));
            }
            if self.pending > 0 && self.confirmed == 0 {
                let cause = "one side is behind the other, and no record is shown to be lost";
                return Err(incomplete(cause));
            }
        }
        Ok(())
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

    pub(crate) fn blocking(mut self, executors: [Arc<dyn Executor>; 2]) -> Self {
        self.sides
            .iter_mut()
            .zip(executors)
            .for_each(|(side, executor)| side.executor = Some(executor));
        self
    }

    async fn advance(&mut self) -> Result<Option<Difference>> {
        if self.surplus.is_none() {
            let all = self.compare().await?.into_iter().enumerate().rev();
            let surplus: Vec<_> = all.filter(|(_, surplus)| !surplus.is_empty()).collect();
            self.has_surplus_on_both_sides = surplus.len() == self.sides.len();
            self.surplus = Some(surplus);
        }
        loop {
            let Some(Fetch { side, run, surplus, digester }) = &mut self.fetch else {
                let Some((side, surplus)) = self.surplus.as_mut().and_then(Vec::pop) else {
                    return Ok(None);
                };
                let surplus = Arc::new(surplus);
                let run = self.sides[side].fetch(&surplus)?;
                let digester = self.digesters()[side].clone();
                self.fetch = Some(Fetch { side, run, surplus, digester });
                continue;
            };
            let Some(record) = self.sides[*side].next(run).await? else {
                self.fetch = None;
                continue;
            };
            let is_repeat = surplus.is_repeat(record.partition(), record.offset());
            let is_pending = self.is_live && surplus.is_last(record.partition(), record.offset());
            if self.has_surplus_on_both_sides && !self.has_undecoded {
                self.has_undecoded = digester.fails_to_decode(&record.view());
            }
            self.pending += u64::from(is_pending);
            self.confirmed += u64::from(!is_pending);
            return Ok(Some(Difference { record, is_in_first: *side == 0, is_repeat, is_pending }));
        }
    }

    fn digesters(&self) -> [Digester; 2] {
        Digester::pair(self.sides.each_ref().map(|side| &side.query), &self.ignored_headers)
    }

    async fn compare(&mut self) -> Result<[Surplus; 2]> {
        if self.sides.iter().any(|side| side.query.follow) {
            return Err(Error::new(ErrorKind::InvalidQuery, "a comparison cannot follow"));
        }
        let is_by_key = self.sides.iter().all(|side| side.query.is_table);
        let mut balance = Balance::new(self.digesters(), is_by_key);
        for (at, side) in self.sides.iter_mut().enumerate() {
            side.enter(at, &mut balance).await?;
        }
        if balance.is_even() {
            return Ok(Default::default());
        }

        let memory = self.sides.each_ref().map(|side| side.query.memory / 16);
        let mut unmatched = Unmatched::new(memory, is_by_key);
        for (at, side) in self.sides.iter().enumerate() {
            side.fold_again(balance.digesting_uneven(at), |it| unmatched.add(at, it)).await?;
        }
        self.confirm(&balance, &mut unmatched).await?;
        unmatched.into_surplus()
    }

    /// Matches the records with what the sides gain, for as long as that gets anywhere.
    async fn confirm(&mut self, balance: &Balance, unmatched: &mut Unmatched) -> Result<()> {
        let may_lag = self.sides.iter().any(Side::may_grow);
        let mut last_progress = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            for (at, side) in self.sides.iter_mut().enumerate() {
                self.is_live |= side.read_added(at, balance, unmatched).await?;
            }
            let round = unmatched.match_up()?;
            if round.has_progress {
                last_progress = Instant::now();
            }
            let patience = self.max_lag.saturating_sub(last_progress.elapsed());
            if !round.has_unmatched || !(self.is_live || may_lag) || patience.is_zero() {
                return Ok(());
            }
            self.sides[0].wait(sleep(pause.min(patience))).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Diff").field(&self.sides[0].topic).field(&self.sides[1].topic).finish()
    }
}

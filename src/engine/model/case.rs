//! What must hold for any query on any logs.

use super::generate::{Dice, Trouble};
use super::oracle::{check_summary, has_gaps};
use super::{Broker, Found, Log, Run, oracle};
use crate::doubt::DoubtKind;
use crate::error::{Error, ErrorKind};
use crate::query::{Direction, Filter, Isolation, Query, Verdict};

pub(super) struct Case<'a, 'd> {
    pub(super) logs: &'a [Log],
    pub(super) query: Query,
    pub(super) dice: &'a mut Dice<'d>,
    pub(super) seed: u64,
}

impl Case<'_, '_> {
    /// The answer is the oracle's, or a start of it and an error that has a cause.
    pub(super) fn answer(mut self) {
        let (mut broker, may_be_corrupt) = self.faulty_broker();
        let (run, expected) = (broker.run(self.showing()), oracle(self.logs, &self.query));
        assert!(expected.starts_with(&run.found), "{}", self.describe(&run));
        self.check_end(&run, expected.len(), may_be_corrupt);
    }

    /// Each match is folded exactly once, and each partition's in order.
    pub(super) fn fold(mut self) {
        self.query.partitioner = None;
        self.query = unlimited(&self.query);
        let (mut broker, may_be_corrupt) = self.faulty_broker();
        let mut run = broker.fold(self.query.clone());
        let mut expected = oracle(self.logs, &self.query);
        expected.sort();
        run.found.sort_by_key(|&(topic, partition, _)| (topic, partition));
        for log in self.logs {
            let is_start = within(log, &expected).starts_with(within(log, &run.found));
            assert!(is_start, "{}", self.describe(&run));
        }
        self.check_end(&run, expected.len(), may_be_corrupt);
    }

    /// However a forward scan stops, its checkpoint gives the rest, with no gap and no repeat.
    pub(super) fn resume(mut self) {
        (self.query.direction, self.query.partitioner) = (Direction::Forward, None);
        let (mut broker, _) = self.faulty_broker();
        broker.patience = [1, 2, 10, 100, usize::MAX][self.dice.below(5)];
        let mut whole = unlimited(&self.query);
        whole.max_bytes = None;
        let first = match self.dice.one_in(3) {
            true => broker.fold(unlimited(&self.query)),
            false => broker.run(self.query.clone()),
        };
        let Ok(checkpoint) = first.summary.checkpoint() else {
            let has_turns = self.query.keys.as_ref().is_some_and(|keys| keys.len() != 1)
                || self.query.limit_per_key.is_some();
            let is_unplaced = first.summary.partitions().iter().any(|it| it.range() == (0..0));
            return assert!(has_turns || is_unplaced, "{}", self.describe(&first));
        };
        let checkpoint = checkpoint.to_string().parse().unwrap();
        let rest = self.broker().run(whole.clone().resume(&checkpoint));
        let (mut found, mut expected) =
            ([&first.found[..], &rest.found].concat(), oracle(self.logs, &whole));
        found.sort();
        expected.sort();
        assert!(found == expected, "{checkpoint}{:?}, {}", rest.error, self.describe(&first));
    }

    /// Whether a filter's doubt or failure counts depends on the answer, and never on the reads.
    pub(super) fn trouble(mut self) {
        self.query.max_bytes = None;
        let (trouble, query) = (Trouble::new(self.dice), self.query.clone().lenient());
        let with = |verdict| query.clone().filter(trouble.filter(verdict));
        let [least, most] =
            [Verdict::Fail, Verdict::Pass].map(|it| oracle(self.logs, &with(Some(it))));

        let unsure = with(Some(Verdict::Unsure("unreadable".into())));
        let run = self.broker().run(unsure.clone());
        let case = format!("{trouble:?}, {}", self.describe(&run));
        assert!(run.error.is_none() && run.found == least, "{case}");
        let has_doubt = run.summary.doubts().any(|doubt| doubt.kind() == DoubtKind::Unjudged);
        assert!(has_doubt || least == most, "{case}");
        let tuned = unsure.fetch_size(1 << 20).memory(usize::MAX);
        let summaries = [Broker::new(self.logs.to_vec()).run(tuned).summary, run.summary];
        let [tuned, own] = summaries.map(|mut summary| {
            // What lies past an end is searched only in partitions where a read has met a gap.
            if query.end_of("orders", 0).is_some()
                || query.partitions_with_own_range("orders").count() > 0
                || query.cut_time().is_some()
            {
                summary.partitions.iter_mut().for_each(|part| part.superseded = None);
            }
            summary
        });
        assert_eq!(tuned, own, "{case}");

        let run = self.broker().run(with(None));
        let case = format!("{trouble:?}, {}", self.describe(&run));
        assert!(least.starts_with(&run.found) && most.starts_with(&run.found), "{case}");
        match run.error {
            Some(error) => assert_eq!(error.kind(), ErrorKind::Filter, "{case}"),
            None => assert!(run.found == least && least == most, "{case}"),
        }
    }

    /// A table holds what a look-up of each key would give, as far as that passes the filters.
    #[cfg(feature = "aggregate")]
    pub(super) fn table(mut self) {
        let query = &mut self.query;
        (query.keys, query.partitioner, query.ranking) = (None, None, None);
        (query.limit_per_key, query.limit_per_key_in_partition) = (None, None);
        (query.direction, query.is_table) = (Direction::Forward, true);
        if self.dice.one_in(3) { self.fold() } else { self.answer() }
    }

    /// The query, made to fail on a record that misstates its transaction.
    fn showing(&mut self) -> Query {
        let (mut query, logs) = (self.query.clone(), self.logs.to_vec());
        if self.dice.one_in(2) {
            return query;
        }
        query.shows_transactions = query.isolation == Isolation::ReadUncommitted;
        query.filter(Filter::judge(move |record| {
            let is_its =
                |log: &&Log| (log.topic, log.partition) == (record.topic, record.partition);
            let truth = logs.iter().find(is_its).and_then(|it| it.transaction_at(record.offset));
            assert_eq!(record.transaction(), truth, "{record:?}");
            Ok(Verdict::Pass)
        }))
    }

    fn broker(&mut self) -> Broker {
        Broker::new(self.logs.to_vec()).with_whims(self.dice.below(1 << 16) as u64)
    }

    /// Also says whether it may serve damage.
    fn faulty_broker(&mut self) -> (Broker, bool) {
        let mut broker = self.broker();
        let is_damaged = self.dice.one_in(4) && broker.damage(self.dice);
        broker.flips_left = if self.dice.one_in(4) { self.dice.below(4) } else { 0 };
        let may_be_corrupt = is_damaged || broker.flips_left > 0;
        (broker, may_be_corrupt)
    }

    fn check_end(&self, run: &Run, expected: usize, may_be_corrupt: bool) {
        let is_superseded = |error: &&Error| {
            error.doubt() == Some(DoubtKind::Superseded) && self.logs.iter().any(has_gaps)
        };
        let error = run.error.as_ref().filter(|error| !is_superseded(error));
        let is_right = match error.map(Error::kind) {
            None => {
                check_summary(self.logs, &self.query, &run.summary);
                run.found.len() == expected
            }
            Some(ErrorKind::Limit) => self.query.max_bytes.is_some(),
            Some(kind) => kind == ErrorKind::Corrupt && may_be_corrupt,
        };
        assert!(is_right, "{}", self.describe(run));
    }

    fn describe(&self, run: &Run) -> String {
        format!("seed {}, {:?}, {:?}", self.seed, run.error, self.query)
    }
}

/// The same matches, forward and all of them.
fn unlimited(query: &Query) -> Query {
    let mut query = query.clone();
    (query.direction, query.ranking) = (Direction::Forward, None);
    (query.limit, query.limit_per_partition) = (None, None);
    (query.limit_per_key, query.limit_per_key_in_partition) = (None, None);
    query
}

/// The part of a sorted list that is from one log.
fn within<'a>(log: &Log, found: &'a [Found]) -> &'a [Found] {
    let below = |partition| found.partition_point(|it| (it.0, it.1) < (log.topic, partition));
    &found[below(log.partition)..below(log.partition + 1)]
}

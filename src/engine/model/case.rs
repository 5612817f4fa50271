//! The properties that must hold for any query on any logs. Each method of [`TestCase`] checks one,
//! and panics if it does not hold.

use super::choices::Choices;
use super::generate::UnreadableOffsets;
use super::oracle::{check_summary, has_gaps};
use super::{ModelBroker, ModelLog, RecordId, ScanOutcome, oracle};
use crate::doubt::DoubtKind;
use crate::error::{Error, ErrorKind};
use crate::query::{Direction, Filter, Isolation, Query, Verdict};

/// One query on one set of logs.
pub(super) struct TestCase<'a, 'd> {
    pub(super) logs: &'a [ModelLog],
    pub(super) query: Query,
    pub(super) choices: &'a mut Choices<'d>,
    /// Printed on failure, so that the case can be reproduced.
    pub(super) seed: u64,
}

impl TestCase<'_, '_> {
    /// The answer equals that of the oracle, the reference implementation. Or it is a prefix of the
    /// oracle's, followed by an error that damage or a limit explains.
    pub(super) fn answer(mut self) {
        let (mut broker, may_be_corrupt) = self.faulty_broker();
        let run = broker.run(self.query_checking_transactions());
        let expected = oracle(self.logs, &self.query);
        assert!(expected.starts_with(&run.found), "{}", self.describe(&run));
        self.check_end(&run, expected.len(), may_be_corrupt);
    }

    /// A fold sees each match exactly once, and each partition's matches in order.
    pub(super) fn fold(mut self) {
        self.query.partitioner = None;
        self.query = unlimited(&self.query);
        let (mut broker, may_be_corrupt) = self.faulty_broker();
        let mut run = broker.fold(self.query.clone());
        let mut expected = oracle(self.logs, &self.query);
        expected.sort();
        run.found.sort_by_key(|&(topic, partition, _)| (topic, partition));
        for log in self.logs {
            let is_prefix = within(log, &expected).starts_with(within(log, &run.found));
            assert!(is_prefix, "{}", self.describe(&run));
        }
        self.check_end(&run, expected.len(), may_be_corrupt);
    }

    /// However a forward scan stops, resuming from its checkpoint gives the remaining matches, with
    /// none missing or repeated.
    pub(super) fn resume(mut self) {
        self.query.direction = Direction::Forward;
        self.query.partitioner = None;
        let (mut broker, _) = self.faulty_broker();
        broker.stop_after = [1, 2, 10, 100, usize::MAX][self.choices.below(5)];
        let mut whole = unlimited(&self.query);
        whole.max_bytes = None;
        let first = if self.choices.one_in(3) {
            broker.fold(unlimited(&self.query))
        } else {
            broker.run(self.query.clone())
        };
        let Ok(checkpoint) = first.summary.checkpoint() else {
            let has_sections = self.query.keys.as_ref().is_some_and(|keys| keys.len() != 1)
                || self.query.limit_per_key.is_some();
            let is_unresolved = first.summary.partitions().iter().any(|it| it.range() == (0..0));
            return assert!(has_sections || is_unresolved, "{}", self.describe(&first));
        };
        let checkpoint = checkpoint.to_string().parse().unwrap();
        let rest = self.broker().run(whole.clone().resume(&checkpoint));
        let mut found = [&first.found[..], &rest.found].concat();
        let mut expected = oracle(self.logs, &whole);
        found.sort();
        expected.sort();
        assert!(found == expected, "{checkpoint}{:?}, {}", rest.error, self.describe(&first));
    }

    /// A filter may fail on a record, or be unsure of it, which raises a *doubt*: a warning that
    /// the answer may lack the record. Whether either is reported depends only on the answer, and
    /// never on the sizes or order of reads.
    pub(super) fn unreadable_records(mut self) {
        self.query.max_bytes = None;
        let unreadable = UnreadableOffsets::new(self.choices);
        let query = self.query.clone().lenient();
        let with = |verdict| query.clone().filter(unreadable.filter(verdict));
        // The answers if every unreadable record is rejected, and if every one is accepted.
        let [least, most] =
            [Verdict::Fail, Verdict::Pass].map(|it| oracle(self.logs, &with(Some(it))));

        let unsure = with(Some(Verdict::Unsure("unreadable".into())));
        let run = self.broker().run(unsure.clone());
        let case = format!("{unreadable:?}, {}", self.describe(&run));
        assert!(run.error.is_none() && run.found == least, "{case}");
        let has_doubt = run.summary.doubts().any(|doubt| doubt.kind() == DoubtKind::Unjudged);
        assert!(has_doubt || least == most, "{case}");
        let tuned = unsure.fetch_size(1 << 20).memory(usize::MAX);
        let summaries = [ModelBroker::new(self.logs.to_vec()).run(tuned).summary, run.summary];
        let [tuned, own] = summaries.map(|mut summary| {
            // Offsets past the query's end are searched only in partitions where a read has met a
            // gap left by compaction, so this doubt does depend on the reads.
            if query.end_of("orders", 0).is_some()
                || query.partitions_with_own_range("orders").count() > 0
                || query.cut_time().is_some()
            {
                for part in &mut summary.partitions {
                    part.superseded = None;
                }
            }
            summary
        });
        assert_eq!(tuned, own, "{case}");

        let run = self.broker().run(with(None));
        let case = format!("{unreadable:?}, {}", self.describe(&run));
        assert!(least.starts_with(&run.found) && most.starts_with(&run.found), "{case}");
        match run.error {
            Some(error) => assert_eq!(error.kind(), ErrorKind::Filter, "{case}"),
            None => assert!(run.found == least && least == most, "{case}"),
        }
    }

    /// A table holds each key's latest record, if that passes the filters.
    pub(super) fn table(mut self) {
        let query = &mut self.query;
        query.keys = None;
        query.partitioner = None;
        query.ranking = None;
        query.limit_per_key = None;
        query.limit_per_key_in_partition = None;
        query.direction = Direction::Forward;
        query.is_table = true;
        if self.choices.one_in(3) { self.fold() } else { self.answer() }
    }

    /// Returns the query. Half of the time it gets a filter that panics if a record has the wrong
    /// transaction state.
    fn query_checking_transactions(&mut self) -> Query {
        let mut query = self.query.clone();
        let logs = self.logs.to_vec();
        if self.choices.one_in(2) {
            return query;
        }
        query.shows_transactions = query.isolation == Isolation::ReadUncommitted;
        query.filter(Filter::judge(move |record| {
            let holds_record =
                |log: &&ModelLog| (log.topic, log.partition) == (record.topic, record.partition);
            let truth =
                logs.iter().find(holds_record).and_then(|it| it.transaction_at(record.offset));
            assert_eq!(record.transaction(), truth, "{record:?}");
            Ok(Verdict::Pass)
        }))
    }

    fn broker(&mut self) -> ModelBroker {
        ModelBroker::new(self.logs.to_vec())
            .with_random_behaviour(self.choices.below(1 << 16) as u64)
    }

    /// A broker that sometimes has a damaged batch or flips bits in its replies. The bool is true
    /// if the broker may do either.
    fn faulty_broker(&mut self) -> (ModelBroker, bool) {
        let mut broker = self.broker();
        let is_damaged = self.choices.one_in(4) && broker.damage(self.choices);
        broker.flips_left = if self.choices.one_in(4) { self.choices.below(4) } else { 0 };
        let may_be_corrupt = is_damaged || broker.flips_left > 0;
        (broker, may_be_corrupt)
    }

    /// Checks how a scan ended: with all `expected` records and a correct summary, or with an error
    /// that has a cause.
    fn check_end(&self, run: &ScanOutcome, expected: usize, may_be_corrupt: bool) {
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

    fn describe(&self, run: &ScanOutcome) -> String {
        format!("seed {}, {:?}, {:?}", self.seed, run.error, self.query)
    }
}

/// A forward query for all of the same matches, without limits.
fn unlimited(query: &Query) -> Query {
    let mut query = query.clone();
    query.direction = Direction::Forward;
    query.ranking = None;
    query.limit = None;
    query.limit_per_partition = None;
    query.limit_per_key = None;
    query.limit_per_key_in_partition = None;
    query
}

/// The records of a sorted list that come from `log`.
fn within<'a>(log: &ModelLog, found: &'a [RecordId]) -> &'a [RecordId] {
    let below = |partition| found.partition_point(|it| (it.0, it.1) < (log.topic, partition));
    &found[below(log.partition)..below(log.partition + 1)]
}

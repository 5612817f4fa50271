//! Checks that no key or record is lost when a producer, the log cleaner and retention act between
//! any two requests of a scan.

use std::collections::{BTreeMap, BTreeSet};

use super::activity::{KEYS, LogActivity, PartitionOffset, key_name, records};
use super::choices::Choices;
use super::{ModelBroker, ModelLog, ScanOutcome};
use crate::doubt::DoubtKind;
use crate::error::ErrorKind;
use crate::query::{Filter, Query};

/// Runs each kind of query on a topic that keeps changing.
pub(super) fn check(choices: &mut Choices<'_>, seed: u64) {
    let keys = || (0..KEYS).map(key_name);
    for question in 0..8 {
        let mut scenario = Scenario::new(choices, seed);
        let key = choices.below(KEYS);
        let until = scenario.activity().time - choices.below(20) as i64;
        let forward = tuned(Query::forward(), choices);
        let backward = tuned(Query::backward(), choices);
        let backward = scenario.with_index(backward, choices);
        match question {
            0 => scenario.expect_latest(backward.keys(keys()).limit_per_key(1), None, None),
            1 => scenario.expect_latest(backward.key(key_name(key)).limit(1), Some(key), None),
            2 => scenario.expect_latest(backward.keys(keys()).limit_per_key(1), None, Some(until)),
            #[cfg(feature = "aggregate")]
            3 => {
                let until = choices.one_in(3).then_some(until);
                scenario.expect_latest(forward.latest_per_key(), None, until);
            }
            4 => scenario.expect_all(forward, ModelBroker::run),
            5 => {
                let filtered = backward.clone().filter(Filter::custom(|_| true));
                let queries = [backward.clone(), backward.limit(1 << 20), filtered];
                scenario.expect_all(queries[choices.below(3)].clone(), ModelBroker::run);
            }
            6 => scenario.expect_all(forward, ModelBroker::fold),
            _ => scenario.expect_a_match(if choices.one_in(2) { forward } else { backward }, key),
        }
    }
}

/// A broker whose topic has been written and compacted for a while, and goes on changing.
struct Scenario {
    broker: ModelBroker,
    /// The logs as they were before the scan.
    logs: Vec<ModelLog>,
    seed: u64,
    #[cfg(feature = "index")]
    index_folder: Option<tempfile::TempDir>,
}

impl Scenario {
    fn new(choices: &mut Choices<'_>, seed: u64) -> Self {
        let mut logs =
            Vec::from_iter((0..choices.pick(&[1, 2, 3])).map(|it| ModelLog::new("t", it)));
        let mut activity = LogActivity {
            choices: Choices::new(&[], choices.below(1 << 16) as u64),
            has_retention: choices.one_in(3),
            bounds_left: 0,
            writes_left: usize::MAX,
            time: 0,
            written: BTreeMap::new(),
            lasting_keys: BTreeSet::new(),
            lasting_records: BTreeSet::new(),
        };
        // Simulate records from when the topic had one partition. That partition keeps old versions
        // of keys that now go to others.
        for _ in 0..choices.below(3) {
            activity.produce(&mut logs[0], |_| true);
        }
        for _ in 0..choices.pick(&[3, 15, 40]) {
            activity.act(&mut logs);
        }
        activity.bounds_left = logs.len();
        activity.writes_left = choices.pick(&[3, 30]);
        activity.lasting_records = records(&logs);
        activity.lasting_keys =
            activity.lasting_records.iter().map(|position| activity.written[position].0).collect();
        let mut broker =
            ModelBroker::new(logs.clone()).with_random_behaviour(choices.below(1 << 16) as u64);
        broker.activity = Some(activity);
        Self {
            broker,
            logs,
            seed,
            #[cfg(feature = "index")]
            index_folder: None,
        }
    }

    /// Sometimes builds an index of the logs, and makes the query use it.
    #[cfg(feature = "index")]
    fn with_index(&mut self, query: Query, choices: &mut Choices<'_>) -> Query {
        use crate::index::{Index, Indexer};
        if !choices.one_in(8) {
            return query;
        }
        let mut index = Index::new(&*self.index_folder.insert(tempfile::tempdir().unwrap()));
        index.0.block_bytes = 1;
        let build =
            ModelBroker::new(self.logs.clone()).index(&index, &[Indexer::key()], Query::forward());
        assert!(build.error.is_none(), "{build:?}");
        query.index(&index)
    }

    #[cfg(not(feature = "index"))]
    fn with_index(&mut self, query: Query, _: &mut Choices<'_>) -> Query {
        query
    }

    fn activity(&self) -> &LogActivity {
        self.broker.activity.as_ref().unwrap()
    }

    /// Checks that each key is found once, in a version no older than it had when the scan began.
    /// If `only` is set, the query is for that key alone.
    fn expect_latest(&mut self, query: Query, only: Option<usize>, until: Option<i64>) {
        let query = match until {
            Some(until) => query.until(until),
            None => query,
        };
        let mut least_times = BTreeMap::new();
        for &(key, time) in self.activity().written.values() {
            if until.is_none_or(|until| time < until) && only.is_none_or(|only| key == only) {
                let least = least_times.entry(key).or_insert(time);
                *least = time.max(*least);
            }
        }
        let run = self.broker.run(query.clone());
        let activity = self.activity();
        let case = self.describe(&query, &run);
        if let Some(error) = &run.error {
            let is_superseded = until.is_some() && error.doubt() == Some(DoubtKind::Superseded);
            return assert!(is_superseded, "{case}");
        }
        let times =
            BTreeMap::from_iter(positions(&run).map(|position| activity.written[&position]));
        assert_eq!(times.len(), run.found.len(), "{case}");
        for (key, least) in least_times {
            match (times.get(&key), activity.has_retention) {
                (time, false) => assert!(time >= Some(&least), "key {key}, {case}"),
                // Retention may take a key's latest version and leave an older one elsewhere.
                (time, true) if until.is_none() && activity.lasting_keys.contains(&key) => {
                    assert!(time.is_some(), "key {key}, {case}");
                }
                _ => {}
            }
        }
    }

    /// Checks that no record is found twice, and that every record and key that existed throughout
    /// the scan is found.
    fn expect_all(&mut self, query: Query, ask: fn(&mut ModelBroker, Query) -> ScanOutcome) {
        let run = ask(&mut self.broker, query.clone());
        let activity = self.activity();
        let case = self.describe(&query, &run);
        let found = BTreeSet::from_iter(positions(&run));
        assert_eq!(found.len(), run.found.len(), "{case}");
        if let Some(error) = &run.error {
            let is_hole = activity.has_retention
                && run.is_ordered
                && error.kind() == ErrorKind::LogChanged
                && found.iter().any(|&(partition, _)| Some(partition) == error.partition());
            return assert!(is_hole, "{case}");
        }
        let keys = BTreeSet::from_iter(found.iter().map(|position| activity.written[position].0));
        assert_eq!(activity.lasting_records.difference(&found).next(), None, "{case}");
        assert_eq!(activity.lasting_keys.difference(&keys).next(), None, "{case}");
    }

    /// Checks that a key is found even by a custom filter, which the engine cannot tell is about a
    /// key.
    fn expect_a_match(&mut self, query: Query, key: usize) {
        let has_key = Filter::custom(move |record| record.key() == Some(key_name(key).as_bytes()));
        let query = query.filter(has_key).limit(1);
        let run = self.broker.run(query.clone());
        let may_lack = !self.activity().lasting_keys.contains(&key);
        let is_right = run.error.is_none() && (may_lack || run.found.len() == 1);
        assert!(is_right, "key {key}, {}", self.describe(&query, &run));
    }

    fn describe(&self, query: &Query, run: &ScanOutcome) -> String {
        format!("seed {}, {:?}, {:?}, {query:?}", self.seed, run.error, run.found)
    }
}

/// Gives the query a random fetch size and memory limit.
fn tuned(query: Query, choices: &mut Choices<'_>) -> Query {
    query.fetch_size(choices.pick(&[1, 200, 1 << 20])).memory(choices.pick(&[
        1,
        2000,
        1 << 20,
        1 << 20,
    ]))
}

fn positions(run: &ScanOutcome) -> impl Iterator<Item = PartitionOffset> {
    run.found.iter().map(|&(_, partition, offset)| (partition, offset))
}

//! A producer, a cleaner and retention that act between any two requests of a scan.

use std::collections::{BTreeMap, BTreeSet};

use super::generate::Dice;
use super::{Broker, Log, Run};
use crate::doubt::DoubtKind;
use crate::error::ErrorKind;
use crate::query::{Filter, Isolation, Query};

const KEYS: usize = 12;

/// A record's partition and offset.
type Place = (i32, i64);

/// What changes the logs of one topic, and what it has done to them.
pub(super) struct Activity {
    dice: Dice<'static>,
    has_retention: bool,
    /// How many first bounds are still to be asked for. A broker gives all its starts before any end,
    /// so retention waits for those.
    pub(super) bounds_left: usize,
    /// It then stops, so that a scan can catch up.
    writes_left: usize,
    time: i64,
    /// The key and the timestamp of every record that was ever written.
    written: BTreeMap<Place, (usize, i64)>,
    /// The keys and the records that the logs have held at every moment of the scan.
    lasting_keys: BTreeSet<usize>,
    lasting_records: BTreeSet<Place>,
}

impl Activity {
    pub(super) fn act(&mut self, logs: &mut [Log]) {
        while !self.dice.one_in(3) {
            let at = self.dice.below(logs.len());
            match self.dice.below(8) {
                0..4 if self.writes_left > 0 => {
                    self.writes_left -= 1;
                    let count = logs.len();
                    self.produce(&mut logs[at], |key| key % count == at);
                }
                4..7 => self.clean(&mut logs[at]),
                7 if self.has_retention && self.bounds_left == 0 => {
                    self.delete_oldest(&mut logs[at])
                }
                _ => {}
            }
            let records = records(logs);
            let keys = BTreeSet::from_iter(records.iter().map(|place| self.written[place].0));
            self.lasting_keys.retain(|key| keys.contains(key));
            self.lasting_records.retain(|place| records.contains(place));
        }
    }

    fn produce(&mut self, log: &mut Log, is_chosen: impl Fn(usize) -> bool) {
        let chosen = Vec::from_iter((0..KEYS).filter(|&key| is_chosen(key)));
        let mut records = Vec::new();
        for offset in (log.end..).take(1 + self.dice.below(4)) {
            let key = self.dice.pick(&chosen);
            self.time += 1;
            self.written.insert((log.partition, offset), (key, self.time));
            records.push((name(key), self.time));
        }
        log.write(records);
    }

    /// A round of the cleaner may stop part of the way, and never touches the last batch.
    fn clean(&mut self, log: &mut Log) {
        let mapped = log.batches.len().saturating_sub(1 + self.dice.pick(&[0, 0, 1, 5]));
        let cleaned = if self.dice.one_in(3) { self.dice.below(mapped + 1) } else { mapped };
        log.clean(mapped, cleaned);
    }

    fn delete_oldest(&mut self, log: &mut Log) {
        let kept = log.batches.iter().map(|batch| batch.offsets.start).filter(|&it| it > log.start);
        log.start = kept.take(1 + self.dice.below(3)).last().unwrap_or(log.start);
    }
}

/// Asks each kind of question of a topic that keeps changing.
pub(super) fn check(dice: &mut Dice<'_>, seed: u64) {
    let keys = || (0..KEYS).map(name);
    for question in 0..8 {
        let mut scene = Scene::new(dice, seed);
        let key = dice.below(KEYS);
        let until = scene.activity().time - dice.below(20) as i64;
        let forward = tuned(Query::forward(), dice);
        let backward = tuned(Query::backward(), dice);
        let backward = scene.with_index(backward, dice);
        match question {
            0 => scene.expect_latest(backward.keys(keys()).limit_per_key(1), None, None),
            1 => scene.expect_latest(backward.key(name(key)).limit(1), Some(key), None),
            2 => scene.expect_latest(backward.keys(keys()).limit_per_key(1), None, Some(until)),
            #[cfg(feature = "aggregate")]
            3 => {
                let until = dice.one_in(3).then_some(until);
                scene.expect_latest(forward.latest_per_key(), None, until);
            }
            4 => scene.expect_all(forward, Broker::run),
            5 => {
                let filtered = backward.clone().filter(Filter::custom(|_| true));
                let queries = [backward.clone(), backward.limit(1 << 20), filtered];
                scene.expect_all(queries[dice.below(3)].clone(), Broker::run);
            }
            6 => scene.expect_all(forward, Broker::fold),
            _ => scene.expect_a_match(if dice.one_in(2) { forward } else { backward }, key),
        }
    }
}

/// A broker whose topic has been written and compacted for a while.
struct Scene {
    broker: Broker,
    logs: Vec<Log>,
    seed: u64,
    #[cfg(feature = "index")]
    index_folder: Option<tempfile::TempDir>,
}

impl Scene {
    fn new(dice: &mut Dice<'_>, seed: u64) -> Self {
        let mut logs = Vec::from_iter((0..dice.pick(&[1, 2, 3])).map(|it| Log::new("t", it)));
        let mut activity = Activity {
            dice: Dice::new(&[], dice.below(1 << 16) as u64),
            has_retention: dice.one_in(3),
            bounds_left: 0,
            writes_left: usize::MAX,
            time: 0,
            written: BTreeMap::new(),
            lasting_keys: BTreeSet::new(),
            lasting_records: BTreeSet::new(),
        };
        // From when the topic had one partition, that keeps old versions of the others' keys.
        for _ in 0..dice.below(3) {
            activity.produce(&mut logs[0], |_| true);
        }
        for _ in 0..dice.pick(&[3, 15, 40]) {
            activity.act(&mut logs);
        }
        activity.bounds_left = logs.len();
        activity.writes_left = dice.pick(&[3, 30]);
        activity.lasting_records = records(&logs);
        activity.lasting_keys =
            activity.lasting_records.iter().map(|place| activity.written[place].0).collect();
        let mut broker = Broker::new(logs.clone()).with_whims(dice.below(1 << 16) as u64);
        broker.activity = Some(activity);
        Self {
            broker,
            logs,
            seed,
            #[cfg(feature = "index")]
            index_folder: None,
        }
    }

    #[cfg(feature = "index")]
    fn with_index(&mut self, query: Query, dice: &mut Dice<'_>) -> Query {
        use crate::index::{Index, Indexer};
        if !dice.one_in(8) {
            return query;
        }
        let index = Index::new(&*self.index_folder.insert(tempfile::tempdir().unwrap()));
        let build =
            Broker::new(self.logs.clone()).index(&index, &[Indexer::key()], Query::forward());
        assert!(build.error.is_none(), "{build:?}");
        query.index(&index)
    }

    #[cfg(not(feature = "index"))]
    fn with_index(&mut self, query: Query, _: &mut Dice<'_>) -> Query {
        query
    }

    fn activity(&self) -> &Activity {
        self.broker.activity.as_ref().unwrap()
    }

    /// Each key comes once, in a version no older than it had when the scan began.
    fn expect_latest(&mut self, query: Query, only: Option<usize>, until: Option<i64>) {
        let query = until.into_iter().fold(query, Query::until);
        let mut least_times = BTreeMap::new();
        for &(key, time) in self.activity().written.values() {
            if until.is_none_or(|until| time < until) && only.is_none_or(|only| key == only) {
                let least = least_times.entry(key).or_insert(time);
                *least = time.max(*least);
            }
        }
        let run = self.broker.run(query.clone());
        let (activity, case) = (self.activity(), self.describe(&query, &run));
        if let Some(error) = &run.error {
            let is_superseded = until.is_some() && error.doubt() == Some(DoubtKind::Superseded);
            return assert!(is_superseded, "{case}");
        }
        let times = BTreeMap::from_iter(places(&run).map(|place| activity.written[&place]));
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

    /// No record comes twice, and none that lasted is missing. Nor is any key that lasted.
    fn expect_all(&mut self, query: Query, ask: fn(&mut Broker, Query) -> Run) {
        let run = ask(&mut self.broker, query.clone());
        let (activity, case) = (self.activity(), self.describe(&query, &run));
        let found = BTreeSet::from_iter(places(&run));
        assert_eq!(found.len(), run.found.len(), "{case}");
        if let Some(error) = &run.error {
            let is_hole = activity.has_retention
                && run.is_ordered
                && error.kind() == ErrorKind::LogChanged
                && found.iter().any(|&(partition, _)| Some(partition) == error.partition());
            return assert!(is_hole, "{case}");
        }
        let keys = BTreeSet::from_iter(found.iter().map(|place| activity.written[place].0));
        assert_eq!(activity.lasting_records.difference(&found).next(), None, "{case}");
        assert_eq!(activity.lasting_keys.difference(&keys).next(), None, "{case}");
    }

    /// The engine cannot tell that this filter is about a key.
    fn expect_a_match(&mut self, query: Query, key: usize) {
        let has_key = Filter::custom(move |record| record.key() == Some(name(key).as_bytes()));
        let query = query.filter(has_key).limit(1);
        let run = self.broker.run(query.clone());
        let may_lack = !self.activity().lasting_keys.contains(&key);
        let is_right = run.error.is_none() && (may_lack || run.found.len() == 1);
        assert!(is_right, "key {key}, {}", self.describe(&query, &run));
    }

    fn describe(&self, query: &Query, run: &Run) -> String {
        format!("seed {}, {:?}, {:?}, {query:?}", self.seed, run.error, run.found)
    }
}

fn tuned(query: Query, dice: &mut Dice<'_>) -> Query {
    query.fetch_size(dice.pick(&[1, 200, 1 << 20])).memory(dice.pick(&[1, 2000, 1 << 20, 1 << 20]))
}

fn name(key: usize) -> String {
    format!("k{key}")
}

fn records(logs: &[Log]) -> BTreeSet<Place> {
    let of_log = |log: &Log| {
        let records = log.visible(Isolation::ReadCommitted);
        Vec::from_iter(records.iter().map(|record| (log.partition, record.offset)))
    };
    logs.iter().flat_map(of_log).collect()
}

fn places(run: &Run) -> impl Iterator<Item = Place> {
    run.found.iter().map(|&(_, partition, offset)| (partition, offset))
}

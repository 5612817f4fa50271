//! How much reading an index saves, and when the engine refuses to trust one.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::cost::orders;
use super::{ModelBroker, ModelLog, ScanOutcome, oracle, run, topic};
use crate::error::ErrorKind;
use crate::index::{Index, Indexer};
use crate::query::{Filter, Query, Verdict};

/// Logs, and a temporary directory with an index of them.
struct IndexedLogs {
    logs: Vec<ModelLog>,
    folder: TempDir,
}

impl IndexedLogs {
    /// Gives the logs a topic id and a leader, as in a cluster, and indexes them by key.
    fn new(mut logs: Vec<ModelLog>) -> Self {
        for log in &mut logs {
            log.topic_id = Some([1; 16]);
            log.leader = Some(1);
        }
        let fixture = Self { logs, folder: tempfile::tempdir().unwrap() };
        fixture.build(Indexer::key());
        fixture
    }

    /// Builds or updates the index.
    fn build(&self, indexer: Indexer) -> ScanOutcome {
        let index = Index::new(&self.folder);
        let run = ModelBroker::new(self.logs.clone()).index(&index, &[indexer], Query::forward());
        assert!(run.error.is_none(), "{run:?}");
        run
    }

    /// Runs a query twice with the index, checks both answers, and returns the second outcome. Only
    /// a client's first scan reads the batches that verify the index.
    fn ask(&self, query: Query) -> ScanOutcome {
        let mut broker = ModelBroker::new(self.logs.clone());
        let indexed = query.clone().index(&Index::new(&self.folder));
        let [_, second] = [(); 2].map(|()| {
            let run = broker.run(indexed.clone());
            assert!(run.error.is_none() && run.found == oracle(&self.logs, &query), "{run:?}");
            run
        });
        second
    }

    /// Looks up a key's latest record.
    fn get(&self, key: &str) -> ScanOutcome {
        self.ask(Query::backward().key(key).limit(1))
    }

    /// Returns the message of the single index fault that a look-up of `key` reports, and checks
    /// that rebuilding the index repairs it.
    fn fault(&self, key: &str) -> String {
        let faults = self.get(key).summary.index_faults().to_vec();
        self.build(Indexer::key());
        let repaired = self.get(key).summary;
        assert!(repaired.index_faults().is_empty() && repaired.indexed_offsets() > 0);
        assert_eq!(faults.len(), 1);
        faults[0].to_string()
    }

    fn files(&self) -> Vec<PathBuf> {
        let directory = self.folder.path().join(self.logs[0].topic).join("%/key");
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
fn any_key_costs_one_read_and_an_absent_one_none() {
    let fixture = IndexedLogs::new(orders(16, 20_000));
    let costs = ["order_7", "stray_4500", "absent"].map(|key| fixture.get(key));
    assert_eq!(costs.map(|it| (it.rounds, it.reads)), [(2, 1), (2, 1), (1, 0)]);
    let first =
        run(&fixture.logs, Query::backward().key("absent").index(&Index::new(&fixture.folder)));
    assert!((first.rounds, first.reads) == (2, 16) && first.bytes < 16 * 8000, "{first:?}");
    assert!(fixture.get("order_7").bytes < 8000);
    assert_eq!(fixture.get("absent").summary.indexed_offsets(), 20_000);
}

#[test]
fn a_key_with_many_versions_costs_one_read_however_old_they_are() {
    let mut log = ModelLog::new("t", 0);
    for time in 0..2000 {
        let key = if time < 1000 { "hot" } else { "other" };
        log.append(log.batch(vec![(key, time); 20], 100));
    }
    let run = IndexedLogs::new(vec![log]).get("hot");
    assert!(run.reads == 1 && run.bytes < 3000, "{run:?}");
}

#[test]
fn many_keys_cost_a_read_each_and_their_older_versions_none() {
    let mut log = ModelLog::new("t", 0);
    for time in 0..6000 {
        log.append(log.batch([(format!("k{}", time % 2000), time)], 2000));
    }
    let keys = (0..20).map(|n| format!("k{}", n * 100));
    let run = IndexedLogs::new(vec![log]).ask(Query::backward().keys(keys).limit_per_key(1));
    assert!(run.reads == 20 && run.rounds <= 4, "{run:?}");
}

#[test]
fn an_update_reads_only_what_is_new_and_leaves_few_files() {
    let mut fixture = IndexedLogs::new(orders(1, 2000));
    for round in 0..40 {
        let log = &mut fixture.logs[0];
        let end = 2000 + round;
        log.write([(format!("new_{round}"), end)]);
        // The batch at which the index ends is read too.
        let most = log.size_from(end - 1) + log.size_from(end);
        assert!(fixture.build(Indexer::key()).bytes <= most);
        assert!(fixture.files().len() <= 6);
    }
    assert_eq!(["order_7", "new_0", "new_39"].map(|key| fixture.get(key).reads), [1; 3]);
}

#[test]
fn an_update_drops_what_retention_has_taken() {
    let mut fixture = IndexedLogs::new(orders(1, 4000));
    let size = |fixture: &IndexedLogs| Index::new(&fixture.folder).list().unwrap()[0].bytes();
    assert!((32_000..33_000).contains(&size(&fixture)));
    fixture.logs[0].start = 3000;
    assert_eq!(fixture.build(Indexer::key()).bytes, fixture.logs[0].size_from(3999));
    assert!((8000..9000).contains(&size(&fixture)));
    assert_eq!(["order_7", "order_3001"].map(|key| fixture.get(key).reads), [0, 1]);
}

#[test]
fn an_index_of_another_log_is_not_used() {
    let mut fixture = IndexedLogs::new(topic(&["a@1 b@2 c@3"]));
    fixture.logs[0].truncate(1);
    fixture.logs[0].write([("x", 4), ("y", 5), ("z", 6)]);
    assert!(fixture.fault("x").contains("truncated"));

    fixture.logs = topic(&["p@1 q@2 r@3 s@4 t@5"]);
    fixture.logs[0].topic_id = Some([2; 16]);
    fixture.logs[0].leader = Some(1);
    assert!(fixture.fault("p").contains("made again"));

    // With no topic id, only the batch's CRC can tell.
    fixture.logs = topic(&["e@1 f@2 g@3 h@4 i@5 j@6"]);
    assert!(fixture.fault("e").contains("made again"));
}

#[test]
fn an_index_of_a_replica_that_was_compacted_further_is_not_used() {
    let whole = topic(&["a@1 b@2 a@3"]);
    let mut compacted = whole.clone();
    compacted[0].compact_away(0);
    let mut fixture = IndexedLogs::new(compacted);
    fixture.logs = whole;
    fixture.logs[0].topic_id = Some([1; 16]);
    fixture.logs[0].leader = Some(2);
    assert_eq!(fixture.ask(Query::backward().key("a")).found.len(), 2);
    assert!(fixture.fault("a").contains("another replica"));
}

#[test]
fn an_index_of_a_directory_that_was_compacted_further_is_not_used() {
    let mut fixture = IndexedLogs::new(topic(&["a@1 b@2 a@3"]));
    fixture.logs[0].leader = None;
    let whole = fixture.logs.clone();
    fixture.logs[0].compact_away(0);
    fs::remove_dir_all(&fixture.folder).unwrap();
    fixture.build(Indexer::key());
    assert_eq!(fixture.get("a").summary.indexed_offsets(), 3);

    fixture.logs = whole;
    fixture.logs[0].directory = 1;
    assert_eq!(fixture.ask(Query::backward().key("a")).found.len(), 2);
    assert!(fixture.fault("a").contains("another replica"));
}

#[test]
fn a_log_that_lost_records_and_kept_its_epoch_is_noticed() {
    // A broker whose folder is restored from a copy cannot know that it uses an epoch twice.
    for (leader, is_known) in [(None, true), (Some(1), true), (Some(1), false)] {
        let mut log = ModelLog::new("t", 0);
        log.write([("a", 1), ("b", 2)]);
        let mut fixture = IndexedLogs::new(vec![log]);
        let log = &mut fixture.logs[0];
        log.truncate(0);
        log.leader = leader;
        log.leader_epoch = 0;
        log.reuses_epochs = is_known;
        // The second batch ends where the old one did, but has fewer records, as if it had been
        // compacted.
        log.write([("x", 3)]);
        log.write([("y", 4)]);
        assert!(fixture.fault("x").contains("truncated"));
    }
}

#[test]
fn an_index_ends_below_offsets_that_went_unserved() {
    let fixture = IndexedLogs::new(orders(1, 20_000));
    fs::remove_dir_all(&fixture.folder).unwrap();
    let mut broker = ModelBroker::new(fixture.logs.clone());
    let index = Index::new(&fixture.folder);
    broker.withholds = 5000..6000;
    let run = broker.index(&index, &[Indexer::key()], Query::forward().fetch_size(10_000));
    assert!(run.error.is_none() && run.summary.doubts().count() == 1, "{run:?}");
    let run = fixture.get("order_5999");
    assert!(
        run.found.len() == 1 && (5000..6000).contains(&run.summary.indexed_offsets()),
        "{run:?}"
    );
}

#[test]
fn an_update_from_files_keeps_what_is_in_remote_storage() {
    let mut fixture = IndexedLogs::new(orders(1, 4000));
    let whole = fixture.logs.clone();
    fixture.logs[0].leader = None;
    fixture.logs[0].start = 3000;
    fixture.logs[0].true_start = Some(0);
    fixture.build(Indexer::key());
    fixture.logs = whole;
    assert_eq!(fixture.get("order_7").summary.indexed_offsets(), 4000);
}

#[test]
fn no_damage_to_a_file_changes_an_answer() {
    let fixture = IndexedLogs::new(topic(&["a@1 b@2 c@3"]));
    let path = fixture.files().remove(0);
    let intact = fs::read(&path).unwrap();
    for at in 0..intact.len() {
        let mut flipped = intact.clone();
        let mut zeroed = intact.clone();
        flipped[at] ^= 1 << (at % 8);
        zeroed[at..].fill(0);
        for damaged in
            [flipped, zeroed, intact[..at].to_vec()].into_iter().filter(|it| *it != intact)
        {
            fs::write(&path, damaged).unwrap();
            assert_eq!(
                fixture.get("b").summary.index_faults()[0].kind(),
                ErrorKind::Corrupt,
                "{at}"
            );
        }
    }
    assert!(fixture.fault("b").contains("not of the size"));
}

#[test]
fn a_record_that_cannot_be_judged_is_a_doubt_with_an_index_too() {
    let fixture = IndexedLogs::new(topic(&["a@1 x@2 b@3"]));
    let by_key = |settings| {
        Indexer::custom("custom", settings, |record, terms| {
            if record.key() == Some(b"x") {
                terms.add_any()
            } else {
                terms.add(record.key().unwrap())
            }
            Ok(())
        })
    };
    fixture.build(by_key("v1"));
    let filter = Filter::judge(|record| match record.key() {
        Some(b"x") => Ok(Verdict::Unsure("unreadable".into())),
        key => Ok((key == Some(b"b")).into()),
    });
    for (settings, indexed) in [("v1", 3), ("v2", 0)] {
        let summary = fixture
            .ask(
                Query::forward().lenient().filter(filter.clone().with_term(&by_key(settings), "b")),
            )
            .summary;
        assert_eq!((summary.doubts().count(), summary.indexed_offsets()), (1, indexed));
    }
}

#[test]
fn offsets_that_lie_far_apart_get_files_of_their_own() {
    let mut fixture = IndexedLogs::new(topic(&["a@1"]));
    for (key, offset) in [("b", 1 << 33), ("c", 1 << 40)] {
        fixture.logs[0].end = offset;
        fixture.logs[0].write([(key, 2)]);
        fixture.build(Indexer::key());
    }
    assert_eq!(
        ["a", "b", "c", "d"].map(|key| fixture.get(key).summary.indexed_offsets()),
        [(1 << 40) + 1; 4]
    );
}

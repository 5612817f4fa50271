//! What an index spares, and when it is not believed.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::cost::orders;
use super::{Broker, Log, Run, oracle, run, topic};
use crate::error::ErrorKind;
use crate::index::{Index, Indexer};
use crate::query::{Filter, Query, Verdict};

struct Lab {
    logs: Vec<Log>,
    folder: TempDir,
}

impl Lab {
    /// A cluster's logs, indexed by key.
    fn new(mut logs: Vec<Log>) -> Self {
        logs.iter_mut().for_each(|log| (log.topic_id, log.leader) = (Some([1; 16]), Some(1)));
        let lab = Self { logs, folder: tempfile::tempdir().unwrap() };
        lab.build(Indexer::key());
        lab
    }

    fn build(&self, indexer: Indexer) -> Run {
        let index = Index::new(&self.folder);
        let run = Broker::new(self.logs.clone()).index(&index, &[indexer], Query::forward());
        assert!(run.error.is_none(), "{run:?}");
        run
    }

    /// Asks twice, and gives the second run. Only a client's first compares the index's last batches.
    fn ask(&self, query: Query) -> Run {
        let mut broker = Broker::new(self.logs.clone());
        let indexed = query.clone().index(&Index::new(&self.folder));
        let [_, second] = [(); 2].map(|()| {
            let run = broker.run(indexed.clone());
            assert!(run.error.is_none() && run.found == oracle(&self.logs, &query), "{run:?}");
            run
        });
        second
    }

    fn get(&self, key: &str) -> Run {
        self.ask(Query::backward().key(key).limit(1))
    }

    /// The one fault that a look-up meets, which the next build mends.
    fn fault(&self, key: &str) -> String {
        let faults = self.get(key).summary.index_faults().to_vec();
        self.build(Indexer::key());
        let mended = self.get(key).summary;
        assert!(mended.index_faults().is_empty() && mended.indexed_offsets() > 0);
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
    let lab = Lab::new(orders(16, 20_000));
    let costs = ["order_7", "stray_4500", "absent"].map(|key| lab.get(key));
    assert_eq!(costs.map(|it| (it.rounds, it.reads)), [(2, 1), (2, 1), (1, 0)]);
    let first = run(&lab.logs, Query::backward().key("absent").index(&Index::new(&lab.folder)));
    assert!((first.rounds, first.reads) == (2, 16) && first.bytes < 16 * 8000, "{first:?}");
    assert!(lab.get("order_7").bytes < 8000);
    assert_eq!(lab.get("absent").summary.indexed_offsets(), 20_000);
}

#[test]
fn a_key_with_many_versions_costs_one_read_however_old_they_are() {
    let mut log = Log::new("t", 0);
    (0..2000).for_each(|time| {
        log.append(log.batch(vec![(if time < 1000 { "hot" } else { "other" }, time); 20], 100))
    });
    let run = Lab::new(vec![log]).get("hot");
    assert!(run.reads == 1 && run.bytes < 3000, "{run:?}");
}

#[test]
fn many_keys_cost_a_read_each_and_their_older_versions_none() {
    let mut log = Log::new("t", 0);
    (0..6000).for_each(|time| log.append(log.batch([(format!("k{}", time % 2000), time)], 2000)));
    let keys = (0..20).map(|n| format!("k{}", n * 100));
    let run = Lab::new(vec![log]).ask(Query::backward().keys(keys).limit_per_key(1));
    assert!(run.reads == 20 && run.rounds <= 4, "{run:?}");
}

#[test]
fn an_update_reads_only_what_is_new_and_leaves_few_runs() {
    let mut lab = Lab::new(orders(1, 2000));
    for round in 0..40 {
        let (log, end) = (&mut lab.logs[0], 2000 + round);
        log.write([(format!("new_{round}"), end)]);
        // The batch at which the index ends is read too.
        let most = log.size_from(end - 1) + log.size_from(end);
        assert!(lab.build(Indexer::key()).bytes <= most);
        assert!(lab.files().len() <= 6);
    }
    assert_eq!(["order_7", "new_0", "new_39"].map(|key| lab.get(key).reads), [1; 3]);
}

#[test]
fn an_update_drops_what_retention_has_taken() {
    let mut lab = Lab::new(orders(1, 4000));
    let size = |lab: &Lab| Index::new(&lab.folder).list().unwrap()[0].bytes();
    assert!((32_000..33_000).contains(&size(&lab)));
    lab.logs[0].start = 3000;
    assert_eq!(lab.build(Indexer::key()).bytes, lab.logs[0].size_from(3999));
    assert!((8000..9000).contains(&size(&lab)));
    assert_eq!(["order_7", "order_3001"].map(|key| lab.get(key).reads), [0, 1]);
}

#[test]
fn an_index_of_another_log_is_done_without() {
    let mut lab = Lab::new(topic(&["a@1 b@2 c@3"]));
    lab.logs[0].truncate(1);
    lab.logs[0].write([("x", 4), ("y", 5), ("z", 6)]);
    assert!(lab.fault("x").contains("truncated"));

    lab.logs = topic(&["p@1 q@2 r@3 s@4 t@5"]);
    (lab.logs[0].topic_id, lab.logs[0].leader) = (Some([2; 16]), Some(1));
    assert!(lab.fault("p").contains("made again"));

    // With no topic id, only the batch's CRC can tell.
    lab.logs = topic(&["e@1 f@2 g@3 h@4 i@5 j@6"]);
    assert!(lab.fault("e").contains("made again"));
}

#[test]
fn an_index_of_a_replica_that_was_compacted_further_is_done_without() {
    let whole = topic(&["a@1 b@2 a@3"]);
    let mut compacted = whole.clone();
    compacted[0].compact_away(0);
    let mut lab = Lab::new(compacted);
    lab.logs = whole;
    (lab.logs[0].topic_id, lab.logs[0].leader) = (Some([1; 16]), Some(2));
    assert_eq!(lab.ask(Query::backward().key("a")).found.len(), 2);
    assert!(lab.fault("a").contains("another replica"));
}

#[test]
fn an_index_of_a_directory_that_was_compacted_further_is_done_without() {
    let mut lab = Lab::new(topic(&["a@1 b@2 a@3"]));
    lab.logs[0].leader = None;
    let whole = lab.logs.clone();
    lab.logs[0].compact_away(0);
    fs::remove_dir_all(&lab.folder).unwrap();
    lab.build(Indexer::key());
    assert_eq!(lab.get("a").summary.indexed_offsets(), 3);

    lab.logs = whole;
    lab.logs[0].directory = 1;
    assert_eq!(lab.ask(Query::backward().key("a")).found.len(), 2);
    assert!(lab.fault("a").contains("another replica"));
}

#[test]
fn a_log_that_lost_records_and_kept_its_epoch_is_noticed() {
    // A broker whose folder is restored from a copy cannot know that it uses an epoch twice.
    for (leader, is_known) in [(None, true), (Some(1), true), (Some(1), false)] {
        let mut log = Log::new("t", 0);
        log.write([("a", 1), ("b", 2)]);
        let mut lab = Lab::new(vec![log]);
        let log = &mut lab.logs[0];
        log.truncate(0);
        (log.leader, log.leader_epoch, log.reuses_epochs) = (leader, 0, is_known);
        // The second ends where the old batch did, with fewer records, as if it had been cleaned.
        [("x", 3), ("y", 4)].into_iter().for_each(|record| log.write([record]));
        assert!(lab.fault("x").contains("truncated"));
    }
}

#[test]
fn an_index_ends_below_offsets_that_went_unserved() {
    let lab = Lab::new(orders(1, 20_000));
    fs::remove_dir_all(&lab.folder).unwrap();
    let (mut broker, index) = (Broker::new(lab.logs.clone()), Index::new(&lab.folder));
    broker.withholds = 5000..6000;
    let run = broker.index(&index, &[Indexer::key()], Query::forward().fetch_size(10_000));
    assert!(run.error.is_none() && run.summary.doubts().count() == 1, "{run:?}");
    let run = lab.get("order_5999");
    assert!(
        run.found.len() == 1 && (5000..6000).contains(&run.summary.indexed_offsets()),
        "{run:?}"
    );
}

#[test]
fn an_update_from_files_keeps_what_is_in_remote_storage() {
    let mut lab = Lab::new(orders(1, 4000));
    let whole = lab.logs.clone();
    (lab.logs[0].leader, lab.logs[0].start, lab.logs[0].true_start) = (None, 3000, Some(0));
    lab.build(Indexer::key());
    lab.logs = whole;
    assert_eq!(lab.get("order_7").summary.indexed_offsets(), 4000);
}

#[test]
fn no_damage_to_a_file_changes_an_answer() {
    let lab = Lab::new(topic(&["a@1 b@2 c@3"]));
    let path = lab.files().remove(0);
    let sound = fs::read(&path).unwrap();
    for at in 0..sound.len() {
        let (mut flipped, mut zeroed) = (sound.clone(), sound.clone());
        flipped[at] ^= 1 << (at % 8);
        zeroed[at..].fill(0);
        for damaged in [flipped, zeroed, sound[..at].to_vec()].into_iter().filter(|it| *it != sound)
        {
            fs::write(&path, damaged).unwrap();
            assert_eq!(lab.get("b").summary.index_faults()[0].kind(), ErrorKind::Corrupt, "{at}");
        }
    }
    assert!(lab.fault("b").contains("not of the size"));
}

#[test]
fn a_record_that_cannot_be_judged_is_a_doubt_with_an_index_too() {
    let lab = Lab::new(topic(&["a@1 x@2 b@3"]));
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
    lab.build(by_key("v1"));
    let filter = Filter::judge(|record| match record.key() {
        Some(b"x") => Ok(Verdict::Unsure("unreadable".into())),
        key => Ok((key == Some(b"b")).into()),
    });
    for (settings, indexed) in [("v1", 3), ("v2", 0)] {
        let summary = lab
            .ask(
                Query::forward().lenient().filter(filter.clone().with_term(&by_key(settings), "b")),
            )
            .summary;
        assert_eq!((summary.doubts().count(), summary.indexed_offsets()), (1, indexed));
    }
}

#[test]
fn offsets_that_lie_far_apart_get_runs_of_their_own() {
    let mut lab = Lab::new(topic(&["a@1"]));
    for (key, offset) in [("b", 1 << 33), ("c", 1 << 40)] {
        lab.logs[0].end = offset;
        lab.logs[0].write([(key, 2)]);
        lab.build(Indexer::key());
    }
    assert_eq!(
        ["a", "b", "c", "d"].map(|key| lab.get(key).summary.indexed_offsets()),
        [(1 << 40) + 1; 4]
    );
}

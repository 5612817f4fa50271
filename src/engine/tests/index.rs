//! How much reading an index saves, and when the engine refuses to trust one.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::cost::orders;
use super::{ModelBroker, ModelLog, ScanOutcome, oracle, run, topic};
use crate::error::{Error, ErrorKind};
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
    let whole = size(&fixture);
    assert!((20_000..22_000).contains(&whole), "{whole}");
    fixture.logs[0].start = 3000;
    assert_eq!(fixture.build(Indexer::key()).bytes, fixture.logs[0].size_from(3999));
    assert!((whole / 4..whole / 3).contains(&size(&fixture)));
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
fn the_gaps_of_a_replica_that_was_compacted_further_are_scanned() {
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
fn the_gaps_of_a_directory_that_was_compacted_further_are_scanned() {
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
            // Between them, these read every page.
            let runs = [fixture.get("b"), fixture.ask(Query::forward().until(2))];
            let fault = runs.iter().find_map(|run| run.summary.index_faults().first());
            assert_eq!(fault.map(Error::kind), Some(ErrorKind::Corrupt), "{at}");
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

/// One partition with batches of 10 records and about 1 KB. A record's timestamp is 100 times its
/// offset, and its key is its offset.
fn steady_log(records: i64) -> ModelLog {
    let mut log = ModelLog::new("t", 0);
    extend(&mut log, records);
    log
}

fn extend(log: &mut ModelLog, records: i64) {
    for first in (log.end..log.end + records).step_by(10) {
        log.append(log.batch((first..first + 10).map(|it| (it.to_string(), it * 100)), 90));
    }
}

/// Gives each record a term that all have, one that every 1,000th has, and its key.
fn by_words() -> Indexer {
    let indexer = Indexer::custom("words", "", |record, terms| {
        terms.add(b"common");
        terms.add(&(record.offset() % 1000).to_be_bytes());
        terms.add(record.key().unwrap());
        Ok(())
    });
    indexer.by_block()
}

fn has_words(words: &[&[u8]], offsets: &[i64]) -> Query {
    let offsets = offsets.to_vec();
    let filter = Filter::custom(move |record| offsets.contains(&record.offset()));
    Query::forward().filter(words.iter().fold(filter, |it, word| it.with_term(&by_words(), word)))
}

#[test]
fn an_index_by_block_reads_only_the_blocks_that_have_every_term() {
    let fixture = IndexedLogs::new(vec![steady_log(30_000)]);
    fixture.build(by_words());
    let every_1000th = 345_i64.to_be_bytes();
    let run = fixture.ask(has_words(&[b"common", &every_1000th, b"12345"], &[12_345]));
    assert!(run.found.len() == 1 && run.reads == 1 && run.bytes < 40_000, "{run:?}");
    assert_eq!(fixture.ask(has_words(&[b"common", b"12345", b"23456"], &[])).reads, 0);
    assert_eq!(fixture.ask(has_words(&[b"common", b"absent"], &[])).reads, 0);
}

#[test]
fn the_terms_of_several_indexes_intersect() {
    let fixture = IndexedLogs::new(vec![steady_log(30_000)]);
    fixture.build(by_words());
    assert_eq!(fixture.ask(has_words(&[b"12345"], &[]).key("23456")).reads, 0);
    assert_eq!(fixture.ask(has_words(&[b"12345"], &[]).until(1_000_000)).reads, 0);
    let run = fixture.ask(has_words(&[b"12345"], &[12_345]).key("12345"));
    assert!(run.found.len() == 1 && run.bytes < 3000, "{run:?}");
}

#[test]
fn an_old_window_costs_only_itself_and_its_late_records() {
    let mut logs = vec![steady_log(30_000), steady_log(20_000)];
    logs[1].partition = 1;
    let window = Query::forward().since(500_000).until(700_000);
    let window_bytes = 2 * (logs[0].size_from(5000) - logs[0].size_from(7000));
    let mut fixture = IndexedLogs::new(logs);
    for query in [window.clone(), window.clone().no_time_lookup()] {
        let run = fixture.ask(query);
        assert!(run.found.len() == 4000 && run.bytes < window_bytes * 3 / 2, "{run:?}");
    }

    fixture.logs[1].write([("late", 600_000)]);
    extend(&mut fixture.logs[1], 5000);
    fixture.build(Indexer::key());
    for query in [window.clone(), window.no_time_lookup()] {
        let run = fixture.ask(query);
        assert!(
            run.found.last() == Some(&("t", 1, 20_000)) && run.bytes < window_bytes * 2,
            "{run:?}"
        );
    }
}

#[test]
fn since_is_cheap_with_no_time_look_up() {
    let fixture = IndexedLogs::new(vec![steady_log(30_000)]);
    let run = fixture.ask(Query::forward().since(2_900_000).no_time_lookup());
    assert!(run.bytes < fixture.logs[0].size_from(28_500), "{run:?}");
}

/// Makes the fixture's log a replica of `whole` that has lost every other batch in `compacted`.
fn elect(fixture: &mut IndexedLogs, whole: &ModelLog, leader: i32, compacted: Range<i64>) {
    let log = &mut fixture.logs[0];
    let leader_epoch = log.leader_epoch + 1;
    *log = whole.clone();
    (log.topic_id, log.leader, log.leader_epoch) = (Some([1; 16]), Some(leader), leader_epoch);
    compacted.step_by(20).for_each(|offset| log.compact_away(offset));
}

#[test]
fn after_an_election_only_the_gaps_are_read_again_and_only_once() {
    let whole = steady_log(30_000);
    // The gaps are in the first tenth of the log, and a read may go past them.
    let gap_bytes = whole.size_from(0) / 5;
    let mut fixture = IndexedLogs::new(vec![whole.clone()]);
    fs::remove_dir_all(&fixture.folder).unwrap();
    elect(&mut fixture, &whole, 1, 0..3000);
    for indexer in [Indexer::key(), by_words()] {
        fixture.build(indexer);
    }

    // Broker 2 has what broker 1 has lost, and the reverse.
    elect(&mut fixture, &whole, 2, 10..3000);
    let run = fixture.get("2005");
    assert!(run.found.len() == 1 && run.bytes < gap_bytes, "{run:?}");
    assert!(run.summary.index_faults()[0].to_string().contains("another replica"));
    for indexer in [Indexer::key(), by_words()] {
        assert!(fixture.build(indexer.clone()).bytes < gap_bytes);
        assert!(fixture.build(indexer).bytes < 2000);
    }

    for (leader, compacted, offset) in [(2, 10..3000, 2005), (1, 0..3000, 2015)] {
        elect(&mut fixture, &whole, leader, compacted);
        let key = offset.to_string();
        let window = Query::backward().since(offset * 100).until(offset * 100 + 1);
        for query in [Query::backward().key(&key), has_words(&[key.as_bytes()], &[offset]), window]
        {
            let run = fixture.ask(query);
            assert!(run.found.len() == 1 && run.bytes < gap_bytes / 4, "{run:?}");
            assert!(run.summary.index_faults().is_empty());
        }
    }
    assert_eq!(fixture.files().len(), 1);
}

#[test]
fn gaps_that_are_read_after_an_election_are_not_taken_for_the_old_leaders() {
    let whole = steady_log(3000);
    let mut fixture = IndexedLogs::new(vec![whole.clone()]);
    fs::remove_dir_all(&fixture.folder).unwrap();
    let mut broker = ModelBroker::new(fixture.logs.clone());
    elect(&mut fixture, &whole, 2, 2000..2500);
    let new_leader = fixture.logs.clone();
    broker.between_steps = Box::new(move |logs, so_far| {
        if so_far.reads > 0 {
            logs.clone_from(&new_leader);
        }
    });
    let query = Query::forward().fetch_size(10_000);
    assert!(broker.index(&Index::new(&fixture.folder), &[Indexer::key()], query).error.is_none());

    elect(&mut fixture, &whole, 1, 0..0);
    assert_eq!(fixture.get("2005").found.len(), 1);
}

/// Flips a bit in the first page of a file, and restores its modification time as a failing disk
/// would leave it.
fn damage_silently(path: &Path) {
    let modified = path.metadata().unwrap().modified().unwrap();
    let mut bytes = fs::read(path).unwrap();
    bytes[400] ^= 1;
    fs::write(path, bytes).unwrap();
    fs::File::open(path).unwrap().set_modified(modified).unwrap();
}

#[test]
fn an_update_reads_an_old_file_only_if_it_was_modified_or_a_query_found_it_damaged() {
    let fixture = IndexedLogs::new(vec![steady_log(30_000)]);
    let repairs = || fixture.build(Indexer::key()).summary.index_faults().len();
    damage_silently(&fixture.files()[0]);
    assert_eq!(repairs(), 0);
    assert!(fixture.fault("7").contains("checksum"));

    let path = fixture.files().remove(0);
    damage_silently(&path);
    fs::write(&path, fs::read(&path).unwrap()).unwrap();
    assert_eq!([repairs(), repairs()], [1, 0]);
}

#[test]
fn damage_that_a_merge_meets_is_repaired_by_the_next_build() {
    let mut fixture = IndexedLogs::new(vec![steady_log(1000)]);
    damage_silently(&fixture.files()[0]);
    extend(&mut fixture.logs[0], 1000);
    fixture.build(Indexer::key());
    assert_eq!(fixture.build(Indexer::key()).summary.index_faults().len(), 1);
    assert_eq!(fixture.get("7").summary.indexed_offsets(), 2000);
}

#[test]
fn a_file_that_another_build_left_without_its_predecessor_does_not_hide_the_chain() {
    let mut fixture = IndexedLogs::new(vec![steady_log(3000)]);
    let first = fixture.files().remove(0);
    let saved = fs::read(&first).unwrap();
    for records in [500, 10] {
        extend(&mut fixture.logs[0], records);
        fixture.build(Indexer::key());
    }
    fs::remove_file(first.with_file_name("0-3000-3500.run")).unwrap();
    assert_eq!(fs::read(&first).unwrap(), saved);
    assert_eq!(fixture.get("7").summary.indexed_offsets(), 3000);
    assert!(fixture.build(Indexer::key()).bytes < fixture.logs[0].size_from(2000));
}

#[test]
fn a_directory_that_lacks_old_segments_is_not_taken_to_have_no_records_in_their_gaps() {
    let whole = steady_log(200);
    let mut fixture = IndexedLogs::new(vec![whole.clone()]);
    fs::remove_dir_all(&fixture.folder).unwrap();
    elect(&mut fixture, &whole, 1, 0..180);
    fixture.build(Indexer::key());

    fixture.logs = vec![whole.clone()];
    (fixture.logs[0].start, fixture.logs[0].true_start) = (100, Some(0));
    fixture.build(Indexer::key());
    fixture.logs = vec![whole];
    assert_eq!(fixture.get("25").found.len(), 1);
}

#[test]
fn a_rebuild_that_stops_early_is_continued() {
    let mut fixture = IndexedLogs::new(vec![steady_log(5000)]);
    extend(&mut fixture.logs[0], 4000);
    fixture.logs[0].start = 6000;
    let mut broker = ModelBroker::new(fixture.logs.clone());
    let query = Query::forward().memory(2000).fetch_size(10_000).max_bytes(200_000);
    assert!(broker.index(&Index::new(&fixture.folder), &[Indexer::key()], query).error.is_some());
    assert!(fixture.get("6001").summary.indexed_offsets() > 500);
}

#[test]
fn an_index_of_another_log_is_no_fault_of_a_query_for_times() {
    let mut fixture = IndexedLogs::new(vec![steady_log(3000)]);
    fixture.logs[0].truncate(2000);
    let summary = fixture.ask(Query::forward().until(500)).summary;
    assert_eq!((summary.indexed_offsets(), summary.index_faults().len()), (0, 0));
}

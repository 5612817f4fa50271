//! Log directories as crashes, copies and live brokers leave them.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use kseek::blocking::{Scan, Topic};
use kseek::logdir::LogDir;
use kseek::{DoubtKind, Error, ErrorKind, Isolation, Query};
use tempfile::TempDir;

use crate::compress::GZIP;
use crate::disk;
use crate::doubts::hidden_offsets;
use crate::encode::{Rec, V2, wrapper};
use crate::fake::T0;

/// The suffixes of one segment's files.
const SEGMENT_SUFFIXES: [&str; 3] = ["log", "index", "timeindex"];

/// The directory of one partition, `orders-0`.
struct PartitionDir {
    root: TempDir,
    path: PathBuf,
}

impl PartitionDir {
    fn new(segments: &[impl AsRef<[V2]>]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("orders-0");
        disk::write(&path, segments);
        Self { root, path }
    }

    /// Offsets 0 to 29, in segments that start at 0, 10 and 20, with two records in each batch.
    fn plain() -> Self {
        Self::new(&[0, 10, 20].map(|base| [0, 2, 4, 6, 8].map(|at| pair_batch(base + at))))
    }

    fn file(&self, offset: i64, suffix: &str) -> PathBuf {
        disk::file(&self.path, offset, suffix)
    }

    /// Changes the bytes of one of a segment's files, which is created if it is missing.
    fn edit(&self, offset: i64, suffix: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.file(offset, suffix)).unwrap_or_default();
        change(&mut bytes);
        fs::write(self.file(offset, suffix), bytes).unwrap();
    }

    fn remove(&self, offset: i64, suffixes: &[&str]) {
        for suffix in suffixes {
            fs::remove_file(self.file(offset, suffix)).unwrap();
        }
    }

    fn topic(&self) -> Topic {
        LogDir::open([self.root.path()]).unwrap().topic("orders").unwrap()
    }

    fn run(&self, query: Query) -> (Vec<i64>, Option<Error>) {
        drain(self.topic().scan(query))
    }

    #[track_caller]
    fn offsets(&self, query: Query) -> Vec<i64> {
        let (offsets, error) = self.run(query);
        assert!(error.is_none(), "{error:?}");
        offsets
    }

    /// Asserts that the partition has exactly these offsets, with every kind of query that uses a
    /// segment's indexes. The records' timestamps must be in order.
    #[track_caller]
    fn assert_offsets(&self, offsets: impl IntoIterator<Item = i64>) {
        for (query, expected) in queries_with_answers(&Vec::from_iter(offsets)) {
            assert_eq!(self.offsets(query.clone()), expected, "{query:?}");
        }
    }

    /// Asserts that each query gives the right answer, or a prefix of it and a `Corrupt` error.
    #[track_caller]
    fn assert_right_or_corrupt(&self, offsets: &[i64], case: &str) {
        for (query, expected) in queries_with_answers(offsets) {
            match self.run(query.clone()) {
                (found, None) => assert_eq!(found, expected, "{case}: {query:?}"),
                (found, Some(error)) => {
                    assert!(expected.starts_with(&found), "{case}: {found:?} for {query:?}");
                    assert_eq!(error.kind(), ErrorKind::Corrupt, "{case}: {error}");
                }
            }
        }
    }
}

/// Queries by offset and by time on a log that has `offsets`, each with the offsets that it must
/// give.
fn queries_with_answers(offsets: &[i64]) -> Vec<(Query, Vec<i64>)> {
    let mut all = vec![(Query::backward(), offsets.iter().rev().copied().collect())];
    for at in [0, 1, offsets.len() / 2, offsets.len() - 1] {
        let start = offsets[..at].last().map_or(0, |before| before + 1);
        let forward = Query::forward().start(start);
        let since = Query::forward().since(T0 + offsets[at]);
        let queries = [forward.clone().fetch_size(1), forward, since];
        all.extend(queries.map(|query| (query, offsets[at..].to_vec())));
    }
    all
}

/// The offsets of the records that the scan gives, and the error that ends it, if any.
fn drain(mut scan: Scan) -> (Vec<i64>, Option<Error>) {
    let mut offsets = Vec::new();
    let end = scan.try_for_each(|record| record.map(|record| offsets.push(record.offset())));
    (offsets, end.err())
}

/// The offsets that a query finds if only `path` is opened.
#[track_caller]
fn read_alone(path: &Path, query: Query) -> Vec<i64> {
    let scan = LogDir::open([path]).unwrap().topic("orders").unwrap().scan(query.lenient());
    scan.map(|record| record.unwrap().offset()).collect()
}

/// A batch of two records, at `offset` and the next offset. All such batches have the same size.
fn pair_batch(offset: i64) -> V2 {
    V2::new(
        [offset, offset + 1].map(|at| Rec::new(at, T0 + at, format!("k{at:02}"), "value")).into(),
    )
}

fn pair_batch_size() -> usize {
    pair_batch(0).encode().len()
}

fn marker(offset: i64, producer: i64, commits: bool) -> V2 {
    V2::marker(offset, T0 + offset, producer, commits)
}

/// Producer 1 aborts and then commits, and producer 2 commits, each across a segment boundary.
/// Also returns the offsets that a committed read sees.
fn transactional() -> (PartitionDir, [i64; 8]) {
    let partition = PartitionDir::new(&[
        vec![pair_batch(0).in_transaction(1), pair_batch(2).in_transaction(2), pair_batch(4)],
        vec![pair_batch(6).in_transaction(1), marker(8, 1, false), pair_batch(9).in_transaction(1)],
        vec![marker(11, 2, true), marker(12, 1, true), pair_batch(13)],
    ]);
    (partition, [2, 3, 4, 5, 9, 10, 13, 14])
}

#[test]
fn a_tail_that_is_torn_anywhere_ends_at_the_last_whole_batch() {
    for kept in [1, 8, 12, 16, 17, 60, 61, pair_batch_size() - 1] {
        let partition = PartitionDir::plain();
        partition.edit(20, "log", |log| log.truncate(4 * pair_batch_size() + kept));
        partition.assert_offsets(0..28);
    }
}

#[test]
fn a_torn_segment_that_is_not_the_last_is_corrupt() {
    let partition = PartitionDir::plain();
    partition.edit(10, "log", |log| log.truncate(4 * pair_batch_size() + 70));
    let (found, error) = partition.run(Query::forward());
    assert_eq!((found, error.unwrap().kind()), (Vec::from_iter(0..18), ErrorKind::Corrupt));
}

#[test]
fn the_zeros_of_preallocated_files_are_not_data() {
    for zeros in [3, 12, 100_000] {
        let partition = PartitionDir::plain();
        for suffix in ["log", "index", "timeindex"] {
            partition.edit(20, suffix, |bytes| bytes.resize(bytes.len() + zeros, 0));
        }
        partition.assert_offsets(0..30);
    }
}

#[test]
fn a_segment_that_has_just_been_rolled_is_empty() {
    let partition = PartitionDir::plain();
    partition.edit(30, "log", |_| {});
    partition.assert_offsets(0..30);
}

#[test]
fn indexes_and_snapshots_that_are_missing_or_damaged_are_ignored() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() * 2 / 3),
        |bytes| *bytes = Vec::from_iter((0..480_u32).map(|at| (at * 37) as u8)),
        |bytes| bytes.fill(0xff),
    ];
    for suffix in ["index", "timeindex", "txnindex", "snapshot"] {
        for damage in damages.map(Some).into_iter().chain([None]) {
            let (partition, visible) = transactional();
            for base in [0, 6, 11] {
                partition.edit(base, suffix, damage.unwrap_or(Vec::clear));
                if damage.is_none() {
                    fs::remove_file(partition.file(base, suffix)).unwrap();
                }
            }
            partition.assert_offsets(visible);
        }
    }
}

#[test]
fn an_index_entry_that_points_anywhere_is_checked_in_the_log() {
    let partition = PartitionDir::new(&[[0, 2, 4].map(pair_batch)]);
    for position in 0..=3 * pair_batch_size() as u32 {
        partition.edit(0, "index", |index| *index = [3, position].map(u32::to_be_bytes).concat());
        assert_eq!(partition.offsets(Query::forward().start(3)), [3, 4, 5], "{position}");
    }
}

#[test]
fn bytes_in_a_record_that_look_like_a_header_do_not_fool_a_damaged_index() {
    let mut false_header = pair_batch(0).encode();
    false_header[17] ^= 1;
    let carrier = V2::new(vec![Rec::new(0, T0, "k", &false_header)]);
    let position = carrier.encode().len() - false_header.len() - 1;
    let partition = PartitionDir::new(&[[carrier, pair_batch(1), pair_batch(3)]]);
    partition.edit(0, "index", |it| *it = [2, position as u32].map(u32::to_be_bytes).concat());
    assert_eq!(partition.offsets(Query::forward().start(2)), [2, 3, 4]);
}

#[test]
fn indexes_and_snapshots_of_a_log_that_has_since_changed_are_ignored() {
    let partition = PartitionDir::plain();
    // Compaction has rewritten one segment, and the last was truncated and written again.
    let later = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", "another value")]);
    partition
        .edit(10, "log", |log| *log = [pair_batch(12).encode(), pair_batch(18).encode()].concat());
    partition.edit(20, "log", |log| *log = (20..24).flat_map(|at| later(at).encode()).collect());
    partition.edit(28, "snapshot", |it| *it = disk::snapshot(&BTreeMap::from([(1, 2)])));
    partition.assert_offsets((0..10).chain([12, 13]).chain(18..24));
}

#[test]
fn what_the_cleaner_has_deleted_or_not_finished_is_ignored() {
    let partition = PartitionDir::plain();
    for (base, suffix) in
        [(0, "log.deleted"), (10, "log.cleaned"), (20, "log.swap"), (40, "log.deleted")]
    {
        partition.edit(base, suffix, |log| *log = pair_batch(base).encode());
    }
    partition.assert_offsets(0..30);
}

#[test]
fn a_finished_swap_replaces_the_segments_that_it_spans() {
    let partition = PartitionDir::plain();
    partition.edit(0, "log.swap", |log| {
        *log = [pair_batch(4).encode(), pair_batch(18).encode()].concat()
    });
    partition.assert_offsets([4, 5].into_iter().chain(18..30));
}

#[test]
fn a_partition_that_is_there_twice_is_refused_with_both_paths() {
    let first = PartitionDir::plain();
    let second = PartitionDir::plain();
    let dir = LogDir::open([first.root.path(), second.root.path()]).unwrap();
    let message = dir.topic("orders").unwrap_err().to_string();
    assert!(
        [first, second].iter().all(|it| message.contains(it.path.to_str().unwrap())),
        "{message}"
    );
}

#[test]
fn copies_that_are_being_moved_or_deleted_are_not_the_partition() {
    let partition = PartitionDir::plain();
    for ending in ["delete", "future", "stray"] {
        disk::write(
            &partition.root.path().join(format!("orders-0.5e1f-{ending}")),
            &[[pair_batch(0)]],
        );
    }
    assert_eq!(LogDir::open([partition.root.path()]).unwrap().list_topics().unwrap().len(), 1);
    partition.assert_offsets(0..30);
}

#[test]
fn a_directory_that_was_set_aside_is_read_if_it_is_named() {
    let partition = PartitionDir::plain();
    // This checkpoint is for the live partition `orders-0`, not for the directory that was set
    // aside.
    fs::write(partition.root.path().join("log-start-offset-checkpoint"), "0\n1\norders 0 13\n")
        .unwrap();
    for ending in ["delete", "future", "stray"] {
        let path = partition.root.path().join(format!("orders-0.5e1f-{ending}"));
        disk::write(&path, &[[pair_batch(0)]]);
        let topic = LogDir::open([&path]).unwrap().topic("orders").unwrap();
        let (offsets, error) = drain(topic.scan(Query::forward().strict()));
        assert_eq!((offsets, error.is_none()), (vec![0, 1], true));
    }
}

#[test]
fn a_stray_file_that_is_named_like_a_segment_hides_no_partition() {
    let partition = PartitionDir::plain();
    let read_all = || {
        let topic = LogDir::open([partition.root.path()]).unwrap().topic("orders").unwrap();
        drain(topic.scan(Query::forward())).0
    };
    let expected = read_all();
    assert!(!expected.is_empty());
    fs::write(partition.root.path().join("2024.log"), "").unwrap();
    assert_eq!(read_all(), expected);
}

#[cfg(unix)]
#[test]
fn a_link_to_a_directory_of_another_name_says_which_partition_it_is() {
    let root = tempfile::tempdir().unwrap();
    let disk_path = root.path().join("disk");
    let link = root.path().join("orders-3");
    disk::write(&disk_path, &[[pair_batch(0)]]);
    std::os::unix::fs::symlink(&disk_path, &link).unwrap();
    let topic = LogDir::open([link]).unwrap().topic("orders").unwrap();
    assert_eq!(Vec::from_iter(topic.partitions()), [3]);
    let error = topic.latest("no such key").unwrap_err();
    assert_eq!(error.doubt(), Some(DoubtKind::MissingPartition));
}

#[test]
fn a_segment_is_read_alone_if_it_is_named() {
    let partition = PartitionDir::plain();
    assert_eq!(read_alone(&partition.file(10, "log"), Query::forward()), Vec::from_iter(10..20));
    fs::rename(partition.file(0, "log"), partition.file(0, "log.deleted")).unwrap();
    assert_eq!(read_alone(&partition.file(0, "log.deleted"), Query::backward().limit(2)), [9, 8]);

    let error = LogDir::open([partition.file(10, "index")]).unwrap_err();
    assert!(error.to_string().contains("neither a directory nor a segment"), "{error}");
}

#[test]
fn segments_in_a_directory_of_any_name_serve_as_any_topic_unless_other_paths_are_given() {
    let partition = PartitionDir::plain();
    let elsewhere = tempfile::tempdir().unwrap();
    let copy = disk::file(elsewhere.path(), 20, "log");
    fs::copy(partition.file(20, "log"), &copy).unwrap();
    for path in [&copy, elsewhere.path()] {
        assert_eq!(read_alone(path, Query::forward()), Vec::from_iter(20..30));
        assert_eq!(LogDir::open([partition.root.path(), path]).unwrap_err().path(), Some(path));
    }
}

#[test]
fn a_missing_segment_whose_index_is_there_is_an_error() {
    for bases in [&[0][..], &[6], &[11], &[0, 6, 11]] {
        for lost in [&["log"][..], &["log", "index"], &["log", "timeindex"]] {
            let (partition, _) = transactional();
            for &base in bases {
                partition.remove(base, lost);
            }
            let error = partition.topic().latest("k00").unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt);
            assert_eq!(error.path(), Some(&*partition.file(bases[0], "log")), "{error}");
        }
    }
}

#[test]
fn an_index_that_outlasts_its_segment_while_the_broker_renames_them_is_no_error() {
    let partition = PartitionDir::plain();
    fs::rename(partition.file(0, "log"), partition.file(0, "log.deleted")).unwrap();
    partition.assert_offsets(10..30);
    fs::rename(partition.file(10, "log"), partition.file(10, "log.swap")).unwrap();
    partition.assert_offsets(10..30);
}

#[test]
fn an_index_below_the_start_of_the_log_is_no_error() {
    let checkpoints = [
        ("log-start-offset-checkpoint", "0\n1\norders 0 "),
        ("orders-0/leader-epoch-checkpoint", "0\n1\n7 "),
    ];
    for (name, text) in checkpoints {
        let partition = PartitionDir::plain();
        partition.remove(0, &["log"]);
        partition.remove(10, &["log"]);
        fs::write(partition.root.path().join(name), format!("{text}20\n")).unwrap();
        partition.assert_offsets(20..30);
        fs::write(partition.root.path().join(name), format!("{text}19\n")).unwrap();
        assert_eq!(
            partition.run(Query::forward()).1.unwrap().path(),
            Some(&*partition.file(10, "log"))
        );
    }
}

#[test]
fn records_that_the_log_has_and_the_files_lack_are_in_doubt() {
    // The start in `log-start-offset-checkpoint`, the start of the first epoch in
    // `leader-epoch-checkpoint`, and the first offset that must be reported missing.
    let cases = [
        (Some(0), None, Some(0)),
        (None, Some(0), Some(0)),
        (Some(0), Some(4), Some(4)),
        (Some(0), Some(15), Some(0)),
        // Retention has moved on, and the checkpoint lags.
        (Some(4), Some(10), None),
        (None, None, None),
    ];
    for (checkpoint, epoch, missing) in cases {
        let partition = PartitionDir::plain();
        partition.remove(0, &SEGMENT_SUFFIXES);
        let checkpoints = [
            ("log-start-offset-checkpoint", checkpoint.map(|it| format!("0\n1\norders 0 {it}\n"))),
            ("orders-0/leader-epoch-checkpoint", epoch.map(|it| format!("0\n1\n7 {it}\n"))),
        ];
        for (name, text) in checkpoints {
            if let Some(text) = text {
                fs::write(partition.root.path().join(name), text).unwrap();
            }
        }
        assert_missing(&partition.topic(), missing.map(|start| start..10));
    }
}

#[test]
fn what_came_before_a_lone_segment_is_in_doubt() {
    let partition = PartitionDir::plain();
    let topic = LogDir::open([partition.file(20, "log")]).unwrap().topic("orders").unwrap();
    assert_missing(&topic, Some(0..20));
}

#[test]
fn a_transaction_that_ends_after_a_lone_segment_is_open() {
    let (partition, _) = transactional();
    let topic = LogDir::open([partition.file(0, "log")]).unwrap().topic("orders").unwrap();
    let mut scan = topic.scan(Query::backward().key("k00").lenient());
    assert_eq!((scan.by_ref().count(), hidden_offsets(&scan.summary())), (0, 6));
}

/// Asserts that exactly `offsets` are reported as missing from the files, which makes a search for
/// `k03` uncertain. The files must hold the offsets from 20 on, and must not hold `k03`.
#[track_caller]
fn assert_missing(topic: &Topic, offsets: Option<Range<i64>>) {
    let mut scan = topic.scan(Query::backward().key("k03").lenient());
    assert_eq!((scan.by_ref().count(), scan.summary().is_certain()), (0, offsets.is_none()));
    let doubts = Vec::from_iter(scan.summary().doubts().map(|it| (it.kind(), it.offsets())));
    assert_eq!(doubts, Vec::from_iter(offsets.clone().map(|it| (DoubtKind::Missing, it))));
    let miss = topic.latest("k03").map(|it| it.is_absent()).map_err(|it| it.kind());
    assert_eq!(miss, offsets.map_or(Ok(true), |_| Err(ErrorKind::Incomplete)));
    assert!(topic.latest("k25").unwrap().record().is_some());
    assert!(drain(topic.scan(Query::forward().start(20).strict())).1.is_none());
}

#[test]
fn records_below_the_checkpointed_start_are_gone() {
    let partition = PartitionDir::plain();
    let checkpoint = partition.root.path().join("log-start-offset-checkpoint");
    fs::write(&checkpoint, "0\r\n2\r\nother 0 25\r\norders 0 13\r\n").unwrap();
    partition.assert_offsets(13..30);
    fs::write(&checkpoint, "0\n1\norders 0\n").unwrap();
    assert_eq!(partition.run(Query::forward()).1.unwrap().path(), Some(&*checkpoint));
}

#[test]
fn a_corrupt_batch_matters_only_if_the_answer_depends_on_it() {
    let partition = PartitionDir::plain();
    partition.edit(10, "log", |log| log[2 * pair_batch_size() + 70] ^= 1);
    assert_eq!(partition.topic().latest("k16").unwrap().record().unwrap().offset(), 16);
    assert_eq!(partition.offsets(Query::forward().limit(14)), Vec::from_iter(0..14));
    assert_eq!(partition.offsets(Query::forward().start(16)), Vec::from_iter(16..30));
    for key in ["k03", "absent"] {
        let error = partition.topic().latest(key).unwrap_err();
        assert!(error.kind() == ErrorKind::Corrupt && matches!(error.offset(), Some(14 | 15)));
    }
}

#[test]
fn a_last_batch_with_corrupt_records_does_not_hide_those_before_it() {
    let partition = PartitionDir::plain();
    partition.edit(20, "log", |log| log[4 * pair_batch_size() + 70..].fill(0));
    let (found, error) = partition.run(Query::forward());
    assert_eq!((found, error.unwrap().kind()), (Vec::from_iter(0..28), ErrorKind::Corrupt));
}

/// For speed, batch headers are read without checking their CRCs. The base offset, in the first 8
/// bytes, is not damaged here, since no checksum covers it.
#[test]
fn damage_to_any_field_of_any_header_gives_the_right_answer_or_an_error() {
    // A byte of the header and the bit to flip in it, for the length, magic, attributes, last
    // offset, greatest timestamp, producer id and record count.
    let flips = [
        (10, 1),
        (11, 64),
        (16, 2),
        (22, 16),
        (22, 32),
        (26, 1),
        (26, 4),
        (38, 1),
        (50, 8),
        (60, 2),
    ];
    for (base, has_index_files) in
        [0, 6, 11].into_iter().flat_map(|base| [(base, true), (base, false)])
    {
        let (partition, visible) = transactional();
        if !has_index_files {
            let index_files = [(base, "timeindex"), (6, "snapshot"), (11, "snapshot")];
            for (offset, suffix) in index_files {
                partition.edit(offset, suffix, Vec::clear);
            }
        }
        let intact = fs::read(partition.file(base, "log")).unwrap();
        let mut position = 0;
        for batch in kseek::batch::batches(&intact) {
            for (at, mask) in flips {
                partition.edit(base, "log", |log| log[position + at] ^= mask);
                let case = format!("segment {base}, batch at {position}, byte {at} ^ {mask}");
                partition.assert_right_or_corrupt(&visible, &case);
                partition.edit(base, "log", |log| log.clone_from(&intact));
            }
            position += batch.unwrap().as_bytes().len();
        }
    }
}

#[test]
fn a_damaged_length_that_swallows_the_next_batch_is_an_error() {
    for (base, position) in [(6, 0), (11, marker(0, 0, true).encode().len())] {
        let (partition, visible) = transactional();
        partition.edit(base, "log", |log| {
            let sizes = kseek::batch::batches(&log[position..]).take(2);
            let size: usize = sizes.map(|batch| batch.unwrap().as_bytes().len()).sum();
            log[position + 8..position + 12].copy_from_slice(&(size as u32 - 12).to_be_bytes());
        });
        partition.edit(base, "index", Vec::clear);
        partition.assert_right_or_corrupt(&visible, &format!("segment {base}"));
    }
}

#[test]
fn a_damaged_time_is_not_taken_for_the_greatest_or_passed_over() {
    let partition = PartitionDir::plain();
    partition.edit(20, "log", |log| log[4 * pair_batch_size() + 37] = 0);
    assert_eq!(
        partition.topic().max_timestamp_offsets([0]).unwrap_err().kind(),
        ErrorKind::Corrupt
    );
    assert_eq!(partition.topic().offsets_at(T0 + 28, [0]).unwrap_err().kind(), ErrorKind::Corrupt);
}

#[test]
fn transactions_across_segments_are_judged_by_their_markers() {
    let (partition, visible) = transactional();
    partition.assert_offsets(visible);
    let all = partition.offsets(Query::forward().isolation(Isolation::ReadUncommitted));
    assert_eq!(all, [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 13, 14]);
}

#[test]
fn a_transaction_left_open_segments_ago_hides_what_follows_with_or_without_an_intact_snapshot() {
    let partition = PartitionDir::new(&[
        vec![pair_batch(0), pair_batch(2).in_transaction(1)],
        vec![pair_batch(4)],
        vec![pair_batch(6)],
    ]);
    for damaged in [None, Some(6), Some(4)] {
        // The last byte is that of the transaction's first offset.
        if let Some(base) = damaged {
            partition.edit(base, "snapshot", |it| *it.last_mut().unwrap() ^= 4);
        }
        partition.assert_offsets(0..2);
        let lookup = partition.topic().latest("k07").unwrap();
        assert_eq!((lookup.is_absent(), hidden_offsets(lookup.summary())), (true, 6));
    }
}

/// Kafka 1.1's cleaner can remove a commit marker and keep the transaction's records.
#[test]
fn committed_records_are_shown_although_their_marker_was_removed() {
    let first = vec![pair_batch(0), pair_batch(2).in_transaction(1), marker(4, 1, true)];
    let partition = PartitionDir::new(&[first, vec![pair_batch(5)]]);
    partition.edit(0, "log", |log| log.truncate(2 * pair_batch_size()));
    partition.assert_offsets([0, 1, 2, 3, 5, 6]);
}

#[test]
fn files_that_change_under_a_scan_give_the_right_answer_or_an_error() {
    type Change = fn(&PartitionDir);
    let retention: Change = |dir| {
        dir.remove(0, &SEGMENT_SUFFIXES);
        dir.remove(10, &SEGMENT_SUFFIXES);
    };
    let truncation: Change = |it| it.edit(20, "log", |log| log.truncate(pair_batch_size()));
    let deletion: Change = |it| fs::remove_dir_all(&it.path).unwrap();
    let new_topic: Change =
        |it| fs::write(it.path.join("partition.metadata"), "topic_id: B").unwrap();
    let segment_merge: Change = |dir| {
        dir.edit(0, "log", |log| log.extend(fs::read(dir.file(10, "log")).unwrap()));
        fs::remove_file(dir.file(10, "log")).unwrap();
    };
    let roll: Change = |it| it.edit(30, "log", |log| *log = pair_batch(30).encode());
    let fatal =
        [retention, truncation, deletion, new_topic].map(|it| (it, Some(ErrorKind::LogChanged)));
    for (change, kind) in fatal.into_iter().chain([(segment_merge, None), (roll, None)]) {
        let partition = PartitionDir::plain();
        fs::write(partition.path.join("partition.metadata"), "topic_id: A").unwrap();
        let mut scan = partition.topic().scan(Query::forward().fetch_size(1).memory(1));
        assert_eq!(scan.next().unwrap().unwrap().offset(), 0);
        change(&partition);
        let (found, error) = drain(scan);
        assert_eq!(error.map(|error| error.kind()), kind, "{found:?}");
        assert_eq!(
            found,
            Vec::from_iter(1..if kind.is_some() { found.len() as i64 + 1 } else { 30 })
        );
    }
}

#[test]
fn nothing_is_ever_written() {
    fn state(path: &Path) -> Vec<(PathBuf, std::time::SystemTime, Option<Vec<u8>>)> {
        let own =
            (path.to_owned(), path.metadata().unwrap().modified().unwrap(), fs::read(path).ok());
        let children = fs::read_dir(path).into_iter().flatten();
        let mut all: Vec<_> =
            children.flat_map(|it| state(&it.unwrap().path())).chain([own]).collect();
        all.sort();
        all
    }
    // A broker would repair all of these.
    let partition = PartitionDir::plain();
    partition.edit(20, "log", |log| log.truncate(4 * pair_batch_size() + 20));
    partition.edit(10, "log.cleaned", |_| {});
    fs::remove_file(partition.file(0, "index")).unwrap();
    let before = state(partition.root.path());
    partition.assert_offsets(0..28);
    assert_eq!(state(partition.root.path()), before);
}

/// A compressed legacy batch states only its last offset, which may lie past the end of the range.
#[test]
fn a_range_may_start_and_end_inside_compressed_legacy_batches() {
    let partition = PartitionDir::new(&[[pair_batch(0)]]);
    let record = |offset| Rec::new(offset, T0 + offset, "k", "v");
    let batch = |first| wrapper(1, 0, GZIP, &Vec::from_iter((first..first + 4).map(record)));
    partition.edit(0, "log", |bytes| *bytes = [0, 4, 8].map(batch).concat());
    for (range, fetch_size) in [(1..3, 1), (1..6, 1), (2..9, 1), (5..10, 150), (0..11, 1 << 20)] {
        let narrow = |query: Query| query.start(range.start).end(range.end).fetch_size(fetch_size);
        let forward = narrow(Query::forward());
        let backward = narrow(Query::backward());
        assert_eq!(partition.run(forward).0, Vec::from_iter(range.clone()));
        assert_eq!(partition.run(backward).0, Vec::from_iter(range.rev()));
    }
}

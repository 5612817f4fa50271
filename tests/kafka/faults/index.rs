//! Tests that an index survives or detects broker restarts, lost records, damaged files and
//! interrupted builds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;
use std::{env, thread};

use kseek::index::{Index, Indexer};
use kseek::{Client, Isolation, Query, batch};

use super::{RECORDS, long_topic, numbered_records};
use crate::harness::{
    IndexPair, LibraryReader, TestCluster, TestTopic, WarmClient, kafka_version, shared_cluster,
    wait_until,
};

/// The environment variable that makes a child process build an index. It holds a broker's address,
/// a topic and a directory, separated by spaces.
const BUILD: &str = "KSEEK_TEST_BUILD";

/// Returns the files with this extension at any depth below `directory`.
fn files_with_extension(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.extension() {
        Some(found) if found == extension => vec![path],
        _ => files_with_extension(&path, extension),
    };
    paths.flat_map(within).collect()
}

/// Returns the leader epoch of each batch in the first segment of partition 0.
fn leader_epochs(topic: &TestTopic) -> Vec<Option<i32>> {
    let bytes = fs::read(&topic.segments(0)[0]).unwrap();
    batch::batches(&bytes).map(|batch| batch.unwrap().leader_epoch()).collect()
}

/// Builds an index with so little memory that the build publishes, merges and removes files all the
/// time. Returns how many offsets it read.
fn build_in_small_steps(reader: &LibraryReader, topic: &str, index: &Index) -> i64 {
    reader.index(topic, index, &[Indexer::key()], Query::forward().fetch_size(2000).memory(1))
}

/// The scenarios share one test, because each needs a broker of its own, which is slow to start.
#[test]
#[ignore = "needs Kafka"]
fn a_broker_restarts_having_lost_records_and_then_another_cluster_takes_its_place() {
    let kafka: &TestCluster = Box::leak(TestCluster::start(1, &[]).into());
    let [intact, truncated] = [(); 2].map(|()| TestTopic::on(kafka, 1, &[]));
    let producers = [&intact, &truncated].map(|topic| topic.producer(&[]));
    for producer in &producers {
        producer.write("a@1 b@2");
    }
    let segment = File::options().write(true).open(&truncated.segments(0)[0]).unwrap();
    let first_batch = segment.metadata().unwrap().len();
    let last_batch = format!("c@3 d={}@4", "v".repeat(8000));
    for producer in &producers {
        producer.write(&last_batch);
    }
    let [intact_indexes, truncated_indexes] = [&intact, &truncated].map(IndexPair::of);
    let warm_clients =
        [WarmClient::of(&intact, &intact_indexes), WarmClient::of(&truncated, &truncated_indexes)];
    let look_up = |at: usize, key| warm_clients[at].look_up(key, Isolation::ReadCommitted);
    assert!(look_up(0, "c").record.is_some() && look_up(1, "c").record.is_some());

    kafka.node(1).stop();
    segment.set_len(first_batch).unwrap();
    fs::remove_file(kafka.log_dir().join(".kafka_cleanshutdown")).unwrap();
    kafka.node(1).start();
    wait_until("the broker leads again", || intact.leader(0) == 1 && truncated.leader(0) == 1);

    intact.producer(&[]).write("e@5");
    intact_indexes.assert_covers(4);
    // After the restart the client verifies the index's last batch again, but only once.
    if kafka_version() >= (4, 0) {
        let requests = [(); 3].map(|()| look_up(0, "a").requests);
        assert!(requests[0] > 5 && requests[2] == 5, "{requests:?}");
    }
    assert_eq!(intact_indexes.update(), [1, 1]);
    truncated.producer(&[]).write("x@3 y@4").write("z@5");
    // Under ZooKeeper a restart keeps the leader epoch, so only the batch shows the truncation.
    let epochs = leader_epochs(&truncated);
    assert_eq!(epochs[0] == epochs[1], kafka_version() < (4, 0), "{epochs:?}");
    for _ in 0..3 {
        assert_eq!(look_up(1, "x").record.unwrap().offset, 2);
    }
    truncated_indexes.assert_rejected("truncated", 5);

    kafka.replace();
    intact.create(1, &[]);
    intact.producer(&[]).write("p@1 q@2").write("r@3 s@4").write("t@5").write("a@6");
    assert_eq!(intact_indexes.check(Isolation::ReadCommitted).map(|it| it.offsets), [0, 0]);
    assert_eq!(intact_indexes.update(), [6, 6]);
    intact_indexes.assert_covers(6);
    let listed = Index::new(&intact_indexes.directories()[0]).list().unwrap();
    assert_ne!(listed[0].cluster_id(), listed[listed.len() - 1].cluster_id());
    kafka.end();
}

#[test]
#[ignore = "needs Kafka"]
fn files_are_cut_zeroed_and_flipped() {
    let topic = TestTopic::of(&["a b c a"]);
    let indexes = IndexPair::of(&topic);
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage); 6] = [
        ("cut short", Vec::clear),
        ("not of the size", |bytes| bytes.truncate(bytes.len() - 1)),
        ("not an index file", |bytes| bytes.fill(0)),
        ("version 200", |bytes| bytes[11] = 200),
        ("header is damaged", |bytes| bytes[40] ^= 1),
        ("fails its checksum", |bytes| {
            let header_bytes = u32::from_be_bytes(*bytes[12..].first_chunk().unwrap());
            bytes[header_bytes as usize] ^= 1;
        }),
    ];
    for (cause, damage) in damages {
        for path in indexes
            .directories()
            .iter()
            .flat_map(|directory| files_with_extension(directory, "run"))
        {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        indexes.assert_rejected(cause, 4);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn two_builds_and_a_query_run_at_once() {
    let topic = long_topic(shared_cluster(), 2, &[]);
    let directory = tempfile::tempdir().unwrap();
    let index = Index::new(&directory);
    let producer = topic.producer(&["batch.size=2000"]);
    let readers = LibraryReader::both(shared_cluster());
    let build = |reader: &LibraryReader| build_in_small_steps(reader, &topic.name, &index);
    let query = Query::backward().keys(["key-0", "key-7", "key-299", "absent"]);
    for round in 1..=3 {
        producer.send(&numbered_records(2, round * RECORDS..(round + 1) * RECORDS));
        let ask = |reader: &LibraryReader| reader.assert_index_agrees(&index, &topic, &query);
        thread::scope(|scope| {
            let builds = readers.each_ref().map(|reader| scope.spawn(|| build(reader)));
            while !builds.iter().all(|build| build.is_finished()) {
                for reader in &readers {
                    ask(reader);
                }
            }
        });
        assert_eq!(readers.each_ref().map(ask), [((round + 1) * RECORDS) as u64; 2]);
    }
    assert_eq!(readers.each_ref().map(build), [0, 0]);
    // A leftover index file would make some offsets count twice.
    assert!(index.list().unwrap().iter().all(|it| it.offsets() == 4 * RECORDS as u64));
}

/// Runs the calling test again, with `BUILD` set, in a process whose files are limited to
/// 1.5 KiB. A write past the limit kills the process, unless the shell code in `prelude` turns that
/// into an error.
fn build_with_file_size_limit(prelude: &str, topic: &TestTopic, directory: &Path) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prelude} ulimit -c 0; ulimit -f 3; exec \"$@\""), "sh"]);
    shell.arg(env::current_exe().unwrap());
    shell.args(["--ignored", "--exact", thread::current().name().unwrap()]);
    shell.env(BUILD, format!("{} {} {}", topic.kafka.address(), topic.name, directory.display()));
    shell.output().unwrap()
}

#[test]
#[ignore = "needs Kafka"]
fn a_build_is_killed_in_mid_write_or_runs_out_of_room() {
    if let Ok(arguments) = env::var(BUILD) {
        let [address, topic, directory] = *Vec::from_iter(arguments.splitn(3, ' ')) else {
            panic!()
        };
        let reader = LibraryReader::connect(Client::builder([address]));
        build_in_small_steps(&reader, topic, &Index::new(directory));
        return;
    }

    let topic = long_topic(shared_cluster(), 1, &[]);
    let reader = LibraryReader::cluster(shared_cluster());
    let query = Query::backward().keys(["key-0", "key-7", "key-299", "absent"]);
    for (prelude, is_killed) in [("", true), ("trap '' XFSZ;", false)] {
        let directory = tempfile::tempdir().unwrap();
        let output = build_with_file_size_limit(prelude, &topic, directory.path());
        let is_reported =
            String::from_utf8_lossy(&output.stdout).contains("cannot write the index");
        assert_eq!(
            (output.status.code().is_none(), is_reported),
            (is_killed, !is_killed),
            "{output:?}"
        );

        let index = Index::new(&directory);
        let covered = reader.assert_index_agrees(&index, &topic, &query).cast_signed();
        assert!((1..RECORDS).contains(&covered), "{covered}");

        // Only a killed build leaves its `.draft` file. The next build removes that file once it is
        // too old to be in use.
        let drafts = files_with_extension(directory.path(), "draft");
        assert_eq!(drafts.len(), usize::from(is_killed));
        for draft in drafts {
            File::open(draft).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(build_in_small_steps(&reader, &topic.name, &index), RECORDS - covered);
        assert_eq!(reader.assert_index_agrees(&index, &topic, &query), RECORDS as u64);
        assert_eq!(index.list().unwrap()[0].offsets(), RECORDS as u64);
        assert!(files_with_extension(directory.path(), "draft").is_empty());
    }
}

//! What an index has to outlive, or notice: restarts, lost records, damage and broken builds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;
use std::{env, thread};

use kseek::index::{Index, Indexer};
use kseek::{Client, Isolation, Query, batch};

use super::{RECORDS, long_log, records};
use crate::lab::{Indexes, Kafka, Log, Reader, Regular, kafka, version, wait_until};

/// Holds an address, a topic and a folder.
const BUILD: &str = "KSEEK_TEST_BUILD";

/// The files, in any depth, whose names end so.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.extension() {
        Some(found) if found == extension => vec![path],
        _ => files(&path, extension),
    };
    paths.flat_map(within).collect()
}

fn leader_epochs(log: &Log) -> Vec<Option<i32>> {
    let bytes = fs::read(&log.segments(0)[0]).unwrap();
    batch::batches(&bytes).map(|batch| batch.unwrap().leader_epoch()).collect()
}

/// With so little memory, a build publishes, merges and removes files all the time.
fn build_in_small_steps(reader: &Reader, topic: &str, index: &Index) -> i64 {
    reader.index(topic, index, &[Indexer::key()], Query::forward().fetch_size(2000).memory(1))
}

/// One test, since each step costs the start of a broker.
#[test]
#[ignore = "needs Kafka"]
fn a_broker_restarts_having_lost_records_and_then_another_cluster_takes_its_place() {
    let kafka: &Kafka = Box::leak(Kafka::start(1, &[]).into());
    let [kept, cut] = [(); 2].map(|()| Log::on(kafka, 1, &[]));
    let producers = [&kept, &cut].map(|log| log.producer(&[]));
    producers.iter().for_each(|producer| _ = producer.write("a@1 b@2"));
    let segment = File::options().write(true).open(&cut.segments(0)[0]).unwrap();
    let first_batch = segment.metadata().unwrap().len();
    let last_batch = format!("c@3 d={}@4", "v".repeat(8000));
    producers.iter().for_each(|producer| _ = producer.write(&last_batch));
    let [of_kept, of_cut] = [&kept, &cut].map(Indexes::of);
    let regulars = [Regular::of(&kept, &of_kept), Regular::of(&cut, &of_cut)];
    let look_up = |at: usize, key| regulars[at].look_up(key, Isolation::ReadCommitted);
    assert!(look_up(0, "c").0.is_some() && look_up(1, "c").0.is_some());

    kafka.node(1).stop();
    segment.set_len(first_batch).unwrap();
    fs::remove_file(kafka.log_dir().join(".kafka_cleanshutdown")).unwrap();
    kafka.node(1).start();
    wait_until("the broker leads again", || kept.leader(0) == 1 && cut.leader(0) == 1);

    kept.producer(&[]).write("e@5");
    of_kept.assert_cover(4);
    // The index's last batch is compared again, but only once.
    if version() >= (4, 0) {
        let requests = [(); 3].map(|()| look_up(0, "a").1);
        assert!(requests[0] > 5 && requests[2] == 5, "{requests:?}");
    }
    assert_eq!(of_kept.update(), [1, 1]);
    cut.producer(&[]).write("x@3 y@4").write("z@5");
    // Under ZooKeeper the epoch is still the same, so only the batch can tell.
    let epochs = leader_epochs(&cut);
    assert_eq!(epochs[0] == epochs[1], version() < (4, 0), "{epochs:?}");
    for _ in 0..3 {
        assert_eq!(look_up(1, "x").0.unwrap().offset, 2);
    }
    of_cut.assert_refused("truncated", 5);

    kafka.replace();
    kept.create(1, &[]);
    kept.producer(&[]).write("p@1 q@2").write("r@3 s@4").write("t@5").write("a@6");
    assert_eq!(of_kept.check(Isolation::ReadCommitted).map(|it| it.offsets), [0, 0]);
    assert_eq!(of_kept.update(), [6, 6]);
    of_kept.assert_cover(6);
    let listed = Index::new(&of_kept.folders()[0]).list().unwrap();
    assert_ne!(listed[0].cluster_id(), listed[listed.len() - 1].cluster_id());
    kafka.end();
}

#[test]
#[ignore = "needs Kafka"]
fn files_are_cut_zeroed_and_flipped() {
    let log = Log::of(&["a b c a"]);
    let indexes = Indexes::of(&log);
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage); 6] = [
        ("cut short", Vec::clear),
        ("not of the size", |bytes| bytes.truncate(bytes.len() - 1)),
        ("not an index file", |bytes| bytes.fill(0)),
        ("version 200", |bytes| bytes[11] = 200),
        ("header is damaged", |bytes| bytes[40] ^= 1),
        ("fails its checksum", |bytes| *bytes.iter_mut().nth_back(12).unwrap() ^= 1),
    ];
    for (cause, damage) in damages {
        for path in indexes.folders().iter().flat_map(|folder| files(folder, "run")) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        indexes.assert_refused(cause, 4);
    }
}

#[test]
#[ignore = "needs Kafka"]
fn two_builds_and_a_query_run_at_once() {
    let (log, folder) = (long_log(kafka(), 2, &[]), tempfile::tempdir().unwrap());
    let (index, producer) = (Index::new(&folder), log.producer(&["batch.size=2000"]));
    let readers = Reader::both(kafka());
    let build = |reader: &Reader| build_in_small_steps(reader, &log.name, &index);
    let query = Query::backward().keys(["key-0", "key-7", "key-299", "absent"]);
    for round in 1..=3 {
        producer.send(&records(2, round * RECORDS..(round + 1) * RECORDS));
        let ask = |reader: &Reader| reader.assert_same_with(&index, &log, &query);
        thread::scope(|scope| {
            let builds = readers.each_ref().map(|reader| scope.spawn(|| build(reader)));
            while !builds.iter().all(|build| build.is_finished()) {
                readers.iter().for_each(|reader| _ = ask(reader));
            }
        });
        assert_eq!(readers.each_ref().map(ask), [((round + 1) * RECORDS) as u64; 2]);
    }
    assert_eq!(readers.each_ref().map(build), [0, 0]);
    // Nothing is left over, or some offsets would be counted twice.
    assert!(index.list().unwrap().iter().all(|it| it.offsets() == 4 * RECORDS as u64));
}

/// Runs the calling test again, with `BUILD` set, in a process whose files cannot pass a few KiB.
/// The write that would go further kills it, unless `prelude` makes that an error.
fn build_with_little_room(prelude: &str, log: &Log, folder: &Path) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prelude} ulimit -c 0; ulimit -f 8; exec \"$@\""), "sh"]);
    shell.arg(env::current_exe().unwrap());
    shell.args(["--ignored", "--exact", thread::current().name().unwrap()]);
    shell.env(BUILD, format!("{} {} {}", log.kafka.address(), log.name, folder.display()));
    shell.output().unwrap()
}

#[test]
#[ignore = "needs Kafka"]
fn a_build_is_killed_in_mid_write_or_runs_out_of_room() {
    if let Ok(order) = env::var(BUILD) {
        let [address, topic, folder] = *Vec::from_iter(order.splitn(3, ' ')) else { panic!() };
        let reader = Reader::connect(Client::builder([address]));
        build_in_small_steps(&reader, topic, &Index::new(folder));
        return;
    }

    let (log, reader) = (long_log(kafka(), 1, &[]), Reader::cluster(kafka()));
    let query = Query::backward().keys(["key-0", "key-7", "key-299", "absent"]);
    for (prelude, is_killed) in [("", true), ("trap '' XFSZ;", false)] {
        let folder = tempfile::tempdir().unwrap();
        let output = build_with_little_room(prelude, &log, folder.path());
        let is_told = String::from_utf8_lossy(&output.stdout).contains("cannot write the index");
        assert_eq!(
            (output.status.code().is_none(), is_told),
            (is_killed, !is_killed),
            "{output:?}"
        );

        let index = Index::new(&folder);
        let covered = reader.assert_same_with(&index, &log, &query).cast_signed();
        assert!((1..RECORDS).contains(&covered), "{covered}");

        // Only a killed build leaves its draft, which goes once nobody can be writing to it.
        let drafts = files(folder.path(), "draft");
        assert_eq!(drafts.len(), usize::from(is_killed));
        for draft in drafts {
            File::open(draft).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(build_in_small_steps(&reader, &log.name, &index), RECORDS - covered);
        assert_eq!(reader.assert_same_with(&index, &log, &query), RECORDS as u64);
        assert_eq!(index.list().unwrap()[0].offsets(), RECORDS as u64);
        assert!(files(folder.path(), "draft").is_empty());
    }
}

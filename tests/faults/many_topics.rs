//! Commands on many topics. They must print what they print for one topic after another, and make
//! no more requests for ten times as many topics.

use std::fs;
use std::path::Path;
use std::process::Command;

use kafka_protocol::messages::ApiKey;
use kseek::{ErrorKind, Query};

use crate::encode::{Rec, V2};
use crate::fake::{FakeCluster, LONG_TIMEOUT, Log, PRODUCER, T0};

/// The most Metadata requests of a command. Their number varies, since cached metadata expires.
const MAX_METADATA_REQUESTS: usize = 6;

/// What a run of the command printed.
#[derive(Debug, Default, PartialEq)]
struct Printed {
    code: i32,
    rows: String,
    notes: String,
}

fn topic_names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("t{number:02}")).collect()
}

/// One broker with the topics `t00`, `t01` and so on. Each has a partition of 10 records, and one
/// of 16 whose last record is in an open transaction.
fn cluster(topics: usize) -> FakeCluster {
    let mut held_back = Log { open_transaction: Some(15), ..Log::with_batches(3) };
    held_back.append(&V2::new(vec![Rec::new(15, T0 + 15, "k", "v")]).in_transaction(PRODUCER));
    let fake = FakeCluster::new(vec![Log::with_batches(2), held_back]);
    fake.state(|state| state.other_topics = topic_names(topics));
    fake
}

fn kseek(fake: &FakeCluster, line: &str) -> Printed {
    run(&mut fake.command(line))
}

/// Runs `kseek index` with these arguments, and keeps the indexes in `folder`. The notes name that
/// folder as `FOLDER`.
fn index(fake: &FakeCluster, folder: &Path, arguments: &str) -> Printed {
    let printed = run(fake.command(&format!("index {arguments}")).env("KSEEK_INDEX_DIR", folder));
    Printed { notes: printed.notes.replace(folder.to_str().unwrap(), "FOLDER"), ..printed }
}

fn run(command: &mut Command) -> Printed {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Printed {
        code: output.status.code().unwrap(),
        rows: text(output.stdout),
        notes: text(output.stderr),
    }
}

/// Returns how many requests for offsets, records and producers have come since the last call, and
/// asserts that there have been few for metadata.
#[track_caller]
fn take_request_count(fake: &FakeCluster) -> usize {
    assert!(fake.request_count(ApiKey::Metadata) <= MAX_METADATA_REQUESTS);
    let keys = [ApiKey::ListOffsets, ApiKey::Fetch, ApiKey::DescribeProducers];
    let count = keys.into_iter().map(|key| fake.request_count(key)).sum();
    fake.state(|state| state.requests.clear());
    count
}

/// The rows of a command that is run on each of the first `topics` topics in turn.
fn rows_topic_by_topic(fake: &FakeCluster, topics: usize, command: &str, flags: &str) -> String {
    let rows = |name: &String| kseek(fake, &format!("{command} {name} {flags}")).rows;
    topic_names(topics).iter().map(rows).collect()
}

#[test]
fn offsets_shares_its_requests_among_topics() {
    // No record of the first partition is as late as this, so a scan checks the broker's answer.
    let late = format!("--time {}", T0 + 12);
    for flags in ["--json", "--json -p 1", "--time latest", "--time max-timestamp", &late] {
        let [few, many] = [4, 40].map(|topics| {
            let fake = cluster(topics);
            let printed = kseek(&fake, &format!("offsets t* {flags}"));
            assert!(printed.code == 0 && printed.rows.lines().count() >= topics, "{printed:?}");
            let requests = take_request_count(&fake);
            assert!(printed.rows.starts_with(&rows_topic_by_topic(&fake, 4, "offsets", flags)));
            requests
        });
        assert_eq!(few, many, "{flags}");
    }
}

#[test]
fn transactions_shares_its_requests_among_topics() {
    for describes_producers in [true, false] {
        let [few, many] = [4, 40].map(|topics| {
            let fake = cluster(topics);
            fake.state(|state| state.describes_producers = describes_producers);
            let printed = kseek(&fake, "transactions t* --json");
            assert_eq!(printed.rows.lines().count(), topics, "{printed:?}");
            for (row, topic) in printed.rows.lines().zip(topic_names(topics)) {
                let row: serde_json::Value = serde_json::from_str(row).unwrap();
                assert_eq!(row["topic"], topic);
                assert_eq!(row["first_offset"], 15);
                assert_eq!(row["first_timestamp"], T0 + 15);
            }
            assert_eq!(
                fake.request_count(ApiKey::DescribeProducers),
                usize::from(describes_producers)
            );
            take_request_count(&fake)
        });
        assert_eq!(few, many);
    }
}

#[test]
fn the_topics_before_one_that_fails_are_printed() {
    let fake = cluster(4);
    fake.state(|state| state.unreadable_topics = vec!["t02".into()]);
    for (command, rows) in [("offsets", 4), ("transactions", 2)] {
        let printed = kseek(&fake, &format!("{command} t* --json"));
        assert_eq!((printed.code, printed.rows.lines().count()), (2, rows), "{printed:?}");
        assert!(printed.notes.contains("topic t02") && printed.notes.contains("Read ACL"));
    }
}

#[test]
fn max_bytes_applies_to_each_topic_of_offsets() {
    let fake = cluster(40);
    assert_eq!(kseek(&fake, "offsets t* --max-bytes 20000"), kseek(&fake, "offsets t*"));
    assert_eq!(kseek(&fake, "offsets t* --max-bytes 1").code, 2);
}

#[test]
fn index_shares_its_requests_among_topics() {
    let [few, many] = [4, 40].map(|topics| {
        let fake = cluster(topics);
        let folder = tempfile::tempdir().unwrap();
        // The second run is an update, which checks the existing files against the log.
        [26, 5].map(|read| {
            let printed = index(&fake, folder.path(), "t* --json");
            assert_eq!(
                printed.rows.matches(&format!(r#""offsets_read":{read},"#)).count(),
                topics,
                "{printed:?}"
            );
            fake.state(|state| state.logs[0].produce());
            take_request_count(&fake)
        })
    });
    assert_eq!(few, many);
}

#[test]
fn index_reports_each_topic_as_if_it_were_alone() {
    let fake = cluster(6);
    let steps = [
        ("", vec![]),
        ("--on key --on /absent --key-format json", vec![]),
        ("--on header:source --max-bytes 2000", vec![]),
        ("--on header:trace", vec!["t03".to_owned()]),
    ];
    let [together, alone] = [true, false].map(|is_together| {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        fake.state(|state| state.unreadable_topics.clear());
        index(&fake, folder, "t01,t04 --on key");
        index(&fake, folder, "t02 --on /absent");
        fs::write(folder.join("t04/fake/key/0-0-10.run"), "damaged").unwrap();

        let mut all = Vec::new();
        for (flags, unreadable) in &steps {
            fake.state(|state| state.unreadable_topics = unreadable.clone());
            let mut printed = Printed::default();
            for topics in if is_together { vec!["t*".to_owned()] } else { topic_names(6) } {
                if printed.code == 0 {
                    let next = index(&fake, folder, &format!("{topics} {flags}"));
                    printed.code = next.code;
                    printed.rows += &next.rows;
                    printed.notes += &next.notes;
                }
            }
            all.push(printed);
        }
        all
    });
    assert_eq!(together, alone);
    let outcomes = together.iter().map(|it| (it.code, it.rows.lines().count()));
    assert_eq!(Vec::from_iter(outcomes), [(0, 6), (0, 6), (0, 6), (2, 3)]);
    assert_eq!(together[0].notes.matches("was built again (FOLDER/t04/").count(), 1);
    assert!(together[1].notes.contains("the index of t01 on key was built with other decoding"));
}

#[test]
fn index_builds_more_partitions_than_one_scan_takes() {
    let fake = FakeCluster::new(vec![Log::with_batches(1); 400]);
    fake.state(|state| state.other_topics = topic_names(3));
    let folder = tempfile::tempdir().unwrap();
    let printed = index(&fake, folder.path(), "t*");
    let starts = printed.rows.lines().map(|row| row.rsplit_once('\t').unwrap().0);
    let expected = topic_names(3).into_iter().map(|topic| format!("{topic}\tkey\t400\t2000\t2000"));
    assert_eq!(Vec::from_iter(starts), Vec::from_iter(expected), "{printed:?}");
}

#[tokio::test]
async fn each_topic_can_have_its_own_partitions() {
    let fake = cluster(3);
    let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
    let topics = client.topics(topic_names(3)).await.unwrap();
    let chosen = [(&topics[2], vec![1, 0]), (&topics[0], vec![1]), (&topics[1], vec![])];

    let bounds = client.bounds(chosen.clone()).await.unwrap();
    let ends = bounds.values().map(|all| Vec::from_iter(all.iter().map(|it| it.end())));
    assert_eq!(Vec::from_iter(ends), [vec![16], vec![], vec![10, 16]]);
    let offsets = client.offsets_at(T0 + 12, chosen.clone()).await.unwrap();
    assert_eq!(
        Vec::from_iter(offsets.into_values()),
        [[(1, 12)].into(), [].into(), [(1, 12)].into()]
    );
    let latest = client.max_timestamp_offsets(chosen.clone()).await.unwrap();
    assert_eq!(latest["t02"], [(0, 9), (1, 15)].into());
    let open = client.open_transactions(chosen).await.unwrap();
    assert_eq!(Vec::from_iter(open.iter().map(|it| it.topic())), ["t00", "t02"]);

    let query = Query::forward().partitions([0]).partitions_in_topic("t01", [1]);
    let firsts = client.scan(&topics, query.limit_per_partition(1)).try_collect().await.unwrap();
    let places = Vec::from_iter(firsts.iter().map(|it| (it.topic(), it.partition())));
    assert_eq!(places, [("t00", 0), ("t01", 1), ("t02", 0)]);

    let error = client.bounds([(&topics[0], [0]), (&topics[1], [2])]).await.unwrap_err();
    assert_eq!((error.kind(), error.topic()), (ErrorKind::UnknownPartition, Some("t01")));
    let error = client.bounds([(&fake.topic().await, [0])]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidQuery);
}

#[tokio::test]
async fn questions_about_several_topics_can_be_spawned() {
    let fake = cluster(2);
    let client = fake.client(LONG_TIMEOUT).connect().await.unwrap();
    let task = tokio::spawn(async move {
        let topics = client.topics(topic_names(2)).await.unwrap();
        let all = Vec::from_iter(topics.iter().map(|topic| (topic, [0, 1])));
        [
            client.bounds(all.clone()).await.unwrap().len(),
            client.offsets_at(T0, all.clone()).await.unwrap().len(),
            client.max_timestamp_offsets(all.clone()).await.unwrap().len(),
            client.open_transactions(all).await.unwrap().len(),
        ]
    });
    assert_eq!(task.await.unwrap(), [2; 4]);
}

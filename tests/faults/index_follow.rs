//! `index --follow` keeps indexes current whatever happens around it, and `index --list` says how
//! far behind they are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use kafka_protocol::messages::ApiKey;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::encode::{Rec, V2};
use crate::fake::{Delivery, FakeCluster, LONG_TIMEOUT, Log, T0, TOPIC, refusing_address};
use crate::service::Service;

/// A cluster, and a folder of its indexes.
struct Site {
    fake: FakeCluster,
    folder: TempDir,
}

impl Site {
    /// Each of the `others` is a topic with the same records as `orders`.
    fn new(logs: Vec<Log>, others: &[&str]) -> Self {
        let fake = FakeCluster::new(logs);
        fake.state(|state| state.other_topics = others.iter().map(|&it| it.into()).collect());
        Self { fake, folder: TempDir::new().unwrap() }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.fake.command(line);
        command.env("KSEEK_INDEX_DIR", self.folder.path());
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    fn follow(&self, arguments: &str) -> Service {
        Service::start(&mut self.command(&format!("index --follow {arguments}")))
    }

    fn produce(&self, partition: usize) {
        self.fake.state(|state| state.logs[partition].produce());
    }

    /// One member of each row of `--list`.
    fn listed(&self, topics: &str, member: &str) -> Vec<Value> {
        let output = self.run(&format!("index {topics} --list --json --timeout 60s"));
        assert!(output.status.success(), "{output:?}");
        let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        rows.map(|row| row.unwrap()[member].clone()).collect()
    }

    /// Whether a search of these topics finds every offset indexed, with no fault.
    fn is_current(&self, topics: &str) -> bool {
        let output = self.run(&format!("read {topics} --key absent --json --stats"));
        let stderr = String::from_utf8(output.stderr).unwrap();
        let stats: Value = serde_json::from_str(stderr.lines().last().unwrap()).unwrap();
        output.status.success()
            && stats["indexed_offsets"] == stats["range_offsets"]
            && !stderr.contains("not used")
    }

    #[track_caller]
    fn wait_until_current(&self, follower: &mut Service, topics: &str) {
        follower.wait_until(&format!("{topics} is indexed"), |_| self.is_current(topics));
    }

    /// Waits until this many more rounds have begun. No other client may be running.
    fn wait_for_rounds(&self, follower: &mut Service, rounds: usize) {
        let wanted = self.fake.request_count(ApiKey::Metadata) + rounds;
        follower.wait_until("rounds pass", |_| self.fake.request_count(ApiKey::Metadata) >= wanted);
    }

    fn files(&self, extension: &str) -> Vec<PathBuf> {
        fn under(path: &Path) -> Vec<PathBuf> {
            let Ok(entries) = fs::read_dir(path) else { return vec![path.into()] };
            entries.flat_map(|entry| under(&entry.unwrap().path())).collect()
        }
        let mut all = under(self.folder.path());
        all.retain(|path| path.extension().is_some_and(|it| it == extension));
        all
    }
}

/// The first column of each row, sorted.
fn topics_in(rows: &str) -> Vec<&str> {
    let mut topics = Vec::from_iter(rows.lines().filter_map(|row| row.split('\t').next()));
    topics.sort_unstable();
    topics
}

#[test]
fn new_records_partitions_and_topics_are_indexed_with_one_row_for_each_topic() {
    let site = Site::new(vec![Log::with_batches(2), Log::default()], &["other"]);
    let mut follower = site.follow("ord*,late*");
    site.wait_until_current(&mut follower, TOPIC);
    site.produce(1);
    site.wait_until_current(&mut follower, TOPIC);
    site.fake.state(|state| {
        state.logs.push(Log::with_batches(1));
        state.other_topics.push("later".into());
    });
    site.wait_until_current(&mut follower, "orders,later");
    assert_eq!(site.run("get orders k7 --format %p@%o").stdout, b"0@7");

    follower.wait_until("both have a row", |it| it.rows().lines().count() == 2);
    follower.stop(Signal::TERM);
    assert_eq!(topics_in(&follower.rows()), ["later", TOPIC]);
    assert_eq!(follower.notes(), "note: no topic matches 'late*' yet\n");
    assert_eq!(site.listed("*", "topic"), ["later", TOPIC]);
}

#[test]
fn an_idle_round_is_one_request_for_topics_and_one_round_trip_for_ends() {
    let names = Vec::from_iter((0..50).map(|number| format!("t{number:02}")));
    let site =
        Site::new(vec![Log::with_batches(1); 2], &Vec::from_iter(names.iter().map(String::as_str)));
    let mut follower = site.follow("t* --json");
    follower.wait_until("all are indexed", |it| it.rows().matches('\n').count() == names.len());
    let row: Value = serde_json::from_str(follower.rows().lines().next().unwrap()).unwrap();
    assert_eq!(row["offsets_read"], 10);

    let connections = site.fake.state(|state| {
        state.requests.clear();
        state.connections
    });
    site.wait_for_rounds(&mut follower, 3);
    site.fake.state(|state| {
        assert_eq!(state.request_count(ApiKey::Fetch), 0);
        assert!(
            state.request_count(ApiKey::ListOffsets)
                <= 3 * (state.request_count(ApiKey::Metadata) + 1)
        );
        assert_eq!(state.connections, connections);
    });

    site.fake.on_fetch(|call| {
        let partitions = call.request.topics.iter().flat_map(|topic| &topic.partitions);
        if partitions.into_iter().any(|it| it.partition != 1) {
            call.fail_with(29);
        }
    });
    site.produce(1);
    follower.wait_until("all are updated", |_| site.listed("t*", "offsets_behind") == [0; 50]);
    assert_eq!(follower.notes(), "", "a partition that had not changed was read");
}

#[test]
fn a_topic_can_be_missing_deleted_and_created_again() {
    let site = Site::new(vec![Log::with_batches(2)], &["other"]);
    site.fake.state(|state| state.topic_id = None);
    let mut follower = site.follow("orders,other");
    site.wait_until_current(&mut follower, "other");
    site.fake.state(|state| state.topic_id = Some(1));
    site.wait_until_current(&mut follower, TOPIC);

    // Only the id tells the new topic from the old.
    site.fake.state(|state| state.topic_id = Some(2));
    site.wait_until_current(&mut follower, TOPIC);
    site.fake.state(|state| state.topic_id = None);
    follower.wait_until("it is missed", |it| it.notes().matches("no such topic").count() == 2);
    site.produce(0);
    site.wait_until_current(&mut follower, "other");
    let notes = follower.notes();
    assert_eq!(notes.matches("topic orders is gone").count(), 2, "{notes}");
    assert_eq!(notes.matches("topic orders is back").count(), 1, "{notes}");
}

#[test]
fn retention_and_truncation_are_followed() {
    let site = Site::new(vec![Log::with_batches(10)], &[]);
    let mut follower = site.follow(TOPIC);
    site.wait_until_current(&mut follower, TOPIC);
    site.fake.state(|state| state.logs[0].start = 40);
    follower.wait_until("the index shrinks", |_| site.listed(TOPIC, "offsets") == [10]);
    site.fake.state(|state| state.logs[0].truncate(45));
    site.wait_until_current(&mut follower, TOPIC);
    follower.wait_for_note("built again");
}

#[test]
fn a_change_of_leader_mends_the_index_of_a_compacted_topic() {
    let log = |offsets: &[i64]| {
        let batch = |&offset: &i64| V2::new(vec![Rec::new(offset, T0, format!("k{offset}"), "v")]);
        Log::from_batches(offsets.iter().map(batch))
    };
    let fake = FakeCluster::start(crate::fake::KafkaRelease::V4_3, 2, vec![log(&[0, 2, 3])]);
    let site = Site { fake, folder: TempDir::new().unwrap() };
    let mut follower = site.follow(TOPIC);
    site.wait_until_current(&mut follower, TOPIC);
    site.fake.state(|state| {
        state.logs[0] = log(&[0, 1, 2, 3]);
        state.logs[0].move_leader(1);
    });
    site.wait_until_current(&mut follower, TOPIC);
    assert_eq!(site.run("get orders k1 --format %o").stdout, b"1");
}

#[test]
fn an_outage_is_noted_when_it_begins_and_ends() {
    let site = Site::new(vec![Log::with_batches(1)], &[]);
    let mut follower = site.follow("orders --timeout 1200ms");
    site.wait_until_current(&mut follower, TOPIC);
    let earlier = follower.notes().len();
    site.fake.on_frame(ApiKey::Metadata, |_, frame| {
        frame.clear();
        Delivery::Close
    });
    follower.wait_until("it is noted", |it| it.notes()[earlier..].contains("waiting for Kafka"));
    // This many requests take several more time-outs.
    site.wait_for_rounds(&mut follower, 16);
    assert_eq!(follower.notes()[earlier..].lines().count(), 1, "{}", follower.notes());

    site.produce(0);
    site.fake.on_frame(ApiKey::Metadata, |_, _| Delivery::Send);
    site.wait_until_current(&mut follower, TOPIC);
    assert!(follower.notes()[earlier..].contains("note: Kafka is back\n"), "{}", follower.notes());
}

#[test]
fn a_cluster_that_is_down_at_the_start_is_waited_for() {
    let folder = TempDir::new().unwrap();
    let (_socket, address) = refusing_address();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kseek"));
    command.env_clear().args(["index", "*", "--follow", "-b", &address.to_string(), "--index-dir"]);
    let mut follower = Service::start(command.arg(folder.path()));
    follower.wait_for_note("waiting for Kafka");
    follower.stop(Signal::INT);
}

#[test]
fn a_topic_that_fails_is_noted_once_and_does_not_stop_the_others() {
    let site = Site::new(vec![Log::with_batches(2)], &["denied", "unwritable"]);
    site.fake.state(|state| state.unreadable_topics.push("denied".into()));
    let obstacle = site.folder.path().join("unwritable");
    fs::write(&obstacle, "").unwrap();
    let mut follower = site.follow("*");
    for _ in 0..4 {
        site.produce(0);
        site.wait_until_current(&mut follower, TOPIC);
    }
    follower.wait_for_note("waiting for topic denied");
    follower.wait_for_note("waiting for topic unwritable");
    assert_eq!(follower.notes().lines().count(), 2, "{}", follower.notes());

    site.fake.state(|state| state.unreadable_topics.clear());
    fs::remove_file(obstacle).unwrap();
    follower.wait_for_note("topic denied is back");
    follower.wait_for_note("topic unwritable is back");
    assert!(site.is_current("*"));
}

#[test]
fn a_corrupt_batch_is_noted_once() {
    let site = Site::new(vec![Log::with_batches(1)], &[]);
    let mut follower = site.follow(TOPIC);
    follower.wait_until("it is indexed", |it| !it.rows().is_empty());
    let intact = site.fake.state(|state| {
        state.logs[0].produce();
        let intact = state.logs[0].clone();
        let batch = &mut state.logs[0].batches[1];
        batch.bytes = [&batch.bytes[..batch.bytes.len() - 2], b"??"].concat().into();
        intact
    });
    follower.wait_for_note("waiting for topic orders");
    let fetches = site.fake.request_count(ApiKey::Fetch);
    follower.wait_until("it is retried", |_| site.fake.request_count(ApiKey::Fetch) > fetches);
    site.fake.state(|state| state.logs[0] = intact);
    follower.wait_for_note("topic orders is back");
    assert_eq!(follower.notes().lines().count(), 2, "{}", follower.notes());
}

#[test]
fn a_topic_without_a_leader_holds_up_no_other() {
    let site = Site::new(vec![Log::with_batches(1)], &["offline"]);
    site.fake.on_metadata(|call| {
        for topic in &mut call.reply.topics {
            if topic.name.as_ref().is_some_and(|name| name.as_str() == "offline") {
                topic.partitions[0].leader_id = (-1).into();
            }
        }
    });
    let mut follower = site.follow("* --timeout 1h");
    site.wait_until_current(&mut follower, TOPIC);
    follower.wait_for_note("partition 0: it has no leader");
    site.fake.on_metadata(|_| {});
    site.wait_until_current(&mut follower, "offline");
}

#[test]
fn a_leader_that_is_down_or_a_partition_that_keeps_failing_holds_up_no_other_topic() {
    let fake = FakeCluster::start(crate::fake::KafkaRelease::V4_3, 2, vec![Log::with_batches(1)]);
    let site = Site { fake, folder: TempDir::new().unwrap() };
    let (_socket, refusing) = refusing_address();
    site.fake.state(|state| {
        state.other_topics = vec!["down".into(), "failing".into()];
        state.advertised[1] = refusing;
    });
    let break_leader = || {
        site.fake.on_metadata(|call| {
            for topic in &mut call.reply.topics {
                if topic.name.as_ref().is_some_and(|name| name.as_str() == "down") {
                    topic.partitions[0].leader_id = 1.into();
                }
            }
        });
    };
    let break_partition = || {
        site.fake.on_list_offsets(|call| {
            for topic in call.reply.topics.iter_mut().filter(|it| it.name.as_str() == "failing") {
                topic.partitions[0].error_code = 6;
            }
        });
    };
    let produce_and_recover = |mut follower: Service| {
        for _ in 0..2 {
            site.produce(0);
            site.wait_until_current(&mut follower, TOPIC);
        }
        assert!(!follower.notes().contains("topic failing is back"), "{}", follower.notes());
        site.fake.on_metadata(|_| {});
        site.fake.on_list_offsets(|_| {});
        site.wait_until_current(&mut follower, "*");
    };
    break_partition();
    break_leader();
    produce_and_recover(site.follow("* --timeout 1h"));

    // A request that times out for both causes reports either, so they begin one after the other.
    break_partition();
    let mut follower = site.follow("* --timeout 2s");
    follower.wait_for_note("waiting for topic failing");
    break_leader();
    follower.wait_for_note("waiting for Kafka");
    produce_and_recover(follower);
}

#[test]
fn a_long_build_holds_up_no_small_topic_and_a_signal_ends_it() {
    let site = Site::new(vec![Log::with_batches(1)], &["huge"]);
    site.fake.on_list_offsets(|call| {
        let huge = call.reply.topics.iter_mut().filter(|topic| topic.name.as_str() == "huge");
        for partition in huge.flat_map(|topic| &mut topic.partitions) {
            partition.offset *= 1_000_000_000;
        }
    });
    // Its leader is always about to move, so its build goes on until the time-out.
    site.fake.on_fetch(|call| {
        if call.request.topics.iter().any(|topic| topic.topic_id.as_u128() != 1) {
            call.fail_with(6);
        }
    });
    let mut follower = site.follow("* --timeout 1h");
    for _ in 0..3 {
        site.produce(0);
        site.wait_until_current(&mut follower, TOPIC);
    }
    follower.stop(Signal::TERM);
    assert_eq!((topics_in(&follower.rows()), &*follower.notes()), (vec![TOPIC], ""));
}

#[test]
fn a_signal_ends_a_wait_for_the_cluster() {
    let site = Site::new(vec![Log::with_batches(1)], &[]);
    site.fake.on_frame(ApiKey::ListOffsets, |_, frame| {
        frame.clear();
        Delivery::Hang
    });
    let mut follower = site.follow("orders --timeout 1h");
    follower.wait_until("it waits", |_| site.fake.request_count(ApiKey::ListOffsets) > 0);
    follower.stop(Signal::INT);
}

#[test]
fn a_signal_leaves_no_draft_and_the_next_run_goes_on() {
    let record = |offset| Rec::new(offset, T0, format!("k{offset}"), "v");
    let batch = |number: i64| V2::new((500 * number..500 * (number + 1)).map(record).collect());
    let site = Site::new(vec![Log::from_batches((0..100).map(batch)); 2], &[]);
    let mut follower = site.follow("orders --memory 200kB --max-rate 200kB");
    follower.wait_until("a file is written", |_| !site.files("run").is_empty());
    follower.stop(Signal::TERM);
    assert_eq!(site.files("draft"), Vec::<PathBuf>::new());
    let row: Value = serde_json::from_slice(&site.run("index orders --json").stdout).unwrap();
    assert!(row["offsets_read"].as_u64().unwrap() < 100_000, "{row}");
    assert!(site.is_current(TOPIC));
}

#[test]
fn the_rate_holds_across_builds() {
    const RATE: f64 = 20_000.0;
    let batch = |offset| V2::new(vec![Rec::new(offset, T0, "k", [7; 1000])]);
    let site = Site::new(vec![Log::default()], &["other"]);
    let began = Instant::now();
    let mut follower = site.follow(&format!("* --max-rate {RATE}"));
    for round in 1..=2 {
        site.fake.state(|state| state.logs[0] = Log::from_batches((0..30 * round).map(batch)));
        follower.wait_until("both are indexed", |_| site.listed("*", "offsets_behind") == [0, 0]);
    }
    // The last read is not waited for.
    let served = site.fake.state(|state| state.record_bytes_served) as f64;
    assert!(served <= RATE * began.elapsed().as_secs_f64() + 35_000.0, "{served}");
}

#[test]
fn two_followers_of_one_folder_keep_one_index_and_read_no_record_twice() {
    let record = |offset| V2::new(vec![Rec::new(offset, T0, format!("k{offset}"), [7; 1000])]);
    let site = Site::new(vec![Log::from_batches((0..1000).map(record))], &[]);
    let size = site.fake.state(|state| state.logs[0].bytes().len());
    let mut followers = [0, 1].map(|_| site.follow("orders --max-rate 1MB"));
    for _ in 0..5 {
        site.produce(0);
        followers[0].wait_until("it is indexed", |_| site.listed(TOPIC, "offsets_behind") == [0]);
    }
    followers[0].stop(Signal::TERM);
    site.produce(0);
    followers[1].wait_until("it is indexed", |_| site.listed(TOPIC, "offsets_behind") == [0]);
    followers[1].stop(Signal::TERM);
    assert!(site.fake.state(|state| state.record_bytes_served) < size * 3 / 2);
    assert_eq!(followers.each_ref().map(Service::notes), ["", ""]);
    assert!(site.is_current(TOPIC) && site.files("run").len() < 7);
}

#[test]
fn what_retrying_cannot_mend_ends_the_start() {
    let site = Site::new(vec![Log::with_batches(1)], &["denied"]);
    site.fake.state(|state| state.unreadable_topics.push("denied".into()));
    let file = tempfile::NamedTempFile::new().unwrap();
    let login = "orders -X security.protocol=SASL_PLAINTEXT -X sasl.mechanism=PLAIN \
                 -X sasl.username=me -X sasl.password=wrong";
    site.fake.on_login(|call| call.reply.error_code = 58);
    for (arguments, cause) in [
        ("orders --list", "--list"),
        ("orders --drop", "--drop"),
        ("orders --max-bytes 1GB", "--max-bytes"),
        ("ord[", "unclosed"),
        ("orders -p 9", "partition"),
        ("denied", "Read ACL"),
        (login, "security settings"),
        (&format!("orders --index-dir {}", file.path().display()), "cannot write the index"),
    ] {
        let output = site.run(&format!("index --follow {arguments}"));
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(cause), "{arguments}: {stderr}");
    }
}

#[test]
fn the_list_counts_the_offsets_that_an_index_lacks() {
    let site = Site::new(vec![Log::with_batches(4); 2], &["other"]);
    site.run("index *");
    let behind = || site.listed("*", "offsets_behind");
    assert_eq!(behind(), [0, 0]);
    site.fake.state(|state| {
        state.logs[0].produce();
        state.logs.push(Log { start: 2, ..Log::with_batches(2) });
    });
    assert_eq!(behind(), [5 + 8, 5 + 8]);
    site.fake.state(|state| state.logs[0].start = 22);
    assert_eq!(behind(), [3 + 8, 3 + 8]);
    site.fake.state(|state| state.logs[1].truncate(15));
    assert_eq!(behind(), [3 + 15 + 8, 3 + 15 + 8]);
    site.run("index *");
    site.fake.state(|state| state.topic_id = Some(2));
    assert_eq!(behind(), [3 + 15 + 8, 0]);
    site.fake.state(|state| state.topic_id = None);
    assert_eq!(behind(), [Value::Null, 0.into()]);
    site.fake.state(|state| state.cluster_id = "another");
    assert_eq!(behind(), [Value::Null, Value::Null]);
}

#[test]
fn the_list_counts_an_offset_once_if_files_overlap() {
    let site = Site::new(vec![Log::with_batches(1)], &[]);
    site.run("index orders");
    let [first] = &site.files("run")[..] else { panic!("one build writes one file") };
    let contents = fs::read(first).unwrap();
    site.produce(0);
    site.run("index orders");
    fs::write(first, contents).unwrap();
    assert_eq!(site.files("run").len(), 2);
    assert_eq!([site.listed(TOPIC, "offsets"), site.listed(TOPIC, "offsets_behind")], [[10], [0]]);
}

#[test]
fn the_list_does_not_wait_long_for_a_cluster() {
    let site = Site::new(vec![Log::with_batches(1)], &[]);
    site.run("index orders");
    site.fake.on_frame(ApiKey::Metadata, |_, _| Delivery::Delay(LONG_TIMEOUT));
    let login = "-X security.protocol=SASL_PLAINTEXT -X sasl.mechanism=OAUTHBEARER \
                 -X sasl.oauthbearer.token.command=false";
    for (flags, cause) in [("", "did not answer in 2s"), (login, "runs a command")] {
        let output = site.run(&format!("index --list {flags}"));
        assert!(output.status.success() && output.stdout.ends_with(b"\t\\N\n"), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

//! The command's exit codes, messages and amount of reading when it runs against the fake cluster.

use std::io::{BufRead, BufReader};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;

use crate::encode::{Rec, V2};
use crate::fake::{FakeCluster, LONG_TIMEOUT, Log, T0, TOPIC};

fn command(fake: &FakeCluster, command: &str, args: &[&str]) -> Command {
    let mut kseek = Command::new(env!("CARGO_BIN_EXE_kseek"));
    kseek.env_clear().args([command, TOPIC, "-b", &fake.address()]).args(args);
    kseek.env("KSEEK_INDEX_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-index"));
    kseek
}

fn kseek(fake: &FakeCluster, name: &str, args: &[&str]) -> Output {
    command(fake, name, args).output().unwrap()
}

#[test]
fn a_key_is_not_reported_absent_if_the_broker_does_not_serve_some_offsets() {
    let fake = FakeCluster::new(vec![Log { end: 6, ..Log::with_batches(1) }]);
    for (args, code) in [(&["absent"][..], 2), (&["absent", "--lenient"], 1)] {
        let output = kseek(&fake, "get", args);
        assert_eq!(output.status.code(), Some(code), "{output:?}");
    }
}

#[test]
fn throttling_is_noted_once() {
    for (throttled_replies, notes) in [(0, 0), (3, 1)] {
        let fake = FakeCluster::new(vec![Log::with_batches(4)]);
        fake.on_fetch(move |call| {
            call.reply.throttle_time_ms = (call.nth < throttled_replies).into();
        });
        let output = kseek(&fake, "read", &["--count", "--fetch-size", "100"]);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.stdout, b"20\n", "{stderr}");
        assert_eq!(stderr.matches("throttled by a broker's quota").count(), notes, "{stderr}");
    }
}

#[test]
fn no_time_is_looked_up_if_the_flag_says_so() {
    let fake = FakeCluster::new(vec![Log::with_batches(4)]);
    fake.on_list_offsets(|call| {
        if call.request.topics[0].partitions[0].timestamp >= 0 {
            call.reply.topics[0].partitions[0].offset = 15;
        }
    });
    let since = (T0 + 5).to_string();
    let count = |flag| kseek(&fake, "read", &["--count", "--since", &since, flag]).stdout;
    // The offset before the broker's answer is read too.
    assert_eq!((count("--quiet"), count("--no-time-lookup")), (b"6\n".into(), b"15\n".into()));
}

#[test]
fn listing_one_batch_costs_one_small_read() {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0, "k", [7; 10_000])]);
    let fake = FakeCluster::new(vec![Log::from_batches((0..400).map(batch))]);
    assert_eq!(kseek(&fake, "batches", &["-n", "1"]).stdout.lines().count(), 1);
    let served = fake.state(|state| state.record_bytes_served);
    assert!(served < 200_000, "{served}");
}

/// The merge needs every partition's first batch, but nothing is read ahead meanwhile.
#[test]
fn listing_one_batch_of_a_wide_topic_costs_one_small_read_for_each_partition() {
    const PARTITIONS: usize = 256;
    let batch = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", [7; 200])]);
    let fake =
        FakeCluster::new((0..PARTITIONS).map(|_| Log::from_batches((0..400).map(batch))).collect());
    assert_eq!(kseek(&fake, "batches", &["-n", "1"]).stdout.lines().count(), 1);
    let served = fake.state(|state| state.record_bytes_served);
    assert!(served <= PARTITIONS * 24 * 1024, "{served}");
}

#[test]
fn an_undecodable_record_is_reported_while_following_even_if_nothing_matches() {
    let fake = FakeCluster::new(vec![Log::from_batches([V2::new(vec![Rec::new(
        0, T0, "k", r#"{"a":"#,
    )])])]);
    let mut follow = command(&fake, "read", &["-f", "--where", "/a=1"]);
    let mut child = follow.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let notes = BufReader::new(child.stderr.take().unwrap());
    let (sender, first_note) = mpsc::channel();
    thread::spawn(move || sender.send(notes.lines().next()));
    let note = first_note.recv_timeout(LONG_TIMEOUT);
    child.kill().and_then(|()| child.wait()).unwrap();
    let note = note.unwrap().unwrap().unwrap();
    assert!(note.contains("orders-0 at offset 0") && note.contains("not JSON"), "{note}");
}

#[test]
fn verbose_logs_connections_requests_and_retries() {
    let fake = FakeCluster::new(vec![Log::with_batches(1)]);
    fake.on_fetch(|call| {
        if call.nth == 0 {
            call.fail_with(6);
        }
    });
    let output = kseek(&fake, "get", &["k3", "-v", "--format", "%o"]);
    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.stdout, b"3");
    for event in ["connected", "Metadata", "scan starts", "Fetch", "trying again", "scan ends"] {
        assert!(log.contains(event), "{event}: {log}");
    }
    assert!(log.contains(&fake.address()) && !log.contains("k3"), "{log}");
    assert!(
        kseek(&fake, "grep", &["k3", "-v"]).stderr.is_empty(),
        "for grep, -v inverts the match"
    );
}

#[cfg(feature = "schemas")]
#[test]
fn the_registry_in_kseek_config_is_used_only_for_that_files_cluster() {
    let framed = || Log::from_batches([V2::new(vec![Rec::new(0, T0, "k", [0, 0, 0, 0, 1, 0])])]);
    let own = FakeCluster::new(vec![framed()]);
    let other = FakeCluster::new(vec![framed()]);
    let (_socket, registry) = crate::fake::refusing_address();
    let url = format!("schema.registry.url=http://{registry}");
    let brokers = own.address();
    let file = tempfile::NamedTempFile::new().unwrap();
    let asks_registry = |text: &str, fake, flags: &[&str]| {
        std::fs::write(&file, text).unwrap();
        let mut read = command(fake, "read", &["--where", "/a=1", "--timeout", "1s"]);
        let output = read.args(flags).env("KSEEK_CONFIG", file.path()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{stderr}");
        let is_asked = stderr.contains(&format!("the schema registry at http://{registry}"));
        assert_eq!(stderr.contains("schema.registry.url is not used"), !is_asked, "{stderr}");
        is_asked
    };
    let both = format!("bootstrap.servers={brokers}\n{url}");
    assert!(!asks_registry(&both, &other, &[]));
    assert!(asks_registry(&both, &own, &[]));
    assert!(asks_registry(&both, &other, &["-X", &url]));
    assert!(asks_registry(&both, &other, &["--config", file.path().to_str().unwrap()]));
    assert!(asks_registry(&url, &other, &[]));
}

//! A rate limit holds for all the scans that share it, from their first byte on.
//!
//! These tests check only that reading is not too fast, which no busy machine can make them fail.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use kseek::{Properties, Query, RateLimit};

use crate::encode::{Rec, V2};
use crate::fake::{
    FakeCluster, KafkaRelease, LONG_TIMEOUT, Log, SHORT_TIMEOUT, ScanResult, T0, TOPIC,
};

const RATE: u64 = 400_000;

/// A log of batches that each have one value of this size.
fn log(batches: i64, value_bytes: usize) -> Log {
    let batch = |offset| V2::new(vec![Rec::new(offset, T0 + offset, "k", vec![b'x'; value_bytes])]);
    Log::from_batches((0..batches).map(batch))
}

/// The most by which a cluster's replies have been ahead of [`RATE`] since this call, in seconds.
fn watch_lead(fake: &FakeCluster) -> Arc<Mutex<f64>> {
    let lead = Arc::new(Mutex::new(0.0_f64));
    let (watched, began) = (lead.clone(), Instant::now());
    fake.on_fetch(move |call| {
        let seconds = began.elapsed().as_secs_f64();
        let mut lead = watched.lock().unwrap();
        *lead = lead.max(call.state.record_bytes_served as f64 / RATE as f64 - seconds);
    });
    lead
}

#[tokio::test]
async fn scans_of_two_clients_share_a_limit_and_have_no_first_burst() {
    let fake = FakeCluster::start(KafkaRelease::V4_3, 2, vec![log(50, 1000); 4]);
    let lead = watch_lead(&fake);
    let limit = RateLimit::new(RATE);
    let scan = |query| {
        ScanResult::connect_and_scan(fake.client(LONG_TIMEOUT).max_rate(limit.clone()), query)
    };
    let results = tokio::join!(
        scan(Query::forward()),
        scan(Query::backward()),
        scan(Query::forward().follow().limit(200))
    );
    for result in <[_; 3]>::from(results) {
        assert_eq!(result.expect_positions().len(), 200);
    }
    assert!(*lead.lock().unwrap() < 0.5, "{lead:?}");
}

#[tokio::test]
async fn a_batch_that_takes_longer_than_the_time_out_is_waited_for() {
    let fake = FakeCluster::new(vec![log(2, 150_000)]);
    let properties = Properties::new().set("kseek.max.rate", "100kB/s").clone();
    let client = fake.client(SHORT_TIMEOUT).properties(&properties).unwrap();
    let began = Instant::now();
    assert_eq!(ScanResult::connect_and_scan(client, Query::forward()).await.offsets(), [0, 1]);
    assert!(began.elapsed() > SHORT_TIMEOUT);
}

#[tokio::test]
async fn a_flood_of_new_records_is_followed_at_the_rate() {
    let fake = FakeCluster::new(vec![log(1, 1000); 8]);
    let client = fake.client(LONG_TIMEOUT).max_rate(RateLimit::new(RATE)).connect().await.unwrap();
    let mut scan = client.topic(TOPIC).await.unwrap().scan(Query::forward().follow().limit(800));
    for _ in 0..8 {
        scan.try_next().await.unwrap().unwrap();
    }
    let lead = watch_lead(&fake);
    fake.state(|state| state.logs = vec![log(100, 1000); 8]);
    assert_eq!(ScanResult::collect(scan).await.expect_positions().len(), 792);
    assert!(*lead.lock().unwrap() < 1.5, "{lead:?}");
}

#[cfg(feature = "cli")]
#[test]
fn both_sides_of_a_diff_keep_to_their_profiles_rate_together() {
    let fake = FakeCluster::new(vec![log(100, 1000); 4]);
    let lead = watch_lead(&fake);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("kseek.max.rate={RATE}")).unwrap();
    let output =
        fake.command("diff orders orders").arg("--config").arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(*lead.lock().unwrap() < 0.5, "{lead:?}");

    for bad in [
        "-X kseek.max.rate=fast",
        "-X kseek.max.rate=0",
        "--max-rate 0",
        "--max-rate 20Mb",
        "-X kseek.max.rate=20Mb",
    ] {
        let output = fake.command(&format!("read orders {bad}")).output().unwrap();
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("expected a size above zero"),
            "{output:?}"
        );
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_flag_limits_a_log_directory_too() {
    let folder = tempfile::tempdir().unwrap();
    let segment = folder.path().join("00000000000000000000.log");
    std::fs::write(&segment, log(100, 1000).bytes()).unwrap();
    let mut kseek = std::process::Command::new(env!("CARGO_BIN_EXE_kseek"));
    kseek.env_clear().args(["read", "t", "--count", "--max-rate", "100kB", "--log-dir"]);
    let began = Instant::now();
    assert_eq!(kseek.arg(&segment).output().unwrap().stdout, b"100\n");
    assert!(began.elapsed() > std::time::Duration::from_millis(700));
}

//! Size limits: the defaults allow large real data, and exceeding a limit is an error that names
//! it.

use kseek::{ErrorKind, Limit, Query};

use crate::compress::{GZIP, LZ4, SNAPPY_FRAMED, SNAPPY_RAW, ZSTD};
use crate::encode::{Rec, V2};
use crate::fake::{FakeCluster, LONG_TIMEOUT, Log, ScanResult, T0};

fn one_record(size: usize) -> V2 {
    V2::new(vec![Rec::new(0, T0, "k", vec![0; size])])
}

#[tokio::test]
async fn a_record_of_100_mb_is_readable_with_no_setting() {
    let fake = FakeCluster::new(vec![Log::from_batches([one_record(100_000_000)])]);
    let found = fake.topic().await.latest("k").await.unwrap();
    assert_eq!(found.record().unwrap().value().unwrap().len(), 100_000_000);
}

#[tokio::test]
async fn a_reply_past_the_limit_names_the_setting_and_raising_that_helps() {
    let fake = FakeCluster::new(vec![Log::from_batches([one_record(5000)])]);
    let with = |limit| {
        ScanResult::connect_and_scan(
            fake.client(LONG_TIMEOUT).max_reply_size(limit),
            Query::forward(),
        )
    };
    let refused = with(5000).await;
    let error = refused.expect_error(ErrorKind::Limit, "maximum reply size");
    assert_eq!(error.limit(), Some(Limit::MaxReplySize));
    assert_eq!(with(6000).await.offsets(), [0]);
}

#[tokio::test]
async fn a_low_reply_limit_refuses_only_a_batch_that_cannot_fit() {
    let fake = FakeCluster::new(vec![Log::with_batches(100); 4]);
    let result = ScanResult::connect_and_scan(
        fake.client(LONG_TIMEOUT).max_reply_size(4096),
        Query::forward(),
    )
    .await;
    assert_eq!(result.expect_positions(), fake.state(|state| state.positions()));
}

#[tokio::test]
async fn a_batch_past_the_limit_names_the_setting_and_raising_that_helps() {
    for compression in [GZIP, SNAPPY_RAW, SNAPPY_FRAMED, LZ4, ZSTD] {
        let fake =
            FakeCluster::new(vec![Log::from_batches([V2 { compression, ..one_record(100_000) }])]);
        let refused = fake.run(Query::forward().max_batch_size(100_000)).await;
        let error = refused.expect_error(ErrorKind::Limit, "maximum batch size");
        assert_eq!((error.limit(), error.offset()), (Some(Limit::MaxBatchSize), Some(0)));
        assert_eq!(fake.run(Query::forward().max_batch_size(100_100)).await.offsets(), [0]);
    }
}

#[tokio::test]
async fn a_search_that_exceeds_max_bytes_is_an_error_and_never_absent() {
    let fake = FakeCluster::new(vec![Log::with_batches(1000)]);
    let result = fake.run(Query::backward().key("k0").max_bytes(20_000).fetch_size(4000)).await;
    assert_eq!(result.expect_error(ErrorKind::Limit, "incomplete").limit(), Some(Limit::MaxBytes));
    assert!(fake.state(|state| state.record_bytes_served) <= 24_000);
}

/// `ulimit` restricts the command to half the memory that decompressing each batch would take.
#[cfg(all(target_os = "linux", feature = "cli"))]
#[test]
fn a_decompression_bomb_in_each_codec_is_refused_under_a_cap_on_memory_and_time() {
    use crate::disk;

    let low_limit = ["--max-batch-size", "2097152"];
    let cases = [GZIP, SNAPPY_FRAMED, LZ4, ZSTD].map(|codec| (codec, &low_limit[..], 96));
    for (compression, flags, cap_mib) in cases.into_iter().chain([(ZSTD, &[][..], 512)]) {
        let root = tempfile::tempdir().unwrap();
        let partition = root.path().join("bomb-0");
        let body = bomb(compression, 2 * cap_mib);
        let batch = V2 { compression, ..one_record(0) }.encode_around(&body);
        std::fs::create_dir(&partition).unwrap();
        std::fs::write(disk::file(&partition, 0, "log"), batch).unwrap();

        let caps = format!("ulimit -d {} && ulimit -t 20 && exec \"$@\"", cap_mib << 10);
        let output = std::process::Command::new("sh")
            .args(["-c", &caps, "sh", env!("CARGO_BIN_EXE_kseek"), "read", "bomb", "--log-dir"])
            .arg(root.path())
            .args(flags)
            .env_clear()
            .env("KSEEK_INDEX_DIR", root.path().join("index"))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "codec {}: {message}", compression.0);
        assert!(message.contains("--max-batch-size"), "codec {}: {message}", compression.0);
    }
}

/// This many mebibytes of zeros, compressed. It repeats the compressed form of one mebibyte.
#[cfg(all(target_os = "linux", feature = "cli"))]
fn bomb((codec, compress): crate::encode::Compression, mebibytes: usize) -> Vec<u8> {
    let unit = compress(&vec![0; 1 << 20]);
    // The other codecs' streams can be joined. An LZ4 frame has one header and one end.
    let (header, end) = if codec == LZ4.0 { (7, unit.len() - 4) } else { (0, unit.len()) };
    [&unit[..header], &unit[header..end].repeat(mebibytes), &unit[end..]].concat()
}

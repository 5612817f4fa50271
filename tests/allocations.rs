//! Tests, with a counting allocator, that kseek allocates nothing for a record that does not match,
//! and that decoding stays within its memory limit.

#![cfg(feature = "codecs")]

#[path = "support/compress.rs"]
mod compress;
#[cfg(all(feature = "avro", feature = "jq", feature = "msgpack", feature = "protobuf"))]
#[path = "support/decoding_memory.rs"]
mod decoding_memory;
#[path = "support/encode.rs"]
mod encode;
#[cfg(all(feature = "avro", feature = "jq", feature = "msgpack", feature = "protobuf"))]
#[path = "support/one_record.rs"]
mod one_record;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use encode::{Compression, Rec, V2, wrapper};
use kseek::batch::{BatchDecoder, batches};
use kseek::logdir::LogDir;
use kseek::{Filter, Query};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

/// The bytes that are currently allocated, by all threads.
static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
/// The greatest value of `ALLOCATED_BYTES` since a test last reset this counter.
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Takes the lock that every test holds, so that the byte counts include no other test's memory.
fn lock_counters() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The system allocator, with counts of allocations and bytes.
struct CountingAllocator;

// SAFETY: every call goes to the system's allocator unchanged, and counting does not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        PEAK_BYTES
            .fetch_max(ALLOCATED_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Returns how many allocations `work` makes on the calling thread.
fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

fn orders(offsets: std::ops::Range<i64>) -> Vec<Rec> {
    offsets.map(|offset| Rec::new(offset, offset, format!("order_{offset:06}"), "paid")).collect()
}

/// Encodes this many batches of 100 records each.
fn segment(batches: i64, compression: Compression) -> Vec<u8> {
    (0..batches)
        .flat_map(|n| V2 { compression, ..V2::new(orders(100 * n..100 * n + 100)) }.encode())
        .collect()
}

#[test]
fn a_warm_decoder_allocates_nothing_in_any_codec_or_format() {
    let _lock = lock_counters();
    let mut bytes: Vec<_> = compress::ALL.into_iter().flat_map(|codec| segment(3, codec)).collect();
    bytes.extend(
        [0, 1].into_iter().flat_map(|magic| wrapper(magic, 0, compress::GZIP, &orders(0..100))),
    );
    let mut decoder = BatchDecoder::new();
    let mut search = || {
        for batch in batches(&bytes).map(Result::unwrap) {
            batch.check_crc().unwrap();
            let mut records = decoder.records(batch).unwrap();
            assert_eq!(records.clone().map(Result::unwrap).count(), 100);
            assert_eq!(records.find_key(b"order_absent"), Ok(None));
        }
    };
    assert!(allocations(&mut search) > 0);
    assert_eq!(allocations(&mut search), 0);
}

#[test]
#[cfg(feature = "jq")]
fn the_usual_filters_on_fields_allocate_nothing_for_a_record() {
    let _lock = lock_counters();
    let directory = tempfile::tempdir().unwrap();
    let partition = directory.path().join("orders-0");
    std::fs::create_dir(&partition).unwrap();
    let order =
        |n| Rec::new(n, n, "k", format!(r#"{{"status":"paid","lines":[{{"price":{n}.5}}]}}"#));
    let batch = V2::new((0..10_000).map(order).collect::<Vec<_>>());
    std::fs::write(partition.join("00000000000000000000.log"), batch.encode()).unwrap();
    let orders = LogDir::open([directory.path()]).unwrap().topic("orders").unwrap();

    let decoders = kseek::decode::Decoders::new();
    let [status, price] = ["/status", "/lines/0/price"].map(|it| it.parse().unwrap());
    let values = decoders.side(kseek::decode::Side::Value);
    let filters = [
        decoders
            .jq(r#".value.lines[0].price < 0 or (.value.status | IN("a", "paid") | not)"#)
            .unwrap(),
        decoders.jq(r#"select(.key == "k" and header("h") == null and .value.none > 1)"#).unwrap(),
        values.fields_equal([(&status, "paid"), (&price, "paid")]),
    ];
    for filter in filters {
        let mut scan = orders.scan(Query::forward().filter(filter).threads(0));
        let allocations = allocations(|| assert!(scan.next().is_none()));
        assert_eq!(scan.monitor().stats().records_examined(), 10_000);
        assert!(allocations < 1000, "{allocations}");
    }
}

#[test]
fn a_scan_allocates_for_its_reads_and_not_for_batches_or_records_that_miss() {
    let _lock = lock_counters();
    let directory = tempfile::tempdir().unwrap();
    let partition = directory.path().join("orders-0");
    std::fs::create_dir(&partition).unwrap();
    std::fs::write(partition.join("00000000000000000000.log"), segment(2000, compress::LZ4))
        .unwrap();
    let orders = LogDir::open([directory.path()]).unwrap().topic("orders").unwrap();

    let queries = [
        Query::backward().key("order_absent"),
        Query::backward().keys(["order_absent", "order_never_"]),
        Query::forward().filter(Filter::value_contains("absent")),
    ];
    for query in queries {
        let mut scan = orders.scan(query.threads(0));
        let allocations = allocations(|| assert!(scan.next().is_none()));
        assert_eq!(scan.monitor().stats().records_examined(), 200_000);
        assert!(allocations < 1000, "{allocations}");
    }
}

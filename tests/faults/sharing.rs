//! What the scans of one client share, with a runtime of the caller's or with none.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use kseek::blocking::Source;
use kseek::logdir::LogDir;
use kseek::{ErrorKind, Filter, Query, Record};
use tempfile::TempDir;
use tokio::runtime::Handle;

use crate::fake::{AMPLE, Fake, Log, TOPIC, eventually, together};
use crate::host::{MIB, heavy};

#[tokio::test]
async fn two_hundred_scans_keep_to_one_set_of_threads() {
    let fake = Fake::new(vec![heavy(1)]);
    let topic = fake.client(AMPLE).threads(3).connect().await.unwrap().topic(TOPIC).await.unwrap();
    let seen = Arc::new(Mutex::new(HashSet::new()));
    let filter = Filter::custom({
        let seen = seen.clone();
        move |_| {
            let own = thread::current();
            seen.lock().unwrap().extend((own.name() == Some("kseek-worker")).then(|| own.id()));
            false
        }
    });
    together(0..50, |_| {
        let (topic, query) = (topic.clone(), Query::forward().threads(8).filter(filter.clone()));
        async move {
            for _ in 0..4 {
                assert_eq!(topic.scan(query.clone()).try_collect().await.unwrap(), []);
            }
        }
    })
    .await;
    assert!((1..=3).contains(&seen.lock().unwrap().len()), "{seen:?}");
}

#[tokio::test]
async fn scans_that_stall_keep_to_one_budget() {
    let fake = Fake::new(vec![heavy(32)]);
    let client = fake.client(AMPLE).memory(16 * MIB).connect().await.unwrap();
    let topic = client.topic(TOPIC).await.unwrap();
    let mut scans = Vec::from_iter((0..8).map(|_| topic.scan(Query::forward())));
    for _ in 0..32 {
        for scan in &mut scans {
            scan.try_next().await.unwrap().unwrap();
        }
    }
    eventually("requests end", || Handle::current().metrics().num_alive_tasks() == 0).await;
    // Each has been given 8 MiB. Alone, each would be that much ahead again.
    let examined = client.stats().records_examined() as usize * MIB / 4;
    assert!(examined - 8 * 8 * MIB <= 16 * MIB, "{} MiB were examined", examined / MIB);
}

fn directory(log: &Log) -> TempDir {
    let root = TempDir::new().unwrap();
    let partition = root.path().join(format!("{TOPIC}-0"));
    std::fs::create_dir(&partition).unwrap();
    std::fs::write(partition.join("00000000000000000000.log"), log.bytes()).unwrap();
    root
}

#[test]
fn a_filter_can_run_a_scan_of_its_own_source() {
    let root = directory(&heavy(2));
    let topic = LogDir::open([&root]).unwrap().topic(TOPIC).unwrap();
    let (inner, joined) = (topic.clone(), Arc::new(AtomicUsize::new(0)));
    let join = Filter::custom({
        let joined = joined.clone();
        move |_| joined.fetch_add(inner.scan(Query::forward().threads(1)).count(), Relaxed) > 0
    });
    topic.scan(Query::forward().threads(1).filter(join)).for_each(|record| drop(record.unwrap()));
    assert_eq!(joined.load(Relaxed), 8 * 8);
}

#[test]
fn one_function_serves_either_source_from_many_threads() {
    let (fake, root) = (Fake::new(vec![Log::of(4)]), directory(&Log::of(4)));
    let sources: [Source; 2] = [
        fake.client(AMPLE).connect_blocking().unwrap().into(),
        LogDir::open([&root]).unwrap().into(),
    ];
    for source in sources {
        let topic = source.topic(TOPIC).unwrap();
        let look_up =
            |offset| topic.latest(format!("k{offset}")).unwrap().record().map(Record::offset);
        thread::scope(|scope| {
            (0..20).for_each(|offset| {
                _ = scope.spawn(move || assert_eq!(look_up(offset), Some(offset)))
            });
        });
        assert_eq!(topic.bounds([0]).unwrap()[0].end(), 20);
        assert_eq!(topic.bounds([1]).unwrap_err().kind(), ErrorKind::UnknownPartition);

        let query =
            Query::forward().start(3).start_in_topic(TOPIC, 0, 19).start_in_topic("other", 7, 0);
        let mut scan = topic.scan(query.follow());
        assert_eq!(scan.next().unwrap().unwrap().offset(), 19);
        assert!(matches!(scan.next_within(Duration::from_millis(10)), Poll::Pending));
        assert_eq!(scan.summary().checkpoint().unwrap().next_offset(TOPIC, 0), Some(20));
    }
}

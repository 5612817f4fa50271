//! A client that has made indexed look-ups misses no change.

use kseek::Isolation::{ReadCommitted, ReadUncommitted};

use crate::lab::{Indexes, Log, Regular, drafts, version, wait_until};

#[test]
#[ignore = "needs Kafka"]
fn a_warm_client_sees_what_a_new_one_does() {
    let log = Log::of(&["a=1@1 b=1@2", "c=1@3"]);
    let indexes = Indexes::of(&log);
    let regular = Regular::of(&log, &indexes);
    let latest = |isolation| regular.look_up("a", isolation).0.map(|row| row.value.unwrap()[0]);
    assert_eq!(latest(ReadCommitted), Some(b'1'));
    if version() >= (4, 0) {
        let (_, requests) = regular.look_up("a", ReadCommitted);
        assert_eq!(requests, 5, "the leaders, three for the bounds, and the record");
    }

    log.producer(&[]).write("a=2@4");
    assert_eq!(latest(ReadCommitted), Some(b'2'));

    let producer = log.transactional_producer(&[]);
    producer.write("a=3@5");
    assert_eq!([ReadCommitted, ReadUncommitted].map(latest), [Some(b'2'), Some(b'3')]);
    producer.commit();
    wait_until("it has ended", || log.rows().len() == 5);
    assert_eq!(latest(ReadCommitted), Some(b'3'));

    log.trim(0, 1);
    assert_eq!(latest(ReadCommitted), Some(b'3'));

    // The log now starts past the end that the client knows.
    log.producer(&[]).write("a=4@6 b=2@7");
    log.trim(0, 7);
    assert_eq!(latest(ReadCommitted), None);

    log.grow(3);
    log.producer(&[]).send(&drafts(2, "a=5@8"));
    assert_eq!(latest(ReadCommitted), Some(b'5'));

    log.delete();
    log.create(3, &[]);
    log.producer(&[]).write("a=6@1");
    assert_eq!(latest(ReadCommitted), Some(b'6'));
}

//! Tests that a client which has already made indexed look-ups notices every later change to the
//! topic.

use kseek::Isolation::{ReadCommitted, ReadUncommitted};

use crate::harness::{IndexPair, TestTopic, WarmClient, kafka_version, parse_records, wait_until};

#[test]
#[ignore = "needs Kafka"]
fn a_warm_client_sees_what_a_new_one_does() {
    let topic = TestTopic::of(&["a=1@1 b=1@2", "c=1@3"]);
    let indexes = IndexPair::of(&topic);
    let warm_client = WarmClient::of(&topic, &indexes);
    let latest = |isolation| {
        warm_client.look_up("a", isolation).record.map(|record| record.value.unwrap()[0])
    };
    assert_eq!(latest(ReadCommitted), Some(b'1'));
    if kafka_version() >= (4, 0) {
        let requests = warm_client.look_up("a", ReadCommitted).requests;
        assert_eq!(requests, 5, "the leaders, three for the bounds, and the record");
    }

    topic.producer(&[]).write("a=2@4");
    assert_eq!(latest(ReadCommitted), Some(b'2'));

    let producer = topic.transactional_producer(&[]);
    producer.write("a=3@5");
    assert_eq!([ReadCommitted, ReadUncommitted].map(latest), [Some(b'2'), Some(b'3')]);
    producer.commit();
    wait_until("it has ended", || topic.records().len() == 5);
    assert_eq!(latest(ReadCommitted), Some(b'3'));

    topic.delete_records(0, 1);
    assert_eq!(latest(ReadCommitted), Some(b'3'));

    // The log now starts past the end that the client knows.
    topic.producer(&[]).write("a=4@6 b=2@7");
    topic.delete_records(0, 7);
    assert_eq!(latest(ReadCommitted), None);

    topic.grow_to_partitions(3);
    topic.producer(&[]).send(&parse_records(2, "a=5@8"));
    assert_eq!(latest(ReadCommitted), Some(b'5'));

    topic.delete();
    topic.create(3, &[]);
    topic.producer(&[]).write("a=6@1");
    assert_eq!(latest(ReadCommitted), Some(b'6'));
}

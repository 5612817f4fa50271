//! Tests of scans that stop and later resume from a saved checkpoint.

use kseek::{Checkpoint, ErrorKind, Query};

use crate::harness::{
    ConsumedRecord, LibraryReader, TestTopic, assert_same_records, kafka_version, parse_records,
    shared_cluster,
};

/// Resumes from the checkpoint `from` and appends up to `count` records to `records`. Returns the
/// new checkpoint, after saving it to a file and loading it again.
fn resume_and_take(
    reader: &LibraryReader,
    topic: &TestTopic,
    from: &Checkpoint,
    count: usize,
    records: &mut Vec<ConsumedRecord>,
) -> Checkpoint {
    let mut scan = reader.scan(topic, Query::forward().resume(from));
    records.extend(scan.by_ref().take(count).map(Result::unwrap));
    let temp_dir = tempfile::tempdir().unwrap();
    let path = temp_dir.path().join("checkpoint");
    scan.summary().checkpoint().unwrap().save(&path).unwrap();
    Checkpoint::load(&path).unwrap()
}

#[test]
#[ignore = "needs Kafka"]
fn resuming_has_no_gap_and_no_repeat_whichever_source_goes_on() {
    let topic = TestTopic::new(2, &[]);
    let producer = topic.transactional_producer(&["compression.type=gzip"]);
    let mut checkpoint = Checkpoint::default();
    let mut records = Vec::new();
    for round in 0..6 {
        let batch =
            |partition| parse_records(partition, &format!("a@{round}3 b@{round}1 c@{round}2"));
        producer.send(&[batch(0), batch(1)].concat()).commit().write("aborted").abort();
        // The scans stop inside batches, and before a transaction that is still open.
        producer.write(&format!("open@{round}4"));
        checkpoint = resume_and_take(
            &LibraryReader::both(shared_cluster())[round % 2],
            &topic,
            &checkpoint,
            2 * round + 1,
            &mut records,
        );
    }
    producer.commit();
    let expected = topic.records();
    for reader in LibraryReader::both(shared_cluster()) {
        let mut records = records.clone();
        let at_end = resume_and_take(&reader, &topic, &checkpoint, usize::MAX, &mut records);
        resume_and_take(&reader, &topic, &at_end, usize::MAX, &mut records);
        records.sort_by_key(|record| record.partition);
        assert_same_records(&records, &expected, &reader);
    }
}

/// Takes a checkpoint from each source and runs `change`. Asserts that resuming either checkpoint
/// on either source fails with `LogChanged`.
fn assert_resume_fails_after(change: impl FnOnce(&TestTopic)) {
    let topic = TestTopic::of(&["a b c d e f"]);
    let checkpoints = LibraryReader::both(shared_cluster())
        .map(|reader| resume_and_take(&reader, &topic, &Checkpoint::default(), 2, &mut Vec::new()));
    change(&topic);
    for reader in LibraryReader::both(shared_cluster()) {
        for checkpoint in &checkpoints {
            let mut records = Vec::new();
            let error =
                reader.scan(&topic, Query::forward().resume(checkpoint)).finish(&mut records);
            let outcome = (error.map(|error| error.kind()), records.len());
            assert_eq!(outcome, (Some(ErrorKind::LogChanged), 0), "{reader}: {checkpoint}");
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_topic_that_was_made_again_is_not_resumed() {
    // Older brokers have no topic ids, so a recreated topic is detected only if it is shorter.
    let records = if kafka_version() >= (3, 1) { "s t u v w x y z" } else { "z" };
    assert_resume_fails_after(|topic| {
        topic.delete();
        topic.create(1, &[]);
        topic.producer(&[]).write(records);
    });
}

#[test]
#[ignore = "needs Kafka"]
fn a_log_that_was_trimmed_past_the_checkpoint_is_not_resumed() {
    assert_resume_fails_after(|topic| topic.delete_records(0, 4));
}

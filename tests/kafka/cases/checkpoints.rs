//! Scans that stop, and go on from a saved checkpoint.

use kseek::{Checkpoint, ErrorKind, Query};

use crate::lab::{Log, Reader, Row, assert_same, drafts, kafka, version};

/// Takes some records, and gives the checkpoint as it comes back from a file.
fn take(
    reader: &Reader,
    log: &Log,
    from: &Checkpoint,
    count: usize,
    rows: &mut Vec<Row>,
) -> Checkpoint {
    let mut scan = reader.scan(log, Query::forward().resume(from));
    rows.extend(scan.by_ref().take(count).map(Result::unwrap));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    scan.summary().checkpoint().unwrap().save(&path).unwrap();
    Checkpoint::load(&path).unwrap()
}

#[test]
#[ignore = "needs Kafka"]
fn resuming_has_no_gap_and_no_repeat_whichever_source_goes_on() {
    let log = Log::new(2, &[]);
    let producer = log.transactional_producer(&["compression.type=gzip"]);
    let (mut checkpoint, mut rows) = (Checkpoint::default(), Vec::new());
    for round in 0..6 {
        let batch = |partition| drafts(partition, &format!("a@{round}3 b@{round}1 c@{round}2"));
        producer.send(&[batch(0), batch(1)].concat()).commit().write("aborted").abort();
        // This stops inside batches, and before a transaction that is still open.
        producer.write(&format!("open@{round}4"));
        checkpoint =
            take(&Reader::both(kafka())[round % 2], &log, &checkpoint, 2 * round + 1, &mut rows);
    }
    producer.commit();
    let expected = log.rows();
    for reader in Reader::both(kafka()) {
        let mut rows = rows.clone();
        let at_end = take(&reader, &log, &checkpoint, usize::MAX, &mut rows);
        take(&reader, &log, &at_end, usize::MAX, &mut rows);
        rows.sort_by_key(|row| row.partition);
        assert_same(&rows, &expected, &reader);
    }
}

/// Holds a checkpoint from each source while `change` happens, and resumes each on both.
fn assert_noticed(change: impl FnOnce(&Log)) {
    let log = Log::of(&["a b c d e f"]);
    let checkpoints = Reader::both(kafka())
        .map(|reader| take(&reader, &log, &Checkpoint::default(), 2, &mut Vec::new()));
    change(&log);
    for reader in Reader::both(kafka()) {
        for checkpoint in &checkpoints {
            let mut rows = Vec::new();
            let error = reader.scan(&log, Query::forward().resume(checkpoint)).finish(&mut rows);
            let outcome = (error.map(|error| error.kind()), rows.len());
            assert_eq!(outcome, (Some(ErrorKind::LogChanged), 0), "{reader}: {checkpoint}");
        }
    }
}

#[test]
#[ignore = "needs Kafka"]
fn a_topic_that_was_made_again_is_not_resumed() {
    // Older brokers have no topic ids, so only a shorter log gives itself away.
    let records = if version() >= (3, 1) { "s t u v w x y z" } else { "z" };
    assert_noticed(|log| {
        log.delete();
        log.create(1, &[]);
        log.producer(&[]).write(records);
    });
}

#[test]
#[ignore = "needs Kafka"]
fn a_log_that_was_trimmed_past_the_checkpoint_is_not_resumed() {
    assert_noticed(|log| log.trim(0, 4));
}

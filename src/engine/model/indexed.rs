//! Checks that an index never changes an answer, whatever happens to the logs after it is built.

use super::case::TestCase;
use super::choices::Choices;
use super::generate;
use super::{ModelBroker, ModelLog, ScanOutcome};
use crate::index::{Index, Indexer};
use crate::query::{Filter, Query};
use crate::record::RecordView;

impl ModelBroker {
    /// Builds or updates an index of the broker's logs.
    pub(crate) fn index(
        &mut self,
        index: &Index,
        indexers: &[Indexer],
        query: Query,
    ) -> ScanOutcome {
        let indexers = indexers.to_vec();
        let (query, sink) = crate::index::build(index, move |_| indexers.clone(), query);
        self.run_into(query, sink, |_| Vec::new())
    }
}

/// Repeatedly updates an index, changes the logs and checks random queries. The index often keeps
/// so few bits of each hash that most of the offsets that it suggests are hash collisions.
pub(super) fn check(mut logs: Vec<ModelLog>, choices: &mut Choices<'_>, seed: u64) {
    let folder = tempfile::tempdir().unwrap();
    let mut index = Index::new(&folder);
    index.0.hash_mask = choices.pick(&[3, 7, u32::MAX]);
    let by_letter = Indexer::custom("letter", "", |record, terms| {
        if let Some(letter) = letter(record) {
            terms.add(&[letter]);
        }
        Ok(())
    });
    let (topic_id, leader) =
        choices.pick(&[(None, None), (Some([1; 16]), None), (Some([1; 16]), Some(1))]);
    for log in &mut logs {
        log.topic_id = topic_id;
        log.leader = leader;
    }

    for round in 0..3 {
        if round == 0 || choices.one_in(2) {
            let indexers = [Indexer::key(), by_letter.clone()];
            let query = Query::forward().memory(choices.pick(&[1, 2000, 1 << 20]));
            let mut broker = ModelBroker::new(logs.clone()).with_random_behaviour(seed);
            let run = broker.index(&index, &indexers[..choices.pick(&[1, 2, 2])], query);
            assert!(run.error.is_none(), "seed {seed}, {run:?}");
        }
        logs = logs.into_iter().map(|log| change(log, choices)).collect();
        for _ in 0..2 {
            let mut query = generate::query(choices, &logs).index(&index);
            if choices.one_in(2) {
                let has_x = Filter::custom(|record| letter(record) == Some(b'x'));
                let has_x = has_x.with_term(&by_letter, "x");
                query = query.filter(match choices.below(6) {
                    0 => has_x.not(),
                    1 => has_x.or(Filter::value_contains("y")),
                    _ => has_x,
                });
            }
            let case = TestCase { logs: &logs, query, choices, seed };
            match case.choices.below(6) {
                0 => case.fold(),
                1 => case.resume(),

                2 if cfg!(feature = "aggregate") => case.table(),
                _ => case.answer(),
            }
        }
    }
}

/// The first byte of the record's value.
fn letter(record: &RecordView<'_>) -> Option<u8> {
    record.value()?.first().copied()
}

/// Leaves the log as it is, or appends to it, perhaps after a truncation, a compaction or a change
/// of leader.
fn change(mut log: ModelLog, choices: &mut Choices<'_>) -> ModelLog {
    let some_batch = log.batches.get(choices.below(log.batches.len() + 1));
    let (offset, is_plain) =
        some_batch.map_or((log.end, false), |it| (it.offsets.start, it.transaction.is_none()));
    match choices.below(6) {
        0 => log.truncate(offset),
        1 if is_plain => log.compact_away(offset),
        2 => log.leader_epoch += 1,
        3 => {}
        _ => return log,
    }
    generate::log(choices, log)
}

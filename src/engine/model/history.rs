//! An index never changes an answer, whatever happens to the logs after it is built.

use super::case::Case;
use super::generate::{self, Dice};
use super::{Broker, Log};
use crate::index::{Index, Indexer};
use crate::query::{Filter, Query};
use crate::record::RecordView;

/// Builds, changes and asks in turns, with so few bits of hash that most hits are collisions.
pub(super) fn check(mut logs: Vec<Log>, dice: &mut Dice<'_>, seed: u64) {
    let folder = tempfile::tempdir().unwrap();
    let mut index = Index::new(&folder);
    index.0.hash_mask = dice.pick(&[3, 7, u32::MAX]);
    let by_letter = Indexer::custom("letter", "", |record, terms| {
        letter(record).into_iter().for_each(|letter| terms.add(&[letter]));
        Ok(())
    });
    let (topic_id, leader) =
        dice.pick(&[(None, None), (Some([1; 16]), None), (Some([1; 16]), Some(1))]);
    logs.iter_mut().for_each(|log| (log.topic_id, log.leader) = (topic_id, leader));

    for round in 0..3 {
        if round == 0 || dice.one_in(2) {
            let indexers = [Indexer::key(), by_letter.clone()];
            let query = Query::forward().memory(dice.pick(&[1, 2000, 1 << 20]));
            let mut broker = Broker::new(logs.clone()).with_whims(seed);
            let run = broker.index(&index, &indexers[..dice.pick(&[1, 2, 2])], query);
            assert!(run.error.is_none(), "seed {seed}, {run:?}");
        }
        logs = logs.into_iter().map(|log| change(log, dice)).collect();
        for _ in 0..2 {
            let mut query = generate::query(dice, &logs).index(&index);
            if dice.one_in(2) {
                let has_x = Filter::custom(|record| letter(record) == Some(b'x'));
                let has_x = has_x.with_term(&by_letter, "x");
                query = query.filter(match dice.below(6) {
                    0 => has_x.not(),
                    1 => has_x.or(Filter::value_contains("y")),
                    _ => has_x,
                });
            }
            let case = Case { logs: &logs, query, dice, seed };
            match case.dice.below(6) {
                0 => case.fold(),
                1 => case.resume(),
                #[cfg(feature = "aggregate")]
                2 => case.table(),
                _ => case.answer(),
            }
        }
    }
}

fn letter(record: &RecordView<'_>) -> Option<u8> {
    record.value()?.first().copied()
}

fn change(mut log: Log, dice: &mut Dice<'_>) -> Log {
    let some_batch = log.batches.get(dice.below(log.batches.len() + 1));
    let (offset, is_plain) =
        some_batch.map_or((log.end, false), |it| (it.offsets.start, it.transaction.is_none()));
    match dice.below(6) {
        0 => log.truncate(offset),
        1 if is_plain => log.compact_away(offset),
        2 => log.leader_epoch += 1,
        3 => {}
        _ => return log,
    }
    generate::log(dice, log)
}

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

/// One partition, whose replicas are compacted separately.
struct Replicas {
    uncompacted: ModelLog,
    /// For each replica, an offset in each batch that its cleaner has removed.
    removed: [Vec<i64>; 3],
    leader: usize,
}

/// Repeatedly updates an index, changes the logs and checks random queries. The index often keeps
/// so few bits of each hash that most of the offsets that it suggests are hash collisions.
pub(super) fn check(logs: Vec<ModelLog>, choices: &mut Choices<'_>, seed: u64) {
    let folder = tempfile::tempdir().unwrap();
    let mut index = Index::new(&folder);
    index.0.hash_mask = choices.pick(&[3, 7, u32::MAX]);
    index.0.block_bytes = choices.pick(&[1, 1, 300, 1 << 20]);
    let by_letter = Indexer::custom("letter", "", |record, terms| {
        if let Some(letter) = record.value().and_then(<[u8]>::first) {
            terms.add(&[*letter]);
        }
        Ok(())
    });
    let by_words = Indexer::custom("words", "", |record, terms| {
        words(record).iter().for_each(|word| terms.add(word));
        Ok(())
    });
    let indexers = [by_words.by_block(), Indexer::key(), by_letter];
    let (topic_id, leader) =
        choices.pick(&[(None, None), (Some([1; 16]), None), (Some([1; 16]), Some(1))]);
    let replicas = logs.into_iter().map(|mut uncompacted| {
        (uncompacted.topic_id, uncompacted.leader) = (topic_id, leader);
        Replicas { uncompacted, removed: Default::default(), leader: 0 }
    });
    let mut partitions = Vec::from_iter(replicas);
    partitions.iter_mut().for_each(|partition| partition.compact(choices));

    for round in 0..4 {
        if round == 0 || !choices.one_in(3) {
            let query = Query::forward()
                .memory(choices.pick(&[1, 2000, 1 << 20]))
                .fetch_size(choices.pick(&[1, 500, 1 << 20]));
            let logs = partitions.iter().map(Replicas::of_leader).collect();
            let mut broker = ModelBroker::new(logs).with_random_behaviour(seed);
            let run = broker.index(&index, &indexers[choices.pick(&[0, 0, 0, 1, 2])..], query);
            assert!(run.error.is_none(), "seed {seed}, {run:?}");
        }
        partitions.iter_mut().for_each(|partition| partition.change(choices));
        let logs = Vec::from_iter(partitions.iter().map(Replicas::of_leader));
        for _ in 0..2 {
            let mut query = generate::query(choices, &logs).index(&index);
            for _ in 0..choices.below(3) {
                query = query.filter(filter_with_terms(&indexers, choices));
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

fn filter_with_terms([by_words, _, by_letter]: &[Indexer; 3], choices: &mut Choices<'_>) -> Filter {
    let has_x = Filter::custom(|record| record.value().is_some_and(|it| it.starts_with(b"x")));
    let has_x = has_x.with_term(by_letter, "x");
    let mut some_word = || {
        let modulus = choices.pick(&WORD_MODULI);
        [modulus, choices.below(modulus.into()) as u8]
    };
    let [first, second] = [some_word(), some_word()];
    let has_any = |wanted: Vec<[u8; 2]>| {
        Filter::custom(move |record| words(record).iter().any(|word| wanted.contains(word)))
    };
    match choices.below(8) {
        0 => has_x.not(),
        1 => has_x.or(Filter::value_contains("y")),
        2 | 3 => has_x,
        4 | 5 => has_any(vec![first]).with_term(by_words, first),
        _ => {
            has_any(vec![first, second]).with_any_index_term(by_words.name.clone(), [first, second])
        }
    }
}

const WORD_MODULI: [u8; 3] = [2, 5, 23];

/// Some terms, of which one is common and one is rare.
fn words(record: &RecordView<'_>) -> [[u8; 2]; 3] {
    WORD_MODULI.map(|modulus| [modulus, record.offset().rem_euclid(modulus.into()) as u8])
}

impl Replicas {
    fn of_leader(&self) -> ModelLog {
        let mut log = self.uncompacted.clone();
        log.leader = log.leader.map(|_| self.leader as i32);
        log.directory = self.leader as u32;
        self.removed[self.leader].iter().for_each(|&offset| log.compact_away(offset));
        log
    }

    /// Has each replica's cleaner remove a few batches, or none.
    fn compact(&mut self, choices: &mut Choices<'_>) {
        let batches = &self.uncompacted.batches;
        for removed in &mut self.removed {
            for _ in 0..choices.pick(&[0, 0, 1, 4]) {
                let batch = batches.get(choices.below(batches.len() + 1));
                removed
                    .extend(batch.filter(|it| it.transaction.is_none()).map(|it| it.offsets.start));
            }
        }
    }

    /// Leaves the log as it is, or appends to it, perhaps after a truncation, a compaction or a
    /// change of leader.
    fn change(&mut self, choices: &mut Choices<'_>) {
        let log = &mut self.uncompacted;
        let some_batch = log.batches.get(choices.below(log.batches.len() + 1));
        let offset = some_batch.map_or(log.end, |it| it.offsets.start);
        match choices.below(8) {
            0 => {
                log.truncate(offset);
                self.removed.iter_mut().for_each(|removed| removed.retain(|&it| it < offset));
            }
            1 => self.compact(choices),
            2..5 => {
                log.leader_epoch += 1;
                self.leader = choices.below(self.removed.len());
            }
            5 => {}
            _ => return,
        }
        self.uncompacted = generate::log(choices, self.uncompacted.clone());
    }
}

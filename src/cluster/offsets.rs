//! Asking where partitions start and end.

use std::sync::Arc;

use super::connection::{Connection, Terms};
use super::retry::RetryError;
use super::session::{Ask, Errand, Session};
use super::wire::{Code, EARLIEST, LATEST, ListOffsets, Target};
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::query::Isolation::{self, ReadCommitted, ReadUncommitted};

/// Each ask's bounds, beside its question, which is only the caller's label.
pub(super) async fn bounds<L>(session: Arc<Session>, asks: Vec<Ask<L>>) -> Result<Vec<(L, Bounds)>>
where
    L: Send + Sync + 'static,
{
    let errands = session.run_at_once(asks, || BoundsLookUp { answers: Vec::new() }).await?;
    let mut all = Vec::new();
    for (ask, [start, end, stable_end]) in errands.into_iter().flat_map(|it| it.answers) {
        let Ask { target, question } = ask;
        session.note_start(&target.topic, target.partition, start);
        let leader = session.leader(&target.topic, target.partition).map(|leader| leader.id);
        // The broker has checked it against its own.
        let leader_epoch = Some(target.leader_epoch).filter(|&epoch| epoch >= 0);
        let bounds = Bounds::new(target.partition, start, stable_end, end);
        all.push((question, Bounds { leader, leader_epoch, ..bounds }));
    }
    Ok(all)
}

/// `N` look-ups for each target, on one connection and in one round trip.
pub(super) async fn list<const N: usize>(
    connection: &mut Connection,
    isolations: [Isolation; N],
    targets: &[(&Target, [i64; N])],
    terms: Terms<'_>,
) -> Result<Vec<Result<[i64; N], RetryError>>> {
    let requests: [_; N] = std::array::from_fn(|n| ListOffsets {
        isolation: isolations[n],
        parts: targets.iter().map(|&(target, times)| (target, times[n])).collect(),
    });
    let replies = connection.pipeline(&requests, terms).await?;
    let answer = |(at, (_, times)): (usize, &(&Target, [i64; N]))| {
        let mut offsets = [0; N];
        for n in 0..N {
            offsets[n] = offset(times[n], replies[n][at])?;
        }
        Ok(offsets)
    };
    Ok(targets.iter().enumerate().map(answer).collect())
}

fn offset(time: i64, answer: Option<(Code, i64)>) -> Result<i64, RetryError> {
    match answer {
        Some((Code::NONE, offset)) if offset >= 0 || ![LATEST, EARLIEST].contains(&time) => {
            Ok(offset)
        }
        Some((Code::UNSUPPORTED_FOR_FORMAT, _)) if time >= 0 => Ok(-1),
        Some((Code::NONE, _)) | None => Err(RetryError::Retriable(Error::new(
            ErrorKind::Protocol,
            "the broker's reply has no offset for it",
        ))),
        Some((code, _)) => Err(code.into()),
    }
}

/// Moves the asks that were answered to `answered`, and gives the worst setback of the others.
pub(super) fn settle<Q, A>(
    asks: &mut Vec<Ask<Q>>,
    answers: Vec<Result<A, RetryError>>,
    answered: &mut Vec<(Ask<Q>, A)>,
) -> Option<RetryError> {
    let mut worst = None;
    for (ask, answer) in std::mem::take(asks).into_iter().zip(answers) {
        match answer {
            Ok(answer) => answered.push((ask, answer)),
            Err(setback) => {
                setback.map(|error| ask.blame(error)).note(&mut worst);
                asks.push(ask);
            }
        }
    }
    worst
}

struct BoundsLookUp<L> {
    /// The start, the end and the stable end.
    answers: Vec<(Ask<L>, [i64; 3])>,
}

impl<L: Send + Sync> Errand for BoundsLookUp<L> {
    type Question = L;

    async fn attempt(
        &mut self,
        asks: &mut Vec<Ask<L>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Option<RetryError>> {
        asks.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        // The start is sampled first, or a key that is rewritten past the end and then removed by
        // retention would be in no part of the range. The end is sampled before the stable end, or
        // a busy topic would seem to have hidden offsets.
        let times = [EARLIEST, LATEST, LATEST];
        let isolations = [ReadUncommitted, ReadUncommitted, ReadCommitted];
        let targets = Vec::from_iter(asks.iter().map(|ask| (&ask.target, times)));
        let answers = list(connection, isolations, &targets, terms).await?;
        // There a leader can crash, lose records and come back in the same epoch.
        if connection.versions.is_under_zookeeper() {
            for ask in asks.iter_mut() {
                ask.target.leader_epoch = -1;
            }
        }
        Ok(settle(asks, answers, &mut self.answers))
    }
}

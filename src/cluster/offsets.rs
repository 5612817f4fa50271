//! Asking where partitions start and end, and where times begin in them.

use std::sync::Arc;

use super::connection::{Connection, Terms};
use super::retry::Setback;
use super::session::{Ask, Errand, Session};
use super::wire::{Code, EARLIEST, LATEST, ListOffsets, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::query::Isolation::{self, ReadCommitted, ReadUncommitted};
use crate::sort::sort_by;
use crate::summary::Bounds;

/// Each ask's bounds, beside its question, which is only the caller's label.
pub(super) async fn bounds<L>(session: Arc<Session>, asks: Vec<Ask<L>>) -> Result<Vec<(L, Bounds)>>
where
    L: Send + Sync + 'static,
{
    // The end is sampled before the stable end, or a busy topic would seem to have hidden offsets.
    let times =
        |Ask { target, question }| Ask { target, question: (question, [LATEST, LATEST, EARLIEST]) };
    let isolations = [ReadUncommitted, ReadCommitted, ReadUncommitted];
    let answers = look_up(&session, isolations, asks.into_iter().map(times).collect()).await?;
    let bounds = answers.into_iter().map(|(Ask { target, question }, [end, stable_end, start])| {
        let leader = session.leader(&target.topic, target.partition).map(|leader| leader.id);
        // The broker has checked it against its own.
        let leader_epoch = Some(target.leader_epoch).filter(|&epoch| epoch >= 0);
        let bounds = Bounds::new(target.partition, start, stable_end, end);
        (question.0, Bounds { leader, leader_epoch, ..bounds })
    });
    Ok(bounds.collect())
}

/// For each ask's (label, time), the offset that its leader names, if it names one.
pub(super) async fn at_times<L>(
    session: Arc<Session>,
    isolation: Isolation,
    asks: Vec<Ask<(L, i64)>>,
) -> Result<Vec<(L, Option<i64>)>>
where
    L: Send + Sync + 'static,
{
    let times = |Ask { target, question: (label, time) }| Ask { target, question: (label, [time]) };
    let answers = look_up(&session, [isolation], asks.into_iter().map(times).collect()).await?;
    let offsets = answers.into_iter().map(|(Ask { question: (label, _), .. }, [offset])| {
        (label, (offset >= 0).then_some(offset))
    });
    Ok(offsets.collect())
}

/// `N` look-ups for each target, on one connection and in one round trip.
pub(super) async fn list<const N: usize>(
    connection: &mut Connection,
    isolations: [Isolation; N],
    targets: &[(&Target, [i64; N])],
    terms: Terms<'_>,
) -> Result<Vec<Result<[i64; N], Setback>>> {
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

fn offset(time: i64, answer: Option<(Code, i64)>) -> Result<i64, Setback> {
    match answer {
        Some((Code::NONE, offset)) if offset >= 0 || ![LATEST, EARLIEST].contains(&time) => {
            Ok(offset)
        }
        Some((Code::UNSUPPORTED_FOR_FORMAT, _)) if time >= 0 => Ok(-1),
        Some((Code::NONE, _)) | None => Err(Setback::Passing(Error::new(
            ErrorKind::Protocol,
            "the broker's reply has no offset for it",
        ))),
        Some((code, _)) => Err(code.into()),
    }
}

type Answer<L, const N: usize> = (Ask<(L, [i64; N])>, [i64; N]);

async fn look_up<L: Send + Sync + 'static, const N: usize>(
    session: &Arc<Session>,
    isolations: [Isolation; N],
    asks: Vec<Ask<(L, [i64; N])>>,
) -> Result<Vec<Answer<L, N>>> {
    let errands = session.run_at_once(asks, || LookUp { isolations, answers: Vec::new() }).await?;
    Ok(errands.into_iter().flat_map(|errand| errand.answers).collect())
}

struct LookUp<L, const N: usize> {
    isolations: [Isolation; N],
    answers: Vec<Answer<L, N>>,
}

impl<L: Send + Sync, const N: usize> Errand for LookUp<L, N> {
    type Question = (L, [i64; N]);

    async fn attempt(
        &mut self,
        asks: &mut Vec<Ask<Self::Question>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Option<Setback>> {
        sort_by(asks, |a, b| a.target.topic.cmp(&b.target.topic));
        let targets: Vec<_> = asks.iter().map(|ask| (&ask.target, ask.question.1)).collect();
        let answers = list(connection, self.isolations, &targets, terms).await?;
        let mut worst = None;
        for (mut ask, answer) in std::mem::take(asks).into_iter().zip(answers) {
            match answer {
                Ok(offsets) => {
                    // There a leader can crash, lose records and come back in the same epoch.
                    if connection.versions.is_under_zookeeper() {
                        ask.target.leader_epoch = -1;
                    }
                    self.answers.push((ask, offsets));
                }
                Err(setback) => {
                    setback.map(|error| ask.blame(error)).note(&mut worst);
                    asks.push(ask);
                }
            }
        }
        Ok(worst)
    }
}

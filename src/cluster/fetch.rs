//! Reading chunks, and working out what an empty reply means.
//!
//! A broker answers with nothing for ten reasons. Nine pass, so taking one for the end of the log
//! would lose records. The tenth, a tail that compaction has emptied, never does, so waiting it out
//! would hang.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{sleep, sleep_until};

use super::connection::{Connection, Terms};
use super::offsets;
use super::quota::Allowance;
use super::retry::RetryError;
use super::session::{Ask, Errand, Session};
use super::wire::{Code, EARLIEST, EARLIEST_LOCAL, Fetch, FetchPart, FetchedPart, LATEST};
use crate::engine::{Read, Reply, offset_not_in_log};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MIB;
use crate::query::Isolation;

/// What a request may bring back, however little its reads expect.
const LEAST_REPLY_BYTES: usize = 8 * MIB;

/// How long a broker holds a request that follows, if there is no news.
const LIVE_WAIT: Duration = Duration::from_millis(500);

/// The pauses between empty replies, after the last of which the emptiness is believed.
const DOUBTS: [Duration; 5] = {
    let ms = Duration::from_millis;
    [ms(0), ms(20), ms(40), ms(80), ms(160)]
};

/// Reads chunks, and gives each reply's to `deliver` as it comes.
pub(super) async fn fetch(
    session: &Session,
    isolation: Isolation,
    asks: Vec<Ask<Read>>,
    deliver: impl FnMut(Vec<(Read, Reply)>) + Send,
) -> Result<()> {
    let sum = |bytes: fn(&Read) -> usize| {
        asks.iter().map(|ask| bytes(&ask.question)).fold(0, usize::saturating_add)
    };
    let max_bytes =
        sum(|read| read.max_bytes).min(LEAST_REPLY_BYTES.max(2 * sum(|read| read.expected_bytes)));
    // The other half is for what surrounds the records.
    let allowance = Allowance::new(&session.pool, max_bytes.min(session.max_reply_size() / 2));
    session.run(&mut Fetcher { session, isolation, allowance, deliver }, asks).await
}

struct Fetcher<'a, D> {
    session: &'a Session,
    isolation: Isolation,
    allowance: Allowance<'a>,
    deliver: D,
}

/// What one partition's part of a reply comes to.
enum Verdict {
    Answered(Reply),
    /// The same request is to be sent again.
    Resend,
    /// Nothing came, with no reason given.
    Doubtful,
    OutOfRange,
    Failed(RetryError),
}

impl<D: FnMut(Vec<(Read, Reply)>) + Send> Errand for Fetcher<'_, D> {
    type Question = Read;

    async fn attempt(
        &mut self,
        asks: &mut Vec<Ask<Read>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Option<RetryError>> {
        let mut doubts = DOUBTS.into_iter();
        loop {
            let mut verdicts = match self.call(asks, connection, terms).await? {
                Ok(verdicts) => verdicts,
                Err(code) => return Ok(Some(code.into())),
            };
            let is_doubtful = verdicts.iter().any(|verdict| matches!(verdict, Verdict::Doubtful));
            let pause = if is_doubtful { doubts.next() } else { None };
            for (ask, verdict) in asks.iter().zip(&mut verdicts) {
                match verdict {
                    Verdict::OutOfRange => {
                        *verdict = explain_out_of_range(ask, connection, terms).await?
                    }
                    Verdict::Doubtful if pause.is_none() => {
                        *verdict = explain_empty(ask, connection, terms).await?
                    }
                    _ => {}
                }
            }

            let (mut answers, mut worst) = (Vec::new(), None);
            for (ask, verdict) in std::mem::take(asks).into_iter().zip(verdicts) {
                match verdict {
                    Verdict::Answered(reply) => answers.push((ask.question, reply)),
                    Verdict::Failed(setback) => {
                        setback.map(|error| ask.blame(error)).note(&mut worst);
                        asks.push(ask);
                    }
                    _ => asks.push(ask),
                }
            }
            (self.deliver)(answers);
            if asks.is_empty() || worst.is_some() {
                return Ok(worst);
            }
            if let Err(cancelled) = self.session.check_cancelled() {
                return Ok(Some(RetryError::Fatal(cancelled)));
            }
            if let Some(pause) = pause {
                sleep(pause).await;
            }
        }
    }
}

impl<D> Fetcher<'_, D> {
    async fn call(
        &mut self,
        asks: &[Ask<Read>],
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Result<Vec<Verdict>, Code>> {
        let is_live = asks.iter().all(|ask| ask.question.is_live());
        let leader_only = self.session.leader_only.load(Relaxed);
        // Kafka 3.6 and 3.7 give a read from remote storage only as long as the request would wait.
        let max_wait = if is_live { LIVE_WAIT } else { terms.stall / 2 };
        let parts = asks.iter().map(|Ask { target, question }| FetchPart {
            target,
            offset: question.window.start,
            max_bytes: question.max_bytes,
        });
        let (isolation, max_bytes) = (self.isolation, self.allowance.max_bytes);
        let request =
            Fetch { isolation, max_bytes, max_wait, is_live, leader_only, parts: parts.collect() };
        let stall = terms.stall + if is_live { LIVE_WAIT } else { Duration::ZERO };

        let sent = connection.next_send();
        let reply = match connection.call(request, Terms { stall, ..terms }).await? {
            Ok(reply) => reply,
            Err(code) => return Ok(Err(code)),
        };
        let has_bytes = reply
            .parts
            .iter()
            .flatten()
            .any(|part| part.code == Code::NONE && !part.chunk.bytes.is_empty());
        if reply.is_throttled && !has_bytes {
            // A broker serves the partitions in order, so it is the first that does not fit.
            self.allowance
                .refused(sent)
                .map_err(|it| if is_live { it } else { asks[0].blame(it) })?;
        } else {
            self.allowance.granted(has_bytes);
            if is_live && !has_bytes {
                // A broker does not always wait, and this must not spin.
                sleep_until(sent + LIVE_WAIT / 2).await;
            }
        }

        let verdicts = asks.iter().zip(reply.parts).map(|(ask, part)| match part {
            Some(part) if part.is_redirected && !leader_only => {
                self.session.leader_only.store(true, Relaxed);
                Verdict::Resend
            }
            Some(part) => match judge(&ask.question, part, has_bytes) {
                Verdict::Doubtful if reply.is_throttled => Verdict::Resend,
                verdict => verdict,
            },
            None if reply.is_throttled => Verdict::Resend,
            // Some brokers end a reply that is full without a word of the rest.
            None if has_bytes => Verdict::Answered(Reply::Again),
            None => passing(ErrorKind::Protocol, "the broker's reply leaves the partition out"),
        });
        Ok(Ok(verdicts.collect()))
    }
}

fn judge(read: &Read, part: FetchedPart, reply_has_bytes: bool) -> Verdict {
    let is_behind = |end| !read.is_live() && end < read.window.end;
    let behind = |end| {
        Verdict::Failed(RetryError::Retriable(offset_not_in_log(read.window.end - 1, 0..end)))
    };
    let visible_end = part.stable_end.unwrap_or(part.high_watermark);
    match part.code {
        Code::OFFSET_OUT_OF_RANGE => Verdict::OutOfRange,
        // A new leader's watermark soon catches up. That of a truncated log does not.
        Code::NONE if is_behind(part.high_watermark) => behind(part.high_watermark),
        Code::NONE if !part.chunk.bytes.is_empty() => Verdict::Answered(Reply::Chunk(part.chunk)),
        Code::NONE if reply_has_bytes || read.is_live() => Verdict::Answered(Reply::Again),
        Code::NONE if is_behind(visible_end) => behind(visible_end),
        Code::NONE => Verdict::Doubtful,
        code => Verdict::Failed(code.into()),
    }
}

/// The reply does not say on which side the offset fell off the log.
async fn explain_out_of_range(
    ask: &Ask<Read>,
    connection: &mut Connection,
    terms: Terms<'_>,
) -> Result<Verdict> {
    let offset = ask.question.window.start;
    let targets = [(&ask.target, [EARLIEST, LATEST])];
    Ok(
        match offsets::list(connection, [Isolation::ReadUncommitted; 2], &targets, terms)
            .await?
            .remove(0)
        {
            Ok([start, _]) if offset < start => Verdict::Answered(Reply::Trimmed(start)),
            Ok([start, end]) if offset > end => {
                Verdict::Failed(RetryError::Fatal(offset_not_in_log(offset, start..end)))
            }
            Ok(_) => Verdict::Failed(RetryError::Retriable(
                Code::OFFSET_OUT_OF_RANGE.error().at_offset(offset),
            )),
            Err(setback) => Verdict::Failed(setback),
        },
    )
}

/// Remote storage that is slow or over its quota also answers with nothing, time after time.
async fn explain_empty(
    ask: &Ask<Read>,
    connection: &mut Connection,
    terms: Terms<'_>,
) -> Result<Verdict> {
    let targets = [(&ask.target, [EARLIEST_LOCAL])];
    let local_start =
        match offsets::list(connection, [Isolation::ReadUncommitted], &targets, terms).await {
            // The request was never sent: a broker that cannot be asked has no remote storage.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok([0]),
            answers => answers?.remove(0),
        };
    Ok(match local_start {
        Ok([start]) if start <= ask.question.window.start => Verdict::Answered(Reply::Unserved),
        Ok(_) => passing(ErrorKind::Timeout, "the broker gets no records from remote storage"),
        Err(setback) => Verdict::Failed(setback),
    })
}

fn passing(kind: ErrorKind, message: &str) -> Verdict {
    Verdict::Failed(RetryError::Retriable(Error::new(kind, message)))
}

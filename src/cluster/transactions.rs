//! Asking leaders which transactions are open, and coordinators whose they are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::address::Address;
use super::caller::{Caller, together, with_retries};
use super::connection::{Connection, Terms};
use super::retry::RetryError;
use super::session::{Ask, Errand, Session};
use super::wire::{Code, DescribeProducers, DescribeTransactions, ListTransactions, Transaction};
use crate::bounds::Bounds;
use crate::error::{Error, ErrorKind, Result};
use crate::transaction::OpenTransaction;

/// `None` if a leader is too old to tell.
pub(super) async fn open(
    session: &Session,
    topic: &Arc<str>,
    partitions: &[Bounds],
) -> Result<Option<Vec<OpenTransaction>>> {
    let asks = partitions.iter().map(|&bounds| Ask::new(topic.clone(), bounds.partition, bounds));
    let mut open: Vec<_> = match session.run_at_once(asks.collect(), || Census(Vec::new())).await {
        Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(None),
        errands => errands?.into_iter().flat_map(|errand| errand.0).collect(),
    };
    // With no producer named, a broker would list them all.
    if !open.is_empty() {
        let producers = Vec::from_iter(BTreeSet::from_iter(open.iter().map(|it| it.producer_id)));
        let known =
            with_retries(&session.pool, &session.monitor, |it| identify(it, &producers)).await;
        open.iter_mut().for_each(|it| complete(it, &known));
    }
    Ok(Some(open))
}

struct Census(Vec<OpenTransaction>);

impl Errand for Census {
    type Question = Bounds;

    async fn attempt(
        &mut self,
        asks: &mut Vec<Ask<Bounds>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Option<RetryError>> {
        let request = DescribeProducers(asks.iter().map(|ask| &ask.target).collect());
        let (answers, mut worst) = (connection.call(request, terms).await?, None);
        for (ask, answer) in std::mem::take(asks).into_iter().zip(answers) {
            let Ask { target, question: bounds } = &ask;
            match answer {
                Ok(begun) => self.0.extend(
                    // One that began after the bounds were read hides nothing of them.
                    begun.iter().filter(|it| it.first_offset < bounds.end).map(|it| {
                        OpenTransaction::new(&target.topic, bounds, it.producer_id, it.first_offset)
                    }),
                ),
                Err(code) => {
                    RetryError::from(code).map(|error| ask.blame(error)).note(&mut worst);
                    asks.push(ask);
                }
            }
        }
        Ok(worst)
    }
}

/// What their coordinators have of these producers. Any broker may be one.
async fn identify(
    caller: Caller<'_>,
    producers: &[i64],
) -> Result<BTreeMap<i64, Transaction>, RetryError> {
    let (brokers, _) = caller.survey(&[]).await?;
    let (mut known, mut worst) = (BTreeMap::new(), None);
    for answer in together(brokers.iter().map(|broker| ask(caller, broker, producers))).await {
        match answer {
            Ok(some) => known.extend(some.into_iter().map(|it| (it.producer_id, it))),
            Err(setback) => setback.note(&mut worst),
        }
    }
    worst.filter(|_| known.len() < producers.len()).map_or(Ok(known), Err)
}

async fn ask(
    caller: Caller<'_>,
    broker: &Address,
    producers: &[i64],
) -> Result<Vec<Transaction>, RetryError> {
    let ids = caller.call(broker, &[ListTransactions(producers)]).await?.remove(0)?;
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let described = caller.call(broker, &[DescribeTransactions(&ids)]).await?.remove(0);
    let existing =
        described.into_iter().filter(|it| !matches!(it, Err(Code::TRANSACTIONAL_ID_NOT_FOUND)));
    Ok(existing.collect::<Result<_, _>>()?)
}

fn complete(open: &mut OpenTransaction, known: &Result<BTreeMap<i64, Transaction>>) {
    match known.as_ref().map(|known| known.get(&open.producer_id)) {
        Ok(Some(transaction)) => {
            open.transactional_id = Some(transaction.id.clone());
            if transaction.partitions.contains(&(open.topic.clone(), open.partition)) {
                (open.start_timestamp, open.timeout) = (transaction.start_ms, transaction.timeout);
            }
        }
        // A broker leaves out what the user may not see, and does not say so.
        Ok(None) => {
            let message = "no coordinator names the producer: this user needs the Describe ACL on \
                           its transactional id, or that has expired";
            open.fault = Some(Error::new(ErrorKind::Authorization, message));
        }
        Err(error) => open.fault = Some(error.clone()),
    }
}

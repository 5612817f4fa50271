//! Asking where leader epochs end, which shows whether a log has been truncated.

use std::sync::Arc;

use super::connection::{Connection, Terms};
use super::retry::RetryError;
use super::session::{Ask, Errand, Session};
use super::wire::{Code, EpochEnds};
use crate::engine::Slot;
use crate::error::{ErrorKind, Result};

/// The greatest epoch that is at most the one asked about, and where it ends.
type EpochEnd = Option<(i32, i64)>;

/// A leader that cannot say, for whatever reason, gives `None`: the engine has another way to tell.
pub(super) async fn ends(
    session: Arc<Session>,
    asks: Vec<Ask<(Slot, i32)>>,
) -> Result<Vec<(Slot, EpochEnd)>> {
    let errands = session.run_at_once(asks, || Inquiry(Vec::new())).await?;
    Ok(errands.into_iter().flat_map(|errand| errand.0).collect())
}

struct Inquiry(Vec<(Slot, EpochEnd)>);

impl Errand for Inquiry {
    type Question = (Slot, i32);

    async fn attempt(
        &mut self,
        asks: &mut Vec<Ask<Self::Question>>,
        connection: &mut Connection,
        terms: Terms<'_>,
    ) -> Result<Option<RetryError>> {
        asks.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        let request = EpochEnds(asks.iter().map(|ask| (&ask.target, ask.question.1)).collect());
        let answers = match connection.call(request, terms).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => vec![None; asks.len()],
            answers => answers?,
        };
        self.0.extend(asks.drain(..).zip(answers).map(|(ask, answer)| match answer {
            Some((Code::NONE, epoch @ 0.., end @ 0..)) => (ask.question.0, Some((epoch, end))),
            _ => (ask.question.0, None),
        }));
        Ok(None)
    }
}

//! Keeps the indexes of a list or a glob of topics current.
//!
//! About once a second, a *round* lists the topics and asks for the bounds of all their partitions.
//! A partition whose bounds or leader differ from those of its last build is *due*. So is every
//! partition in a *check*, which each topic has every few minutes. Between rounds, ordinary
//! incremental builds bring the due partitions up to date. A build or a request for bounds can last
//! for many rounds, and several run at once, all polled by the caller's thread.
//!
//! | Module | Its part |
//! |---|---|
//! | `follower` | The rounds, and what follows from a build's results |
//! | `topic` | One topic's plan, and which of its partitions are due |
//! | `bounds_request` | Bounds that arrive topic by topic |
//! | `builds` | Which builds run at once, and with which topics |
//! | `backoff` | The pauses between attempts |
//! | `event` | What the front end is told |

mod backoff;
mod bounds_request;
mod builds;
mod event;
mod follower;
#[cfg(test)]
mod tests;
mod topic;

pub use event::{FollowEvent, FollowSubject};

use self::event::Notifier;
use self::follower::Follower;
use super::plan::IndexPlanner;
use crate::search::error::Error;
use crate::search::topic_pattern::TopicList;

impl IndexPlanner<'_> {
    /// Builds the indexes of the topics that a name, a list or a glob stands for, and keeps them
    /// current until `should_stop` returns true. That is asked about ten times a second. Topics and
    /// partitions that appear later are indexed too.
    ///
    /// This opens the source itself. If the source, a registry or a topic fails, `on_event` is told
    /// once, and the work is tried again for as long as it takes. Other topics go on meanwhile.
    ///
    /// Followers that share a folder take turns at each topic. No file is half written when this
    /// returns.
    ///
    /// # Errors
    ///
    /// If `on_event` fails, the pattern is malformed, or the [query](Self::query) has a
    /// `max_bytes`. Also if a failure that is not [retriable](crate::Error::is_retriable) keeps the
    /// work from starting: the folder cannot be written, the source refuses the login, or every
    /// topic fails.
    pub fn follow<E: From<Error>>(
        &self,
        topics: &str,
        should_stop: impl Fn() -> bool,
        mut on_event: impl FnMut(FollowEvent<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let list = TopicList::new(topics)?;
        if self.query.max_bytes.is_some() {
            return Err(Error::new("following has no end, so its bytes cannot be limited").into());
        }
        self.query.check_for_index().map_err(Error::from)?;
        self.index.check_writable().map_err(Error::from)?;
        match Follower::open(self, list, &should_stop, Notifier::new(&mut on_event))? {
            Some(mut follower) => follower.run(),
            None => Ok(()),
        }
    }
}

//! What a follower tells its front end.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::blocking::Source;
use crate::search::error::Error;
use crate::search::index::event::IndexedTopic;

/// A step of [`IndexPlanner::follow`](crate::search::IndexPlanner::follow).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum FollowEvent<'a> {
    /// The cluster is connected, or the log directories are open.
    Opened(&'a Source),
    /// A warning from the settings or from [planning](crate::search::IndexPlanner::plan) a topic,
    /// or that a glob matches no topic yet.
    Warning(&'a Error),
    /// A topic's indexes are up to date for the first time.
    TopicIndexed(&'a IndexedTopic),
    /// The partitions of a topic that had changed are up to date again. Only those are listed.
    TopicUpdated(&'a IndexedTopic),
    /// A topic is gone, or has been replaced by another of the same name. Its files are kept.
    TopicRemoved(&'a str),
    /// Something has begun to fail, and will be tried again. Its later failures are not reported
    /// until it has recovered.
    Failed(&'a FollowSubject, &'a Error),
    /// What had failed works again.
    Recovered(&'a FollowSubject),
}

/// What a failure of a follower is put down to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FollowSubject {
    /// The cluster, one of its brokers, or the log directories. The topics that need it fall behind.
    Source,
    /// A schema registry that does not answer. The topics that need it fall behind.
    Registry,
    /// The topic of this name, which falls behind.
    Topic(Arc<str>),
}

/// Passes events to the front end, and leaves out the failures that it knows of.
pub(super) struct Notifier<'a, E> {
    on_event: &'a mut dyn FnMut(FollowEvent<'_>) -> Result<(), E>,
    failing: BTreeSet<FollowSubject>,
}

impl<'a, E> Notifier<'a, E> {
    pub(super) fn new(on_event: &'a mut dyn FnMut(FollowEvent<'_>) -> Result<(), E>) -> Self {
        Self { on_event, failing: BTreeSet::new() }
    }

    pub(super) fn emit(&mut self, event: FollowEvent<'_>) -> Result<(), E> {
        (self.on_event)(event)
    }

    pub(super) fn failed(&mut self, subject: &FollowSubject, error: &Error) -> Result<(), E> {
        let is_new = self.failing.insert(subject.clone());
        if is_new { self.emit(FollowEvent::Failed(subject, error)) } else { Ok(()) }
    }

    /// Reports that each subject that had failed has recovered, unless it `is_failing`.
    pub(super) fn recovered_unless(
        &mut self,
        is_failing: impl Fn(&FollowSubject) -> bool,
    ) -> Result<(), E> {
        let mut recovered = self.failing.extract_if(.., |subject| !is_failing(subject));
        recovered.try_for_each(|subject| (self.on_event)(FollowEvent::Recovered(&subject)))
    }

    /// Reports that a topic is gone. If it had failed, it is not said to have recovered.
    pub(super) fn removed(&mut self, topic: &Arc<str>) -> Result<(), E> {
        self.failing.remove(&FollowSubject::Topic(topic.clone()));
        self.emit(FollowEvent::TopicRemoved(topic))
    }
}

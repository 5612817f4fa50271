//! The loop of rounds and builds.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::bounds_request::BoundsRequest;
use super::builds::{Build, start_builds};
use super::event::{FollowEvent, FollowSubject, Notifier};
use super::topic::{FollowedTopic, is_lasting};
use crate::blocking::Topic;
use crate::bounds::Bounds;
use crate::error::{Error as ScanError, ErrorKind as ScanErrorKind};
use crate::index::Indexed;
use crate::search::error::Error;
use crate::search::index::plan::IndexPlanner;
use crate::search::topic_pattern::TopicList;
use crate::search::topic_source::TopicSource;
use crate::source::ByTopic;

/// The time from the end of one round to the start of the next.
const ROUND_INTERVAL: Duration = Duration::from_secs(1);

/// How often every partition of a topic is due, even if it has not changed.
const CHECK_INTERVAL: Duration = Duration::from_secs(300);

/// Checks of all the topics are spread over up to this many rounds.
const ROUNDS_OF_CHECKS: usize = 100;

/// How often the wait for a first connection checks whether it is to stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// The state of one call of [`IndexPlanner::follow`].
pub(super) struct Follower<'a, E> {
    planner: &'a IndexPlanner<'a>,
    list: TopicList,
    should_stop: &'a dyn Fn() -> bool,
    notifier: Notifier<'a, E>,
    source: TopicSource,
    topics: ByTopic<FollowedTopic>,
    /// The topics that the last round found to be missing, or to lack a leader.
    unavailable: BTreeSet<Arc<str>>,
    requests: Vec<BoundsRequest>,
    builds: Vec<Build>,
    /// Tests use less than [`CHECK_INTERVAL`].
    pub(super) check_interval: Duration,
    /// Set from a failure to list the topics until that succeeds.
    outage: Option<Backoff>,
    has_listed: bool,
    has_indexed: bool,
}

/// What has happened to the request or the build at a position.
enum Progress {
    RequestEnded(usize, Result<(), ScanError>),
    BuildGave(usize, Result<Option<Indexed>, ScanError>),
}

impl<'a, E: From<Error>> Follower<'a, E> {
    /// Opens the source, and waits for a cluster that is down. Returns `None` if it is stopped first.
    pub(super) fn open(
        planner: &'a IndexPlanner<'a>,
        list: TopicList,
        should_stop: &'a dyn Fn() -> bool,
        mut notifier: Notifier<'a, E>,
    ) -> Result<Option<Self>, E> {
        for warning in planner.settings.warnings() {
            notifier.emit(FollowEvent::Warning(warning))?;
        }
        let mut backoff = Backoff::default();
        let source = loop {
            if should_stop() {
                return Ok(None);
            }
            if !backoff.has_elapsed() {
                thread::sleep(STOP_CHECK_INTERVAL);
                continue;
            }
            match planner.settings.open() {
                Ok(source) => break source,
                Err(error) if is_lasting(&error) => return Err(error.into()),
                Err(error) => {
                    notifier.failed(&FollowSubject::Source, &error)?;
                    backoff.pause_after(&error);
                }
            }
        };
        notifier.emit(FollowEvent::Opened(&source))?;
        Ok(Some(Self {
            planner,
            list,
            should_stop,
            notifier,
            source,
            topics: ByTopic::new(),
            unavailable: BTreeSet::new(),
            requests: Vec::new(),
            builds: Vec::new(),
            check_interval: CHECK_INTERVAL,
            outage: None,
            has_listed: false,
            has_indexed: false,
        }))
    }

    pub(super) fn run(&mut self) -> Result<(), E> {
        while !(self.should_stop)() {
            if self.outage.is_none_or(|backoff| backoff.has_elapsed()) {
                self.round()?;
            }
            self.work_until(Instant::now() + ROUND_INTERVAL)?;
        }
        Ok(())
    }

    /// Finds the topics, and asks for their bounds.
    fn round(&mut self) -> Result<(), E> {
        match self.list_topics() {
            Some(Ok(topics)) => self.update_topics(topics)?,
            Some(Err(error)) => return self.fail_source(error),
            None => return Ok(()),
        }
        self.outage = None;
        self.report_recoveries()?;
        self.start_checks();

        let answered =
            ByTopic::from_iter(self.requests.iter_mut().flat_map(BoundsRequest::take_answered));
        self.requests.retain(|request| !request.waiting.is_empty());
        let is_asked = |name: &str| self.requests.iter().any(|it| it.waiting.contains_key(name));
        let idle = self.topics.iter().filter(|&(name, topic)| {
            self.is_idle(name)
                && !topic.is_paused()
                && !is_asked(name)
                && !answered.contains_key(name)
        });
        self.request_bounds(Vec::from_iter(idle.map(|(name, _)| name.clone())));
        self.find_due(answered)
    }

    /// Starts the checks that have waited longest.
    fn start_checks(&mut self) {
        let most = self.topics.len().div_ceil(ROUNDS_OF_CHECKS);
        let mut waiting = Vec::from_iter(self.topics.values_mut());
        waiting.retain(|topic| topic.checked_at.elapsed() >= self.check_interval);
        waiting.sort_by_key(|topic| topic.checked_at);
        waiting.into_iter().take(most).for_each(|topic| topic.start_check(self.planner));
    }

    fn request_bounds(&mut self, names: Vec<Arc<str>>) {
        let partitions = ByTopic::from_iter(names.into_iter().map(|name| {
            let partitions = self.topics[&name].selected_partitions(&self.planner.query);
            (name, partitions)
        }));
        if !partitions.is_empty() {
            self.requests.push(BoundsRequest::new(&self.source, partitions));
        }
    }

    /// The topics of the list that exist. Returns `None` if the follower is stopped meanwhile.
    fn list_topics(&self) -> Option<Result<Vec<Topic>, ScanError>> {
        let TopicList { names, globs } = &self.list;
        if globs.is_empty() {
            match self.source.topics_or_stop(Some(names), self.should_stop)? {
                // One topic that is missing or forbidden fails that request for all.
                Err(error) if error.topic().is_some() => {}
                topics => return Some(topics),
            }
        }
        let is_wanted = |topic: &Topic| self.list.includes(topic) && topic.partitions().len() > 0;
        let all = self.source.topics_or_stop(None, self.should_stop)?;
        Some(all.map(|all| all.into_iter().filter(is_wanted).collect()))
    }

    /// Makes `found` the topics that are followed, and reports those that cannot be indexed now.
    fn update_topics(&mut self, found: Vec<Topic>) -> Result<(), E> {
        self.source.share_cluster_id(&found);
        if !std::mem::replace(&mut self.has_listed, true) {
            for glob in &self.list.globs {
                if !found.iter().any(|topic| glob.matches(topic)) {
                    let warning = Error::new(format!("no topic matches '{}' yet", glob.text()));
                    self.notifier.emit(FollowEvent::Warning(&warning))?;
                }
            }
        }
        let found = found.into_iter().map(|topic| (topic.description().name.clone(), topic));
        let found = ByTopic::from_iter(found);
        let is_gone = |name: &Arc<str>, followed: &mut FollowedTopic| {
            !found.get(name).is_some_and(|topic| followed.is_same_as(topic))
        };
        for (name, _) in self.topics.extract_if(.., is_gone) {
            // Its build could only fail. The next round finds that build's other topics due again.
            self.builds.retain(|build| !build.topics.contains_key(&name));
            for request in &mut self.requests {
                request.waiting.remove(&name);
            }
            self.notifier.removed(&name)?;
        }

        // A registry may have been reset since its schemas were fetched for the other topics.
        if found.keys().any(|name| !self.topics.contains_key(name)) {
            self.planner.decoders.renew();
        }

        let mut problems = BTreeMap::new();
        for name in self.list.names.iter().filter(|name| !found.contains_key(*name)) {
            let message = "there is no such topic, or the user may not see it";
            let error = ScanError::new(ScanErrorKind::UnknownTopic, message).at_topic(name);
            problems.insert(name.clone(), error);
        }
        for (name, topic) in found {
            let entry = self.topics.entry(name.clone());
            let followed = entry.or_insert_with(|| FollowedTopic::new(topic.clone()));
            followed.topic = topic;
            let selected = self.planner.query.partitions_of(&name);
            let mut leaderless = followed.topic.description().leaderless.iter();
            if let Some(&partition) = leaderless.find(|it| selected.is_none_or(|s| s.contains(it)))
            {
                followed.due = None;
                let error = ScanError::new(ScanErrorKind::Broker, "it has no leader");
                problems.insert(name.clone(), error.at_partition(&name, partition).retriable());
            }
        }
        self.unavailable = problems.keys().cloned().collect();
        problems.into_iter().try_for_each(|(name, error)| {
            self.notifier.failed(&FollowSubject::Topic(name), &error.into())
        })
    }

    /// Finds the work that is due in these topics, by their bounds.
    fn find_due(&mut self, answered: ByTopic<Vec<Bounds>>) -> Result<(), E> {
        let Self { planner, should_stop, .. } = *self;
        // Planning a topic can take a scan.
        for (name, bounds) in answered.into_iter().take_while(|_| !should_stop()) {
            if !self.is_idle(&name) || self.topic(&name).is_paused() {
                continue;
            }
            match self.topic(&name).find_due(bounds, planner) {
                Ok(warnings) => warnings
                    .iter()
                    .try_for_each(|it| self.notifier.emit(FollowEvent::Warning(it)))?,
                Err(error) => self.fail_topic(&name, FollowSubject::Topic(name.clone()), error)?,
            }
        }
        Ok(())
    }

    /// Runs requests and builds until the deadline. Those that are not finished by then go on after
    /// the round.
    fn work_until(&mut self, deadline: Instant) -> Result<(), E> {
        let should_stop = self.should_stop;
        let should_pause = || should_stop() || Instant::now() >= deadline;
        let mut may_start_build = true;
        loop {
            if may_start_build && self.outage.is_none() {
                start_builds(&mut self.builds, &mut self.topics, self.planner, &self.source)
                    .map_err(Error::from)?;
            }
            let next = poll_fn(|context| poll_all(&mut self.requests, &mut self.builds, context));
            let Some(progress) = self.source.wait(next, &should_pause) else { return Ok(()) };
            may_start_build = !matches!(progress, Progress::BuildGave(_, Ok(Some(_))));
            match progress {
                Progress::RequestEnded(position, result) => self.end_request(position, result)?,
                Progress::BuildGave(position, Ok(Some(indexed))) => {
                    self.add_partition(position, indexed)?
                }
                Progress::BuildGave(position, Ok(None)) => drop(self.builds.remove(position)),
                Progress::BuildGave(position, Err(error)) => {
                    let names = Vec::from_iter(self.builds.remove(position).topics.into_keys());
                    self.fail_build(&names, error)?;
                }
            }
        }
    }

    /// Takes the answers of a request that has ended. If it has failed because of one topic, the
    /// others that lack an answer are asked for again.
    fn end_request(&mut self, position: usize, result: Result<(), ScanError>) -> Result<(), E> {
        let mut request = self.requests.remove(position);
        self.find_due(request.take_answered())?;
        let Err(error) = result else { return Ok(()) };
        let mut unanswered = Vec::from_iter(request.waiting.into_keys());
        match unanswered.iter().position(|name| self.is_about(&error, name)) {
            Some(position) => {
                let name = unanswered.remove(position);
                self.request_bounds(unanswered);
                self.fail_topic(&name, FollowSubject::Topic(name.clone()), error)
            }
            // It is about a topic that has left the request. The next round asks for the others.
            None if error.topic().is_some() => Ok(()),
            None => self.fail_topics_by_source(&unanswered, &error),
        }
    }

    /// Takes an item of the build at this position.
    fn add_partition(&mut self, position: usize, indexed: Indexed) -> Result<(), E> {
        let Some(indexed) = self.builds[position].add(indexed, self.planner) else { return Ok(()) };
        let topic = self.topic(indexed.name());
        let had_failed = topic.failure.is_some();
        let is_first = topic.record_build(indexed.partitions());
        self.has_indexed = true;
        if had_failed {
            self.report_recoveries()?;
        }
        let event = if is_first { FollowEvent::TopicIndexed } else { FollowEvent::TopicUpdated };
        self.notifier.emit(event(&indexed))
    }

    /// Finds what is to blame for a build that has failed with these topics unfinished. The next
    /// round finds the blameless ones due again.
    fn fail_build(&mut self, names: &[Arc<str>], error: ScanError) -> Result<(), E> {
        let named = names.iter().find(|name| self.is_about(&error, name));
        // The only indexers whose errors are retriable are those that ask a registry.
        let is_registry = error.kind() == ScanErrorKind::Filter && error.is_retriable();
        match (named, names) {
            (Some(name), _) if is_registry => self.fail_topic(name, FollowSubject::Registry, error),
            (None, _) if error.is_retriable() => self.fail_topics_by_source(names, &error),
            (Some(name), _) | (None, [name]) => {
                self.fail_topic(name, FollowSubject::Topic(name.clone()), error)
            }
            // Each is tried alone, which shows the ones that fail.
            (None, _) => {
                let error = error.into();
                for name in names {
                    self.topic(name).record_failure(None, &error);
                }
                Ok(())
            }
        }
    }

    fn fail_source(&mut self, error: ScanError) -> Result<(), E> {
        let error = Error::from(error);
        if !self.has_indexed && is_lasting(&error) {
            return Err(error.into());
        }
        self.outage.get_or_insert_default().pause_after(&error);
        self.notifier.failed(&FollowSubject::Source, &error)
    }

    /// Only these topics wait, since it may be that only one broker is down.
    fn fail_topics_by_source(&mut self, names: &[Arc<str>], error: &ScanError) -> Result<(), E> {
        names
            .iter()
            .try_for_each(|name| self.fail_topic(name, FollowSubject::Source, error.clone()))
    }

    fn fail_topic(
        &mut self,
        name: &str,
        subject: FollowSubject,
        error: impl Into<Error>,
    ) -> Result<(), E> {
        let error = error.into();
        self.topic(name).record_failure(Some(subject.clone()), &error);
        let is_stuck =
            |topic: &FollowedTopic| topic.failure.as_ref().is_some_and(|it| it.is_lasting);
        if !self.has_indexed && self.topics.values().all(is_stuck) {
            return Err(error.into());
        }
        self.notifier.failed(&subject, &error)
    }

    fn report_recoveries(&mut self) -> Result<(), E> {
        let Self { topics, unavailable, outage, notifier, .. } = self;
        let failures = topics.values().filter_map(|topic| topic.failure.as_ref()?.subject.as_ref());
        let failing = BTreeSet::from_iter(failures);
        notifier.recovered_unless(|subject| match subject {
            FollowSubject::Source if outage.is_some() => true,
            // A topic has not recovered if its failure is merely put down to something else.
            FollowSubject::Topic(name) => {
                unavailable.contains(name)
                    || topics.get(name).is_some_and(|topic| topic.failure.is_some())
            }
            _ => failing.contains(subject),
        })
    }

    fn is_about(&self, error: &ScanError, topic: &str) -> bool {
        self.planner.index.is_fault_of(error, topic)
    }

    /// Whether the topic is available, and in no build.
    fn is_idle(&self, topic: &str) -> bool {
        !self.unavailable.contains(topic)
            && !self.builds.iter().any(|build| build.topics.contains_key(topic))
    }

    fn topic(&mut self, name: &str) -> &mut FollowedTopic {
        self.topics.get_mut(name).expect("a topic that is removed is in no build or request")
    }
}

/// Polls the requests and the builds, until one ends or has an item.
fn poll_all(
    requests: &mut [BoundsRequest],
    builds: &mut [Build],
    context: &mut Context<'_>,
) -> Poll<Progress> {
    for (position, request) in requests.iter_mut().enumerate() {
        if let Poll::Ready(result) = request.poll(context) {
            return Poll::Ready(Progress::RequestEnded(position, result));
        }
    }
    for (position, build) in builds.iter_mut().enumerate() {
        if let Poll::Ready(next) = build.fold.poll_next(context) {
            return Poll::Ready(Progress::BuildGave(position, next));
        }
    }
    Poll::Pending
}

/// Dropping a build does not stop a worker that is writing one of its files.
impl<E> Drop for Follower<'_, E> {
    fn drop(&mut self) {
        self.requests.clear();
        self.builds.clear();
        self.source.wait_for_workers();
    }
}

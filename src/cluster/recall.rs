//! What a client keeps from one indexed look-up to the next, which then takes two round trips.
//!
//! Nothing here is trusted for its age. Each look-up asks for the leaders and the bounds again, and
//! what is kept only lets it ask for both at once, and in fewer requests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::task::JoinSet;

use super::config::Config;
use super::dispatcher::Dispatcher;
use super::glance::glance;
use super::pool::Pool;
use super::session::{Ask, Session};
use super::wire::TopicInfo;
use crate::engine::{Layout, Need, Slot};
use crate::error::Result;
use crate::query::Query;
use crate::source::{Event, Meanwhile, Order, Server};
use crate::stats::{Monitor, lock};
use crate::summary::Bounds;

/// A topic that nobody has asked about for this long is forgotten.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(5 * 60);

/// Each topic's last tenure.
#[derive(Default)]
pub(super) struct Recall(Mutex<HashMap<Arc<str>, Kept>>);

struct Kept {
    tenure: Arc<Tenure>,
    used: Instant,
}

/// A topic under one set of leaders, and what each has said in its present epoch.
struct Tenure {
    info: Arc<TopicInfo>,
    notes: Mutex<HashMap<i32, Note>>,
}

#[derive(Clone, Copy)]
struct Note {
    bounds: Bounds,
    /// An earlier epoch and its end, which only a later leader could change.
    epoch_end: Option<(i32, i64)>,
}

/// A glance at the leaders of last time, made while the present ones are asked for.
pub(super) struct HeadStart {
    tenures: Vec<Arc<Tenure>>,
    glance: JoinSet<Vec<(Arc<str>, Bounds)>>,
}

/// Answers what it can of a scan's needs, and takes notes of the dispatcher's answers to the rest.
pub(super) struct Prompter {
    dispatcher: Dispatcher,
    tenures: BTreeMap<Arc<str>, Arc<Tenure>>,
    /// Only for the first order. Bounds that are asked for again must be newer than these.
    glanced: HashMap<(Arc<str>, i32), Bounds>,
    places: HashMap<Slot, (Arc<Tenure>, i32)>,
    answers: Vec<Event>,
}

impl Recall {
    pub(super) fn head_start(
        &self,
        pool: &Arc<Pool>,
        topics: &[Arc<str>],
        query: &Query,
        monitor: &Monitor,
    ) -> HeadStart {
        let mut all = lock(&self.0);
        all.retain(|_, kept| kept.used.elapsed() < FORGOTTEN_AFTER);
        let tenures =
            Vec::from_iter(topics.iter().filter_map(|it| Some(all.get(it)?.tenure.clone())));
        drop(all);

        let asks =
            Vec::from_iter(tenures.iter().flat_map(|tenure| tenure.asks(&pool.config, query)));
        let mut task = JoinSet::new();
        if !asks.is_empty() {
            let infos = Vec::from_iter(tenures.iter().map(|tenure| tenure.info.clone()));
            let session = Session::new(pool.clone(), &infos, monitor.clone());
            task.spawn(async move { glance(&session, asks).await });
        }
        HeadStart { tenures, glance: task }
    }

    /// `infos` are the topics as they are now.
    pub(super) async fn prompter(
        &self,
        HeadStart { tenures, mut glance }: HeadStart,
        infos: &[Arc<TopicInfo>],
        dispatcher: Dispatcher,
    ) -> Prompter {
        let present: BTreeMap<_, _> =
            infos.iter().map(|info| (info.name.clone(), self.tenure(info))).collect();
        // A broker that no longer leads may be dead, so it is not waited for.
        let is_unchanged = tenures.iter().all(|it| Arc::ptr_eq(it, &present[&it.info.name]));
        let glanced = if is_unchanged { glance.join_next().await } else { None };
        let glanced = Vec::from_iter(glanced.into_iter().flatten().flatten());
        for (topic, bounds) in &glanced {
            dispatcher.session().note_start(topic, bounds.partition, bounds.start);
        }
        Prompter {
            dispatcher,
            tenures: present,
            glanced: glanced.into_iter().map(|(topic, it)| ((topic, it.partition), it)).collect(),
            places: HashMap::default(),
            answers: Vec::new(),
        }
    }

    fn tenure(&self, info: &Arc<TopicInfo>) -> Arc<Tenure> {
        let mut all = lock(&self.0);
        let tenure = match all.get(&info.name) {
            Some(Kept { tenure, .. }) if tenure.info == *info => tenure.clone(),
            _ => Arc::new(Tenure { info: info.clone(), notes: Mutex::default() }),
        };
        all.insert(info.name.clone(), Kept { tenure: tenure.clone(), used: Instant::now() });
        tenure
    }
}

impl HeadStart {
    /// Lets the requests leave, and gives the time until their replies to `meanwhile`.
    pub(super) async fn lend(
        &self,
        config: &Config,
        topics: &[Arc<str>],
        meanwhile: Meanwhile<'_>,
    ) {
        if self.tenures.len() == topics.len() {
            tokio::task::yield_now().await;
            meanwhile(self.tenures.iter().map(|tenure| tenure.info.layout(config)).collect());
        }
    }
}

impl Tenure {
    /// For the partitions that the query reads, if they have been noted.
    fn asks(&self, config: &Config, query: &Query) -> Vec<Ask<Bounds>> {
        let chosen = self.info.layout(config).chosen(query).unwrap_or_default();
        let notes = lock(&self.notes);
        let ask = |it| Some(Ask::new(self.info.name.clone(), it, notes.get(&it)?.bounds));
        chosen.into_iter().filter_map(ask).collect()
    }

    /// Says whether these are of this tenure, and so were noted.
    fn note(&self, bounds: Bounds) -> bool {
        let leader = self.info.leaders.get(bounds.partition as usize).and_then(Option::as_ref);
        // Redpanda proves that it still leads before it answers ListOffsets, and Fetch is weaker.
        let is_own = self.info.id.is_some()
            && !self.info.is_redpanda()
            && leader.is_some_and(|leader| Some(leader.epoch) == bounds.leader_epoch);
        if is_own {
            let new = Note { bounds, epoch_end: None };
            lock(&self.notes).entry(bounds.partition).or_insert(new).bounds = bounds;
        }
        is_own
    }
}

impl Server for Prompter {
    fn layouts(&self) -> Vec<Layout> {
        self.dispatcher.layouts()
    }

    fn take(&mut self, mut order: Order<'_>) -> bool {
        let glanced = std::mem::take(&mut self.glanced);
        let (mut bounds, mut ends) = (Vec::new(), Vec::new());
        order.needs.retain(|need| match *need {
            Need::Bounds(slot) => {
                let place = (order.name)(slot);
                self.places.insert(slot, (self.tenures[&place.0].clone(), place.1));
                glanced.get(&place).map(|&it| bounds.push((slot, it))).is_none()
            }
            Need::EpochEnd(slot, epoch) => {
                let known = self.with_note(slot, |note| note.epoch_end).flatten();
                known.filter(|it| it.0 == epoch).map(|it| ends.push((slot, Some(it)))).is_none()
            }
            Need::Offset(..) | Need::Read(_) => true,
        });
        self.answers.extend((!bounds.is_empty()).then_some(Event::Bounds(bounds)));
        self.answers.extend((!ends.is_empty()).then_some(Event::EpochEnds(ends)));
        self.dispatcher.take(order) || !self.answers.is_empty()
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<Event>> {
        let event = match self.answers.pop() {
            Some(event) => event,
            None => std::task::ready!(self.dispatcher.poll_event(context))?,
        };
        self.take_notes(&event);
        Poll::Ready(Ok(event))
    }

    fn in_flight_bytes(&self) -> usize {
        self.dispatcher.in_flight_bytes()
    }

    fn wants_few_rounds(&self) -> bool {
        self.dispatcher.wants_few_rounds()
    }
}

impl Prompter {
    fn take_notes(&mut self, event: &Event) {
        match event {
            Event::Bounds(all) => {
                for (slot, bounds) in all {
                    // Its leader has changed under the scan, and the notes are of the one before.
                    if !self.places[slot].0.note(*bounds) {
                        self.places.remove(slot);
                    }
                }
            }
            Event::EpochEnds(all) => {
                for &(slot, end) in all {
                    self.with_note(slot, |note| {
                        let present = note.bounds.leader_epoch;
                        note.epoch_end = end.filter(|&(epoch, _)| Some(epoch) < present);
                    });
                }
            }
            _ => {}
        }
    }

    fn with_note<T>(&self, slot: Slot, visit: impl FnOnce(&mut Note) -> T) -> Option<T> {
        let (tenure, partition) = self.places.get(&slot)?;
        lock(&tenure.notes).get_mut(partition).map(visit)
    }
}

//! A request for the bounds of many topics, of which some may be answered long before others.
//!
//! A broker that is down, or a partition that keeps failing, makes a request last until the
//! time-out. The topics that it has answered for are taken out meanwhile, and later rounds ask for
//! those in requests of their own.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use crate::blocking::Source;
use crate::bounds::Bounds;
use crate::error::Result;
use crate::mutex::lock;
use crate::source::ByTopic;
use crate::system::BoxFuture;

pub(super) struct BoundsRequest {
    future: BoxFuture<'static, Result<()>>,
    /// The topics that have not been taken out, each with the number of partitions asked for.
    pub(super) waiting: ByTopic<usize>,
    answers: Arc<Mutex<ByTopic<Vec<Bounds>>>>,
}

impl BoundsRequest {
    pub(super) fn new(source: &Source, partitions: ByTopic<BTreeSet<i32>>) -> Self {
        let waiting = partitions.iter().map(|(name, all)| (name.clone(), all.len())).collect();
        let answers = Arc::<Mutex<ByTopic<Vec<Bounds>>>>::default();
        let future = source.each_bounds_to_index(partitions, {
            let answers = answers.clone();
            move |topic, bounds| lock(&answers).entry(topic).or_default().push(bounds)
        });
        Self { future, waiting, answers }
    }

    /// This must not be called again once it is ready.
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.future.as_mut().poll(context)
    }

    /// Takes out the topics whose partitions have all been answered for, with their bounds sorted.
    pub(super) fn take_answered(&mut self) -> ByTopic<Vec<Bounds>> {
        let is_complete =
            |name: &Arc<str>, all: &mut Vec<Bounds>| self.waiting.get(name) == Some(&all.len());
        let mut answered = ByTopic::from_iter(lock(&self.answers).extract_if(.., is_complete));
        for (name, all) in &mut answered {
            self.waiting.remove(name);
            all.sort_by_key(Bounds::partition);
        }
        answered
    }
}

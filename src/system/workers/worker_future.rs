//! A future that a scan's workers poll for part of its life.
//!
//! Whichever thread polls a socket's future copies the bytes from the kernel and decrypts them. That
//! is most of the work in a scan of uncompressed batches, so one thread must not do it all. The
//! runtime still watches the sockets and the timers, but their wake-ups go to a worker.
//!
//! The future's *owner* is the task that awaits it. The owner polls it whenever no worker does.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use super::scan_queue::ScanQueue;
use crate::error::{Result, catch_panic};
use crate::mutex::lock;
use crate::system::offload::BoxFuture;

pub(crate) struct WorkerFuture<T>(Arc<SharedFuture<T>>);

/// Lets a future say when the workers are to poll it. At first they are not.
#[derive(Clone, Default)]
pub(crate) struct Placement(Arc<AtomicBool>);

/// While this exists, workers poll the future.
pub(crate) struct OnWorkers(Placement);

struct SharedFuture<T> {
    state: Mutex<FutureState<T>>,
    owner: Mutex<Option<Waker>>,
    placement: Placement,
    queue: ScanQueue,
}

enum FutureState<T> {
    Running(BoxFuture<'static, Result<T>>),
    Finished(Result<T>),
    /// The owner has taken the output, or has been dropped.
    Taken,
}

/// A wake-up on its way to a worker. If it is dropped on the way, the owner gets it.
struct PendingPoll<T> {
    future: Arc<SharedFuture<T>>,
    is_done: bool,
}

impl Placement {
    pub(crate) fn on_workers(&self) -> OnWorkers {
        self.0.store(true, Relaxed);
        OnWorkers(self.clone())
    }
}

impl Drop for OnWorkers {
    fn drop(&mut self) {
        self.0.0.store(false, Relaxed);
    }
}

impl<T> WorkerFuture<T> {
    /// `future` must not depend on the thread that polls it.
    pub(crate) fn new(
        queue: ScanQueue,
        placement: Placement,
        future: BoxFuture<'static, Result<T>>,
    ) -> Self {
        let state = Mutex::new(FutureState::Running(future));
        Self(Arc::new(SharedFuture { state, owner: Mutex::new(None), placement, queue }))
    }
}

impl<T: Send + 'static> Future for WorkerFuture<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        *lock(&self.0.owner) = Some(context.waker().clone());
        if !self.0.poll() {
            return Poll::Pending;
        }
        match std::mem::replace(&mut *lock(&self.0.state), FutureState::Taken) {
            FutureState::Finished(output) => Poll::Ready(output),
            _ => Poll::Pending,
        }
    }
}

impl<T> Drop for WorkerFuture<T> {
    /// The future's sockets hold its wakers, so the reference count alone would never free it.
    fn drop(&mut self) {
        let state = std::mem::replace(&mut *lock(&self.0.state), FutureState::Taken);
        drop(state);
    }
}

impl<T: Send + 'static> SharedFuture<T> {
    /// Polls the future if it is still running, and returns whether it has finished.
    fn poll(self: &Arc<Self>) -> bool {
        let waker = Waker::from(self.clone());
        let mut state = lock(&self.state);
        if let FutureState::Running(future) = &mut *state {
            match catch_panic("reading", || future.as_mut().poll(&mut Context::from_waker(&waker)))
            {
                Ok(Poll::Pending) => return false,
                Ok(Poll::Ready(output)) => *state = FutureState::Finished(output),
                Err(panic) => *state = FutureState::Finished(Err(panic)),
            }
        }
        true
    }
}

impl<T> SharedFuture<T> {
    fn wake_owner(&self) {
        let owner = lock(&self.owner).take();
        if let Some(owner) = owner {
            owner.wake();
        }
    }
}

impl<T: Send + 'static> Wake for SharedFuture<T> {
    fn wake(self: Arc<Self>) {
        if !self.placement.0.load(Relaxed) {
            return self.wake_owner();
        }
        let queue = self.queue.clone();
        let pending = PendingPoll { future: self, is_done: false };
        queue.call_on_worker(Box::new(move || pending.run()));
    }
}

impl<T: Send + 'static> PendingPoll<T> {
    fn run(mut self) {
        // The owner is still to be woken if the future has finished.
        self.is_done = !self.future.poll();
    }
}

impl<T> Drop for PendingPoll<T> {
    fn drop(&mut self) {
        if !self.is_done {
            self.future.wake_owner();
        }
    }
}

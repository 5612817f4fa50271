//! Work that runs on other threads while the caller goes on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{iter, thread};

use crate::mutex::{into_inner, lock};

type Work<T> = Box<dyn FnOnce() -> T + Send>;

/// Threads that take work in the order in which it is started. Once this is dropped, they finish that
/// work and end.
///
/// A thread for each piece of work would cost more memory. glibc gives a new thread any of its arenas,
/// and each arena keeps what the largest work on it has needed.
pub(crate) struct BackgroundThreads {
    name: &'static str,
    max_threads: usize,
    threads: usize,
    sender: Sender<Work<()>>,
    receiver: Arc<Mutex<Receiver<Work<()>>>>,
}

/// Work that has been started.
pub(crate) struct Background<T>(Mutex<State<T>>);

enum State<T> {
    /// There is no thread for it.
    Deferred(Work<T>),
    Running(Receiver<thread::Result<T>>),
    Finished(thread::Result<T>),
}

impl BackgroundThreads {
    pub(crate) fn new(name: &'static str, max_threads: usize) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { name, max_threads, threads: 0, sender, receiver: Arc::new(Mutex::new(receiver)) }
    }

    /// How many pieces of work are worth having started at once.
    pub(crate) fn capacity(&self) -> usize {
        self.max_threads.max(1)
    }

    /// If no thread is allowed, or none can be started, the work is left for [`Background::join`].
    pub(crate) fn start<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Background<T> {
        if self.threads < self.max_threads {
            let receiver = self.receiver.clone();
            let run = move || iter::from_fn(|| lock(&receiver).recv().ok()).for_each(|work| work());
            let spawned = thread::Builder::new().name(self.name.into()).spawn(run);
            self.threads += usize::from(spawned.is_ok());
        }
        if self.threads == 0 {
            return Background(Mutex::new(State::Deferred(Box::new(work))));
        }
        let (sender, result) = mpsc::channel();
        _ = self
            .sender
            .send(Box::new(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work)))));
        Background(Mutex::new(State::Running(result)))
    }
}

impl<T> Background<T> {
    /// Returns false if a thread is still at the work after `limit`.
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        let mut state = lock(&self.0);
        if let State::Running(result) = &*state {
            match result.recv_timeout(limit) {
                Ok(result) => *state = State::Finished(result),
                Err(error) => return error != RecvTimeoutError::Timeout,
            }
        }
        true
    }

    pub(crate) fn join(self) -> T {
        let result = match into_inner(self.0) {
            State::Deferred(work) => return work(),
            State::Running(result) => result.recv().expect("all work that is started is run"),
            State::Finished(result) => result,
        };
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn work_runs_on_no_more_threads_than_are_allowed() {
        for max_threads in [0, 1, 3] {
            let mut threads = BackgroundThreads::new("test", max_threads);
            let started = Vec::from_iter((0..20).map(|_| threads.start(|| thread::current().id())));
            drop(threads);
            let ids = HashSet::<_>::from_iter(started.into_iter().map(Background::join));
            assert!(ids.len() <= max_threads.max(1));
            assert_eq!(ids.contains(&thread::current().id()), max_threads == 0);
        }
    }

    #[test]
    fn a_wait_ends_at_its_limit_and_a_panic_reaches_the_caller() {
        let mut threads = BackgroundThreads::new("test", 1);
        let (sender, receiver) = mpsc::channel::<()>();
        let blocked = threads.start(move || receiver.recv().unwrap());
        assert!(!blocked.wait(Duration::from_millis(1)));
        drop(sender);
        assert!(blocked.wait(Duration::from_secs(600)));
        assert!(catch_unwind(AssertUnwindSafe(|| blocked.join())).is_err());
        assert_eq!(threads.start(|| 7).join(), 7);
    }
}

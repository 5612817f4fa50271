//! Work that runs on a thread of its own while the caller goes on.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::mutex::lock;

type Work<T> = Arc<Mutex<Option<Box<dyn FnOnce() -> T + Send>>>>;

/// If it is dropped, the thread finishes by itself.
pub(crate) struct Background<T> {
    /// The work, until some thread takes it.
    work: Work<T>,
    thread: Option<JoinHandle<Option<T>>>,
    /// Only the thread has the sender, so this is disconnected once it ends, or if there is none.
    thread_end: Mutex<Receiver<()>>,
}

impl<T: Send + 'static> Background<T> {
    /// If no thread is allowed, or none can be started, the work is left for [`join`](Self::join).
    pub(crate) fn start(allows_thread: bool, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let work: Work<T> = Arc::new(Mutex::new(Some(Box::new(work))));
        let shared = work.clone();
        let (sender, receiver) = mpsc::channel();
        let run_shared = move || {
            let _sender = sender;
            run(&shared)
        };
        let spawn = || thread::Builder::new().name("kseek-table".into()).spawn(run_shared);
        let thread = allows_thread.then(spawn).and_then(Result::ok);
        Self { work, thread, thread_end: Mutex::new(receiver) }
    }

    /// Waits for the thread to finish, and returns false if it is still at work after `limit`.
    pub(crate) fn wait(&self, limit: Duration) -> bool {
        lock(&self.thread_end).recv_timeout(limit) != Err(RecvTimeoutError::Timeout)
    }

    pub(crate) fn join(self) -> T {
        let result = match self.thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            None => run(&self.work),
        };
        result.expect("only one thread takes the work")
    }
}

fn run<T>(work: &Work<T>) -> Option<T> {
    let work = lock(work).take()?;
    Some(work())
}

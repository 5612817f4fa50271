//! How a blocking caller waits for a scan of files.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::file_io::IDLE_PAUSE;
use crate::source::Executor;

/// Polls on the caller's thread, and parks that thread between polls.
///
/// Files are read during a poll, so no I/O has to wake the thread. Only the worker threads, which
/// decode the bytes, do that. The executor also polls every [`IDLE_PAUSE`], since nothing wakes a
/// scan that is waiting for new records.
pub(super) struct ParkingExecutor;

impl Executor for ParkingExecutor {
    /// Polls until `poll` is ready, or until `limit` has passed.
    fn run(&self, poll: &mut dyn FnMut(&mut Context<'_>) -> Poll<()>, limit: Option<Duration>) {
        let waker = Waker::from(Arc::new(ThreadWaker(thread::current())));
        let began = Instant::now();
        while poll(&mut Context::from_waker(&waker)).is_pending() {
            let Some(left) = limit.unwrap_or(Duration::MAX).checked_sub(began.elapsed()) else {
                return;
            };
            thread::park_timeout(left.min(IDLE_PAUSE));
        }
    }
}

struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

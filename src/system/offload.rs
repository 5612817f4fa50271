//! Awaiting a future whose `poll` may block, without blocking the caller's executor.
//!
//! Filters, schema registry calls, index files and temporary files all block while a scan is
//! polled. So each poll runs on a thread that may block. No thread is held between polls, while
//! the scan waits for the network.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use crate::error::Result;
use crate::mutex::lock;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Runs a closure on a thread that may block. The future is ready when the closure has returned. It
/// gives an error if the closure panicked or never ran.
pub(crate) type SpawnBlocking = fn(Box<dyn FnOnce() + Send>) -> BoxFuture<'static, Result<()>>;

/// Awaits `future`, and makes every poll of it on a thread from `spawn`.
pub(crate) async fn offload<T: Send + 'static>(
    spawn: SpawnBlocking,
    future: BoxFuture<'static, T>,
) -> Result<T> {
    let task = Arc::new(Mutex::new(Task { future, output: None }));
    let wakeup = Arc::new(Wakeup::default());
    loop {
        let polled = task.clone();
        let waker = Waker::from(wakeup.clone());
        spawn(Box::new(move || lock(&polled).poll(&waker))).await?;
        if let Some(output) = lock(&task).output.take() {
            return Ok(output);
        }
        poll_fn(|context| wakeup.poll_woken(context)).await;
    }
}

struct Task<T> {
    future: BoxFuture<'static, T>,
    output: Option<T>,
}

impl<T> Task<T> {
    fn poll(&mut self, waker: &Waker) {
        if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(waker)) {
            self.output = Some(output);
        }
    }
}

/// The offloaded future's waker. It remembers a wake-up that comes while the future is being
/// polled, and passes a later one on to the caller's task.
#[derive(Default)]
struct Wakeup(Mutex<WakeupState>);

#[derive(Default)]
struct WakeupState {
    is_woken: bool,
    caller: Option<Waker>,
}

impl Wakeup {
    fn poll_woken(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut state = lock(&self.0);
        if std::mem::take(&mut state.is_woken) {
            return Poll::Ready(());
        }
        state.caller = Some(context.waker().clone());
        Poll::Pending
    }
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.0);
        state.is_woken = true;
        let caller = state.caller.take();
        drop(state);
        if let Some(caller) = caller {
            caller.wake();
        }
    }
}

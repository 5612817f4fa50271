//! A pause that needs no runtime.

use std::future::poll_fn;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

/// Waits for `duration`. Each pause starts a thread to wake the task, so this is only for a few
/// pauses a second. If no thread can be started, the pause ends at once.
pub(crate) async fn sleep(duration: Duration) {
    let end = Instant::now() + duration;
    let mut registered = None;
    poll_fn(|context| {
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Poll::Ready(());
        }
        if registered.as_ref().is_none_or(|registered| !context.waker().will_wake(registered)) {
            let waker = registered.insert(context.waker().clone()).clone();
            let wake = move || {
                thread::sleep(left);
                waker.wake();
            };
            if thread::Builder::new().spawn(wake).is_err() {
                return Poll::Ready(());
            }
        }
        Poll::Pending
    })
    .await;
}

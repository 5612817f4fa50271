//! A pause that needs no runtime.

use std::future::poll_fn;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

/// A thread of its own wakes the task, so this is only for rare pauses. With no thread to be had, it
/// ends at once.
pub(crate) async fn sleep(duration: Duration) {
    let end = Instant::now() + duration;
    let mut woken = None;
    poll_fn(|context| {
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Poll::Ready(());
        }
        if woken.as_ref().is_none_or(|woken| !context.waker().will_wake(woken)) {
            let waker = woken.insert(context.waker().clone()).clone();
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

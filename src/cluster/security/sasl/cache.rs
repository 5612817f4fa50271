//! Shares one token among connections for as long as it is known to be good.
//!
//! A token is opaque, so brokers are the judges: one that accepts it may say how long it lasts, and one
//! that refuses it after it has worked shows that it has expired.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::error::Result;
use crate::mutex::lock;

/// Long enough for a scan to open its connections, and short beside any token's life.
const MAX_REUSE: Duration = Duration::from_secs(60);

pub(super) struct Cache<T>(tokio::sync::Mutex<Option<(T, Lease)>>);

impl<T: Clone> Cache<T> {
    pub(super) fn new() -> Self {
        Self(tokio::sync::Mutex::new(None))
    }

    /// Callers that arrive during a fetch wait for it and share its result.
    pub(super) async fn get(&self, fetch: impl Future<Output = Result<T>>) -> Result<(T, Lease)> {
        let mut slot = self.0.lock().await;
        if let Some(fresh) =
            slot.as_ref().filter(|(_, lease)| Instant::now() < lock(&lease.0).good_until)
        {
            return Ok(fresh.clone());
        }
        let value = fetch.await?;
        let state = State { good_until: Instant::now() + MAX_REUSE, has_worked: false };
        Ok(slot.insert((value, Lease(Arc::new(Mutex::new(state))))).clone())
    }
}

/// Takes the brokers' verdicts on one cached value.
#[derive(Clone)]
pub(crate) struct Lease(Arc<Mutex<State>>);

struct State {
    good_until: Instant,
    has_worked: bool,
}

impl Lease {
    pub(crate) fn accepted(&self, renew_at: Option<Instant>) {
        let mut state = lock(&self.0);
        state.has_worked = true;
        state.good_until = renew_at.map_or(state.good_until, |at| at.min(state.good_until));
    }

    /// Drops the value, and says whether a new one is worth a try.
    pub(crate) fn refused(&self) -> bool {
        let mut state = lock(&self.0);
        state.good_until = Instant::now();
        state.has_worked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_value_is_shared_until_it_is_due_or_refused() {
        let cache = Cache::new();
        let get = async |next: u8| cache.get(async { Ok(next) }).await.unwrap();

        let (_, first) = get(1).await;
        first.accepted(None);
        assert_eq!(get(2).await.0, 1);
        assert!(first.refused(), "it worked before, so it has expired");

        let (value, second) = get(3).await;
        assert_eq!(value, 3);
        assert!(!second.refused(), "it never worked, so another would fare no better");

        get(4).await.1.accepted(Some(Instant::now()));
        assert_eq!(get(5).await.0, 5);
    }
}

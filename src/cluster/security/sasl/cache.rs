//! Shares one token, or one set of AWS credentials, among connections while it is believed to be
//! valid.
//!
//! A token is opaque to the client, so its validity is learnt from the servers. A broker that
//! accepts a token may say how long the session lasts. A refusal of a token that has worked before
//! means that the token has expired.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::error::Result;
use crate::mutex::lock;

/// The longest time for which credentials are reused: enough for a scan to open its connections,
/// and short compared with any token's lifetime.
const MAX_REUSE: Duration = Duration::from_secs(60);

/// Holds the credentials that were fetched last, with their status.
pub(super) struct CredentialCache<T>(tokio::sync::Mutex<Option<(T, CredentialStatus)>>);

impl<T: Clone> CredentialCache<T> {
    pub(super) fn new() -> Self {
        Self(tokio::sync::Mutex::new(None))
    }

    /// Returns the cached credentials, or awaits `fetch` if none are valid. Callers that arrive
    /// during a fetch wait for it, and share the credentials that it gives.
    pub(super) async fn get(
        &self,
        fetch: impl Future<Output = Result<T>>,
    ) -> Result<(T, CredentialStatus)> {
        let mut cached = self.0.lock().await;
        if let Some(fresh @ (_, status)) = &*cached
            && Instant::now() < lock(&status.0).good_until
        {
            return Ok(fresh.clone());
        }
        let value = fetch.await?;
        let validity = Validity { good_until: Instant::now() + MAX_REUSE, has_worked: false };
        Ok(cached.insert((value, CredentialStatus(Arc::new(Mutex::new(validity))))).clone())
    }
}

/// A handle through which a user of cached credentials reports whether a server accepted them.
#[derive(Clone)]
pub(crate) struct CredentialStatus(Arc<Mutex<Validity>>);

struct Validity {
    /// When the credentials stop being reused.
    good_until: Instant,
    /// Whether any server has accepted the credentials.
    has_worked: bool,
}

impl CredentialStatus {
    /// Records that a server accepted the credentials. They are not reused after `renew_at`.
    pub(crate) fn accepted(&self, renew_at: Option<Instant>) {
        let mut validity = lock(&self.0);
        validity.has_worked = true;
        if let Some(renew_at) = renew_at {
            validity.good_until = validity.good_until.min(renew_at);
        }
    }

    /// Records that a server refused the credentials, which ends their reuse. Returns whether they
    /// had worked before, in which case they have expired and new ones are worth trying.
    pub(crate) fn refused(&self) -> bool {
        let mut validity = lock(&self.0);
        validity.good_until = Instant::now();
        validity.has_worked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_value_is_shared_until_it_is_due_or_refused() {
        let cache = CredentialCache::new();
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

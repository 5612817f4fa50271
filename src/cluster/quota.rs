//! Telling a quota that slows a read from one that will never let it through.
//!
//! A broker throws away a reply that would put the client over its quota for the last few seconds.
//! It never splits a batch, so one that is larger than those seconds' worth is refused for ever.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::pool::Pool;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::KIB;

/// A quota lets a small request through sooner, so each refused one is halved down to this.
const THROTTLED_BYTES: usize = 64 * KIB;

/// The last request before giving up asks for this, which is one batch or next to nothing.
const LAST_BYTES: usize = 4 * KIB;

/// By then a broker has forgotten earlier reads: unless set otherwise, it remembers 11 seconds.
const LEAST_WAIT: Duration = Duration::from_secs(15);

/// How much one request asks for.
pub(super) struct Allowance<'a> {
    pool: &'a Pool,
    pub(super) max_bytes: usize,
    /// When the refusals began, and how many deliveries the client had had by then. While its other
    /// requests get records, it is they that use the quota up.
    drought: Option<(Instant, u64)>,
}

impl<'a> Allowance<'a> {
    pub(super) fn new(pool: &'a Pool, max_bytes: usize) -> Self {
        Self { pool, max_bytes, drought: None }
    }

    /// Notes a reply that the quota let through.
    pub(super) fn granted(&mut self, has_bytes: bool) {
        self.pool.deliveries.fetch_add(has_bytes.into(), Relaxed);
        self.drought = None;
    }

    /// Notes that the quota refused a request, and fails if no other would fare better.
    pub(super) fn refused(&mut self, sent: Instant) -> Result<()> {
        let deliveries = self.pool.deliveries.load(Relaxed);
        self.drought.take_if(|&mut (_, before)| before != deliveries);
        let (began, _) = *self.drought.get_or_insert((sent, deliveries));
        let wait = self.pool.config.timeout.max(LEAST_WAIT);
        self.max_bytes = match self.max_bytes {
            bytes if sent - began < wait => (bytes / 2).max(THROTTLED_BYTES.min(bytes)),
            bytes if bytes > LAST_BYTES => LAST_BYTES,
            _ => {
                let message = format!(
                    "its quota has let no record through to client id {:?} for {wait:?}: a batch is \
                     larger than consumer_byte_rate allows at once, or other clients use the quota up",
                    self.pool.config.client_id
                );
                return Err(Error::new(ErrorKind::Broker, message));
            }
        };
        Ok(())
    }
}

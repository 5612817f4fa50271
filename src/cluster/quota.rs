//! Deciding whether a broker's quota only delays a Fetch, or will never let it through.
//!
//! A broker discards the records of a reply that would put the client over its quota for the last
//! few seconds, and sends an empty, throttled reply. It never splits a batch, so a batch that is
//! larger than those seconds' worth of quota is refused for ever.
//!
//! Each refused Fetch is sent again with half the size limit. If no record has got through for the
//! whole time-out, one last, very small Fetch is tried, and if that too is refused, the read fails.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::pool::ConnectionPool;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::KIB;

/// A quota lets a small request through sooner, so a refused request is halved, down to this size.
const MIN_HALVED_BYTES: usize = 64 * KIB;

/// The last request before giving up asks for this much, which gets one batch or next to nothing.
const LAST_RESORT_BYTES: usize = 4 * KIB;

/// The shortest wait before giving up. By then earlier reads no longer count against the quota: by
/// default, a broker measures over 11 seconds.
const MIN_WAIT: Duration = Duration::from_secs(15);

/// Shrinks one Fetch while a quota refuses it, and decides when to give up.
pub(super) struct QuotaTracker<'a> {
    pool: &'a ConnectionPool,
    /// The size limit for the next request.
    pub(super) max_bytes: usize,
    refusals: Option<RefusalPeriod>,
}

/// A period in which this Fetch has been refused, and no other Fetch of the client has got records.
#[derive(Clone, Copy)]
struct RefusalPeriod {
    began: Instant,
    /// The value of [`ConnectionPool::replies_with_records`] when the period began.
    replies_with_records: u64,
}

impl<'a> QuotaTracker<'a> {
    pub(super) fn new(pool: &'a ConnectionPool, max_bytes: usize) -> Self {
        Self { pool, max_bytes, refusals: None }
    }

    /// Records a reply that the quota let through.
    pub(super) fn record_success(&mut self, has_records: bool) {
        if has_records {
            self.pool.replies_with_records.fetch_add(1, Relaxed);
        }
        self.refusals = None;
    }

    /// Records that the quota refused a request, and lowers `max_bytes` for the next. Fails if
    /// neither waiting nor a smaller request can help.
    pub(super) fn record_refusal(&mut self, sent_at: Instant) -> Result<()> {
        let replies_with_records = self.pool.replies_with_records.load(Relaxed);
        // If the client's other requests got records, they used the quota up: the period restarts.
        let period = match self.refusals {
            Some(period) if period.replies_with_records == replies_with_records => period,
            _ => RefusalPeriod { began: sent_at, replies_with_records },
        };
        self.refusals = Some(period);
        let wait = self.pool.config.timeout.max(MIN_WAIT);
        if sent_at - period.began < wait {
            self.max_bytes = (self.max_bytes / 2).max(MIN_HALVED_BYTES.min(self.max_bytes));
        } else if self.max_bytes > LAST_RESORT_BYTES {
            self.max_bytes = LAST_RESORT_BYTES;
        } else {
            let message = format!(
                "its quota has let no record through to client id {:?} for {wait:?}: a batch is \
                 larger than consumer_byte_rate allows at once, or other clients use the quota up",
                self.pool.config.client_id
            );
            return Err(Error::new(ErrorKind::Broker, message));
        }
        Ok(())
    }
}

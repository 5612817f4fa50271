//! Stops a call that reads a whole range soon after its query is cancelled, even while the scan
//! waits for a broker.

use std::task::Poll;
use std::time::Duration;

use super::error::Result;
use crate::query::Query;

/// How often a waiting call looks at the query's [flag](Query::cancel_on).
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Calls `poll` until it is ready. It should wait for as long as it is told.
#[inline]
pub(super) fn wait<T>(query: &Query, mut poll: impl FnMut(Duration) -> Poll<T>) -> Result<T> {
    loop {
        query.cancel_flag.check()?;
        if let Poll::Ready(item) = poll(CHECK_INTERVAL) {
            return Ok(item);
        }
    }
}

//! The flag with which a caller stops a blocking call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, ErrorKind, Result};

/// The flag of [`Query::cancel_on`](super::Query::cancel_on), if the query has one.
#[derive(Clone, Debug, Default)]
pub(crate) struct CancelFlag(pub(crate) Option<Arc<AtomicBool>>);

impl CancelFlag {
    /// Fails once the flag is set.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(|flag| flag.load(Ordering::Acquire)) {
            return Err(Error::new(ErrorKind::Cancelled, "the scan was cancelled"));
        }
        Ok(())
    }
}

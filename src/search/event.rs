//! What a search tells its front end while it runs.

use std::fmt;
use std::sync::Arc;

use super::error::Error;
use crate::blocking::Source;
use crate::stats::Monitor;
use crate::summary::Summary;

/// A step of a search, for a front end's progress display, statistics and notes. See
/// [`SearchBuilder::on_event`](super::SearchBuilder::on_event). No answer depends on these.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum SearchEvent<'a> {
    /// One of the [settings' warnings](super::Settings::warnings), which come before connecting.
    /// In a lenient search, it can also say that a key which was not found may be stored in binary.
    Warning(&'a Error),
    /// The cluster is connected, or the log directories are open.
    Opened(&'a Source),
    /// A scan starts. A look-up or a tail may take two scans, one after the other. A scan that
    /// follows new records has no end to make progress towards, and is not announced.
    ScanStarted(&'a Monitor),
    /// The current scan is about to wait for more data.
    Waiting,
    /// The scan that was announced last has ended, failed or been dropped.
    ScanFinished(&'a Summary),
    /// A few records are about to be read to check or explain the answer. They are not part of it.
    SampleStarted,
}

type Callback = dyn Fn(SearchEvent<'_>) + Send + Sync;

/// The caller's callback for events, if there is one.
#[derive(Clone, Default)]
pub(super) struct Observer(pub(super) Option<Arc<Callback>>);

impl Observer {
    pub(super) fn emit(&self, event: SearchEvent<'_>) {
        if let Some(callback) = &self.0 {
            callback(event);
        }
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

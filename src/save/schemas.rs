//! How a run gathers the schemas that its records name. Only `decode` knows what a schema is.

use std::path::Path;
use std::sync::Arc;

use crate::engine::sink::{InspectRecord, Reducer};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::logdir::LogDir;
use crate::query::{Isolation, Query};
use crate::record::RecordView;

/// Fetches and keeps the schemas of one topic's records.
pub(crate) trait SchemaCollector: Send + Sync {
    /// Starts from the file that an earlier run wrote.
    fn load(&self, path: &Path) -> Result<(), BoxError>;

    /// Adds the schemas that the record names. This blocks while one is fetched.
    fn add(&self, record: &RecordView<'_>) -> Result<(), BoxError>;

    /// The contents of the file, if a schema has been added since the last call.
    fn take_changed(&self) -> Option<String>;

    fn count(&self) -> usize;
}

pub(super) fn inspector(schemas: Arc<dyn SchemaCollector>) -> InspectRecord {
    Arc::new(move |record| {
        schemas.add(record).map_err(|cause| Error::from_closure(ErrorKind::Filter, cause))
    })
}

/// Adds the schemas of the records that the copy has already, for a copy that was saved without.
pub(super) fn add_from_copy(
    schemas: Arc<dyn SchemaCollector>,
    directory: &Path,
    topic: &str,
    tuning: &Query,
) -> Result<()> {
    let query = Query::tuned_as(tuning).isolation(Isolation::ReadUncommitted).lenient();
    let reducer = Reducer::try_new(|| (), move |(), record| schemas.add(record));
    LogDir::open([directory])?.topic(topic)?.fold(query, reducer).collect()
}

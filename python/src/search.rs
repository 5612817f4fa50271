//! The class `Search`: an open search, with a method for each thing that Python asks of it.

use std::path::PathBuf;
use std::sync::Arc;

use kseek::search::{Description, KeyLookup, SplitOptions};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::argument::Argument;
use crate::call::Call;
use crate::error::{Failure, Result};
use crate::process_local::ProcessLocal;
use crate::records::Records;
use crate::request::Request;
use crate::source::Source;
use crate::{keys, stream};

/// A topic, a partition, and the start and the end of its offsets.
type Range = (String, i32, i64, i64);

#[pyclass(frozen, module = "kseek._kseek")]
pub(crate) struct Search {
    request: ProcessLocal<Arc<Request>>,
    /// The call that opened the search. All later ones share its warnings.
    opening: Call,
}

#[pymethods]
impl Search {
    #[new]
    fn new(
        py: Python<'_>,
        source: &Source,
        topics: String,
        arguments: Vec<Argument>,
    ) -> PyResult<Self> {
        let (open, opening) = (source.0.get()?.clone(), Call::default());
        let call = opening.clone();
        let request = opening.run(py, move || Request::open(&open, &topics, &arguments, &call))?;
        Ok(Self { request: ProcessLocal::new(Arc::new(request)), opening })
    }

    /// Each key is a list of its spellings.
    fn get(&self, py: Python<'_>, keys: Vec<Vec<Vec<u8>>>) -> PyResult<Records> {
        self.run(py, |request, call| {
            let lookup = request.search.get_any_of(keys).map_err(Failure::in_arguments)?;
            Records::new(call, lookup, KeyLookup::is_ready, request.decoding())
        })
    }

    fn key_notation(&self) -> PyResult<&'static str> {
        Ok(keys::notation(self.request.get()?.search.decoding()))
    }

    fn read(&self, py: Python<'_>) -> PyResult<Records> {
        self.run(py, |request, call| {
            Records::new(call, request.search.read()?, |it| it.is_ready(), request.decoding())
        })
    }

    fn fix_ends(&self, py: Python<'_>) -> PyResult<Vec<Range>> {
        self.run(py, |request, _| {
            let summary = request.search.fix_ends().map_err(Failure::in_arguments)?;
            let parts = summary.partitions().iter();
            Ok(ranges(parts.map(|part| (part.topic(), part.partition(), part.range()))))
        })
    }

    /// A forked child can ask its parent's search for this, since it takes no lock.
    fn snapshot(&self) -> Option<String> {
        self.request.get_in_any_process().search.snapshot().map(|it| it.to_string())
    }

    fn restore(&self, py: Python<'_>, snapshot: String) -> PyResult<()> {
        self.run(py, move |request, _| Ok(request.search.restore(snapshot.parse()?)?))
    }

    /// Whether any of these ranges ends past the search's own ends.
    fn is_exceeded_by(&self, ranges: Vec<Range>) -> PyResult<bool> {
        Ok(self.request.get()?.search.snapshot().is_some_and(|snapshot| {
            ranges.iter().any(|(topic, it, start, end)| *end > snapshot.end(topic, *it).max(*start))
        }))
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        self.run(py, |request, _| Ok(request.search.count()?.certain()?))
    }

    /// Returns JSON.
    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |request, _| Ok(request.search.describe()?.certain()?.to_json()))
    }

    /// Returns each task as text, with its ranges.
    fn split(
        &self,
        py: Python<'_>,
        max_tasks: usize,
        min_records: u64,
        is_compacted: bool,
    ) -> PyResult<Vec<(String, Vec<Range>)>> {
        let options = SplitOptions::new(max_tasks).min_records(min_records);
        self.run(py, move |request, _| {
            let tasks =
                request.search.split(if is_compacted { options.compacted() } else { options });
            Ok(tasks?.iter().map(|task| (task.to_string(), ranges(task.ranges()))).collect())
        })
    }

    /// `description` is JSON, and is from the search's own first pass unless it `is_given`. Ctrl-C
    /// ends a stream that `is_foreground` on whichever thread reads it.
    fn stream<'py>(
        &self,
        py: Python<'py>,
        description: Option<String>,
        is_given: bool,
        is_foreground: bool,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (batches, call) = self.run(py, move |request, call| {
            let mut options = request.arrow;
            if let Some(json) = description {
                let description = Description::from_json(&json).map_err(Failure::in_arguments)?;
                options = if is_given {
                    options.description(description)
                } else {
                    options.first_pass(description)
                };
            }
            Ok((request.search.arrow(options).map_err(Failure::in_arguments)?, call.clone()))
        })?;
        stream::capsule(py, call, batches, is_foreground)
    }
}

impl Search {
    /// Runs `work` in a new call, on a handle to the search that only this call can cancel.
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Request, &Call) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let call = self.opening.next_call();
        let Request { search, is_raw, arrow } = &**self.request.get()?;
        let search = search.cancel_on(call.cancel_flag.clone());
        let request = Request { search, is_raw: *is_raw, arrow: arrow.clone() };
        call.clone().run(py, move || work(request, &call))
    }
}

fn ranges<'a>(ranges: impl Iterator<Item = (&'a str, i32, std::ops::Range<i64>)>) -> Vec<Range> {
    ranges.map(|(topic, partition, it)| (topic.into(), partition, it.start, it.end)).collect()
}

/// Returns the JSON of the description in a file.
#[pyfunction]
pub(crate) fn load_description(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    Call::default()
        .run(py, || Description::load(path).map(|it| it.to_json()).map_err(Failure::in_arguments))
}

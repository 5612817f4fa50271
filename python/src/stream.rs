//! Hands record batches to another library, as a stream of Arrow's C interface.
//!
//! The reader may pull from any thread, with or without the interpreter lock. An error can reach it
//! only as text.

use std::task::Poll;
use std::thread::{self, ThreadId};
use std::{io, mem};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use kseek::search::RecordBatches;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::call::{Call, Items};
use crate::error::Result;
use crate::process_local::ProcessLocal;
use crate::sigint::SigintWatch;

struct Stream {
    schema: SchemaRef,
    call: Call,
    state: ProcessLocal<State>,
    /// The thread that asked for the stream.
    owner: ThreadId,
    /// Whether Ctrl-C ends a read on another thread.
    is_foreground: bool,
}

enum State {
    /// A reader may ask for a stream only to learn its schema, so nothing is read until it pulls.
    Unread(Box<RecordBatches>),
    Reading(Items<RecordBatch>),
    Failed(String),
}

pub(crate) fn capsule(
    py: Python<'_>,
    call: Call,
    batches: RecordBatches,
    is_foreground: bool,
) -> PyResult<Bound<'_, PyCapsule>> {
    let schema = batches.schema();
    let state = ProcessLocal::new(State::Unread(batches.into()));
    let stream = Stream { schema, call, state, owner: thread::current().id(), is_foreground };
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(stream)),
        c"arrow_array_stream",
    )
}

impl Stream {
    fn try_next(&mut self) -> Result<Option<RecordBatch>, String> {
        let state = self.state.get_mut().map_err(|failure| failure.describe())?;
        let items = match mem::replace(state, State::Failed(String::new())) {
            State::Unread(batches) => {
                self.call.produce(batches.map(|batch| Ok(batch?))).map_err(|it| it.describe())
            }
            State::Reading(items) => Ok(items),
            State::Failed(message) => Err(message),
        };
        // After a failure the items are dropped, which stops the scan.
        let next = items.and_then(|mut items| Ok((self.wait(&mut items)?, items)));
        let state = self.state.get_mut().map_err(|failure| failure.describe())?;
        let (batch, items) = next.inspect_err(|message| *state = State::Failed(message.clone()))?;
        *state = State::Reading(items);
        Ok(batch)
    }

    fn wait(&self, items: &mut Items<RecordBatch>) -> Result<Option<RecordBatch>, String> {
        // Another thread must not wait for the interpreter lock, which the owner may hold.
        let is_owner = thread::current().id() == self.owner;
        let watch = self.is_foreground.then(SigintWatch::start);
        let batch = loop {
            let polled = if is_owner {
                with_python(|py| py.check_signals().map(|()| py.detach(|| items.wait_briefly())))?
            } else {
                items.wait_briefly()
            };
            if watch.as_ref().is_some_and(SigintWatch::has_fired) {
                return Err("KeyboardInterrupt".into());
            }
            if let Poll::Ready(batch) = polled {
                break batch.map_err(|failure| failure.describe())?;
            }
        };
        // Warnings that are left here come at the end of the search's next call.
        if is_owner && batch.is_none() && self.call.has_warnings() {
            with_python(|py| self.call.issue_warnings(py))?;
        }
        Ok(batch)
    }
}

/// Turns an exception into text. A `KeyboardInterrupt` is also raised again once the reader returns.
fn with_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, String> {
    let result = Python::try_attach(|py| {
        work(py).map_err(|exception| {
            let text = exception.to_string();
            if exception.is_instance_of::<PyKeyboardInterrupt>(py) {
                _ = py.import("_thread").and_then(|it| it.call_method0("interrupt_main"));
            }
            text
        })
    });
    result.unwrap_or_else(|| Err("Python is shutting down".into()))
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // The C interface would abort the process on a message with a null byte.
        let error = |message: String| io::Error::other(message.replace('\0', "\\0")).into();
        self.try_next().map_err(error).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

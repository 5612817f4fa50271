//! The class `Records`: an iterator over decoded records, which another thread makes in lists.

use std::collections::VecDeque;
use std::iter;
use std::sync::{Mutex, PoisonError};

use kseek::Record;
use kseek::decode::{Form, Node, Pointer, Side};
use kseek::search::{Decoding, Encoding};
use pyo3::prelude::*;

use crate::call::{Call, Items};
use crate::error::Result;
use crate::keys;
use crate::process_local::ProcessLocal;

/// A list ends once its records take this much memory, or sooner if the next is not at hand.
const LIST_BYTES: usize = 256 << 10;

/// No exception makes it skip a record. It repeats an error, and goes on after Ctrl-C.
#[pyclass(module = "kseek._kseek")]
pub(crate) struct Records {
    ready: VecDeque<Py<PyAny>>,
    /// Python's borrow checking gives one thread at a time these. The mutex only makes them `Sync`.
    pending: ProcessLocal<Mutex<Pending>>,
}

/// The records that are not yet Python's objects.
struct Pending {
    list: VecDeque<DecodedRecord>,
    later_lists: Items<Vec<DecodedRecord>>,
}

struct DecodedRecord {
    record: Record,
    key: Option<Content>,
    value: Option<Content>,
}

/// What a key or a value holds, unless that is just its stored bytes. The first field tells
/// `kseek._record` how to read the second.
type Content = (&'static str, Vec<u8>);

impl Records {
    /// `is_ready` says whether the next record needs no wait. With no `decoding`, keys and values
    /// stay as they are stored.
    pub(crate) fn new<I>(
        call: &Call,
        mut records: I,
        is_ready: fn(&mut I) -> bool,
        decoding: Option<Decoding>,
    ) -> Result<Self>
    where
        I: Iterator<Item = kseek::search::Result<Record>> + Send + 'static,
    {
        let mut scratch = Vec::new();
        let mut decode = move |record: Record| -> Result<_> {
            let Some(decoding) = &decoding else {
                return Ok(DecodedRecord { record, key: None, value: None });
            };
            let key = content(&record, Side::Key, decoding, &mut scratch)?;
            let value = content(&record, Side::Value, decoding, &mut scratch)?;
            Ok(DecodedRecord { record, key, value })
        };
        // The records before an error are right, so they are given first.
        let next_list = move || {
            let (mut list, mut bytes) = (Vec::new(), 0);
            while list.is_empty() || (bytes < LIST_BYTES && is_ready(&mut records)) {
                let Some(record) = records.next() else { break };
                match record.map_err(Into::into).and_then(&mut decode) {
                    Ok(decoded) => {
                        bytes += decoded.memory();
                        list.push(decoded);
                    }
                    Err(failure) => return Some(vec![Ok(list), Err(failure)]),
                }
            }
            (!list.is_empty()).then(|| vec![Ok(list)])
        };
        let later_lists = call.produce(iter::from_fn(next_list).flatten())?;
        let pending = Pending { list: VecDeque::new(), later_lists };
        Ok(Self { ready: VecDeque::new(), pending: ProcessLocal::new(Mutex::new(pending)) })
    }
}

#[pymethods]
impl Records {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Py<PyAny>>> {
        while self.ready.is_empty() {
            let pending = self.pending.get_mut()?.get_mut().unwrap_or_else(PoisonError::into_inner);
            if pending.list.is_empty() {
                let Some(list) = pending.later_lists.next(py)? else { break };
                pending.list = list.into();
            }
            let class = py.import("kseek._record")?.getattr("Record")?;
            // Ctrl-C can raise inside the constructor, so a record leaves the list only after that.
            while let Some(record) = pending.list.front() {
                self.ready.push_back(record.to_instance(&class)?.unbind());
                pending.list.pop_front();
            }
        }
        Ok(self.ready.pop_front())
    }
}

impl DecodedRecord {
    fn memory(&self) -> usize {
        let contents = self.key.iter().chain(&self.value);
        self.record.memory() + contents.map(|(_, bytes)| bytes.len()).sum::<usize>()
    }

    fn to_instance<'py>(&self, class: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let Self { record, key, value } = self;
        class.call1((
            record.topic(),
            record.partition(),
            record.offset(),
            record.timestamp(),
            record.key(),
            record.value(),
            Vec::from_iter(record.headers().map(|header| (header.key(), header.value()))),
            key.as_ref(),
            value.as_ref(),
        ))
    }
}

fn content(
    record: &Record,
    side: Side,
    decoding: &Decoding,
    scratch: &mut Vec<u8>,
) -> Result<Option<Content>> {
    let (decoder, encoding) = (decoding.decoder(side), decoding.encoding(side));
    let Some(decoded) = decoder.decode(&record.view(), scratch)? else { return Ok(None) };
    if let Some(error) = decoded.error() {
        return Ok(Some(("error", error.to_string().into_bytes())));
    }
    let stored_key = record.key().filter(|_| side == Side::Key);
    if stored_key.is_some_and(|stored| !keys::is_found_by(decoded.bytes(), stored, decoding)) {
        return Ok(None);
    }
    let kind = match (decoded.form(), encoding) {
        (Form::Json, _) | (Form::Text, Some(Encoding::Int32 | Encoding::Int64)) => "json",
        (Form::Text, Some(Encoding::Double)) => "float",
        _ => "text",
    };
    let shown = decoded.bytes().to_vec();
    // With no format, text is JSON only if it has fields. So the key `42` stays a string.
    if kind == "text"
        && encoding.is_none()
        && let Ok(Some(Node::Composite(json))) =
            decoder.find(&record.view(), &Pointer::default(), scratch)
    {
        return Ok(Some(("json", json.into())));
    }
    Ok(Some((kind, shown)))
}

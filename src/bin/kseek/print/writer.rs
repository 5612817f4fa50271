//! From a record to its bytes on stdout. This allocates nothing.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kseek::Record;

use super::columns::Columns;
use super::{Calendar, Output, Template, json};
use crate::decode::{Decoded, Decoders};
use crate::failure::Result;
use crate::flags::SearchFlags;

/// One thread at a time writes.
#[derive(Clone)]
pub(super) struct SharedWriter(Arc<Mutex<Writer>>);

pub(super) struct Writer {
    output: Output,
    layout: Layout,
    decoders: Decoders,
    scratch: [Vec<u8>; 2],
}

enum Layout {
    Columns(Columns),
    Json,
    Template(Template),
}

/// A record with its key and value decoded.
pub(super) struct Shown<'a> {
    pub(super) record: &'a Record,
    pub(super) key: Option<Decoded<'a>>,
    pub(super) value: Option<Decoded<'a>>,
}

impl SharedWriter {
    pub(super) fn new(flags: &SearchFlags, decoders: Decoders, show_topic: bool) -> Self {
        let (layout, output) = if flags.report.json {
            (Layout::Json, Output::raw())
        } else if let Some(template) = &flags.output.format {
            (Layout::Template(template.clone()), Output::raw())
        } else {
            let show_headers = flags.output.headers;
            let output = Output::columns(Columns::headings(show_topic, show_headers));
            let calendar = Calendar::new(output.is_table() && !flags.report.utc);
            (Layout::Columns(Columns { show_topic, show_headers, calendar }), output)
        };
        Self(Arc::new(Mutex::new(Writer { output, layout, decoders, scratch: Default::default() })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Writer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Writer {
    #[inline]
    pub(super) fn write(&mut self, record: &Record) -> Result<()> {
        let ([key_scratch, value_scratch], view) = (&mut self.scratch, record.view());
        let key = self.decoders.key.decode(&view, key_scratch)?;
        let value = self.decoders.value.decode(&view, value_scratch)?;
        let shown = Shown { record, key, value };
        self.output.record(|out| match &mut self.layout {
            Layout::Columns(columns) => columns.write(out, &shown),
            Layout::Json => json::record(out, &shown),
            Layout::Template(template) => template.write(out, &shown),
        })
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.output.flush()
    }
}

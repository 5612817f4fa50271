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
pub(super) struct SharedOutput(Arc<Mutex<Output>>);

#[derive(Clone)]
pub(super) struct Formatter {
    layout: Layout,
    decoders: Decoders,
    scratch: [Vec<u8>; 2],
}

#[derive(Clone)]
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

impl Formatter {
    /// With the output that it is for.
    pub(super) fn new(
        flags: &SearchFlags,
        decoders: Decoders,
        show_topic: bool,
    ) -> (Self, SharedOutput) {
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
        (
            Self { layout, decoders, scratch: Default::default() },
            SharedOutput(Arc::new(Mutex::new(output))),
        )
    }

    #[inline]
    pub(super) fn write(&mut self, out: &mut Vec<u8>, record: &Record) -> Result<()> {
        let ([key_scratch, value_scratch], view) = (&mut self.scratch, record.view());
        let key = self.decoders.key.decode(&view, key_scratch)?;
        let value = self.decoders.value.decode(&view, value_scratch)?;
        let shown = Shown { record, key, value };
        match &mut self.layout {
            Layout::Columns(columns) => columns.write(out, &shown),
            Layout::Json => json::record(out, &shown),
            Layout::Template(template) => template.write(out, &shown),
        }
        Ok(())
    }
}

impl SharedOutput {
    pub(super) fn lock(&self) -> MutexGuard<'_, Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

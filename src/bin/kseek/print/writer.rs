//! From a record to its bytes on stdout.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kseek::Record;

use super::columns::Columns;
use super::fields::Fields;
use super::output::Output;
use super::shown::Reader;
use super::style::Sheet;
use super::{json, template};
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::flags::template::Template;

/// One thread at a time writes.
#[derive(Clone)]
pub(super) struct SharedOutput(Arc<Mutex<Output>>);

#[derive(Clone)]
pub(super) struct Formatter {
    layout: Layout,
    reader: Arc<Reader>,
    scratch: [Vec<u8>; 3],
}

#[derive(Clone)]
enum Layout {
    Columns(Columns),
    Fields(Fields),
    Json,
    Template(Template),
}

impl Formatter {
    /// With the sheet that it is for.
    pub(super) fn new(flags: &SearchFlags, reader: Arc<Reader>, show_topic: bool) -> (Self, Sheet) {
        let (layout, sheet) = if !flags.output.fields.is_empty() {
            let (fields, sheet) = Fields::new(flags);
            (Layout::Fields(fields), sheet)
        } else if flags.report.json {
            (Layout::Json, Sheet::raw())
        } else if let Some(template) = &flags.output.format {
            (Layout::Template(template.clone()), Sheet::raw())
        } else {
            let (columns, sheet) = Columns::new(flags, show_topic, reader.decoding.windowing);
            (Layout::Columns(columns), sheet)
        };
        (Self { layout, reader, scratch: Default::default() }, sheet)
    }

    /// A failure leaves no part of the record behind.
    #[inline]
    pub(super) fn write(&mut self, out: &mut Vec<u8>, record: &Record) -> Result<()> {
        let Self { layout, reader, scratch } = self;
        match layout {
            Layout::Columns(columns) => columns.write(out, &mut reader.show(record, scratch)?),
            Layout::Json => json::record(out, &mut reader.show(record, scratch)?),
            Layout::Template(it) => template::write(it, out, &mut reader.show(record, scratch)?),
            Layout::Fields(fields) => {
                let start = out.len();
                fields
                    .write(out, record, reader, &mut scratch[0])
                    .inspect_err(|_| out.truncate(start))?;
            }
        }
        Ok(())
    }
}

impl SharedOutput {
    pub(super) fn new(output: Output) -> Self {
        Self(Arc::new(Mutex::new(output)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

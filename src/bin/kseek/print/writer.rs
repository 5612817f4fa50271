//! From a record to its bytes on stdout.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kseek::Record;
use kseek::search::json::RecordWriter;

use super::columns::Columns;
use super::fields::Fields;
use super::label::{Label, Labels};
use super::output::Output;
use super::row::Dialect;
use super::shown::Reader;
use super::style::Sheet;
use super::template;
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::flags::template::Template;

/// One thread at a time writes.
#[derive(Clone)]
pub(super) struct SharedOutput(Arc<Mutex<Output>>);

#[derive(Clone)]
pub(super) struct Formatter {
    layout: Layout,
    pub(super) reader: Arc<Reader>,
    label_place: LabelPlace,
    scratch: [Vec<u8>; 3],
}

#[derive(Clone, Copy)]
enum LabelPlace {
    Cells {
        dialect: Dialect,
        is_table: bool,
        is_first: bool,
    },
    Members,
    /// A template is the whole of a line.
    Nowhere,
}

#[derive(Clone)]
enum Layout {
    Columns(Columns),
    Fields(Fields),
    Json(RecordWriter),
    Template(Template),
}

impl Formatter {
    /// With the sheet that it is for.
    pub(super) fn new(
        flags: &SearchFlags,
        reader: Arc<Reader>,
        show_topic: bool,
        labels: Labels,
    ) -> (Self, Sheet) {
        let (layout, sheet) = if !flags.output.fields.is_empty() {
            let (fields, sheet) = Fields::new(flags, labels);
            (Layout::Fields(fields), sheet)
        } else if flags.report.json {
            let writer = RecordWriter::new().show_transactions(flags.output.show_transactions);
            (Layout::Json(writer), Sheet::raw())
        } else if let Some(template) = &flags.output.format {
            (Layout::Template(template.clone()), Sheet::raw())
        } else {
            let (columns, sheet) =
                Columns::new(flags, show_topic, reader.decoding.windowing(), labels);
            (Layout::Columns(columns), sheet)
        };
        let label_place = match layout {
            _ if flags.report.json => LabelPlace::Members,
            Layout::Template(_) => LabelPlace::Nowhere,
            _ => {
                let dialect = if flags.output.csv { Dialect::Csv } else { Dialect::Tabs };
                LabelPlace::Cells { dialect, is_table: sheet.output.is_table(), is_first: true }
            }
        };
        (Self { layout, reader, label_place, scratch: Default::default() }, sheet)
    }

    /// A failure leaves no part of the record behind.
    #[inline]
    pub(super) fn write(&mut self, out: &mut Vec<u8>, record: &Record) -> Result<()> {
        let Self { layout, reader, scratch, .. } = self;
        match layout {
            Layout::Columns(columns) => columns.write(out, &mut reader.show(record, scratch)?),
            Layout::Json(writer) => {
                writer.write(out, record, &reader.decoding, |side, reason| {
                    reader.note(side, reason)
                })?;
            }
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

    pub(super) fn write_labelled(
        &mut self,
        out: &mut Vec<u8>,
        record: &Record,
        label: Label,
    ) -> Result<()> {
        let start = out.len();
        if let LabelPlace::Cells { dialect, is_table, is_first } = &mut self.label_place {
            label.write_cells(out, *dialect, *is_table, std::mem::take(is_first));
        }
        self.write(out, record).inspect_err(|_| out.truncate(start))?;
        if let LabelPlace::Members = self.label_place {
            out.splice(start + 1..start + 1, label.members().into_bytes());
        }
        Ok(())
    }
}

impl SharedOutput {
    pub(super) fn new(output: Output) -> Self {
        Self(Arc::new(Mutex::new(output)))
    }

    /// Writes one record, after the heading if that is still to come.
    #[inline]
    pub(super) fn write(
        &self,
        heading: &mut Vec<u8>,
        format: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let mut formatted = Ok(());
        let written = self.lock().record(|out| {
            out.append(heading);
            formatted = format(out);
        });
        written.and(formatted)
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

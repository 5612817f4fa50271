//! Formats one record in the layout that the flags ask for.
//!
//! A record may have a label in front, which marks a match under `-C` or a difference in `diff`.

use kseek::RecordView;
use kseek::search::display::Highlighter;
use kseek::search::json::RecordWriter;

use super::blocks::Blocks;
use super::columns::Columns;
use super::decoded::OutputDecoder;
use super::fields::Fields;
use super::label::{Label, Labels};
use super::row::Dialect;
use super::style::HeadedOutput;
use super::template;
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::flags::template::Template;

#[derive(Clone)]
pub(super) struct Formatter {
    layout: Layout,
    pub(super) decoder: OutputDecoder,
    label_place: LabelPlace,
    /// Buffers for decoding the key, the value and a header.
    scratch: [Vec<u8>; 3],
}

/// Where a layout puts a record's label.
#[derive(Clone, Copy)]
enum LabelPlace {
    /// In the first cells of the row. `is_table` says that stdout is a terminal, and `is_first`
    /// that no row has been written yet.
    Cells { dialect: Dialect, is_table: bool, is_first: bool },
    /// In the first members of the JSON object.
    Members,
    /// Before a block's title.
    Title { is_first: bool },
    /// A template defines the whole output, so it gets no label.
    Nowhere,
}

#[derive(Clone)]
enum Layout {
    Blocks(Blocks),
    Columns(Columns),
    Fields(Fields),
    Json(RecordWriter),
    Template(Template),
}

impl Formatter {
    /// Returns the formatter, and the output that suits its layout.
    pub(super) fn new(
        flags: &SearchFlags,
        decoder: OutputDecoder,
        show_topic: bool,
        labels: Labels,
    ) -> (Self, HeadedOutput) {
        let (layout, headed) = if !flags.output.fields.is_empty() {
            let (fields, headed) = Fields::new(flags, labels);
            (Layout::Fields(fields), headed)
        } else if flags.report.json {
            let writer = RecordWriter::new().show_transactions(flags.output.show_transactions);
            (Layout::Json(writer), HeadedOutput::raw())
        } else if let Some(template) = &flags.output.format {
            (Layout::Template(template.clone()), HeadedOutput::raw())
        } else if flags.output.pretty {
            (Layout::Blocks(Blocks::new(flags)), HeadedOutput::raw())
        } else {
            let (columns, headed) =
                Columns::new(flags, show_topic, decoder.decoding.windowing(), labels);
            (Layout::Columns(columns), headed)
        };
        let label_place = match layout {
            _ if flags.report.json => LabelPlace::Members,
            Layout::Blocks(_) => LabelPlace::Title { is_first: true },
            Layout::Template(_) => LabelPlace::Nowhere,
            _ => {
                let dialect = if flags.output.csv { Dialect::Csv } else { Dialect::Tabs };
                LabelPlace::Cells { dialect, is_table: headed.output.is_table(), is_first: true }
            }
        };
        (Self { layout, decoder, label_place, scratch: Default::default() }, headed)
    }

    /// Marks matches, if the layout is blocks. A table marks those in its rows itself.
    pub(super) fn highlight(&mut self, highlighter: &Highlighter) {
        if let Layout::Blocks(blocks) = &mut self.layout {
            blocks.highlight(highlighter.clone());
        }
    }

    /// Appends one record. If that fails, `out` is left as it was.
    #[inline]
    pub(super) fn write(&mut self, out: &mut Vec<u8>, record: &RecordView<'_>) -> Result<()> {
        let Self { layout, decoder, scratch, .. } = self;
        match layout {
            Layout::Columns(columns) => {
                columns.write(out, &mut decoder.decode_record(record, scratch)?)
            }
            Layout::Blocks(blocks) => blocks.write(out, record, None, decoder)?,
            Layout::Json(writer) => {
                writer.write(out, record, &decoder.decoding, |side, reason| {
                    decoder.remember_undecodable(side, reason)
                })?;
            }
            Layout::Template(it) => {
                template::write(it, out, &mut decoder.decode_record(record, scratch)?)
            }
            Layout::Fields(fields) => {
                let start = out.len();
                fields
                    .write(out, record, decoder, &mut scratch[0])
                    .inspect_err(|_| out.truncate(start))?;
            }
        }
        Ok(())
    }

    /// A copy for [`write_ahead`](Self::write_ahead).
    pub(super) fn for_reading_ahead(&self) -> Self {
        Self { decoder: self.decoder.for_reading_ahead(), ..self.clone() }
    }

    /// Appends a record that may never be printed. Returns false if printing it would fail, or
    /// would give a new note. The printer then formats it again if the answer reaches it.
    #[inline]
    pub(super) fn write_ahead(&mut self, out: &mut Vec<u8>, record: &RecordView<'_>) -> bool {
        let is_written = self.write(out, record).is_ok();
        !self.decoder.take_has_news() && is_written
    }

    pub(super) fn write_labelled(
        &mut self,
        out: &mut Vec<u8>,
        record: &RecordView<'_>,
        label: Label,
    ) -> Result<()> {
        let start = out.len();
        match &mut self.label_place {
            LabelPlace::Cells { dialect, is_table, is_first } => {
                label.write_cells(out, *dialect, *is_table, std::mem::take(is_first));
            }
            LabelPlace::Title { is_first } => label.write_title(out, std::mem::take(is_first)),
            LabelPlace::Members | LabelPlace::Nowhere => {}
        }
        self.write(out, record).inspect_err(|_| out.truncate(start))?;
        if let LabelPlace::Members = self.label_place {
            // The label goes just after the object's opening brace.
            out.splice(start + 1..start + 1, label.members().into_bytes());
        }
        Ok(())
    }
}

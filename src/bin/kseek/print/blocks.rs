//! `--pretty`: writes a record's block, in colour where that is wanted.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use kseek::RecordView;
use kseek::search::display::{Block, BlockLayout, Change, Highlighter, Role};

use super::colour;
use super::decoded::OutputDecoder;
use crate::failure::Result;
use crate::flags::SearchFlags;
use crate::text::TimestampWriter;

#[derive(Clone)]
pub(super) struct Blocks {
    layout: BlockLayout,
    timestamps: TimestampWriter,
    is_coloured: bool,
}

impl Blocks {
    pub(super) fn new(flags: &SearchFlags) -> Self {
        Self {
            layout: BlockLayout::new().show_transactions(flags.output.show_transactions),
            timestamps: TimestampWriter::new(io::stdout().is_terminal() && !flags.report.utc),
            is_coloured: colour::is_wanted(),
        }
    }

    pub(super) fn highlight(&mut self, highlighter: Highlighter) {
        self.layout = self.layout.clone().highlight(highlighter);
    }

    /// Appends a block and a blank line. What has changed since `earlier` is marked.
    pub(super) fn write(
        &mut self,
        out: &mut Vec<u8>,
        record: &RecordView<'_>,
        earlier: Option<&RecordView<'_>>,
        decoder: &OutputDecoder,
    ) -> Result<()> {
        let mut block = self.lay_out(record, decoder)?;
        // An earlier version that cannot be laid out gives its error when it is printed itself.
        if let Some(Ok(earlier)) = earlier.map(|earlier| self.lay_out(earlier, decoder)) {
            block = block.changes_since(&earlier);
        }
        for (side, reason) in block.errors() {
            decoder.remember_undecodable(side, reason);
        }
        if self.is_coloured {
            write_coloured(out, &block);
        } else {
            let _ = write!(out, "{block}");
        }
        out.push(b'\n');
        Ok(())
    }

    fn lay_out(&mut self, record: &RecordView<'_>, decoder: &OutputDecoder) -> Result<Block> {
        let time = |time_ms| {
            let mut text = Vec::new();
            self.timestamps.write(&mut text, time_ms);
            String::from_utf8_lossy(&text).into_owned()
        };
        Ok(self.layout.lay_out(record, &decoder.decoding, time)?)
    }
}

fn write_coloured(out: &mut Vec<u8>, block: &Block) {
    for line in block.lines() {
        if let Some(change) = line.change() {
            let colour = if change == Change::Added { AnsiColor::Green } else { AnsiColor::Red };
            let style = colour.on_default().bold();
            let _ = writeln!(out, "{style}{}{}{style:#}", line.margin(), line.text());
            continue;
        }
        out.extend(line.margin().as_bytes());
        for span in line.spans() {
            let style = if span.is_match() { colour::MATCH } else { style(span.role()) };
            let _ = write!(out, "{style}{}{style:#}", span.text());
        }
        out.push(b'\n');
    }
}

/// The colours are those of the columns. In a value, green and red are kept for changes.
fn style(role: Role) -> Style {
    match role {
        Role::Label | Role::Null => Style::new().dimmed(),
        Role::Topic => AnsiColor::Magenta.on_default().bold(),
        Role::Place => Style::new().bold(),
        Role::Time => AnsiColor::Green.on_default(),
        Role::Key | Role::String => AnsiColor::Cyan.on_default(),
        Role::Header | Role::Scalar => AnsiColor::Yellow.on_default(),
        Role::Name => AnsiColor::Blue.on_default().bold(),
        Role::Tombstone => AnsiColor::Red.on_default().bold(),
        Role::Error => AnsiColor::Red.on_default(),
        _ => Style::new(),
    }
}

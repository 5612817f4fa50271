//! Lays a record out as a block: a title, and then its key, each header and its value.

use std::ops::Range;

use super::block::{Block, Role};
use super::content::ContentWriter;
use super::highlighter::{Highlighter, Part};
use crate::decode::{self, Decoded, Form, Side, json};
use crate::record::RecordView;
use crate::search::decoding::Decoding;
use crate::search::encoding::Encoding;

/// A longer value stays on one line, since a line takes many times the memory of its text.
const MAX_BROKEN_BYTES: usize = 4 << 20;

/// A null key, value or header. Backslashes in text are doubled, so no text can look like this.
const NULL: &str = r"\N";

/// Lays records out as the command's `--pretty` does.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BlockLayout {
    shows_transactions: bool,
    highlighter: Option<Highlighter>,
}

impl BlockLayout {
    /// A layout that shows no transactions and marks no matches.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to add a line for a record's transaction, and one for its producer id.
    pub fn show_transactions(self, yes: bool) -> Self {
        Self { shows_transactions: yes, ..self }
    }

    /// Marks the text that the highlighter finds as [matches](super::Span::is_match).
    pub fn highlight(self, highlighter: Highlighter) -> Self {
        Self { highlighter: Some(highlighter), ..self }
    }

    /// Makes a record's block. `time` gives the text for a time in epoch milliseconds.
    ///
    /// JSON is indented, and text has real line breaks and tabs. Binary data, and a value of more
    /// than 4 MiB, is [escaped](crate::search::escape::text) on one line.
    ///
    /// # Errors
    ///
    /// As for [`Decoder::decode`](crate::decode::Decoder::decode).
    pub fn lay_out(
        &self,
        record: &RecordView<'_>,
        decoding: &Decoding,
        mut time: impl FnMut(i64) -> String,
    ) -> decode::Result<Block> {
        let mut block = Block::new((record.partition(), record.offset()));
        title(&mut block, record, &mut time);
        if self.shows_transactions {
            transaction(&mut block, record);
        }
        let mut scratch = Vec::new();
        let key_decoder = decoding.decoder(Side::Key);
        self.key(&mut block, key_decoder.decode(record, &mut scratch)?.as_ref());
        if let Some(window) = key_decoder.window(record) {
            let times = [("window start: ", Some(window.start())), ("window end: ", window.end())];
            for (label, time_ms) in times {
                if let Some(time_ms) = time_ms {
                    labelled_line(&mut block, label, &time(time_ms), Role::Time);
                }
            }
        }
        for header in record.headers() {
            let format = decoding.decoders().header_format(header.key());
            let value = header.value().map(|value| format.decode(value, &mut scratch).bytes());
            self.header(&mut block, header.key(), value);
        }
        let value = decoding.decoder(Side::Value).decode(record, &mut scratch)?;
        let may_be_json = decoding.encoding(Side::Value) != Some(Encoding::String);
        self.value(&mut block, value.as_ref(), may_be_json);
        Ok(block)
    }

    fn key(&self, block: &mut Block, key: Option<&Decoded<'_>>) {
        let Some(key) = key else { return labelled_line(block, "key: ", NULL, Role::Null) };
        start_labelled_line(block, "key: ");
        let matches = self.matches(Part::Key, key.bytes());
        ContentWriter::new(block, key.bytes(), &matches).one_line(Role::Key);
        error(block, Side::Key, key);
    }

    fn header(&self, block: &mut Block, name: &[u8], value: Option<&[u8]>) {
        start_labelled_line(block, "header ");
        ContentWriter::new(block, name, &self.matches(Part::Headers, name)).one_line(Role::Header);
        block.push(":", Role::Label);
        match value {
            Some(value) => text(block, value, &self.matches(Part::Headers, value)),
            None => block.push(&format!(" {NULL}"), Role::Null),
        }
    }

    fn value(&self, block: &mut Block, value: Option<&Decoded<'_>>, may_be_json: bool) {
        start_labelled_line(block, "value:");
        let Some(value) = value else {
            return block.push(&format!(" {NULL} (tombstone)"), Role::Tombstone);
        };
        let bytes = value.bytes();
        let matches = self.matches(Part::Value, bytes);
        let is_json = || match value.form() {
            Form::Json => json::is_valid(bytes),
            _ => may_be_json && json::is_composite(bytes),
        };
        if bytes.len() <= MAX_BROKEN_BYTES && is_json() {
            block.push(" ", Role::Plain);
            ContentWriter::new(block, bytes, &matches).json();
        } else {
            text(block, bytes, &matches);
        }
        error(block, Side::Value, value);
    }

    fn matches(&self, part: Part, bytes: &[u8]) -> Vec<Range<usize>> {
        self.highlighter.as_ref().map(|it| it.find(part, bytes)).unwrap_or_default()
    }
}

fn title(block: &mut Block, record: &RecordView<'_>, time: impl FnOnce(i64) -> String) {
    block.start_line(0);
    ContentWriter::new(block, record.topic().as_bytes(), &[]).one_line(Role::Topic);
    let place = [("  partition ", record.partition().into()), ("  offset ", record.offset())];
    for (label, number) in place {
        block.push(label, Role::Label);
        block.push(itoa::Buffer::new().format::<i64>(number), Role::Place);
    }
    if let Some(time_ms) = record.timestamp() {
        block.push("  ", Role::Plain);
        block.push(&time(time_ms), Role::Time);
    }
}

fn transaction(block: &mut Block, record: &RecordView<'_>) {
    if let Some(state) = record.transaction() {
        labelled_line(block, "transaction: ", state.name(), Role::Plain);
    }
    if let Some(id) = record.producer_id() {
        labelled_line(block, "producer id: ", &id.to_string(), Role::Plain);
    }
}

/// Writes text of several lines below its label, and anything else beside it.
fn text(block: &mut Block, bytes: &[u8], matches: &[Range<usize>]) {
    let is_text = || !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
    if bytes.len() <= MAX_BROKEN_BYTES && bytes.contains(&b'\n') && is_text() {
        ContentWriter::new(block, bytes, matches).lines();
    } else if !bytes.is_empty() {
        block.push(" ", Role::Plain);
        ContentWriter::new(block, bytes, matches).one_line(Role::Plain);
    }
}

fn error(block: &mut Block, side: Side, decoded: &Decoded<'_>) {
    if let Some(error) = decoded.error() {
        block.start_line(0);
        let message = format!("{side}_error: {error}");
        ContentWriter::new(block, message.as_bytes(), &[]).one_line(Role::Error);
        block.errors.push((side, error.clone()));
    }
}

fn labelled_line(block: &mut Block, label: &str, text: &str, role: Role) {
    start_labelled_line(block, label);
    block.push(text, role);
}

fn start_labelled_line(block: &mut Block, label: &str) {
    block.start_line(0);
    block.push(label, Role::Label);
}

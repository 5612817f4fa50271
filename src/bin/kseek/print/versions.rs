//! Prints the versions of keys, whose layout depends on the records beside them.
//!
//! A version's block marks what changed since the version before it. In a table, a record that fits
//! a row stays a row, unless it follows a block of the same key.

use kseek::Record;

use super::blocks::Blocks;
use super::decoded::OutputDecoder;
use super::formatter::Formatter;
use super::output::Output;
use crate::failure::Result;

/// The order in which a key's versions are printed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum History {
    /// There is one version of each key.
    LatestOnly,
    NewestFirst,
    OldestFirst,
}

pub(super) struct Versions {
    blocks: Blocks,
    history: History,
    /// The last record, if it is a block in a history. Under `NewestFirst` it has not been written,
    /// since the version before it is still to come.
    last: Option<Record>,
    /// A buffer for a row that may not fit.
    row: Vec<u8>,
}

impl Versions {
    pub(super) fn new(blocks: Blocks, history: History) -> Self {
        Self { blocks, history, last: None, row: Vec::new() }
    }

    pub(super) fn print(
        &mut self,
        record: &Record,
        formatter: &mut Formatter,
        output: &mut Output,
    ) -> Result<()> {
        let last = self.last.take();
        let same_key = last.as_ref().filter(|last| has_same_key(last, record));
        if let (History::NewestFirst, Some(last)) = (self.history, &last) {
            self.write(last, same_key.and(Some(record)), &formatter.decoder, output)?;
        }
        if output.is_table() && same_key.is_none() {
            self.row.clear();
            formatter.write(&mut self.row, &record.view())?;
            if output.make_room_for(&self.row) {
                return output.record(|out| out.append(&mut self.row));
            }
        }
        if self.history != History::NewestFirst {
            self.write(record, same_key, &formatter.decoder, output)?;
        }
        self.last = (self.history != History::LatestOnly).then(|| record.clone());
        Ok(())
    }

    /// Writes the record that is waiting for an earlier version, if there is one.
    pub(super) fn finish(&mut self, decoder: &OutputDecoder, output: &mut Output) -> Result<()> {
        match self.last.take_if(|_| self.history == History::NewestFirst) {
            Some(last) => self.write(&last, None, decoder, output),
            None => Ok(()),
        }
    }

    fn write(
        &mut self,
        record: &Record,
        earlier: Option<&Record>,
        decoder: &OutputDecoder,
        output: &mut Output,
    ) -> Result<()> {
        let mut text = Vec::new();
        self.blocks.write(
            &mut text,
            &record.view(),
            earlier.map(Record::view).as_ref(),
            decoder,
        )?;
        output.block(&text)
    }
}

fn has_same_key(a: &Record, b: &Record) -> bool {
    a.key().is_some() && a.key() == b.key() && a.topic() == b.topic()
}

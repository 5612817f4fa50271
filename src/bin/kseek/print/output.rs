//! Buffers stdout. Only whole records are written, so that stderr never interrupts one.
//!
//! A "record" here is any unit of output, such as a row or a JSON object.

use std::fs::{self, File};
use std::io::{self, IoSlice, IsTerminal, Read, Seek, SeekFrom, Write};

use kseek::search::display::Highlighter;

use super::table::{Column, TerminalTable};
use crate::failure::{Failure, Result};
use crate::report::progress;

/// The capacity of a pipe on Linux.
const FLUSH_BYTES: usize = 64 * 1024;

pub(crate) struct Output {
    buffer: Vec<u8>,
    /// Set if rows are laid out for a terminal.
    table: Option<TerminalTable>,
}

impl Output {
    /// Writes bytes as they are.
    pub(crate) fn raw() -> Self {
        Self { buffer: Vec::new(), table: None }
    }

    /// Takes tab-separated lines, and on a terminal lays them out as a table.
    pub(crate) fn columns(columns: Vec<Column>) -> Self {
        Self {
            buffer: Vec::new(),
            table: io::stdout().is_terminal().then(|| TerminalTable::for_stdout(columns)),
        }
    }

    pub(crate) fn json_or_columns(is_json: bool, columns: Vec<Column>) -> Self {
        if is_json { Self::raw() } else { Self::columns(columns) }
    }

    pub(crate) fn is_table(&self) -> bool {
        self.table.is_some()
    }

    /// Has a table mark the matches in its rows, and show only a part of a long value.
    pub(super) fn highlight(&mut self, highlighter: Highlighter) {
        if let Some(table) = &mut self.table {
            table.highlight(highlighter);
        }
    }

    /// Whether only a part of some value has been shown.
    pub(super) fn has_cut_values(&self) -> bool {
        self.table.as_ref().is_some_and(TerminalTable::has_cut_values)
    }

    /// Widens a table's columns for this row. Returns false, and changes nothing, if the row would
    /// then take more than one line.
    pub(super) fn make_room_for(&mut self, row: &[u8]) -> bool {
        self.table.as_mut().is_none_or(|table| table.make_room_for(&String::from_utf8_lossy(row)))
    }

    /// Writes text that is laid out already. Rows that follow it in a table get a new heading.
    pub(super) fn block(&mut self, text: &[u8]) -> Result<()> {
        if !self.is_table() {
            return self.record(|out| out.extend_from_slice(text));
        }
        self.flush()?;
        if self.table.as_mut().is_some_and(TerminalTable::end) {
            write_stdout(b"\n")?;
        }
        write_stdout(text)
    }

    /// Calls `write` to append one record's bytes, which are never split between two writes to
    /// stdout.
    #[inline]
    pub(crate) fn record(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        write(&mut self.buffer);
        if self.buffer.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    /// Writes whole records without copying them.
    pub(super) fn records(&mut self, mut records: Vec<IoSlice<'_>>) -> Result<()> {
        if self.is_table() {
            return records
                .iter()
                .try_for_each(|text| self.record(|out| out.extend_from_slice(text)));
        }
        self.flush()?;
        let _paused = progress::pause_for_stdout(records.iter().map(|text| text.len()).sum());
        let mut stdout = io::stdout().lock();
        let mut unwritten = &mut records[..];
        IoSlice::advance_slices(&mut unwritten, 0);
        while !unwritten.is_empty() {
            match stdout.write_vectored(unwritten) {
                Ok(0) => return Err(Failure::from_stdout(io::ErrorKind::WriteZero.into())),
                Ok(written) => IoSlice::advance_slices(&mut unwritten, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(Failure::from_stdout(error)),
            }
        }
        stdout.flush().map_err(Failure::from_stdout)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let bytes = match &mut self.table {
            Some(table) => table.lay_out(&String::from_utf8_lossy(&self.buffer)).as_bytes(),
            None => &self.buffer,
        };
        let written = write_stdout(bytes);
        self.buffer.clear();
        written
    }
}

fn write_stdout(bytes: &[u8]) -> Result<()> {
    // The progress line on stderr may share the terminal, so it is erased first.
    let _paused = progress::pause_for_stdout(bytes.len());
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(Failure::from_stdout)
}

/// If stdout is a file that ends inside a line, as after a full disk, ends that line. The next
/// record would otherwise be joined to it.
pub(crate) fn end_unfinished_line() -> Result<()> {
    let last_byte = || -> io::Result<u8> {
        // Opening a pipe for reading could block, or take its bytes.
        if !fs::metadata("/dev/stdout")?.is_file() {
            return Ok(b'\n');
        }
        let mut file = File::open("/dev/stdout")?;
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last).map(|()| last[0])
    };
    // An error means that the file is empty, or cannot be read.
    if last_byte().is_ok_and(|byte| byte != b'\n') {
        writeln!(io::stdout()).map_err(Failure::from_stdout)?;
    }
    Ok(())
}

/// If stdout is a file, waits until all that has been written to it is on the disk.
pub(crate) fn sync_stdout() -> Result<()> {
    #[cfg(unix)]
    {
        let stdout = unbuffered_stdout()?;
        if stdout.metadata().is_ok_and(|it| it.is_file()) {
            stdout.sync_data().map_err(Failure::from_stdout)?;
        }
    }
    Ok(())
}

/// Stdout without Rust's buffer, which searches all that is written for its last line break.
#[cfg(unix)]
pub(super) fn unbuffered_stdout() -> Result<File> {
    let stdout = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned();
    stdout.map(File::from).map_err(Failure::from_stdout)
}

#[cfg(not(unix))]
pub(super) fn unbuffered_stdout() -> Result<io::Stdout> {
    Ok(io::stdout())
}

impl Drop for Output {
    /// Prints the records that came before an error. A failure to do so is ignored, so that it does
    /// not hide that error.
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

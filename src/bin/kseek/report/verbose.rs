//! `-v`: prints the library's tracing events on stderr, one on each line.

use kseek::search::escape;

use std::io;

use tracing::Level;
use tracing_subscriber::fmt::time::uptime;

pub(super) fn show() {
    let format = tracing_subscriber::fmt().with_timer(uptime()).with_target(false);
    format.with_max_level(Level::DEBUG).with_writer(|| Stderr).init();
}

/// Escapes control characters, and keeps clear of the progress line. Each write must be one whole
/// line.
struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut escaped = Vec::new();
        escape::controls(&mut escaped, line.trim_ascii());
        super::stderr::write(&(String::from_utf8_lossy(&escaped) + "\n"));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

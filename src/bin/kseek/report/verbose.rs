//! `-v`: the library's events, a line each.

use kseek::search::escape;

use std::io;

use tracing::Level;
use tracing_subscriber::fmt::time::uptime;

pub(super) fn show() {
    let format = tracing_subscriber::fmt().with_timer(uptime()).with_target(false);
    format.with_max_level(Level::DEBUG).with_writer(|| Stderr).init();
}

/// It is given one whole line at a time.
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

//! Writes to stderr without running into the progress line.

use std::io::{self, Write};

use anstyle::AnsiColor;
use kseek::search::escape;

use super::progress;

/// Writes `label: message`. A message may quote records, brokers and files, so control characters
/// in it are escaped.
pub(super) fn line(label: &str, colour: AnsiColor, message: &str) {
    let mut escaped = Vec::new();
    escape::controls(&mut escaped, message.as_bytes());
    let coloured = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    let style = if coloured { colour.on_default().bold() } else { anstyle::Style::new() };
    write(&format!("{style}{label}:{style:#} {}\n", String::from_utf8_lossy(&escaped)));
}

/// Ignores a failure, since there is nowhere left to report it.
pub(super) fn write(text: &str) {
    let _paused = progress::pause();
    let _ = io::stderr().write_all(text.as_bytes());
}

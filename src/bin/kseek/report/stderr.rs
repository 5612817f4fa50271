//! Writing to stderr, past the progress line.

use std::io::{self, Write};

use anstyle::AnsiColor;
use kseek::search::escape;

use super::progress;

/// Messages quote records, brokers and files, so they are escaped like data.
pub(super) fn line(label: &str, colour: AnsiColor, message: &str) {
    let mut escaped = Vec::new();
    escape::controls(&mut escaped, message.as_bytes());
    let coloured = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    let style = if coloured { colour.on_default().bold() } else { anstyle::Style::new() };
    write(&format!("{style}{label}:{style:#} {}\n", String::from_utf8_lossy(&escaped)));
}

/// If stderr fails there is nowhere left to say so.
pub(super) fn write(text: &str) {
    let _paused = progress::pause();
    let _ = io::stderr().write_all(text.as_bytes());
}

//! What rows and blocks share of their colours.

use std::io;

use anstyle::{AnsiColor, Style};

/// The text that `grep` matched.
pub(super) const MATCH: Style = AnsiColor::Red.on_default().bold().underline();

/// Whether stdout is to be coloured, going by what it is and by variables such as `NO_COLOR`.
pub(super) fn is_wanted() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

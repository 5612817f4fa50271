//! `get --absent`: prints the keys that were not found.

use kseek::search::{Decoding, Key, escape, json};

use super::output::Output;
use crate::failure::Result;
use crate::flags::SearchFlags;

/// Keys are printed as they are typed, so that the list can be given to `--keys-from`.
pub(crate) fn print<'a>(
    keys: impl Iterator<Item = Key<'a>>,
    flags: &SearchFlags,
    decoding: &Decoding,
) -> Result<()> {
    let mut output = Output::raw();
    let mut writer = json::RecordWriter::new();
    if flags.output.csv {
        output.record(|out| out.extend([flags.output.csv_prefix(), b"key\n"].concat()))?;
    }
    for key in keys {
        output.record(|out| {
            if flags.report.json {
                return writer.write_key(out, key, decoding);
            }
            let write = if flags.output.csv { escape::csv } else { escape::controls };
            write(out, key.typed());
            out.push(b'\n');
        })?;
    }
    output.flush()
}

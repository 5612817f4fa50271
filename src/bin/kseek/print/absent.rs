//! The keys that `get` did not find.

use super::json;
use super::output::Output;
use crate::failure::Result;
use crate::request::Search;
use crate::request::keys::Key;
use crate::text::escape;

/// Keys are printed as they are typed, so that the list can be given to `--keys-from`.
pub(crate) fn print<'a>(keys: impl Iterator<Item = Key<'a>>, search: &Search<'_>) -> Result<()> {
    let Search { flags, decoding, .. } = search;
    let (mut output, mut scratch) = (Output::raw(), Vec::new());
    if flags.output.csv {
        output.record(|out| out.extend([flags.output.csv_prefix(), b"key\n"].concat()))?;
    }
    for key in keys {
        output.record(|out| {
            if flags.report.json {
                let shown = decoding.show_key(key, &mut scratch);
                return json::key(out, &shown, decoding.key.format.name());
            }
            let write = if flags.output.csv { escape::csv } else { escape::controls };
            write(out, key.typed);
            out.push(b'\n');
        })?;
    }
    output.flush()
}

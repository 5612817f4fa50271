//! The keys that `get` looks up.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use crate::decode::Decoder;
use crate::failure::Result;
use crate::flags::Get;
use crate::text;

pub(crate) struct Key {
    pub(crate) typed: Vec<u8>,
    pub(crate) stored: Vec<u8>,
}

/// The keys on the command line and then those in the file, each once.
pub(crate) fn gather(flags: &Get, decoder: &Decoder) -> Result<Vec<Key>> {
    let key =
        |typed: &[u8]| decoder.encode(typed).map(|stored| Key { typed: typed.into(), stored });
    let arguments = flags.keys.iter().chain(&flags.search.filters.key);
    let mut keys =
        arguments.map(|typed| key(typed.as_encoded_bytes())).collect::<Result<Vec<_>, _>>()?;

    if let Some(path) = &flags.keys_from {
        let (name, list) = read(path)?;
        // Some spreadsheets end lines with CR alone.
        for (line, number) in list.lines().flat_map(|line| line.split('\r')).zip(1..) {
            if !line.trim().is_empty() {
                keys.push(
                    key(line.as_bytes())
                        .map_err(|reason| format!("{name}, line {number}: {reason}"))?,
                );
            }
        }
        if keys.is_empty() {
            return Err(format!("{name} holds no keys").into());
        }
    }
    let mut seen = HashSet::new();
    keys.retain(|key| seen.insert(key.stored.clone()));
    Ok(keys)
}

fn read(path: &Path) -> Result<(String, String), String> {
    if path != Path::new("-") {
        return Ok((path.display().to_string(), text::read(path)?));
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(|error| format!("cannot read stdin: {error}"))?;
    Ok(("stdin".into(), text::decode(&bytes).map_err(|reason| format!("stdin {reason}"))?))
}

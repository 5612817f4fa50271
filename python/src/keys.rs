//! What `kseek._keys` has to know to write a Python object as a key.

use kseek::decode::{Decoder, Side};
use kseek::search::{Decoding, Encoding};
use pyo3::prelude::*;

use crate::error::Failure;

/// How keys are written. `kseek._keys.spellings` explains the names.
pub(crate) fn notation(decoding: &Decoding) -> &'static str {
    match decoding.encoding(Side::Key) {
        Some(Encoding::Json) => "json",
        Some(encoding) if encoding.text_format().is_none() => "decoded",
        _ if decoding.falls_back_on_registry(Side::Key) => "mixed",
        _ => "text",
    }
}

/// Whether a look-up of the text `shown` would find the key `stored`. It would not for a number of
/// the wrong length, for example, which is shown as it is stored.
pub(crate) fn is_found_by(shown: &[u8], stored: &[u8], decoding: &Decoding) -> bool {
    use Encoding::{Double, Int32, Int64, Uuid};
    let Some(Int32 | Int64 | Double | Uuid) = decoding.encoding(Side::Key) else { return true };
    let mut name = Vec::new();
    decoding.decoder(Side::Key).name_key(shown, &mut name).is_ok()
        && if decoding.windowing().is_some() { stored.starts_with(&name) } else { stored == name }
}

/// The form in which a key that is JSON is compared. It is an error if there is none.
#[pyfunction]
pub(crate) fn canonical_key(json: &[u8]) -> PyResult<Vec<u8>> {
    let mut name = Vec::new();
    // Every decoder whose keys are always JSON gives the same names.
    let named = Decoder::internal(Side::Key).name_key(json, &mut name);
    named.map_err(|why| Failure::argument(format!("the key is {why}")))?;
    Ok(name)
}

//! Bounds on what one record may decode to.
//!
//! A record's size bounds neither: five bytes of Avro can claim a billion nulls, and a schema can
//! refer to itself.

use serde_json::Value;

/// Shallow enough for a worker's stack, and for JSON parsers, which often stop at 128.
const MAX_DEPTH: usize = 100;
const MAX_DECODED_MIB: usize = 128;

#[derive(Default)]
pub(super) struct Budget {
    depth: usize,
    bytes: usize,
}

impl Budget {
    /// Builds an object or array, one level down.
    pub(super) fn nest(
        &mut self,
        build: impl FnOnce(&mut Self) -> Result<Value, String>,
    ) -> Result<Value, String> {
        self.enter()?;
        build(self).inspect(|_| self.leave())
    }

    /// Begins an object or array. An error ends the record, so only success need `leave`.
    pub(super) fn enter(&mut self) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it nests deeper than {MAX_DEPTH} levels"));
        }
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Pays for one JSON value or field name, which holds `text` bytes.
    pub(super) fn spend(&mut self, text: usize) -> Result<(), String> {
        self.bytes += size_of::<Value>() + text;
        if self.bytes > MAX_DECODED_MIB << 20 {
            return Err(format!("it decodes to more than {MAX_DECODED_MIB} MiB"));
        }
        Ok(())
    }

    /// Pays for a finished value, whose children are already paid for.
    pub(super) fn keep(&mut self, value: Value) -> Result<Value, String> {
        self.spend(value.as_str().map_or(0, str::len))?;
        Ok(value)
    }
}

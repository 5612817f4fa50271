//! Refuses the formats that need a schema, in a build without them.

use kseek::{Properties, RecordView};

use super::{Decimals, Fault, Recipe, Side};
use crate::flags::{DecodingFlags, Format};

pub(super) enum Schema {}

impl Schema {
    pub(super) fn implied_format(_: Side, _: &DecodingFlags) -> Option<Format> {
        None
    }

    pub(super) fn is_configured(_: &Properties) -> bool {
        false
    }

    pub(super) fn resolve(
        _: Side,
        format: Format,
        _: &DecodingFlags,
        _: &Properties,
    ) -> Result<Option<Self>, String> {
        if format.needs_schema() {
            return Err(format!(
                "the format {format} needs a kseek built with the cargo feature `schemas`"
            ));
        }
        Ok(None)
    }

    pub(super) fn describe(
        &self,
        _: &DecodingFlags,
        _: &Properties,
        _: &mut Recipe,
    ) -> Result<(), String> {
        match *self {}
    }

    pub(super) fn lend_login(
        _: (&DecodingFlags, &Properties),
        _: (&mut DecodingFlags, &mut Properties),
    ) -> Result<(), String> {
        Ok(())
    }

    pub(super) fn write(
        &self,
        _: &[u8],
        _: &RecordView<'_>,
        _: Decimals,
        _: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        match *self {}
    }
}

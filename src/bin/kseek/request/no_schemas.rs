//! Refuses the formats that need a schema, in a build without them.

use std::marker::PhantomData;

use kseek::Properties;
use kseek::decode::{self, Decoder, Side};

use super::decoding::Given;
use super::recipe::Recipe;
use crate::failure::{Failure, Result};
use crate::flags::{DecodingFlags, Format};

pub(super) struct Schemas<'a>(PhantomData<Given<'a>>);

impl<'a> Schemas<'a> {
    pub(super) fn new(_: Given<'a>) -> Self {
        Self(PhantomData)
    }

    pub(super) fn implied_format(&self, _: Side) -> Option<Format> {
        None
    }

    pub(super) fn has_framing(&self) -> bool {
        false
    }

    pub(super) fn has_registry(&self) -> bool {
        false
    }

    pub(super) fn decoder(&self, _: Side, format: Format, _: &mut Recipe) -> Result<Decoder> {
        Err(refusal(format))
    }

    pub(super) fn by_registry(&self, _: Side, _: &mut Recipe) -> Result<decode::Result<Decoder>> {
        Err(refusal(Format::Registry))
    }

    pub(super) fn names_other_registry(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    pub(super) fn lend_login(&self, _: &mut DecodingFlags, _: &mut Properties) -> Result<()> {
        Ok(())
    }
}

fn refusal(format: Format) -> Failure {
    format!("the format {format} needs a kseek built with the cargo feature `schemas`").into()
}

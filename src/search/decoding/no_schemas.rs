//! Refuses the formats that need a schema, in a build without them.

use std::marker::PhantomData;

use super::options::DecodingOptions;
use crate::cluster::Properties;
use crate::decode::{self, Decoder, Side};
use crate::search::encoding::Encoding;

use super::inputs::Inputs;
use super::recipe::Recipe;
use crate::search::error::{Error, Result};

pub(crate) struct Schemas<'a>(PhantomData<Inputs<'a>>);

impl<'a> Schemas<'a> {
    pub(crate) fn new(_: Inputs<'a>) -> Self {
        Self(PhantomData)
    }

    pub(super) fn has_registry(&self) -> bool {
        false
    }

    pub(super) fn decoder(&self, _: Side, format: Encoding, _: &mut Recipe) -> Result<Decoder> {
        Err(refusal(format))
    }

    pub(super) fn by_registry(&self, _: Side, _: &mut Recipe) -> Result<decode::Result<Decoder>> {
        Err(refusal(Encoding::Registry))
    }

    pub(crate) fn names_other_registry(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    pub(crate) fn lend_login(&self, _: &mut DecodingOptions, _: &mut Properties) -> Result<()> {
        Ok(())
    }
}

fn refusal(format: Encoding) -> Error {
    Error::new(format!("the format {format} needs a kseek built with the cargo feature `schemas`"))
}

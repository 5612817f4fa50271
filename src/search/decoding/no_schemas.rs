//! Replaces `schemas.rs` in a build without Avro, Protobuf and registries. It refuses those
//! formats.

use std::marker::PhantomData;
use std::sync::Arc;

use super::options::DecodingOptions;
use crate::cluster::Properties;
use crate::decode::{self, Decoder, Decoders, Side};
use crate::save::SchemaCollector;
use crate::search::encoding::Encoding;

use super::inputs::DecoderInputs;
use super::stored_options::StoredOptions;
use crate::search::error::{Error, Result};

pub(crate) struct SchemaDecoders<'a>(PhantomData<DecoderInputs<'a>>);

impl<'a> SchemaDecoders<'a> {
    pub(crate) fn new(_: DecoderInputs<'a>) -> Self {
        Self(PhantomData)
    }

    pub(super) fn has_registry(&self) -> bool {
        false
    }

    pub(super) fn decoder(
        &self,
        _: Side,
        format: Encoding,
        _: &mut StoredOptions,
    ) -> Result<Decoder> {
        Err(refusal(format))
    }

    pub(super) fn by_registry(
        &self,
        _: Side,
        _: &mut StoredOptions,
    ) -> Result<decode::Result<Decoder>> {
        Err(refusal(Encoding::Registry))
    }

    pub(crate) fn names_other_registry(&self, _: &str) -> Result<bool> {
        Ok(false)
    }

    pub(crate) fn apply_registry_login(
        &self,
        _: &mut DecodingOptions,
        _: &mut Properties,
    ) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn schema_collector(_: &Decoders, _: &str) -> Option<Arc<dyn SchemaCollector>> {
    None
}

fn refusal(format: Encoding) -> Error {
    Error::new(format!("the format {format} needs a kseek built with the cargo feature `schemas`"))
}

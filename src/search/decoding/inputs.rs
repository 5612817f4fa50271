//! Gathers the options and settings from which decoders are made.

use std::time::Duration;

use super::options::DecodingOptions;
use crate::cluster::Properties;
use crate::search::settings::{ClusterId, Encodings, Settings};

#[derive(Clone, Copy)]
pub(crate) struct DecoderInputs<'a> {
    pub(crate) options: &'a DecodingOptions,
    pub(crate) properties: &'a Properties,
    /// The profile's encodings, which apply to a side that the options give none for.
    pub(crate) encodings: Encodings,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cluster_id: &'a ClusterId,
}

impl<'a> DecoderInputs<'a> {
    pub(crate) fn new(options: &'a DecodingOptions, settings: &'a Settings) -> Self {
        Self {
            options,
            properties: &settings.properties,
            encodings: settings.encodings,
            timeout: settings.timeout(),
            cluster_id: &settings.cluster_id,
        }
    }
}

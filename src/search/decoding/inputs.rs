//! Gathers the options and settings from which decoders are made.

use std::path::PathBuf;
use std::time::Duration;

use super::options::DecodingOptions;
use crate::cluster::Properties;
use crate::search::settings::{ClusterId, Encodings, Settings};

#[derive(Clone, Copy)]
pub(crate) struct DecoderInputs<'a> {
    pub(crate) options: &'a DecodingOptions,
    pub(crate) properties: &'a Properties,
    /// The encodings of keys and values in the cluster's properties. They apply where the options
    /// give none.
    pub(crate) encodings: Encodings,
    pub(crate) timeout: Option<Duration>,
    /// The Kafka cluster's id, for registry clients. It becomes known once the source is open.
    pub(crate) cluster_id: &'a ClusterId,
    /// The files of schemas of the saved copies that are read.
    pub(crate) saved_schemas: &'a [PathBuf],
}

impl<'a> DecoderInputs<'a> {
    pub(crate) fn new(options: &'a DecodingOptions, settings: &'a Settings) -> Self {
        Self {
            options,
            properties: &settings.properties,
            encodings: settings.encodings,
            timeout: settings.timeout(),
            cluster_id: &settings.cluster_id,
            saved_schemas: &settings.saved_schemas,
        }
    }
}

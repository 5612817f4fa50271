//! Replaces `schemas.rs` in a build without the feature `schemas`, which has no flags for them.

use clap::Args;
use kseek::search::DecodingOptions;

#[derive(Args)]
pub(super) struct SchemaFlags {}

impl SchemaFlags {
    pub(super) fn apply(&self, options: DecodingOptions) -> DecodingOptions {
        options
    }
}

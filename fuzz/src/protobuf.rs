//! Fuzzes the Protobuf decoder, with a fixed schema that uses the well-known types or with a schema
//! taken from the input.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use kseek::decode::{Decoder, ProtobufSchema};

use crate::decoding::Case;

static EVENTS: LazyLock<ProtobufSchema> = LazyLock::new(|| {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/schemas/files/proto");
    ProtobufSchema::load([format!("{root}/shop/events.proto")], [root]).unwrap()
});

/// Checks one input. If the input has a schema, its variant bit makes that a binary descriptor
/// instead of source text. Otherwise the bit selects a message of the fixed schema by name.
pub fn check(input: &[u8]) {
    let Some(case) = Case::new(input) else { return };
    let schema = match (case.schema, case.is_variant) {
        (Some(descriptor), true) => ProtobufSchema::parse(&BASE64_STANDARD.encode(descriptor), []),
        (Some(text), false) => ProtobufSchema::parse(&String::from_utf8_lossy(text), []),
        (None, true) => EVENTS.clone().message("shop.Order"),
        (None, false) => Ok(EVENTS.clone()),
    };
    if let Ok(schema) = schema {
        case.check(Decoder::protobuf(case.side, &schema));
    }
}

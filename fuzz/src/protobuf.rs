//! Protobuf, by a schema that has the well-known types or by one from the input.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use kseek::decode::{Decoder, ProtobufSchema};

use crate::decoding::Case;

static EVENTS: LazyLock<ProtobufSchema> = LazyLock::new(|| {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/schemas/files/proto");
    ProtobufSchema::load([format!("{root}/shop/events.proto")], [root]).unwrap()
});

/// The variant is a descriptor in place of a text, or the choice of a message.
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

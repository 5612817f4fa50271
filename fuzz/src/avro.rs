//! Fuzzes the Avro decoder, with a fixed schema or with a schema taken from the input.

use std::sync::LazyLock;

use kseek::decode::{AvroSchema, Decoder};

use crate::decoding::Case;

static EVERY_TYPE: LazyLock<AvroSchema> = LazyLock::new(|| {
    let text = include_str!("../../testdata/schemas/files/avro/every-type.avsc");
    AvroSchema::parse(text, []).unwrap()
});

/// A recursive schema. Its union has several record types, so each is shown with a `@type`.
static RECURSIVE: LazyLock<AvroSchema> = LazyLock::new(|| {
    let text = r#"{"type": "record", "name": "Tree", "fields": [{"name": "a", "type": [
        "null", "Tree", {"type": "record", "name": "Leaf", "fields": []},
        {"type": "array", "items": "Tree"}, {"type": "map", "values": "Tree"}
    ]}]}"#;
    AvroSchema::parse(text, []).unwrap()
});

/// Checks one input. The input's variant bit selects the recursive schema.
pub fn check(input: &[u8]) {
    let Some(case) = Case::new(input) else { return };
    let schema = match case.schema {
        Some(text) => AvroSchema::parse(&String::from_utf8_lossy(text), []).ok(),
        None if case.is_variant => Some(RECURSIVE.clone()),
        None => Some(EVERY_TYPE.clone()),
    };
    if let Some(schema) = schema {
        case.check(Decoder::avro(case.side, &schema));
    }
}

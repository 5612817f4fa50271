//! Avro, by a schema that has every type or by one from the input.

use std::sync::LazyLock;

use kseek::decode::{AvroSchema, Decoder};

use crate::decoding::Case;

static EVERY_TYPE: LazyLock<AvroSchema> = LazyLock::new(|| {
    let text = include_str!("../../testdata/schemas/files/avro/every-type.avsc");
    AvroSchema::parse(text, []).unwrap()
});

/// Its union of records gives each a `@type`.
static RECURSIVE: LazyLock<AvroSchema> = LazyLock::new(|| {
    let text = r#"{"type": "record", "name": "Tree", "fields": [{"name": "a", "type": [
        "null", "Tree", {"type": "record", "name": "Leaf", "fields": []},
        {"type": "array", "items": "Tree"}, {"type": "map", "values": "Tree"}
    ]}]}"#;
    AvroSchema::parse(text, []).unwrap()
});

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

//! Computes a schema's fingerprint: the CRC-64-AVRO of its Parsing Canonical Form. Avro's
//! single-object encoding identifies the writer's schema by this fingerprint.

use serde_json::{Value, json};

use super::schema::{AvroField, AvroType, Definition, NamedType, SchemaTypes};

/// The fingerprint of no bytes, which is also the CRC's polynomial.
const EMPTY: u64 = 0xc15d_213a_a4d7_a795;

/// Bounds the recursion. One JSON text cannot nest nearly this deep, but a chain of named types
/// that refer to each other can.
const MAX_DEPTH: usize = 200;

impl SchemaTypes {
    /// Returns the fingerprint in little-endian order, or `None` if the schema nests too deeply.
    pub(super) fn fingerprint(&self) -> Option<[u8; 8]> {
        *self.fingerprint.get_or_init(|| {
            let canonical_form =
                self.canonical_form(&self.root, &mut vec![false; self.named.len()], 0)?.to_string();
            // One step of the CRC, for one bit: shift, and apply the polynomial if a 1 was shifted
            // out.
            let shift = |crc: u64, _| (crc >> 1) ^ (EMPTY * (crc & 1));
            let crc = canonical_form
                .bytes()
                .fold(EMPTY, |crc, byte| (0..8).fold(crc ^ u64::from(byte), shift));
            Some(crc.to_le_bytes())
        })
    }

    /// Returns a type's canonical form, or `None` if it nests too deeply. A named type is written
    /// in full the first time and by name after that; `is_defined` records which have been written.
    fn canonical_form(
        &self,
        avro_type: &AvroType,
        is_defined: &mut [bool],
        depth: usize,
    ) -> Option<Value> {
        let is_new = match *avro_type {
            AvroType::Named(index) => !std::mem::replace(&mut is_defined[index], true),
            _ => false,
        };
        let mut inner = |avro_type| {
            if depth + 1 >= MAX_DEPTH {
                return None;
            }
            self.canonical_form(avro_type, is_defined, depth + 1)
        };
        Some(match avro_type {
            AvroType::Null => "null".into(),
            AvroType::Boolean => "boolean".into(),
            AvroType::Int(_) => "int".into(),
            AvroType::Long(_) => "long".into(),
            AvroType::Float => "float".into(),
            AvroType::Double => "double".into(),
            AvroType::Bytes(_) => "bytes".into(),
            AvroType::String(_) => "string".into(),
            AvroType::Array(items) => json!({ "type": "array", "items": inner(items)? }),
            AvroType::Map(values) => json!({ "type": "map", "values": inner(values)? }),
            AvroType::Union(branches) => branches.iter().map(inner).collect::<Option<_>>()?,
            AvroType::Named(index) => {
                let NamedType { name, definition } = &self.named[*index];
                match definition {
                    _ if !is_new => name.as_str().into(),
                    Definition::Enum(symbols) => {
                        json!({ "name": name, "type": "enum", "symbols": symbols })
                    }
                    Definition::Fixed(size, _) => {
                        json!({ "name": name, "type": "fixed", "size": size })
                    }
                    Definition::Record(fields) | Definition::VariableScaleDecimal(fields) => {
                        let fields = fields.iter().map(|AvroField { name, avro_type }| {
                            Some(json!({ "name": name, "type": inner(avro_type)? }))
                        });
                        let fields: Value = fields.collect::<Option<_>>()?;
                        json!({ "name": name, "type": "record", "fields": fields })
                    }
                }
            }
        })
    }
}

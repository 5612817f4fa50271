//! CRC-64-AVRO of a schema's parsing canonical form, by which a single object names its schema.

use serde_json::{Value, json};

use super::schema::{Named, Type, Types};

const EMPTY: u64 = 0xc15d_213a_a4d7_a795;

/// Far deeper than one document can nest. Only a chain of references could be.
const MAX_DEPTH: usize = 200;

impl Types {
    pub(super) fn fingerprint(&self) -> Option<[u8; 8]> {
        *self.fingerprint.get_or_init(|| {
            let form = self.form(&self.root, &mut vec![false; self.named.len()], 0)?.to_string();
            let shift = |crc: u64, _| (crc >> 1) ^ (EMPTY * (crc & 1));
            let crc =
                form.bytes().fold(EMPTY, |crc, byte| (0..8).fold(crc ^ u64::from(byte), shift));
            Some(crc.to_le_bytes())
        })
    }

    /// A named type is spelt out where it is first met.
    fn form(&self, of: &Type, is_met: &mut [bool], depth: usize) -> Option<Value> {
        let is_new = matches!(*of, Type::Named(at) if !std::mem::replace(&mut is_met[at], true));
        let mut inner = |of| self.form(of, is_met, Some(depth + 1).filter(|&it| it < MAX_DEPTH)?);
        Some(match of {
            Type::Null => "null".into(),
            Type::Boolean => "boolean".into(),
            Type::Int(_) => "int".into(),
            Type::Long(_) => "long".into(),
            Type::Float => "float".into(),
            Type::Double => "double".into(),
            Type::Bytes(_) => "bytes".into(),
            Type::String(_) => "string".into(),
            Type::Array(items) => json!({ "type": "array", "items": inner(items)? }),
            Type::Map(values) => json!({ "type": "map", "values": inner(values)? }),
            Type::Union(branches) => branches.iter().map(inner).collect::<Option<_>>()?,
            Type::Named(index) => match &self.named[*index] {
                (name, _) if !is_new => name.as_str().into(),
                (name, Named::Enum(all)) => json!({ "name": name, "type": "enum", "symbols": all }),
                (name, Named::Fixed(size, _)) => {
                    json!({ "name": name, "type": "fixed", "size": size })
                }
                (name, Named::Record(fields) | Named::VariableScaleDecimal(fields)) => {
                    let fields = fields
                        .iter()
                        .map(|(name, of)| Some(json!({ "name": name, "type": inner(of)? })));
                    let fields: Value = fields.collect::<Option<_>>()?;
                    json!({ "name": name, "type": "record", "fields": fields })
                }
            },
        })
    }
}

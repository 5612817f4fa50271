//! Parses Avro schemas, keeping only what decoding needs: no defaults, aliases or documentation.

use std::collections::HashMap;
use std::io::BufReader;
use std::sync::OnceLock;

use json_comments::StripComments;
use serde_json::{Map, Value};

use super::logical::LogicalType;

const VARIABLE_SCALE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";

/// A parsed schema: its top-level type, and the named types that it can refer to.
pub(super) struct SchemaTypes {
    pub(super) root: AvroType,
    /// The records, enums and fixed types.
    pub(super) named: Vec<NamedType>,
    /// The schema's fingerprint, which is computed when first needed.
    pub(super) fingerprint: OnceLock<Option<[u8; 8]>>,
}

pub(super) enum AvroType {
    Null,
    Boolean,
    Int(LogicalType),
    Long(LogicalType),
    Float,
    Double,
    Bytes(LogicalType),
    String(LogicalType),
    Array(Box<AvroType>),
    Map(Box<AvroType>),
    Union(Vec<AvroType>),
    /// An index into `SchemaTypes::named`. The indirection lets a type contain itself.
    Named(usize),
}

/// One field of a record.
pub(super) struct AvroField {
    pub(super) name: String,
    pub(super) avro_type: AvroType,
}

/// A record, an enum or a fixed type.
pub(super) struct NamedType {
    /// The full name, with the namespace.
    pub(super) name: String,
    pub(super) definition: Definition,
}

/// What a named type consists of.
pub(super) enum Definition {
    Record(Vec<AvroField>),
    /// Debezium's record of a scale and an unscaled number, in that order.
    VariableScaleDecimal(Vec<AvroField>),
    /// The symbols of an enum.
    Enum(Vec<String>),
    /// The size in bytes of a fixed type, and its logical type.
    Fixed(usize, LogicalType),
}

impl SchemaTypes {
    /// Returns the full name and the fields of a record type, or `None` for any other type.
    #[inline]
    pub(super) fn record(&self, avro_type: &AvroType) -> Option<(&str, &[AvroField])> {
        let AvroType::Named(index) = avro_type else { return None };
        match &self.named[*index] {
            NamedType { name, definition: Definition::Record(fields) } => Some((name, fields)),
            _ => None,
        }
    }
}

/// Parses the JSON documents of one schema: its own text, and the texts of its references. A name
/// gets its index when it is first used or defined, so the documents may come in any order.
#[derive(Default)]
pub(super) struct SchemaParser {
    /// The index in `named` of each full name.
    indexes: HashMap<String, usize>,
    /// Each full name, with its definition once that has been parsed.
    named: Vec<(String, Option<Definition>)>,
}

impl SchemaParser {
    /// Parses one document, and returns its top-level type. The JSON parser's limit on nesting also
    /// bounds the recursion here.
    pub(super) fn document(&mut self, text: &str) -> Result<AvroType, String> {
        // Java's parser allows comments.
        let json = serde_json::from_reader(BufReader::new(StripComments::new(text.as_bytes())));
        self.parse_type(&json.map_err(|error| error.to_string())?, "")
    }

    /// Returns the schema whose top-level type is `root`. Fails if a name was used but never
    /// defined.
    pub(super) fn finish(self, root: AvroType) -> Result<SchemaTypes, String> {
        let defined = |(name, definition)| match definition {
            Some(definition) => Ok(NamedType { name, definition }),
            None => Err(format!("the type {name:?} is not defined")),
        };
        let named = self.named.into_iter().map(defined).collect::<Result<_, _>>()?;
        Ok(SchemaTypes { root, named, fingerprint: OnceLock::new() })
    }

    /// Parses a type in any of its three forms: a name, an object, or an array for a union.
    fn parse_type(&mut self, json: &Value, namespace: &str) -> Result<AvroType, String> {
        match json {
            Value::String(name) => Ok(self.type_by_name(name, namespace, LogicalType::Plain)),
            Value::Object(object) => self.parse_object(object, namespace),
            Value::Array(branches) => {
                let branches =
                    branches.iter().map(|branch| match self.parse_type(branch, namespace)? {
                        AvroType::Union(_) => Err("a union holds a union".to_owned()),
                        branch => Ok(branch),
                    });
                branches.collect::<Result<_, _>>().map(AvroType::Union)
            }
            other => Err(format!("{other} is not a type")),
        }
    }

    fn parse_object(
        &mut self,
        object: &Map<String, Value>,
        namespace: &str,
    ) -> Result<AvroType, String> {
        let mut inner = |key| self.parse_type(member(object, key, Some)?, namespace);
        match member(object, "type", Some)?.as_str() {
            Some("array") => Ok(AvroType::Array(Box::new(inner("items")?))),
            Some("map") => Ok(AvroType::Map(Box::new(inner("values")?))),
            Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                self.parse_definition(kind, object, namespace)
            }
            Some(name) => Ok(self.type_by_name(name, namespace, LogicalType::of(name, object))),
            // `type` is not a name, but itself an object or a union.
            None => inner("type"),
        }
    }

    /// Parses and registers a record, an enum or a fixed type. `enclosing` is the namespace that
    /// the type inherits if it declares none.
    fn parse_definition(
        &mut self,
        kind: &str,
        object: &Map<String, Value>,
        enclosing: &str,
    ) -> Result<AvroType, String> {
        let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(enclosing);
        let name = full_name(member(object, "name", Value::as_str)?, namespace);
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let index = self.index(&name);
        let named = match kind {
            "enum" => Definition::Enum(member(object, "symbols", |symbols| {
                symbols.as_array()?.iter().map(|symbol| Some(symbol.as_str()?.to_owned())).collect()
            })?),
            "fixed" => {
                let size = member(object, "size", |size| size.as_u64()?.try_into().ok())?;
                Definition::Fixed(size, LogicalType::of(kind, object))
            }
            _ => {
                let fields = member(object, "fields", Value::as_array)?.iter().map(|field| {
                    let field = field.as_object().ok_or("a field is not an object")?;
                    let name = member(field, "name", Value::as_str)?;
                    let avro_type = self.parse_type(member(field, "type", Some)?, namespace)?;
                    Ok(AvroField { name: name.to_owned(), avro_type })
                });
                let fields: Vec<_> = fields.collect::<Result<_, String>>()?;
                match fields[..] {
                    [
                        AvroField { avro_type: AvroType::Int(_), .. },
                        AvroField { avro_type: AvroType::Bytes(_), .. },
                    ] if name == VARIABLE_SCALE_DECIMAL => Definition::VariableScaleDecimal(fields),
                    _ => Definition::Record(fields),
                }
            }
        };
        self.named[index].1 = Some(named);
        Ok(AvroType::Named(index))
    }

    /// Returns the primitive type of this name, or else a reference to a named type.
    fn type_by_name(&mut self, name: &str, namespace: &str, logical: LogicalType) -> AvroType {
        match name {
            "null" => AvroType::Null,
            "boolean" => AvroType::Boolean,
            "int" => AvroType::Int(logical),
            "long" => AvroType::Long(logical),
            "float" => AvroType::Float,
            "double" => AvroType::Double,
            "bytes" => AvroType::Bytes(logical),
            "string" => AvroType::String(logical),
            _ => {
                // As in Java, a short name may also mean a known type that has no namespace.
                let full = full_name(name, namespace);
                let known = self.indexes.get(&full).or_else(|| self.indexes.get(name)).copied();
                AvroType::Named(known.unwrap_or_else(|| self.index(&full)))
            }
        }
    }

    /// Returns the index of a full name, and adds the name if it is new.
    fn index(&mut self, name: &str) -> usize {
        *self.indexes.entry(name.to_owned()).or_insert_with(|| {
            self.named.push((name.to_owned(), None));
            self.named.len() - 1
        })
    }
}

/// Returns a member of a JSON object, converted by `read`. Fails if the member is missing or `read`
/// returns `None`.
fn member<'a, T>(
    object: &'a Map<String, Value>,
    key: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<T, String> {
    object.get(key).and_then(read).ok_or_else(|| match object.get("name") {
        Some(name) => format!("{name} has no valid {key:?}"),
        None => format!("an object has no valid {key:?}"),
    })
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

//! Avro schemas, reduced to what shapes the bytes.

use std::collections::HashMap;
use std::io::BufReader;
use std::sync::OnceLock;

use json_comments::StripComments;
use serde_json::{Map, Value};

use super::logical::Logical;

const VARIABLE_SCALE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";

pub(super) struct Types {
    pub(super) root: Type,
    /// With their full names.
    pub(super) named: Vec<(String, Named)>,
    pub(super) fingerprint: OnceLock<Option<[u8; 8]>>,
}

pub(super) enum Type {
    Null,
    Boolean,
    Int(Logical),
    Long(Logical),
    Float,
    Double,
    Bytes(Logical),
    String(Logical),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    /// An index into `Types::named`, through which a type can hold itself.
    Named(usize),
}

pub(super) enum Named {
    Record(Vec<(String, Type)>),
    /// A record of a scale and an unscaled number, in that order.
    VariableScaleDecimal(Vec<(String, Type)>),
    Enum(Vec<String>),
    Fixed(usize, Logical),
}

impl Types {
    /// Its full name and its fields, if it is a record.
    #[inline]
    pub(super) fn record(&self, of: &Type) -> Option<(&str, &[(String, Type)])> {
        match of {
            Type::Named(index) if let (name, Named::Record(fields)) = &self.named[*index] => {
                Some((name, fields))
            }
            _ => None,
        }
    }
}

/// A name gets its index when first met, so documents may come in any order.
#[derive(Default)]
pub(super) struct Parser {
    indexes: HashMap<String, usize>,
    /// Full names, with their definitions once those are seen.
    named: Vec<(String, Option<Named>)>,
}

impl Parser {
    /// The JSON parser's limit on nesting also bounds the recursion here.
    pub(super) fn document(&mut self, text: &str) -> Result<Type, String> {
        // Java's parser allows comments.
        let json = serde_json::from_reader(BufReader::new(StripComments::new(text.as_bytes())));
        self.any(&json.map_err(|error| error.to_string())?, "")
    }

    pub(super) fn finish(self, root: Type) -> Result<Types, String> {
        let defined = |(name, named)| match named {
            Some(named) => Ok((name, named)),
            None => Err(format!("the type {name:?} is not defined")),
        };
        let named = self.named.into_iter().map(defined).collect::<Result<_, _>>()?;
        Ok(Types { root, named, fingerprint: OnceLock::new() })
    }

    fn any(&mut self, json: &Value, namespace: &str) -> Result<Type, String> {
        match json {
            Value::String(name) => Ok(self.by_name(name, namespace, Logical::Plain)),
            Value::Object(object) => self.object(object, namespace),
            Value::Array(branches) => {
                let branches = branches.iter().map(|branch| match self.any(branch, namespace)? {
                    Type::Union(_) => Err("a union holds a union".to_owned()),
                    branch => Ok(branch),
                });
                branches.collect::<Result<_, _>>().map(Type::Union)
            }
            other => Err(format!("{other} is not a type")),
        }
    }

    fn object(&mut self, object: &Map<String, Value>, namespace: &str) -> Result<Type, String> {
        let mut inner = |key| self.any(member(object, key, Some)?, namespace);
        match member(object, "type", Some)?.as_str() {
            Some("array") => Ok(Type::Array(Box::new(inner("items")?))),
            Some("map") => Ok(Type::Map(Box::new(inner("values")?))),
            Some(kind @ ("record" | "error" | "enum" | "fixed")) => {
                self.definition(kind, object, namespace)
            }
            Some(name) => Ok(self.by_name(name, namespace, Logical::of(name, object))),
            None => inner("type"),
        }
    }

    fn definition(
        &mut self,
        kind: &str,
        object: &Map<String, Value>,
        enclosing: &str,
    ) -> Result<Type, String> {
        let namespace = object.get("namespace").and_then(Value::as_str).unwrap_or(enclosing);
        let name = full_name(member(object, "name", Value::as_str)?, namespace);
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let index = self.index(&name);
        let named = match kind {
            "enum" => Named::Enum(member(object, "symbols", |symbols| {
                symbols.as_array()?.iter().map(|symbol| Some(symbol.as_str()?.to_owned())).collect()
            })?),
            "fixed" => {
                let size = member(object, "size", |size| size.as_u64()?.try_into().ok())?;
                Named::Fixed(size, Logical::of(kind, object))
            }
            _ => {
                let fields = member(object, "fields", Value::as_array)?.iter().map(|field| {
                    let field = field.as_object().ok_or("a field is not an object")?;
                    let name = member(field, "name", Value::as_str)?;
                    Ok((name.to_owned(), self.any(member(field, "type", Some)?, namespace)?))
                });
                let fields: Vec<_> = fields.collect::<Result<_, String>>()?;
                match fields[..] {
                    [(_, Type::Int(_)), (_, Type::Bytes(_))] if name == VARIABLE_SCALE_DECIMAL => {
                        Named::VariableScaleDecimal(fields)
                    }
                    _ => Named::Record(fields),
                }
            }
        };
        self.named[index].1 = Some(named);
        Ok(Type::Named(index))
    }

    fn by_name(&mut self, name: &str, namespace: &str, logical: Logical) -> Type {
        match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int(logical),
            "long" => Type::Long(logical),
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes(logical),
            "string" => Type::String(logical),
            _ => {
                // As in Java, a short name may also mean a known type that has no namespace.
                let full = full_name(name, namespace);
                let known = self.indexes.get(&full).or_else(|| self.indexes.get(name)).copied();
                Type::Named(known.unwrap_or_else(|| self.index(&full)))
            }
        }
    }

    fn index(&mut self, name: &str) -> usize {
        *self.indexes.entry(name.to_owned()).or_insert_with(|| {
            self.named.push((name.to_owned(), None));
            self.named.len() - 1
        })
    }
}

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

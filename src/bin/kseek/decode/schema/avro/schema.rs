//! Avro schemas, reduced to what shapes the bytes.

use std::collections::HashMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use json_comments::StripComments;
use serde_json::{Map, Value};

use super::logical::Logical;
use crate::text;

pub(crate) struct Schema {
    pub(super) root: Type,
    pub(super) named: Vec<Named>,
}

pub(super) enum Type {
    Null,
    Boolean,
    Int(Logical),
    Long(Logical),
    Float,
    Double,
    Bytes(Logical),
    String,
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    /// An index into `Schema::named`, through which a type can hold itself.
    Named(usize),
}

pub(super) enum Named {
    Record(Vec<(String, Type)>),
    Enum(Vec<String>),
    Fixed(usize, Logical),
}

impl Schema {
    /// Reads a schema file, and others that define the names it uses.
    pub(crate) fn load(main: &Path, references: &[PathBuf]) -> Result<Self, String> {
        let mut parser = Parser::default();
        let invalid =
            |path: &Path, why: String| format!("{} is not an Avro schema: {why}", path.display());
        for path in references {
            parser.document(&text::read(path)?).map_err(|why| invalid(path, why))?;
        }
        let root = parser.document(&text::read(main)?).map_err(|why| invalid(main, why))?;
        parser.finish(root).map_err(|why| {
            format!("{}: {why}; repeat the flag with the file that defines it", main.display())
        })
    }

    pub(crate) fn parse<'a>(
        main: &str,
        references: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let mut parser = Parser::default();
        for reference in references {
            parser.document(reference)?;
        }
        let root = parser.document(main)?;
        parser.finish(root)
    }
}

/// A name gets its index when first met, so documents may come in any order.
#[derive(Default)]
struct Parser {
    indexes: HashMap<String, usize>,
    /// Full names, with their definitions once those are seen.
    named: Vec<(String, Option<Named>)>,
}

impl Parser {
    /// The JSON parser's limit on nesting also bounds the recursion here.
    fn document(&mut self, text: &str) -> Result<Type, String> {
        // Java's parser allows comments.
        let json = serde_json::from_reader(BufReader::new(StripComments::new(text.as_bytes())));
        self.any(&json.map_err(|error| error.to_string())?, "")
    }

    fn finish(self, root: Type) -> Result<Schema, String> {
        let defined = |(name, named): (String, Option<Named>)| {
            named.ok_or_else(|| format!("the type {name:?} is not defined"))
        };
        Ok(Schema { root, named: self.named.into_iter().map(defined).collect::<Result<_, _>>()? })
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
                Named::Record(fields.collect::<Result<_, String>>()?)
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
            "string" => Type::String,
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

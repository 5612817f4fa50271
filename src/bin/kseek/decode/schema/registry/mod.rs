//! A Confluent-compatible Schema Registry, asked once for each schema.

mod http;
mod memo;
mod settings;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kseek::Properties;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use self::http::Http;
use self::memo::Memo;
pub(super) use self::settings::Flags;
use super::frame::SchemaId;
use super::{Fault, avro, protobuf};

/// Any bytes that begin with a zero look like a schema id, a big-endian number for one. This many
/// unknown ids means the wrong format or registry, and is where asking stops.
const MAX_UNKNOWN_IDS: usize = 1000;
const MAX_REFERENCES: usize = 1000;

const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) enum Compiled {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
    /// JSON reads without its schema.
    Json,
}

pub(super) struct Registry {
    http: Http,
    schemas: Memo<SchemaId, Result<Arc<Compiled>, Fault>>,
    /// By their path in the API.
    references: Memo<String, Result<Arc<Document>, Fault>>,
    unknown_ids: AtomicUsize,
}

impl Registry {
    /// The registry that the flags or properties name, if any. Nothing is sent yet.
    pub(super) fn new(flags: &Flags, config: &Properties) -> Result<Option<Self>, String> {
        Ok(flags.resolve(config)?.map(|settings| Self {
            http: Http::new(settings),
            schemas: Memo::default(),
            references: Memo::default(),
            unknown_ids: AtomicUsize::new(0),
        }))
    }

    pub(super) fn schema(&self, id: SchemaId) -> Result<Arc<Compiled>, Fault> {
        self.schemas.get(id, || {
            let schema = self.compile(&self.fetch(id)?).map_err(|failure| match failure {
                Fault::Undecodable(why) => Fault::Undecodable(format!("schema {id}: {why}")),
                fatal @ Fault::Fatal(_) => fatal,
            });
            schema.map(Arc::new)
        })
    }

    fn fetch(&self, id: SchemaId) -> Result<Document, Fault> {
        if self.unknown_ids.load(Ordering::Relaxed) >= MAX_UNKNOWN_IDS {
            return Err(Fault::Fatal(format!(
                "the schema registry knows none of {MAX_UNKNOWN_IDS} different schema ids; \
                 these records are in another format, or belong to another registry"
            )));
        }
        let path = match id {
            SchemaId::Number(number) => format!("schemas/ids/{number}"),
            SchemaId::Guid(guid) => format!("schemas/guids/{guid}"),
        };
        self.document(&path)?.ok_or_else(|| {
            self.unknown_ids.fetch_add(1, Ordering::Relaxed);
            Fault::Undecodable(format!("the registry has no schema {id}"))
        })
    }

    fn compile(&self, document: &Document) -> Result<Compiled, Fault> {
        let schema = match document.kind.as_str() {
            "AVRO" => {
                let references = self.all_references(document)?;
                let texts = references.iter().rev().map(|(_, document)| document.text.as_str());
                avro::Schema::parse(&document.text, texts).map(Compiled::Avro)
            }
            "PROTOBUF" => {
                let references = self.all_references(document)?.into_iter();
                let imports: HashMap<_, _> =
                    references.map(|(name, document)| (name, document.text.clone())).collect();
                protobuf::Schema::parse(&document.text, imports).map(Compiled::Protobuf)
            }
            "JSON" => Ok(Compiled::Json),
            other => Err(format!("its type {other:?} is not supported")),
        };
        schema.map_err(Fault::Undecodable)
    }

    /// What `main` refers to, directly or not, by name and nearest first. The nearest version of a
    /// name stands for all.
    fn all_references(&self, main: &Document) -> Result<Vec<(String, Arc<Document>)>, Fault> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut queue = VecDeque::from(main.references.clone());
        while let Some(reference) = queue.pop_front() {
            if !seen.insert(reference.name.clone()) {
                continue;
            }
            if found.len() == MAX_REFERENCES {
                let reason = format!("it has more than {MAX_REFERENCES} references");
                return Err(Fault::Undecodable(reason));
            }
            let document = self.reference(&reference)?;
            queue.extend(document.references.iter().cloned());
            found.push((reference.name, document));
        }
        Ok(found)
    }

    fn reference(&self, reference: &Reference) -> Result<Arc<Document>, Fault> {
        let Reference { subject, version, .. } = reference;
        let segment = utf8_percent_encode(subject, PATH_SEGMENT);
        // Old records outlive a soft deletion of their schemas.
        let path = format!("subjects/{segment}/versions/{version}?deleted=true");
        self.references.get(path.clone(), || {
            self.document(&path)?.map(Arc::new).ok_or_else(|| {
                Fault::Undecodable(format!(
                    "the registry has no version {version} of {subject:?}, to which it refers"
                ))
            })
        })
    }

    fn document(&self, path: &str) -> Result<Option<Document>, Fault> {
        self.http.get(path, Document::from_json).map_err(Fault::Fatal)
    }
}

/// A schema as the registry sends it.
struct Document {
    kind: String,
    text: String,
    references: Vec<Reference>,
}

#[derive(Clone)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Document {
    fn from_json(json: &Value) -> Option<Self> {
        let references = json["references"].as_array().into_iter().flatten().map(|reference| {
            Some(Reference {
                name: reference["name"].as_str()?.to_owned(),
                subject: reference["subject"].as_str()?.to_owned(),
                version: reference["version"].as_i64()?,
            })
        });
        Some(Self {
            kind: json["schemaType"].as_str().unwrap_or("AVRO").to_owned(),
            text: json["schema"].as_str()?.to_owned(),
            references: references.collect::<Option<_>>()?,
        })
    }
}

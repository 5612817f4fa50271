//! A Confluent-compatible Schema Registry, asked once for each schema.

mod http;
mod memo;
mod settings;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kseek::Properties;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;

use self::http::Http;
use self::memo::Memo;
pub(super) use self::settings::Flags;
use super::frame::SchemaId;
use super::{Fault, Side, avro, protobuf};

/// Any bytes that begin with a zero look like a schema id, a big-endian number for one. This many
/// unknown ids means the wrong format or registry, and is where asking stops.
const MAX_UNKNOWN_IDS: usize = 1000;
const MAX_REFERENCES: usize = 1000;

const UNSAFE_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) enum Compiled {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
    /// JSON reads without its schema.
    Json,
}

type Schemas = Memo<(SchemaId, Option<Side>), Result<Arc<Compiled>, Fault>>;

pub(super) struct Registry {
    http: Http,
    /// By topic, since an id names one schema only within a context.
    schemas: Memo<String, Arc<Schemas>>,
    /// Whether the subjects of keys, and of values, are named after their topic.
    has_topic_subjects: [bool; 2],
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
            has_topic_subjects: [Side::Key, Side::Value].map(|side| {
                let strategy = config.get(&format!("{}.subject.name.strategy", side.name()));
                !strategy.is_some_and(|class| class.ends_with("RecordNameStrategy"))
            }),
            references: Memo::default(),
            unknown_ids: AtomicUsize::new(0),
        }))
    }

    pub(super) fn schema(
        &self,
        id: SchemaId,
        topic: &str,
        side: Side,
    ) -> Result<Arc<Compiled>, Fault> {
        // A GUID is the same everywhere.
        let has_subject =
            matches!(id, SchemaId::Number(_)) && self.has_topic_subjects[side as usize];
        let (topic, side) = if has_subject { (topic, Some(side)) } else { ("", None) };
        self.schemas.get(topic, Arc::default).get(&(id, side), || {
            let subject = side.map(|side| format!("{topic}-{}", side.name()));
            let schema = self.compile(&self.fetch(id, subject)?).map_err(|failure| match failure {
                Fault::Undecodable(why) => Fault::Undecodable(format!("schema {id}: {why}")),
                fatal @ Fault::Fatal(_) => fatal,
            });
            schema.map(Arc::new)
        })
    }

    fn fetch(&self, id: SchemaId, subject: Option<String>) -> Result<Document, Fault> {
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
        // Confluent's registry seeks the subject in every context, and then the id alone in the
        // default one. Others need to be asked for that, as when a record was copied from elsewhere.
        if let Some(subject) = subject
            && let Some(document) =
                self.document(&format!("{path}?subject={}", escape(&subject)))?
        {
            return Ok(document);
        }
        self.document(&path)?.ok_or_else(|| {
            self.unknown_ids.fetch_add(1, Ordering::Relaxed);
            Fault::Undecodable(format!("the registry has no schema {id}"))
        })
    }

    fn compile(&self, document: &Document) -> Result<Compiled, Fault> {
        let schema = match document.kind.as_str() {
            "AVRO" => {
                let references = self.all_references(document)?;
                let texts = references.iter().map(|(_, document)| document.text.as_str());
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

    /// What `main` refers to, directly or not, by name, each after what it refers to itself.
    fn all_references(&self, main: &Document) -> Result<Vec<(String, Arc<Document>)>, Fault> {
        let mut found = Vec::new();
        self.gather(main, main.context.as_deref(), &mut HashSet::new(), &mut found)?;
        Ok(found)
    }

    /// As in Confluent's serializers, the walk is depth first, and the first version of a name that
    /// it meets stands for all.
    fn gather(
        &self,
        parent: &Document,
        context: Option<&str>,
        seen: &mut HashSet<String>,
        found: &mut Vec<(String, Arc<Document>)>,
    ) -> Result<(), Fault> {
        for Reference { name, subject, version } in &parent.references {
            if !seen.insert(name.clone()) {
                continue;
            }
            if seen.len() > MAX_REFERENCES {
                let reason = format!("it has more than {MAX_REFERENCES} references");
                return Err(Fault::Undecodable(reason));
            }
            let subject = match (context, context_of(subject)) {
                (Some(context), None) => format!("{context}{subject}"),
                _ => subject.clone(),
            };
            let document = self.reference(&subject, *version)?;
            let context = document.context.as_deref().or(context_of(&subject));
            self.gather(&document, context, seen, found)?;
            found.push((name.clone(), document));
        }
        Ok(())
    }

    fn reference(&self, subject: &str, version: i64) -> Result<Arc<Document>, Fault> {
        // Old records outlive a soft deletion of their schemas.
        let path = format!("subjects/{}/versions/{version}?deleted=true", escape(subject));
        self.references.get(&path, || {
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

fn escape(subject: &str) -> PercentEncode<'_> {
    utf8_percent_encode(subject, UNSAFE_IN_URL)
}

/// The `:.context:` with which a subject begins.
fn context_of(subject: &str) -> Option<&str> {
    let name = subject.strip_prefix(":.")?.find(':')?;
    Some(&subject[..name + ":.:".len()])
}

/// A schema as the registry sends it.
struct Document {
    kind: String,
    text: String,
    /// Where its references are, unless they say.
    context: Option<String>,
    references: Vec<Reference>,
}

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
            context: json["subject"].as_str().and_then(context_of).map(String::from),
            references: references.collect::<Option<_>>()?,
        })
    }
}

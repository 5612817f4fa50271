//! A Schema Registry, asked once for each schema.

mod apicurio;
mod cache;
mod confluent;
mod document;
mod encryption;
mod http;
mod properties;
mod route;
mod settings;
mod subjects;
mod unknown;
mod url;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use self::cache::Cache;
use self::document::{Contract, Document, Reference};
use self::encryption::Rules;
use self::http::Http;
use self::subjects::{Place, Subjects};
use self::unknown::UnknownIds;
use super::frame::{Frame, Framing, SchemaId, Subject};
use super::reading::Schema;
use crate::decode::error::{Error, ErrorKind, Reason, Result};
use crate::decode::field::Side;
use crate::decode::visit::Visitor;
use crate::mutex::lock;

pub use self::settings::RegistryBuilder;

const MAX_REFERENCES: usize = 1000;

/// A Confluent-compatible Schema Registry, or Apicurio's own API.
///
/// Clones share its connections and the schemas that it has fetched. It needs no async runtime, and
/// works inside one.
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    http: Http,
    subjects: Subjects,
    /// By topic, since an id names one schema only within a context.
    schemas: Cache<(Api, SchemaId, Option<Side>), Fetched>,
    /// By their path in the API.
    references: Cache<(), Document>,
    unknown_ids: Mutex<UnknownIds>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Api {
    Confluent,
    /// Its own API, asked by global id.
    Apicurio,
    /// The same, asked by content id.
    ApicurioContent,
}

/// What is kept of a schema.
struct Fetched {
    compiled: Compiled,
    encrypted_fields: Vec<String>,
}

enum Compiled {
    Avro(super::avro::AvroSchema),
    Protobuf(super::protobuf::ProtobufSchema),
    /// JSON reads without its schema.
    Json,
    /// A rule encrypts the whole payload, so there is nothing to read.
    Encrypted,
}

impl Registry {
    fn new(http: Http, subjects: Subjects) -> Self {
        let (schemas, references, unknown_ids) = (Cache::new(), Cache::new(), Mutex::default());
        Self(Arc::new(Shared { http, subjects, schemas, references, unknown_ids }))
    }

    /// Says which cluster the records are of, as [`Topic::cluster_id`](crate::Topic::cluster_id) gives
    /// it. Clusters that share a registry may each have a context, with its own schema for an id.
    ///
    /// Call this before any record is decoded, and build a registry for each cluster: only the first
    /// call counts. Without it, a topic name that the registry has for several clusters is an error.
    /// The property `subject.name.strategy.kafka.cluster.id` beats it.
    pub fn set_cluster_id(&self, id: &str) {
        self.0.subjects.cluster_id.get_or_init(|| id.to_owned());
    }

    /// Its instances, with no credentials in them.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.0.http.urls()
    }

    #[inline]
    pub(super) fn visit(
        &self,
        subject: Subject<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<SchemaId> {
        let frame = Frame::of(subject)?;
        let read = match &self.0.schema(&frame, subject.record.topic(), subject.side)?.compiled {
            Compiled::Avro(schema) => schema.read_framed(&frame, subject.meter, visitor),
            Compiled::Protobuf(schema) => schema.read_framed(&frame, subject.meter, visitor),
            Compiled::Json => visitor.json(&frame.body).map_err(Reason::from),
            Compiled::Encrypted => Err("a rule encrypts its records, and kseek has no key".into()),
        };
        read.map(|()| frame.id)
            .map_err(|why| why.within(format_args!("schema {}", frame.id)).into())
    }

    /// The names of the fields, at any depth, that the record's schema has its producers encrypt.
    /// They decode as ciphertext, so a test of them, or of what they hold, says nothing.
    ///
    /// It costs one look-up in the cache. There are none if the record's schema cannot be had, and
    /// then the record does not decode. Nor does it if its whole payload is encrypted.
    #[inline]
    pub(in crate::decode) fn encrypted_fields(&self, subject: Subject<'_, '_>) -> &[String] {
        let Ok(frame) = Frame::of(subject) else { return &[] };
        match self.0.schema(&frame, subject.record.topic(), subject.side) {
            Ok(schema) => &schema.encrypted_fields,
            Err(_) => &[],
        }
    }

    pub(super) fn identity(&self, side: Side) -> Vec<u8> {
        let urls = Vec::from_iter(self.urls()).join(",");
        format!("{urls} {}", self.0.subjects.identity(side)).into()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry")
            .field("urls", &Vec::from_iter(self.urls()))
            .finish_non_exhaustive()
    }
}

impl Shared {
    #[inline]
    fn schema(&self, frame: &Frame<'_>, topic: &str, side: Side) -> Result<&Fetched> {
        let id = frame.id;
        let api = if frame.framing == Framing::Apicurio { Api::Apicurio } else { Api::Confluent };
        // A GUID and a global id are the same everywhere.
        let has_subject = matches!((api, id), (Api::Confluent, SchemaId::Number(_)))
            && self.subjects.depend_on_topic(side);
        let (topic, side) = if has_subject { (topic, Some(side)) } else { ("", None) };
        self.schemas.get(topic, (api, id, side), || {
            let is_content_id = api == Api::Confluent && apicurio::is_own_api(&self.http);
            let api = if is_content_id { Api::ApicurioContent } else { api };
            let side = side.filter(|_| !is_content_id);
            let place = side.map(|side| self.subjects.find(&self.http, topic, side)).transpose()?;
            let contract = self.fetch(api, id, place.unwrap_or_default())?;
            self.prepare(api, &contract).map_err(|error| match error.kind() {
                ErrorKind::Registry => error,
                _ => error.into_reason().within(format_args!("schema {id}")).into(),
            })
        })
    }

    fn fetch(&self, api: Api, id: SchemaId, place: Place) -> Result<Contract> {
        lock(&self.unknown_ids).check(Instant::now())?;
        let contract = match api {
            Api::Confluent => confluent::by_id(&self.http, id, place)?,
            Api::ApicurioContent if matches!(id, SchemaId::Guid(_)) => None,
            Api::Apicurio | Api::ApicurioContent => {
                let kind = if api == Api::Apicurio { "globalIds" } else { "contentIds" };
                apicurio::document(&self.http, &format!("ids/{kind}/{id}"))?.map(|document| {
                    Contract { document, rules: Rules::default(), is_in_named_context: false }
                })
            }
        };
        contract.ok_or_else(|| {
            lock(&self.unknown_ids).add(id, Instant::now());
            Error::undecodable(format!("the registry has no schema {id}"))
        })
    }

    fn prepare(&self, api: Api, Contract { document, rules, .. }: &Contract) -> Result<Fetched> {
        let mut encrypted_fields = Vec::new();
        if rules.encrypts_payload {
            return Ok(Fetched { compiled: Compiled::Encrypted, encrypted_fields });
        }
        if rules.encrypts_fields() {
            let mut references = Vec::new();
            self.gather(api, document, &mut HashSet::new(), &mut references)?;
            let texts = references.into_iter().map(|(_, text)| text).chain([&*document.text]);
            encrypted_fields = rules.fields(&document.kind, texts);
        }
        Ok(Fetched { compiled: self.compile(api, document)?, encrypted_fields })
    }

    fn compile(&self, api: Api, document: &Document) -> Result<Compiled> {
        let references = || {
            let mut found = Vec::new();
            self.gather(api, document, &mut HashSet::new(), &mut found).map(|()| found)
        };
        match document.kind.as_str() {
            "AVRO" => {
                let texts = references()?.into_iter().map(|(_, text)| text);
                super::avro::AvroSchema::parse(&document.text, texts).map(Compiled::Avro)
            }
            "PROTOBUF" => super::protobuf::ProtobufSchema::parse(&document.text, references()?)
                .map(Compiled::Protobuf),
            "JSON" => Ok(Compiled::Json),
            other => Err(Error::undecodable(format!("its type {other:?} is not supported"))),
        }
    }

    /// Finds the name and the text of all that a schema refers to, each after its own references.
    ///
    /// As in Confluent's serializers, the walk is depth first, and the first version of a name that
    /// it meets stands for all.
    fn gather<'a>(
        &'a self,
        api: Api,
        parent: &'a Document,
        seen: &mut HashSet<&'a str>,
        found: &mut Vec<(&'a str, &'a str)>,
    ) -> Result<()> {
        for Reference { name, path, title } in &parent.references {
            if !seen.insert(name) {
                continue;
            }
            if seen.len() > MAX_REFERENCES {
                return Err(Error::undecodable(format!(
                    "it has more than {MAX_REFERENCES} references"
                )));
            }
            let document = self.references.get(path, (), || {
                let document = match api {
                    Api::Confluent => confluent::reference(&self.http, path)?,
                    Api::Apicurio | Api::ApicurioContent => apicurio::document(&self.http, path)?,
                };
                let lacking = format!("the registry has no {title}, to which it refers");
                document.ok_or(Error::undecodable(lacking))
            })?;
            self.gather(api, document, seen, found)?;
            found.push((name, &document.text));
        }
        Ok(())
    }
}

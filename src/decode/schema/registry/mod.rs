//! A Schema Registry client, which fetches and compiles each schema once and decodes records with
//! it.
//!
//! Requests block the thread that first meets a schema id.
//!
//! A Confluent registry can have several *contexts*, each with its own schema ids. A request for an
//! id selects the context by a *subject*, which depends on the topic and on the *side*: key or
//! value.

mod apicurio;
mod builder;
mod cache;
mod confluent;
mod document;
mod encryption;
mod http;
mod properties;
mod proxy_choice;
mod subjects;
mod unknown_ids;
mod url;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use self::cache::FetchCache;
use self::document::{DataContract, SchemaDocument, SchemaReference};
use self::encryption::EncryptionRules;
use self::http::RegistryHttp;
use self::subjects::{SubjectHint, SubjectResolver};
use self::unknown_ids::UnknownIds;
use super::binary_schema::BinarySchema;
use super::framing::{DecodeInput, FramedPayload, Framing, SchemaId};
use crate::decode::error::{Error, ErrorKind, Reason, Result};
use crate::decode::field::Side;
use crate::decode::visit::Visitor;
use crate::mutex::lock;

pub use self::builder::RegistryBuilder;

/// The most schemas that one schema may refer to, directly or indirectly.
const MAX_REFERENCES: usize = 1000;

/// A Confluent-compatible Schema Registry, or Apicurio's own API.
///
/// Clones share its connections and the schemas that it has fetched. It needs no async runtime, and
/// works inside one.
#[derive(Clone)]
pub struct Registry(Arc<RegistryState>);

/// The state that the clones of a [`Registry`] share.
struct RegistryState {
    http: RegistryHttp,
    subjects: SubjectResolver,
    /// The compiled schemas. An id is unique only within a context, so the cache's key includes the
    /// topic and the side whenever they can affect the context.
    schemas: FetchCache<(Api, SchemaId, Option<Side>), CachedSchema>,
    /// The referenced schemas, by their URL paths.
    references: FetchCache<(), SchemaDocument>,
    unknown_ids: Mutex<UnknownIds>,
}

/// Which API resolves a schema id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Api {
    Confluent,
    /// Apicurio's native API, by global id.
    Apicurio,
    /// Apicurio's native API, by content id.
    ApicurioContent,
}

/// A schema that is ready for decoding, with the names of the fields that its producers encrypt.
struct CachedSchema {
    compiled: CompiledSchema,
    encrypted_fields: Vec<String>,
}

enum CompiledSchema {
    Avro(super::avro::AvroSchema),
    Protobuf(super::protobuf::ProtobufSchema),
    /// A JSON Schema. JSON can be read without its schema.
    Json,
    /// A data contract rule encrypts the whole key or value, so there is nothing to read.
    Encrypted,
}

impl Registry {
    fn new(http: RegistryHttp, subjects: SubjectResolver) -> Self {
        Self(Arc::new(RegistryState {
            http,
            subjects,
            schemas: FetchCache::new(),
            references: FetchCache::new(),
            unknown_ids: Mutex::default(),
        }))
    }

    /// Says which cluster the records come from, as [`Topic::cluster_id`](crate::Topic::cluster_id)
    /// gives it. Clusters that share a registry may each have their own context (a namespace of
    /// schema ids), so the same id can mean a different schema in each.
    ///
    /// Call this before any record is decoded, and build a registry for each cluster: only the
    /// first call counts. With no cluster id, decoding fails for a topic whose name the registry
    /// associates with several subjects. The property `subject.name.strategy.kafka.cluster.id`
    /// overrides the id given here.
    pub fn set_cluster_id(&self, id: &str) {
        self.0.subjects.cluster_id.get_or_init(|| id.to_owned());
    }

    /// The URLs of the registry's instances, without credentials.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.0.http.urls()
    }

    /// Decodes a key or value into `visitor` with the schema that it names, and returns the
    /// schema's id.
    #[inline]
    pub(super) fn visit(
        &self,
        input: DecodeInput<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<SchemaId> {
        let payload = FramedPayload::of(input)?;
        let read = match &self.0.schema(&payload, input.record.topic(), input.side)?.compiled {
            CompiledSchema::Avro(schema) => schema.read_framed(&payload, input.tracker, visitor),
            CompiledSchema::Protobuf(schema) => {
                schema.read_framed(&payload, input.tracker, visitor)
            }
            CompiledSchema::Json => visitor.json(&payload.body).map_err(Reason::from),
            CompiledSchema::Encrypted => {
                Err("a rule encrypts its records, and kseek has no key".into())
            }
        };
        read.map(|()| payload.id)
            .map_err(|why| why.within(format_args!("schema {}", payload.id)).into())
    }

    /// Returns the names of the fields, at any depth, that the producers of the record's schema
    /// encrypt. Those fields decode as ciphertext, so a filter on them proves nothing.
    ///
    /// This costs one look-up in the cache. The list is empty if the schema cannot be fetched or
    /// the whole payload is encrypted; in both cases the record does not decode.
    #[inline]
    pub(in crate::decode) fn encrypted_fields(&self, input: DecodeInput<'_, '_>) -> &[String] {
        let Ok(payload) = FramedPayload::of(input) else { return &[] };
        match self.0.schema(&payload, input.record.topic(), input.side) {
            Ok(schema) => &schema.encrypted_fields,
            Err(_) => &[],
        }
    }

    /// Returns the settings that determine which schema an id means, as bytes to compare.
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

impl RegistryState {
    /// Returns the schema for a payload's id, from the cache or else from the registry.
    #[inline]
    fn schema(
        &self,
        payload: &FramedPayload<'_>,
        topic: &str,
        side: Side,
    ) -> Result<&CachedSchema> {
        let id = payload.id;
        let api = if payload.framing == Framing::Apicurio { Api::Apicurio } else { Api::Confluent };
        // A GUID or a global id means the same schema in every context, so it needs no subject.
        let has_subject = matches!((api, id), (Api::Confluent, SchemaId::Number(_)))
            && self.subjects.depends_on_topic(side);
        let (topic, side) = if has_subject { (topic, Some(side)) } else { ("", None) };
        self.schemas.get(topic, (api, id, side), || {
            // If the URL is that of Apicurio's own API, an id in Confluent's framing is a content
            // id, which needs no subject.
            let is_content_id = api == Api::Confluent && apicurio::is_native_api(&self.http);
            let api = if is_content_id { Api::ApicurioContent } else { api };
            let side = if is_content_id { None } else { side };
            let hint = side.map(|side| self.subjects.find(&self.http, topic, side)).transpose()?;
            let contract = self.fetch(api, id, hint.unwrap_or_default())?;
            self.prepare(api, &contract).map_err(|error| match error.kind() {
                // A failed request is not this schema's fault, so only other errors get its id.
                ErrorKind::Registry => error,
                _ => error.into_reason().within(format_args!("schema {id}")).into(),
            })
        })
    }

    /// Requests a schema from the registry, and records its id if the registry does not know it.
    /// Fails without a request if too many ids have been unknown lately.
    fn fetch(&self, api: Api, id: SchemaId, hint: SubjectHint) -> Result<DataContract> {
        lock(&self.unknown_ids).check(Instant::now())?;
        let contract = match api {
            Api::Confluent => confluent::by_id(&self.http, id, hint)?,
            // A content id is a number, so a GUID cannot be looked up.
            Api::ApicurioContent if matches!(id, SchemaId::Guid(_)) => None,
            Api::Apicurio | Api::ApicurioContent => {
                let kind = if api == Api::Apicurio { "globalIds" } else { "contentIds" };
                apicurio::document(&self.http, &format!("ids/{kind}/{id}"))?.map(|document| {
                    DataContract {
                        document,
                        rules: EncryptionRules::default(),
                        is_in_named_context: false,
                    }
                })
            }
        };
        contract.ok_or_else(|| {
            lock(&self.unknown_ids).add(id, Instant::now());
            Error::undecodable(format!("the registry has no schema {id}"))
        })
    }

    /// Compiles a fetched schema, and finds its encrypted fields.
    fn prepare(
        &self,
        api: Api,
        DataContract { document, rules, .. }: &DataContract,
    ) -> Result<CachedSchema> {
        let mut encrypted_fields = Vec::new();
        if rules.encrypts_payload {
            return Ok(CachedSchema { compiled: CompiledSchema::Encrypted, encrypted_fields });
        }
        if rules.encrypts_fields() {
            let mut references = Vec::new();
            self.collect_references(api, document, &mut HashSet::new(), &mut references)?;
            let texts = references.into_iter().map(|(_, text)| text).chain([&*document.text]);
            encrypted_fields = rules.fields(&document.kind, texts);
        }
        Ok(CachedSchema { compiled: self.compile(api, document)?, encrypted_fields })
    }

    fn compile(&self, api: Api, document: &SchemaDocument) -> Result<CompiledSchema> {
        let references = || {
            let mut found = Vec::new();
            self.collect_references(api, document, &mut HashSet::new(), &mut found).map(|()| found)
        };
        match document.kind.as_str() {
            "AVRO" => {
                let texts = references()?.into_iter().map(|(_, text)| text);
                super::avro::AvroSchema::parse(&document.text, texts).map(CompiledSchema::Avro)
            }
            "PROTOBUF" => super::protobuf::ProtobufSchema::parse(&document.text, references()?)
                .map(CompiledSchema::Protobuf),
            "JSON" => Ok(CompiledSchema::Json),
            other => Err(Error::undecodable(format!("its type {other:?} is not supported"))),
        }
    }

    /// Appends the name and the text of each schema that `parent` refers to, directly or
    /// indirectly, to `found`. Each comes after its own references.
    ///
    /// As in Confluent's serializers, the search is depth first. If several versions are referred
    /// to by one name, the first that is met is used.
    fn collect_references<'a>(
        &'a self,
        api: Api,
        parent: &'a SchemaDocument,
        seen: &mut HashSet<&'a str>,
        found: &mut Vec<(&'a str, &'a str)>,
    ) -> Result<()> {
        for SchemaReference { name, path, description } in &parent.references {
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
                let not_found = format!("the registry has no {description}, to which it refers");
                document.ok_or(Error::undecodable(not_found))
            })?;
            self.collect_references(api, document, seen, found)?;
            found.push((name, &document.text));
        }
        Ok(())
    }
}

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
mod recorder;
mod saved;
mod subjects;
mod unknown_ids;
mod url;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use self::cache::FetchCache;
use self::document::{Api, DataContract, ResolvedSchema, SchemaDocument, SchemaReference};
use self::encryption::EncryptionRules;
use self::http::RegistryHttp;
use self::saved::SavedSchemas;
use self::subjects::{SubjectHint, SubjectResolver};
use self::unknown_ids::UnknownIds;
use super::binary_schema::BinarySchema;
use super::framing::{DecodeInput, FramedPayload, SchemaId};
use super::registered::RegisteredSchema;
use crate::decode::error::{Error, ErrorKind, Reason, Result};
use crate::decode::field::Side;
use crate::decode::visit::Visitor;
use crate::mutex::lock;

pub use self::builder::RegistryBuilder;
pub(in crate::decode) use self::recorder::SchemaRecorder;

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
    /// The schemas of saved copies, which are used before the registry is asked.
    saved: SavedSchemas,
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
    fn new(http: RegistryHttp, subjects: SubjectResolver, saved: SavedSchemas) -> Self {
        Self(Arc::new(RegistryState {
            http,
            subjects,
            schemas: FetchCache::new(),
            references: FetchCache::new(),
            unknown_ids: Mutex::default(),
            saved,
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

    /// A call of [`set_cluster_id`](Self::set_cluster_id) for later, which does not keep the
    /// connections and the schemas alive meanwhile.
    pub(crate) fn cluster_id_setter(&self) -> impl FnOnce(&str) + Send + use<> {
        let state = Arc::downgrade(&self.0);
        move |id| {
            if let Some(state) = state.upgrade() {
                Self(state).set_cluster_id(id);
            }
        }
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

    /// Gives `recorder` the schema that a key or value names, if it names one that is known.
    #[inline]
    pub(in crate::decode) fn record_schema(
        &self,
        input: DecodeInput<'_, '_>,
        recorder: &SchemaRecorder,
    ) -> Result<()> {
        let Ok(FramedPayload { framing, id, .. }) = FramedPayload::of(input) else { return Ok(()) };
        let api = Api::of(framing);
        recorder.add(input.side, api, id, |topic| self.0.resolve(api, id, topic, input.side))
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

    /// Describes the schema that a key or value names. This may send a request, whose failure only
    /// leaves the versions out: many users may read a schema by its id, but not list its subjects.
    pub(in crate::decode) fn registered(
        &self,
        input: DecodeInput<'_, '_>,
    ) -> Option<RegisteredSchema> {
        let (state, topic) = (&self.0, input.record.topic());
        let payload = FramedPayload::of(input).ok()?;
        let language = match state.schema(&payload, topic, input.side).ok()?.compiled {
            CompiledSchema::Avro(_) => "avro",
            CompiledSchema::Protobuf(_) => "protobuf",
            CompiledSchema::Json => "json",
            CompiledSchema::Encrypted => return None,
        };
        let mut versions = Vec::new();
        if let (Api::Confluent, SchemaId::Number(id)) = (Api::of(payload.framing), payload.id)
            && self.urls().next().is_some()
            && !apicurio::is_native_api(&state.http)
            && let Ok(hint) = state.subjects.find(&state.http, topic, input.side)
        {
            versions = confluent::versions(&state.http, id, hint).unwrap_or_default();
        }
        Some(RegisteredSchema { language: language.into(), versions })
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
        let (api, id) = (Api::of(payload.framing), payload.id);
        let is_by_topic = self.needs_subject(api, id, side) || !self.saved.is_empty();
        let (cached_topic, cached_side) =
            if is_by_topic { (topic, Some(side)) } else { ("", None) };
        self.schemas.get(cached_topic, (api, id, cached_side), || {
            let resolved = self.resolve(api, id, topic, side)?;
            let compiled = compile(&resolved).map_err(|error| in_schema(error, id))?;
            Ok(CachedSchema { compiled, encrypted_fields: resolved.encrypted_fields })
        })
    }

    /// A GUID or a global id means the same schema in every context, so it needs no subject.
    #[inline]
    fn needs_subject(&self, api: Api, id: SchemaId, side: Side) -> bool {
        matches!((api, id), (Api::Confluent, SchemaId::Number(_)))
            && self.subjects.depends_on_topic(side)
    }

    /// Returns a schema with all that it refers to, from a saved copy or else from the registry.
    fn resolve(&self, api: Api, id: SchemaId, topic: &str, side: Side) -> Result<ResolvedSchema> {
        if let Some(saved) = self.saved.get(topic, side, api, id) {
            return Ok(saved.clone());
        }
        if self.http.urls().next().is_none() {
            let mut unknown_ids = lock(&self.unknown_ids);
            unknown_ids.check(Instant::now())?;
            unknown_ids.add(id, Instant::now());
            return Err(Error::undecodable(format!("schema {id} was not saved with this copy")));
        }
        // If the URL is that of Apicurio's own API, an id in Confluent's framing is a content id,
        // which needs no subject.
        let is_content_id = api == Api::Confluent && apicurio::is_native_api(&self.http);
        let api = if is_content_id { Api::ApicurioContent } else { api };
        let hint = match self.needs_subject(api, id, side) {
            true => self.subjects.find(&self.http, topic, side)?,
            false => SubjectHint::default(),
        };
        self.add_references(api, self.fetch(api, id, hint)?).map_err(|error| in_schema(error, id))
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

    /// Fetches the references of a schema, where they matter, and finds its encrypted fields.
    fn add_references(&self, api: Api, contract: DataContract) -> Result<ResolvedSchema> {
        let DataContract { document, rules, .. } = &contract;
        let mut references = Vec::new();
        let mut encrypted_fields = Vec::new();
        let is_binary = matches!(&*document.kind, "AVRO" | "PROTOBUF");
        if !rules.encrypts_payload && (is_binary || rules.encrypts_fields()) {
            self.collect_references(api, document, &mut HashSet::new(), &mut references)?;
        }
        if !rules.encrypts_payload && rules.encrypts_fields() {
            let texts = references.iter().map(|&(_, text)| text).chain([&*document.text]);
            encrypted_fields = rules.fields(&document.kind, texts);
        }
        Ok(ResolvedSchema {
            kind: document.kind.clone(),
            text: document.text.clone(),
            references: references.iter().map(|&(name, text)| (name.into(), text.into())).collect(),
            is_encrypted: rules.encrypts_payload,
            encrypted_fields,
        })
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

fn compile(schema: &ResolvedSchema) -> Result<CompiledSchema> {
    let references = schema.references.iter().map(|(name, text)| (&**name, &**text));
    match schema.kind.as_str() {
        _ if schema.is_encrypted => Ok(CompiledSchema::Encrypted),
        "AVRO" => super::avro::AvroSchema::parse(&schema.text, references.map(|(_, text)| text))
            .map(CompiledSchema::Avro),
        "PROTOBUF" => {
            super::protobuf::ProtobufSchema::parse(&schema.text, Vec::from_iter(references))
                .map(CompiledSchema::Protobuf)
        }
        "JSON" => Ok(CompiledSchema::Json),
        other => Err(Error::undecodable(format!("its type {other:?} is not supported"))),
    }
}

/// Adds a schema's id to an error, unless a request failed, which is not that schema's fault.
fn in_schema(error: Error, id: SchemaId) -> Error {
    match error.kind() {
        ErrorKind::Registry => error,
        _ => error.into_reason().within(format_args!("schema {id}")).into(),
    }
}

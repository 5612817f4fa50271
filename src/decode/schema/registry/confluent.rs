//! Fetches schemas through Confluent's REST API, which most other registries also offer.
//!
//! A *context* is a namespace of subjects and schema ids within one registry. A subject in a
//! context is written `:.context:subject`, and `:.:` is the default context.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::document::{DataContract, SchemaDocument, SchemaReference, escape};
use super::encryption::EncryptionRules;
use super::http::RegistryHttp;
use super::subjects::SubjectHint;
use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::schema::framing::SchemaId;

const SUBJECTS: &str = "subjects/";

/// Fetches the schema with this id, or returns `None` if the registry has none. The subject tells
/// the registry in which context to look.
pub(super) fn by_id(
    http: &RegistryHttp,
    id: SchemaId,
    SubjectHint { subject, is_guess }: SubjectHint,
) -> Result<Option<DataContract>> {
    let path = match id {
        SchemaId::Number(_) => format!("schemas/ids/{id}"),
        SchemaId::Guid(_) => format!("schemas/guids/{id}"),
    };
    let get = |path: &str| http.get(path, contract);
    // Confluent's registry seeks the subject in every context, and then the id alone in the default
    // context. Other registries need a second request without the subject, as when a record was
    // copied from another topic.
    let in_subject = subject.map(|subject| get(&format!("{path}?subject={}", escape(&subject))));
    match in_subject.transpose()?.flatten() {
        // The subject was a guess, and led to a named context. That may be another cluster's
        // context, where the id means another schema.
        Some(found) if is_guess && found.is_in_named_context => {
            let reason = "the schema registry has contexts, and does not permit reading which is \
                          this topic's (HTTP 403 for /associations); end its URL with /contexts/.NAME";
            Err(Error::new(ErrorKind::Registry, reason))
        }
        Some(found) => Ok(Some(found)),
        None => get(&path),
    }
}

/// Lists the subjects that have the schema with this id, each with its version there. The list is
/// empty if the registry refuses to say.
pub(super) fn versions(
    http: &RegistryHttp,
    id: i64,
    hint: SubjectHint,
) -> Result<Vec<(String, i64)>> {
    let query = hint.subject.map(|subject| format!("?subject={}", escape(&subject)));
    http.ask(&format!("schemas/ids/{id}/versions{}", query.unwrap_or_default()), |reply| {
        let list: Vec<Value> = serde_json::from_slice(&reply.body).unwrap_or_default();
        let version = |it: &Value| Some((it["subject"].as_str()?.into(), it["version"].as_i64()?));
        let mut versions = Vec::from_iter(list.iter().filter_map(version));
        versions.sort();
        Some(versions)
    })
}

/// Fetches a referenced schema by its `SchemaReference::path`, or returns `None` if it does not exist.
pub(super) fn reference(http: &RegistryHttp, path: &str) -> Result<Option<SchemaDocument>> {
    let subject = percent_decode_str(&path[SUBJECTS.len()..]).decode_utf8_lossy();
    http.get(path, |body| document(&serde_json::from_slice(body).ok()?, context_of(&subject)))
}

/// Parses the reply to a request by id. Returns `None` if the reply is malformed.
fn contract(body: &[u8]) -> Option<DataContract> {
    let json: Value = serde_json::from_slice(body).ok()?;
    let context = json["subject"].as_str().and_then(context_of);
    Some(DataContract {
        document: document(&json, None)?,
        rules: EncryptionRules::read(&json),
        is_in_named_context: context.is_some_and(|context| context != ":.:"),
    })
}

/// Parses the schema in a reply. A reference that names no context is in the same context as the
/// schema. That is the context of the reply's subject, or else `asked_context`, the one in the
/// request.
fn document(json: &Value, asked_context: Option<&str>) -> Option<SchemaDocument> {
    let context = json["subject"].as_str().and_then(context_of).or(asked_context);
    let references = json["references"].as_array().into_iter().flatten().map(|reference| {
        let subject = reference["subject"].as_str()?;
        let version = reference["version"].as_i64()?;
        let context = if context_of(subject).is_some() { "" } else { context.unwrap_or_default() };
        let subject = format!("{context}{subject}");
        Some(SchemaReference {
            name: reference["name"].as_str()?.to_owned(),
            // `deleted=true` also finds a soft-deleted schema, which old records may still need.
            path: format!("{SUBJECTS}{}/versions/{version}?deleted=true", escape(&subject)),
            description: format!("version {version} of {subject:?}"),
        })
    });
    Some(SchemaDocument {
        // The registry leaves out the type for Avro.
        kind: json["schemaType"].as_str().unwrap_or("AVRO").to_owned(),
        text: json["schema"].as_str()?.to_owned(),
        references: references.collect::<Option<_>>()?,
    })
}

/// Returns the `:.context:` prefix of a subject, if it has one.
fn context_of(subject: &str) -> Option<&str> {
    let name_length = subject.strip_prefix(":.")?.find(':')?;
    Some(&subject[..name_length + ":.:".len()])
}

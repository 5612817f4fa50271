//! Confluent's API, which most registries also offer.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::document::{Contract, Document, Reference, escape};
use super::encryption::Rules;
use super::http::Http;
use super::subjects::Place;
use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::schema::frame::SchemaId;

const SUBJECTS: &str = "subjects/";

pub(super) fn by_id(
    http: &Http,
    id: SchemaId,
    Place { subject, is_guess }: Place,
) -> Result<Option<Contract>> {
    let path = match id {
        SchemaId::Number(_) => format!("schemas/ids/{id}"),
        SchemaId::Guid(_) => format!("schemas/guids/{id}"),
    };
    let get = |path: &str| http.get(path, contract);
    // Confluent's registry seeks the subject in every context, and then the id alone in the
    // default one. Others need to be asked for that, as when a record was copied from elsewhere.
    let in_subject = subject.map(|subject| get(&format!("{path}?subject={}", escape(&subject))));
    match in_subject.transpose()?.flatten() {
        Some(found) if is_guess && found.is_in_named_context => {
            let reason = "the schema registry has contexts, and does not permit reading which is \
                          this topic's (HTTP 403 for /associations); end its URL with /contexts/.NAME";
            Err(Error::new(ErrorKind::Registry, reason))
        }
        Some(found) => Ok(Some(found)),
        None => get(&path),
    }
}

pub(super) fn reference(http: &Http, path: &str) -> Result<Option<Document>> {
    let subject = percent_decode_str(&path[SUBJECTS.len()..]).decode_utf8_lossy();
    http.get(path, |body| document(&serde_json::from_slice(body).ok()?, context_of(&subject)))
}

fn contract(body: &[u8]) -> Option<Contract> {
    let json: Value = serde_json::from_slice(body).ok()?;
    let context = json["subject"].as_str().and_then(context_of);
    Some(Contract {
        document: document(&json, None)?,
        rules: Rules::read(&json),
        is_in_named_context: context.is_some_and(|context| context != ":.:"),
    })
}

/// Its references are in its own context, unless they say.
fn document(json: &Value, asked_context: Option<&str>) -> Option<Document> {
    let context = json["subject"].as_str().and_then(context_of).or(asked_context);
    let references = json["references"].as_array().into_iter().flatten().map(|reference| {
        let (subject, version) = (reference["subject"].as_str()?, reference["version"].as_i64()?);
        let context = context.filter(|_| context_of(subject).is_none()).unwrap_or_default();
        let subject = format!("{context}{subject}");
        Some(Reference {
            name: reference["name"].as_str()?.to_owned(),
            // Old records outlive a soft deletion of their schemas.
            path: format!("{SUBJECTS}{}/versions/{version}?deleted=true", escape(&subject)),
            title: format!("version {version} of {subject:?}"),
        })
    });
    Some(Document {
        kind: json["schemaType"].as_str().unwrap_or("AVRO").to_owned(),
        text: json["schema"].as_str()?.to_owned(),
        references: references.collect::<Option<_>>()?,
    })
}

/// The `:.context:` with which a subject begins.
fn context_of(subject: &str) -> Option<&str> {
    let name = subject.strip_prefix(":.")?.find(':')?;
    Some(&subject[..name + ":.:".len()])
}

//! Apicurio's own API, versions 2 and 3. Its Confluent one knows no global ids.

use serde_json::Value;

use super::document::{Document, Reference, escape};
use super::http::Http;
use crate::decode::error::Result;

/// No Avro schema has one of these at its top.
const JSON_SCHEMA_WORDS: [&str; 7] =
    ["$schema", "$id", "$ref", "properties", "oneOf", "anyOf", "allOf"];

pub(super) fn is_own_api(http: &Http) -> bool {
    http.urls().any(|url| url.ends_with("/apis/registry/v2") || url.ends_with("/apis/registry/v3"))
}

/// `path` is of a global id, a content id, or of an artifact's version.
pub(super) fn document(http: &Http, path: &str) -> Result<Option<Document>> {
    let has_content_below =
        path.starts_with("groups/") && http.urls().any(|it| it.ends_with("/v3"));
    let content = format!("{path}{}", if has_content_below { "/content" } else { "" });
    let text = |body: &[u8]| str::from_utf8(body).ok().filter(|it| !is_page(it)).map(String::from);
    let Some(text) = http.get(&content, text)? else { return Ok(None) };
    // Early versions have no references, and no path for them.
    let references = http.get(&format!("{path}/references"), references)?.unwrap_or_default();
    Ok(Some(Document { kind: kind(&text).into(), text, references }))
}

fn is_page(text: &str) -> bool {
    text.trim_start().starts_with('<')
}

/// Version 2 does not say what a schema is.
fn kind(text: &str) -> &'static str {
    let Ok(json) = serde_json::from_str::<Value>(text) else { return "PROTOBUF" };
    let has_words = JSON_SCHEMA_WORDS.iter().any(|word| json.get(word).is_some());
    if has_words || json["type"] == "object" { "JSON" } else { "AVRO" }
}

fn references(body: &[u8]) -> Option<Vec<Reference>> {
    let reference = |json: &Value| {
        let group = escape(json["groupId"].as_str().unwrap_or("default"));
        let (artifact, version) = (json["artifactId"].as_str()?, json["version"].as_str()?);
        Some(Reference {
            name: json["name"].as_str()?.to_owned(),
            path: format!(
                "groups/{group}/artifacts/{}/versions/{}",
                escape(artifact),
                escape(version)
            ),
            title: format!("version {version:?} of {artifact:?}"),
        })
    };
    serde_json::from_slice::<Vec<Value>>(body).ok()?.iter().map(reference).collect()
}

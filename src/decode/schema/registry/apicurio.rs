//! Fetches schemas through Apicurio Registry's native API, versions 2 and 3. Its
//! Confluent-compatible API cannot look up a global id.
//!
//! Apicurio calls a schema an *artifact*. A *global id* identifies one version of an artifact, and
//! a *content id* identifies a schema's text.

use serde_json::Value;

use super::document::{SchemaDocument, SchemaReference, escape};
use super::http::RegistryHttp;
use crate::decode::error::Result;

/// Keywords that mark a JSON Schema. No Avro schema has one of them at its top level.
const JSON_SCHEMA_KEYWORDS: [&str; 7] =
    ["$schema", "$id", "$ref", "properties", "oneOf", "anyOf", "allOf"];

/// Whether the registry's URL points at Apicurio's native API.
pub(super) fn is_native_api(http: &RegistryHttp) -> bool {
    http.urls().any(|url| url.ends_with("/apis/registry/v2") || url.ends_with("/apis/registry/v3"))
}

/// Fetches a schema and the list of its references, or returns `None` if the registry has no such
/// schema. `path` addresses a global id, a content id, or a version of an artifact.
pub(super) fn document(http: &RegistryHttp, path: &str) -> Result<Option<SchemaDocument>> {
    // In version 3 of the API, the text of an artifact's version is at `/content` below its path.
    let has_content_below =
        path.starts_with("groups/") && http.urls().any(|it| it.ends_with("/v3"));
    let content = format!("{path}{}", if has_content_below { "/content" } else { "" });
    let text =
        |body: &[u8]| str::from_utf8(body).ok().filter(|it| !is_web_page(it)).map(String::from);
    let Some(text) = http.get(&content, text)? else { return Ok(None) };
    // Early releases of Apicurio have no references, and answer this request with 404.
    let references = http.get(&format!("{path}/references"), references)?.unwrap_or_default();
    Ok(Some(SchemaDocument { kind: kind(&text).into(), text, references }))
}

/// Whether a reply is a web page, and so no schema.
fn is_web_page(text: &str) -> bool {
    text.trim_start().starts_with('<')
}

/// Infers a schema's type from its text, since version 2 of the API does not give it.
fn kind(text: &str) -> &'static str {
    let Ok(json) = serde_json::from_str::<Value>(text) else { return "PROTOBUF" };
    let has_keywords = JSON_SCHEMA_KEYWORDS.iter().any(|word| json.get(word).is_some());
    if has_keywords || json["type"] == "object" { "JSON" } else { "AVRO" }
}

/// Parses a list of references. Returns `None` if the reply is malformed.
fn references(body: &[u8]) -> Option<Vec<SchemaReference>> {
    let reference = |json: &Value| {
        let group = escape(json["groupId"].as_str().unwrap_or("default"));
        let artifact = json["artifactId"].as_str()?;
        let version = json["version"].as_str()?;
        Some(SchemaReference {
            name: json["name"].as_str()?.to_owned(),
            path: format!(
                "groups/{group}/artifacts/{}/versions/{}",
                escape(artifact),
                escape(version)
            ),
            description: format!("version {version:?} of {artifact:?}"),
        })
    };
    serde_json::from_slice::<Vec<Value>>(body).ok()?.iter().map(reference).collect()
}

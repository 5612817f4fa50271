//! The file in which a saved copy keeps the schemas that its records name. `docs/formats.md`
//! describes it. It holds no URL and no login.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::document::{Api, ResolvedSchema};
use crate::decode::error::Reason;
use crate::decode::field::Side;
use crate::decode::schema::framing::SchemaId;

const VERSION: u64 = 1;

/// The schemas of any number of topics.
#[derive(Default)]
pub(super) struct SavedSchemas(HashMap<String, TopicSchemas>);

type TopicSchemas = HashMap<(Side, Api, SchemaId), ResolvedSchema>;

impl SavedSchemas {
    /// Adds the schemas in a file.
    pub(super) fn load(&mut self, path: &Path) -> Result<(), Reason> {
        let failure =
            |cause: &str| format!("cannot read the schemas in {}: {cause}", path.display());
        let text = fs::read(path).map_err(|cause| failure(&cause.to_string()))?;
        let file: Value =
            serde_json::from_slice(&text).map_err(|cause| failure(&cause.to_string()))?;
        if file["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(failure("they need a newer kseek").into());
        }
        let (topic, schemas) = parse_file(&file).ok_or_else(|| failure("the file is malformed"))?;
        self.0.entry(topic.into()).or_default().extend(schemas);
        Ok(())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn count(&self) -> usize {
        self.0.values().map(HashMap::len).sum()
    }

    pub(super) fn get(
        &self,
        topic: &str,
        side: Side,
        api: Api,
        id: SchemaId,
    ) -> Option<&ResolvedSchema> {
        self.0.get(topic)?.get(&(side, api, id))
    }

    pub(super) fn insert(
        &mut self,
        topic: &str,
        key: (Side, Api, SchemaId),
        schema: ResolvedSchema,
    ) {
        self.0.entry(topic.into()).or_default().insert(key, schema);
    }

    /// The contents of one topic's file.
    pub(super) fn to_text(&self, topic: &str) -> String {
        let mut schemas = Vec::from_iter(self.0.get(topic).into_iter().flatten().map(to_json));
        schemas.sort_by_cached_key(Value::to_string);
        format!("{:#}\n", json!({"version": VERSION, "topic": topic, "schemas": schemas}))
    }
}

fn to_json((&(side, api, id), schema): (&(Side, Api, SchemaId), &ResolvedSchema)) -> Value {
    let references = schema.references.iter();
    json!({
        "side": side.to_string(),
        "framing": if api == Api::Apicurio { "apicurio" } else { "registry" },
        "id": id.to_string(),
        "type": schema.kind,
        "schema": schema.text,
        "references": Vec::from_iter(references.map(|(name, text)| json!({"name": name, "schema": text}))),
        "encrypted": schema.is_encrypted,
        "encrypted_fields": schema.encrypted_fields,
    })
}

fn parse_file(file: &Value) -> Option<(&str, TopicSchemas)> {
    let schemas = file["schemas"].as_array().filter(|_| file["version"] == VERSION)?;
    Some((file["topic"].as_str()?, schemas.iter().map(parse_schema).collect::<Option<_>>()?))
}

fn parse_schema(entry: &Value) -> Option<((Side, Api, SchemaId), ResolvedSchema)> {
    let text = |value: &Value| value.as_str().map(String::from);
    let side = [Side::Key, Side::Value].into_iter().find(|it| entry["side"] == it.to_string())?;
    let api = match entry["framing"].as_str()? {
        "apicurio" => Api::Apicurio,
        "registry" => Api::Confluent,
        _ => return None,
    };
    let references = entry["references"].as_array()?.iter();
    let schema = ResolvedSchema {
        kind: text(&entry["type"])?,
        text: text(&entry["schema"])?,
        references: references
            .map(|it| text(&it["name"]).zip(text(&it["schema"])))
            .collect::<Option<_>>()?,
        is_encrypted: entry["encrypted"].as_bool()?,
        encrypted_fields: entry["encrypted_fields"]
            .as_array()?
            .iter()
            .map(text)
            .collect::<Option<_>>()?,
    };
    Some(((side, api, entry["id"].as_str()?.parse().ok()?), schema))
}

//! Finds out which fields a schema's producers encrypt, from Confluent's data contract rules.
//!
//! An `ENCRYPT` rule lists tags, and a field gets tags in the schema's text or in its metadata.
//! kseek has no decryption keys, so a filter on such a field sees ciphertext and its answer is
//! uncertain.
//!
//! A field is identified by its own name, without the name of the record type that holds it. An
//! unencrypted field may therefore be taken for an encrypted field of the same name, which can make
//! an answer uncertain but never wrong.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::decode::schema::protobuf;

/// The encryption rules that come with a schema in Confluent's API.
#[derive(Default)]
pub(super) struct EncryptionRules {
    /// Whether a rule encrypts the whole key or value.
    pub(super) encrypts_payload: bool,
    /// Whether there is an `ENCRYPT` rule with no tags, which applies to every field.
    encrypts_every_field: bool,
    /// The tags that mark a field as encrypted.
    tags: BTreeSet<String>,
    /// The schema's metadata assigns tags to patterns of field paths. These are the patterns that
    /// have one of `tags`.
    paths: Vec<String>,
}

impl EncryptionRules {
    /// Reads the enabled rules from the registry's reply for a schema.
    pub(super) fn read(reply: &Value) -> Self {
        let mut rules = Self::default();
        let phases = ["domainRules", "encodingRules"].map(|phase| &reply["ruleSet"][phase]);
        for rule in phases.into_iter().filter_map(Value::as_array).flatten() {
            if rule["disabled"] == true {
                continue;
            }
            match rule["type"].as_str() {
                Some("ENCRYPT_PAYLOAD") => rules.encrypts_payload = true,
                Some("ENCRYPT") => {
                    rules.encrypts_every_field |= strings(&rule["tags"]).next().is_none();
                    rules.tags.extend(strings(&rule["tags"]).map(String::from));
                }
                _ => {}
            }
        }
        for (path, tags) in reply["metadata"]["tags"].as_object().into_iter().flatten() {
            if strings(tags).any(|tag| rules.tags.contains(tag)) {
                rules.paths.push(path.clone());
            }
        }
        rules
    }

    pub(super) fn encrypts_fields(&self) -> bool {
        self.encrypts_every_field || !self.tags.is_empty()
    }

    /// Returns the sorted names of the encrypted fields in `texts`, which are a schema and its
    /// references. `kind` is the schema's type, such as `AVRO`.
    pub(super) fn fields<'a>(
        &self,
        kind: &str,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Vec<String> {
        let mut names = BTreeSet::new();
        for text in texts {
            match kind {
                "PROTOBUF" => self.find_in_protobuf(text, &mut names),
                _ => self.find_in_json(&serde_json::from_str(text).unwrap_or_default(), &mut names),
            }
        }
        names.into_iter().collect()
    }

    /// Adds the encrypted fields of an Avro schema (under `fields`) or a JSON Schema (under
    /// `properties`) to `names`. The JSON parser's limit on nesting bounds the recursion.
    fn find_in_json(&self, schema: &Value, names: &mut BTreeSet<String>) {
        let avro = schema["fields"].as_array().into_iter().flatten();
        let avro = avro.filter_map(|field| Some((field["name"].as_str()?, field)));
        let json = schema["properties"].as_object().into_iter().flatten();
        for (name, field) in avro.chain(json.map(|(name, field)| (name.as_str(), field))) {
            if self.applies_to(name, strings(&field["confluent:tags"])) {
                names.insert(name.to_owned());
            }
        }
        let items = schema.as_array().into_iter().flatten();
        for part in items.chain(schema.as_object().into_iter().flat_map(|it| it.values())) {
            self.find_in_json(part, names);
        }
    }

    /// Adds the encrypted fields of a `.proto` file to `names`.
    fn find_in_protobuf(&self, text: &str, names: &mut BTreeSet<String>) {
        for (name, meta) in protobuf::field_metas(text) {
            // Splitting at quotes gives every string in the option, and so every tag.
            if self.applies_to(name, meta.split(['"', '\''])) {
                names.insert(name.to_owned());
            }
        }
    }

    /// Whether the field with this name and these inline tags is encrypted.
    fn applies_to<'a>(&self, name: &str, mut tags: impl Iterator<Item = &'a str>) -> bool {
        self.encrypts_every_field
            || tags.any(|tag| self.tags.contains(tag))
            || self.paths.iter().any(|path| may_end_in(path, name))
    }
}

/// Whether the pattern `path` could match a field called `name`. Dots separate the names in a path.
/// `?` and `*` match within one name, and `**` matches across names. Only the text before the first
/// wildcard and after the last, in the pattern's last name, is compared. So this errs towards true.
fn may_end_in(path: &str, name: &str) -> bool {
    const WILDCARDS: [char; 2] = ['*', '?'];
    let last = path.rsplit('.').next().unwrap_or(path);
    let Some((start, _)) = last.split_once(WILDCARDS) else {
        return name.rsplit('.').next() == Some(last);
    };
    let end = last.rsplit(WILDCARDS).next().unwrap_or_default();
    (last.contains("**") || name.starts_with(start)) && name.ends_with(end)
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rules(rule: Value, paths: Value) -> EncryptionRules {
        EncryptionRules::read(
            &json!({ "ruleSet": { "domainRules": [rule] }, "metadata": { "tags": paths } }),
        )
    }

    fn pii(paths: Value) -> EncryptionRules {
        rules(json!({ "type": "ENCRYPT", "tags": ["PII"] }), paths)
    }

    const AVRO: &str = r#"{"type":"record","name":"R","fields":[
        {"name":"id","type":"string","confluent:tags":["PUBLIC"]},
        {"name":"owner","type":["null",{"type":"record","name":"P","fields":[
            {"name":"ssn","type":"string","confluent:tags":["OTHER","PII"]},
            {"name":"card_number","type":"string"}]}]}]}"#;

    #[test]
    fn tags_are_found_in_avro_and_json_schema_and_their_references() {
        assert_eq!(pii(json!({})).fields("AVRO", [AVRO]), ["ssn"]);
        let main =
            r#"{"properties":{"id":{},"mail":{"confluent:tags":["PII"]},"to":{"$ref":"a"}}}"#;
        let address = r#"{"allOf":[{"properties":{"street":{"confluent:tags":["PII"]}}}]}"#;
        assert_eq!(pii(json!({})).fields("JSON", [main, address]), ["mail", "street"]);
    }

    #[cfg(feature = "protobuf")]
    #[test]
    fn tags_are_found_in_protobuf_options() {
        let text = r#"syntax = "proto3"; message M {
            string id = 1 [json_name = "PII"];
            // string old = 9 [(confluent.field_meta).tags = "PII"];
            string ssn = 2 [(confluent.field_meta).tags = "PII"];
            string plain = 3;
            repeated string mail = 4 [deprecated = true, (.confluent.field_meta) = {
                doc: "it's ]; odd", tags: [ "A", "PII" ]
            }];
            string other = 5 [(confluent.field_meta) = { tags: ["PUBLIC"] }];
        }"#;
        assert_eq!(pii(json!({})).fields("PROTOBUF", [text]), ["mail", "ssn"]);
    }

    #[test]
    fn metadata_tags_fields_by_their_paths() {
        for (path, expected) in [
            ("P.card_number", &["card_number", "ssn"][..]),
            ("**.card_*", &["card_number", "ssn"]),
            ("R**d", &["id", "ssn"]),
            ("**.number", &["ssn"]),
        ] {
            let paths = json!({ path: ["PII"], "**.owner": ["PUBLIC"] });
            assert_eq!(pii(paths).fields("AVRO", [AVRO]), expected, "{path}");
        }
    }

    #[test]
    fn only_rules_that_encrypt_count() {
        for rule in [
            json!({ "type": "CEL_FIELD", "tags": ["PII"] }),
            json!({ "type": "ENCRYPT", "tags": ["PII"], "disabled": true }),
        ] {
            assert!(!rules(rule, json!({})).encrypts_fields());
        }
        let untagged = rules(json!({ "type": "ENCRYPT" }), json!({}));
        assert_eq!(untagged.fields("AVRO", [AVRO]), ["card_number", "id", "owner", "ssn"]);
        let payload = json!({ "ruleSet": { "encodingRules": [{ "type": "ENCRYPT_PAYLOAD" }] } });
        assert!(EncryptionRules::read(&payload).encrypts_payload);
    }
}

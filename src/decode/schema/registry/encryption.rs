//! What a schema's data contract has its producers encrypt.
//!
//! Fields are known by their own names, without their records'. That can take a plain field for an
//! encrypted one of the same name, which costs only certainty.

use std::collections::BTreeSet;

use serde_json::Value;

/// The rules that come with a schema in Confluent's API.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) encrypts_payload: bool,
    /// A rule with no tags applies to every field.
    encrypts_every_field: bool,
    tags: BTreeSet<String>,
    /// The patterns of the fields to which the schema's metadata gives one of those tags.
    paths: Vec<String>,
}

impl Rules {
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

    /// The encrypted fields of a schema of this kind and of its references, sorted.
    pub(super) fn fields<'a>(
        &self,
        kind: &str,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Vec<String> {
        let mut names = BTreeSet::new();
        for text in texts {
            match kind {
                #[cfg(feature = "protobuf")]
                "PROTOBUF" => self.find_in_protobuf(text, &mut names),
                _ => self.find_in_json(&serde_json::from_str(text).unwrap_or_default(), &mut names),
            }
        }
        names.into_iter().collect()
    }

    /// Avro lists a record's `fields`, and JSON Schema an object's `properties`. The JSON parser's
    /// limit on nesting bounds the recursion.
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

    /// Options are dropped before a schema is compiled, so the tags are sought in its text.
    #[cfg(feature = "protobuf")]
    fn find_in_protobuf(&self, text: &str, names: &mut BTreeSet<String>) {
        use std::sync::LazyLock;

        use regex::Regex;

        const STRING: &str = r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#;
        const COMMENT: &str = r"//[^\n]*|/\*.*?\*/";
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            let options = format!(r"\[(?:{COMMENT}|{STRING}|.)*?\]");
            let field = format!(r"(?<name>\w+)\s*=\s*\d\w*\s*(?<options>{options})?\s*;");
            Regex::new(&format!("(?s){COMMENT}|{STRING}|{field}")).expect("valid")
        });

        for field in FIELD.captures_iter(text) {
            let Some(name) = field.name("name") else { continue };
            let options = field.name("options").map_or("", |it| it.as_str());
            let meta = options.split_once("field_meta").map_or("", |(_, meta)| meta);
            if self.applies_to(name.as_str(), meta.split(['"', '\''])) {
                names.insert(name.as_str().to_owned());
            }
        }
    }

    fn applies_to<'a>(&self, name: &str, mut tags: impl Iterator<Item = &'a str>) -> bool {
        self.encrypts_every_field
            || tags.any(|tag| self.tags.contains(tag))
            || self.paths.iter().any(|path| may_end_in(path, name))
    }
}

/// In a path, dots part the names. `?` and `*` stay within a name, and `**` crosses them.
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

    fn rules(rule: Value, paths: Value) -> Rules {
        Rules::read(&json!({ "ruleSet": { "domainRules": [rule] }, "metadata": { "tags": paths } }))
    }

    fn pii(paths: Value) -> Rules {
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
        assert!(Rules::read(&payload).encrypts_payload);
    }
}

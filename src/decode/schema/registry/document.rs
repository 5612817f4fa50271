//! Schemas as a registry sends them, before they are compiled.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use super::encryption::EncryptionRules;
use crate::decode::schema::framing::Framing;

const UNSAFE_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Which API resolves a schema id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Api {
    Confluent,
    /// Apicurio's native API, by global id.
    Apicurio,
    /// Apicurio's native API, by content id.
    ApicurioContent,
}

impl Api {
    /// The API for the ids of a framing, before the registry's URL is taken into account.
    #[inline]
    pub(super) fn of(framing: Framing) -> Self {
        if framing == Framing::Apicurio { Self::Apicurio } else { Self::Confluent }
    }
}

/// A schema with all that is needed to compile it.
#[derive(Clone)]
pub(super) struct ResolvedSchema {
    pub(super) kind: String,
    pub(super) text: String,
    /// The name and the text of each schema that it refers to. Each comes after its own references.
    pub(super) references: Vec<(String, String)>,
    /// Whether a rule encrypts the whole key or value.
    pub(super) is_encrypted: bool,
    pub(super) encrypted_fields: Vec<String>,
}

/// A schema with the rules that apply to its records. Confluent calls this a data contract.
pub(super) struct DataContract {
    pub(super) document: SchemaDocument,
    pub(super) rules: EncryptionRules,
    /// Whether the registry found the schema in a context (a namespace of schema ids) other than
    /// the default one.
    pub(super) is_in_named_context: bool,
}

/// The text of one schema, and the other schemas that it refers to.
pub(super) struct SchemaDocument {
    /// The schema's type: `AVRO`, `PROTOBUF`, `JSON`, or one that kseek does not support.
    pub(super) kind: String,
    pub(super) text: String,
    pub(super) references: Vec<SchemaReference>,
}

/// A schema's pointer to another schema in the registry.
pub(super) struct SchemaReference {
    /// The name that the referring schema uses, such as an Avro type name or a Protobuf import
    /// path.
    pub(super) name: String,
    /// The URL path of the referenced schema, relative to the registry's URL.
    pub(super) path: String,
    /// How error messages describe the referenced schema.
    pub(super) description: String,
}

/// Percent-encodes a name for a URL's path or query.
pub(super) fn escape(name: &str) -> PercentEncode<'_> {
    utf8_percent_encode(name, UNSAFE_IN_URL)
}

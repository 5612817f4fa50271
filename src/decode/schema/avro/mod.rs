//! Decodes Avro with the writer's schema.
//!
//! Registries hold schemas that Avro libraries refuse, most often for a default of the wrong type.
//! Decoding with the writer's schema needs no defaults, so this module has its own parser, which
//! reads only the parts of a schema that determine the encoding.

mod container;
mod declared;
mod envelope;
mod fingerprint;
mod logical;
mod reader;
mod schema;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use self::reader::DatumReader;
use self::schema::{AvroType, SchemaParser, SchemaTypes};
use super::binary_schema::BinarySchema;
use super::framing::{FramedPayload, Framing};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::decode::memory::MemoryTracker;
use crate::decode::schema_file;
use crate::decode::visit::Visitor;

/// The Avro schema that records were written with. Clones share the parsed schema.
#[derive(Clone)]
pub struct AvroSchema(Arc<ParsedSchema>);

struct ParsedSchema {
    types: SchemaTypes,
    /// The texts of the schema and its references, concatenated.
    text: String,
}

/// Why a schema could not be parsed. A *document* is the JSON text of the schema or of a reference.
struct SchemaError {
    /// The index of the malformed document, or `None` if no document defines a name that is used.
    document: Option<usize>,
    why: String,
}

impl AvroSchema {
    /// Parses the schema `main`, and the `references` that define the names it uses. The JSON may
    /// have comments.
    ///
    /// # Errors
    ///
    /// If a text is not a schema, or a name is not defined.
    pub fn parse<'a>(main: &'a str, references: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let documents: Vec<_> = references.into_iter().chain([main]).collect();
        Self::assemble(&documents).map_err(|error| Error::new(ErrorKind::Schema, error.why))
    }

    /// Like [`parse`](Self::parse), but reads the schemas from files. A file is UTF-8 unless a byte
    /// order mark says otherwise.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or is not a schema, or a name is not defined.
    pub fn load(
        main: impl AsRef<Path>,
        references: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let references = references.into_iter().map(|path| path.as_ref().to_owned());
        let paths: Vec<_> = references.chain([main.as_ref().to_owned()]).collect();
        let texts = paths.iter().map(|path| schema_file::read(path)).collect::<Result<Vec<_>>>()?;
        Self::assemble(&Vec::from_iter(texts.iter().map(String::as_str))).map_err(
            |SchemaError { document, why }| {
                let reason = match document {
                    Some(index) => {
                        format!("{} is not an Avro schema: {why}", paths[index].display()).into()
                    }
                    None => Reason::from(format!("{}: {why}; ", main.as_ref().display()))
                        .then("give the file that defines it with ")
                        .then(Setting::References),
                };
                Error::new(ErrorKind::Schema, reason)
            },
        )
    }

    /// Parses the documents, of which the last is the main schema.
    fn assemble(documents: &[&str]) -> Result<Self, SchemaError> {
        let mut parser = SchemaParser::default();
        let mut root = AvroType::Null;
        for (index, document) in documents.iter().enumerate() {
            root = parser
                .document(document)
                .map_err(|why| SchemaError { document: Some(index), why })?;
        }
        let types = parser.finish(root).map_err(|why| SchemaError { document: None, why })?;
        Ok(Self(Arc::new(ParsedSchema { types, text: documents.concat() })))
    }

    /// Returns bytes that differ whenever two schemas may decode a record differently.
    pub(super) fn identity(&self) -> Vec<u8> {
        self.0.text.clone().into_bytes()
    }
}

impl BinarySchema for AvroSchema {
    #[inline]
    fn read(
        &self,
        bytes: &[u8],
        _: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        visitor.schema(&self.0.types);
        let mut reader = DatumReader::new(&self.0.types, bytes);
        reader.datum(visitor)?;
        reader.finish()
    }

    #[inline]
    fn read_framed(
        &self,
        payload: &FramedPayload<'_>,
        tracker: &MemoryTracker<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        match &self.0.types.root {
            // If the whole schema is `bytes`, Confluent's serializers leave out Avro's length
            // prefix.
            AvroType::Bytes(logical)
                if payload.framing == Framing::Registry && !payload.is_from_apicurio =>
            {
                logical.bytes(&payload.body, visitor);
                Ok(())
            }
            _ => self.read(&payload.body, tracker, visitor),
        }
    }
}

impl fmt::Debug for AvroSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AvroSchema").finish_non_exhaustive()
    }
}

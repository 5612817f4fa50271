//! Avro, read by the schema that it was written with.
//!
//! Registries hold schemas that Avro libraries refuse, most often for a default of the wrong type.
//! Reading by the writer's schema needs no defaults, so this takes only what shapes the bytes.

mod container;
mod envelope;
mod fingerprint;
mod logical;
mod reader;
mod schema;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use self::reader::Reader;
use self::schema::{Parser, Type, Types};
use super::frame::{Frame, Framing};
use super::reading::Schema;
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::decode::memory::Meter;
use crate::decode::text;
use crate::decode::visit::Visitor;

/// An Avro schema, as records were written with it. Clones share it.
#[derive(Clone)]
pub struct AvroSchema(Arc<Parsed>);

struct Parsed {
    types: Types,
    /// The documents that it was made of.
    source: String,
}

impl AvroSchema {
    /// Parses a schema, and others that define the names that it uses. Comments are allowed.
    ///
    /// # Errors
    ///
    /// If one is not a schema, or a name is not defined.
    pub fn parse<'a>(main: &'a str, references: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let documents: Vec<_> = references.into_iter().chain([main]).collect();
        Self::assemble(&documents).map_err(|(_, why)| Error::new(ErrorKind::Schema, why))
    }

    /// As [`parse`](Self::parse), from files in UTF-8, or in what a byte order mark says.
    ///
    /// # Errors
    ///
    /// Also if one cannot be read.
    pub fn load(
        main: impl AsRef<Path>,
        references: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let references = references.into_iter().map(|path| path.as_ref().to_owned());
        let paths: Vec<_> = references.chain([main.as_ref().to_owned()]).collect();
        let texts = paths.iter().map(|path| text::read(path)).collect::<Result<Vec<_>>>()?;
        Self::assemble(&Vec::from_iter(texts.iter().map(String::as_str))).map_err(|(at, why)| {
            let reason = match at {
                Some(at) => format!("{} is not an Avro schema: {why}", paths[at].display()).into(),
                None => Reason::from(format!("{}: {why}; ", main.as_ref().display()))
                    .then("give the file that defines it with ")
                    .then(Setting::References),
            };
            Error::new(ErrorKind::Schema, reason)
        })
    }

    /// The main document comes last. An error names the one at fault, unless a name is undefined.
    fn assemble(documents: &[&str]) -> Result<Self, (Option<usize>, String)> {
        let (mut parser, mut root) = (Parser::default(), Type::Null);
        for (at, document) in documents.iter().enumerate() {
            root = parser.document(document).map_err(|why| (Some(at), why))?;
        }
        let types = parser.finish(root).map_err(|why| (None, why))?;
        Ok(Self(Arc::new(Parsed { types, source: documents.concat() })))
    }

    pub(super) fn identity(&self) -> Vec<u8> {
        self.0.source.clone().into_bytes()
    }
}

impl Schema for AvroSchema {
    #[inline]
    fn read(&self, bytes: &[u8], _: &Meter<'_>, visitor: &mut impl Visitor) -> Result<(), Reason> {
        let mut reader = Reader::new(&self.0.types, bytes);
        reader.datum(visitor)?;
        reader.finish()
    }

    #[inline]
    fn read_framed(
        &self,
        frame: &Frame<'_>,
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        match &self.0.types.root {
            // Confluent's serializers write these with no length in front.
            Type::Bytes(logical) if frame.framing == Framing::Registry && !frame.is_apicurios => {
                logical.bytes(&frame.body, visitor);
                Ok(())
            }
            _ => self.read(&frame.body, meter, visitor),
        }
    }
}

impl fmt::Debug for AvroSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AvroSchema").finish_non_exhaustive()
    }
}

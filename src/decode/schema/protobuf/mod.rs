//! Protobuf schemas, and the message types that they define.
//!
//! A schema can define many message types, and Protobuf's encoding does not say which was written.
//! A record with a schema id usually identifies its type, as `message_choice` describes.
//!
//! A *bare* record holds the message alone, with no schema id. For such a record the caller must
//! name the type, unless the schema has only one.

mod builtin;
mod compile;
mod declared;
mod delimited;
mod field_meta;
mod files;
mod message;
mod message_choice;
mod parser;
mod plan;
mod reader;
mod scalar;
mod simplify;
mod special_form;
#[cfg(test)]
mod tests;
mod well_known;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost_reflect::FileDescriptor;
use smallvec::SmallVec;

use self::plan::{MessageType, Plan};
use super::binary_schema::read_bare_or_framed;
use super::framing::{DecodeInput, FramedPayload, SchemaId};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::decode::visit::Visitor;

pub(super) use self::field_meta::field_metas;

/// Message indexes, or the indexes in a [`Plan`] of the types that a record may hold.
type Indexes = SmallVec<[usize; 4]>;

/// A Protobuf schema, in proto2 or proto3. Clones share the compiled files.
#[derive(Clone)]
pub struct ProtobufSchema {
    /// The schema's main files, which no other file imports. A main file that defines no message is
    /// replaced by its public imports, if it has any. Never empty.
    files: Arc<[FileDescriptor]>,
    /// The indexes of the main files in the plan.
    main_files: Arc<[usize]>,
    plan: Arc<Plan>,
    /// The index of the message type that the caller named with [`message`](Self::message).
    chosen: Option<usize>,
}

impl ProtobufSchema {
    /// Compiles a `.proto` file's text, given the name and the text of each of its imports.
    ///
    /// A text may also be a `FileDescriptorProto` in base64, as some clients register it.
    ///
    /// # Errors
    ///
    /// If the schema does not compile.
    pub fn parse<'a>(
        main: &str,
        imports: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let imports: HashMap<_, _> =
            imports.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect();
        compile::texts(main, imports).map(Self::new)
    }

    /// Compiles `.proto` files and compiled descriptor sets.
    ///
    /// An import is sought among `paths`, in `folders`, beside each file, and then in the folders
    /// above each file.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or compiled, or the files define no message.
    pub fn load(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        folders: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|it| it.as_ref().into()).collect();
        let folders = folders.into_iter().map(|it| it.as_ref().into()).collect();
        let schema = Self::new(files::compile(&paths, folders)?);
        if schema.plan.messages.is_empty() {
            let name = paths.first().map_or("it".into(), |it| it.display().to_string());
            return Err(Error::new(ErrorKind::Schema, format!("{name} defines no message")));
        }
        Ok(schema)
    }

    /// Names the records' message type, by its full name, such as `shop.v1.Order`, or by an ending
    /// that fits only one type, such as `Order` or `v1.Order`. Records that have no schema id need
    /// this if the schema has several types.
    ///
    /// # Errors
    ///
    /// If no message has that name, or several do.
    pub fn message(self, name: &str) -> Result<Self> {
        let chosen = self.find(name).map_err(|why| Error::new(ErrorKind::Schema, why))?;
        Ok(Self { chosen: Some(chosen), ..self })
    }

    fn new(files: Vec<FileDescriptor>) -> Self {
        let pool = files[0].parent_pool();
        let index_of =
            |file: &FileDescriptor| pool.files().position(|it| it == *file).expect("in one pool");
        let main_files = files.iter().map(index_of).collect();
        Self { main_files, plan: Plan::new(pool).into(), files: files.into(), chosen: None }
    }

    /// Decodes a key or value into `visitor`, and returns the schema id that it carries, if any.
    #[inline]
    pub(super) fn visit(
        &self,
        input: DecodeInput<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>, Reason> {
        let payload = FramedPayload::of(input);
        // With no schema id and no framing from the user, the record is taken to be bare. A message
        // with its length in front may parse as a bare one, but wrongly, so that is refused first.
        if input.framing.is_none() && payload.is_err() {
            delimited::refuse_if_delimited(
                &self.plan,
                || self.bare_message(),
                input.stored,
                input.tracker,
            )?;
        }
        read_bare_or_framed(self, input, payload, visitor)
    }

    /// Returns bytes that differ whenever two schemas may decode a record differently.
    pub(super) fn identity(&self) -> Vec<u8> {
        let files = self.files.iter().map(FileDescriptor::name);
        let mut names = Vec::from_iter(files.chain(self.chosen.map(|it| self.full_name(it))));
        // An index file with no such mark lists a wrapped float under the digits of a double.
        if self.plan.index_of("google.protobuf.FloatValue").is_some() {
            names.push("(floats 2)");
        }
        [self.files[0].parent_pool().encode_to_vec(), names.join(" ").into()].concat()
    }

    /// The top-level message types of the main files.
    fn messages(&self) -> impl Iterator<Item = usize> {
        self.main_files.iter().flat_map(|&file| &self.plan.files[file]).copied()
    }

    fn all_messages(&self) -> impl Iterator<Item = usize> {
        0..self.plan.messages.len()
    }

    fn full_name(&self, message: usize) -> &str {
        &self.plan.messages[message].full_name
    }

    /// Lists the types' full names, for an error message.
    fn list_names(&self, messages: impl IntoIterator<Item = usize>) -> String {
        let names: Vec<_> = messages.into_iter().map(|it| self.full_name(it)).collect();
        if names.is_empty() { "none".to_owned() } else { names.join(", ") }
    }

    /// Returns the type of a record that does not identify its own: the type that the caller chose,
    /// or else the schema's only one.
    fn bare_message(&self) -> Result<&MessageType, Reason> {
        let mut messages = self.messages();
        match (self.chosen, messages.next(), messages.next()) {
            (Some(message), ..) | (None, Some(message), None) => Ok(&self.plan.messages[message]),
            _ => Err(Reason::from("it does not say which message it is; name one with ")
                .then(Setting::Message)
                .then(format!(": {}", self.list_names(self.messages())))),
        }
    }

    /// Finds a message type by its full name, or by whole dot-separated parts at the end of that
    /// name. Fails unless exactly one type fits.
    fn find(&self, name: &str) -> Result<usize, String> {
        if let Some(message) = self.plan.index_of(name) {
            return Ok(message);
        }
        let suffix = format!(".{name}");
        let candidates: Indexes =
            self.all_messages().filter(|&it| self.full_name(it).ends_with(&suffix)).collect();
        match candidates[..] {
            [message] => Ok(message),
            [] => Err(format!(
                "there is no message {name:?}; there is {}",
                self.list_names(self.messages())
            )),
            _ => Err(format!("the message {name:?} could be {}", self.list_names(candidates))),
        }
    }
}

impl fmt::Debug for ProtobufSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProtobufSchema").finish_non_exhaustive()
    }
}

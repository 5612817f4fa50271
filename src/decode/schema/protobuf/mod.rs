//! Protobuf: compiling a schema, and choosing the message that a record holds.

mod builtin;
mod compile;
mod delimited;
mod files;
mod reader;
mod reduce;
mod size;
mod well_known;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::frame::{Frame, SchemaId, Subject};
use super::reading::{Schema, read_either};
use super::wire::Input;
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::decode::memory::Meter;
use crate::decode::visit::Visitor;
use crate::varint;

/// No message begins with a lower byte, since no field has the number zero. As a count of indexes
/// it is four, a depth that few schemas have.
const LEAST_TAG: u8 = 1 << 3;

/// A Protobuf schema, in proto2 or proto3. Clones share it.
#[derive(Clone)]
pub struct ProtobufSchema {
    /// Those that no other imports, or what they re-export. There is one at least.
    files: Arc<[FileDescriptor]>,
    /// The message that the caller named.
    chosen: Option<MessageDescriptor>,
}

impl ProtobufSchema {
    /// Compiles a `.proto` file's text, given the name and the text of each of its imports.
    ///
    /// A text may also be a `FileDescriptorProto` in base64, as some clients register it.
    ///
    /// # Errors
    ///
    /// If it does not compile.
    pub fn parse<'a>(
        main: &str,
        imports: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let imports: HashMap<_, _> =
            imports.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect();
        Ok(Self { files: compile::texts(main, imports)?.into(), chosen: None })
    }

    /// Compiles `.proto` files and compiled descriptor sets.
    ///
    /// Imports are sought among them, in `folders`, beside each and then in the folders above it.
    ///
    /// # Errors
    ///
    /// If one cannot be read or compiled, or they define no message.
    pub fn load(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        folders: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|it| it.as_ref().into()).collect();
        let folders = folders.into_iter().map(|it| it.as_ref().into()).collect();
        let files: Arc<[_]> = files::compile(&paths, folders)?.into();
        if files.iter().all(|it| it.parent_pool().all_messages().len() == 0) {
            let name = paths.first().map_or("it".into(), |it| it.display().to_string());
            return Err(Error::new(ErrorKind::Schema, format!("{name} defines no message")));
        }
        Ok(Self { files, chosen: None })
    }

    /// Says which message the records are: by its full name, or the end of that if it is unique.
    /// Bare records need this if the schema has several.
    ///
    /// # Errors
    ///
    /// If no message has that name, or several do.
    pub fn message(self, name: &str) -> Result<Self> {
        let chosen = self.find(name).map_err(|why| Error::new(ErrorKind::Schema, why))?;
        Ok(Self { chosen: Some(chosen), ..self })
    }

    #[inline]
    pub(super) fn visit(
        &self,
        subject: Subject<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>, Reason> {
        let frame = Frame::of(subject);
        if subject.framing.is_none() && frame.is_err() {
            delimited::refuse(|| self.bare_message(), subject.stored, subject.meter)?;
        }
        read_either(self, subject, frame, visitor)
    }

    /// What a record says of which message it is, in a form that is only for comparing.
    pub(in crate::decode) fn message_named_by(frame: &Frame<'_>) -> String {
        if frame.is_in_header {
            return frame.message.escape_ascii().to_string();
        }
        match (split_name(&frame.body), read_indexes(&mut Input(&frame.body))) {
            (Some((name, _)), _) => name.into(),
            (None, Ok(indexes)) if frame.body[0] < LEAST_TAG => format!("{indexes:?}"),
            _ => String::new(),
        }
    }

    pub(super) fn identity(&self) -> Vec<u8> {
        let files = self.files.iter().map(FileDescriptor::name);
        let names = files.chain(self.chosen.as_ref().map(MessageDescriptor::full_name));
        [self.files[0].parent_pool().encode_to_vec(), Vec::from_iter(names).join(" ").into()]
            .concat()
    }

    fn messages(&self) -> impl Iterator<Item = MessageDescriptor> {
        self.files.iter().flat_map(FileDescriptor::messages)
    }

    /// The message of a record that does not say which it is.
    fn bare_message(&self) -> Result<MessageDescriptor, Reason> {
        let mut messages = self.messages();
        match (self.chosen.clone(), messages.next(), messages.next()) {
            (Some(message), ..) | (None, Some(message), None) => Ok(message),
            _ => Err(Reason::from("it does not say which message it is; name one with ")
                .then(Setting::Message)
                .then(format!(": {}", names(self.messages())))),
        }
    }

    fn find(&self, name: &str) -> Result<MessageDescriptor, String> {
        let pool = self.files[0].parent_pool();
        if let Some(message) = pool.get_message_by_name(name) {
            return Ok(message);
        }
        let suffix = format!(".{name}");
        let found: Vec<_> =
            pool.all_messages().filter(|m| m.full_name().ends_with(&suffix)).collect();
        match &found[..] {
            [message] => Ok(message.clone()),
            [] => Err(format!("there is no message {name:?}; there is {}", names(self.messages()))),
            _ => Err(format!("the message {name:?} could be {}", names(found))),
        }
    }

    /// Confluent's serializers say which message it is by its place in its file.
    fn read_indexed(
        &self,
        frame: &Frame<'_>,
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        let (mut input, may_lack_indexes) = match frame.is_in_header {
            true => (Input(frame.message), frame.message.is_empty()),
            false => (Input(&frame.body), frame.body.first().is_some_and(|&it| it >= LEAST_TAG)),
        };
        let indexes = read_indexes(&mut input).map_err(|why| format!("message indexes: {why}"));
        let found = indexes.as_deref().map(|indexes| self.messages_at(indexes)).unwrap_or_default();
        // Apicurio 3 writes a name where Confluent writes indexes.
        if !frame.is_in_header
            && let Some((name, _)) = split_name(&frame.body)
            && (found.is_empty() || !self.messages_named(name).is_empty())
        {
            return self.read_named(frame, meter, visitor);
        }
        if found.is_empty() && may_lack_indexes {
            // Some producers frame Protobuf as they do Avro.
            let bare = self.read(&frame.body, meter, visitor);
            return bare.map_err(|why| why.within("it has no valid message indexes, and without"));
        }
        let indexes = indexes?;
        let lacking = || format!("the schema has no message at indexes {indexes:?}");
        let body = if frame.is_in_header { &frame.body } else { input.0 };
        reader::read(self.choose(found, lacking)?, body, meter, visitor)
    }

    /// Apicurio's say it by name: in a header, or in a small message in front.
    fn read_named(
        &self,
        frame: &Frame<'_>,
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        let in_header = String::from_utf8_lossy(frame.message);
        let (name, body) = match split_name(&frame.body) {
            // Version 3 has it in both places.
            Some((name, body)) if in_header.is_empty() || name == in_header => (name, body),
            _ if frame.is_in_header => (&*in_header, &*frame.body),
            _ => return Err("no message's name follows its schema id".into()),
        };
        if name.is_empty() {
            return self.read(body, meter, visitor);
        }
        let lacking = || format!("the schema has no message {name:?}");
        reader::read(self.choose(self.messages_named(name), lacking)?, body, meter, visitor)
    }

    fn messages_named(&self, name: &str) -> Vec<MessageDescriptor> {
        let mut found: Vec<_> = self.messages().filter(|it| it.name() == name).collect();
        if found.is_empty() {
            found.extend(self.files[0].parent_pool().all_messages().filter(|it| it.name() == name));
        }
        found
    }

    fn messages_at(&self, indexes: &[usize]) -> Vec<MessageDescriptor> {
        let own = self.chosen.as_ref().map(MessageDescriptor::parent_file);
        let files = if own.is_some() { own.as_slice() } else { &self.files };
        // Some serializers count the entry types of map fields among nested messages; some do not.
        let found = files.iter().flat_map(|it| [true, false].map(|maps| walk(it, indexes, maps)));
        let mut found: Vec<_> = found.flatten().collect();
        found.dedup();
        found
    }

    fn choose(
        &self,
        found: Vec<MessageDescriptor>,
        lacking: impl FnOnce() -> String,
    ) -> Result<MessageDescriptor, Reason> {
        match (&self.chosen, &found[..]) {
            // A local file may well hold fewer messages than the writer's did.
            (Some(chosen), _) if found.is_empty() || found.contains(chosen) => Ok(chosen.clone()),
            (Some(chosen), _) => {
                let (says, chosen) = (found[0].full_name(), chosen.full_name());
                Err(Reason::from(format!("it says that it is {says}, not {chosen}; leave out "))
                    .then(Setting::Message)
                    .then(" to decode each as it says"))
            }
            (None, [message]) => Ok(message.clone()),
            (None, []) => Err(lacking().into()),
            (None, _) => {
                Err(format!("what it says of its message fits both {}", names(found)).into())
            }
        }
    }
}

impl Schema for ProtobufSchema {
    fn read(
        &self,
        bytes: &[u8],
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        reader::read(self.bare_message()?, bytes, meter, visitor)
    }

    fn read_framed(
        &self,
        frame: &Frame<'_>,
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason> {
        if frame.is_apicurios {
            self.read_named(frame, meter, visitor)
        } else {
            self.read_indexed(frame, meter, visitor)
        }
    }
}

impl fmt::Debug for ProtobufSchema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProtobufSchema").finish_non_exhaustive()
    }
}

/// A message's name, and what follows it. Apicurio writes the name as field 1 of a small message,
/// which has its length in front.
fn split_name(mut body: &[u8]) -> Option<(&str, &[u8])> {
    const STRING_IN_FIELD_1: u8 = 0x0a;
    let length = varint::unsigned::<2>(&mut body)?;
    let (message, rest) = body.split_at_checked(length as usize)?;
    let name = super::frame::delimited(message.strip_prefix(&[STRING_IN_FIELD_1])?)?;
    let name = str::from_utf8(name).ok()?;
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_identifier.then_some((name, rest))
}

/// The path to a message through the nested declarations of its file.
fn read_indexes(input: &mut Input<'_>) -> Result<Vec<usize>, &'static str> {
    const MAX_NESTING: usize = 32;
    match input.size()? {
        0 => Ok(vec![0]),
        count @ ..=MAX_NESTING => (0..count).map(|_| input.size()).collect(),
        _ => Err("there are too many"),
    }
}

fn walk(file: &FileDescriptor, indexes: &[usize], entries: bool) -> Option<MessageDescriptor> {
    let (&first, nested) = indexes.split_first()?;
    let message = nested.iter().try_fold(file.messages().nth(first)?, |parent, &index| {
        parent.child_messages().filter(|child| entries || !child.is_map_entry()).nth(index)
    })?;
    (!message.is_map_entry()).then_some(message)
}

fn names(messages: impl IntoIterator<Item = MessageDescriptor>) -> String {
    let names: Vec<_> = messages.into_iter().map(|m| m.full_name().to_owned()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

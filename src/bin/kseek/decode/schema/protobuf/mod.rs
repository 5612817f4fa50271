//! Protobuf: compiling a schema, and choosing the message that a record holds.

mod builtin;
mod files;
mod json;
mod reduce;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use prost_reflect::{FileDescriptor, MessageDescriptor};
use serde_json::Value;

use super::frame::Frame;
use super::wire::Input;
use crate::decode::Decimals;

/// No message begins with a lower byte, since no field has the number zero. As a count of indexes
/// it is four, a depth that few schemas have.
const LEAST_TAG: u8 = 1 << 3;

pub(super) struct Schema {
    file: FileDescriptor,
    /// The message that the user named.
    chosen: Option<MessageDescriptor>,
    /// How the flag that names the message begins.
    flag_prefix: &'static str,
}

impl Schema {
    pub(super) fn load(
        path: &Path,
        folders: &[PathBuf],
        message: Option<&str>,
        flag_prefix: &'static str,
    ) -> Result<Self, String> {
        let file = files::compile_local(path, folders)?;
        let chosen = message.map(|name| find_message(&file, name)).transpose();
        let chosen = chosen.map_err(|why| format!("{}: {why}", path.display()))?;
        if chosen.is_none() && file.messages().len() == 0 {
            return Err(format!("{} defines no message", path.display()));
        }
        Ok(Self { file, chosen, flag_prefix })
    }

    /// Compiles a registry's schema, given the text of its imports by name.
    pub(super) fn parse(main: &str, imports: HashMap<String, String>) -> Result<Self, String> {
        Ok(Self { file: files::compile_texts(main, imports)?, chosen: None, flag_prefix: "--" })
    }

    /// The compiled file and its imports.
    pub(super) fn descriptors(&self) -> Vec<u8> {
        self.file.parent_pool().encode_to_vec()
    }

    pub(super) fn decode(&self, bytes: &[u8], decimals: Decimals) -> Result<Value, String> {
        let mut messages = self.file.messages();
        match (self.chosen.clone(), messages.next(), messages.next()) {
            (Some(message), ..) | (None, Some(message), None) => {
                json::decode(message, bytes, decimals)
            }
            _ => Err(format!(
                "it does not say which message it is; name one with {}message: {}",
                self.flag_prefix,
                names(self.file.messages()),
            )),
        }
    }

    pub(super) fn decode_framed(
        &self,
        frame: &Frame<'_>,
        decimals: Decimals,
    ) -> Result<Value, String> {
        let mut input = Input(frame.header_rest.unwrap_or(frame.body));
        let may_lack_indexes = match frame.header_rest {
            Some(rest) => rest.is_empty(),
            None => frame.body.first().is_some_and(|&byte| byte >= LEAST_TAG),
        };
        let indexes = read_indexes(&mut input).map_err(|why| format!("message indexes: {why}"));
        let found = indexes.as_deref().map(|indexes| self.messages_at(indexes)).unwrap_or_default();
        if found.is_empty() && may_lack_indexes {
            // Some producers frame Protobuf as they do Avro.
            let bare = self.decode(frame.body, decimals);
            return bare
                .map_err(|why| format!("it has no valid message indexes, and without: {why}"));
        }
        let body = if frame.header_rest.is_some() { frame.body } else { input.0 };
        json::decode(self.choose(found, &indexes?)?, body, decimals)
    }

    fn messages_at(&self, indexes: &[usize]) -> Vec<MessageDescriptor> {
        let file = self.chosen.as_ref().map_or_else(|| self.file.clone(), |m| m.parent_file());
        // Some serializers count the entry types of map fields among nested messages; some do not.
        let mut found: Vec<_> =
            [true, false].into_iter().filter_map(|entries| walk(&file, indexes, entries)).collect();
        found.dedup();
        found
    }

    fn choose(
        &self,
        found: Vec<MessageDescriptor>,
        indexes: &[usize],
    ) -> Result<MessageDescriptor, String> {
        match (&self.chosen, &found[..]) {
            // A local file may well hold fewer messages than the writer's did.
            (Some(chosen), _) if found.is_empty() || found.contains(chosen) => Ok(chosen.clone()),
            (Some(chosen), _) => Err(format!(
                "it says that it is {}, not {}; leave out {}message to decode each as it says",
                found[0].full_name(),
                chosen.full_name(),
                self.flag_prefix,
            )),
            (None, [message]) => Ok(message.clone()),
            (None, []) => Err(format!("the schema has no message at indexes {indexes:?}")),
            (None, _) => Err(format!("its message indexes fit both {}", names(found))),
        }
    }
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

/// Takes a full name, or the end of one if that is unique.
fn find_message(file: &FileDescriptor, name: &str) -> Result<MessageDescriptor, String> {
    let pool = file.parent_pool();
    if let Some(message) = pool.get_message_by_name(name) {
        return Ok(message);
    }
    let suffix = format!(".{name}");
    let found: Vec<_> = pool.all_messages().filter(|m| m.full_name().ends_with(&suffix)).collect();
    match &found[..] {
        [message] => Ok(message.clone()),
        [] => Err(format!("there is no message {name:?}; there is {}", names(file.messages()))),
        _ => Err(format!("the message {name:?} could be {}", names(found))),
    }
}

fn names(messages: impl IntoIterator<Item = MessageDescriptor>) -> String {
    let names: Vec<_> = messages.into_iter().map(|m| m.full_name().to_owned()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

//! Compiling the files of a schema with their imports.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{Cardinality, FileDescriptor, Kind, MessageDescriptor};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::{builtin, reduce};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};

#[derive(Clone)]
pub(super) enum Source {
    Text(String),
    Compiled(Rc<FileDescriptorProto>),
}

impl Source {
    /// Confluent's Python and .NET clients register a file's descriptor in base64, and Apicurio gives
    /// that back as it is. No `.proto` file that declares anything is valid base64.
    fn of_registered(text: &str) -> Self {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok();
        match bytes.and_then(|bytes| FileDescriptorProto::decode(&bytes[..]).ok()) {
            Some(file) => Self::Compiled(file.into()),
            None => Self::Text(text.into()),
        }
    }
}

/// Each root comes with the name that messages call it by.
pub(super) fn files(
    roots: Vec<(String, Source)>,
    import: impl Fn(&str) -> Option<Result<Source>> + 'static,
) -> Result<Vec<FileDescriptor>> {
    let (names, roots): (Vec<_>, _) = roots.into_iter().unzip();
    compile(roots, import).map_err(|Fault { root, why, missing }| {
        let why = why.replace(&root_name(root), &names[root]);
        let reason = Reason::from(format!("cannot compile {}: {why}", names[root]));
        let hinted = reason.clone().then("; give its root with ").then(Setting::ImportFolders);
        Error::new(ErrorKind::Schema, if missing { hinted } else { reason })
    })
}

pub(super) fn texts(main: &str, imports: HashMap<String, String>) -> Result<Vec<FileDescriptor>> {
    let import = move |name: &str| Some(Ok(Source::of_registered(imports.get(name)?)));
    compile(vec![Source::of_registered(main)], import)
        .map_err(|fault| Error::new(ErrorKind::Schema, fault.why))
}

/// A root's name while compiling, which no import will have.
fn root_name(index: usize) -> String {
    if index == 0 { "(schema)".into() } else { format!("(schema {index})") }
}

struct Fault {
    root: usize,
    why: String,
    /// Whether an import was not found.
    missing: bool,
}

/// An import that cannot be found matters only if a field needs it. Many just define options.
fn compile(
    roots: Vec<Source>,
    import: impl Fn(&str) -> Option<Result<Source>> + 'static,
) -> Result<Vec<FileDescriptor>, Fault> {
    let (names, missing) = (Vec::from_iter((0..roots.len()).map(root_name)), Rc::default());
    let roots = names.iter().cloned().zip(roots).collect();
    let resolver = Resolver { roots, import, missing: Rc::clone(&missing) };
    let mut compiler = Compiler::with_file_resolver(resolver);
    for (root, name) in names.iter().enumerate() {
        compiler.open_file(name).map_err(|error| match missing.take().join(", ") {
            names if names.is_empty() || error.is_parse() => {
                Fault { root, why: describe(&error), missing: false }
            }
            names => {
                let why = format!("{}; the import {names} was not found", describe(&error));
                Fault { root, why, missing: true }
            }
        })?;
    }
    let pool = compiler.descriptor_pool();
    if let Some(entry) = pool.all_messages().find(|m| m.is_map_entry() && !is_sound_entry(m)) {
        let why = format!("{} is not a valid map entry", entry.full_name());
        return Err(Fault { root: 0, why, missing: false });
    }
    let roots = names.iter().map(|name| pool.get_file_by_name(name).expect("it was opened"));
    Ok(follow_public_imports(roots.collect()))
}

/// A file with no message of its own stands for the files that it imports publicly.
fn follow_public_imports(mut pending: Vec<FileDescriptor>) -> Vec<FileDescriptor> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    pending.reverse();
    while let Some(file) = pending.pop() {
        if !seen.insert(file.name().to_owned()) {
            continue;
        }
        let imports: Vec<_> = file.public_dependencies().collect();
        if file.messages().len() > 0 || imports.is_empty() {
            files.push(file);
        } else {
            pending.extend(imports.into_iter().rev());
        }
    }
    files
}

/// protox takes `option map_entry` on trust, and prost-reflect panics if that was misplaced.
fn is_sound_entry(entry: &MessageDescriptor) -> bool {
    let single =
        |number| entry.get_field(number).filter(|f| f.cardinality() != Cardinality::Repeated);
    single(1).zip(single(2)).is_some_and(|(key, _)| {
        !matches!(
            key.kind(),
            Kind::Float | Kind::Double | Kind::Bytes | Kind::Enum(_) | Kind::Message(_)
        )
    })
}

/// prost-reflect panics at a syntax that it does not know.
fn descriptor(name: &str, file: &FileDescriptorProto) -> Result<File, protox::Error> {
    let syntax = match file.syntax() {
        "" | "proto2" => None,
        "proto3" => file.syntax.clone(),
        other => {
            let why = format!("its syntax {other:?} is not supported, only proto2 and proto3");
            return Err(protox::Error::new(why));
        }
    };
    Ok(FileDescriptorProto { name: Some(name.into()), syntax, ..file.clone() }.into())
}

/// Only protox's `Debug` form has the line and column.
fn describe(error: &protox::Error) -> String {
    if error.file().is_some() { format!("{error:?}") } else { error.to_string() }
}

struct Resolver<F> {
    roots: HashMap<String, Source>,
    import: F,
    missing: Rc<RefCell<Vec<String>>>,
}

impl<F: Fn(&str) -> Option<Result<Source>>> FileResolver for Resolver<F> {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        // The JSON forms of the well-known types rely on their being the standard ones.
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        let source = self.roots.get(name).cloned().map(Ok).or_else(|| (self.import)(name));
        let source = source.or_else(|| builtin::source(name).map(Source::Text).map(Ok));
        match source.transpose().map_err(protox::Error::new)? {
            Some(Source::Text(text)) => reduce::parse(name, &text),
            Some(Source::Compiled(file)) => descriptor(name, &file),
            None => {
                self.missing.borrow_mut().push(name.to_owned());
                File::from_source(name, "")
            }
        }
    }
}

//! Compiles the files of a Protobuf schema, and their imports, with protox.
//!
//! A *root* is a file that is compiled for its own sake, and not because another file imports it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{Cardinality, FileDescriptor, Kind, MessageDescriptor};
use protox::Compiler;
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::{builtin, simplify};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};

/// The contents of one file of a schema.
#[derive(Clone)]
pub(super) enum ProtoFile {
    /// The text of a `.proto` file.
    Text(String),
    /// A descriptor that was compiled elsewhere.
    Compiled(Rc<FileDescriptorProto>),
}

impl ProtoFile {
    /// Interprets a schema's text from a registry. Confluent's Python and .NET clients register a
    /// file's descriptor in base64, and Apicurio returns that unchanged. The two forms cannot be
    /// confused, since no `.proto` file that declares anything is valid base64.
    fn from_registry(text: &str) -> Self {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok();
        match bytes.and_then(|bytes| FileDescriptorProto::decode(&bytes[..]).ok()) {
            Some(file) => Self::Compiled(file.into()),
            None => Self::Text(text.into()),
        }
    }
}

/// Compiles a schema from local files. Each root is paired with its name for error messages.
/// `import` returns an imported file, or `None` if there is no such file.
pub(super) fn files(
    roots: Vec<(String, ProtoFile)>,
    import: impl Fn(&str) -> Option<Result<ProtoFile>> + 'static,
) -> Result<Vec<FileDescriptor>> {
    let (names, roots): (Vec<_>, _) = roots.into_iter().unzip();
    compile(roots, import).map_err(|CompileError { root, why, lacks_import }| {
        let why = why.replace(&root_name(root), &names[root]);
        let reason = Reason::from(format!("cannot compile {}: {why}", names[root]));
        let hinted = reason.clone().then("; give its root with ").then(Setting::ImportFolders);
        Error::new(ErrorKind::Schema, if lacks_import { hinted } else { reason })
    })
}

/// Compiles a schema from a registry. `imports` maps each import's name to its text.
pub(super) fn texts(main: &str, imports: HashMap<String, String>) -> Result<Vec<FileDescriptor>> {
    let import = move |name: &str| Some(Ok(ProtoFile::from_registry(imports.get(name)?)));
    compile(vec![ProtoFile::from_registry(main)], import)
        .map_err(|error| Error::new(ErrorKind::Schema, error.why))
}

/// The name that a root has while it is compiled. No import has such a name.
fn root_name(index: usize) -> String {
    if index == 0 { "(schema)".into() } else { format!("(schema {index})") }
}

struct CompileError {
    /// The index of the root that did not compile.
    root: usize,
    why: String,
    /// Whether an import was not found.
    lacks_import: bool,
}

/// Compiles the roots, and returns their descriptors, after `follow_public_imports`.
///
/// An import that cannot be found is treated as empty, so it matters only if a field needs a type
/// from it. Many imports just define options.
fn compile(
    roots: Vec<ProtoFile>,
    import: impl Fn(&str) -> Option<Result<ProtoFile>> + 'static,
) -> Result<Vec<FileDescriptor>, CompileError> {
    let names = Vec::from_iter((0..roots.len()).map(root_name));
    let missing = Rc::default();
    let roots = names.iter().cloned().zip(roots).collect();
    let resolver = ImportResolver { roots, import, missing: Rc::clone(&missing) };
    let mut compiler = Compiler::with_file_resolver(resolver);
    for (root, name) in names.iter().enumerate() {
        compiler.open_file(name).map_err(|error| match missing.take().join(", ") {
            // A missing import cannot be the cause of a syntax error, so it is not mentioned.
            names if names.is_empty() || error.is_parse() => {
                CompileError { root, why: describe(&error), lacks_import: false }
            }
            names => {
                let why = format!("{}; the import {names} was not found", describe(&error));
                CompileError { root, why, lacks_import: true }
            }
        })?;
    }
    let pool = compiler.descriptor_pool();
    if let Some(entry) = pool.all_messages().find(|m| m.is_map_entry() && !is_valid_map_entry(m)) {
        let why = format!("{} is not a valid map entry", entry.full_name());
        return Err(CompileError { root: 0, why, lacks_import: false });
    }
    let roots = names.iter().map(|name| pool.get_file_by_name(name).expect("it was opened"));
    Ok(follow_public_imports(roots.collect()))
}

/// Replaces each file that has no message of its own by the files that it imports publicly, if
/// there are any.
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

/// Whether a map entry type has a key and a value of legal kinds. protox does not check `option
/// map_entry`, and prost-reflect panics if the option is on a message that is not a valid entry.
fn is_valid_map_entry(entry: &MessageDescriptor) -> bool {
    let single =
        |number| entry.get_field(number).filter(|f| f.cardinality() != Cardinality::Repeated);
    single(1).zip(single(2)).is_some_and(|(key, _)| {
        !matches!(
            key.kind(),
            Kind::Float | Kind::Double | Kind::Bytes | Kind::Enum(_) | Kind::Message(_)
        )
    })
}

/// Gives protox a compiled file under `name`. An unknown syntax is refused here, since
/// prost-reflect would panic on it.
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

/// Formats a compiler error. Only protox's `Debug` form has the line and column.
fn describe(error: &protox::Error) -> String {
    if error.file().is_some() { format!("{error:?}") } else { error.to_string() }
}

/// Supplies protox with files: Google's well-known types first, then the roots, the caller's
/// imports and the registry's built-in files.
struct ImportResolver<F> {
    roots: HashMap<String, ProtoFile>,
    import: F,
    /// The names of the imports that were not found.
    missing: Rc<RefCell<Vec<String>>>,
}

impl<F: Fn(&str) -> Option<Result<ProtoFile>>> FileResolver for ImportResolver<F> {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        // The JSON forms of the well-known types need Google's definitions, so no other file may
        // replace them.
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        let contents = self.roots.get(name).cloned().map(Ok).or_else(|| (self.import)(name));
        let contents = contents.or_else(|| builtin::text(name).map(ProtoFile::Text).map(Ok));
        match contents.transpose().map_err(protox::Error::new)? {
            Some(ProtoFile::Text(text)) => simplify::parse(name, &text),
            Some(ProtoFile::Compiled(file)) => descriptor(name, &file),
            None => {
                self.missing.borrow_mut().push(name.to_owned());
                File::from_source(name, "")
            }
        }
    }
}

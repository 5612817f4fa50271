//! Finding the text of a `.proto` file and of its imports, and compiling them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use prost_reflect::{Cardinality, FileDescriptor, Kind, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};

use super::{builtin, reduce};
use crate::report::words;
use crate::text;

/// Imports are sought in `folders`, then beside the file, then in the folders above it, since an
/// import's path usually starts at the root of a tree.
pub(super) fn compile_local(path: &Path, folders: &[PathBuf]) -> Result<FileDescriptor, String> {
    let source = text::read(path)?;
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut folders = folders.to_vec();
    folders.extend(absolute.ancestors().skip(1).map(Path::to_owned));
    let import = move |name: &str| {
        let mut paths = folders.iter().map(|folder| folder.join(name));
        paths.find(|path| path.is_file()).map(|path| text::read(&path))
    };
    compile(&source, import, "; give its root with --proto-path").map_err(|why| {
        let name = path.display().to_string();
        format!("cannot compile {name}: {}", why.replace(MAIN, &name))
    })
}

pub(super) fn compile_texts(
    main: &str,
    imports: HashMap<String, String>,
) -> Result<FileDescriptor, String> {
    compile(main, move |name| imports.get(name).cloned().map(Ok), "")
}

/// The main file's name while compiling, which no import will have.
const MAIN: &str = "(schema)";

/// An import that cannot be found matters only if a field needs it. Many just define options.
fn compile(
    main: &str,
    import: impl Fn(&str) -> Option<Result<String, String>> + 'static,
    missing_hint: &str,
) -> Result<FileDescriptor, String> {
    let missing = Rc::default();
    let resolver = Resolver { main: main.to_owned(), import, missing: Rc::clone(&missing) };
    let mut compiler = Compiler::with_file_resolver(resolver);
    compiler.open_file(MAIN).map_err(|error| match words::list(missing.take()) {
        missing if missing.is_empty() || error.is_parse() => describe(&error),
        missing => {
            format!("{}; the import {missing} was not found{missing_hint}", describe(&error))
        }
    })?;
    let pool = compiler.descriptor_pool();
    if let Some(entry) = pool.all_messages().find(|m| m.is_map_entry() && !is_sound_entry(m)) {
        return Err(format!("{} is not a valid map entry", entry.full_name()));
    }
    Ok(pool.get_file_by_name(MAIN).expect("it was opened"))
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

/// Only protox's `Debug` form has the line and column.
fn describe(error: &Error) -> String {
    if error.file().is_some() { format!("{error:?}") } else { error.to_string() }
}

struct Resolver<F> {
    main: String,
    import: F,
    missing: Rc<RefCell<Vec<String>>>,
}

impl<F: Fn(&str) -> Option<Result<String, String>>> FileResolver for Resolver<F> {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        if name == MAIN {
            return reduce::parse(name, &self.main);
        }
        // The JSON forms of the well-known types rely on their being the standard ones.
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        match (self.import)(name).or_else(|| builtin::source(name).map(Ok)) {
            Some(source) => reduce::parse(name, &source.map_err(custom)?),
            None => {
                self.missing.borrow_mut().push(name.to_owned());
                File::from_source(name, "")
            }
        }
    }
}

fn custom(message: String) -> Error {
    Error::new(Box::<dyn std::error::Error + Send + Sync>::from(message))
}

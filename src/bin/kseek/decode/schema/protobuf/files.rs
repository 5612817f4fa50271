//! Finding the text of a `.proto` file and of its imports, and compiling them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use prost_reflect::{Cardinality, FileDescriptor, Kind, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};

use super::builtin;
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
    compile(&source, import).map_err(|error| {
        let hint = if error.is_file_not_found() { "; give its root with --proto-path" } else { "" };
        let why = describe(&error).replace(MAIN, &path.display().to_string());
        format!("cannot compile {}: {why}{hint}", path.display())
    })
}

pub(super) fn compile_texts(
    main: &str,
    imports: HashMap<String, String>,
) -> Result<FileDescriptor, String> {
    compile(main, move |name| imports.get(name).cloned().map(Ok)).map_err(|error| describe(&error))
}

/// The main file's name while compiling, which no import will have.
const MAIN: &str = "(schema)";

fn compile(
    main: &str,
    import: impl Fn(&str) -> Option<Result<String, String>> + 'static,
) -> Result<FileDescriptor, Error> {
    let mut compiler = Compiler::with_file_resolver(Resolver { main: main.to_owned(), import });
    compiler.open_file(MAIN)?;
    let pool = compiler.descriptor_pool();
    if let Some(entry) = pool.all_messages().find(|m| m.is_map_entry() && !is_sound_entry(m)) {
        return Err(custom(format!("{} is not a valid map entry", entry.full_name())));
    }
    pool.get_file_by_name(MAIN).ok_or_else(|| Error::file_not_found(MAIN))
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
}

impl<F: Fn(&str) -> Option<Result<String, String>>> FileResolver for Resolver<F> {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        if name == MAIN {
            return File::from_source(name, &self.main);
        }
        // The JSON forms of the well-known types rely on their being the standard ones.
        if let Ok(file) = GoogleFileResolver::new().open_file(name) {
            return Ok(file);
        }
        match (self.import)(name).or_else(|| builtin::source(name).map(Ok)) {
            Some(source) => File::from_source(name, &source.map_err(custom)?),
            None => Err(Error::file_not_found(name)),
        }
    }
}

fn custom(message: String) -> Error {
    Error::new(Box::<dyn std::error::Error + Send + Sync>::from(message))
}

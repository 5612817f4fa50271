//! Loads a Protobuf schema from `.proto` files and compiled descriptor sets, and finds its imports.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use prost_reflect::FileDescriptor;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;

use super::compile::{self, ProtoFile};
use crate::decode::error::Result;
use crate::decode::schema_file;

/// A file that the caller listed, directly or as a member of a descriptor set.
#[derive(Clone)]
struct ListedFile {
    /// The file's path, or its name within its descriptor set.
    name: String,
    contents: ProtoFile,
}

/// Compiles the files at `paths`, and returns the descriptors of those that no other listed file
/// imports. Imports are sought among the listed files, in `folders`, and in the folders above each
/// path.
pub(super) fn compile(paths: &[PathBuf], mut folders: Vec<PathBuf>) -> Result<Vec<FileDescriptor>> {
    let mut listed = Vec::new();
    for path in paths {
        read(path, &mut listed)?;
        // An import's path is usually relative to the root of a source tree, which may be any
        // folder above the file.
        folders.extend(absolute(path).ancestors().skip(1).map(Path::to_owned));
    }
    let finder = Rc::new(ImportFinder { listed, folders, imported: RefCell::default() });
    let compile = |roots: &mut dyn Iterator<Item = &ListedFile>| {
        let finder = finder.clone();
        let roots = roots.map(|it| (it.name.clone(), it.contents.clone())).collect();
        compile::files(roots, move |name| finder.find(name))
    };
    if finder.listed.len() > 1 {
        // A file that is compiled both for its own sake (as a *root*) and as an import would define
        // everything twice. So each is first compiled alone, and the result ignored, only so that
        // `finder` records which files are imported.
        for file in &finder.listed {
            _ = compile(&mut [file].into_iter());
        }
    }
    let imported = finder.imported.take();
    let mut roots = finder.listed.iter().filter(|it| !imported.contains(&it.name)).peekable();
    // If every file is imported, the imports form a cycle. Compiling any file reports that.
    match roots.peek() {
        Some(_) => compile(&mut roots),
        None => compile(&mut finder.listed.iter().take(1)),
    }
}

/// Adds the `.proto` file at `path` to `listed`, or each file in the descriptor set at `path`.
fn read(path: &Path, listed: &mut Vec<ListedFile>) -> Result<()> {
    let bytes = schema_file::read_bytes(path)?;
    let set = FileDescriptorSet::decode(&bytes[..]).map(|set| set.file).unwrap_or_default();
    // The bytes count as a descriptor set only if they decode as one and name a `.proto` file.
    let files: Vec<_> = if set.iter().any(|file| file.name().ends_with(".proto")) {
        set.into_iter().map(|it| (it.name().into(), ProtoFile::Compiled(it.into()))).collect()
    } else {
        vec![(path.display().to_string(), ProtoFile::Text(schema_file::decode(&bytes, path)?))]
    };
    for (name, contents) in files {
        // The compiler has its own copies of Google's well-known types.
        if !name.starts_with("google/protobuf/") && listed.iter().all(|it| it.name != name) {
            listed.push(ListedFile { name, contents });
        }
    }
    Ok(())
}

/// Finds the file that an `import` statement names.
struct ImportFinder {
    listed: Vec<ListedFile>,
    folders: Vec<PathBuf>,
    /// The names of the listed files that have been imported so far.
    imported: RefCell<Vec<String>>,
}

impl ImportFinder {
    /// Returns the imported file, preferring one that the caller listed, or `None` if the import is
    /// not found. A listed file that is returned is recorded in `imported`.
    fn find(&self, import: &str) -> Option<Result<ProtoFile>> {
        let path = self.folders.iter().map(|folder| folder.join(import)).find(|it| it.is_file());
        let listed =
            self.listed.iter().find(|ListedFile { name, contents }| match (contents, &path) {
                (ProtoFile::Compiled(_), _) => name == import,
                (ProtoFile::Text(_), Some(path)) => absolute(name.as_ref()) == absolute(path),
                // Files that were copied into one folder no longer match their import paths.
                (ProtoFile::Text(_), None) => {
                    Path::new(name).file_name() == Path::new(import).file_name()
                }
            });
        let Some(listed) = listed else {
            return Some(schema_file::read(&path?).map(ProtoFile::Text));
        };
        self.imported.borrow_mut().push(listed.name.clone());
        Some(Ok(listed.contents.clone()))
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

//! Schemas on disk: `.proto` files and compiled descriptor sets, and where their imports are.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use prost_reflect::FileDescriptor;
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;

use super::compile::{self, Source};
use crate::decode::error::Result;
use crate::decode::text;

/// One file of a schema that the caller has named, itself or as part of a set.
#[derive(Clone)]
struct Given {
    /// Its path, or its name in its set.
    name: String,
    source: Source,
}

/// Gives the files that no other imports.
pub(super) fn compile(paths: &[PathBuf], mut folders: Vec<PathBuf>) -> Result<Vec<FileDescriptor>> {
    let mut given = Vec::new();
    for path in paths {
        read(path, &mut given)?;
        // An import's path usually starts at the root of a tree.
        folders.extend(whole(path).ancestors().skip(1).map(Path::to_owned));
    }
    let finder = Rc::new(Finder { given, folders, imported: RefCell::default() });
    let compile = |roots: &mut dyn Iterator<Item = &Given>| {
        let finder = finder.clone();
        let roots = roots.map(|it| (it.name.clone(), it.source.clone())).collect();
        compile::files(roots, move |name| finder.find(name))
    };
    if finder.given.len() > 1 {
        // Compiled as a root and as an import too, a file would define everything twice.
        finder.given.iter().for_each(|file| drop(compile(&mut [file].into_iter())));
    }
    let imported = finder.imported.take();
    let mut roots = finder.given.iter().filter(|it| !imported.contains(&it.name)).peekable();
    // Where there is none they import each other, as the compiler will say.
    match roots.peek() {
        Some(_) => compile(&mut roots),
        None => compile(&mut finder.given.iter().take(1)),
    }
}

fn read(path: &Path, given: &mut Vec<Given>) -> Result<()> {
    let bytes = text::read_bytes(path)?;
    let set = FileDescriptorSet::decode(&bytes[..]).map(|set| set.file).unwrap_or_default();
    let files: Vec<_> = match set.iter().any(|file| file.name().ends_with(".proto")) {
        true => set.into_iter().map(|it| (it.name().into(), Source::Compiled(it.into()))).collect(),
        false => vec![(path.display().to_string(), Source::Text(text::decode(&bytes, path)?))],
    };
    for (name, source) in files {
        // The compiler has its own copies of those.
        if !name.starts_with("google/protobuf/") && given.iter().all(|it| it.name != name) {
            given.push(Given { name, source });
        }
    }
    Ok(())
}

struct Finder {
    given: Vec<Given>,
    folders: Vec<PathBuf>,
    /// The names of those given files that have been imported.
    imported: RefCell<Vec<String>>,
}

impl Finder {
    fn find(&self, import: &str) -> Option<Result<Source>> {
        let path = self.folders.iter().map(|folder| folder.join(import)).find(|it| it.is_file());
        let given = self.given.iter().find(|Given { name, source }| match (source, &path) {
            (Source::Compiled(_), _) => name == import,
            (Source::Text(_), Some(path)) => whole(name.as_ref()) == whole(path),
            // Files that were gathered into one folder have lost their paths.
            (Source::Text(_), None) => Path::new(name).file_name() == Path::new(import).file_name(),
        });
        let Some(given) = given else { return Some(text::read(&path?).map(Source::Text)) };
        self.imported.borrow_mut().push(given.name.clone());
        Some(Ok(given.source.clone()))
    }
}

fn whole(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

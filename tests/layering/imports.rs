//! Which of a crate's files use which, read from their syntax.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, ItemMod, ItemUse, UseTree, Visibility};

/// A module's or an item's path from the crate's root, such as `["engine", "scan"]`.
pub(crate) type ItemPath = Vec<String>;

/// The modules of one crate that have a file of their own, apart from those for tests.
pub(crate) struct Crate {
    modules: BTreeMap<ItemPath, Module>,
}

/// What one file mentions. The paths are as written, so they can start with `super` or a child.
#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, ItemPath>,
    /// The paths in its code and its private imports. A re-export alone is no use.
    paths: Vec<ItemPath>,
}

impl Crate {
    pub(crate) fn read(root_file: &str) -> Self {
        let root_file = Path::new(env!("CARGO_MANIFEST_DIR")).join(root_file);
        let root_directory = root_file.parent().unwrap().to_owned();
        let mut modules = BTreeMap::new();
        let mut unread = vec![(ItemPath::new(), root_file)];
        while let Some((path, file)) = unread.pop() {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap());
            for child in &module.children {
                let child_path = [&path[..], std::slice::from_ref(child)].concat();
                let stem = root_directory.join(PathBuf::from_iter(&child_path));
                let file =
                    if stem.is_dir() { stem.join("mod.rs") } else { stem.with_extension("rs") };
                unread.push((child_path, file));
            }
            modules.insert(path, module);
        }
        assert!(modules.len() > 20, "only {} modules were found", modules.len());
        Self { modules }
    }

    /// Each pair of a module and another that defines something which it uses.
    pub(crate) fn dependencies(&self) -> BTreeSet<(ItemPath, ItemPath)> {
        let mut dependencies = BTreeSet::new();
        for (user, module) in &self.modules {
            for path in &module.paths {
                let definer = self.defining_module(user, path);
                if definer != *user {
                    dependencies.insert((user.clone(), definer));
                }
            }
        }
        dependencies
    }

    /// Follows a path that is written in the module `from`, through any re-exports. A path that
    /// leads out of the crate gives the last module on the way.
    fn defining_module(&self, from: &ItemPath, path: &[String]) -> ItemPath {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let module = &self.modules[&at];
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if module.children.contains(name) => at.push(name.clone()),
                _ => {
                    return match module.imports.get(name) {
                        Some(import) if import[0] != *name => {
                            self.defining_module(&at, &[import, &path[index + 1..]].concat())
                        }
                        _ => at,
                    };
                }
            }
        }
        at
    }
}

impl Module {
    fn add_imports(&mut self, prefix: &[String], tree: &UseTree, is_private: bool) {
        let join = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(it) => return self.add_imports(&join(&it.ident), &it.tree, is_private),
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_imports(prefix, tree, is_private);
                }
                return;
            }
            UseTree::Name(it) if it.ident == "self" => (prefix.last().cloned(), prefix.to_vec()),
            UseTree::Name(it) => (Some(it.ident.to_string()), join(&it.ident)),
            UseTree::Rename(it) => (Some(it.rename.to_string()), join(&it.ident)),
            UseTree::Glob(_) => (None, prefix.to_vec()),
        };
        if let Some(name) = name {
            self.imports.insert(name, path.clone());
        }
        if is_private {
            self.paths.push(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.attrs.iter().any(is_for_tests) {
            return;
        }
        match item.content {
            Some(_) => visit::visit_item_mod(self, item),
            None => self.children.push(item.ident.to_string()),
        }
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_imports(&[], &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = ItemPath::from_iter(path.segments.iter().map(|it| it.ident.to_string()));
        // A single name that a child module has too is a variable or a function.
        if names.len() > 1 || !self.children.contains(&names[0]) {
            self.paths.push(names);
        }
        visit::visit_path(self, path);
    }

    /// The path in `pub(super)` is no use of that module.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

fn is_for_tests(attribute: &Attribute) -> bool {
    let Ok(list) = attribute.meta.require_list() else { return false };
    let condition = list.tokens.to_string();
    list.path.is_ident("cfg") && (condition.contains("test") || condition.contains("fuzzing"))
}

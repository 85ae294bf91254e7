//! The crate's modules, the paths that each of them names, and where those paths lead.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

use super::{Source, tokens};

/// A path's segments. A module's own path starts below the crate's root.
pub type Path = Vec<String>;

/// Imports can name each other in a loop, as `use heck::heck` does.
const MOST_REEXPORTS: usize = 6;

/// A path in the code, as it is written.
pub struct Reference {
    pub from: Path,
    pub path: Path,
    /// The file and the line.
    pub place: String,
    is_import: bool,
}

/// The names in one module.
#[derive(Default)]
struct Scope {
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Path>,
    globs: Vec<Path>,
}

/// Where a path leads.
pub struct Target {
    /// The module that defines what is named, behind all re-exports.
    pub home: Path,
    /// Every module on the way there, and `home`.
    pub route: Vec<Path>,
    is_module: bool,
}

impl Target {
    fn module(path: Path) -> Self {
        Self {
            route: vec![path.clone()],
            home: path,
            is_module: true,
        }
    }

    fn item_in(path: Path) -> Self {
        Self {
            is_module: false,
            ..Self::module(path)
        }
    }
}

#[derive(Default)]
pub struct Modules {
    scopes: BTreeMap<Path, Scope>,
    pub references: Vec<Reference>,
}

impl Modules {
    pub fn parse(sources: &[Source]) -> Self {
        let mut modules = Self::default();
        for (file, text) in sources {
            let module = module_of(file);
            for length in 0..=module.len() {
                modules.scopes.entry(module[..length].to_vec()).or_default();
            }
            let syntax = syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}"));
            Collector {
                modules: &mut modules,
                file,
                module,
            }
            .visit_file(&syntax);
        }
        modules
    }

    pub fn top_level(&self) -> impl Iterator<Item = &String> {
        self.scopes.keys().filter(|path| path.len() == 1).flatten()
    }

    /// `None` for what is outside the crate, or local to a function.
    pub fn target(&self, reference: &Reference) -> Option<Target> {
        let target = self.resolve(&reference.from, &reference.path, 0)?;
        // Outside an import, a single word that names a module is a variable of the same name.
        let is_variable = !reference.is_import && reference.path.len() == 1 && target.is_module;
        (!is_variable).then_some(target)
    }

    fn resolve(&self, from: &Path, path: &[String], reexports: usize) -> Option<Target> {
        let mut target = Target::module(from.clone());
        for (index, name) in path.iter().enumerate() {
            let is_last = index + 1 == path.len();
            let next = match self.look_up(&target.home, name, is_last, reexports) {
                Some(next) => next,
                None if index == 0 => return None,
                // A macro defines it, or it is another crate's.
                None => Target::item_in(target.home.clone()),
            };
            target.route.extend(next.route);
            target.home = next.home;
            target.is_module = next.is_module;
            if !target.is_module {
                break;
            }
        }
        Some(target)
    }

    fn look_up(&self, module: &Path, name: &str, is_last: bool, reexports: usize) -> Option<Target> {
        match name {
            _ if reexports > MOST_REEXPORTS => return None,
            "crate" => return Some(Target::module(Path::new())),
            "self" => return Some(Target::module(module.clone())),
            "super" => return Some(Target::module(module.split_last()?.1.to_vec())),
            _ => {}
        }
        let scope = &self.scopes[module];
        let child = [module.as_slice(), &[name.to_owned()]].concat();
        // A function may share its name with a module. Only a module or a type has more segments after it.
        let is_function = is_last && scope.defined.contains(name);
        if self.scopes.contains_key(&child) && !is_function {
            return Some(Target::module(child));
        }
        if let Some(path) = scope.imported.get(name) {
            return self.resolve(module, path, reexports + 1);
        }
        let is_type = name.starts_with(char::is_uppercase);
        if scope.defined.contains(name) && (is_last || is_type) {
            return Some(Target::item_in(module.clone()));
        }
        scope.globs.iter().find_map(|glob| {
            let source = self
                .resolve(module, glob, reexports + 2)
                .filter(|source| source.is_module)?;
            self.look_up(&source.home, name, is_last, reexports + 1)
        })
    }
}

fn module_of(file: &str) -> Path {
    let stem = file.trim_end_matches(".rs").trim_end_matches("/mod");
    match stem {
        "lib" | "main" => Path::new(),
        _ => stem.split('/').map(str::to_owned).collect(),
    }
}

/// Walks through one file.
struct Collector<'a> {
    modules: &'a mut Modules,
    file: &'a str,
    module: Path,
}

impl Collector<'_> {
    fn scope(&mut self) -> &mut Scope {
        self.modules.scopes.entry(self.module.clone()).or_default()
    }

    fn add_reference(&mut self, path: Path, line: usize, is_import: bool) {
        let place = format!("{}:{line}", self.file);
        self.modules.references.push(Reference {
            from: self.module.clone(),
            path,
            place,
            is_import,
        });
    }

    fn add_imports(&mut self, tree: &UseTree, mut path: Path) {
        let (last, alias) = match tree {
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
            UseTree::Path(start) => {
                path.push(start.ident.to_string());
                return self.add_imports(&start.tree, path);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_imports(item, path.clone());
                }
                return;
            }
            UseTree::Glob(glob) => {
                self.scope().globs.push(path.clone());
                return self.add_reference(path, glob.star_token.spans[0].start().line, true);
            }
        };
        if last != "self" {
            path.push(last.to_string());
        }
        let name = alias.unwrap_or_else(|| path.last().unwrap().clone());
        self.scope().imported.insert(name, path.clone());
        self.add_reference(path, last.span().start().line, true);
    }
}

impl<'ast> Visit<'ast> for Collector<'_> {
    fn visit_item(&mut self, item: &'ast Item) {
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        if let Some(name) = name {
            self.scope().defined.insert(name.to_string());
        }
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &'ast syn::ItemMod) {
        self.module.push(item.ident.to_string());
        self.modules.scopes.entry(self.module.clone()).or_default();
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        self.add_imports(&item.tree, Path::new());
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        let segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.add_reference(segments, path.segments[0].ident.span().start().line, false);
        visit::visit_path(self, path);
    }

    fn visit_meta_list(&mut self, list: &'ast syn::MetaList) {
        for (path, line) in tokens::quoted_paths(list.tokens.clone()) {
            self.add_reference(path, line, false);
        }
        visit::visit_meta_list(self, list);
    }

    fn visit_token_stream(&mut self, stream: &'ast TokenStream) {
        for (path, line) in tokens::paths(stream.clone(), &[]) {
            self.add_reference(path, line, false);
        }
    }
}

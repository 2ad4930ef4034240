//! The modules and items of a workspace's crates, as their source spells them.

use std::collections::BTreeMap;
use std::ops::Range;

use syn::spanned::Spanned;
use syn::{UseTree, Visibility};

use crate::discover::{EventStruct, tidy_path};
use crate::error::{Error, Result};

/// A crate, the modules inside it, and perhaps an item's name.
pub type Id = Vec<String>;

/// A module that includes itself would never end.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Tree {
    /// By their paths from the workspace's root.
    pub(super) files: BTreeMap<String, String>,
    pub(super) modules: BTreeMap<Id, Module>,
    pub(super) items: Vec<Item>,
    index: BTreeMap<Id, usize>,
}

pub(super) struct Module {
    pub file: String,
    /// Where the files of its own modules are. It is empty, or ends in `/`.
    pub folder: String,
    pub reach: Reach,
    /// Its `mod` item, in its parent's file.
    pub declaration: Range<usize>,
    /// Where another item can be added.
    pub end: usize,
    pub imports: Vec<Import>,
}

pub(super) struct Import {
    /// `None` for a glob.
    pub name: Option<String>,
    pub path: Vec<String>,
    pub reach: Reach,
    /// The `use` item, if it imports nothing else.
    pub alone: Option<Range<usize>>,
}

pub(super) struct Item {
    pub module: Id,
    /// Empty for an impl.
    pub name: String,
    pub syntax: syn::Item,
    /// With the comments above it.
    pub range: Range<usize>,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Module,
    Crate,
    Public,
}

impl Reach {
    pub fn of(visibility: &Visibility) -> Self {
        match visibility {
            Visibility::Inherited => Self::Module,
            Visibility::Restricted(_) => Self::Crate,
            Visibility::Public(_) => Self::Public,
        }
    }
}

impl Item {
    pub fn id(&self) -> Id {
        child(&self.module, &self.name)
    }

    pub fn is_type(&self) -> bool {
        matches!(
            self.syntax,
            syn::Item::Struct(_) | syn::Item::Enum(_) | syn::Item::Type(_)
        )
    }

    pub fn attributes(&self) -> &[syn::Attribute] {
        match &self.syntax {
            syn::Item::Struct(item) => &item.attrs,
            syn::Item::Enum(item) => &item.attrs,
            _ => &[],
        }
    }
}

pub(super) fn child(module: &[String], name: &str) -> Id {
    [module, &[name.to_owned()]].concat()
}

pub(super) fn range(syntax: &impl Spanned) -> Range<usize> {
    syntax.span().byte_range()
}

/// An item's visibility and its name.
pub(super) fn header(item: &syn::Item) -> Option<(&Visibility, &syn::Ident)> {
    match item {
        syn::Item::Struct(item) => Some((&item.vis, &item.ident)),
        syn::Item::Enum(item) => Some((&item.vis, &item.ident)),
        syn::Item::Type(item) => Some((&item.vis, &item.ident)),
        syn::Item::Const(item) => Some((&item.vis, &item.ident)),
        syn::Item::Static(item) => Some((&item.vis, &item.ident)),
        syn::Item::Trait(item) => Some((&item.vis, &item.ident)),
        syn::Item::Fn(item) => Some((&item.vis, &item.sig.ident)),
        _ => None,
    }
}

type Read<'r> = &'r dyn Fn(&str) -> Option<Vec<u8>>;

impl Tree {
    /// `roots` gives each crate's name and its first file.
    pub fn read(roots: &[(String, String)], read: Read) -> Result<Self> {
        let mut tree = Self::default();
        for (name, file) in roots {
            tree.add_file(
                vec![name.clone()],
                file,
                folder_of(file),
                (Reach::Public, 0..0),
                read,
            )?;
        }
        Ok(tree)
    }

    pub(super) fn item(&self, id: &[String]) -> Option<&Item> {
        self.index.get(id).map(|number| &self.items[*number])
    }

    /// The file that holds an item, and that file's text.
    pub(super) fn source(&self, item: &Item) -> (&str, &str) {
        let file = &self.modules[&item.module].file;
        (file, &self.files[file])
    }

    /// `None` for an event that a macro writes.
    pub fn find(&self, event: &EventStruct) -> Option<Id> {
        let line = |item: &Item| Some(header(&item.syntax)?.1.span().start().line);
        let named = self
            .items
            .iter()
            .filter(|item| item.name == event.ident && self.source(item).0 == event.location.file);
        named
            .min_by_key(|item| line(item).map(|line| line.abs_diff(event.location.line)))
            .map(Item::id)
    }

    fn add_file(
        &mut self,
        id: Id,
        file: &str,
        folder: String,
        (reach, declaration): (Reach, Range<usize>),
        read: Read,
    ) -> Result<bool> {
        let Some(text) = read(file)
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|_| id.len() < MAX_DEPTH)
        else {
            return Ok(false);
        };
        // The byte order mark keeps its length, so that spans are offsets in the file.
        let syntax: syn::File = syn::parse_str(&text.replacen('\u{feff}', "   ", 1))
            .map_err(|error| Error::Rewrite(format!("{file} is not valid Rust: {error}")))?;
        let module = Module {
            file: file.to_owned(),
            folder,
            reach,
            declaration,
            end: text.len(),
            imports: Vec::new(),
        };
        self.files.insert(file.to_owned(), text);
        self.add_module(id, module, syntax.items, read)
            .map(|()| true)
    }

    fn add_module(
        &mut self,
        id: Id,
        mut module: Module,
        items: Vec<syn::Item>,
        read: Read,
    ) -> Result<()> {
        for syntax in items {
            let whole = with_comments(&self.files[&module.file], range(&syntax));
            match syntax {
                syn::Item::Use(import) => {
                    let (mut found, reach) = (Vec::new(), Reach::of(&import.vis));
                    imported(&import.tree, Vec::new(), &mut found);
                    let alone = (found.len() == 1).then(|| range(&import));
                    module
                        .imports
                        .extend(found.into_iter().map(|(name, path)| Import {
                            name,
                            path,
                            reach,
                            alone: alone.clone(),
                        }));
                }
                syn::Item::Mod(inner) => self.add_inner(&id, &module, inner, whole, read)?,
                syntax => {
                    let (reach, name) = header(&syntax)
                        .map_or((Reach::Module, String::new()), |(visibility, name)| {
                            (Reach::of(visibility), name.to_string())
                        });
                    self.index
                        .entry(child(&id, &name))
                        .or_insert(self.items.len());
                    self.items.push(Item {
                        module: id.clone(),
                        name,
                        syntax,
                        range: whole,
                        reach,
                    });
                }
            }
        }
        self.modules.insert(id, module);
        Ok(())
    }

    fn add_inner(
        &mut self,
        parent_id: &[String],
        parent: &Module,
        inner: syn::ItemMod,
        declaration: Range<usize>,
        read: Read,
    ) -> Result<()> {
        let (name, reach) = (inner.ident.to_string(), Reach::of(&inner.vis));
        let (id, stem) = (
            child(parent_id, &name),
            format!("{}{}", parent.folder, name.trim_start_matches("r#")),
        );
        // Of two declarations under `cfg`, the first counts.
        if self.modules.contains_key(&id) {
            return Ok(());
        }
        if let Some((braces, items)) = inner.content {
            let module = Module {
                file: parent.file.clone(),
                folder: format!("{stem}/"),
                reach,
                declaration,
                end: braces.span.close().byte_range().start,
                imports: Vec::new(),
            };
            return self.add_module(id, module, items, read);
        }
        let given = inner
            .attrs
            .iter()
            .filter(|one| one.path().is_ident("path"))
            .find_map(|one| match &one.meta.require_name_value().ok()?.value {
                syn::Expr::Lit(syn::ExprLit {
                    lit: syn::Lit::Str(path),
                    ..
                }) => Some(tidy_path(&(folder_of(&parent.file) + &path.value()))),
                _ => None,
            });
        let candidates = match given {
            Some(file) => vec![(folder_of(&file), file)],
            None => [format!("{stem}.rs"), format!("{stem}/mod.rs")]
                .map(|file| (format!("{stem}/"), file))
                .into(),
        };
        for (folder, file) in candidates {
            if self.add_file(
                id.clone(),
                &file,
                folder,
                (reach, declaration.clone()),
                read,
            )? {
                break;
            }
        }
        Ok(())
    }
}

fn folder_of(file: &str) -> String {
    file[..file.rfind('/').map_or(0, |slash| slash + 1)].to_owned()
}

fn with_comments(text: &str, mut range: Range<usize>) -> Range<usize> {
    while let Some(above) = text[..range.start]
        .trim_end_matches([' ', '\t'])
        .strip_suffix('\n')
    {
        let line = above[above.rfind('\n').map_or(0, |end| end + 1)..].trim_start();
        if !line.starts_with("//") || line.starts_with("//!") {
            break;
        }
        range.start = above.len() - line.len();
    }
    range
}

fn imported(tree: &UseTree, mut path: Vec<String>, found: &mut Vec<(Option<String>, Vec<String>)>) {
    let (ident, rename) = match tree {
        UseTree::Path(step) => {
            return imported(&step.tree, child(&path, &step.ident.to_string()), found);
        }
        UseTree::Group(group) => {
            return group
                .items
                .iter()
                .for_each(|tree| imported(tree, path.clone(), found));
        }
        UseTree::Glob(_) => return found.push((None, path)),
        UseTree::Name(name) => (&name.ident, None),
        UseTree::Rename(name) => (&name.ident, Some(name.rename.to_string())),
    };
    if ident != "self" {
        path.push(ident.to_string());
    }
    found.push((rename.or_else(|| path.last().cloned()), path));
}

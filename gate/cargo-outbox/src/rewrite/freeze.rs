//! Copies the released definitions that an edit has changed into a module of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::Visibility;

use super::attributes::outbox_changes;
use super::edits::splice;
use super::names::Target;
use super::tree::{Id, Item, Reach, Tree, child, header, range};
use crate::error::{Error, Result};

/// The released items of one crate's events that have changed, and those that contain them.
pub struct Frozen<'t> {
    pub old: &'t Tree,
    pub new: &'t Tree,
    /// Where the copies go.
    pub module: Id,
    /// By their released paths.
    pub items: BTreeSet<Id>,
}

impl<'t> Frozen<'t> {
    /// `events` are released paths. The module has no name yet.
    pub fn of([old, new]: [&'t Tree; 2], events: &BTreeSet<Id>, home: Id) -> Result<Self> {
        let mut frozen = Self {
            old,
            new,
            module: home,
            items: events.clone(),
        };
        let uses: BTreeMap<_, _> = old
            .reached(events)
            .into_iter()
            .map(|id| (old.uses(&id), id))
            .map(|(uses, id)| (id, uses))
            .collect();
        let changed: Vec<_> = uses
            .keys()
            .filter(|id| frozen.has_changed(id))
            .cloned()
            .collect();
        frozen.items.extend(changed);
        while let Some((id, _)) = uses
            .iter()
            .find(|(id, uses)| !frozen.items.contains(*id) && !uses.is_disjoint(&frozen.items))
        {
            frozen.items.insert(id.clone());
        }
        // A private function of another module, such as a default's, cannot be imported.
        let is_hidden = |id: &&Id| {
            old.item(id).is_some_and(|item| {
                !item.is_type()
                    && item.reach == Reach::Module
                    && !frozen.module.is_empty()
                    && !frozen.module.starts_with(&item.module)
            })
        };
        while let Some(id) = frozen
            .items
            .iter()
            .filter_map(|id| uses.get(id))
            .flatten()
            .filter(is_hidden)
            .find(|id| !frozen.items.contains(*id))
        {
            frozen.items.insert(id.clone());
        }
        let mut names = BTreeMap::new();
        for id in &frozen.items {
            if let Some(other) = names.insert(id.last(), id) {
                return Err(Error::Rewrite(format!(
                    "`{}` and `{}` have one name, and both would be copied into one module: rename one of them in a release of its own",
                    other.join("::"),
                    id.join("::")
                )));
            }
        }
        Ok(frozen)
    }

    pub fn has_changed(&self, id: &Id) -> bool {
        let meaning = |tree: &Tree, id| {
            tree.parts(id)
                .iter()
                .map(|part| without_remarks(part.syntax.to_token_stream()))
                .collect::<Vec<_>>()
        };
        meaning(self.old, id) != meaning(self.new, &self.now(id))
    }

    /// Where a released item is today.
    pub fn now(&self, id: &Id) -> Id {
        moved(id, self.old, self.new)
    }

    /// The path of an item's copy, for code in `from`.
    pub fn path_to(&self, id: &Id, from: &[String]) -> String {
        let name = &id[id.len() - 1];
        if *from == self.module {
            return name.clone();
        }
        format!("{}::{name}", self.new.path_to(&self.module, from))
    }

    /// The imports and the copies, with the `events` first.
    pub fn source(&self, events: &BTreeSet<Id>) -> String {
        let (mut imports, mut copies) = (BTreeMap::new(), String::new());
        for id in events.iter().chain(self.items.difference(events)) {
            for part in self.old.parts(id) {
                let text = self.old.source(part).1;
                let mut changes = self.opened(part);
                if events.contains(&part.id()) {
                    changes.extend(outbox_changes(part, text, &["decode_only"], "decode_only"));
                }
                copies += &self.copy(part, changes, &mut imports);
                copies += "\n\n";
            }
        }
        let group = |path: &str| match path.split("::").next() {
            Some("std" | "core" | "alloc") => 0,
            Some("crate" | "super") => 2,
            _ => 1,
        };
        let mut groups = [String::new(), String::new(), String::new()];
        for (name, path) in imports {
            let rename = if path.rsplit("::").next() == Some(&name) {
                String::new()
            } else {
                format!(" as {name}")
            };
            groups[group(&path)].extend(["use ", &path, &rename, ";\n"]);
        }
        groups.join("\n") + "\n" + &copies
    }

    /// An item's text, with paths that hold in the new module.
    fn copy(
        &self,
        item: &Item,
        mut changes: Vec<(Range<usize>, String)>,
        imports: &mut BTreeMap<String, String>,
    ) -> String {
        let text = self.old.source(item).1;
        for mention in self.old.mentions(item) {
            let path = match &mention.target {
                Target::Own(id) if self.items.contains(id) => self.path_to(id, &self.module),
                Target::Own(id) => self.new.path_to(&self.now(id), &self.module),
                Target::Outside(path) => path.join("::"),
            };
            let name = mention.written.join("::");
            let is_free = mention.written.len() == 1
                && path.contains("::")
                && self.items.iter().all(|id| id.last() != Some(&name));
            if path == name
                || is_free && *imports.entry(name.clone()).or_insert(path.clone()) == path
            {
                continue;
            }
            // An attribute that is being replaced holds the path too.
            match changes
                .iter_mut()
                .find(|(place, _)| place.contains(&mention.range.start))
            {
                Some((_, new)) => *new = new.replace(&format!("= {name}"), &format!("= {path}")),
                None => changes.push((mention.range, path)),
            }
        }
        splice(text, item.range.clone(), changes)
    }

    /// The edits that let the conversions see an item and its fields.
    fn opened(&self, item: &Item) -> Vec<(Range<usize>, String)> {
        let text = self.old.source(item).1;
        let private = if item.module == self.module[..self.module.len() - 1] {
            "pub(super) "
        } else {
            "pub(crate) "
        };
        let open = |visibility: &Visibility, start: usize| match visibility {
            Visibility::Public(_) => None,
            Visibility::Restricted(_) => Some((range(visibility), "pub(crate)".to_owned())),
            Visibility::Inherited => Some((start..start, private.to_owned())),
        };
        let after = |attributes: &[syn::Attribute], start| {
            attributes.last().map_or(start, |last| {
                text.len() - text[range(last).end..].trim_start().len()
            })
        };
        let mut changes = Vec::new();
        if let (Some((visibility, _)), true) = (header(&item.syntax), item.is_type()) {
            let attributes = if let syn::Item::Type(alias) = &item.syntax {
                &alias.attrs
            } else {
                item.attributes()
            };
            changes.extend(open(
                visibility,
                after(attributes, range(&item.syntax).start),
            ));
        }
        if let syn::Item::Struct(own) = &item.syntax {
            changes.extend(own.fields.iter().filter_map(|field| {
                open(
                    &field.vis,
                    field.ident.as_ref().map_or(range(&field.ty), range).start,
                )
            }));
        }
        changes
    }
}

/// The path in `to` of an item of `from`. It has moved if exactly one item of its name is new there.
pub fn moved(id: &Id, from: &Tree, to: &Tree) -> Id {
    if to.item(id).is_some() || from.item(id).is_none() {
        return id.clone();
    }
    let arrived: Vec<_> = to
        .items
        .iter()
        .filter(|item| Some(&item.name) == id.last() && from.item(&item.id()).is_none())
        .collect();
    if let [only] = arrived[..] {
        child(&only.module, &only.name)
    } else {
        id.clone()
    }
}

/// Tokens without the attributes that change nothing on the wire.
fn without_remarks(tokens: TokenStream) -> Vec<String> {
    let mut kept = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            kept.push(token.to_string());
            continue;
        };
        let inner = without_remarks(group.stream());
        if kept.last().is_some_and(|last| last == "#")
            && inner
                .first()
                .is_some_and(|name| ["doc", "derive", "allow"].contains(&name.as_str()))
        {
            kept.pop();
        } else {
            kept.push(format!("({})", inner.join(" ").trim_end_matches(" ,")));
        }
    }
    kept
}

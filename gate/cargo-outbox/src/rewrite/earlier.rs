//! The code that serves only earlier versions of events.

use std::collections::BTreeSet;

use super::attributes::derives;
use super::edits::Edits;
use super::tree::{Id, Item, Tree, range};

pub struct Earlier<'t> {
    /// The types that only earlier versions use, and the conversions from and to those.
    pub(super) items: Vec<&'t Item>,
    /// What the newest versions use.
    pub(super) live: BTreeSet<Id>,
}

impl<'t> Earlier<'t> {
    pub fn of(tree: &'t Tree) -> Self {
        let events: Vec<_> = tree
            .items
            .iter()
            .filter(|item| derives(item, "OutboxEvent"))
            .collect();
        let chains = events
            .iter()
            .flat_map(|event| tree.mentions(event))
            .filter(|one| one.is_chain);
        let earlier: BTreeSet<_> = chains.filter_map(|one| one.own().cloned()).collect();
        let live = tree.reached(
            &(&events
                .iter()
                .map(|event| event.id())
                .collect::<BTreeSet<_>>()
                - &earlier),
        );
        let types = &tree.reached(&earlier) - &live;
        let converts = |item| {
            tree.impl_header(item).is_some_and(|(name, named)| {
                name.ends_with("From") && named.iter().any(|id| types.contains(id))
            })
        };
        Self {
            items: tree
                .items
                .iter()
                .filter(|item| types.contains(&item.id()) || converts(item))
                .collect(),
            live,
        }
    }

    /// Empties the conversions. They were written for the released types, and an edit may keep them from compiling.
    pub fn set_aside(&self, tree: &Tree) -> Edits {
        let mut edits = Edits::default();
        for item in &self.items {
            let syn::Item::Impl(block) = &item.syntax else {
                continue;
            };
            // A conversion that serde itself uses belongs to its type.
            let types = tree
                .impl_header(item)
                .map(|(_, types)| types)
                .unwrap_or_default();
            if types
                .iter()
                .any(|id| tree.parts(id).iter().any(|part| std::ptr::eq(*part, *item)))
            {
                continue;
            }
            for member in &block.items {
                if let syn::ImplItem::Fn(function) = member {
                    let (file, text) = tree.source(item);
                    let lines = "\n".repeat(text[range(&function.block)].matches('\n').count());
                    edits.replace(
                        file,
                        range(&function.block),
                        format!("{{ todo!(\"see the .before-outbox file\") {lines}}}"),
                    );
                }
            }
        }
        edits
    }
}

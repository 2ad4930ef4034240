//! The edits that end a version: first its writing, and one release later its reading.

use std::collections::BTreeSet;

use super::attributes::setting;
use super::edits::Edits;
use super::tree::{Id, Item, Tree};

/// The structs of a version, and of the one that upcasts from it.
pub struct Versions<'v> {
    pub retiring: &'v Id,
    pub next: &'v Id,
}

/// `still_written` are the other structs that are enqueued, or that a downcast makes.
pub fn stop_writing(tree: &Tree, versions: &Versions, still_written: &BTreeSet<Id>) -> Edits {
    let mut edits = Edits::default();
    if let Some((own, next)) = tree.item(versions.retiring).zip(tree.item(versions.next)) {
        edits.change_outbox(tree, next, &["downcast_to"], "");
        if setting(own.attributes(), "outbox", &["decode_only"]).is_none() {
            edits.change_outbox(tree, own, &[], "decode_only");
        }
    }
    let unwritten = &tree.reached([versions.retiring]) - &tree.reached(still_written);
    for item in &tree.items {
        let takes_reference = tree.source(item).1[item.range.clone()].contains("From<&");
        if takes_reference
            && tree.impl_header(item).is_some_and(|(name, types)| {
                name.ends_with("From")
                    && types.len() > 1
                    && types.last().is_some_and(|id| unwritten.contains(id))
            })
        {
            edits.remove(tree.source(item), &item.range);
        }
    }
    edits
}

/// `others` are the structs of all versions that stay, and `newest` those of each event's last.
pub fn remove(
    tree: &Tree,
    versions: &Versions,
    aggregate: &str,
    [others, newest]: [&BTreeSet<Id>; 2],
) -> Edits {
    let (mut edits, home) = (
        Edits::default(),
        &versions.retiring[..versions.retiring.len() - 1],
    );
    if let Some(next) = tree.item(versions.next) {
        let is_said = aggregate == "default"
            || setting(next.attributes(), "outbox", &["aggregate"]).is_some();
        let added = if is_said {
            "oldest".to_owned()
        } else {
            format!("oldest, aggregate = {aggregate:?}")
        };
        edits.change_outbox(tree, next, &["upcast_from"], &added);
    }
    // Beside today's events, a type may have other uses.
    let is_frozen = newest.iter().all(|id| id[..id.len() - 1] != *home);
    let mut gone = &tree.reached([versions.retiring]) - &tree.reached(others);
    gone.retain(|id| id == versions.retiring || is_frozen && id[..id.len() - 1] == *home);
    let is_gone = |item: &&Item| {
        gone.contains(&item.id())
            || tree
                .impl_header(item)
                .is_some_and(|(_, types)| types.iter().any(|id| gone.contains(id)))
    };
    tree.items
        .iter()
        .filter(is_gone)
        .for_each(|item| edits.remove(tree.source(item), &item.range));

    let module = &tree.modules[home];
    let (removed, kept): (Vec<_>, Vec<_>) = tree
        .items
        .iter()
        .filter(|item| item.module == home)
        .partition(is_gone);
    let has_modules = tree
        .modules
        .keys()
        .any(|id| id.len() > home.len() && id.starts_with(home));
    match tree
        .modules
        .get(&home[..home.len() - 1])
        .filter(|_| kept.is_empty() && !has_modules)
    {
        Some(parent) => {
            edits.remove(
                (&parent.file, &tree.files[&parent.file]),
                &module.declaration,
            );
            if parent.file != module.file {
                edits.delete(module.file.clone());
            }
        }
        None if is_frozen => {
            let names = |items: &[&Item]| {
                items
                    .iter()
                    .flat_map(|item| tree.mentions(item))
                    .map(|one| one.written[0].clone())
                    .collect::<BTreeSet<_>>()
            };
            let (unused, text) = (&names(&removed) - &names(&kept), &tree.files[&module.file]);
            for import in module.imports.iter().filter(|import| {
                import
                    .name
                    .as_ref()
                    .is_some_and(|name| unused.contains(name))
            }) {
                import.alone.iter().for_each(|place| {
                    edits.replace(
                        &module.file,
                        place.start
                            ..place.end + text[place.end..].find('\n').map_or(0, |end| end + 1),
                        "",
                    )
                });
            }
        }
        None => {}
    }
    edits
}

//! The edits that turn the edited events of one crate into new versions.

use std::collections::BTreeSet;
use std::path::Path;

use outbox_contract::contract::EventVersion;
use proc_macro2::{TokenStream, TokenTree};

use super::attributes::derives;
use super::convert::impls;
use super::earlier::Earlier;
use super::edits::{Edits, indentation, rustfmt, with_endings_of};
use super::expression::Way;
use super::freeze::{Frozen, moved};
use super::tree::{Id, Item, Tree, child, header, range};
use super::types::Type;
use crate::error::{Error, Result};

/// An event whose released version is about to be frozen.
pub struct Event {
    pub id: EventVersion,
    /// Of its struct today.
    pub path: Id,
    pub downcasts: bool,
}

pub struct Surroundings<'s> {
    pub root: &'s Path,
    pub edition: &'s str,
    pub earlier: &'s Earlier<'s>,
    /// Every Rust file of the workspace, also tests and examples.
    pub files: &'s [String],
}

/// Events of one crate that share a changed type get one module. Gives what they use, and no source defines.
pub fn plan(
    trees @ [old, new]: [&Tree; 2],
    events: Vec<Event>,
    around: &Surroundings,
    edits: &mut Edits,
) -> Result<Vec<String>> {
    edits.edition = Some(around.edition.to_owned());
    let mut groups: Vec<(Vec<Event>, BTreeSet<Id>)> = Vec::new();
    for event in events {
        let mut items = Frozen::of(trees, &[moved(&event.path, new, old)].into(), Id::new())?.items;
        let mut together = Vec::new();
        for (others, theirs) in groups
            .extract_if(.., |(_, theirs)| !theirs.is_disjoint(&items))
            .collect::<Vec<_>>()
        {
            together.extend(others);
            items.extend(theirs);
        }
        together.push(event);
        groups.push((together, items));
    }
    let unseen = groups
        .iter()
        .map(|(events, _)| plan_module(trees, events, around, edits));
    Ok(unseen.collect::<Result<Vec<_>>>()?.concat())
}

fn plan_module(
    trees @ [old, new]: [&Tree; 2],
    events: &[Event],
    around: &Surroundings,
    edits: &mut Edits,
) -> Result<Vec<String>> {
    let released = |event: &Event| moved(&event.path, new, old);
    if let Some(event) = events
        .iter()
        .find(|event| old.item(&released(event)).is_none())
    {
        return Err(Error::Rewrite(format!(
            "the baseline has no struct `{}` for {}: give it its released name again, or write the version by hand",
            event.path.join("::"),
            event.id
        )));
    }
    let roots: BTreeSet<_> = events.iter().map(released).collect();
    let mut home = events[0].path[..events[0].path.len() - 1].to_vec();
    while events.iter().any(|event| !event.path.starts_with(&home)) {
        home.pop();
    }
    let mut frozen = Frozen::of(trees, &roots, home.clone())?;
    let (name, file) = module_name(&frozen, events, around.root);
    frozen.module.push(name.clone());

    let pair = |event: &Event| {
        (
            Type::Frozen(released(event), Vec::new()),
            Type::Own(event.path.clone(), Vec::new()),
        )
    };
    let (up, _) = impls(
        &frozen,
        &events.iter().map(pair).collect::<Vec<_>>(),
        Way::Up,
    );
    let (down, cloned) = impls(
        &frozen,
        &events
            .iter()
            .filter(|event| event.downcasts)
            .map(pair)
            .collect::<Vec<_>>(),
        Way::Down,
    );
    let renames: Vec<_> = events
        .iter()
        .filter_map(|event| Some((event, next_name(event)?)))
        .collect();
    let renamed = |code: &str| {
        renames.iter().fold(code.to_owned(), |code, (event, next)| {
            rename_live(&code, &frozen, event, next)
        })
    };

    let titles: Vec<_> = events.iter().map(|event| event.id.to_string()).collect();
    let mut code = format!(
        "//! Released versions, and their conversions to the next.\n//!\n//! - {}\n\n{}",
        titles.join("\n//! - "),
        frozen.source(&roots)
    );
    for conversion in up.iter().chain(&down) {
        let Some(item) = conversion.beside.as_ref().and_then(|id| new.item(id)) else {
            code.extend([renamed(&conversion.code), "\n\n".to_owned()]);
            continue;
        };
        insert_after(
            new,
            item,
            &rustfmt(&renamed(&conversion.code), around.edition, around.root)?,
            edits,
        );
    }
    let parent = &new.modules[&home];
    edits.write(
        file,
        with_endings_of(
            &new.files[&parent.file],
            &rustfmt(&code, around.edition, around.root)?,
        ),
    );
    declare(&frozen, events, edits);

    mark_next_versions(&frozen, events, edits);
    derive_clone(new, &cloned, edits);
    retarget_earlier(&frozen, around.earlier, edits);
    for (event, next) in &renames {
        rename_callers(new, (event, next), around, edits);
    }
    Ok(old
        .reached(&roots)
        .iter()
        .filter(|id| old.item(id).is_none())
        .filter_map(|id| id.last().cloned())
        .collect())
}

fn insert_after(new: &Tree, item: &Item, formatted: &str, edits: &mut Edits) {
    let (file, text) = new.source(item);
    let indent = indentation(text, item.range.start);
    let lines = formatted.lines().map(|line| {
        if line.is_empty() {
            "\n".to_owned()
        } else {
            format!("\n{indent}{line}")
        }
    });
    edits.replace(
        file,
        item.range.end..item.range.end,
        "\n".to_owned() + &lines.collect::<String>(),
    );
}

fn mark_next_versions(frozen: &Frozen, events: &[Event], edits: &mut Edits) {
    let new = frozen.new;
    for event in events {
        let Some(item) = new.item(&event.path) else {
            continue;
        };
        let previous = frozen.path_to(&moved(&event.path, new, frozen.old), &item.module);
        let version = if next_name(event).is_some() {
            String::new()
        } else {
            format!("version = {}, ", event.id.version + 1)
        };
        let downcast = if event.downcasts {
            format!(", downcast_to = {previous}")
        } else {
            String::new()
        };
        edits.change_outbox(
            new,
            item,
            &["version", "upcast_from", "downcast_to", "oldest"],
            &format!("{version}upcast_from = {previous}{downcast}"),
        );
    }
}

/// For the types that a downcast clones, and those inside them.
fn derive_clone(new: &Tree, cloned: &[Id], edits: &mut Edits) {
    for id in new.reached(cloned) {
        let is_cloned_by_hand = new.parts(&id).iter().any(|part| {
            new.impl_header(part)
                .is_some_and(|(name, _)| name == "Clone")
        });
        if let Some(item) = new
            .item(&id)
            .filter(|item| !derives(item, "Clone") && !is_cloned_by_hand)
        {
            edits.derive_clone(new, item);
        }
    }
}

/// After the one event, or after the type that several share, so that two branches do not make the same file.
fn module_name(frozen: &Frozen, events: &[Event], root: &Path) -> (String, String) {
    let is_event = |id: &Id| events.iter().any(|event| event.path == frozen.now(id));
    let shared = frozen
        .items
        .iter()
        .find(|id| events.len() > 1 && !is_event(id) && frozen.has_changed(id));
    let mut stem = String::new();
    for letter in shared
        .and_then(|id| id.last())
        .unwrap_or(&events[0].id.name)
        .chars()
    {
        if !stem.ends_with('_')
            && !stem.is_empty()
            && (letter.is_uppercase() || !letter.is_alphanumeric())
            || stem.is_empty() && letter.is_ascii_digit()
        {
            stem.push('_');
        }
        stem.extend(
            letter
                .to_lowercase()
                .filter(|letter| letter.is_alphanumeric()),
        );
    }
    let mut name = format!(
        "{stem}_v{}",
        events
            .iter()
            .map(|event| event.id.version)
            .max()
            .unwrap_or(1)
    );
    loop {
        let file = format!("{}{name}.rs", frozen.new.modules[&frozen.module].folder);
        if !root.join(&file).exists()
            && !frozen
                .new
                .modules
                .contains_key(&child(&frozen.module, &name))
        {
            return (name, file);
        }
        name.push_str("_more");
    }
}

/// Before the first event of its parent, or else at the parent's end.
fn declare(frozen: &Frozen, events: &[Event], edits: &mut Edits) {
    let (home, name) = frozen.module.split_at(frozen.module.len() - 1);
    let (module, structs) = (
        &frozen.new.modules[home],
        events
            .iter()
            .filter_map(|event| frozen.new.item(&event.path)),
    );
    let text = &frozen.new.files[&module.file];
    let conditions: BTreeSet<_> = structs
        .clone()
        .map(|item| super::attributes::conditions(item.attributes(), frozen.new.source(item).1))
        .collect();
    let condition = conditions
        .first()
        .filter(|_| conditions.len() == 1)
        .map_or("", String::as_str);
    let declaration = format!("{condition}pub mod {};", name[0]);
    match structs
        .filter(|item| item.module == home)
        .map(|item| item.range.start)
        .min()
    {
        Some(start) => {
            let line = format!("\n{}", indentation(text, start));
            edits.replace(
                &module.file,
                start..start,
                format!("{}\n{line}", declaration.replace('\n', &line)),
            );
        }
        None => edits.replace(
            &module.file,
            module.end..module.end,
            format!("\n{declaration}\n"),
        ),
    }
}

/// `OrderPlacedV2` for `OrderPlacedV1`. A name without its version stays.
fn next_name(event: &Event) -> Option<String> {
    let stem = event
        .path
        .last()?
        .strip_suffix(&format!("V{}", event.id.version))?;
    Some(format!("{stem}V{}", event.id.version + 1))
}

/// In a conversion the copy has the same name as today's struct, so only their paths tell them apart.
fn rename_live(code: &str, frozen: &Frozen, event: &Event, next: &str) -> String {
    let (name, mut renamed, mut done) = (&event.path[event.path.len() - 1], String::new(), 0);
    let copy = format!("{}::", frozen.module[frozen.module.len() - 1]);
    for place in idents(code, name) {
        let before = &code[..place.start];
        // Beside today's struct the copy has the path, and in the frozen module today's struct has it.
        if if code.contains(&copy) {
            !before.ends_with(&copy)
        } else {
            before.ends_with("::")
        } {
            renamed.extend([&code[done..place.start], next]);
            done = place.end;
        }
    }
    renamed + &code[done..]
}

/// Points the code of still earlier versions at the copies.
fn retarget_earlier(frozen: &Frozen, Earlier { items, live }: &Earlier, edits: &mut Edits) {
    let tree = frozen.new;
    for item in items
        .iter()
        .filter(|item| item.module[0] == frozen.module[0])
    {
        let (module, is_mixed) = (
            &tree.modules[&item.module],
            live.iter().any(|id| id[..id.len() - 1] == item.module),
        );
        for mention in tree.mentions(item) {
            let Some(copied) = frozen
                .items
                .iter()
                .find(|id| Some(&frozen.now(id)) == mention.own())
            else {
                continue;
            };
            let path = frozen.path_to(copied, &item.module);
            let import = module.imports.iter().find(|import| {
                import.name.as_slice() == mention.written
                    && import.path.last() == mention.written.last()
            });
            match import
                .and_then(|import| import.alone.clone())
                .filter(|_| !is_mixed)
            {
                Some(import) => edits.replace(&module.file, import, format!("use {path};")),
                None => edits.replace(&module.file, mention.range, path),
            }
        }
    }
}

fn rename_callers(
    tree: &Tree,
    (event, next): (&Event, &str),
    around: &Surroundings,
    edits: &mut Edits,
) {
    let name = &event.path[event.path.len() - 1];
    // Another crate may have a copy of its own.
    let has_own = |krate: &String| {
        *krate != event.path[0]
            && tree
                .items
                .iter()
                .any(|item| item.module[0] == *krate && item.name == *name)
    };
    for file in around.files {
        let text = std::fs::read_to_string(around.root.join(file)).unwrap_or_default();
        if !text.contains(name)
            || tree
                .modules
                .iter()
                .any(|(id, module)| module.file == *file && has_own(&id[0]))
        {
            continue;
        }
        let namesakes = namesakes(tree, file, event);
        for place in idents(&text, name) {
            let qualifier = text[..place.start].strip_suffix("::").and_then(|path| {
                path.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_')
                    .next()
            });
            if namesakes.contains(&place.end)
                || qualifier.is_some_and(|of| of.starts_with(char::is_uppercase))
            {
                continue;
            }
            if !around
                .earlier
                .items
                .iter()
                .any(|item| tree.source(item).0 == file && item.range.contains(&place.start))
            {
                edits.replace(file, place, next);
            }
        }
    }
}

/// Where a variant or another item of the event's name ends. A variant's name may be stored somewhere.
fn namesakes(tree: &Tree, file: &str, event: &Event) -> BTreeSet<usize> {
    let mut ends = BTreeSet::new();
    for item in tree.items.iter().filter(|item| tree.source(item).0 == file) {
        if let syn::Item::Enum(own) = &item.syntax {
            ends.extend(own.variants.iter().map(|variant| range(&variant.ident).end));
        }
        ends.extend(
            header(&item.syntax)
                .filter(|_| item.id() != event.path)
                .map(|(_, name)| range(name).end),
        );
        let others = tree.mentions(item).into_iter().filter(|one| {
            one.own()
                .is_some_and(|id| *id != event.path && tree.item(id).is_some())
        });
        ends.extend(others.map(|one| one.range.end));
    }
    ends
}

/// Where `name` stands as a token, in order.
fn idents(code: &str, name: &str) -> Vec<std::ops::Range<usize>> {
    fn search(tokens: TokenStream, name: &str, found: &mut Vec<std::ops::Range<usize>>) {
        for token in tokens {
            match token {
                TokenTree::Ident(ident) if ident == name => found.push(ident.span().byte_range()),
                TokenTree::Group(group) => search(group.stream(), name, found),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    search(
        code.replacen('\u{feff}', "   ", 1)
            .parse()
            .unwrap_or_default(),
        name,
        &mut found,
    );
    found
}

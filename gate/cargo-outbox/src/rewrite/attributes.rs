//! Reads and edits the attributes of a struct.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};

use super::edits::{Edits, indentation};
use super::tree::{Item, Tree, range};

/// The runs of tokens between commas, each with its place in the file.
pub fn settings(tokens: TokenStream) -> Vec<(Vec<TokenTree>, Range<usize>)> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let runs =
        tokens.split(|token| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ','));
    runs.filter_map(|run| {
        Some((
            run.to_vec(),
            run.first()?.span().byte_range().start..run.last()?.span().byte_range().end,
        ))
    })
    .collect()
}

/// Each `#[name(…)]`, with its tokens.
fn lists<'a>(
    attributes: &'a [syn::Attribute],
    name: &'a str,
) -> impl Iterator<Item = (&'a syn::Attribute, TokenStream)> {
    attributes
        .iter()
        .filter(move |one| one.path().is_ident(name))
        .filter_map(|one| Some((one, one.meta.require_list().ok()?.tokens.clone())))
}

/// The tokens of the first setting with one of these keys in a `#[name(…)]`.
pub fn setting(attributes: &[syn::Attribute], name: &str, keys: &[&str]) -> Option<Vec<TokenTree>> {
    let mut all = lists(attributes, name)
        .flat_map(|(_, tokens)| settings(tokens))
        .map(|(setting, _)| setting);
    all.find(|setting| keys.contains(&setting[0].to_string().as_str()))
}

pub fn derives(item: &Item, name: &str) -> bool {
    lists(item.attributes(), "derive")
        .flat_map(|(_, tokens)| tokens)
        .any(|token| token.to_string() == name)
}

/// The `cfg` attributes, as they are written.
pub fn conditions(attributes: &[syn::Attribute], text: &str) -> String {
    lists(attributes, "cfg")
        .flat_map(|(one, _)| [&text[range(one)], "\n"])
        .collect()
}

/// The edits that take the settings `removed` out of a struct's `#[outbox(…)]`, and put `added` in.
pub fn outbox_changes(
    item: &Item,
    text: &str,
    removed: &[&str],
    added: &str,
) -> Vec<(Range<usize>, String)> {
    let (mut changes, mut added) = (Vec::new(), Some(added).filter(|added| !added.is_empty()));
    for (attribute, tokens) in lists(item.attributes(), "outbox") {
        let mut all = settings(tokens);
        let count = all.len();
        all.retain(|(setting, _)| !removed.contains(&setting[0].to_string().as_str()));
        if all.len() < count || added.is_some() {
            let kept: Vec<_> = all
                .into_iter()
                .map(|(_, place)| &text[place])
                .chain(added.take())
                .collect();
            let place = range(attribute);
            changes.push(match kept[..] {
                [] => (
                    place.start..text.len() - text[place.end..].trim_start().len(),
                    String::new(),
                ),
                _ => (place, format!("#[outbox({})]", kept.join(", "))),
            });
        }
    }
    if let (Some(added), Some(last)) = (added, item.attributes().last()) {
        let end = range(last).end;
        changes.push((
            end..end,
            format!(
                "\n{}#[outbox({added})]",
                indentation(text, item.range.start)
            ),
        ));
    }
    changes
}

impl Edits {
    pub(super) fn change_outbox(
        &mut self,
        tree: &Tree,
        item: &Item,
        removed: &[&str],
        added: &str,
    ) {
        let (file, text) = tree.source(item);
        for (place, new) in outbox_changes(item, text, removed, added) {
            self.replace(file, place, new);
        }
    }

    pub(super) fn derive_clone(&mut self, tree: &Tree, item: &Item) {
        if let Some(first) =
            lists(item.attributes(), "derive").find_map(|(_, tokens)| tokens.into_iter().next())
        {
            let start = first.span().byte_range().start;
            self.replace(tree.source(item).0, start..start, "Clone, ");
        }
    }
}

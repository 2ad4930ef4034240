//! The paths that an item mentions, and the items that it leads to.

use std::collections::BTreeSet;
use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

use super::attributes::settings;
use super::names::Target;
use super::tree::{Id, Item, Tree, range};

/// The settings of serde, schemars and the outbox whose values are code.
const CODE: &str = "as crate default deserialize_as deserialize_with example from getter into payload_limit remote schema_with serialize_as \
                    serialize_with skip_serializing_if try_from with";
const CHAIN: [&str; 2] = ["upcast_from", "downcast_to"];
/// The traits whose impls belong to a type's form on the wire, or that its derives may need.
const ATTACHED: &str =
    "Clone Debug Default Deserialize Eq Hash JsonSchema Ord PartialEq PartialOrd Serialize";
/// These belong to it too, if serde goes through a conversion.
const CONVERTING: &str = "Display From FromStr Into TryFrom";

pub struct Mention {
    pub target: Target,
    /// The segments that name the target, as they are written.
    pub written: Vec<String>,
    pub range: Range<usize>,
    /// Whether it names the previous version of an event.
    pub is_chain: bool,
}

impl Mention {
    pub fn own(&self) -> Option<&Id> {
        if let Target::Own(id) = &self.target {
            Some(id)
        } else {
            None
        }
    }
}

impl Tree {
    pub(super) fn mentions(&self, item: &Item) -> Vec<Mention> {
        let mut paths = Paths {
            text: self.source(item).1,
            found: Vec::new(),
            parameters: Vec::new(),
        };
        paths.visit_item(&item.syntax);
        let free = paths
            .found
            .iter()
            .filter(|(segments, _)| !paths.parameters.contains(&segments[0].0));
        let resolve = |(segments, is_chain): &(Segments, bool)| {
            let mut written: Vec<_> = segments.iter().map(|(name, _)| name.clone()).collect();
            let (target, taken) = self.resolve(&item.module, &written);
            written.truncate(taken);
            Mention {
                target,
                written,
                range: segments[0].1.start..segments[taken - 1].1.end,
                is_chain: *is_chain,
            }
        };
        free.map(resolve).collect()
    }

    /// The name of an impl's trait, and the workspace's types before its body. The last is the one that it is for.
    pub(super) fn impl_header(&self, item: &Item) -> Option<(String, Vec<Id>)> {
        let syn::Item::Impl(block) = &item.syntax else {
            return None;
        };
        let (name, end) = (
            block.trait_.as_ref()?.0.segments.last()?.ident.to_string(),
            range(&block.self_ty).end,
        );
        let mentions = self.mentions(item);
        let types = mentions
            .iter()
            .filter(|one| one.range.end <= end)
            .filter_map(Mention::own);
        Some((
            name,
            types
                .filter(|id| self.item(id).is_some_and(Item::is_type))
                .cloned()
                .collect(),
        ))
    }

    /// An item, and the impls by which it is read and written.
    pub(super) fn parts(&self, id: &Id) -> Vec<&Item> {
        let Some(own) = self.item(id) else {
            return Vec::new();
        };
        let text = |one| &self.source(own).1[range(one)];
        let converts = own.attributes().iter().map(text).any(|text| {
            text.starts_with("#[serde") && (text.contains("from") || text.contains("into"))
        });
        let may_be_about_it = |item: &&Item| {
            item.name.is_empty()
                && item.module[0] == id[0]
                && self.source(item).1[item.range.clone()].contains(&own.name)
        };
        let impls = self.items.iter().filter(may_be_about_it).filter(|item| {
            self.impl_header(item).is_some_and(|(name, types)| {
                let is_in = |list: &str| list.split(' ').any(|known| known == name);
                types.last() == Some(id) && is_in(ATTACHED)
                    || converts && types.contains(id) && is_in(CONVERTING)
            })
        });
        [own].into_iter().chain(impls).collect()
    }

    /// What the parts of an item mention, without an earlier version.
    pub(super) fn uses(&self, id: &Id) -> BTreeSet<Id> {
        let mentions = self
            .parts(id)
            .into_iter()
            .flat_map(|part| self.mentions(part));
        mentions
            .filter(|one| !one.is_chain)
            .filter_map(|one| one.own().cloned())
            .filter(|id| !self.modules.contains_key(id))
            .collect()
    }

    pub(super) fn reached<'i>(&self, roots: impl IntoIterator<Item = &'i Id>) -> BTreeSet<Id> {
        let (mut pending, mut reached) = (
            roots.into_iter().cloned().collect::<Vec<_>>(),
            BTreeSet::new(),
        );
        while let Some(id) = pending.pop() {
            if reached.insert(id.clone()) {
                pending.extend(self.uses(&id));
            }
        }
        reached
    }
}

type Segments = Vec<(String, Range<usize>)>;

struct Paths<'t> {
    text: &'t str,
    found: Vec<(Segments, bool)>,
    /// The names of generic parameters.
    parameters: Vec<String>,
}

impl Paths<'_> {
    fn in_attribute(&mut self, name: &str, tokens: TokenStream) {
        for (setting, whole) in settings(tokens) {
            match &setting[..] {
                _ if name == "derive" => self.in_text(whole, false),
                [TokenTree::Ident(inner), TokenTree::Group(group)] => {
                    self.in_attribute(&inner.to_string(), group.stream())
                }
                [TokenTree::Ident(key), TokenTree::Punct(_), value, ..] => {
                    let (key, value) =
                        (key.to_string(), value.span().byte_range().start..whole.end);
                    let is_text = key == "example" && self.text[value.clone()].contains('"');
                    if CHAIN.contains(&key.as_str())
                        || CODE.split(' ').any(|code| code == key) && !is_text
                    {
                        self.in_text(value, CHAIN.contains(&key.as_str()));
                    }
                }
                _ => {}
            }
        }
    }

    /// serde's attributes hold their paths in strings.
    fn in_text(&mut self, within: Range<usize>, is_chain: bool) {
        let (mut at, mut last_end) = (within.start, None);
        for piece in self.text[within]
            .split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_')
        {
            let word =
                piece.trim_end_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
            if word.starts_with(|letter: char| !letter.is_ascii_digit()) {
                let segment = (word.to_owned(), at..at + word.len());
                match self.found.last_mut() {
                    Some((path, _))
                        if last_end.is_some_and(|end| self.text[end..at].trim() == "::") =>
                    {
                        path.push(segment)
                    }
                    _ => self.found.push((vec![segment], is_chain)),
                }
                last_end = Some(at + word.len());
            }
            at += piece.len();
        }
    }
}

impl Visit<'_> for Paths<'_> {
    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.found.push((
                path.segments
                    .iter()
                    .map(|one| (one.ident.to_string(), range(&one.ident)))
                    .collect(),
                false,
            ));
        }
        visit::visit_path(self, path);
    }

    fn visit_type_param(&mut self, parameter: &syn::TypeParam) {
        self.parameters.push(parameter.ident.to_string());
        visit::visit_type_param(self, parameter);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        match &attribute.meta {
            syn::Meta::List(list) => {
                self.in_attribute(&self.text[range(&list.path)], list.tokens.clone())
            }
            syn::Meta::Path(path) => self.visit_path(path),
            syn::Meta::NameValue(_) => {}
        }
    }
}

//! The items of a file, with those of its modules and inherent impls.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::visit::Visit;

use super::location::Location;
use super::tokens::{Token, attributes, flatten, has_word, settings, words};

pub(super) struct Item {
    pub kind: Kind,
    pub location: Location,
    /// With its attributes.
    pub tokens: Vec<Token>,
    /// Its names, also those in paths that an attribute gives as a string.
    pub mentions: BTreeSet<String>,
    /// The named fields of a struct, or of an enum's variants.
    pub fields: Vec<Field>,
}

pub(super) enum Kind {
    /// A struct, an enum or an alias.
    Type(String),
    /// A function, a constant, a trait or a macro's definition.
    Named(String),
    /// The names in the trait, and those in the type that it is for.
    Impl { of: Vec<String>, on: Vec<String> },
    /// A macro's call.
    Call(String),
    /// `use … as …`, or a module's header, or whatever else can change what a name means.
    Scope,
}

pub(super) struct Field {
    pub name: String,
    pub line: usize,
    /// The strings in its attributes, such as another name.
    pub spellings: Vec<String>,
    /// The type's last name, if the field is flattened.
    pub flattened: Option<String>,
}

impl Item {
    pub fn name(&self) -> Option<&str> {
        if let Kind::Type(name) | Kind::Named(name) = &self.kind {
            Some(name)
        } else {
            None
        }
    }

    fn new(kind: Kind, file: &str, line: usize, tokens: Vec<Token>) -> Self {
        let paths = attributes(&tokens)
            .flat_map(|(inside, _)| settings(inside))
            .filter(|(key, _)| *key != "doc");
        let quoted = paths.flat_map(|(_, path)| {
            path.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        });
        Self {
            kind,
            location: Location {
                file: file.to_owned(),
                line,
            },
            mentions: words(&tokens).chain(quoted).map(str::to_owned).collect(),
            tokens,
            fields: Vec::new(),
        }
    }
}

/// A file that is no list of items, as one for `include!` may be, counts as one macro call.
pub(super) fn parse(file: &str, text: &str) -> Vec<Item> {
    let mut items = Vec::new();
    match syn::parse_file(text) {
        Ok(parsed) => {
            let inner = parsed
                .attrs
                .iter()
                .flat_map(|attribute| flatten(attribute.to_token_stream()));
            items.push(Item::new(Kind::Scope, file, 1, inner.collect()));
            add(file, parsed.items, &mut items);
        }
        Err(_) => {
            let tokens = text
                .parse()
                .map_or_else(|_| vec![Token::Text(text.to_owned())], flatten);
            items.push(Item::new(Kind::Call(String::new()), file, 1, tokens));
        }
    }
    items
}

fn add(file: &str, parsed: Vec<syn::Item>, items: &mut Vec<Item>) {
    let names = |tokens: proc_macro2::TokenStream| {
        words(&flatten(tokens))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    for mut item in parsed {
        // What stands inside these is an item of its own.
        match &mut item {
            syn::Item::Mod(module) => add(
                file,
                module
                    .content
                    .take()
                    .map(|(_, inner)| inner)
                    .unwrap_or_default(),
                items,
            ),
            syn::Item::Impl(block) if block.trait_.is_none() => {
                for member in std::mem::take(&mut block.items) {
                    let kind = match &member {
                        syn::ImplItem::Fn(function) => Kind::Named(function.sig.ident.to_string()),
                        syn::ImplItem::Const(constant) => Kind::Named(constant.ident.to_string()),
                        _ => Kind::Call(String::new()),
                    };
                    items.push(Item::new(kind, file, 1, flatten(member.to_token_stream())));
                }
            }
            _ => {}
        }
        let (kind, ident) = match &item {
            syn::Item::Struct(syn::ItemStruct { ident, .. })
            | syn::Item::Enum(syn::ItemEnum { ident, .. })
            | syn::Item::Type(syn::ItemType { ident, .. }) => {
                (Kind::Type(name(ident)), Some(ident))
            }
            syn::Item::Const(syn::ItemConst { ident, .. }) if ident == "_" => {
                (Kind::Call(String::new()), None)
            }
            syn::Item::Const(syn::ItemConst { ident, .. })
            | syn::Item::Static(syn::ItemStatic { ident, .. })
            | syn::Item::Trait(syn::ItemTrait { ident, .. })
            | syn::Item::Macro(syn::ItemMacro {
                ident: Some(ident), ..
            })
            | syn::Item::Fn(syn::ItemFn {
                sig: syn::Signature { ident, .. },
                ..
            }) => (Kind::Named(name(ident)), Some(ident)),
            syn::Item::Impl(syn::ItemImpl {
                trait_: Some((path, ..)),
                self_ty,
                ..
            }) => (
                Kind::Impl {
                    of: names(path.to_token_stream()),
                    on: names(self_ty.to_token_stream()),
                },
                None,
            ),
            syn::Item::Macro(call) => (
                Kind::Call(
                    names(call.mac.path.to_token_stream())
                        .pop()
                        .unwrap_or_default(),
                ),
                None,
            ),
            syn::Item::Use(_)
            | syn::Item::Mod(_)
            | syn::Item::Impl(_)
            | syn::Item::ExternCrate(_) => (Kind::Scope, None),
            _ => (Kind::Call(String::new()), None),
        };
        let line = ident.map_or(1, |ident| ident.span().start().line);
        let mut own = Item::new(kind, file, line, flatten(item.to_token_stream()));
        if matches!(own.kind, Kind::Type(_)) {
            own.visit_item(&item);
        }
        items.push(own);
    }
}

impl Visit<'_> for Item {
    fn visit_field(&mut self, field: &syn::Field) {
        let Some(ident) = &field.ident else { return };
        let attributes: Vec<_> = field
            .attrs
            .iter()
            .filter(|one| !one.path().is_ident("doc"))
            .flat_map(|one| flatten(one.to_token_stream()))
            .collect();
        let flattened =
            has_word(&attributes, "flatten").then(|| flatten(field.ty.to_token_stream()));
        self.fields.push(Field {
            name: name(ident),
            line: ident.span().start().line,
            spellings: settings(&attributes)
                .map(|(_, value)| value.to_owned())
                .collect(),
            flattened: flattened.and_then(|tokens| words(&tokens).last().map(str::to_owned)),
        });
    }
}

fn name(ident: &syn::Ident) -> String {
    ident.to_string().trim_start_matches("r#").to_owned()
}

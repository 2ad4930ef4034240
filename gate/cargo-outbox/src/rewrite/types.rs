//! The types of fields, with their names resolved and their aliases expanded.

use std::collections::BTreeMap;

use quote::ToTokens;

use super::attributes::derives;
use super::freeze::Frozen;
use super::names::Target;
use super::tree::{Id, Item, Tree};

/// Types of other crates that are `Copy`, by their last names.
const COPY: &str = "Date DateTime Decimal Duration IpAddr Ipv4Addr Ipv6Addr NaiveDate NaiveDateTime NaiveTime OffsetDateTime SocketAddr SystemTime \
                    Timestamp Uuid bool char f32 f64 i128 i16 i32 i64 i8 isize u128 u16 u32 u64 u8 usize";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    /// A copy, by its released path.
    Frozen(Id, Vec<Type>),
    /// In today's source.
    Own(Id, Vec<Type>),
    Outside(String, Vec<Type>),
    Tuple(Vec<Type>),
    Array(Box<Type>, String),
}

/// Where a type is written.
pub struct Scope<'t> {
    pub tree: &'t Tree,
    pub item: &'t Item,
    is_released: bool,
    arguments: BTreeMap<String, Type>,
}

impl Type {
    /// The last name and the arguments of another crate's type.
    pub fn outside(&self) -> Option<(&str, &[Self])> {
        let Self::Outside(path, arguments) = self else {
            return None;
        };
        Some((path.rsplit("::").next()?, arguments))
    }

    /// What it is made of, apart from fields.
    pub fn inner(&self) -> &[Self] {
        match self {
            Self::Frozen(_, inner)
            | Self::Own(_, inner)
            | Self::Outside(_, inner)
            | Self::Tuple(inner) => inner,
            Self::Array(item, _) => std::slice::from_ref(item),
        }
    }
}

impl<'t> Frozen<'t> {
    /// `None` unless the source defines it.
    pub fn definition(&self, of: &Type) -> Option<Scope<'t>> {
        let (tree, id, is_released) = match of {
            Type::Frozen(id, _) => (self.old, id, true),
            Type::Own(id, _) => (self.new, id, false),
            _ => return None,
        };
        let item = tree.item(id)?;
        let generics = match &item.syntax {
            syn::Item::Struct(item) => &item.generics,
            syn::Item::Enum(item) => &item.generics,
            syn::Item::Type(item) => &item.generics,
            _ => return None,
        };
        let arguments = generics
            .type_params()
            .map(|one| one.ident.to_string())
            .zip(of.inner().iter().cloned())
            .collect();
        Some(Scope {
            tree,
            item,
            is_released,
            arguments,
        })
    }

    pub fn type_of(&self, syntax: &syn::Type, scope: &Scope) -> Type {
        let all = |types: Vec<&syn::Type>| {
            types
                .into_iter()
                .map(|one| self.type_of(one, scope))
                .collect::<Vec<_>>()
        };
        let path = match syntax {
            syn::Type::Paren(inner) => return self.type_of(&inner.elem, scope),
            syn::Type::Tuple(tuple) => return Type::Tuple(all(tuple.elems.iter().collect())),
            syn::Type::Array(array) => {
                return Type::Array(
                    Box::new(self.type_of(&array.elem, scope)),
                    array.len.to_token_stream().to_string(),
                );
            }
            syn::Type::Path(path) if path.qself.is_none() => &path.path,
            other => return Type::Outside(other.to_token_stream().to_string(), Vec::new()),
        };
        let mut names: Vec<_> = path
            .segments
            .iter()
            .map(|one| one.ident.to_string())
            .collect();
        if let Some(argument) = scope.arguments.get(&names.join("::")) {
            return argument.clone();
        } else if names == ["Self"] {
            names = vec![scope.item.name.clone()];
        }
        let arguments = match path.segments.last().map(|last| &last.arguments) {
            Some(syn::PathArguments::AngleBracketed(given)) => all(given
                .args
                .iter()
                .filter_map(|one| {
                    if let syn::GenericArgument::Type(one) = one {
                        Some(one)
                    } else {
                        None
                    }
                })
                .collect()),
            _ => Vec::new(),
        };
        let named = match scope.tree.resolve(&scope.item.module, &names) {
            (Target::Outside(start), taken) => {
                Type::Outside([&start, &names[taken..]].concat().join("::"), arguments)
            }
            (Target::Own(id), _) if !scope.is_released => Type::Own(id, arguments),
            (Target::Own(id), _) if self.items.contains(&id) => Type::Frozen(id, arguments),
            (Target::Own(id), _) => Type::Own(self.now(&id), arguments),
        };
        let inner = self
            .definition(&named)
            .filter(|inner| inner.item.id() != scope.item.id());
        match inner.as_ref().map(|inner| (inner, &inner.item.syntax)) {
            Some((inner, syn::Item::Type(alias))) => self.type_of(&alias.ty, inner),
            _ => named,
        }
    }

    /// Without its arguments, for code in `from`.
    pub fn name(&self, of: &Type, from: &[String]) -> String {
        match of {
            Type::Frozen(id, _) => self.path_to(id, from),
            Type::Own(id, _) => self.new.path_to(id, from),
            Type::Outside(path, _) => path.clone(),
            Type::Tuple(_) | Type::Array(..) => String::new(),
        }
    }

    pub fn spell(&self, of: &Type, from: &[String]) -> String {
        let inner = of
            .inner()
            .iter()
            .map(|one| self.spell(one, from))
            .collect::<Vec<_>>()
            .join(", ");
        match of {
            Type::Tuple(items) => format!("({inner}{})", if items.len() == 1 { "," } else { "" }),
            Type::Array(_, length) => format!("[{inner}; {length}]"),
            _ if inner.is_empty() => self.name(of, from),
            _ => format!("{}<{inner}>", self.name(of, from)),
        }
    }

    pub fn is_copy(&self, of: &Type) -> bool {
        let has_copies = || of.inner().iter().all(|one| self.is_copy(one));
        match (of.outside(), self.definition(of)) {
            (Some(("Option", _)), _) => has_copies(),
            (Some((name, _)), _) => {
                name.starts_with("NonZero") || COPY.split(' ').any(|known| known == name)
            }
            (_, Some(scope)) => derives(scope.item, "Copy") && has_copies(),
            _ => matches!(of, Type::Tuple(_) | Type::Array(..)) && has_copies(),
        }
    }
}

//! The few `#[serde(…)]` facts that decide how a marked field looks on the wire.

use proc_macro2::TokenTree;
use syn::{Attribute, ExprPath, LitStr, Meta, parse_quote};

use crate::attr::split_at_commas;

#[derive(Clone, Default)]
pub struct SerdeField {
    pub rename: Option<String>,
    pub serialize_with: Option<ExprPath>,
    pub skipped: bool,
}

impl SerdeField {
    /// Ignores what it cannot parse: serde's own derive reports that.
    pub fn read(attrs: &[Attribute]) -> Self {
        let mut field = Self::default();
        let lists = attrs.iter().filter_map(|attr| match &attr.meta {
            Meta::List(list) if list.path.is_ident("serde") => Some(list.tokens.clone()),
            _ => None,
        });
        for item in lists.flat_map(split_at_commas) {
            let [TokenTree::Ident(name), rest @ ..] = item.as_slice() else {
                continue;
            };
            let text = rest
                .last()
                .and_then(|last| syn::parse2::<LitStr>(last.clone().into()).ok());
            let path = text.as_ref().and_then(|text| text.parse::<ExprPath>().ok());
            match name.to_string().as_str() {
                "rename" => field.rename = text.map(|text| text.value()),
                "serialize_with" => field.serialize_with = path,
                "with" => {
                    field.serialize_with = path.map(|module| parse_quote!(#module::serialize))
                }
                "skip" | "skip_serializing" | "skip_deserializing" => field.skipped = true,
                _ => {}
            }
        }
        field
    }
}

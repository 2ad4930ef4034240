//! The code behind `#[derive(EventSet)]`.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Fields, GenericArgument, Path, PathArguments, Type};

use crate::attr::{Attrs, Place};
use crate::errors::Errors;
use crate::expand::pointing_at;

/// What a variant holds.
struct Member<'a> {
    variant: &'a Ident,
    /// As it is written.
    held: &'a Type,
    /// The event or the set, without its `Box`.
    events: &'a Type,
}

pub fn derive(input: &DeriveInput, runtime: &Path) -> TokenStream {
    let mut errors = Errors::default();
    let attrs = Attrs::read(&input.attrs, Place::Set, &mut errors);
    let chosen = attrs.value::<Path>("crate", &mut errors);
    let rt = chosen.as_ref().unwrap_or(runtime);
    let members = members(input, &mut errors);
    let are_versions = attrs.flag("versions", &mut errors).is_some() && !members.is_empty();
    let (ident, set) = (&input.ident, quote!(#rt::__private::set));
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let implement = |name: TokenStream, items: TokenStream| {
        quote! {
            #[automatically_derived]
            impl #impl_generics #name for #ident #type_generics #where_clause { #items }
        }
    };

    let lists = members
        .iter()
        .map(|Member { events, .. }| quote!(<#events as #rt::Events>::__MEMBERS));
    let chosen_variant = are_versions.then(|| quote!(let variant = #set::newest_variant(OUTBOX_VARIANTS, event_type, version, payload)?;));
    let arms = members.iter().enumerate().map(|(index, Member { variant, events, .. })| {
        let is_meant = if are_versions { quote!(variant == #index) } else { quote!(#set::holds(OUTBOX_VARIANTS[#index], event_type)) };
        quote! {
            if #is_meant {
                return <#events as #rt::Events>::__decode_member(event_type, version, payload).map(::core::convert::From::from).map(Self::#variant);
            }
        }
    });
    let decode = implement(
        quote!(#rt::Decode),
        quote! {
            fn decode(event_type: &str, version: u32, payload: &[u8]) -> ::core::result::Result<Self, #rt::DecodeError> {
                #chosen_variant
                #(#arms)*
                #rt::__private::unknown_type(event_type, version, payload)
            }
        },
    );

    let all = if are_versions {
        quote!(#set::span(OUTBOX_VARIANTS))
    } else {
        quote!(#set::join::<{ #set::count(OUTBOX_VARIANTS) }>(OUTBOX_VARIANTS))
    };
    let writers = members.iter().map(
        |Member {
             variant, events, ..
         }| quote!(Self::#variant(event) => <#events as #rt::Events>::__to_row(event),),
    );
    // After an error, some variants have no arm.
    let rest = (errors.count() > 0).then(|| quote!(_ => ::core::unreachable!(),));
    let events = implement(
        quote!(#rt::Events),
        quote! {
            const __MEMBERS: &[#rt::__private::Member] = &#all;

            fn __to_row(&self) -> ::core::result::Result<#rt::Row, #rt::EnqueueError> {
                match self {
                    #(#writers)*
                    #rest
                }
            }
        },
    );
    let markers = [quote!(#rt::EventSet), quote!(#rt::Writable)]
        .map(|name| implement(name, TokenStream::new()));
    let (conversions, checks) = (
        conversions(ident, &members),
        checks(ident, &members, are_versions, &set),
    );
    // Expands to nothing, except in the builds that `cargo outbox` makes.
    let declare = (errors.count() == 0).then(|| {
        let line = quote_spanned!(ident.span()=> ::core::line!());
        let test = format_ident!("__outbox_set_{}", ident.unraw());
        quote!(#rt::__declare! { set #ident, #line, #test })
    });
    quote! {
        #errors
        const _: () = {
            const OUTBOX_VARIANTS: #set::Variants = &[#(#lists),*];
            #decode
            #events
            #(#markers)*
            #conversions
            #checks
        };
        #declare
    }
}

fn conversions(ident: &Ident, members: &[Member]) -> TokenStream {
    // A type that stands twice has an error of its own.
    let mut seen = HashSet::new();
    let pairs = members.iter().flat_map(|member| {
        [
            (member.variant, member.held),
            (member.variant, member.events),
        ]
    });
    let distinct = pairs.filter(|(_, source)| seen.insert(source.to_token_stream().to_string()));
    let conversion = |(variant, source)| {
        quote! {
            #[automatically_derived]
            impl ::core::convert::From<#source> for #ident {
                fn from(event: #source) -> Self {
                    Self::#variant(::core::convert::From::from(event))
                }
            }
        }
    };
    distinct.map(conversion).collect()
}

fn checks(ident: &Ident, members: &[Member], are_versions: bool, set: &TokenStream) -> TokenStream {
    let check = |(
        index,
        Member {
            variant, events, ..
        },
    ): (usize, &Member)| {
        let (is_wrong, message) = if are_versions {
            (
                quote!(!#set::follows(OUTBOX_VARIANTS, #index)),
                format!(
                    "`{variant}` is not a later version of the variant before it: `versions` takes one event, oldest first, with no `upcast_from` between the variants"
                ),
            )
        } else {
            (
                quote!(#set::repeats(OUTBOX_VARIANTS, #index)),
                format!(
                    "`{variant}` repeats an event that `{ident}` already has: keep one variant for each event, \
                     with its newest version, which reads the older ones too"
                ),
            )
        };
        quote_spanned! {pointing_at(events)=>
            const _: () = if #is_wrong { ::core::panic!("{}", #message) };
        }
    };
    members.iter().enumerate().skip(1).map(check).collect()
}

fn unboxed(held: &Type) -> &Type {
    match held {
        Type::Group(group) => unboxed(&group.elem),
        Type::Path(path) => {
            if let Some(last) = path.path.segments.last().filter(|last| last.ident == "Box")
                && let PathArguments::AngleBracketed(generics) = &last.arguments
                && let Some(GenericArgument::Type(inner)) = generics.args.first()
            {
                inner
            } else {
                held
            }
        }
        _ => held,
    }
}

fn members<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Vec<Member<'a>> {
    let Data::Enum(data) = &input.data else {
        errors.at(
            &input.ident,
            "a set is an enum with one variant for each event; for a struct, derive `OutboxEvent`",
        );
        return Vec::new();
    };
    if !input.generics.params.is_empty() {
        errors.at(
            &input.generics,
            "a set cannot be generic: name each event's type in a variant",
        );
        return Vec::new();
    }
    if data.variants.is_empty() {
        errors.at(
            &input.ident,
            "this set is empty: add a variant such as `Placed(OrderPlacedV1)`",
        );
    }
    let mut members = Vec::new();
    for variant in &data.variants {
        let inner = variant.fields.iter().map(|field| &field.attrs);
        for attrs in inner.chain([&variant.attrs]) {
            Attrs::read(attrs, Place::Variant, errors);
        }
        match &variant.fields {
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                let held = &fields.unnamed[0].ty;
                members.push(Member {
                    variant: &variant.ident,
                    held,
                    events: unboxed(held),
                })
            }
            _ => errors.at(
                &variant.ident,
                format!(
                    "a variant holds exactly one event: write `{}(TheEventV1)`",
                    variant.ident
                ),
            ),
        }
    }
    members
}

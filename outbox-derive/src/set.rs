//! The code behind `#[derive(EventSet)]`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Fields, Path, Type};

use crate::attr::{Attrs, Place};
use crate::errors::Errors;
use crate::expand::pointing_at;

pub fn derive(input: &DeriveInput, runtime: &Path) -> TokenStream {
    let mut errors = Errors::default();
    let chosen =
        Attrs::read(&input.attrs, Place::Set, &mut errors).value::<Path>("crate", &mut errors);
    let rt = chosen.as_ref().unwrap_or(runtime);
    let members = members(input, &mut errors);
    let ident = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();

    let names = members
        .iter()
        .map(|(_, event)| quote!(<#event as #rt::OutboxEvent>::EVENT_TYPE));
    // Through the trait, as everywhere else, so that a type that is no event gets one error.
    let described = members.iter().map(|(_, event)| {
        quote! {
            #rt::__private::Member {
                event_type: <#event as #rt::OutboxEvent>::EVENT_TYPE,
                version: <#event as #rt::OutboxEvent>::VERSION,
                aggregate: <#event as #rt::OutboxEvent>::AGGREGATE,
            }
        }
    });
    let arms = members.iter().map(|(variant, event)| {
        quote! {
            if event_type == <#event as #rt::OutboxEvent>::EVENT_TYPE {
                return <#event as #rt::OutboxEvent>::__decode(version, payload).map(Self::#variant);
            }
        }
    });
    let writers = members
        .iter()
        .map(|(variant, event)| quote!(Self::#variant(event) => <#event as #rt::OutboxEvent>::__row(event),));
    // After an error, some variants have no arm.
    let rest = (errors.count() > 0).then(|| quote!(_ => ::core::unreachable!(),));
    let checks = members.iter().enumerate().skip(1).map(|(index, (variant, event))| {
        let message = format!(
            "`{variant}` repeats an event that `{ident}` already has: keep one variant for each event, \
             with its newest version, which reads the older ones too"
        );
        quote_spanned! {pointing_at(event)=>
            const _: () = if #rt::__private::repeats(OUTBOX_NAMES, #index) { ::core::panic!("{}", #message) };
        }
    });
    let checks = (members.len() > 1).then(|| {
        quote! {
            const _: () = {
                const OUTBOX_NAMES: &[&str] = &[#(#names),*];
                #(#checks)*
            };
        }
    });
    // Expands to nothing, except in the builds that `cargo outbox` makes.
    let declare = (errors.count() == 0).then(|| {
        let line = quote_spanned!(ident.span()=> ::core::line!());
        let test = format_ident!("__outbox_set_{}", ident.unraw());
        quote!(#rt::__declare! { set #ident, #line, #test })
    });
    quote! {
        #errors
        #[automatically_derived]
        impl #impl_generics #rt::Decode for #ident #type_generics #where_clause {
            fn decode(event_type: &str, version: u32, payload: &[u8]) -> ::core::result::Result<Self, #rt::DecodeError> {
                #(#arms)*
                #rt::__private::unknown_type(event_type, version, payload)
            }
        }
        #[automatically_derived]
        impl #impl_generics #rt::Events for #ident #type_generics #where_clause {
            const __MEMBERS: &[#rt::__private::Member] = &[#(#described),*];

            fn __to_row(&self) -> ::core::result::Result<#rt::Row, #rt::EnqueueError> {
                match self {
                    #(#writers)*
                    #rest
                }
            }
        }
        #checks
        #declare
    }
}

fn members<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Vec<(&'a Ident, &'a Type)> {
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
                members.push((&variant.ident, &fields.unnamed[0].ty))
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

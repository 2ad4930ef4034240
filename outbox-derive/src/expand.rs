//! The code behind `#[derive(OutboxEvent)]`. A struct with mistakes still gets its impls, so that
//! the code which uses it adds no errors of its own.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Path, parse_quote};

use crate::errors::Errors;
use crate::event::{Event, Marked};

pub fn derive(input: &DeriveInput, runtime: &Path) -> TokenStream {
    let mut errors = Errors::default();
    let event = Event::read(input, &mut errors);
    let rt = event.runtime.as_ref().unwrap_or(runtime);
    let Event {
        name,
        version,
        doubtful,
        ..
    } = &event;
    let ident = &input.ident;

    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        generics.make_where_clause().predicates.push(parse_quote! {
            Self: #rt::__private::Serializes + #rt::__private::Deserializes + #rt::__private::HasSchema
        });
    }
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();

    let aggregate = match (&event.aggregate, &event.upcast_from) {
        (Some(aggregate), _) => quote!(#aggregate),
        (None, Some(previous)) => quote!(<#previous as #rt::OutboxEvent>::AGGREGATE),
        (None, None) => quote!("default"),
    };
    let doubtful = doubtful.then(|| {
        quote!(
            const __DOUBTFUL: bool = true;
        )
    });
    let decode_only = event.decode_only.then(|| {
        quote!(
            const __DECODE_ONLY: bool = true;
        )
    });
    let payload_limit = event.payload_limit.as_ref().map(
        |bytes| quote!(const __PAYLOAD_LIMIT: ::core::option::Option<usize> = ::core::option::Option::Some(#bytes);),
    );
    let codec = codec_methods(input, rt);
    let fields = field_methods(&event, rt);
    let upcast = upcast_method(&event, rt);
    let downcast = downcast_method(&event, rt);
    let denies_unknown = serde_tokens(&input.attrs)
        .iter()
        .any(|attr| attr.contains("serde") && attr.contains("deny_unknown_fields"))
        .then(|| {
            quote!(
                const __DENIES_UNKNOWN: bool = true;
            )
        });
    let chain = input
        .generics
        .params
        .is_empty()
        .then(|| chain_checks(&event, input, rt));
    let writable = (!event.decode_only).then(|| {
        quote! {
            #[automatically_derived]
            impl #impl_generics #rt::Writable for #ident #type_generics #where_clause {}
        }
    });
    let export = (errors.count() == 0).then(|| export(&event, input, rt));
    let line = quote_spanned!(ident.span()=> ::core::line!());
    let declare = (errors.count() == 0)
        .then(|| quote!(#rt::__declare! { event #ident, #line, #name, #version }));
    quote! {
        #errors
        #[automatically_derived]
        impl #impl_generics #rt::OutboxEvent for #ident #type_generics #where_clause {
            const EVENT_TYPE: &'static str = #name;
            const VERSION: u32 = #version;
            const AGGREGATE: &'static str = #aggregate;
            #doubtful
            #decode_only
            #denies_unknown
            #payload_limit
            #codec
            #fields
            #upcast
            #downcast
        }
        #writable
        #chain
        #export
        #declare
    }
}

/// `tokens`, as if the user had written them at `span`.
pub fn located(tokens: impl ToTokens, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens
        .into_token_stream()
        .into_iter()
        .map(relocate)
        .collect()
}

/// A span that points at the user's token, but that lints treat as generated code.
pub fn pointing_at(tokens: &impl Spanned) -> Span {
    Span::call_site().located_at(tokens.span())
}

/// `#[inline]` defers their machine code to the crates that call them.
fn codec_methods(input: &DeriveInput, rt: &Path) -> TokenStream {
    let this = located(quote!(Self), input.ident.span());
    let private = quote!(#rt::__private);
    if matches!(&input.data, syn::Data::Struct(data) if matches!(data.fields, syn::Fields::Unit)) {
        return quote! {
            fn __write(&self) -> #private::JsonResult<::std::string::String> {
                <#private::NoFields as #private::Serializes>::write(&#private::NoFields {})
            }
            fn __read(payload: &[u8]) -> ::core::result::Result<Self, #rt::DecodeError> {
                <::core::option::Option<#private::NoFields> as #private::Deserializes>::read(<Self as #rt::OutboxEvent>::EVENT_TYPE, <Self as #rt::OutboxEvent>::VERSION, payload).map(|_| Self)
            }
            fn __describe(settings: #private::SchemaSettings) -> #private::Schema {
                #private::NoFields::describe(<#this as #private::HasSchema>::describe(settings))
            }
        };
    }
    quote! {
        #[inline]
        fn __write(&self) -> #private::JsonResult<::std::string::String> {
            <#this as #private::Serializes>::write(self)
        }
        #[inline]
        fn __read(payload: &[u8]) -> ::core::result::Result<Self, #rt::DecodeError> {
            <#this as #private::Deserializes>::read(<Self as #rt::OutboxEvent>::EVENT_TYPE, <Self as #rt::OutboxEvent>::VERSION, payload)
        }
        #[inline]
        fn __describe(settings: #private::SchemaSettings) -> #private::Schema {
            <#this as #private::HasSchema>::describe(settings)
        }
    }
}

fn field_methods(event: &Event, rt: &Path) -> TokenStream {
    let imports = quote!(use #rt::__private::probe::*;);
    let keys = event.keys.iter().map(|key| wire_form(key, "key", rt));
    let id = event.id.as_ref().map(|id| {
        let id = wire_form(id, "id", rt);
        quote! {
            fn __id(&self) -> ::core::option::Option<#rt::__private::Wire> {
                #imports
                ::core::option::Option::Some(#id)
            }
        }
    });
    let time = event.occurred_at.as_ref().map(|time| {
        let wire = wire_form(time, "time", rt);
        // A time written as a bare number does not say its unit, but its type's own form does.
        let path = &time.path;
        quote! {
            fn __occurred_at(&self) -> ::core::option::Option<[#rt::__private::Wire; 2]> {
                #imports
                ::core::option::Option::Some([#wire, any((&&&any_field(&self.#(#path).*)).outbox_wire())])
            }
        }
    });
    let unordered = event.keys.is_empty().then(|| {
        quote!(
            const __UNORDERED: bool = true;
        )
    });
    quote! {
        #unordered
        #[inline]
        fn partition_key(&self) -> #rt::PartitionKey {
            #imports
            partition_key([#(#keys),*])
        }
        #id
        #time
    }
}

fn wire_form(field: &Marked, role: &str, rt: &Path) -> TokenStream {
    let path = &field.path;
    if let (Some(serialize), [_]) = (&field.serde.serialize_with, path.as_slice()) {
        return quote!(#rt::__private::Wire::with(|serializer| #serialize(&self.#(#path).*, serializer)));
    }
    let span = Span::call_site().located_at(field.span);
    let (accept, probe) = (
        format_ident!("{role}", span = span),
        format_ident!("{role}_field", span = span),
    );
    let rt = located(rt, span);
    quote_spanned! {span=>
        #rt::__private::probe::#accept((&&&#probe(&self.#(#path).*)).outbox_wire())
    }
}

fn upcast_method(event: &Event, rt: &Path) -> Option<TokenStream> {
    let previous = event.upcast_from.as_ref()?;
    let this = located(quote!(Self), previous.span());
    Some(quote! {
        const __OLDEST: u32 = <#previous as #rt::OutboxEvent>::__OLDEST;
        #[inline]
        fn __decode_earlier(version: u32, payload: &[u8]) -> ::core::result::Result<Self, #rt::DecodeError> {
            #rt::__private::upcast(
                <#previous as #rt::OutboxEvent>::__decode,
                <#previous as #rt::OutboxEvent>::VERSION,
                <#this as #rt::__private::UpcastFrom<#previous>>::upcast_from,
                version,
                payload,
            )
        }
    })
}

fn downcast_method(event: &Event, rt: &Path) -> Option<TokenStream> {
    let previous = event.downcast_to.as_ref()?;
    let this = located(quote!(Self), previous.span());
    Some(quote! {
        fn __older_forms(&self) -> ::std::vec::Vec<#rt::__private::Form> {
            #rt::__private::older_forms(<#this as #rt::__private::DowncastTo<#previous>>::downcast(self))
        }
    })
}

/// The rules about the previous version, which only the compiler can look up.
fn chain_checks(event: &Event, input: &DeriveInput, rt: &Path) -> TokenStream {
    let (Some(previous), false) = (&event.upcast_from, event.doubtful) else {
        return TokenStream::new();
    };
    let Event { name, version, .. } = event;
    let earlier = quote!(<#previous as #rt::OutboxEvent>);
    let (ident, previous_name) = (
        &input.ident,
        previous.to_token_stream().to_string().replace(' ', ""),
    );
    let check = |span: Span, holds: TokenStream, message: String| {
        quote_spanned! {span=>
            const _: () = if !(#earlier::__DOUBTFUL || #holds) { ::core::panic!("{}", #message) };
        }
    };
    let mut checks = check(
        pointing_at(previous),
        quote!(#earlier::VERSION < #version),
        format!(
            "`{previous_name}` is not older than version {version}: `upcast_from` names the previous version"
        ),
    );
    checks.extend(check(
        pointing_at(previous),
        quote!(#rt::__private::same(#earlier::EVENT_TYPE, #name)),
        format!(
            "`{ident}` is named \"{}\" but `{previous_name}` is not, and old consumers would skip a new name: \
             write `#[outbox(name = \"…\")]` with the name of `{previous_name}`",
            name.value()
        ),
    ));
    if let Some(target) = &event.downcast_to {
        let older = quote!(<#target as #rt::OutboxEvent>);
        checks.extend(check(
            pointing_at(target),
            quote!(#older::VERSION == #earlier::VERSION && #rt::__private::same(#older::EVENT_TYPE, #earlier::EVENT_TYPE)),
            format!("`downcast_to` names the previous version, which is `{previous_name}`; that one may name an older one"),
        ));
        checks.extend(check(
            pointing_at(target),
            quote!(!#older::__DENIES_UNKNOWN),
            format!("`{previous_name}` denies unknown fields, so its readers would refuse a message that also holds this version: remove `downcast_to`, and deploy readers first"),
        ));
    }
    if let Some(aggregate) = &event.aggregate {
        checks.extend(check(
            pointing_at(aggregate),
            quote!(#rt::__private::same(#earlier::AGGREGATE, #aggregate)),
            format!(
                "`{previous_name}` has another aggregate, and a chain keeps one: remove `aggregate` here to inherit it"
            ),
        ));
    }
    checks
}

/// Expands to nothing, except in the builds that `cargo outbox` makes.
fn export(event: &Event, input: &DeriveInput, rt: &Path) -> TokenStream {
    let Event {
        decode_only,
        unstable,
        ..
    } = event;
    let ident = &input.ident;
    let test = format_ident!("__outbox_export_{}", ident.unraw());
    let line = quote_spanned!(ident.span()=> ::core::line!());
    let keys = event
        .keys
        .iter()
        .map(Marked::wire_names)
        .map(|names| quote!(&[#(#names),*]));
    let compatibility = event
        .compatibility
        .as_ref()
        .map(syn::LitStr::value)
        .unwrap_or_default();
    let [previous, older] = [&event.upcast_from, &event.downcast_to].map(|other| {
        other.as_ref().map_or(
            quote!(0),
            |other| quote!(<#other as #rt::OutboxEvent>::VERSION),
        )
    });
    // Tells the tool when `cfg(test)` changes the struct.
    let mut hasher = DefaultHasher::new();
    if let syn::Data::Struct(data) = &input.data {
        for field in &data.fields {
            (&field.ident, field.ty.to_token_stream().to_string()).hash(&mut hasher);
            serde_tokens(&field.attrs).hash(&mut hasher);
        }
    }
    serde_tokens(&input.attrs).hash(&mut hasher);
    let fingerprint = format!("{:x}", hasher.finish());
    quote! {
        #rt::__export! {
            #ident, #test, #line, #fingerprint,
            key: &[#(#keys),*],
            upcast_from: #previous,
            downcast_to: #older,
            decode_only: #decode_only,
            unstable: #unstable,
            compatibility: #compatibility,
        }
    }
}

fn serde_tokens(attrs: &[syn::Attribute]) -> Vec<String> {
    let on_the_wire = |attr: &&syn::Attribute| {
        ["serde", "schemars", "outbox"]
            .iter()
            .any(|name| attr.path().is_ident(name))
    };
    attrs
        .iter()
        .filter(on_the_wire)
        .map(|attr| attr.to_token_stream().to_string())
        .collect()
}

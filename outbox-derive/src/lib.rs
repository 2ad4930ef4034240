//! The derive macros of `outbox-runtime`. Depend on that crate, which re-exports them.

mod attr;
mod errors;
mod event;
mod expand;
mod queries;
mod serde_attr;
mod set;
#[cfg(test)]
mod tests;
mod valid;

use proc_macro::TokenStream;
use proc_macro_crate::FoundCrate;
use syn::punctuated::Punctuated;
use syn::{DeriveInput, parse_macro_input, parse_quote};

/// Makes a struct one version of an event contract.
///
/// The struct also derives `Serialize`, `Deserialize` and `JsonSchema`.
///
/// | `#[outbox(…)]` | On | Meaning | Default |
/// |---|---|---|---|
/// | `name = "…"`, `version = N` | struct | identity on the wire | from the struct's name: `OrderPlacedV2`; no suffix is version 1 |
/// | `aggregate = "…"` | struct | picks the destination; with the key, the scope of ordering | that of `upcast_from`, else `"default"` |
/// | `upcast_from = Type` | struct | the previous version, which converts with `From` or `TryFrom` | required above version 1, unless `oldest` |
/// | `oldest` | struct | earlier versions are retired | |
/// | `decode_only` | struct | read, but no longer enqueued | |
/// | `unstable` | struct | not launched yet: the gate reports breaks without failing | |
/// | `compatibility = "…"` | struct | `full`, `backward` or `forward` in the gate | the gate's |
/// | `payload_limit = N` | struct | this version's largest payload, in bytes; a constant will do | that of `set_payload_limit` |
/// | `key` | field | the partition key; several make a JSON array | required, unless `unordered` or `decode_only` |
/// | `unordered` | struct | no key: each event's id serves as one | |
/// | `key = a.b` | struct | a nested field as the key | |
/// | `id` | field | the payload carries the event's id, a UUID | a new UUIDv7 |
/// | `occurred_at` | field | the payload carries the event's time | the time of the call |
/// | `crate = path` | struct | where `outbox_runtime` is re-exported | the dependency, under any name |
#[proc_macro_derive(OutboxEvent, attributes(outbox))]
pub fn derive_outbox_event(input: TokenStream) -> TokenStream {
    expand::derive(&parse_macro_input!(input as DeriveInput), &runtime_path()).into()
}

/// Makes an enum of events, which can be decoded, handled and enqueued.
///
/// Each variant holds the newest version of one event, or another set, and may box it. The enum gets `From` for each.
///
/// With `#[outbox(versions)]` the variants are versions of one event, oldest first, and none is upcast. A message is read
/// as the newest of them that it holds.
#[proc_macro_derive(EventSet, attributes(outbox))]
pub fn derive_event_set(input: TokenStream) -> TokenStream {
    set::derive(&parse_macro_input!(input as DeriveInput), &runtime_path()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn queries(input: TokenStream) -> TokenStream {
    let arguments =
        parse_macro_input!(input with Punctuated::<syn::LitStr, syn::Token![,]>::parse_terminated);
    let mut arguments = arguments.iter().map(syn::LitStr::value);
    let (folder, unsupported) = (arguments.next().unwrap_or_default(), arguments.next());
    let failed = |error| {
        syn::Error::new(
            proc_macro2::Span::call_site(),
            format!("cannot read {folder}: {error}"),
        )
        .into_compile_error()
    };
    queries::expand(&folder, unsupported.as_deref(), &runtime_path())
        .unwrap_or_else(failed)
        .into()
}

fn runtime_path() -> syn::Path {
    match proc_macro_crate::crate_name("outbox-runtime") {
        Ok(FoundCrate::Name(name)) => {
            let name = quote::format_ident!("{name}");
            parse_quote!(::#name)
        }
        Ok(FoundCrate::Itself) | Err(_) => parse_quote!(::outbox_runtime),
    }
}

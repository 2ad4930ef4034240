use syn::parse_quote;

fn pretty(tokens: proc_macro2::TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(tokens).unwrap())
}

fn expand_event(input: &syn::DeriveInput) -> String {
    let code = pretty(crate::expand::derive(
        input,
        &parse_quote!(::outbox_runtime),
    ));
    // The export holds a hash that differs between compiler versions.
    code.split("::outbox_runtime::__export!")
        .next()
        .unwrap()
        .to_owned()
}

#[test]
fn first_version() {
    insta::assert_snapshot!(expand_event(&parse_quote! {
        struct OrderPlaced { #[outbox(key)] order_id: Uuid, total: u32 }
    }));
}

#[test]
fn later_version() {
    insta::assert_snapshot!(expand_event(&parse_quote! {
        #[outbox(aggregate = "order", upcast_from = OrderPlacedV1, decode_only, key = order.id)]
        struct OrderPlacedV2 { #[outbox(id)] id: Uuid, order: Order }
    }));
}

#[test]
fn set() {
    let input = parse_quote!(
        enum ShopEvent {
            Placed(OrderPlacedV2),
            Granted(GrantedV1),
        }
    );
    insta::assert_snapshot!(pretty(crate::set::derive(
        &input,
        &parse_quote!(::outbox_runtime)
    )));
}

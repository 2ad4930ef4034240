//! Makes constants of the named statements in a folder of SQL files.
//!
//! `-- name: claim` starts a statement for every dialect, and `-- name: claim (sqlite, mysql)` one for those alone. Each
//! becomes `sqlite::CLAIM` and so on. `CLAIM`, which holds every dialect's text, exists only if none is missing.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs, io};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

const DIALECTS: [&str; 3] = ["postgres", "sqlite", "mysql"];

/// `unsupported` names a dialect that the crate refuses, and so has no statements for.
pub fn expand(
    folder: &str,
    unsupported: Option<&str>,
    runtime: &syn::Path,
) -> io::Result<TokenStream> {
    let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(folder);
    let (mut files, mut statements) = (Vec::new(), BTreeMap::<_, [Option<String>; 3]>::new());
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "sql") {
            continue;
        }
        for statement in fs::read_to_string(&path)?.split("-- name: ").skip(1) {
            let (header, text) = statement.split_once('\n').unwrap_or((statement, ""));
            let (name, chosen) = header.split_once(" (").unwrap_or((header, ""));
            let texts = statements.entry(name.trim().to_uppercase()).or_default();
            for (slot, dialect) in texts.iter_mut().zip(DIALECTS) {
                if (chosen.is_empty() || chosen.contains(dialect))
                    && slot.replace(format!("{}\n", text.trim_end())).is_some()
                {
                    return Err(io::Error::other(format!(
                        "`{name}` is there twice for {dialect}"
                    )));
                }
            }
        }
        files.push(path.to_string_lossy().into_owned());
    }
    files.sort();

    let (mut modules, mut complete) = (DIALECTS.map(|_| TokenStream::new()), TokenStream::new());
    for (name, texts) in &statements {
        let (name, mut fields) = (format_ident!("{name}"), Vec::new());
        for ((text, module), dialect) in texts.iter().zip(&mut modules).zip(DIALECTS) {
            let field = format_ident!("{dialect}");
            if unsupported == Some(dialect) {
                fields.push(quote!(#field: ""));
            } else if let Some(text) = text {
                module.extend(quote!(pub const #name: &str = #text;));
                fields.push(quote!(#field: #field::#name));
            }
        }
        if fields.len() == DIALECTS.len() {
            complete.extend(quote!(pub const #name: #runtime::__private::PerDialect<&str> = #runtime::__private::PerDialect { #(#fields),* };));
        }
    }
    let dialects = DIALECTS.map(|dialect| format_ident!("{dialect}"));
    Ok(quote! {
        // Cargo builds again when an included file changes.
        #(const _: &str = include_str!(#files);)*
        #(pub mod #dialects { #modules })*
        #complete
    })
}

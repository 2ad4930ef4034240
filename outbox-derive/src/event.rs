//! What a struct and its attributes say about an event.

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Expr, Field, Fields, LitInt, LitStr, Member, Path, Token, TypePath};

use crate::attr::{Attrs, Place};
use crate::errors::Errors;
use crate::serde_attr::SerdeField;
use crate::valid;

pub struct Event {
    pub name: LitStr,
    pub version: u32,
    pub aggregate: Option<LitStr>,
    pub upcast_from: Option<TypePath>,
    pub downcast_to: Option<TypePath>,
    pub decode_only: bool,
    pub unstable: bool,
    pub compatibility: Option<LitStr>,
    pub payload_limit: Option<Expr>,
    pub runtime: Option<Path>,
    pub keys: Vec<Marked>,
    pub id: Option<Marked>,
    pub occurred_at: Option<Marked>,
    /// The name, version or aggregate may not be what the user meant, so nothing is held against them.
    pub doubtful: bool,
}

/// A field, perhaps a nested one, that is the key, the id or the time.
#[derive(Clone)]
pub struct Marked {
    pub path: Vec<Member>,
    /// The attributes of the outermost field.
    pub serde: SerdeField,
    /// Where an error about its type points.
    pub span: Span,
}

impl Event {
    pub fn read(input: &DeriveInput, errors: &mut Errors) -> Self {
        let attrs = Attrs::read(&input.attrs, Place::Struct, errors);
        let (stem, suffix) = split_version(&input.ident);
        let name = attrs.value::<LitStr>("name", errors);
        let name = name.unwrap_or_else(|| LitStr::new(&stem, input.ident.span()));
        let version = attrs.value::<LitInt>("version", errors);
        let version = version.unwrap_or_else(|| LitInt::new(&suffix, input.ident.span()));
        let aggregate = attrs.value::<LitStr>("aggregate", errors);
        valid::wire_name("name", &name, errors);
        if let Some(aggregate) = &aggregate {
            valid::wire_name("aggregate", aggregate, errors);
        }
        let mut event = Self {
            name,
            version: valid::version(&version, errors),
            aggregate,
            upcast_from: attrs.value("upcast_from", errors),
            downcast_to: attrs.value("downcast_to", errors),
            doubtful: errors.count() > 0,
            decode_only: attrs.flag("decode_only", errors).is_some(),
            unstable: attrs.flag("unstable", errors).is_some(),
            compatibility: attrs.value("compatibility", errors),
            payload_limit: attrs.value("payload_limit", errors),
            runtime: attrs.value("crate", errors),
            keys: Vec::new(),
            id: None,
            occurred_at: None,
        };
        valid::compatibility(event.compatibility.as_ref(), errors);
        event.check_chain(&input.ident, &version, &attrs, errors);
        valid::shape(input, errors);
        if let Data::Struct(data) = &input.data
            && let Fields::Named(_) | Fields::Unit = &data.fields
        {
            event.read_fields(&input.ident, &data.fields, &attrs, errors);
        }
        event
    }

    fn check_chain(&mut self, ident: &Ident, version: &LitInt, attrs: &Attrs, errors: &mut Errors) {
        let oldest = attrs.flag("oldest", errors);
        if let Some(previous) = self
            .downcast_to
            .take_if(|previous| previous.path.is_ident(ident) || previous.path.is_ident("Self"))
        {
            errors.at(
                previous,
                "an event cannot be downcast to itself: name the previous version's struct",
            );
        } else if let Some(previous) = self
            .downcast_to
            .take_if(|_| !attrs.attempted("upcast_from"))
        {
            return errors.at(previous, "a version must read the one that it is written as: add `upcast_from` with the same struct");
        }
        if let Some(previous) = self
            .upcast_from
            .take_if(|previous| previous.path.is_ident(ident) || previous.path.is_ident("Self"))
        {
            errors.at(
                previous,
                "an event cannot be upcast from itself: name the previous version's struct",
            );
        } else if let (Some(oldest), Some(_)) = (oldest, &self.upcast_from) {
            errors.at(
                oldest,
                "`oldest` says that no earlier version is read, but `upcast_from` names one: remove one of them",
            );
        } else if self.version > 1 && !attrs.attempted("upcast_from") && !attrs.attempted("oldest")
        {
            let (name, number) = (self.name.value(), self.version);
            errors.at(
                version,
                format!(
                    "version {number} cannot read earlier `{name}` events: add `#[outbox(upcast_from = …)]` with \
                     version {}'s struct, or `#[outbox(oldest)]` if every earlier version is retired",
                    number - 1
                ),
            );
        }
    }

    fn read_fields(&mut self, ident: &Ident, fields: &Fields, outer: &Attrs, errors: &mut Errors) {
        let mut key_attempted = outer.attempted("key");
        for path in outer.values("key", field_path, errors) {
            let member =
                |field: &&Field| field.ident.clone().map(Member::Named).as_ref() == path.first();
            match fields.iter().find(member) {
                Some(field) => self.add_key(Marked::new(field, Some(path), "key", errors), errors),
                None => errors.at(
                    path.first(),
                    format!("`{ident}` has no such field: write the path of a field, as in `key = customer.id`"),
                ),
            }
        }
        for field in fields {
            let attrs = Attrs::read(&field.attrs, Place::Field, errors);
            key_attempted |= attrs.attempted("key");
            self.doubtful |= ["name", "version", "aggregate"]
                .iter()
                .any(|name| attrs.attempted(name));
            if attrs.flag("key", errors).is_some() {
                self.add_key(Marked::new(field, None, "key", errors), errors);
            }
            for (role, slot) in [("id", &mut self.id), ("occurred_at", &mut self.occurred_at)] {
                let Some(mark) = attrs.flag(role, errors) else {
                    continue;
                };
                if slot.is_some() {
                    errors.at(
                        mark,
                        format!("an event has one `{role}`: remove the mark from one field"),
                    );
                } else {
                    *slot = Some(Marked::new(field, None, role, errors));
                }
            }
        }
        match outer.flag("unordered", errors) {
            Some(mark) if key_attempted => errors.at(mark, "an `unordered` event has no key: remove either this or the `key`"),
            // A reader's own copy may leave out any field.
            None if !key_attempted && !outer.attempted("unordered") && !self.decode_only => errors.at(
                ident,
                format!(
                    "`{ident}` has no partition key: put `#[outbox(key)]` on the field that says which entity the event \
                     is about, or `#[outbox(unordered)]` on the struct if its events may arrive in any order"
                ),
            ),
            _ => {}
        }
    }

    fn add_key(&mut self, key: Marked, errors: &mut Errors) {
        if self.keys.iter().any(|other| other.path == key.path) {
            errors.at(
                key.path.last(),
                "this field is in the key twice: remove one `key`",
            );
        } else {
            self.keys.push(key);
        }
    }
}

impl Marked {
    fn new(field: &Field, path: Option<Vec<Member>>, role: &str, errors: &mut Errors) -> Self {
        let serde = SerdeField::read(&field.attrs);
        if serde.skipped {
            let message = format!(
                "the `{role}` must be in the payload: remove serde's `skip` from this field"
            );
            errors.at(&field.ident, message);
        }
        let path = path.unwrap_or_else(|| field.ident.iter().cloned().map(Member::Named).collect());
        let span = syn::spanned::Spanned::span(&path.last());
        Self { path, serde, span }
    }

    /// The path's names, as far as this struct alone can tell how they are spelled on the wire.
    pub fn wire_names(&self) -> Vec<String> {
        let names = self.path.iter().enumerate().map(|(depth, member)| {
            match (member, &self.serde.rename) {
                (_, Some(rename)) if depth == 0 => rename.clone(),
                (Member::Named(name), _) => name.unraw().to_string(),
                (Member::Unnamed(index), _) => index.index.to_string(),
            }
        });
        names.collect()
    }
}

fn field_path(input: ParseStream) -> syn::Result<Vec<Member>> {
    Ok(
        Punctuated::<Member, Token![.]>::parse_separated_nonempty(input)?
            .into_iter()
            .collect(),
    )
}

/// `OrderPlacedV2` gives `OrderPlaced` and `2`.
fn split_version(ident: &Ident) -> (String, String) {
    let whole = ident.unraw().to_string();
    match whole.rsplit_once('V') {
        Some((stem, digits))
            if !stem.is_empty()
                && !digits.is_empty()
                && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            (stem.to_owned(), digits.to_owned())
        }
        _ => (whole, "1".to_owned()),
    }
}

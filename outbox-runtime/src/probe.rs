//! How generated code reads a key, id or time field.
//!
//! Any serializable type may be one, a newtype included, except those listed as [`Unfit`]. Rust has no
//! negative bounds, so method resolution chooses: `(&&&field).outbox_wire()` tries the impl for unfit
//! types first, and its result then fails the bound of [`key`], [`id`] or [`time`].

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;

use serde::Serialize;

/// A field's JSON, or `None` if it has none.
pub struct Wire(pub(crate) Option<String>);

impl Wire {
    pub fn with(
        write: impl FnOnce(&mut serde_json::Serializer<Vec<u8>>) -> serde_json::Result<()>,
    ) -> Self {
        let mut serializer = serde_json::Serializer::new(Vec::with_capacity(48));
        Self(
            write(&mut serializer)
                .ok()
                .and_then(|()| String::from_utf8(serializer.into_inner()).ok()),
        )
    }

    pub(crate) fn parse<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.0.as_ref()?).ok()
    }
}

pub struct Field<'a, T, Role>(&'a T, PhantomData<Role>);
pub struct Judged<T>(Wire, PhantomData<T>);
pub struct Fit;
pub trait Unfit<Role> {}

pub trait Refuse<T> {
    fn outbox_wire(&self) -> Judged<T> {
        Judged(Wire(None), PhantomData)
    }
}
impl<T: Unfit<Role>, Role> Refuse<T> for &&Field<'_, T, Role> {}

pub trait Accept {
    fn outbox_wire(&self) -> Judged<Fit>;
}
impl<T: Serialize, Role> Accept for &Field<'_, T, Role> {
    fn outbox_wire(&self) -> Judged<Fit> {
        Judged(Wire(serde_json::to_string(self.0).ok()), PhantomData)
    }
}

/// For a type without `Serialize`, which serde's derive reports already.
pub trait Excuse {
    fn outbox_wire(&self) -> Judged<Fit> {
        Judged(Wire(None), PhantomData)
    }
}
impl<T, Role> Excuse for Field<'_, T, Role> {}

macro_rules! role {
    ($role:ident, $field:ident, $accept:ident, $(#[$message:meta])* $bound:ident) => {
        pub struct $role;
        $(#[$message])*
        pub trait $bound {}
        #[diagnostic::do_not_recommend]
        impl $bound for Fit {}
        pub fn $field<T>(value: &T) -> Field<'_, T, $role> {
            Field(value, PhantomData)
        }
        pub fn $accept<T: $bound>(judged: Judged<T>) -> Wire {
            judged.0
        }
    };
}
role! { KeyRole, key_field, key,
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be a partition key",
        label = "use a string, an integer, a UUID or a newtype of one, which is always present",
        note = "for a tuple or a struct, name its parts on the event, as in `#[outbox(key = sku.0, key = sku.1)]`"
    )]
    IsKey
}
role! { IdRole, id_field, id,
    #[diagnostic::on_unimplemented(message = "`{Self}` cannot be an event's id", label = "use a `Uuid` or a newtype of one")]
    IsId
}
role! { TimeRole, time_field, time,
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot be an event's time",
        label = "use `SystemTime`, or a type that is written as an RFC 3339 string"
    )]
    IsTime
}

pub fn any_field<T>(value: &T) -> Field<'_, T, ()> {
    Field(value, PhantomData)
}

pub fn any<T>(judged: Judged<T>) -> Wire {
    judged.0
}

macro_rules! unfit {
    ($([$($generics:tt)*] $type:ty),* $(,)?) => {
        $(impl<Role, $($generics)*> Unfit<Role> for $type {})*
    };
}
unfit! {
    [] f32, [] f64, [] bool, [] (), [] serde_json::Value, [T] Option<T>,
    [T] Vec<T>, [T] VecDeque<T>, [T] LinkedList<T>, [T] BinaryHeap<T>, [T] Box<[T]>, [T, const N: usize] [T; N],
    [T] BTreeSet<T>, [T, S] HashSet<T, S>, [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>,
    [A, B] (A, B), [A, B, C] (A, B, C), [A, B, C, D] (A, B, C, D),
}

macro_rules! only_keys {
    ($($integer:ty),*) => {
        $(impl Unfit<IdRole> for $integer {} impl Unfit<TimeRole> for $integer {})*
    };
}
only_keys!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

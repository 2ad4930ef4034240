//! Finds NaN and the infinities, which `serde_json` would write as `null` without a word.

use serde::ser::{self, Error as _, Serialize};
use serde_json::Error;

pub fn check(value: &impl Serialize) -> Result<(), Error> {
    value.serialize(Finite)
}

struct Finite;

macro_rules! accept {
    ($($method:ident($($type:ty),*) -> $output:ty = $value:expr;)*) => {
        $(fn $method(self, $(_: $type),*) -> Result<$output, Error> { Ok($value) })*
    };
    ($($method:ident($($type:ty),*)),*) => {
        accept! { $($method($($type),*) -> () = ();)* }
    };
}

macro_rules! descend {
    ($($method:ident($($type:ty),*)),*) => {
        $(fn $method<T: Serialize + ?Sized>(self, $(_: $type,)* value: &T) -> Result<(), Error> {
            value.serialize(self)
        })*
    };
}

impl ser::Serializer for Finite {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        if value.is_finite() {
            Ok(())
        } else {
            Err(Error::custom("JSON cannot hold NaN or an infinity"))
        }
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, _: &T) -> Result<(), Error> {
        Ok(())
    }

    accept! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_none(), serialize_unit(), serialize_unit_struct(&'static str),
        serialize_unit_variant(&'static str, u32, &'static str)
    }
    accept! {
        serialize_seq(Option<usize>) -> Self = Finite;
        serialize_tuple(usize) -> Self = Finite;
        serialize_tuple_struct(&'static str, usize) -> Self = Finite;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self = Finite;
        serialize_map(Option<usize>) -> Self = Finite;
        serialize_struct(&'static str, usize) -> Self = Finite;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self = Finite;
    }
    descend! {
        serialize_some(),
        serialize_newtype_struct(&'static str),
        serialize_newtype_variant(&'static str, u32, &'static str)
    }
}

macro_rules! compound {
    ($($trait:ident: $($method:ident($($type:ty)?)),+;)*) => {
        $(impl ser::$trait for Finite {
            type Ok = ();
            type Error = Error;
            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $type,)? value: &T) -> Result<(), Error> {
                value.serialize(Finite)
            })+
            accept! { end() }
        })*
    };
}
compound! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(&'static str);
    SerializeStructVariant: serialize_field(&'static str);
}

//! A statement's parameters and columns, which are all text.

use crate::error::Error;

macro_rules! texts {
    ($($value:expr),* $(,)?) => {
        [$($value.to_string()),*]
    };
}
pub(super) use texts;

pub(super) fn parse<T: std::str::FromStr>(text: &str) -> Result<T, Error> {
    text.parse().map_err(|_| Error::Damaged)
}

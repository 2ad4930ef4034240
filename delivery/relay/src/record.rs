//! A row of a result, in which every value is text.

use std::borrow::Cow;
use std::str::FromStr;

use crate::error::Error;

pub(crate) trait Cells: Send + Sync {
    /// `None` for NULL, and past the last column.
    fn cell(&self, column: usize) -> Option<&[u8]>;
}

pub(crate) struct Record(pub Box<dyn Cells>);

impl Record {
    pub fn is_null(&self, column: usize) -> bool {
        self.0.cell(column).is_none()
    }

    pub fn bytes(&self, column: usize) -> &[u8] {
        self.0.cell(column).unwrap_or_default()
    }

    pub fn text(&self, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(column))
    }

    pub fn optional(&self, column: usize) -> Option<String> {
        (!self.is_null(column)).then(|| self.text(column).into_owned())
    }

    pub fn flag(&self, column: usize) -> bool {
        matches!(self.bytes(column), b"t" | b"1")
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T, Error> {
        let unexpected = |_| {
            Error::database(format_args!(
                "column {column} of a result has an unexpected form"
            ))
        };
        self.text(column).parse().map_err(unexpected)
    }

    pub fn parse_optional<T: FromStr>(&self, column: usize) -> Result<Option<T>, Error> {
        (!self.is_null(column))
            .then(|| self.parse(column))
            .transpose()
    }

    /// As RFC 3339. PostgreSQL's own form in UTC is close to it, and much cheaper than `to_char`.
    pub fn time(&self, column: usize) -> String {
        let text = self.text(column);
        match text
            .strip_suffix("+00")
            .and_then(|text| text.split_once(' '))
        {
            Some((date, time)) => [date, "T", time, "Z"].concat(),
            None => text.into_owned(),
        }
    }
}

/// Takes the last row.
pub(crate) fn last(rows: &mut Vec<Record>) -> Result<Record, Error> {
    rows.pop()
        .ok_or_else(|| Error::database("a query gave no row"))
}

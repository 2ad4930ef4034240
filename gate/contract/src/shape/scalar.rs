//! The sets of numbers and strings that Rust's types stand for.

use std::fmt;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub struct Integers {
    pub min: i128,
    pub max: i128,
    pub nonzero: bool,
}

/// schemars' format, the Rust type and its range. `i128::MAX` stands for `u128::MAX`.
pub const INTEGER_FORMATS: [(&str, &str, i128, i128); 12] = [
    ("uint8", "u8", 0, u8::MAX as i128),
    ("uint16", "u16", 0, u16::MAX as i128),
    ("uint32", "u32", 0, u32::MAX as i128),
    ("uint64", "u64", 0, u64::MAX as i128),
    ("uint128", "u128", 0, i128::MAX),
    ("int8", "i8", i8::MIN as i128, i8::MAX as i128),
    ("int16", "i16", i16::MIN as i128, i16::MAX as i128),
    ("int32", "i32", i32::MIN as i128, i32::MAX as i128),
    ("int64", "i64", i64::MIN as i128, i64::MAX as i128),
    ("int128", "i128", i128::MIN, i128::MAX - 1),
    ("uint", "usize", 0, u64::MAX as i128),
    ("int", "isize", i64::MIN as i128, i64::MAX as i128),
];

impl Integers {
    pub const ALL: Self = Self {
        min: i128::MIN,
        max: i128::MAX,
        nonzero: false,
    };

    pub fn of_format(format: &str) -> Option<Self> {
        INTEGER_FORMATS
            .iter()
            .find(|known| known.0 == format)
            .map(|&(_, _, min, max)| Self {
                min,
                max,
                nonzero: false,
            })
    }

    pub fn admits(self, number: i128) -> bool {
        (self.min..=self.max).contains(&number) && !(self.nonzero && number == 0)
    }

    #[must_use]
    pub fn intersect(self, other: Self) -> Self {
        Self {
            min: self.min.max(other.min),
            max: self.max.min(other.max),
            nonzero: self.nonzero || other.nonzero,
        }
    }

    /// One of these that `other` lacks, near its edge.
    pub fn outside(self, other: Self) -> Option<i128> {
        let candidates = [
            other.max.saturating_add(1),
            other.min.saturating_sub(1),
            0,
            self.min,
            self.max,
        ];
        candidates
            .into_iter()
            .find(|number| self.admits(*number) && !other.admits(*number))
    }

    pub fn nearest(self, number: i128) -> Option<i128> {
        [number.max(self.min).min(self.max), 1, -1]
            .into_iter()
            .find(|number| self.admits(*number))
    }
}

impl fmt::Display for Integers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nonzero = self.nonzero || self.min == 1;
        let min = if self.min == 1 { 0 } else { self.min };
        match INTEGER_FORMATS
            .iter()
            .find(|known| (known.2, known.3) == (min, self.max))
        {
            Some(known) => write!(f, "{}{}", if nonzero { "a non-zero " } else { "" }, known.1),
            None if *self == Self::ALL => f.write_str("an integer"),
            None => write!(f, "an integer from {} to {}", self.min, self.max),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Floats {
    pub single: bool,
    pub min: f64,
    pub max: f64,
}

impl Floats {
    pub const ALL: Self = Self {
        single: false,
        min: f64::MIN,
        max: f64::MAX,
    };

    pub fn admits(self, number: f64) -> bool {
        (self.min..=self.max).contains(&number)
    }

    /// The integers that it holds exactly.
    pub fn exact(self) -> Integers {
        let max = 1
            << if self.single {
                f32::MANTISSA_DIGITS
            } else {
                f64::MANTISSA_DIGITS
            };
        Integers {
            min: -max,
            max,
            nonzero: false,
        }
    }

    #[expect(
        clippy::cast_possible_truncation,
        reason = "the cast saturates, as it should"
    )]
    pub fn whole(self) -> Integers {
        Integers {
            min: self.min.ceil() as i128,
            max: self.max.floor() as i128,
            nonzero: false,
        }
    }
}

impl fmt::Display for Floats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.single { "f32" } else { "f64" })?;
        let Self { min, max, .. } = self;
        if (*min, *max) == (f64::MIN, f64::MAX) {
            Ok(())
        } else {
            write!(f, " from {min:?} to {max:?}")
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Text {
    pub format: Option<String>,
    pub pattern: Option<String>,
    pub min: u64,
    pub max: u64,
}

/// A usual value and an extreme one for each format of schemars, and for two kinds of map key.
/// They belong to the dictionary of `behaviour`, and so to the file format.
pub const FORMATS: [(&str, &str, &str); 16] = [
    (
        "uuid",
        "0b0e7f0e-1111-4222-8333-444455556666",
        "ffffffff-ffff-ffff-ffff-ffffffffffff",
    ),
    (
        "date-time",
        "2026-03-03T10:00:00Z",
        "1969-12-31T23:59:59.123456789+02:00",
    ),
    (
        "zoned-date-time",
        "2026-03-03T10:00:00+00:00[UTC]",
        "1969-12-31T23:59:59.123+02:00[+02:00]",
    ),
    (
        "partial-date-time",
        "2026-03-03T10:00:00",
        "1969-12-31T23:59:59.123456789",
    ),
    ("date", "2026-03-03", "1968-02-29"),
    ("partial-time", "10:00:00", "23:59:59.123456789"),
    ("time", "10:00:00Z", "23:59:59+02:00"),
    ("duration", "PT1H", "P1Y2DT3.5S"),
    ("ip", "2001:db8::1", "192.0.2.1"),
    ("ipv4", "192.0.2.1", "255.255.255.255"),
    ("ipv6", "2001:db8::1", "::"),
    ("uri", "https://example.com/", "urn:example:a"),
    ("email", "user@example.com", "a+b@example.com"),
    ("decimal", "12.5", "-1234567.0000001"),
    ("boolean", "true", "false"),
    ("char", "a", "é"),
];

impl Text {
    pub const ALL: Self = Self {
        format: None,
        pattern: None,
        min: 0,
        max: u64::MAX,
    };

    /// Ignores the format, which only the type's own parser can judge.
    pub fn admits(&self, text: &str) -> bool {
        (self.min..=self.max).contains(&(text.chars().count() as u64))
            && self.pattern.as_ref().is_none_or(|pattern| {
                jsonschema::validator_for(&json!({"pattern": pattern}))
                    .is_ok_and(|check| check.is_valid(&text.into()))
            })
    }

    /// Whether the format of `reader` takes every string of this format.
    pub fn format_fits(&self, reader: &Self) -> bool {
        match (self.format.as_deref(), reader.format.as_deref()) {
            (_, None)
            | (Some("ipv4" | "ipv6"), Some("ip"))
            | (Some("uri"), Some("uri-reference")) => true,
            (written, read) => written == read,
        }
    }

    /// Strings of this set, starting with `wanted` if the set has no format.
    pub fn members<'a>(
        &'a self,
        wanted: &[&str],
        extreme: bool,
    ) -> impl Iterator<Item = String> + use<'a> {
        let mut candidates: Vec<String> = Vec::new();
        if let Some(&(_, usual, odd)) = FORMATS
            .iter()
            .find(|known| Some(known.0) == self.format.as_deref())
        {
            candidates.extend(if extreme { [odd, usual] } else { [usual, odd] }.map(str::to_owned));
        } else {
            candidates.extend(
                wanted
                    .iter()
                    .chain(&["a", "1", "A", "", "USD", "1.0.0", "a-1", "A-1", "a b"])
                    .map(|text| (*text).to_owned()),
            );
            for letter in ["a", "1", "A"] {
                let lengths = [self.min, self.max]
                    .into_iter()
                    .chain(2..=16)
                    .filter(|length| *length <= 10_000);
                candidates.extend(
                    lengths.filter_map(|length| Some(letter.repeat(length.try_into().ok()?))),
                );
            }
            candidates.extend(FORMATS.iter().map(|known| known.1.to_owned()));
        }
        candidates.into_iter().filter(|text| self.admits(text))
    }

    pub fn constraints(&self) -> Value {
        let mut schema = json!({"type": "string", "minLength": self.min});
        if self.max < u64::MAX {
            schema["maxLength"] = self.max.into();
        }
        if let Some(pattern) = &self.pattern {
            schema["pattern"] = pattern.as_str().into();
        }
        schema
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self {
                format: Some(format),
                ..
            } => write!(f, "a string ({format})"),
            Self {
                pattern: Some(pattern),
                ..
            } => write!(f, "a string like /{pattern}/"),
            Self { min: 1, max: 1, .. } => f.write_str("a char"),
            Self {
                min: 0,
                max: u64::MAX,
                ..
            } => f.write_str("a string"),
            Self {
                min, max: u64::MAX, ..
            } => write!(f, "a string of at least {min} characters"),
            Self { min, max, .. } => write!(f, "a string of {min} to {max} characters"),
        }
    }
}

/// The keys of a map.
#[derive(Clone, PartialEq)]
pub enum Keys {
    Integer(Integers),
    Text(Text),
}

impl Keys {
    pub fn admits(&self, key: &str) -> bool {
        match self {
            Self::Integer(integers) => key.parse().is_ok_and(|number| integers.admits(number)),
            Self::Text(text) => text.admits(key),
        }
    }

    /// As `admits`, for the name of a field, which is not taken for a UUID or a date.
    pub fn admits_name(&self, name: &str) -> bool {
        self.admits(name)
            && !matches!(
                self,
                Self::Text(Text {
                    format: Some(_),
                    ..
                })
            )
    }

    pub fn example(&self) -> Option<String> {
        match self {
            Self::Integer(integers) => integers.nearest(1).map(|number| number.to_string()),
            Self::Text(text) => text.members(&["some-key"], false).next(),
        }
    }
}

impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integers) => integers.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

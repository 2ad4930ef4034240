//! What a reader accepts, as the types that every target has.
//!
//! Two types have the same shape if they serialize alike, so docs are left out of that.

use outbox_contract::shape::{Integers, Model};
use serde::Serialize;
use serde_json::Value;

/// The largest integer that JavaScript tells from the next.
const MAX_SAFE_INTEGER: i128 = (1 << 53) - 1;

#[derive(Clone, PartialEq, Serialize)]
pub enum Type {
    Unknown,
    Null,
    Bool,
    Integer(Bounds),
    Float {
        min: Option<f64>,
        max: Option<f64>,
    },
    Text {
        format: Option<String>,
        /// What the format is checked by.
        pattern: Option<&'static str>,
        length: Length,
        /// Whether it is given as the language's own type for its format, if there is one.
        is_native: bool,
    },
    /// Unit variants, or a tag.
    Enum(Enum),
    /// A boolean, or an integer that JavaScript holds.
    Constant(Value),
    List(Box<Type>, Length),
    Tuple(Vec<Type>),
    Map {
        integer_keys: Option<Bounds>,
        value: Box<Type>,
    },
    /// The first branch that takes the value reads it.
    Union(Vec<Branch>),
    Named(String),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Bounds {
    pub min: Option<i128>,
    pub max: Option<i128>,
    pub nonzero: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Length {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Enum {
    pub variants: Vec<Variant>,
    /// The variant that an unknown name is read as.
    pub other: Option<String>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Variant {
    pub name: String,
    pub aliases: Vec<String>,
    #[serde(skip)]
    pub doc: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Branch {
    /// The branch is tried only on an object that meets them all.
    pub guards: Vec<Guard>,
    pub of: Type,
}

#[derive(Clone, PartialEq, Serialize)]
pub enum Guard {
    /// It has a member with one of these names.
    Has(Vec<String>),
    /// The field holds one of these names.
    Is(String, Vec<String>),
    /// The field holds none of these names.
    IsNot(String, Vec<String>),
}

#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub doc: String,
    pub body: Body,
}

#[derive(Clone, Serialize)]
pub enum Body {
    Struct(Struct),
    /// Unless it is recursive, it comes after every alias that it names.
    Alias {
        of: Type,
        is_recursive: bool,
    },
}

#[derive(Clone, Serialize)]
pub struct Struct {
    pub fields: Vec<Field>,
    pub rest: Rest,
    /// Whether it is the variant of a `Personal` that gives the type of the value.
    pub is_personal: bool,
}

/// What becomes of the members that are no field.
#[derive(Clone, Serialize)]
pub enum Rest {
    Ignored,
    Refused,
    Kept(Type),
}

#[derive(Clone, Serialize)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    #[serde(skip)]
    pub doc: String,
    pub of: Type,
    pub absence: Absence,
    pub refuses_null: bool,
    /// Whether some sample lacks it.
    #[serde(skip)]
    pub is_omitted: bool,
}

#[derive(Clone, PartialEq, Serialize)]
pub enum Absence {
    Refused,
    /// The reader fills this in.
    Default(Value),
    /// The contract does not say what it means.
    Kept,
}

/// The doc comment of the schema at a pointer.
pub fn doc(model: &Model, pointer: &str) -> String {
    let schema = model.schema.pointer(pointer).unwrap_or(&Value::Null);
    let text = schema["description"].as_str().unwrap_or_default();
    let mark = if schema["deprecated"] == true {
        "\n\nDeprecated."
    } else {
        ""
    };
    [text, mark].concat().trim().to_owned()
}

impl Type {
    /// One branch stands for itself.
    pub fn union(mut branches: Vec<Branch>) -> Self {
        if branches.iter().any(|branch| branch.of == Self::Unknown) {
            return Self::Unknown;
        }
        match branches.len() {
            1 => branches.remove(0).of,
            _ => Self::Union(branches),
        }
    }

    pub fn into_branches(self) -> Vec<Branch> {
        match self {
            Self::Union(branches) => branches,
            of => vec![of.into()],
        }
    }

    /// The names of the types that it holds.
    pub fn names_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Named(name) => vec![name],
            Self::List(inner, _) | Self::Map { value: inner, .. } => inner.names_mut(),
            Self::Tuple(items) => items.iter_mut().flat_map(Self::names_mut).collect(),
            Self::Union(branches) => branches
                .iter_mut()
                .flat_map(|branch| branch.of.names_mut())
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_format(&self, wanted: &str) -> bool {
        matches!(self, Self::Text { format: Some(format), .. } if format == wanted)
    }

    /// The number of types that spell it out.
    pub fn size(&self) -> usize {
        1 + match self {
            Self::List(inner, _) | Self::Map { value: inner, .. } => inner.size(),
            Self::Tuple(items) => items.iter().map(Self::size).sum(),
            Self::Union(branches) => branches.iter().map(|branch| branch.of.size()).sum(),
            _ => 0,
        }
    }
}

impl Body {
    /// The names of the types that it holds.
    pub fn names_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Alias { of, .. } => of.names_mut(),
            Self::Struct(Struct { fields, rest, .. }) => {
                let rest = if let Rest::Kept(of) = rest {
                    Some(of)
                } else {
                    None
                };
                let all = fields.iter_mut().map(|field| &mut field.of).chain(rest);
                all.flat_map(Type::names_mut).collect()
            }
        }
    }
}

impl From<Type> for Branch {
    fn from(of: Type) -> Self {
        Self {
            guards: Vec::new(),
            of,
        }
    }
}

impl Bounds {
    /// Whether JavaScript's `number` holds every one.
    pub fn are_safe(self) -> bool {
        self.min.is_some_and(|min| min >= -MAX_SAFE_INTEGER)
            && self.max.is_some_and(|max| max <= MAX_SAFE_INTEGER)
    }
}

/// The ends of the 128-bit types are left open.
impl From<Integers> for Bounds {
    fn from(Integers { min, max, nonzero }: Integers) -> Self {
        Self {
            min: (min > i128::MIN).then_some(min),
            max: (max < i128::MAX - 1).then_some(max),
            nonzero: nonzero && (min..=max).contains(&0),
        }
    }
}

impl Length {
    pub fn new(min: u64, max: u64) -> Self {
        Self {
            min: (min > 0).then_some(min),
            max: (max < u64::MAX).then_some(max),
        }
    }
}

impl Enum {
    /// Every name that is listed, with the variant that it is read as.
    pub fn spellings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variants.iter().flat_map(|variant| {
            let names = std::iter::once(&variant.name).chain(&variant.aliases);
            names.map(|name| (name.as_str(), variant.name.as_str()))
        })
    }
}

impl Field {
    pub fn is_required(&self) -> bool {
        self.absence == Absence::Refused
    }

    /// Its own first.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.aliases)
    }
}

//! `events.py`: a pydantic model for each struct, after the helpers of `reader.py`.

use std::collections::HashSet;
use std::fmt::{self, Display, Write};

use outbox_contract::json::compact;
use outbox_contract::shape::{INTEGER_FORMATS, Integers};
use serde_json::Value;

use super::catalogue::{Catalogue, Version};
use super::names::{Scope, quoted, snake_case};
use super::shared;
use super::types::{
    Absence, Body, Bounds, Branch, Definition, Enum, Field, Guard, Length, Rest, Struct, Type,
};
use crate::report::printable;

/// Python's keywords, the names that an annotation uses, and the attributes of pydantic's models.
const RESERVED: &str = "and as assert async await break class continue def del elif else except finally for from global \
    if import in is lambda nonlocal not or pass raise return try while with yield \
    bool dict float int list object p str t tuple \
    construct copy from_orm json parse_file parse_obj parse_raw schema schema_json update_forward_refs validate \
    model_computed_fields model_config model_construct model_copy model_dump model_dump_json model_extra model_fields \
    model_fields_set model_json_schema model_parametrized_name model_post_init model_rebuild model_validate \
    model_validate_json model_validate_strings mro register";

pub fn render(catalogue: &Catalogue, mark: &str) -> String {
    let mut reader = include_str!("reader.py").to_owned();
    let shared = shared::definitions(catalogue);
    if shared.iter().flatten().any(|one| rank(one) == 1) {
        let last = "import pydantic_core\n";
        reader = reader.replacen(last, &format!("{last}import typing_extensions\n"), 1);
    }
    let mut out = format!("# {mark}\n{reader}");
    // Writing to a string cannot fail.
    let _ = write_all(catalogue, &shared, &mut out);
    out
}

/// A class's annotations and a recursive alias are evaluated late. Other aliases need what they name.
fn rank(definition: &Definition) -> u8 {
    match definition.body {
        Body::Struct(_) => 0,
        Body::Alias { is_recursive, .. } => 2 - u8::from(is_recursive),
    }
}

fn write_all(catalogue: &Catalogue, shared: &[Vec<Definition>], out: &mut String) -> fmt::Result {
    for definitions in shared {
        let mut definitions = Vec::from_iter(definitions);
        let own: HashSet<_> = definitions.iter().map(|one| &one.name).collect();
        let is_shared = |body: &Body| matches!(body, Body::Alias { of: Type::Named(name), .. } if !own.contains(name));
        definitions.sort_by_key(|one| (!is_shared(&one.body), rank(one)));
        definitions.iter().try_for_each(|one| declare(one, out))?;
    }
    writeln!(out, "\n\nEvent: t.TypeAlias = t.Union[")?;
    for Version { metadata, root, .. } in &catalogue.versions {
        let (name, version) = (quoted(&metadata.name), metadata.version);
        writeln!(
            out,
            "    Decoded[t.Literal[{name}], t.Literal[{version}], {root}],"
        )?;
    }
    writeln!(out, "]\n\n_EVENTS: dict[str, dict[int, t.Any]] = {{")?;
    for versions in catalogue.events() {
        let roots = versions.iter();
        let roots = roots.map(|one| format!("{}: {}", one.metadata.version, one.root));
        writeln!(
            out,
            "    {}: {{{}}},",
            quoted(&versions[0].metadata.name),
            list(roots)
        )?;
    }
    writeln!(
        out,
        r#"}}


def decode(event_type: str, version: int, payload: bytes | str) -> Event:
    """Reads a payload from its JSON. Raises a `DecodeError`."""
    event: Event = _read(_EVENTS, event_type, version, payload)
    return event"#
    )
}

fn declare(Definition { name, doc, body }: &Definition, out: &mut String) -> fmt::Result {
    let Struct { fields, rest, .. } = match body {
        Body::Struct(body) => body,
        Body::Alias { of, is_recursive } => {
            if *is_recursive {
                let value = quoted(&spell(of));
                writeln!(
                    out,
                    "\n\n{name} = typing_extensions.TypeAliasType(\"{name}\", {value})"
                )?;
            } else {
                writeln!(out, "\n\n{name}: t.TypeAlias = {}", spell(of))?;
            }
            return write!(out, "{}", docstring(&with_variants(doc, of), ""));
        }
    };
    let extra = match rest {
        Rest::Ignored => "",
        Rest::Refused => ", extra=\"forbid\"",
        Rest::Kept(_) => ", extra=\"allow\"",
    };
    write!(
        out,
        "\n\nclass {name}(_Model{extra}):\n{}",
        docstring(doc, "    ")
    )?;
    match (fields.is_empty(), doc.is_empty()) {
        (true, true) => writeln!(out, "    pass")?,
        (false, false) => writeln!(out)?,
        _ => {}
    }
    if let Rest::Kept(of) = rest {
        writeln!(
            out,
            "    __pydantic_extra__: dict[str, {}] = p.Field(init=False)",
            spell(of)
        )?;
    }
    let wishes = fields
        .iter()
        .map(|one| (one.name.as_str(), attribute(&one.name)));
    for (field, attribute) in fields.iter().zip(Scope::default().claim_all(wishes)) {
        writeln!(out, "    {attribute}: {}", annotation(field, &attribute))?;
        write!(out, "{}", docstring(&field.doc, "    "))?;
    }
    Ok(())
}

fn attribute(field: &str) -> String {
    let name = snake_case(field);
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        format!("field_{name}")
    } else if RESERVED.split_whitespace().any(|word| word == name) {
        name + "_"
    } else {
        name
    }
}

/// The type, and what is assigned to it.
fn annotation(field: &Field, attribute: &str) -> String {
    let (mut of, mut settings) = (spell(&field.of), Vec::new());
    match &field.absence {
        Absence::Refused => {}
        Absence::Default(Value::Null) => settings.push("default=None".to_owned()),
        Absence::Default(value) => {
            settings.push(format!(
                "default_factory=_json({})",
                quoted(&compact(value))
            ));
        }
        Absence::Kept => {
            of = format!("t.Optional[{of}]");
            if field.refuses_null {
                of = format!("t.Annotated[{of}, _NOT_NULL]");
            }
            settings.push("default=None, validate_default=False".to_owned());
        }
    }
    if attribute != field.name {
        settings.push(format!("alias={}", quoted(&field.name)));
    }
    if !field.aliases.is_empty() {
        let names = list(field.names().map(|name| quoted(name)));
        settings.push(format!("validation_alias=p.AliasChoices({names})"));
    }
    match &settings[..] {
        [] => of,
        [only] if only == "default=None" => of + " = None",
        _ => format!("{of} = p.Field({})", list(settings)),
    }
}

fn spell(of: &Type) -> String {
    match of {
        Type::Unknown => "object".to_owned(),
        Type::Null => "None".to_owned(),
        Type::Bool => "p.StrictBool".to_owned(),
        Type::Integer(bounds) => integer(*bounds),
        Type::Float { min, max } => {
            let [min, max] = [min, max].map(|end| end.map(|end| format!("{end:e}")));
            let strict = Some("True".to_owned());
            constrained("float", [("strict", strict), ("ge", min), ("le", max)])
        }
        Type::Text {
            pattern, length, ..
        } => match native(of).zip(*pattern) {
            Some(((class, parse), pattern)) => format!(
                "t.Annotated[{class}, _Parsed({class}, {parse}, {})]",
                quoted(pattern)
            ),
            None => {
                let [min, max] = lengths(*length);
                constrained("str", [("pattern", pattern.map(quoted)), min, max])
            }
        },
        Type::Enum(units) => literal(units),
        Type::Constant(Value::Bool(value)) => {
            let value = if *value { "True" } else { "False" };
            format!("t.Annotated[t.Literal[{value}], _exactly(bool)]")
        }
        Type::Constant(value) => format!("t.Annotated[t.Literal[{value}], _exactly(int)]"),
        Type::List(item, length) => {
            constrained(&format!("list[{}]", spell(item)), lengths(*length))
        }
        Type::Tuple(items) if items.is_empty() => "tuple[()]".to_owned(),
        Type::Tuple(items) => format!("tuple[{}]", list(items.iter().map(spell))),
        Type::Map {
            integer_keys,
            value,
        } => {
            let key = integer_keys.map(|keys| format!("t.Annotated[{}, _KEY]", integer(keys)));
            let key = key.as_deref().unwrap_or("str");
            format!("dict[{key}, {}]", spell(value))
        }
        Type::Union(branches) => union(branches),
        Type::Named(name) => name.clone(),
    }
}

/// The class that a format is given as, and the function that makes one of its text.
fn native(of: &Type) -> Option<(&'static str, &'static str)> {
    let Type::Text {
        format: Some(format),
        is_native: true,
        ..
    } = of
    else {
        return None;
    };
    match format.as_str() {
        "uuid" => Some(("_uuid.UUID", "_uuid.UUID")),
        "decimal" => Some(("_decimal.Decimal", "_decimal.Decimal")),
        "date" => Some(("_datetime.date", "_datetime.date.fromisoformat")),
        "date-time" | "partial-date-time" => Some(("Timestamp", "Timestamp.parse")),
        _ => None,
    }
}

fn integer(bounds: Bounds) -> String {
    let is_format = |format: &str| Integers::of_format(format).map(Bounds::from) == Some(bounds);
    let mut formats = INTEGER_FORMATS
        .iter()
        .filter(|(format, ..)| !format.ends_with("128"));
    if let Some((_, rust, ..)) = formats.find(|(format, ..)| is_format(format)) {
        return format!("_{}", rust.to_uppercase());
    }
    let [min, max] = [bounds.min, bounds.max].map(|end| end.map(|end| end.to_string()));
    let strict = Some("True".to_owned());
    let of = constrained("int", [("strict", strict), ("ge", min), ("le", max)]);
    if bounds.nonzero {
        format!("t.Annotated[{of}, _NONZERO]")
    } else {
        of
    }
}

fn literal(units: &Enum) -> String {
    let names = list(units.variants.iter().map(|variant| quoted(&variant.name)));
    if units.other.is_none() && units.spellings().count() == units.variants.len() {
        return format!("t.Literal[{names}]");
    }
    let spellings = units.spellings();
    let spellings = list(spellings.map(|(name, own)| format!("{}: {}", quoted(name), quoted(own))));
    let other = units.other.as_deref().map_or("None".to_owned(), quoted);
    format!("t.Annotated[t.Literal[{names}], _spelt({{{spellings}}}, {other})]")
}

fn union(branches: &[Branch]) -> String {
    // A decimal reads numbers too.
    let has_decimal = branches
        .iter()
        .any(|one| one.of.has_format("decimal") && native(&one.of).is_some());
    let is_absorbed =
        |of: &Type| has_decimal && matches!(of, Type::Float { .. } | Type::Integer(_));
    let values = branches
        .iter()
        .filter(|branch| branch.of != Type::Null && !is_absorbed(&branch.of));
    let mut members: Vec<_> = values.map(branch).collect();
    let is_optional = branches.iter().any(|branch| branch.of == Type::Null);
    let mut seen = HashSet::new();
    members.retain(|member| seen.insert(member.clone()));
    let of = match &members[..] {
        [only] => only.clone(),
        _ => format!("t.Annotated[t.Union[{}], _InOrder()]", list(members)),
    };
    if is_optional {
        format!("t.Optional[{of}]")
    } else {
        of
    }
}

fn branch(Branch { guards, of }: &Branch) -> String {
    let call = |function, field: Option<&String>, names: &[String]| {
        let arguments = field.into_iter().chain(names).map(|name| quoted(name));
        format!("{function}({})", list(arguments))
    };
    let guards = list(guards.iter().map(|guard| match guard {
        Guard::Has(names) => call("_has", None, names),
        Guard::Is(field, names) => call("_is", Some(field), names),
        Guard::IsNot(field, names) => call("_is_not", Some(field), names),
    }));
    if guards.is_empty() {
        spell(of)
    } else {
        format!("t.Annotated[{}, {guards}]", spell(of))
    }
}

fn lengths(Length { min, max }: Length) -> [(&'static str, Option<String>); 2] {
    [("min_length", min), ("max_length", max)]
        .map(|(name, end)| (name, end.map(|end| end.to_string())))
}

fn constrained<const N: usize>(of: &str, settings: [(&str, Option<String>); N]) -> String {
    let given = settings.into_iter();
    match list(given.filter_map(|(name, value)| Some(format!("{name}={}", value?)))) {
        settings if settings.is_empty() => of.to_owned(),
        settings => format!("t.Annotated[{of}, p.Field({settings})]"),
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// A literal has no place for the doc comments of its names.
fn with_variants(doc: &str, of: &Type) -> String {
    let mut text = doc.to_owned();
    for branch in of.clone().into_branches() {
        if let Type::Enum(units) = branch.of {
            for variant in units.variants.iter().filter(|one| !one.doc.is_empty()) {
                let _ = write!(text, "\n\n{}: {}", variant.name, variant.doc);
            }
        }
    }
    text.trim().to_owned()
}

fn docstring(doc: &str, indent: &str) -> String {
    let inert = |line| printable(line).replace('\\', "\\\\").replace('"', "\\\"");
    match &doc.lines().map(inert).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("{indent}\"\"\"{line}\"\"\"\n"),
        lines => {
            let lines = lines.iter().map(|line| format!("{indent}{line}"));
            let lines: Vec<_> = lines.map(|line| line.trim_end().to_owned()).collect();
            format!(
                "{indent}\"\"\"{}\n{indent}\"\"\"\n",
                lines.join("\n").trim_start()
            )
        }
    }
}

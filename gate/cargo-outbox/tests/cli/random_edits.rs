//! Random edits to random types: no verdict of "safe" is refuted by a payload that serde really writes.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::oracle::{Edit, Oracle, Side, edited_project, keeps};

const EDITS: usize = 40;
const PAYLOADS: usize = 60;

#[derive(Clone)]
enum Type {
    Scalar(usize),
    /// `Option<_>`, `Vec<_>` and so on, by their place in `WRAPPERS`.
    Wrapped(usize, Box<Type>),
    Struct {
        closed: bool,
        fields: Vec<Field>,
    },
    Enum {
        tagging: usize,
        other: bool,
        variants: Vec<(char, Vec<Field>)>,
    },
}

#[derive(Clone)]
struct Field {
    name: char,
    of: Type,
    /// A default, and for the second, leaving an empty value out.
    lenience: usize,
}

const SCALARS: [&str; 10] = [
    "u8",
    "u32",
    "u64",
    "i32",
    "i64",
    "f32",
    "f64",
    "bool",
    "String",
    "uuid::Uuid",
];
const WRAPPERS: [&str; 5] = [
    "Option<_>",
    "Vec<_>",
    "BTreeMap<String, _>",
    "BTreeMap<u8, _>",
    "(_, u8)",
];
const TAGGINGS: [&str; 4] = [
    "",
    r#"#[serde(tag = "t")]"#,
    r#"#[serde(tag = "t", content = "c")]"#,
    "#[serde(untagged)]",
];

fn random_type(random: &mut Rng, depth: usize) -> Type {
    match random.usize(..if depth == 0 { 1 } else { 5 }) {
        0 => Type::Scalar(random.usize(..SCALARS.len())),
        1 => Type::Wrapped(
            random.usize(..WRAPPERS.len()),
            Box::new(random_type(random, depth - 1)),
        ),
        2 => Type::Struct {
            closed: random.u8(..4) == 0,
            fields: random_fields(random, depth - 1),
        },
        _ => Type::Enum {
            tagging: random.usize(..4),
            other: random.bool(),
            variants: ('P'..)
                .take(random.usize(1..4))
                .map(|name| (name, random_fields(random, depth - 1)))
                .collect(),
        },
    }
}

fn random_fields(random: &mut Rng, depth: usize) -> Vec<Field> {
    ('k'..)
        .take(random.usize(..3))
        .map(|name| Field {
            name,
            of: random_type(random, depth),
            lenience: random.usize(..3),
        })
        .collect()
}

fn edit_type(random: &mut Rng, of: &mut Type) {
    let choice = random.usize(..8);
    match of {
        Type::Wrapped(wrapper, _) if choice == 0 => *wrapper = random.usize(..WRAPPERS.len()),
        Type::Wrapped(_, inner) if choice > 1 => edit_type(random, inner),
        Type::Struct { closed, .. } if choice == 0 => *closed = !*closed,
        Type::Struct { fields, .. } => edit_fields(random, fields),
        Type::Enum {
            tagging,
            other,
            variants,
        } => match choice {
            0 => *tagging = random.usize(..4),
            1 => *other = !*other,
            2 => variants.reverse(),
            3 if variants.len() > 1 => drop(variants.pop()),
            3 | 4 if variants.iter().all(|variant| variant.0 != 'Z') => {
                variants.push(('Z', random_fields(random, 0)))
            }
            _ => {
                let at = random.usize(..variants.len());
                edit_fields(random, &mut variants[at].1);
            }
        },
        _ if choice == 1 => *of = Type::Wrapped(0, Box::new(of.clone())),
        _ => *of = Type::Scalar(random.usize(..SCALARS.len())),
    }
}

fn edit_fields(random: &mut Rng, fields: &mut Vec<Field>) {
    let (choice, at) = (random.usize(..10), random.usize(..fields.len().max(1)));
    let free = ('k'..'t')
        .find(|name| fields.iter().all(|field| field.name != *name))
        .unwrap();
    match choice {
        _ if choice < 3 || fields.is_empty() => fields.push(Field {
            name: free,
            of: Type::Wrapped(random.usize(..2), Box::new(random_type(random, 0))),
            lenience: random.usize(..3),
        }),
        3 => drop(fields.remove(at)),
        4 => fields[at].name = free,
        5 | 6 => fields[at].lenience = random.usize(..3),
        _ => edit_type(random, &mut fields[at].of),
    }
}

fn type_source(of: &Type, items: &mut Vec<String>) -> String {
    let item = match of {
        Type::Scalar(scalar) => return SCALARS[*scalar].to_owned(),
        Type::Wrapped(wrapper, inner) => {
            return WRAPPERS[*wrapper].replace('_', &type_source(inner, items));
        }
        Type::Struct { closed, fields } => {
            format!(
                "{} struct NAME {{ {} }}",
                if *closed {
                    "#[serde(deny_unknown_fields)]"
                } else {
                    ""
                },
                fields_source(fields, items)
            )
        }
        Type::Enum {
            tagging,
            other,
            variants,
        } => {
            let variant = |(name, fields): &(char, Vec<Field>)| {
                if fields.is_empty() {
                    format!("{name},")
                } else {
                    format!("{name} {{ {} }},", fields_source(fields, items))
                }
            };
            let variants: String = variants.iter().map(variant).collect();
            format!(
                "{} enum NAME {{ {variants} {} }}",
                TAGGINGS[*tagging],
                if *other && *tagging < 3 {
                    "#[serde(other)] Other"
                } else {
                    ""
                }
            )
        }
    };
    let name = format!("T{}", items.len());
    items.push(format!("@ {}", item.replace("NAME", &name)));
    name
}

fn fields_source(fields: &[Field], items: &mut Vec<String>) -> String {
    let field = |Field { name, of, lenience }: &Field| {
        let attribute = match (lenience, of) {
            (2, Type::Wrapped(0, _)) => r#"#[serde(skip_serializing_if = "Option::is_none")]"#,
            (2, Type::Wrapped(1, _)) => {
                r#"#[serde(default, skip_serializing_if = "Vec::is_empty")]"#
            }
            (1, Type::Scalar(_) | Type::Wrapped(0..4, _)) => "#[serde(default)]",
            _ => "",
        };
        format!("{attribute} {name}: {},", type_source(of, items))
    };
    fields.iter().map(field).collect()
}

fn event_source(of: &Type) -> String {
    let mut items = Vec::new();
    let of = type_source(of, &mut items);
    format!("event {{ value: {of} }} {}", items.join(" "))
}

fn value(random: &mut Rng, of: &Type) -> Value {
    let members = |random: &mut Rng, fields: &[Field]| -> Map<_, _> {
        fields
            .iter()
            .map(|field| (field.name.to_string(), value(random, &field.of)))
            .collect()
    };
    match of {
        Type::Scalar(scalar) => {
            let edges = [
                json!([0, 255]),
                json!([1, u32::MAX]),
                json!([1, u64::MAX]),
                json!([i32::MIN, i32::MAX]),
                json!([i64::MIN + 1, i64::MAX]),
                json!([1.5, -2.25]),
                json!([0.123_456_789_012, 1e300]),
                json!([true, false]),
                json!(["", "P"]),
                json!([uuid(1), uuid(2)]),
            ];
            edges[*scalar][random.usize(..2)].clone()
        }
        Type::Wrapped(wrapper @ 0..4, _) if random.u8(..3) == 0 => {
            json!([null, [], {}, {}])[wrapper].clone()
        }
        Type::Wrapped(wrapper, inner) => {
            let inner = value(random, inner);
            json!([inner, [inner, inner], {"a key": inner}, {"255": inner}, [inner, 1]])[wrapper]
                .clone()
        }
        Type::Struct { fields, .. } => members(random, fields).into(),
        Type::Enum {
            tagging, variants, ..
        } => {
            let (name, fields) = &variants[random.usize(..variants.len())];
            let (name, mut data) = (name.to_string(), members(random, fields));
            match (tagging, fields.is_empty()) {
                (0, true) => json!(name),
                (0, false) => json!({name: data}),
                (2, false) => json!({"t": name, "c": data}),
                (3, true) => Value::Null,
                (3, false) => data.into(),
                _ => {
                    data.insert("t".to_owned(), name.into());
                    data.into()
                }
            }
        }
    }
}

fn uuid(number: u8) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

#[test]
fn no_safe_verdict_is_refuted() {
    let seed = std::env::var("OUTBOX_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let mut types = Vec::new();
    let mut edits = Vec::new();
    while edits.len() < EDITS {
        let old = random_type(&mut random, 2);
        let mut new = old.clone();
        for _ in 0..random.usize(1..3) {
            edit_type(&mut random, &mut new);
        }
        let edit = Edit {
            name: format!("Edit{}", edits.len()),
            old: event_source(&old),
            new: event_source(&new),
        };
        if edit.old != edit.new {
            edits.push(edit);
            types.push([old, new]);
        }
    }
    let project = edited_project("random", &edits);
    let mut oracle = Oracle::new("random-oracle", &edits);
    let (mut refuted, mut tried) = (Vec::new(), 0);
    for (mode, writer, reader) in [
        ("backward", Side::Old, Side::New),
        ("forward", Side::New, Side::Old),
    ] {
        let findings = project.check(&["--compatibility", mode]).findings();
        let is_safe = |edit: &Edit| {
            !findings
                .iter()
                .any(|finding| finding["event"] == edit.name && finding["severity"] == "breaking")
        };
        let safe: Vec<_> = edits
            .iter()
            .zip(&types)
            .filter(|(edit, _)| is_safe(edit))
            .collect();
        assert!(
            (EDITS / 5..EDITS * 4 / 5).contains(&safe.len()),
            "{} edits are safe {mode}",
            safe.len()
        );
        for (edit, types) in safe {
            let refutes = |_| {
                let payload =
                    json!({"id": "k", "value": value(&mut random, &types[writer as usize])});
                let written = oracle.pass(&edit.name, writer, &payload)?;
                tried += 1;
                let read = oracle.pass(&edit.name, reader, &written);
                // Old code may ignore what is new. New code must keep all that was written.
                let fine = read.is_some_and(|read| mode == "forward" || keeps(&written, &read));
                (!fine).then(|| {
                    format!(
                        "{mode}, seed {seed}: {written}\n- {}\n+ {}",
                        edit.old, edit.new
                    )
                })
            };
            refuted.extend((0..PAYLOADS).find_map(refutes));
        }
    }
    assert!(tried > EDITS * PAYLOADS / 3, "{tried}");
    assert!(refuted.is_empty(), "{}", refuted.join("\n\n"));
}

//! Strings and numbers on both sides of the limits that some schemas set.

use serde_json::{Number, Value};

use super::pair::Pair;
use super::parts::{Parts, list};
use crate::json::normalize;

const MAX_LENGTH: u64 = 1 << 20;

const FORMATS: [(&str, &str); 19] = [
    ("date", "2026-03-03"),
    ("date-time", "2026-03-03T10:00:00Z"),
    ("duration", "PT1H"),
    ("email", "user@example.com"),
    ("hostname", "example.com"),
    ("idn-email", "user@example.com"),
    ("idn-hostname", "example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("iri", "https://example.com/"),
    ("iri-reference", "a/b"),
    ("json-pointer", "/a"),
    ("regex", "a"),
    ("relative-json-pointer", "0/a"),
    ("time", "10:00:00Z"),
    ("uri", "https://example.com/"),
    ("uri-reference", "a/b"),
    ("uri-template", "a/{b}"),
    ("uuid", "0b0e7f0e-1111-4222-8333-444455556666"),
];

/// Those that fit the patterns and lengths of `parts`.
pub fn strings(pair: &Pair, parts: &Parts, near: &[&Value]) -> Vec<Value> {
    let texts = |keyword: &'static str| {
        let values = near.iter().filter_map(move |schema| schema.get(keyword));
        values.filter_map(Value::as_str)
    };
    let patterns: Vec<_> = parts.each("pattern").filter_map(Value::as_str).collect();
    let mut seeds: Vec<String> = texts("format")
        .filter_map(|format| FORMATS.iter().find(|known| known.0 == format))
        .map(|known| known.1.to_owned())
        .chain(texts("pattern").flat_map(witnesses))
        .collect();
    let joined = patterns.iter().filter_map(|it| witnesses(it).next());
    seeds.push(joined.collect());
    let mut made = seeds.clone();
    made.retain(|text| !text.is_empty());
    made.extend(["a", "", "A", "1", "a b", "\\(", "é", "-", "_", "\n"].map(str::to_owned));

    let (least, most) = (parts.least("minLength"), parts.most("maxLength"));
    let mut lengths = vec![least];
    for schema in near {
        let limit = |keyword: &str| schema.get(keyword).and_then(Value::as_u64);
        lengths.extend(limit("maxLength").map(|most| most.saturating_add(1)));
        lengths.extend(limit("minLength"));
    }
    lengths.retain(|length| (least..=most.min(MAX_LENGTH)).contains(length));
    lengths.sort_unstable();
    lengths.dedup();
    for length in lengths
        .into_iter()
        .filter_map(|it| usize::try_from(it).ok())
    {
        for seed in &seeds {
            let lacking = length.saturating_sub(seed.chars().count());
            let filling = |letter: Option<char>| letter.unwrap_or('a').to_string().repeat(lacking);
            made.push(format!("{seed}{}", filling(seed.chars().last())));
            made.push(format!("{}{seed}", filling(seed.chars().next())));
            // The parts of an address or a host's name have limits of their own.
            made.push(seed.replacen(
                "example",
                &format!(
                    "{}{}example",
                    "a.".repeat(lacking / 2),
                    "a".repeat(lacking % 2)
                ),
                1,
            ));
        }
        made.extend(["b", "A", "1", " "].map(|letter| letter.repeat(length)));
    }
    if texts("pattern").next().is_some() {
        made.extend(FORMATS.map(|known| known.1.to_owned()));
        for seed in &seeds {
            for extra in ["a", "z", "Z", "9", "-", "_", ".", " ", "/", ":"] {
                let rest: String = seed.chars().skip(1).collect();
                made.extend([
                    format!("{seed}{extra}"),
                    format!("{extra}{seed}"),
                    format!("{extra}{rest}"),
                ]);
            }
            made.extend([2, 16, 300].map(|times| seed.repeat(times)));
        }
    }
    made.retain(|text| {
        (least..=most).contains(&(text.chars().count() as u64))
            && (patterns.iter()).all(|pattern| pair.matches(pattern, text) == Some(true))
    });
    made.into_iter().map(Value::String).collect()
}

pub fn witnesses(pattern: &str) -> impl Iterator<Item = String> + use<> {
    jsonschema_regex::pattern_witness(pattern)
        .into_iter()
        .chain(jsonschema_regex::pattern_witness_through_optional_parts(
            pattern,
        ))
}

pub fn numbers(near: &[&Value], whole: bool) -> Vec<Value> {
    let keywords = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
    let limits = near.iter().flat_map(|schema| {
        let bounds = keywords.iter().filter_map(|keyword| schema.get(keyword));
        bounds.chain(list(schema, "enum"))
    });
    let zero = Number::from(0);
    let limits = limits.filter_map(Value::as_number);
    let limits: Vec<_> = [&zero].into_iter().chain(limits).collect();
    let steps = near.iter().filter_map(|it| it.get("multipleOf")?.as_f64());
    let mut steps: Vec<_> = steps.collect();
    steps.push(steps.iter().product());

    let mut made = Vec::new();
    for limit in limits.iter().filter_map(|limit| limit.as_i128()) {
        let beside = [limit, limit + 1, limit - 1].map(Number::from_i128);
        made.extend(beside.into_iter().flatten().map(Value::Number));
    }
    let mut floats: Vec<_> = limits.iter().filter_map(|limit| limit.as_f64()).collect();
    for limit in &floats {
        let beside = [
            limit + 0.5,
            limit - 0.5,
            limit * 2.0,
            limit + 0.001,
            limit - 0.001,
        ];
        made.extend([*limit].into_iter().chain(beside).map(Value::from));
        for step in &steps {
            let times = [0.0, 1.0, -1.0, 2.0, -2.0, 3.0, 5.0, 7.0, 10.0];
            made.extend(times.map(|more| Value::from(((limit / step).floor() + more) * step)));
        }
    }
    floats.sort_by(f64::total_cmp);
    let between = floats.windows(2).map(|two| two[0].midpoint(two[1]));
    made.extend(between.map(Value::from));
    made.iter_mut().for_each(normalize);
    made.retain(|value| {
        value
            .as_f64()
            .is_some_and(|it| (it.fract() == 0.0) == whole)
    });
    made
}

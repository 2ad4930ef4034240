//! `diff` on schemas without `x-outbox`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::project::outbox;
use crate::waivers::offered;

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";
const CUSTOM: &str = "https://example.com/our-dialect/1-0-0#";

fn write(folder: &Path, path: &str, schema: &Value) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), schema.to_string()).unwrap();
}

/// The first backward finding of each pair, from one run.
fn judge(pairs: &[(Value, Value)]) -> Vec<Option<Value>> {
    let folder = tempfile::tempdir().unwrap();
    for (index, (old, new)) in pairs.iter().enumerate() {
        write(folder.path(), &format!("old/{index}.json"), old);
        write(folder.path(), &format!("new/{index}.json"), new);
    }
    let arguments = [
        "diff",
        "old",
        "new",
        "--format=json",
        "--compatibility=backward",
    ];
    let findings = outbox(folder.path(), &arguments).findings().into_iter();
    let mut findings: HashMap<_, _> = findings.rev().map(|it| (it["event"].clone(), it)).collect();
    (0..pairs.len())
        .map(|index| findings.remove(&json!(format!("{index}.json"))))
        .collect()
}

/// Each case is an old schema, a new one, and the path of the break if there is one.
#[track_caller]
fn check(cases: &[(Value, Value, Option<&str>)]) {
    let pairs: Vec<_> = cases
        .iter()
        .map(|it| (it.0.clone(), it.1.clone()))
        .collect();
    for ((old, new, path), finding) in cases.iter().zip(judge(&pairs)) {
        assert_eq!(
            finding.map(|it| (it["rule"].clone(), it["path"].clone())),
            path.map(|path| (json!("schema-narrowed"), json!(path))),
            "{old}\n{new}"
        );
    }
}

fn stating(dialect: &str, mut schema: Value) -> Value {
    schema["$schema"] = dialect.into();
    schema
}

#[test]
fn each_draft_is_read_by_its_own_rules() {
    let tuple = |second: &str| json!({"type": "array", "items": [{"type": "null"}, {"type": second}], "additionalItems": false});
    let modern = json!({"type": "array", "prefixItems": [{"type": "null"}, {"type": "integer"}], "items": false});
    let above = json!({"type": "number", "minimum": 0, "exclusiveMinimum": true});
    let beside = |most: u8| json!({"$ref": "#/definitions/a", "maxLength": most, "definitions": {"a": {"type": "string"}}});
    let anchored = |kind: &str| json!({"properties": {"a": {"$ref": "#a"}}, "definitions": {"a": {"id": "#a", "type": kind}}});
    let email = json!({"type": "string", "format": "email"});
    let mut cases = Vec::new();
    for dialect in [DRAFT_4, DRAFT_7, CUSTOM] {
        let its = |schema| stating(dialect, schema);
        cases.extend([
            (its(tuple("integer")), its(tuple("number")), None),
            (its(tuple("number")), its(tuple("integer")), Some("/1")),
            (its(tuple("integer")), modern.clone(), None),
            (modern.clone(), its(tuple("integer")), None),
            (json!({}), its(json!({"additionalItems": false})), None),
            (
                json!({}),
                its(json!({"dependencies": {"a": ["b"]}})),
                Some(""),
            ),
            (
                json!({}),
                its(json!({"dependencies": {"a": {"required": ["b"]}}})),
                Some(""),
            ),
            (json!({"type": "string"}), its(email.clone()), Some("")),
            (stating(DRAFT_2020, email.clone()), its(email.clone()), None),
        ]);
    }
    cases.extend([
        (tuple("number"), tuple("integer"), Some("/1")),
        (json!({"type": "string"}), email, None),
        (
            json!({"type": "number", "minimum": 0}),
            stating(DRAFT_4, above.clone()),
            Some(""),
        ),
        (stating(CUSTOM, above), json!({"exclusiveMinimum": 0}), None),
        (
            stating(DRAFT_7, beside(5)),
            stating(DRAFT_7, beside(3)),
            None,
        ),
        (stating(DRAFT_7, beside(5)), beside(5), Some("")),
        (json!({}), stating(DRAFT_4, json!({"const": 1})), None),
        (json!({}), stating(CUSTOM, json!({"const": 1})), Some("")),
        (
            stating(DRAFT_4, anchored("string")),
            stating(DRAFT_4, anchored("null")),
            Some("/a"),
        ),
    ]);
    check(&cases);
}

#[test]
fn a_part_that_did_not_change_needs_no_proof() {
    let hard = [
        json!({"type": "string", "format": "ipv6"}),
        json!({"not": {"type": "string", "pattern": "^a"}}),
        json!({"type": "integer", "minimum": 1, "maximum": u64::MAX}),
        json!({"type": "string", "pattern": r"^(?=.*\d)(\w)\1(?<!a)x{3}$"}),
        json!({"type": "string", "pattern": r"\p{javaLowerCase}("}),
        json!({"oneOf": [{"multipleOf": 0.3}, {"multipleOf": 0.7}], "type": "number"}),
        json!({"dependencies": {"a": {"required": ["b"]}}, "unevaluatedProperties": false}),
        json!({"type": "array", "items": {"$ref": "#"}, "uniqueItems": true}),
    ];
    let mut cases = Vec::new();
    for part in hard {
        for closed in ["additionalProperties", "unevaluatedProperties"] {
            let with = |most: u8| {
                let properties =
                    json!({"hard": part, "name": {"type": "string", "maxLength": most}});
                stating(
                    CUSTOM,
                    json!({"type": "object", "properties": properties, "required": ["hard"], closed: false}),
                )
            };
            cases.extend([(with(3), with(5), None), (with(5), with(3), Some("/name"))]);
        }
    }
    check(&cases);
}

#[test]
fn an_equal_part_is_judged_with_what_is_round_it() {
    let short = |most: u8| json!({"type": "string", "maxLength": most});
    let barring = |most| json!({"not": {"$ref": "#/$defs/a"}, "$defs": {"a": short(most)}});
    let one_of = |most| json!({"oneOf": [short(most), {"type": "string", "minLength": 5}]});
    let closed = |inner| json!({"allOf": [inner], "unevaluatedProperties": false});
    let tree = |most| json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/next"}, "z": short(most)}, "$defs": {"next": {"type": "array", "items": {"$ref": "#"}}}});
    check(&[
        (barring(3), barring(5), Some("")),
        (barring(5), barring(3), None),
        (one_of(3), one_of(4), None),
        (one_of(3), one_of(5), Some("")),
        (
            closed(json!({"properties": {"a": true}})),
            closed(json!({})),
            Some(""),
        ),
        (
            closed(json!({})),
            closed(json!({"properties": {"a": true}})),
            None,
        ),
        (tree(3), tree(5), None),
        (tree(5), tree(3), Some("/z")),
    ]);
}

#[test]
fn a_reference_leads_only_to_files_inside_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let money = |most: u8| json!({"$id": "https://example.com/money", "definitions": {"code": {"type": "string", "maxLength": most}}});
    let refer = |reference: &str| {
        let order =
            json!({"properties": {"code": {"$ref": format!("{reference}#/definitions/code")}}});
        write(root, "old/events/order.json", &order);
        write(root, "new/events/order.json", &order);
        outbox(root, &["diff", "old", "new", "--format=json"])
    };
    write(root, "old/shared types/money.json", &money(5));
    write(root, "new/shared types/money.json", &money(3));
    write(root, "money.json", &money(3));
    for inside in ["../shared%20types/money.json", "https://example.com/money"] {
        let finding = &refer(inside)
            .finds(&["breaking schema-narrowed"])
            .findings()[0];
        assert_eq!(finding["event"], "events/order.json");
        assert_eq!(finding["path"], "/code");
    }
    let absolute = root.join("money.json").display().to_string();
    let mut outside = vec![
        "../../money.json".to_owned(),
        "..%2F..%2Fmoney.json".to_owned(),
        "gone.json".to_owned(),
        format!("file://{absolute}"),
        absolute,
    ];
    #[cfg(unix)]
    for side in ["old", "new"] {
        std::os::unix::fs::symlink(root, root.join(side).join("link")).unwrap();
        outside.push("../link/money.json".to_owned());
    }
    for reference in outside {
        refer(&reference)
            .exits(2)
            .says("inside the compared folder");
    }

    let order = json!({"$ref": "shared types/money.json#/definitions/code"});
    write(root, "old/a.json", &order);
    write(root, "new/b.json", &order);
    outbox(root, &["diff", "old/a.json", "new/b.json", "--format=json"])
        .finds(&["breaking schema-narrowed"]);
    write(
        root,
        "new/b.json",
        &stating("http://json-schema.org/draft-03/schema#", json!({})),
    );
    outbox(root, &["diff", "old/a.json", "new/b.json"])
        .exits(2)
        .says("a draft before 4");
}

#[test]
fn a_waived_break_hides_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let schema = |most: u8, required: &[&str]| {
        json!({
            "properties": {"a": {"maxLength": most}, "b": {"$ref": "#/$defs/b"}},
            "required": required,
            "$defs": {"b": {"maxItems": most}},
        })
    };
    write(root, "old/s.json", &schema(5, &["x"]));
    write(root, "new/s.json", &schema(3, &["y", "z"]));
    let run = |format| outbox(root, &["diff", "old", "new", "--format", format]);
    let findings = run("json")
        .finds(&["breaking schema-narrowed"; 3])
        .findings();
    let at = |path: &str| findings.iter().find(|it| it["path"] == path).unwrap();
    let message = at("")["message"].as_str().unwrap();
    for name in ["x", "y", "z"] {
        assert!(
            message.contains(&format!("{name:?} is a required")),
            "{message}"
        );
    }
    assert!(!at("/b")["message"].to_string().contains("may refuse more"));

    let offer = offered(&run("human"));
    let (_, last) = offer.rsplit_once("[[waiver]]").unwrap();
    fs::write(root.join("new/waivers.toml"), format!("[[waiver]]{last}")).unwrap();
    run("human").exits(1).says("2 breaking findings");
    fs::write(root.join("new/waivers.toml"), offer).unwrap();
    run("human").exits(0);
}

#[test]
fn a_validator_refutes_no_verdict() {
    let seed = std::env::var("OUTBOX_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let values: Vec<_> = (0..600).map(|_| random_value(&mut random, 3)).collect();
    let pairs: Vec<_> = (0..200)
        .map(|_| {
            // The same choices on both sides, but for one.
            let (seed, changed) = (random.u64(..), random.usize(1..5));
            let schema =
                |changed| random_schema(&mut Rng::with_seed(seed), 2, false, &mut { changed });
            (schema(usize::MAX), schema(changed))
        })
        .filter(|(old, new)| old != new)
        .flat_map(|(old, new)| [(old.clone(), new.clone()), (new, old)])
        .collect();
    let (mut safe, mut broken) = (0, 0);
    for ((old, new), finding) in pairs.iter().zip(judge(&pairs)) {
        let [writer, reader] = [old, new].map(|schema| jsonschema::validator_for(schema).unwrap());
        let breaks = |value: &Value| writer.is_valid(value) && !reader.is_valid(value);
        match finding {
            None => {
                assert_eq!(values.iter().find(|it| breaks(it)), None, "{old}\n{new}");
                safe += 1;
            }
            Some(finding) if finding["rule"] == "schema-narrowed" => {
                assert!(breaks(&finding["example"]), "{old}\n{new}\n{finding}");
                broken += 1;
            }
            Some(_) => {}
        }
    }
    assert!(safe > 30 && broken > 30, "{safe} safe, {broken} broken");
    assert!(
        (safe + broken) * 100 > pairs.len() * 80,
        "{safe} + {broken} of {}",
        pairs.len()
    );
}

/// The subschema at which `countdown` reaches 0 is another one. Only one `inside` a value refers to the root.
fn random_schema(random: &mut Rng, depth: u8, inside: bool, countdown: &mut usize) -> Value {
    let mut random = Rng::with_seed(random.u64(..) ^ u64::from(*countdown == 0));
    *countdown = countdown.wrapping_sub(1);
    let mut schema = json!({});
    for _ in 0..random.u8(1..=3) {
        let (choice, small) = (random.u8(..if depth == 0 { 9 } else { 24 }), random.u8(..3));
        let name = ["a", "b", "ab"][usize::from(small)];
        let kind = ["object", "array", "string", "integer", "number", "null"][random.usize(..6)];
        let mut inner =
            |deeper: bool| random_schema(&mut random, depth - 1, inside || deeper, countdown);
        let keywords = match choice {
            0 | 1 => json!({"type": kind}),
            2 => json!({"enum": [small, name]}),
            3 => json!({"minimum": small}),
            4 => json!({"maxLength": small}),
            5 => json!({"required": [name]}),
            6 => json!({"maxItems": small}),
            7 if inside => json!({"$ref": "#"}),
            7 | 8 => json!({"minItems": small}),
            9 | 10 => json!({"properties": {name: inner(true)}}),
            11 => json!({"properties": {name: inner(true)}, "additionalProperties": false}),
            12 => json!({"patternProperties": {"^a": inner(true)}}),
            13 => json!({"additionalProperties": inner(true)}),
            14 => json!({"anyOf": [inner(false), inner(false)], "unevaluatedProperties": false}),
            15 => {
                json!({"allOf": [inner(false)], "unevaluatedProperties": false, "unevaluatedItems": false})
            }
            16 => json!({"items": inner(true)}),
            17 => json!({"prefixItems": [inner(true)]}),
            18 => json!({"contains": inner(true), "minContains": small}),
            19 => json!({"not": inner(false)}),
            20 => json!({"anyOf": [inner(false), inner(false)]}),
            21 => json!({"oneOf": [inner(false), inner(false)]}),
            22 => json!({"dependentSchemas": {name: inner(false)}}),
            _ => json!({"if": inner(false), "then": inner(false), "else": inner(false)}),
        };
        for (keyword, value) in keywords.as_object().unwrap() {
            schema[keyword] = value.clone();
        }
    }
    schema
}

fn random_value(random: &mut Rng, depth: u8) -> Value {
    let names = ["a", "b", "ab", "ccc", ""];
    match random.u8(..if depth == 0 { 4 } else { 10 }) {
        0 => Value::Null,
        1 => random.i8(-1..3).into(),
        2 => 1.5.into(),
        3 => names[random.usize(..5)].into(),
        4..=6 => (0..random.u8(..4))
            .map(|_| random_value(random, depth - 1))
            .collect(),
        _ => (0..random.u8(..3))
            .map(|_| (names[random.usize(..4)], random_value(random, depth - 1)))
            .collect(),
    }
}

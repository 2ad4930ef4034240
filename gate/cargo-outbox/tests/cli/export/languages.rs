//! Each target, in the tools of its own world.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use outbox_testbed::{Download, Program, node, node_tool, python, root, run};
use serde_json::{Value, json};

use super::readers::{Readers, question};
use super::rust::altered_samples;
use super::{SHOP, export, files, samples};
use crate::project::{Outcome, Project};

#[test]
#[ignore = "needs Node and Python: run `cargo xtask test`"]
fn a_safe_edit_breaks_no_earlier_reader() {
    let cases = include_str!("evolution.jsonl").lines();
    let cases: Vec<Value> = cases
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let source = |side: &str| {
        cases.iter().fold(String::new(), |mut source, case| {
            let [name, code] = [&case["name"], &case[side]].map(|text| text.as_str().unwrap());
            let _ = writeln!(
                source,
                "#[allow(warnings)] mod {name} {{ use super::*; {code} }}"
            );
            source
        })
    };
    let project = Project::new("export-evolution");
    let schemas = project.root.join("schemas");
    let given = |side: &str| {
        let samples = cases.iter().flat_map(|case| {
            let texts = case[side].as_array().unwrap().iter();
            let payloads = texts.map(|text| serde_json::from_str(text.as_str().unwrap()).unwrap());
            payloads.map(|payload| (case["name"].as_str().unwrap().to_owned(), 1, payload))
        });
        samples.collect::<Vec<_>>()
    };

    project.release(&source("old"));
    let old = Readers::export(&schemas, &project.root.with_file_name("old"));
    old.assert_read(&[samples(&schemas), given("old_samples")].concat());

    let in_rust = Project::new("export-evolution-reader");
    assert_eq!(altered_samples(&in_rust, &schemas, &[]), "");

    let findings = project.propose(&source("new")).findings();
    // A sample from before the edit may have a field that the producer's own type has dropped.
    let altered = altered_samples(&in_rust, &schemas, &[]);
    assert!(!altered.contains("became Err"), "{altered}");
    in_rust
        .check(&["--producer", schemas.to_str().unwrap()])
        .finds(&[]);
    let is_safe = |name: &str| {
        let mut own = findings.iter().filter(|finding| finding["event"] == name);
        own.all(|finding| finding["severity"] != "breaking")
    };
    for case in &cases {
        assert_eq!(
            is_safe(case["name"].as_str().unwrap()),
            case["verdict"] == "compatible",
            "{case}"
        );
    }
    let mut written = [samples(&schemas), given("new_samples")].concat();
    let new = Readers::export(&schemas, &project.root.with_file_name("new"));
    new.assert_read(&samples(&schemas));
    written.retain(|(name, ..)| is_safe(name));
    old.assert_read(&written);
    assert_asyncapi(&schemas, "WidenU32 v1");

    std::fs::remove_dir_all(&schemas).unwrap();
    project.generate();
    assert_eq!(altered_samples(&in_rust, &schemas, &[]), "");
}

#[test]
#[ignore = "needs Node, Python and Chromium: run `cargo xtask test`"]
fn every_shape_and_odd_text_reaches_each_target() {
    let project = Project::new("export-shapes");
    project
        .source(
            &[
                include_str!("shapes.rs.txt"),
                include_str!("more_shapes.rs.txt"),
            ]
            .concat(),
        )
        .generate();
    let (schemas, out) = (project.root.join("schemas"), project.root.join("out"));
    files::write_by_hand(&schemas);
    let readers = Readers::export(&schemas, &out);
    readers.assert_read(&samples(&schemas));
    payloads_are_read_as_serde_reads_them(&readers);
    each_refusal_has_its_own_error(&readers);
    an_untagged_variant_is_chosen_by_its_formats(&readers);
    types_are_shared_and_take_valid_payloads(&out);
    native_types_lose_nothing(&schemas, &out.join("native"));
    headers_of_each_broker_are_read(&readers);
    assert_asyncapi(&schemas, "outbox.event.shape Shapes v1");
    assert_asyncapi(
        Path::new(SHOP),
        "outbox.event.order OrderPlaced v1 OrderPlaced v2",
    );

    let screenshots = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
    export("html", SHOP, &out.join("shop"), &[]).exits(0);
    export("html", &schemas, &out, &[]).exits(0);
    let evolved = Project::new("export-history");
    evolved.source(include_str!("history.rs.txt")).generate();
    let consumers = "[invoicing]\ncontact = '#billing'\nreads = { OrderPlaced = 2 }\n[archive]\nreads = { OrderPlaced = 1 }";
    evolved.write("schemas/consumers.toml", consumers);
    export(
        "html",
        evolved.root.join("schemas"),
        &out.join("evolved"),
        &[],
    )
    .exits(0);
    let pages = ["shop/index.html", "index.html", "evolved/index.html"].map(|page| out.join(page));
    run(node()
        .arg("checks/catalogue.js")
        .arg(Program::CHROMIUM.path())
        .args(pages)
        .arg(screenshots));
}

fn payloads_are_read_as_serde_reads_them(readers: &Readers) {
    let lines = include_str!("shapes.txt").lines().skip(1);
    let (questions, outcomes): (Vec<_>, Vec<_>) = lines
        .map(|line| {
            let (members, outcome) = line.split_once(" => ").unwrap();
            let payload = format!(r#"{{"id":"0b0e7f0e111142228333444455550002",{members}}}"#);
            (question("Shapes", 1, &payload), outcome)
        })
        .unzip();
    let mut wrong = Vec::new();
    for ((language, asked, mut answer), outcome) in readers
        .ask(&questions)
        .into_iter()
        .zip(outcomes.iter().cycle())
    {
        let is_right = if outcome.starts_with('/') {
            answer["error"] == "MalformedPayload"
                && answer["path"] == *outcome
                && !answer.to_string().contains("secret")
        } else {
            let members: serde_json::Map<_, _> =
                serde_json::from_str(&format!("{{{outcome}}}")).unwrap();
            drop_nulls(&mut answer);
            answer
                .get("read")
                .is_some_and(|read| members.iter().all(|(name, value)| read[name] == *value))
        };
        wrong.extend((!is_right).then(|| format!("{language}: {}: {answer}", asked["payload"])));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn an_untagged_variant_is_chosen_by_its_formats(readers: &Readers) {
    let slots = [
        json!({"at": "2026-03-03"}),
        json!({"at": "2026-03-03T10:00:00Z", "room": 4}),
        json!({"at": "2026-03-03T10:00:00", "floor": 1, "room": 4}),
    ];
    let questions = slots
        .each_ref()
        .map(|slot| question("Booked", 1, &json!({"id": "a", "slot": slot}).to_string()));
    let expected = [
        &slots[0],
        &slots[1],
        &json!({"at": "2026-03-03T10:00:00", "floor": 1}),
    ];
    for ((language, _, answer), slot) in readers.ask(&questions).iter().zip(expected.iter().cycle())
    {
        assert_eq!(answer["read"]["slot"], **slot, "{language}");
    }
}

fn types_are_shared_and_take_valid_payloads(out: &Path) {
    let shared = "import events; assert events.BookedV1Money is events.ChargedV1Money";
    run(python().current_dir(out).args(["-c", shared]));
    let uses = r#"import type { ChargedV1Money, ShapesV1Open } from "./events";
                  export const values: [ShapesV1Open, ChargedV1Money] = [{ a: true, b: 1 }, { cents: 1, currency: "EUR" }];"#;
    fs::write(out.join("uses.ts"), uses).unwrap();
    run(node_tool("tsc")
        .current_dir(out)
        .args(["--strict", "--noEmit", "uses.ts"]));
}

fn native_types_lose_nothing(schemas: &Path, out: &Path) {
    let readers = Readers::export_with(schemas, out, &["--native-types"]);
    let charged: Vec<_> = samples(schemas)
        .into_iter()
        .filter(|(name, ..)| name == "Charged")
        .collect();
    let questions: Vec<_> = charged
        .iter()
        .map(|(name, version, sample)| question(name, *version, &sample.to_string()))
        .collect();
    for ((language, _, answer), (.., sample)) in
        readers.ask(&questions).iter().zip(charged.iter().cycle())
    {
        assert_eq!(answer["read"], *sample, "{language}");
    }
    let mut payload = charged[0].2.clone();
    (payload["at"], payload["rate"]) =
        (json!("1969-12-31T23:59:59.123456789+02:00"), json!("0.10"));
    let in_python = "import copy, datetime, decimal, sys, uuid, events
data = copy.deepcopy(events.decode('Charged', 1, sys.argv[1]).data)
assert isinstance(data.at, datetime.datetime) and (data.at.microsecond, data.at.nanosecond) == (123456, 789)
assert isinstance(data.customer.id, uuid.UUID) and type(data.day) is datetime.date
assert data.rate.as_tuple() == decimal.Decimal('0.10').as_tuple()";
    run(python()
        .current_dir(out)
        .args(["-c", in_python, &payload.to_string()]));
    let in_node = "const { at } = require('./events.js').decode('Charged', 1, process.argv[1]).data;
                   assert(at instanceof Date && at.getTime() === -7200877 && at.epochNanoseconds === -7200876543211n)";
    run(node()
        .current_dir(out)
        .args(["-e", in_node, &payload.to_string()]));
    payload["at"] = json!("2016-12-31T23:59:60Z");
    for (language, _, answer) in readers.ask(&[question("Charged", 1, &payload.to_string())]) {
        assert_eq!(answer["path"], "/at", "{language}");
    }
}

/// Python has None where TypeScript has no member.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|_, value| !value.is_null());
        members.values_mut().for_each(drop_nulls);
    }
}

fn each_refusal_has_its_own_error(readers: &Readers) {
    let (questions, errors): (Vec<_>, Vec<_>) = [
        ("constructor", 1, "{}", "UnknownType"),
        ("Shapes", 2, "{}", "NewerVersion"),
        ("later", 1, "{}", "RetiredVersion"),
        ("later", 2, r#"{"id":"secret""#, "MalformedPayload"),
        ("later", 2, "", "MalformedPayload"),
        ("later", 2, &"[".repeat(100_000), "MalformedPayload"),
        (
            "later",
            2,
            &["[", "]"].map(|end| end.repeat(5000)).concat(),
            "MalformedPayload",
        ),
    ]
    .map(|(name, version, payload, error)| (question(name, version, payload), error))
    .into_iter()
    .unzip();
    for ((language, _, answer), error) in readers.ask(&questions).iter().zip(errors.iter().cycle())
    {
        assert!(
            answer["error"] == *error && !answer.to_string().contains("secret"),
            "{language}: {answer}"
        );
    }
}

fn headers_of_each_broker_are_read(readers: &Readers) {
    let (id, time) = (
        "0b0e7f0e-1111-4222-8333-444455550002",
        "2026-03-03T10:00:00Z",
    );
    let question = |prefix: &str, key: &str| {
        let attributes = [
            ("id", id),
            ("type", "Shapes"),
            ("dataversion", "1"),
            ("subject", "shape"),
            ("time", time),
            ("partitionkey", key),
            ("traceparent", "00"),
        ];
        let headers =
            attributes.map(|(name, value)| json!([format!("{prefix}{name}"), value.as_bytes()]));
        json!({"headers": headers.into_iter().chain([json!(["Tenant", b"a%20"])]).collect::<Vec<_>>()})
    };
    let envelope = json!({"id": id, "type": "Shapes", "version": 1, "aggregate": "shape", "key": "café +%20", "time": time,
                          "headers": {"tenant": "a%20", "traceparent": "00"}});
    for (language, _, answer) in readers.ask(&[
        question("ce_", "café +%20"),
        question("Ce-", "caf%C3%A9%20+%2520"),
    ]) {
        assert_eq!(answer["read"], envelope, "{language}");
    }
    for (language, _, answer) in readers.ask(&[question("x-", "")]) {
        assert_eq!(answer["error"], "MalformedEnvelope", "{language}");
    }
}

#[track_caller]
fn assert_asyncapi(schemas: &Path, part: &str) {
    let out = tempfile::tempdir().unwrap();
    export("asyncapi", schemas, out.path(), &[]).exits(0);
    let said = run(node()
        .arg("checks/asyncapi.js")
        .arg(out.path().join("asyncapi.json")));
    assert!(
        said.contains(part) && !said.lines().any(|line| line.starts_with("error")),
        "{said}"
    );
}

#[test]
#[ignore = "needs Go: run `cargo xtask test`"]
fn a_stock_go_generator_reads_the_samples() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for file in ["go.mod", "main.go"] {
        fs::copy(
            root().join("examples/languages/go").join(file),
            folder.join(file),
        )
        .unwrap();
    }
    export("json-schema", SHOP, &folder.join("readers"), &[]).exits(0);
    let page = fs::read_to_string(root().join("docs/export.md")).unwrap();
    let line = page
        .lines()
        .find_map(|line| line.strip_prefix("go-jsonschema "));
    let mut generator = Command::new(Download::GoGenerator.folder().join("go-jsonschema"));
    run(generator.args(line.unwrap().split(' ')).current_dir(folder));

    let go = |task: &str, payloads: &str| {
        fs::write(folder.join("payloads"), payloads).unwrap();
        let mut go = Command::new(Program::GO.path());
        go.args([task, "."]).current_dir(folder);
        Outcome::of(go.stdin(File::open(folder.join("payloads")).unwrap()))
    };
    go("vet", "").exits(0);
    let (mut payloads, mut totals) = (String::new(), String::new());
    for (_, _, mut sample) in samples(Path::new(SHOP))
        .into_iter()
        .filter(|one| one.1 == 2)
    {
        sample["added_later"] = true.into();
        let _ = writeln!(payloads, "{sample}");
        let _ = writeln!(
            totals,
            "{} {}",
            sample["order_id"].as_str().unwrap(),
            sample["total"]["cents"]
        );
    }
    assert_eq!(go("run", &payloads).exits(0).stdout, totals);
    assert!(totals.contains("4294967295"));
    go("run", r#"{"order_id":"a"}"#).exits(1).says("total");
}

#[test]
#[ignore = "needs Node, Python and the outbox binary: run `cargo xtask test`"]
fn a_shared_message_serves_readers_from_before_and_after_a_bump() {
    let project = Project::new("export-bump");
    let source = |fields| format!("EVENT\npub struct Paid {{ #[outbox(key)] id: u32, {fields} }}");
    let (schemas, out) = (project.root.join("schemas"), |name| {
        project.root.with_file_name(name)
    });
    project.release(&source("cents: u8"));
    let old = Readers::export(&schemas, &out("old"));
    project
        .source(&source("cents: u16, tip: Option<u8>"))
        .run(&["bump"])
        .exits(0);
    let new = Readers::export(&schemas, &out("new"));
    let (first, second) = (
        json!({"id": 7, "cents": 5}),
        json!({"id": 7, "cents": 5, "tip": 2}),
    );
    let forms = format!(r#""$outbox":{{"3":{{}},"2":{second}}}"#);
    let shared = [
        format!(r#"{{{forms},"id":7,"cents":5}}"#),
        format!(r#"{{"id":7,"cents":5,{forms}}}"#),
    ];
    let questions = shared
        .each_ref()
        .map(|payload| question("Paid", 1, payload));
    for (readers, expected) in [(&old, &first), (&new, &second)] {
        for (language, _, answer) in readers.ask(&questions) {
            assert_eq!(answer["read"], *expected, "{language}");
        }
    }
    old.assert_read(&[(
        "Paid".to_owned(),
        1,
        serde_json::from_str(&shared[0]).unwrap(),
    )]);

    // `verify` reads the form that each build would.
    let url = format!("sqlite://{}?mode=rwc", out("outbox.db").display());
    let outbox = |arguments: &[&str]| {
        Outcome::of(
            Command::new(Path::new(env!("CARGO_BIN_EXE_cargo-outbox")).with_file_name("outbox"))
                .env("DATABASE_URL", &url)
                .args(arguments),
        )
    };
    outbox(&["migrate"]).exits(0);
    let insert = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(\"INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES ('default', '7', 'Paid', 1, ?)\", [sys.argv[2]]); db.commit()";
    for (payload, code) in [
        (shared[0].clone(), 0),
        (shared[0].replace(r#""tip":2"#, r#""tip":-2"#), 1),
    ] {
        run(python()
            .args(["-c", insert])
            .arg(out("outbox.db"))
            .arg(payload));
        outbox(&["verify", "--schemas", schemas.to_str().unwrap()]).exits(code);
    }
}

//! Every edit of `edits.txt` raises just its rules, with examples that serde confirms.

use serde_json::Value;

use crate::export::{export, refused_by_schemas, samples};
use crate::oracle::{Edit, Oracle, edited_project};

/// Their examples are not about one side reading the other.
const UNCONFIRMABLE: [&str; 9] = [
    "default-changed",
    "hidden-changed",
    "not-seen",
    "no-samples",
    "schema-untrue",
    "undecidable",
    "unit-changed",
    "unreadable-output",
    "unwritable",
];

#[test]
fn each_edit_raises_its_rules() {
    let lines: Vec<_> = include_str!("edits.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let (edits, expected): (Vec<_>, Vec<_>) = lines
        .chunks(3)
        .map(|case| {
            let (name, rules) = case[0].split_once(':').unwrap();
            (
                Edit {
                    name: name.to_owned(),
                    old: case[1][2..].to_owned(),
                    new: case[2][2..].to_owned(),
                },
                rules.trim(),
            )
        })
        .unzip();
    let project = edited_project("edits", &edits);
    let mut oracle = Oracle::new("edits-oracle", &edits);
    let findings = project.check(&[]).exits(1).findings();

    let mut wrong = Vec::new();
    for (edit, expected) in edits.iter().zip(expected) {
        let own: Vec<_> = findings
            .iter()
            .filter(|finding| finding["event"] == edit.name && finding["severity"] != "info")
            .collect();
        let rules: Vec<_> = own
            .iter()
            .map(|finding| finding["rule"].as_str().unwrap())
            .collect();
        if rules.join(" ") != expected {
            wrong.push(format!(
                "{} raised [{}], not [{expected}]: {:?}",
                edit.name,
                rules.join(" "),
                own.iter()
                    .map(|finding| &finding["message"])
                    .collect::<Vec<_>>()
            ));
        }
        let unconfirmed = own.iter().filter(|finding| {
            !UNCONFIRMABLE.iter().any(|rule| finding["rule"] == *rule) && !oracle.confirms(finding)
        });
        wrong.extend(unconfirmed.map(|finding| format!("serde does not confirm {finding}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));

    let breaks = |findings: &[Value], event: &str| {
        findings
            .iter()
            .any(|finding| finding["event"] == event && finding["severity"] == "breaking")
    };
    // What the gate calls safe, an earlier export reads.
    project.git(&["worktree", "add", "--quiet", "--detach", "../old"]);
    let [released, out] = ["old/schemas", "out"].map(|name| project.root.with_file_name(name));
    export("json-schema", released, &out, &[]).exits(0);
    let mut written = samples(&project.root.join("schemas"));
    written.retain(|(event, ..)| !breaks(&findings, event));
    assert_eq!(refused_by_schemas(&out, &written), [""; 0]);

    let backward = project.check(&["--compatibility=backward"]).findings();
    for event in [
        "WidenU32",
        "RenameWithAlias",
        "RequiredToOptional",
        "DataVariantAdded",
        "IntegerToFloat",
        "SetToList",
        "TupleGainsDefaultedItem",
        "OneStructOrMany",
    ] {
        assert!(!breaks(&backward, event), "{event}");
    }
    let forward = project.check(&["--compatibility=forward"]).findings();
    for event in ["NarrowU64", "AddRequired", "VariantRemoved", "StringToEnum"] {
        assert!(!breaks(&forward, event), "{event}");
    }
    for event in [
        "RemoveOptional",
        "RenameOptional",
        "RemoveDefaulted",
        "IntToString",
    ] {
        assert!(
            breaks(&backward, event) && breaks(&forward, event),
            "{event}"
        );
    }
}

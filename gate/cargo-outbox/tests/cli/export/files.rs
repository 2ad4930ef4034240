//! What an export writes, replaces and leaves alone.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{SHOP, export, json_file};
use crate::project::outbox;

const TARGETS: [(&str, &str); 6] = [
    ("rust", "events.rs"),
    ("typescript", "events.ts"),
    ("python", "events.py"),
    ("json-schema", "OrderPlaced/v2.json"),
    ("asyncapi", "asyncapi.json"),
    ("html", "index.html"),
];

/// The shop's schemas as another editor would save them.
pub fn shop_copy(folder: &Path) {
    for file in [
        "OrderPlaced/v1.json",
        "OrderPlaced/v2.json",
        "EntitlementGranted/v1.json",
    ] {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        let text = format!("\u{feff}{:#}", json_file(Path::new(SHOP).join(file)));
        fs::write(folder.join(file), text.replace('\n', "\r\n")).unwrap();
    }
    let consumers = fs::read_to_string(Path::new(SHOP).join("consumers.toml")).unwrap();
    fs::write(
        folder.join("consumers.toml"),
        consumers.replace('\n', "\r\n"),
    )
    .unwrap();
}

#[test]
fn check_fails_only_while_the_output_is_stale() {
    for (target, file) in TARGETS {
        let folder = tempfile::tempdir().unwrap();
        let [schemas, out] = ["schemas", "out"].map(|name| folder.path().join(name));
        shop_copy(&schemas);
        export(target, SHOP, &out, &["--check"]).exits(1).says(file);
        assert!(!out.exists());
        export(target, SHOP, &out, &[]).exits(0).says(file);
        let text = fs::read_to_string(out.join(file)).unwrap();
        assert!(text.contains("An ISO 4217 code."));
        fs::write(out.join(file), text.replace('\n', "\r\n")).unwrap();
        export(target, &schemas, &out, &["--check"]).exits(0);

        let edited = schemas.join("OrderPlaced/v2.json");
        fs::write(
            &edited,
            fs::read_to_string(&edited).unwrap().replace("4217", "4218"),
        )
        .unwrap();
        export(target, &schemas, &out, &["--check"])
            .exits(1)
            .says(file);
        outbox(&out, &["export", "--to", target, "--out", "."]).exits(0);
        export(target, &schemas, &out, &["--check"]).exits(0);
    }
}

#[test]
fn a_file_that_no_export_wrote_stays() {
    let folder = tempfile::tempdir().unwrap();
    let [schemas, out] = ["schemas", "out"].map(|name| folder.path().join(name));
    shop_copy(&schemas);
    export("json-schema", &schemas, &schemas, &[])
        .exits(2)
        .says("no export wrote it");
    assert!(
        fs::read_to_string(schemas.join("OrderPlaced/v1.json"))
            .unwrap()
            .contains("x-outbox")
    );

    export("json-schema", &schemas, &out, &[]).exits(0);
    fs::copy(
        out.join("OrderPlaced/v1.json"),
        out.join("OrderPlaced/v7.json"),
    )
    .unwrap();
    fs::write(out.join("index.html"), "mine").unwrap();
    fs::remove_dir_all(schemas.join("EntitlementGranted")).unwrap();
    export("json-schema", &schemas, &out, &["--check"]).exits(1);
    export("json-schema", &schemas, &out, &[])
        .exits(0)
        .says("removed");
    export("html", &schemas, &out, &[])
        .exits(2)
        .says("index.html is in the way");
    assert!(out.join("OrderPlaced/v7.json").exists() && !out.join("EntitlementGranted").exists());
    assert_eq!(fs::read_to_string(out.join("index.html")).unwrap(), "mine");
    export("python", &out, &out, &[])
        .exits(2)
        .says("holds no schema");
}

/// A contract that no derive would write.
pub fn write_by_hand(schemas: &Path) {
    let name = "1 é\"'<b>*$";
    let contract = json!({
        "type": "object",
        "properties": {
            "when": {"if": {"type": "string"}, "then": {"minLength": 2}},
            "never": false,
            "row": {"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "integer"}},
            "level": {"enum": [1, 2, true], "description": "\u{2028}\u{0}\\\"\r*/"},
        },
        "x-outbox": {"format": 1, "name": name, "version": 1, "aggregate": "odd", "key": ["/when"],
                     "samples": [{"when": "now", "level": 2, "row": ["a", 1]}]},
    });
    fs::create_dir_all(schemas.join(name)).unwrap();
    fs::write(schemas.join(name).join("v1.json"), contract.to_string()).unwrap();
}

#[test]
fn a_shape_that_cannot_be_expressed_is_named() {
    let folder = tempfile::tempdir().unwrap();
    write_by_hand(folder.path());
    export("typescript", folder.path(), folder.path(), &[])
        .exits(0)
        .says(
            "`#/properties/when` has a condition that no type expresses, so it is typed as unknown",
        )
        .says("`#/properties/row` is a tuple with further items");
    assert!(
        fs::read_to_string(folder.path().join("events.ts"))
            .unwrap()
            .contains("  when?: unknown;")
    );
}

#[test]
fn the_examples_have_fresh_readers_and_are_in_the_manual() {
    let root = Path::new(SHOP).parent().unwrap();
    for (language, file) in [("typescript", "consumer.ts"), ("python", "consumer.py")] {
        let folder = root.join("examples/languages").join(language);
        export(language, SHOP, &folder, &["--check"]).exits(0);
        let page = fs::read_to_string(root.join(format!("docs/{language}.md"))).unwrap();
        assert!(
            page.contains(&fs::read_to_string(folder.join(file)).unwrap()),
            "{file}"
        );
    }
}

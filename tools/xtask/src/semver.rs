//! Holds the libraries' API against the released commit, with cargo-semver-checks.

use std::fs;
use std::path::Path;
use std::process::Command;

use outbox_testbed::{Download, cargo_into, released_cargo};
use serde_json::Value;

use crate::{cargo, published_packages, root, succeed};

/// The released libraries. The tool cannot check macros, so `outbox_derive` is not among them.
const LIBRARIES: [&str; 3] = ["outbox_runtime", "outbox_relay", "outbox_store"];

/// Released types that are now re-exports of one in outbox-runtime. The tool cannot follow a re-export into another
/// crate, and would report them as removed. `tests/store/released_names.rs` holds them instead.
const MOVED: [(&str, &str); 2] = [
    ("outbox_relay", "ProjectionLag"),
    ("outbox_store", "ProjectionStatus"),
];

pub fn check() -> Result<(), String> {
    let source = Download::ReleasedSource.ensure()?;
    features_remain(&source)?;
    let tool = Download::SemverChecks
        .ensure()?
        .join("bin/cargo-semver-checks");
    let [released, current] =
        ["released", "current"].map(|side| root().join("target/semver").join(side));
    // The released librdkafka has other features than today's, and nothing is linked, so it is not built.
    let host = outbox_testbed::run(Command::new("rustc").args(["--print", "host-tuple"]));
    let without_librdkafka = [
        "--config",
        &format!("target.{}.rdkafka.rustc-link-lib=[]", host.trim()),
    ];
    describe(released_cargo(&source, &released).args(without_librdkafka))?;
    describe(&mut cargo_into(&current))?;

    let outcomes = LIBRARIES.map(|library| {
        eprintln!("{library}");
        let [released, current] =
            [&released, &current].map(|side| side.join(format!("doc/{library}.json")));
        let baseline = released.with_extension("baseline.json");
        let api = without_moved(library, read(&released)?, &read(&current)?);
        fs::write(&baseline, api.to_string())
            .map_err(|error| format!("cannot write {}: {error}", baseline.display()))?;
        let mut check = Command::new(&tool);
        // No version number excuses a break, though under 1.0 the tool would take 0.2 for a major release.
        check.args(["semver-checks", "--release-type", "minor"]);
        succeed(
            check
                .arg("--baseline-rustdoc")
                .arg(baseline)
                .arg("--current-rustdoc")
                .arg(current),
        )
    });
    outcomes.into_iter().collect()
}

/// The tool checks features only when it is given manifests, and then it builds every dependency again.
fn features_remain(source: &Path) -> Result<(), String> {
    let current = published_packages(&mut cargo())?;
    for released in published_packages(cargo().current_dir(source))? {
        let kept = current
            .iter()
            .find(|package| package["name"] == released["name"])
            .unwrap_or(&Value::Null);
        let mut features = released["features"]
            .as_object()
            .into_iter()
            .flat_map(serde_json::Map::keys);
        if let Some(lost) = features
            .find(|feature| !feature.starts_with("__") && kept["features"][feature].is_null())
        {
            return Err(format!(
                "{} has lost its released feature `{lost}`: put it back",
                released["name"]
            ));
        }
    }
    Ok(())
}

/// Writes rustdoc's JSON. With the whole workspace and an example selected, the dependencies have the features that
/// they have under `clippy --all-targets`, and are not checked again.
fn describe(cargo: &mut Command) -> Result<(), String> {
    cargo.args([
        "doc",
        "--locked",
        "--workspace",
        "--all-features",
        "--no-deps",
        "--lib",
        "--examples",
    ]);
    succeed(cargo.env("RUSTDOC", root().join("tools/xtask/rustdoc-json")))
}

fn read(path: &Path) -> Result<Value, String> {
    let failed = |error: &dyn std::fmt::Display| format!("cannot read {}: {error}", path.display());
    serde_json::from_slice(&fs::read(path).map_err(|error| failed(&error))?)
        .map_err(|error| failed(&error))
}

/// Takes a moved type out of the released API, but only while its name leads to outbox-runtime.
fn without_moved(library: &str, mut released: Value, current: &Value) -> Value {
    for (_, name) in MOVED.iter().filter(|(home, _)| *home == library) {
        let leads_to_runtime = |(_, export): (_, &Value)| {
            current["paths"][export["id"].to_string()]["path"][0] == "outbox_runtime"
        };
        if re_export(current, name).is_some_and(leads_to_runtime)
            && let Some((id, _)) = re_export(&released, name)
        {
            released["index"][id]["visibility"] = "crate".into();
        }
    }
    released
}

/// The id and the target of the `pub use` that gives a name at the crate's root.
fn re_export<'a>(api: &'a Value, name: &str) -> Option<(String, &'a Value)> {
    let items = api["index"][api["root"].to_string()]["inner"]["module"]["items"].as_array()?;
    let mut items = items
        .iter()
        .map(Value::to_string)
        .map(|id| (&api["index"][&id], id));
    let (item, id) = items
        .find(|(item, _)| item["visibility"] == "public" && item["inner"]["use"]["name"] == name)?;
    Some((id, &item["inner"]["use"]))
}

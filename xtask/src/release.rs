//! What must hold before a release, and takes too long for every change.

use std::process::Command;

use outbox_testbed::Program;

use crate::{PUBLISHED, cargo, root, succeed};

pub fn check() -> Result<(), String> {
    crate::install()?;
    Program::PROMTOOL.ensure()?;
    let deploy = root().join("deploy");
    succeed(Command::new(Program::PROMTOOL.path()).args(["test", "rules", "alerts.test.yml"]).current_dir(deploy))?;

    let libraries = PUBLISHED[..4].iter().flat_map(|package| ["--package", package]);
    succeed(cargo().args(["doc", "--no-deps", "--all-features"]).args(libraries).env("RUSTDOCFLAGS", "-D warnings"))?;
    each_feature_alone()?;
    succeed(
        cargo().args(["package", "--allow-dirty"]).args(PUBLISHED.iter().flat_map(|package| ["--package", package])),
    )
}

fn each_feature_alone() -> Result<(), String> {
    let metadata = outbox_testbed::run(cargo().args(["metadata", "--no-deps", "--format-version=1"]));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).map_err(|error| error.to_string())?;
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let Some(name) = PUBLISHED.iter().find(|name| package["name"] == **name) else { continue };
        let features = package["features"].as_object().into_iter().flat_map(serde_json::Map::keys).map(String::as_str);
        for feature in features.filter(|feature| *feature != "default").chain([""]) {
            eprintln!("{name} with [{feature}]");
            let arguments = ["clippy", "--quiet", "--package", name, "--no-default-features", "--features", feature];
            succeed(cargo().args(arguments).args(["--", "-D", "warnings"]))?;
        }
    }
    Ok(())
}

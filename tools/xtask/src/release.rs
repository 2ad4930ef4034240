//! What must hold before a release, and takes too long for every change.

use std::process::Command;

use outbox_testbed::Program;
use serde_json::Value;

use crate::{PUBLISHED, cargo, published_packages, root, succeed};

pub fn check() -> Result<(), String> {
    let packages = published_packages(&mut cargo())?;
    pinned_exactly(&packages)?;
    crate::install()?;
    Program::PROMTOOL.ensure()?;
    let deploy = root().join("delivery/deploy");
    succeed(
        Command::new(Program::PROMTOOL.path())
            .args(["test", "rules", "alerts.test.yml"])
            .current_dir(deploy),
    )?;

    let libraries = PUBLISHED[..PUBLISHED.len() - 2]
        .iter()
        .flat_map(|package| ["--package", package]);
    succeed(
        cargo()
            .args(["doc", "--no-deps", "--all-features"])
            .args(libraries)
            .env("RUSTDOCFLAGS", "-D warnings"),
    )?;
    each_feature_alone(&packages)?;
    succeed(
        cargo()
            .args(["package", "--allow-dirty"])
            .args(PUBLISHED.iter().flat_map(|package| ["--package", package])),
    )
}

/// The crates use each other's hidden items, which any release may change.
fn pinned_exactly(packages: &[Value]) -> Result<(), String> {
    for package in packages {
        let dependencies = package["dependencies"].as_array().into_iter().flatten();
        for dependency in dependencies.filter(|dependency| dependency["kind"] != "dev") {
            let Some(sibling) = packages
                .iter()
                .find(|sibling| sibling["name"] == dependency["name"])
            else {
                continue;
            };
            let exact = format!("={}", sibling["version"].as_str().unwrap_or_default());
            if dependency["req"] != exact {
                return Err(format!(
                    "{} takes {} at {}, and may use its hidden items: give it `version = \"{exact}\"` in Cargo.toml",
                    package["name"], sibling["name"], dependency["req"]
                ));
            }
        }
    }
    Ok(())
}

/// The runtime's features are the drivers, which users pick one at a time.
pub fn each_driver_alone() -> Result<(), String> {
    let mut packages = published_packages(&mut cargo())?;
    packages.retain(|package| package["name"] == "outbox-runtime");
    each_feature_alone(&packages)
}

fn each_feature_alone(packages: &[Value]) -> Result<(), String> {
    for package in packages {
        let name = package["name"].as_str().unwrap_or_default();
        let features = package["features"]
            .as_object()
            .into_iter()
            .flat_map(serde_json::Map::keys)
            .map(String::as_str);
        for feature in features.filter(|feature| *feature != "default").chain([""]) {
            eprintln!("{name} with [{feature}]");
            let arguments = [
                "clippy",
                "--quiet",
                "--package",
                name,
                "--no-default-features",
                "--features",
                feature,
            ];
            succeed(cargo().args(arguments).args(["--", "-D", "warnings"]))?;
        }
    }
    Ok(())
}

#[test]
fn the_published_crates_pin_each_other() {
    published_packages(&mut cargo())
        .and_then(|packages| pinned_exactly(&packages))
        .unwrap();
}

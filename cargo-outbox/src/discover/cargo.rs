//! Runs Cargo, and reads what the compiler recorded about each crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_metadata::{
    Artifact, Dependency, DependencyKind, Message, Metadata, MetadataCommand, Package, PackageId,
    Target,
};
use outbox_contract::contract::EventVersion;
use serde::Deserialize;

use super::event::Declaration;
use super::location::{Location, tidy_path};
use crate::error::{Error, Result};

const RUNTIME: &str = "outbox-runtime";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Build")]
pub struct BuildOptions {
    /// The workspace's Cargo.toml, or that of a member
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Features to turn on, besides those under `[workspace.metadata.outbox]`
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
    /// Fail if Cargo.lock would change
    #[arg(long)]
    locked: bool,
}

pub struct Workspace {
    pub root: PathBuf,
    pub(super) members: Vec<Package>,
    /// The members that use the runtime.
    selected: BTreeSet<PackageId>,
    options: BuildOptions,
}

/// One library or binary, as it was compiled.
pub struct Unit {
    pub target: (PackageId, PathBuf),
    pub folder: PathBuf,
    pub selected: bool,
    pub uses_schemars: bool,
    pub executable: Option<PathBuf>,
    pub has_harness: bool,
    pub markers: Vec<Marker>,
    pub sets: Vec<Marker>,
    pub declared: Vec<Declaration>,
    pub sources: Vec<String>,
    features: Vec<String>,
}

/// What the derive leaves in the compiler's dependency file for each event or set.
#[derive(PartialEq)]
pub struct Marker {
    pub module: String,
    pub ident: String,
    pub location: Location,
    fingerprint: String,
}

impl Marker {
    /// The path of the test that the derive puts beside the type.
    pub fn test(&self, prefix: &str) -> String {
        let module = self
            .module
            .split_once("::")
            .map(|(_, inner)| format!("{inner}::"));
        format!("{}{prefix}{}", module.unwrap_or_default(), self.ident)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Features {
    Chosen,
    /// The user did not ask for this build, so its messages are not shown.
    Every,
}

/// `[workspace.metadata]`
#[derive(Deserialize)]
struct Table {
    outbox: Option<Settings>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    features: Vec<String>,
    exclude: Vec<String>,
}

impl Workspace {
    pub fn open(mut options: BuildOptions) -> Result<Self> {
        let mut command = MetadataCommand::new();
        if let Some(manifest) = &options.manifest_path {
            command.manifest_path(manifest);
        }
        // Not `exec`, which would keep Cargo's own messages from the terminal.
        let output = run(
            "metadata",
            command.no_deps().cargo_command().stderr(Stdio::inherit()),
        )?;
        let unexpected = |what: &str, error: serde_json::Error| Error::Unexpected {
            what: what.to_owned(),
            cause: error.to_string(),
        };
        let metadata: Metadata = serde_json::from_slice(&output)
            .map_err(|error| unexpected("the output of `cargo metadata`", error))?;
        let table: Option<Table> =
            serde_json::from_value(metadata.workspace_metadata).map_err(|error| {
                unexpected(
                    "`[workspace.metadata.outbox]`, which takes the lists `features` and `exclude`",
                    error,
                )
            })?;
        let settings = table.and_then(|table| table.outbox).unwrap_or_default();
        options.features.extend(settings.features);

        let mut members = metadata.packages;
        let mut selected = runtime_users(&members);
        members.retain(|member| !settings.exclude.contains(&member.name));
        selected.retain(|id| members.iter().any(|member| member.id == *id));
        Ok(Self {
            root: metadata.workspace_root.into(),
            members,
            selected,
            options,
        })
    }

    /// Each member's name, and its folder from the root: empty, or ending in `/`.
    pub fn packages(&self) -> impl Iterator<Item = (&str, String)> {
        self.members.iter().filter_map(|member| {
            let manifest = member.manifest_path.strip_prefix(&self.root).ok()?;
            let folder = tidy_path(manifest.as_str())
                .strip_suffix("Cargo.toml")?
                .to_owned();
            Some((member.name.as_str(), folder))
        })
    }

    pub fn check(&self) -> Result<Vec<Unit>> {
        self.check_with(Features::Chosen)
    }

    /// The events that the members have with every feature on. Features may exclude each other, and then it finds none.
    pub fn behind_features(&self) -> Vec<Declaration> {
        if self.options.all_features || self.members.iter().all(|member| member.features.is_empty())
        {
            return Vec::new();
        }
        let units = self.check_with(Features::Every).unwrap_or_default();
        units
            .into_iter()
            .filter(|unit| unit.selected)
            .flat_map(|unit| unit.declared)
            .collect()
    }

    fn check_with(&self, features: Features) -> Result<Vec<Unit>> {
        let units = self
            .build("check", &[], features)?
            .into_iter()
            .filter_map(|artifact| {
                let metadata = artifact
                    .filenames
                    .iter()
                    .find(|file| file.extension() == Some("rmeta"))?;
                let stem = metadata.file_stem()?.strip_prefix("lib")?;
                Some(self.unit(
                    metadata.with_file_name(format!("{stem}.d")).as_ref(),
                    artifact,
                ))
            });
        units.collect()
    }

    /// The test executables, and the features that this build adds to those `normal` units that may hold a part of an
    /// event.
    pub fn build_tests(&self, normal: &[Unit]) -> Result<(Vec<Unit>, BTreeSet<String>)> {
        let artifacts = self.build("test", &["--no-run"], Features::Chosen)?;
        let mut added = BTreeSet::new();
        for unit in normal.iter().filter(|unit| unit.uses_schemars) {
            let again = artifacts
                .iter()
                .filter(|artifact| artifact.package_id == unit.target.0);
            let features = again.flat_map(|artifact| &artifact.features);
            added.extend(
                features
                    .filter(|name| !unit.features.contains(name))
                    .cloned(),
            );
        }
        let tests = artifacts
            .into_iter()
            .filter(|artifact| artifact.profile.test);
        let tests = tests.filter_map(|artifact| {
            Some(self.unit(
                artifact.executable.as_ref()?.with_extension("d").as_ref(),
                artifact,
            ))
        });
        Ok((tests.collect::<Result<_>>()?, added))
    }

    fn build(
        &self,
        subcommand: &'static str,
        arguments: &[&str],
        features: Features,
    ) -> Result<Vec<Artifact>> {
        let selected = || {
            self.members
                .iter()
                .filter(|member| self.selected.contains(&member.id))
        };
        let direct = selected().filter_map(|member| Some((member, dependency(member, RUNTIME)?)));
        let mut direct: Vec<_> = direct.collect();
        direct.sort_by_key(|(_, runtime)| runtime.optional);
        let &(first, runtime) = direct.first().ok_or(Error::NoEvents)?;

        let mut command = cargo();
        command
            .current_dir(&self.root)
            .arg(subcommand)
            .args(arguments)
            .args(["--message-format=json-render-diagnostics", "--bins"]);
        command.arg("--manifest-path").arg(&first.manifest_path);
        command.args(selected().flat_map(|member| ["--package", &member.id.repr]));
        // Cargo unifies features, so one member that always has the runtime is enough to ask.
        for (_, runtime) in direct
            .iter()
            .take(if runtime.optional { usize::MAX } else { 1 })
        {
            let weak = if runtime.optional { "?" } else { "" };
            command.arg(format!(
                "--features={}{weak}/__export",
                runtime.rename.as_ref().unwrap_or(&runtime.name)
            ));
        }
        command.args(
            self.options
                .features
                .iter()
                .map(|features| format!("--features={features}")),
        );
        let switches = [
            (
                "--lib",
                selected()
                    .flat_map(|member| &member.targets)
                    .any(is_library),
            ),
            (
                "--all-features",
                self.options.all_features || features == Features::Every,
            ),
            ("--no-default-features", self.options.no_default_features),
            ("--locked", self.options.locked),
            (
                "--quiet",
                !std::io::IsTerminal::is_terminal(&std::io::stderr()),
            ),
        ];
        command.args(
            switches
                .into_iter()
                .filter_map(|(switch, on)| on.then_some(switch)),
        );
        if features == Features::Every {
            command.stderr(Stdio::null());
        }
        let messages = run(subcommand, &mut command)?;
        let artifacts =
            Message::parse_stream(messages.as_slice()).filter_map(|message| match message {
                Ok(Message::CompilerArtifact(artifact)) => Some(artifact),
                _ => None,
            });
        Ok(artifacts
            .filter(|artifact| can_hold_contracts(&artifact.target))
            .collect())
    }

    fn unit(&self, dependency_file: &Path, artifact: Artifact) -> Result<Unit> {
        let selected = self.selected.contains(&artifact.package_id);
        let uses_schemars = selected
            || fs::read_to_string(&artifact.manifest_path)
                .is_ok_and(|manifest| manifest.contains("schemars"));
        let text = if uses_schemars {
            fs::read_to_string(dependency_file).map_err(Error::io("read", dependency_file))?
        } else {
            String::new()
        };
        let variables = || {
            text.lines()
                .filter_map(|line| line.strip_prefix("# env-dep:"))
        };
        let sources = text
            .lines()
            .filter_map(|line| line.strip_suffix(".rs:"))
            .map(|stem| stem.replace("\\ ", " ") + ".rs");
        Ok(Unit {
            folder: artifact.manifest_path.with_file_name("").into(),
            target: (artifact.package_id, artifact.target.src_path.into()),
            selected,
            uses_schemars,
            executable: artifact.executable.map(PathBuf::from),
            has_harness: variables().any(|name| name == "OUTBOX_HARNESS"),
            markers: variables()
                .filter_map(|name| marker(name.strip_prefix("OUTBOX_EVENT|")?))
                .collect(),
            sets: variables()
                .filter_map(|name| marker(name.strip_prefix("OUTBOX_SET|")?))
                .collect(),
            declared: variables()
                .filter_map(|name| declaration(name.strip_prefix("OUTBOX_NAME|")?))
                .collect(),
            sources: sources.collect(),
            features: artifact.features,
        })
    }
}

pub fn can_hold_contracts(target: &Target) -> bool {
    is_library(target) || target.is_bin()
}

fn is_library(target: &Target) -> bool {
    target.is_lib()
        || target.is_rlib()
        || target.is_dylib()
        || target.is_cdylib()
        || target.is_staticlib()
}

/// A member may get the runtime through another member that re-exports it.
fn runtime_users(members: &[Package]) -> BTreeSet<PackageId> {
    let (mut users, mut providers) = (BTreeSet::new(), vec![RUNTIME]);
    while let Some(provider) = providers.pop() {
        for member in members
            .iter()
            .filter(|member| dependency(member, provider).is_some())
        {
            if users.insert(member.id.clone()) {
                providers.push(&member.name);
            }
        }
    }
    users
}

fn dependency<'p>(package: &'p Package, name: &str) -> Option<&'p Dependency> {
    package
        .dependencies
        .iter()
        .find(|dependency| dependency.name == name && dependency.kind == DependencyKind::Normal)
}

fn marker(variable: &str) -> Option<Marker> {
    let parts: Vec<_> = variable.splitn(5, '|').collect();
    let [module, ident, line, fingerprint, file] = parts[..] else {
        return None;
    };
    Some(Marker {
        module: module.to_owned(),
        ident: ident.trim_start_matches("r#").to_owned(),
        location: Location {
            file: file.replace("\\\\", "/"),
            line: line.parse().ok()?,
        },
        fingerprint: fingerprint.to_owned(),
    })
}

fn declaration(variable: &str) -> Option<Declaration> {
    let parts: Vec<_> = variable.splitn(5, '|').collect();
    let [name, version, ident, line, file] = parts[..] else {
        return None;
    };
    Some(Declaration {
        id: EventVersion {
            name: name.to_owned(),
            version: version.parse().ok()?,
        },
        ident: ident.trim_start_matches("r#").to_owned(),
        location: Location {
            file: tidy_path(&file.replace("\\\\", "/")),
            line: line.parse().ok()?,
        },
    })
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.stderr(Stdio::inherit());
    command
}

fn run(subcommand: &'static str, command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| Error::Spawn {
            program: "cargo",
            cause,
        })?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(Error::Cargo(subcommand))
    }
}

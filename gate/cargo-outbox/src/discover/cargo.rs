//! Runs Cargo, and reads what the compiler recorded about each crate.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cargo_metadata::{
    Artifact, BuildScript, Dependency, DependencyKind, Message, Metadata, MetadataCommand, Package,
    PackageId, Target,
};
use outbox_contract::contract::EventVersion;
use serde::Deserialize;
use sha2::{Digest, Sha256};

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
    /// Cargo's folder for what it builds.
    pub target: PathBuf,
    pub producers: Vec<ProducerSource>,
    pub(super) members: Vec<Package>,
    /// Names of packages and of events.
    excluded: Vec<String>,
    /// The members that use the runtime.
    selected: BTreeSet<PackageId>,
    options: BuildOptions,
}

/// What `cargo test` would add to a test's environment.
pub type Environment = Vec<(OsString, OsString)>;

/// One library or binary, as it was compiled.
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Unit {
    pub target: (PackageId, PathBuf),
    pub folder: PathBuf,
    pub selected: bool,
    /// Whether it is of a package in the workspace's folder.
    pub is_own: bool,
    pub uses_schemars: bool,
    pub environment: Environment,
    pub executable: Option<PathBuf>,
    pub has_harness: bool,
    pub markers: Vec<Marker>,
    pub sets: Vec<Marker>,
    pub declared: Vec<Declaration>,
    pub sources: Vec<String>,
    features: Vec<String>,
    /// The other files and the variables that the compiler has read for it.
    inputs: Vec<String>,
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
    producers: Vec<ProducerSource>,
}

/// Where a producer's schemas are.
#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a producer is a folder, a git URL, or a table of `git`, `rev` and `path`"
)]
pub enum ProducerSource {
    /// A folder or a URL.
    Plain(String),
    Git {
        git: String,
        rev: Option<String>,
        #[serde(default)]
        path: String,
    },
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
                    "`[workspace.metadata.outbox]`, which takes the lists `features`, `exclude` and `producers`",
                    error,
                )
            })?;
        let settings = table.and_then(|table| table.outbox).unwrap_or_default();
        options.features.extend(settings.features);

        let mut members = metadata.packages;
        let mut selected = runtime_users(&members);
        if members.iter().any(|member| {
            !selected.contains(&member.id) && !settings.exclude.contains(&member.name)
        }) {
            let users = users_through_others(metadata.workspace_root.as_std_path(), &options);
            selected.extend(
                members
                    .iter()
                    .filter(|member| users.contains(member.name.as_str()))
                    .map(|member| member.id.clone()),
            );
        }
        members.retain(|member| !settings.exclude.contains(&member.name));
        selected.retain(|id| members.iter().any(|member| member.id == *id));
        Ok(Self {
            root: metadata.workspace_root.into(),
            target: metadata.target_directory.into(),
            producers: settings.producers,
            members,
            excluded: settings.exclude,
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

    /// Each library's and binary's name, and its first file. No code can name a binary, so that gets a mark.
    pub fn crate_roots(&self) -> Vec<(String, String)> {
        let root = |(name, target): (String, &cargo_metadata::Target)| {
            Some((
                name,
                tidy_path(target.src_path.strip_prefix(&self.root).ok()?.as_str()),
            ))
        };
        self.crates().filter_map(root).collect()
    }

    pub fn edition(&self, name: &str) -> &str {
        self.crates()
            .find(|(other, _)| other == name)
            .map_or("2024", |(_, target)| target.edition.as_str())
    }

    fn crates(&self) -> impl Iterator<Item = (String, &cargo_metadata::Target)> {
        let targets = self.members.iter().flat_map(|member| &member.targets);
        let targets = targets.filter(|target| {
            !(target.is_test()
                || target.is_example()
                || target.is_bench()
                || target.is_custom_build())
        });
        targets.map(|target| {
            (
                target.name.replace('-', "_") + if target.is_bin() { " (bin)" } else { "" },
                target,
            )
        })
    }

    pub fn excludes(&self, event: &Declaration) -> bool {
        self.excluded
            .iter()
            .any(|name| *name == event.id.name || *name == event.ident)
    }

    /// The features of a member that one member which depends on it turns on, and another does not.
    pub fn uneven_features(&self) -> BTreeSet<String> {
        let mut uneven = BTreeSet::new();
        for member in &self.members {
            let turned_on = |dependency: &Dependency| {
                let mut pending = dependency.features.clone();
                pending.extend(
                    dependency
                        .uses_default_features
                        .then(|| "default".to_owned()),
                );
                let mut all = BTreeSet::new();
                while let Some(feature) = pending.pop() {
                    pending.extend(
                        member
                            .features
                            .get(&feature)
                            .filter(|_| !all.contains(&feature))
                            .into_iter()
                            .flatten()
                            .cloned(),
                    );
                    all.insert(feature);
                }
                all
            };
            let sets: Vec<_> = self
                .members
                .iter()
                .filter_map(|user| dependency(user, &member.name))
                .map(turned_on)
                .collect();
            uneven.extend(
                sets.iter()
                    .flatten()
                    .filter(|feature| !sets.iter().all(|set| set.contains(*feature)))
                    .cloned(),
            );
        }
        uneven
    }

    /// The units, and a digest of all that they are made of besides the workspace's Rust source.
    pub fn check(&self) -> Result<(Vec<Unit>, String)> {
        self.check_with(Features::Chosen)
    }

    /// The events that the members have with every feature on. Features may exclude each other, and then it finds none.
    pub fn behind_features(&self) -> Vec<Declaration> {
        if self.options.all_features || self.members.iter().all(|member| member.features.is_empty())
        {
            return Vec::new();
        }
        let (units, _) = self.check_with(Features::Every).unwrap_or_default();
        units
            .into_iter()
            .filter(|unit| unit.selected)
            .flat_map(|unit| unit.declared)
            .filter(|found| !self.excludes(found))
            .collect()
    }

    fn check_with(&self, features: Features) -> Result<(Vec<Unit>, String)> {
        let (artifacts, scripts) = self.build("check", &[], features)?;
        // Cargo makes a file anew whenever what it is made from has changed, in a macro or a build script too.
        let stamp = |path: &Path| {
            format!(
                "{} {:?}",
                path.display(),
                path.metadata().and_then(|file| file.modified()).ok()
            )
        };
        let mut inputs: BTreeSet<_> = scripts
            .iter()
            .map(|script| {
                format!(
                    "{script:?} {}",
                    stamp(&script.out_dir.with_file_name("output").into_std_path_buf())
                )
            })
            .collect();
        for artifact in &artifacts {
            // The name of a member's file follows the compiler, its flags and the features.
            let is_parsed = self.is_own(artifact) && can_hold_contracts(&artifact.target);
            inputs.extend(artifact.filenames.iter().map(|file| {
                if is_parsed {
                    file.to_string()
                } else {
                    stamp(file.as_ref())
                }
            }));
        }
        let units = artifacts
            .into_iter()
            .filter(|artifact| can_hold_contracts(&artifact.target))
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
        let units = units.collect::<Result<Vec<_>>>()?;
        for input in units
            .iter()
            .filter(|unit| unit.is_own)
            .flat_map(|unit| &unit.inputs)
        {
            inputs.insert(stamp(&self.root.join(input)));
        }
        Ok((
            units,
            hex::encode(
                inputs
                    .iter()
                    .fold(Sha256::new(), Digest::chain_update)
                    .finalize(),
            ),
        ))
    }

    fn is_own(&self, artifact: &Artifact) -> bool {
        self.members
            .iter()
            .any(|member| member.id == artifact.package_id)
    }

    /// The test executables, and the features that this build adds to those `normal` units that may hold a part of an
    /// event.
    pub fn build_tests(&self, normal: &[Unit]) -> Result<(Vec<Unit>, BTreeSet<String>)> {
        let (mut artifacts, scripts) = self.build("test", &["--no-run"], Features::Chosen)?;
        artifacts.retain(|artifact| can_hold_contracts(&artifact.target));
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
            let environment = test_environment(&artifact, &scripts);
            let unit = self.unit(
                artifact.executable.as_ref()?.with_extension("d").as_ref(),
                artifact,
            );
            Some(unit.map(|unit| Unit {
                environment,
                ..unit
            }))
        });
        Ok((tests.collect::<Result<_>>()?, added))
    }

    fn build(
        &self,
        subcommand: &'static str,
        arguments: &[&str],
        features: Features,
    ) -> Result<(Vec<Artifact>, Vec<BuildScript>)> {
        let selected = || {
            self.members
                .iter()
                .filter(|member| self.selected.contains(&member.id))
        };
        let direct = selected().filter_map(|member| Some((member, dependency(member, RUNTIME)?)));
        let mut direct: Vec<_> = direct.collect();
        direct.sort_by_key(|(_, runtime)| runtime.optional);
        let first = direct
            .first()
            .map(|(member, _)| *member)
            .or_else(|| selected().next())
            .ok_or(Error::NoEvents)?;

        let mut command = cargo();
        command
            .current_dir(&self.root)
            .arg(subcommand)
            .args(arguments)
            .args(["--message-format=json-render-diagnostics", "--bins"]);
        command.arg("--manifest-path").arg(&first.manifest_path);
        command.args(selected().flat_map(|member| ["--package", &member.id.repr]));
        // Cargo unifies features, so one member that always has the runtime is enough to ask.
        let is_enough = direct.first().is_some_and(|(_, runtime)| !runtime.optional);
        if direct.is_empty() {
            // Only a direct dependency can be given a feature. The runtime's build script reads this, in a folder of its
            // own so that the user's builds stay fresh.
            command
                .env("OUTBOX_EXPORT", "1")
                .arg("--target-dir")
                .arg(self.target.join("outbox"));
        }
        for (_, runtime) in direct.iter().take(if is_enough { 1 } else { usize::MAX }) {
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
        let (mut artifacts, mut scripts) = (Vec::new(), Vec::new());
        for message in Message::parse_stream(messages.as_slice()).flatten() {
            match message {
                Message::CompilerArtifact(artifact) => artifacts.push(artifact),
                Message::BuildScriptExecuted(script) => scripts.push(script),
                _ => {}
            }
        }
        Ok((artifacts, scripts))
    }

    fn unit(&self, dependency_file: &Path, artifact: Artifact) -> Result<Unit> {
        let selected = self.selected.contains(&artifact.package_id);
        let uses_schemars = selected
            || fs::read_to_string(&artifact.manifest_path)
                .is_ok_and(|manifest| manifest.contains("schemars"));
        let is_own = self.is_own(&artifact);
        let text = if uses_schemars || is_own {
            fs::read_to_string(dependency_file).map_err(Error::io("read", dependency_file))?
        } else {
            String::new()
        };
        let variables = || {
            text.lines()
                .filter_map(|line| line.strip_prefix("# env-dep:"))
        };
        let files = text
            .lines()
            .filter_map(|line| line.strip_suffix(':'))
            .filter(|line| !line.starts_with('#'));
        let (sources, mut inputs): (Vec<_>, Vec<_>) = files
            .map(|file| file.replace("\\ ", " "))
            .partition(|file| Path::new(file).extension() == Some("rs".as_ref()));
        inputs.extend(
            variables()
                .filter(|name| name.contains('='))
                .map(str::to_owned),
        );
        Ok(Unit {
            folder: artifact.manifest_path.with_file_name("").into(),
            target: (artifact.package_id, artifact.target.src_path.into()),
            selected,
            is_own,
            uses_schemars,
            environment: Vec::new(),
            inputs,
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
            sources,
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

/// The names of all packages that lead to the runtime, as through a facade outside the workspace. Cargo fails if none does.
fn users_through_others(root: &Path, options: &BuildOptions) -> BTreeSet<String> {
    let mut command = cargo();
    command.current_dir(root).args([
        "tree",
        "--workspace",
        "--edges=normal",
        "--prefix=none",
        "--invert",
        RUNTIME,
    ]);
    let tree = run(
        "tree",
        command
            .args(options.locked.then_some("--locked"))
            .stderr(Stdio::null()),
    )
    .unwrap_or_default();
    String::from_utf8_lossy(&tree)
        .lines()
        .filter_map(|line| Some(line.split_once(' ')?.0.to_owned()))
        .collect()
}

fn test_environment(test: &Artifact, scripts: &[BuildScript]) -> Environment {
    let libraries = if cfg!(windows) {
        "PATH"
    } else if cfg!(target_os = "macos") {
        "DYLD_FALLBACK_LIBRARY_PATH"
    } else {
        "LD_LIBRARY_PATH"
    };
    // A path may come with its kind, as in `native=/opt/lib`.
    let linked = scripts.iter().flat_map(|script| &script.linked_paths);
    let linked = linked.map(|path| {
        PathBuf::from(
            path.as_str()
                .split_once('=')
                .map_or(path.as_str(), |(_, path)| path),
        )
    });
    let beside = test
        .executable
        .iter()
        .flat_map(|path| path.ancestors().skip(1).take(2))
        .map(PathBuf::from);
    let inherited = std::env::var_os(libraries).unwrap_or_default();
    let paths = std::env::join_paths(
        linked
            .chain(beside)
            .chain(std::env::split_paths(&inherited).filter(|path| path.is_absolute())),
    );
    let own = scripts
        .iter()
        .filter(|script| script.package_id == test.package_id)
        .flat_map(|script| &script.env);
    let mut environment: Environment = own
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    environment.extend(
        test.manifest_path
            .parent()
            .map(|folder| ("CARGO_MANIFEST_DIR".into(), folder.into())),
    );
    environment.extend(paths.ok().map(|paths| (libraries.into(), paths)));
    environment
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

//! Runs Cargo, and reads what the compiler recorded about each crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::Location;
use crate::error::{Error, Result};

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
    options: BuildOptions,
}

/// One library or binary, as it was compiled.
pub struct Unit {
    pub target: (String, PathBuf),
    pub folder: PathBuf,
    pub selected: bool,
    pub uses_schemars: bool,
    pub executable: Option<PathBuf>,
    pub has_harness: bool,
    pub markers: Vec<Marker>,
    pub sources: Vec<String>,
}

/// What the derive leaves in the compiler's dependency file for each event.
#[derive(PartialEq)]
pub struct Marker {
    pub module: String,
    pub ident: String,
    pub location: Location,
    fingerprint: String,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
    #[serde(rename = "metadata")]
    table: Option<Table>,
}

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

#[derive(Deserialize)]
pub(super) struct Package {
    id: String,
    name: String,
    pub manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
    pub targets: Vec<Target>,
    #[serde(skip)]
    selected: bool,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
    kind: Option<String>,
    optional: bool,
}

#[derive(Deserialize)]
pub(super) struct Target {
    kind: Vec<String>,
    pub src_path: PathBuf,
}

#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    manifest_path: PathBuf,
    target: Target,
    profile: Profile,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

impl Target {
    fn is_library(&self) -> bool {
        self.kind.iter().any(|kind| kind.ends_with("lib"))
    }

    pub fn can_hold_contracts(&self) -> bool {
        self.is_library() || self.kind == ["bin"]
    }
}

impl Package {
    fn needs(&self, name: &str) -> Option<&Dependency> {
        self.dependencies.iter().find(|dependency| dependency.name == name && dependency.kind.is_none())
    }
}

impl Workspace {
    pub fn open(mut options: BuildOptions) -> Result<Self> {
        let mut command = cargo();
        command.args(["metadata", "--format-version=1", "--no-deps"]);
        if let Some(manifest) = &options.manifest_path {
            command.arg("--manifest-path").arg(manifest);
        }
        let metadata: Metadata =
            serde_json::from_slice(&run("metadata", &mut command)?).map_err(|error| Error::Unexpected {
                what: "`[workspace.metadata.outbox]`, which takes the lists `features` and `exclude`".to_owned(),
                cause: error.to_string(),
            })?;
        let settings = metadata.table.and_then(|table| table.outbox).unwrap_or_default();
        options.features.extend(settings.features);

        let mut members = metadata.packages;
        // A member may get the runtime through another member that re-exports it.
        let mut users = BTreeSet::from(["outbox-runtime".to_owned()]);
        while let Some(member) =
            members.iter_mut().find(|member| !member.selected && users.iter().any(|name| member.needs(name).is_some()))
        {
            member.selected = true;
            users.insert(member.name.clone());
        }
        members.retain(|member| !settings.exclude.contains(&member.name));
        Ok(Self { root: metadata.workspace_root, members, options })
    }

    pub fn check(&self) -> Result<Vec<Unit>> {
        let units = self.build("check", &[])?.into_iter().filter_map(|artifact| {
            let metadata = artifact
                .filenames
                .iter()
                .find(|file| file.extension().is_some_and(|extension| extension == "rmeta"))?;
            let stem = metadata.file_stem()?.to_str()?.strip_prefix("lib")?;
            Some(self.unit(&metadata.with_file_name(format!("{stem}.d")), artifact))
        });
        units.collect()
    }

    pub fn build_tests(&self) -> Result<Vec<Unit>> {
        let tests = self.build("test", &["--no-run"])?.into_iter().filter(|artifact| artifact.profile.test);
        tests
            .filter_map(|artifact| Some(self.unit(&artifact.executable.as_ref()?.with_extension("d"), artifact)))
            .collect()
    }

    fn build(&self, subcommand: &'static str, arguments: &[&str]) -> Result<Vec<Artifact>> {
        let selected = || self.members.iter().filter(|member| member.selected);
        let direct = selected().filter_map(|member| Some((member, member.needs("outbox-runtime")?)));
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
        command.args(selected().flat_map(|member| ["--package", &member.id]));
        // Cargo unifies features, so one member that always has the runtime is enough to ask.
        for (_, runtime) in direct.iter().take(if runtime.optional { usize::MAX } else { 1 }) {
            let weak = if runtime.optional { "?" } else { "" };
            command.arg(format!("--features={}{weak}/__export", runtime.rename.as_ref().unwrap_or(&runtime.name)));
        }
        command.args(self.options.features.iter().map(|features| format!("--features={features}")));
        let switches = [
            ("--lib", selected().flat_map(|member| &member.targets).any(Target::is_library)),
            ("--all-features", self.options.all_features),
            ("--no-default-features", self.options.no_default_features),
            ("--locked", self.options.locked),
            ("--quiet", !std::io::IsTerminal::is_terminal(&std::io::stderr())),
        ];
        command.args(switches.into_iter().filter_map(|(switch, on)| on.then_some(switch)));
        let messages = run(subcommand, &mut command)?;
        let artifacts =
            messages.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
        Ok(artifacts.filter(|artifact| artifact.target.can_hold_contracts()).collect())
    }

    fn unit(&self, dependency_file: &Path, artifact: Artifact) -> Result<Unit> {
        let selected = self.members.iter().any(|member| member.selected && member.id == artifact.package_id);
        let uses_schemars =
            selected || fs::read_to_string(&artifact.manifest_path).is_ok_and(|manifest| manifest.contains("schemars"));
        let text = if uses_schemars {
            fs::read_to_string(dependency_file).map_err(Error::io("read", dependency_file))?
        } else {
            String::new()
        };
        let variables = || text.lines().filter_map(|line| line.strip_prefix("# env-dep:"));
        let sources =
            text.lines().filter_map(|line| line.strip_suffix(".rs:")).map(|stem| stem.replace("\\ ", " ") + ".rs");
        Ok(Unit {
            folder: artifact.manifest_path.with_file_name(""),
            target: (artifact.package_id, artifact.target.src_path),
            selected,
            uses_schemars,
            executable: artifact.executable,
            has_harness: variables().any(|name| name == "OUTBOX_HARNESS"),
            markers: variables().filter_map(marker).collect(),
            sources: sources.collect(),
        })
    }
}

fn marker(variable: &str) -> Option<Marker> {
    let parts: Vec<_> = variable.strip_prefix("OUTBOX_EVENT|")?.splitn(5, '|').collect();
    let [module, ident, line, fingerprint, file] = parts[..] else { return None };
    Some(Marker {
        module: module.to_owned(),
        ident: ident.trim_start_matches("r#").to_owned(),
        location: Location { file: file.replace("\\\\", "/"), line: line.parse().ok()? },
        fingerprint: fingerprint.to_owned(),
    })
}

fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

fn run(subcommand: &'static str, command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .map_err(|source| Error::Spawn { program: "cargo", source })?;
    if output.status.success() { Ok(output.stdout) } else { Err(Error::Cargo(subcommand)) }
}

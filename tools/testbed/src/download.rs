//! What no system package has. Each is fetched or built once, into `target/testbed`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Program, root};

const MYSQL: &str = "8.4.2";
const RABBITMQ: &str = "4.2.5";
const ELASTICMQ: &str = "1.7.1";
const MOTO: &str = "5.2.7";
const GO_GENERATOR: &str = "v0.24.1";
const DEBEZIUM: &str = "3.7.1.Final";
const NO_MICROMAMBA: &str = "`micromamba`, which installs MySQL from conda-forge, is not on the PATH: run \
                             `brew install micromamba`, or take the program from conda-forge's package of that name";

/// Something from a package registry.
#[derive(Clone, Copy)]
pub enum Download {
    /// The jars of Debezium's engine and connectors.
    Debezium,
    /// The jars of ElasticMQ, which speaks the protocol of SQS.
    ElasticMq,
    /// `go-jsonschema`, which makes Go types of JSON Schemas.
    GoGenerator,
    /// Apache Kafka's jars.
    Kafka,
    /// A virtual environment with moto, which stands in for SNS.
    Moto,
    /// `bin/mysqld`.
    MySql,
    /// One version of the NATS server.
    Nats(NatsVersion),
    /// What `examples/languages/package-lock.json` lists.
    NodePackages,
    /// A virtual environment with what `examples/languages/requirements.txt` lists.
    PythonPackages,
    /// RabbitMQ 4, with its Erlang.
    RabbitMq,
}

/// A server besides the system's own.
#[derive(Clone, Copy)]
pub enum NatsVersion {
    /// One that calls a message a duplicate after a replicated stream has refused it.
    Old,
    /// The newest that Go 1.26 builds.
    Newest,
}

impl NatsVersion {
    pub(crate) fn number(self) -> &'static str {
        match self {
            Self::Old => "2.10.26",
            Self::Newest => "2.15.3",
        }
    }
}

impl Download {
    /// Everything that the tests run.
    pub const ALL: &[Self] = &[
        Self::ElasticMq,
        Self::GoGenerator,
        Self::Kafka,
        Self::Moto,
        Self::MySql,
        Self::Nats(NatsVersion::Old),
        Self::Nats(NatsVersion::Newest),
        Self::NodePackages,
        Self::PythonPackages,
        Self::RabbitMq,
    ];

    /// Its folder. Panics with the cause if it cannot be fetched.
    pub fn folder(self) -> PathBuf {
        self.ensure().unwrap_or_else(|problem| panic!("{problem}"))
    }

    /// Fetches it if it is missing, and gives its folder.
    pub fn ensure(self) -> Result<PathBuf, String> {
        let name = match self {
            Self::Debezium => format!("debezium-{DEBEZIUM}"),
            Self::ElasticMq => format!("elasticmq-{ELASTICMQ}"),
            Self::Moto => format!("moto-{MOTO}"),
            Self::GoGenerator => format!("go-jsonschema-{GO_GENERATOR}"),
            Self::NodePackages => format!("node-{}", digest("package-lock.json")),
            Self::PythonPackages => format!("python-{}", digest("requirements.txt")),
            Self::Kafka => "kafka-4.4.0".to_owned(),
            Self::MySql => format!("mysql-{MYSQL}"),
            Self::Nats(version) => format!("nats-{}", version.number()),
            Self::RabbitMq => format!("rabbitmq-{RABBITMQ}"),
        };
        let failed = |cause: &dyn std::fmt::Display| format!("cannot fetch {name}: {cause}");
        let home = root().join("target/testbed");
        fs::create_dir_all(&home).map_err(|error| failed(&error))?;
        let lock =
            File::create(home.join(format!("{name}.lock"))).map_err(|error| failed(&error))?;
        lock.lock().map_err(|error| failed(&error))?;

        let (folder, partial) = (home.join(&name), home.join(format!("{name}.partial")));
        if !folder.exists() {
            eprintln!("fetching {name}");
            self.fetch(&partial).map_err(|error| failed(&error))?;
            fs::rename(partial, &folder).map_err(|error| failed(&error))?;
        }
        Ok(folder)
    }

    fn fetch(self, into: &Path) -> io::Result<()> {
        match self {
            Self::Debezium => succeed(
                copy_jars("debezium.pom.xml", into).arg(format!("-Ddebezium.version={DEBEZIUM}")),
            ),
            Self::ElasticMq => succeed(
                copy_jars("elasticmq.pom.xml", into)
                    .arg(format!("-Delasticmq.version={ELASTICMQ}")),
            ),
            Self::Moto => install_python_packages(
                into,
                [format!("moto=={MOTO}").as_str(), "flask", "flask-cors"],
            ),
            Self::Kafka => succeed(&mut copy_jars("kafka.pom.xml", into)),
            Self::GoGenerator => {
                let module = format!("github.com/atombender/go-jsonschema@{GO_GENERATOR}");
                let mut go = Command::new(Program::GO.path());
                succeed(go.args(["install", &module]).env("GOBIN", into))
            }
            Self::NodePackages => install_node_packages(into),
            Self::PythonPackages => install_python_packages(
                into,
                [
                    "--requirement".into(),
                    root().join("examples/languages/requirements.txt"),
                ],
            ),
            Self::MySql => from_conda_forge(&format!("mysql-server={MYSQL}"), into),
            Self::RabbitMq => from_conda_forge(&format!("rabbitmq-server={RABBITMQ}"), into),
            Self::Nats(version) => {
                let mut go = Command::new(Program::GO.path());
                go.arg("install").arg(format!(
                    "github.com/nats-io/nats-server/v2@v{}",
                    version.number()
                ));
                succeed(go.env("GOBIN", into).env("CGO_ENABLED", "0"))
            }
        }
    }
}

/// Copies what a POM beside this file depends on.
fn copy_jars(pom: &str, into: &Path) -> Command {
    let mut maven = Command::new(Program::MAVEN.path());
    maven.args([
        "--quiet",
        "--batch-mode",
        "dependency:copy-dependencies",
        "--file",
    ]);
    maven.arg(root().join("tools/testbed/src").join(pom));
    maven.arg(format!("-DoutputDirectory={}", into.display()));
    maven
}

fn succeed(command: &mut Command) -> io::Result<()> {
    let succeeded = command.status()?.success();
    succeeded.then_some(()).ok_or_else(|| {
        io::Error::other(format!(
            "{} failed; see above",
            command.get_program().display()
        ))
    })
}

fn from_conda_forge(package: &str, into: &Path) -> io::Result<()> {
    let mut create = Command::new("micromamba");
    create.args([
        "create",
        "--quiet",
        "--yes",
        "--override-channels",
        "--channel=conda-forge",
        "--prefix",
    ]);
    create.arg(into).arg(package);
    succeed(&mut create).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other(NO_MICROMAMBA),
        _ => error,
    })
}

/// It changes with a list of packages.
fn digest(file: &str) -> String {
    let mut hasher = DefaultHasher::new();
    let list = fs::read(root().join("examples/languages").join(file));
    list.unwrap_or_default().hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn install_node_packages(into: &Path) -> io::Result<()> {
    fs::create_dir_all(into)?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(
            root().join("examples/languages").join(file),
            into.join(file),
        )?;
    }
    let mut npm = Command::new(Program::NPM.path());
    npm.args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
    succeed(npm.current_dir(into))
}

fn install_python_packages(
    into: &Path,
    packages: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> io::Result<()> {
    succeed(
        Command::new(Program::PYTHON.path())
            .args(["-m", "venv"])
            .arg(into),
    )?;
    let mut pip = Command::new(into.join("bin/python"));
    pip.args(["-m", "pip", "install", "--quiet"]);
    succeed(pip.args(packages))
}

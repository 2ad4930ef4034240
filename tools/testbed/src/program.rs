//! Finds a server's program, or installs it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::server::is_root;

/// A program that tests need.
pub struct Program {
    name: &'static str,
    /// Names a folder to use in place of any other.
    variable: Option<&'static str>,
    /// Folders outside `PATH` to try first; `*` stands for the highest version.
    folders: &'static [&'static str],
    /// The package for apt-get, dnf and brew.
    packages: [&'static str; 3],
}

impl Program {
    /// PostgreSQL's server. `OUTBOX_TEST_POSTGRES_BIN` chooses an installation.
    pub const POSTGRES: Self = Self {
        name: "postgres",
        variable: Some("OUTBOX_TEST_POSTGRES_BIN"),
        folders: &[
            "/usr/lib/postgresql/*/bin",
            "/opt/homebrew/opt/postgresql@17/bin",
        ],
        packages: ["postgresql", "postgresql-server", "postgresql@17"],
    };
    /// MariaDB's server.
    pub const MARIADB: Self = Self::new(
        "mariadbd",
        &["/usr/sbin", "/usr/libexec"],
        Self::MARIADB_PACKAGES,
    );
    /// Makes its data folder.
    pub const MARIADB_INSTALL: Self = Self::new("mariadb-install-db", &[], Self::MARIADB_PACKAGES);
    const MARIADB_PACKAGES: [&str; 3] = ["mariadb-server-core", "mariadb-server", "mariadb"];
    /// A client for it, and for MySQL.
    pub const MARIADB_CLIENT: Self = Self::new(
        "mariadb",
        &[],
        ["mariadb-client-core", "mariadb", "mariadb"],
    );
    /// Signals a server's children.
    pub const PKILL: Self = Self::new("pkill", &[], ["procps", "procps-ng", "proctools"]);
    /// The NATS server.
    pub const NATS: Self = Self::new("nats-server", &["/usr/sbin"], ["nats-server"; 3]);
    /// RabbitMQ's own script, and not the system's wrapper, which changes user.
    pub const RABBITMQ: Self = Self::new(
        "rabbitmq-server",
        &["/usr/lib/rabbitmq/bin", "/opt/homebrew/sbin"],
        ["rabbitmq-server", "rabbitmq-server", "rabbitmq"],
    );
    /// Erlang's name server, which RabbitMQ needs.
    pub const EPMD: Self = Self::new("epmd", &[], ["erlang-base", "erlang-erts", "erlang"]);
    /// The connection pooler.
    pub const PGBOUNCER: Self = Self::new("pgbouncer", &["/usr/sbin"], ["pgbouncer"; 3]);
    /// Checks alert rules.
    pub const PROMTOOL: Self = Self::new(
        "promtool",
        &[],
        ["prometheus", "golang-github-prometheus", "prometheus"],
    );
    /// Makes certificates.
    pub const OPENSSL: Self = Self::new("openssl", &[], ["openssl"; 3]);

    /// Runs Kafka and Debezium, which need version 17 or later.
    pub const JAVA: Self = Self::new(
        "java",
        &[],
        [
            "default-jdk-headless",
            "java-latest-openjdk-devel",
            "openjdk",
        ],
    );
    /// Fetches Kafka and Debezium.
    pub const MAVEN: Self = Self::new("mvn", &[], ["maven"; 3]);
    /// Builds the NATS servers that the system does not have.
    pub const GO: Self = Self::new("go", &["/usr/local/go/bin"], ["golang-go", "golang", "go"]);

    /// Runs the exported TypeScript, in version 20 or later.
    pub const NODE: Self = Self::new("node", &[], ["nodejs", "nodejs", "node"]);
    /// Installs its packages.
    pub const NPM: Self = Self::new("npm", &[], ["npm", "nodejs-npm", "node"]);
    /// Runs the exported Python, in version 3.10 or later.
    pub const PYTHON: Self = Self::new("python3", &[], ["python3-venv", "python3", "python"]);
    /// Shows the exported catalogue.
    pub const CHROMIUM: Self = Self::new("chromium", &[], ["chromium"; 3]);

    /// What building librdkafka takes.
    pub const BUILD: &[Self] = &[
        Self::new("make", &[], ["make"; 3]),
        Self::new("c++", &[], ["g++", "gcc-c++", "gcc"]),
        Self::new(
            "pkg-config",
            &[],
            ["pkg-config", "pkgconf-pkg-config", "pkgconf"],
        ),
        Self::new(
            "openssl/ssl.h",
            &["/usr/include", "/opt/homebrew/include"],
            ["libssl-dev", "openssl-devel", "openssl"],
        ),
        Self::new(
            "zlib.h",
            &["/usr/include", "/opt/homebrew/opt/zlib/include"],
            ["zlib1g-dev", "zlib-devel", "zlib"],
        ),
        // Diesel links these two.
        Self::new(
            "libpq-fe.h",
            &[
                "/usr/include/postgresql",
                "/usr/include",
                "/opt/homebrew/opt/libpq/include",
            ],
            ["libpq-dev", "libpq-devel", "libpq"],
        ),
        Self::new(
            "mysql.h",
            &[
                "/usr/include/mysql",
                "/opt/homebrew/opt/mariadb-connector-c/include/mariadb",
            ],
            [
                "libmariadb-dev-compat",
                "mariadb-connector-c-devel",
                "mariadb-connector-c",
            ],
        ),
    ];

    /// Everything that the tests run.
    pub const ALL: &[Self] = &[
        Self::PKILL,
        Self::POSTGRES,
        Self::MARIADB,
        Self::MARIADB_CLIENT,
        Self::NATS,
        Self::RABBITMQ,
        Self::EPMD,
        Self::PGBOUNCER,
        Self::OPENSSL,
        Self::JAVA,
        Self::MAVEN,
        Self::GO,
        Self::NODE,
        Self::NPM,
        Self::PYTHON,
        Self::CHROMIUM,
    ];

    const fn new(
        name: &'static str,
        folders: &'static [&'static str],
        packages: [&'static str; 3],
    ) -> Self {
        Self {
            name,
            variable: None,
            folders,
            packages,
        }
    }

    /// Where the program is. Panics with what to install if it is missing.
    pub fn path(&self) -> PathBuf {
        self.find().unwrap_or_else(|| panic!("{}", self.missing()))
    }

    /// Installs the program if it is missing and the system's package manager allows it.
    pub fn ensure(&self) -> Result<(), String> {
        if self.find().is_some() {
            return Ok(());
        }
        let managers = ["apt-get", "dnf", "brew"].into_iter().zip(self.packages);
        let (manager, package) = managers
            .into_iter()
            .find(|(manager, _)| on_path(manager).is_some())
            .ok_or_else(|| self.missing())?;
        eprintln!(
            "`{}` is missing: installing the package `{package}` with {manager}",
            self.name
        );
        let call = |arguments: &[&str]| {
            let sudo: &[&str] = if is_root() || manager == "brew" {
                &[]
            } else {
                &["sudo", "-n"]
            };
            let words = [
                sudo,
                &["env", "DEBIAN_FRONTEND=noninteractive", manager],
                arguments,
            ]
            .concat();
            // Whether it worked shows below, when the program is looked for again.
            let _ = Command::new(words[0]).args(&words[1..]).status();
        };
        if manager == "apt-get" {
            call(&["update", "-qq"]);
        }
        if manager == "brew" {
            call(&["install", package])
        } else {
            call(&["install", "-y", "-q", package])
        }
        self.find().map(drop).ok_or_else(|| self.missing())
    }

    fn find(&self) -> Option<PathBuf> {
        if let Some(folder) = self.variable.and_then(env::var_os) {
            return Some(Path::new(&folder).join(self.name)).filter(|path| path.is_file());
        }
        let known = self
            .folders
            .iter()
            .filter_map(|folder| match folder.split_once("/*/") {
                Some((parent, rest)) => {
                    let versions = fs::read_dir(parent).ok()?.flatten();
                    versions
                        .map(|entry| entry.path().join(rest).join(self.name))
                        .filter(|path| path.is_file())
                        .max()
                }
                None => Some(Path::new(folder).join(self.name)),
            });
        known.chain(on_path(self.name)).find(|path| path.is_file())
    }

    fn missing(&self) -> String {
        let [apt, dnf, brew] = self.packages;
        format!(
            "`{}` is not installed: run `apt-get install {apt}`, `dnf install {dnf}` or `brew install {brew}`",
            self.name
        )
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

//! Servers that no system package has. Each is fetched once, into `target/testbed`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{NatsVersion, Program};

/// A server from Maven Central or the Go module proxy.
#[derive(Clone, Copy)]
pub enum Download {
    /// Apache Kafka's jars.
    Kafka,
    /// One version of the NATS server.
    Nats(NatsVersion),
}

impl Download {
    /// Everything that the tests run.
    pub const ALL: &[Self] = &[Self::Kafka, Self::Nats(NatsVersion::Old), Self::Nats(NatsVersion::Newest)];

    /// Its folder. Panics with the cause if it cannot be fetched.
    pub fn folder(self) -> PathBuf {
        self.ensure().unwrap_or_else(|problem| panic!("{problem}"))
    }

    /// Fetches it if it is missing, and gives its folder.
    pub fn ensure(self) -> Result<PathBuf, String> {
        let name = match self {
            Self::Kafka => "kafka-4.4.0".to_owned(),
            Self::Nats(version) => format!("nats-{}", version.number()),
        };
        let failed = |cause: &dyn std::fmt::Display| format!("cannot fetch {name}: {cause}");
        let home = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target").join("testbed");
        fs::create_dir_all(&home).map_err(|error| failed(&error))?;
        let lock = File::create(home.join(format!("{name}.lock"))).map_err(|error| failed(&error))?;
        lock.lock().map_err(|error| failed(&error))?;

        let (folder, partial) = (home.join(&name), home.join(format!("{name}.partial")));
        if !folder.exists() {
            eprintln!("fetching {name}");
            let mut fetch = self.command(&partial);
            if !fetch.status().map_err(|error| failed(&error))?.success() {
                return Err(failed(&format_args!("{} failed; see above", fetch.get_program().display())));
            }
            fs::rename(partial, &folder).map_err(|error| failed(&error))?;
        }
        Ok(folder)
    }

    fn command(self, into: &Path) -> Command {
        match self {
            Self::Kafka => {
                let mut maven = Command::new(Program::MAVEN.path());
                maven.args(["--quiet", "--batch-mode", "dependency:copy-dependencies", "--file"]);
                maven.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/kafka.pom.xml"));
                maven.arg(format!("-DoutputDirectory={}", into.display()));
                maven
            }
            Self::Nats(version) => {
                let mut go = Command::new(Program::GO.path());
                go.arg("install").arg(format!("github.com/nats-io/nats-server/v2@v{}", version.number()));
                go.env("GOBIN", into).env("CGO_ENABLED", "0");
                go
            }
        }
    }
}

//! Debezium's embedded engine.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::{Download, MySql, Postgres, Program, root};

/// Debezium with a shipped connector configuration. It ends when it is dropped.
pub struct Debezium {
    child: Child,
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
    _files: tempfile::TempDir,
}

impl Debezium {
    /// Reads PostgreSQL. With a count in `timed`, it prints only the time that so many events took. With a Kafka
    /// broker after that, it sends them there.
    pub fn start(cluster: &Postgres, url: &str, timed: &[&str]) -> Self {
        // By default the engine confirms its position once a minute.
        let last = if timed.is_empty() {
            "offset.flush.interval.ms=1000"
        } else {
            "snapshot.mode=no_data"
        };
        let settings = format!(
            "database.port={}\ndatabase.user=postgres\ndatabase.password=\ndatabase.dbname={}\n{last}",
            cluster.port,
            url.rsplit('/').next().unwrap()
        );
        Self::launch(
            include_str!("../../../delivery/deploy/debezium.json"),
            &settings,
            timed,
        )
    }

    /// Reads MySQL's database `shop`, as the user `debezium`.
    pub fn start_on_mysql(server: &MySql, password: &str) -> Self {
        let settings = format!(
            "database.port={}\ndatabase.password={password}\n\
             schema.history.internal=io.debezium.relational.history.MemorySchemaHistory",
            server.port
        );
        Self::launch(
            include_str!("../../../delivery/deploy/debezium-mysql.json"),
            &settings,
            &[],
        )
    }

    fn launch(shipped: &str, settings: &str, timed: &[&str]) -> Self {
        let files = tempfile::tempdir().unwrap();
        let shipped: serde_json::Value = serde_json::from_str(shipped).unwrap();
        let shipped = shipped["config"].as_object().unwrap().iter();
        let mut lines: Vec<_> = shipped
            // The engine runs without Kafka.
            .filter(|(name, _)| !name.starts_with("schema.history.internal.kafka."))
            .map(|(name, value)| format!("{name}={}", value.as_str().unwrap().replace('\\', r"\\")))
            .collect();
        lines.push(format!(
            "name=outbox\ndatabase.hostname=127.0.0.1\n\
             offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore\n{settings}"
        ));
        let properties = files.path().join("connector.properties");
        fs::write(&properties, lines.join("\n")).unwrap();
        let mut java = Command::new(Program::JAVA.path());
        // As Kafka Connect's own script.
        java.args(["-Xms256M", "-Xmx2G"]);
        // Neither UTC nor the server's zone, so that a time which depends on either shows.
        java.args([
            "-Duser.timezone=America/Denver",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
        ]);
        java.arg(Download::Debezium.folder().join("*"))
            .arg(root().join("tools/testbed/src/Engine.java"));
        java.arg(properties).args(timed).stdout(Stdio::piped());
        let mut child = java.spawn().unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            _files: files,
        }
    }

    /// Its process.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for a line that starts so.
    pub fn line(&mut self, start: &str) -> String {
        self.lines
            .by_ref()
            .map_while(Result::ok)
            .find(|line| line.starts_with(start))
            .expect("Debezium has ended")
    }
}

impl Drop for Debezium {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

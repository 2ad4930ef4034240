//! A MySQL or MariaDB server.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Download, Program, Server, free_port, run};

/// The two servers that speak MySQL's dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// The oldest that is supported, from conda-forge.
    MySql,
    /// The system's.
    MariaDb,
}

/// A new server whose `root` has no password on loopback.
pub struct MySql {
    /// The server's process.
    pub server: Server,
    /// Its port on 127.0.0.1.
    pub port: u16,
}

impl MySql {
    /// One server for all the tests of a process that do not disturb it.
    pub fn shared(vendor: Vendor) -> &'static Self {
        static SHARED: [OnceLock<MySql>; 2] = [const { OnceLock::new() }; 2];
        SHARED[vendor as usize].get_or_init(|| Self::start(vendor, &[]))
    }

    /// Starts a server with further options, such as `--auto-increment-increment=3`.
    pub fn start(vendor: Vendor, options: &[&str]) -> Self {
        let (mut server, port) = (Server::new("mysql"), free_port());
        let folder = server.folder().to_owned();
        // It changes user by itself, after it has loaded files that another user may be unable to reach.
        let command = |program: PathBuf| {
            let mut command = Command::new(program);
            command.current_dir(&folder).arg("--no-defaults");
            command.args(crate::server::is_root().then_some("--user=nobody"));
            command.arg(format!("--datadir={}/data", folder.display()));
            command.arg(format!("--tmpdir={}", folder.display()));
            command
        };
        // Killing the process loses nothing without fsync; only the loss of the machine would.
        let mut daemon = match vendor {
            Vendor::MySql => {
                let program = Download::MySql.folder().join("bin/mysqld");
                let light = [
                    "--innodb-flush-method=nosync",
                    "--innodb-doublewrite=OFF",
                    "--innodb-use-native-aio=OFF",
                ];
                run(command(program.clone())
                    .args(light)
                    .arg("--initialize-insecure"));
                let mut daemon = command(program);
                daemon.args(light).args(["--mysqlx=OFF", "--sync-binlog=0"]);
                daemon
            }
            Vendor::MariaDb => {
                run(command(Program::MARIADB_INSTALL.path())
                    .args(["--auth-root-authentication-method=normal", "--skip-test-db"]));
                let mut daemon = command(Program::MARIADB.path());
                daemon.arg("--debug-no-sync");
                daemon
            }
        };
        daemon.args([
            "--bind-address=127.0.0.1",
            "--socket=socket",
            "--max-connections=500",
            "--performance-schema=OFF",
            "--innodb-flush-log-at-trx-commit=2",
        ]);
        daemon.arg(format!("--port={port}")).args(options);
        server.launch(daemon, move || {
            let output = client(port).args(["--execute", "DO 1"]).output();
            output.unwrap().status.success()
        });
        Self { server, port }
    }

    /// Creates an empty database, and gives its URL.
    pub fn create_database(&self) -> String {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed));
        self.execute(&format!("CREATE DATABASE {name}"));
        format!("mysql://root@127.0.0.1:{}/{name}", self.port)
    }

    /// Runs statements as `root`, and gives their rows.
    pub fn execute(&self, sql: &str) -> String {
        run(self.client().args(["--execute", sql]))
    }

    /// The command-line client, as `root`. It prints rows without their columns' names.
    pub fn client(&self) -> Command {
        client(self.port)
    }
}

fn client(port: u16) -> Command {
    let mut command = Command::new(Program::MARIADB_CLIENT.path());
    command.args(["--no-defaults", "--host=127.0.0.1", "--user=root"]);
    command.args(["--default-character-set=utf8mb4", "--skip-column-names"]);
    command.arg(format!("--port={port}"));
    command
}

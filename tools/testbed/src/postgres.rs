//! A PostgreSQL cluster.

use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Program, Server, free_port, is_listening, run};

/// A new cluster whose superuser is `postgres`, trusted on loopback.
pub struct Postgres {
    /// The server's process.
    pub server: Server,
    /// Its port on 127.0.0.1.
    pub port: u16,
}

impl Postgres {
    /// One cluster for all the tests of a process that do not disturb it.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(&[]))
    }

    /// Starts a cluster with further `name=value` settings.
    pub fn start(settings: &[&str]) -> Self {
        let server = Server::new("postgres");
        let mut initdb = server.unprivileged(Program::POSTGRES.path().with_file_name("initdb"));
        run(initdb.args([
            "-D",
            "data",
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]));
        Self::launch(server, settings)
    }

    /// Starts a streaming standby of this cluster.
    #[must_use]
    pub fn standby(&self) -> Self {
        let server = Server::new("standby");
        let mut backup =
            server.unprivileged(Program::POSTGRES.path().with_file_name("pg_basebackup"));
        backup.args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
            "-U",
            "postgres",
        ]);
        run(backup.args([
            "-D",
            "data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
        ]));
        Self::launch(server, &[])
    }

    fn launch(mut server: Server, settings: &[&str]) -> Self {
        let (mut command, port) = (server.unprivileged(Program::POSTGRES.path()), free_port());
        command.args([
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            &port.to_string(),
        ]);
        // Killing processes loses nothing without fsync; only the loss of the machine would.
        let defaults = [
            "fsync=off",
            "max_connections=300",
            "max_prepared_transactions=8",
            "max_replication_slots=200",
            "max_wal_senders=50",
            "wal_level=logical",
            "dynamic_shared_memory_type=mmap",
        ];
        for setting in defaults.iter().chain(settings) {
            command.args(["-c", setting]);
        }
        server.launch(command, move || {
            client("pg_isready", port)
                .output()
                .unwrap()
                .status
                .success()
        });
        Self { server, port }
    }

    /// Creates an empty database, and gives its URL.
    pub fn create_database(&self) -> String {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", NEXT.fetch_add(1, Ordering::Relaxed));
        run(self.client("createdb").arg(&name));
        format!("postgres://postgres@127.0.0.1:{}/{name}", self.port)
    }

    /// One of PostgreSQL's client programs, aimed at this cluster.
    pub fn client(&self, name: &str) -> Command {
        client(name, self.port)
    }
}

/// PgBouncer in transaction mode, in front of every database of a cluster.
pub struct PgBouncer {
    /// The pooler's process.
    pub server: Server,
    /// Its port on 127.0.0.1.
    pub port: u16,
}

impl PgBouncer {
    /// Starts it with so few server connections that clients must share them.
    pub fn start(postgres: &Postgres) -> Self {
        let (mut server, port) = (Server::new("pgbouncer"), free_port());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n",
            postgres.port
        );
        std::fs::write(server.folder().join("pgbouncer.ini"), settings).unwrap();
        let mut command = server.unprivileged(Program::PGBOUNCER.path());
        command.arg("pgbouncer.ini");
        server.launch(command, move || is_listening(port));
        Self { server, port }
    }
}

fn client(name: &str, port: u16) -> Command {
    let mut command = Command::new(Program::POSTGRES.path().with_file_name(name));
    command
        .env("PGHOST", "127.0.0.1")
        .env("PGPORT", port.to_string())
        .env("PGUSER", "postgres");
    command
}

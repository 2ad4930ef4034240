//! RabbitMQ, whose messages outlive a kill.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Download, Program, Server, free_port, is_listening};

/// A RabbitMQ node with the default user.
pub struct RabbitMq {
    /// The node's process.
    pub server: Server,
    /// Its AMQP port on 127.0.0.1.
    pub port: u16,
    /// Left to itself, RabbitMQ starts one that outlives it.
    _names: Server,
    names_port: u16,
}

impl RabbitMq {
    /// Starts it with further lines of `rabbitmq.conf`.
    pub fn start(settings: &str) -> Self {
        Self::with_plugins(settings, &[])
    }

    /// As [`start`](Self::start), with plugins that come with it.
    pub fn with_plugins(settings: &str, plugins: &[&str]) -> Self {
        let server = Server::new("rabbitmq");
        let command = server.unprivileged(Program::RABBITMQ.path());
        Self::launch(server, command, settings, plugins)
    }

    /// As [`start`](Self::start), with version 4 in place of the system's. It has no [`control`](Self::control).
    pub fn version_4(settings: &str) -> Self {
        let (server, libraries) = (
            Server::new("rabbitmq"),
            Download::RabbitMq.folder().join("lib"),
        );
        let mut command = Command::new(libraries.join("rabbitmq/sbin/rabbitmq-server"));
        command
            .current_dir(server.folder())
            .env("HOME", server.folder())
            .env("ERL_ROOTDIR", libraries.join("erlang"))
            .env(
                "PATH",
                format!("{}:/usr/bin:/bin", libraries.join("erlang/bin").display()),
            );
        Self::launch(server, command, settings, &[])
    }

    fn launch(mut server: Server, mut command: Command, settings: &str, plugins: &[&str]) -> Self {
        server.is_settled = has_saved_its_queues;
        let (mut names, names_port) = (Server::new("epmd"), free_port());
        let mut epmd = names.unprivileged(Program::EPMD.path());
        epmd.args(["-address", "127.0.0.1", "-port", &names_port.to_string()]);
        names.launch(epmd, move || is_listening(names_port));

        let (folder, port) = (server.folder(), free_port());
        fs::write(folder.join("plugins"), format!("[{}].", plugins.join(","))).unwrap();
        command
            .env("ERL_EPMD_PORT", names_port.to_string())
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("RABBITMQ_NODENAME", format!("rabbit{port}@localhost"))
            .env("RABBITMQ_DIST_PORT", free_port().to_string())
            .env("RABBITMQ_CONF_ENV_FILE", folder.join("no-env"))
            .env("RABBITMQ_CONFIG_FILE", folder.join("rabbitmq.conf"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", folder.join("plugins"))
            .env("RABBITMQ_MNESIA_BASE", folder.join("data"))
            .env("RABBITMQ_LOG_BASE", folder.join("logs"))
            .env("RABBITMQ_LOGS", "-")
            .env(
                "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS",
                "+sbwt none +sbwtdcpu none +sbwtdio none",
            );
        let mut rabbit = Self {
            server,
            port,
            _names: names,
            names_port,
        };
        rabbit.configure(settings);
        rabbit.server.launch(command, move || is_listening(port));
        rabbit
    }

    /// Runs `rabbitmqctl` on it, and gives what that printed.
    pub fn control(&self, arguments: &[&str]) -> String {
        let mut command = self
            .server
            .unprivileged(Program::RABBITMQ.path().with_file_name("rabbitmqctl"));
        command
            .env("ERL_EPMD_PORT", self.names_port.to_string())
            .env(
                "RABBITMQ_CONF_ENV_FILE",
                self.server.folder().join("no-env"),
            )
            .args([
                "--silent",
                "--node",
                &format!("rabbit{}@localhost", self.port),
            ]);
        crate::run(command.args(arguments))
    }

    /// Replaces the further settings, from the next start on.
    pub fn configure(&self, settings: &str) {
        let port = self.port;
        let all = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1\n{settings}\n"
        );
        fs::write(self.server.folder().join("rabbitmq.conf"), all).unwrap();
    }
}

/// RabbitMQ confirms a new quorum queue about a second before it saves the name of that queue's folder. A lone node that is
/// killed in between comes back with an empty member, which never calls an election.
fn has_saved_its_queues(folder: &Path) -> bool {
    let inside = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
    };
    inside(&folder.join("data"))
        .flat_map(|node| inside(&node.join("quorum")))
        .all(|queues| {
            let names = fs::read(queues.join("names.dets")).unwrap_or_default();
            let names = String::from_utf8_lossy(&names);
            inside(&queues).all(|queue| {
                names.contains(&*queue.file_name().unwrap_or_default().to_string_lossy())
            })
        })
}

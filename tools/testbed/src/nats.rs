//! NATS with JetStream, alone or as a cluster.

use std::process::Command;

use crate::{Download, NatsVersion, Program, Server, free_port, is_listening};

/// A NATS server with JetStream.
pub struct Nats {
    /// The server's process.
    pub server: Server,
    /// Its port on 127.0.0.1.
    pub port: u16,
}

impl Nats {
    /// Starts it with further arguments.
    pub fn start(arguments: &[&str]) -> Self {
        let server = Server::new("nats");
        let command = server.unprivileged(Program::NATS.path());
        Self::launch(server, command, arguments)
    }

    /// Starts one node of another version.
    pub fn of_version(version: NatsVersion, arguments: &[&str]) -> Self {
        let server = Server::new("nats");
        let mut command = Command::new(Download::Nats(version).folder().join("nats-server"));
        command.current_dir(server.folder());
        Self::launch(server, command, arguments)
    }

    fn launch(mut server: Server, mut command: Command, arguments: &[&str]) -> Self {
        let port = free_port();
        command
            .args([
                "-js",
                "-sd",
                "data",
                "-a",
                "127.0.0.1",
                "-p",
                &port.to_string(),
            ])
            .args(arguments);
        server.launch(command, move || is_listening(port));
        Self { server, port }
    }

    /// Starts three nodes, named `0`, `1` and `2`. JetStream answers once they have elected a leader.
    pub fn cluster(version: NatsVersion) -> Vec<Self> {
        let routes = [(); 3].map(|()| format!("nats://127.0.0.1:{}", free_port()));
        let node = |(name, route): (usize, &String)| {
            let (name, routes) = (name.to_string(), routes.join(","));
            let cluster = [
                "--cluster_name",
                "test",
                "--cluster",
                route,
                "--routes",
                &routes,
            ];
            // Clients keep to the addresses that they were given, which may be those of proxies.
            Self::of_version(
                version,
                &[&["-n", &name, "--no_advertise"], &cluster[..]].concat(),
            )
        };
        routes.iter().enumerate().map(node).collect()
    }
}

//! Emulators of SQS and SNS. They keep their messages in memory.

use std::fs;
use std::process::Command;

use crate::{Download, Program, Server, free_port, is_listening};

/// With these, no client of AWS reads the user's own settings, or asks a metadata service for credentials.
pub const AWS_ENVIRONMENT: [(&str, &str); 7] = [
    ("AWS_ACCESS_KEY_ID", "test"),
    ("AWS_SECRET_ACCESS_KEY", "hunter2"),
    ("AWS_REGION", "us-east-1"),
    ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_CONFIG_FILE", "/dev/null"),
    ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
];

/// One emulator.
pub struct Aws {
    /// Its process.
    pub server: Server,
    /// Its port on 127.0.0.1.
    pub port: u16,
}

impl Aws {
    /// SQS.
    pub fn elasticmq() -> Self {
        let (server, port) = (Server::new("elasticmq"), free_port());
        let settings = format!(
            "include classpath(\"application.conf\")
             node-address {{ host = 127.0.0.1, port = {port} }}
             rest-sqs {{ bind-hostname = 127.0.0.1, bind-port = {port}, sqs-limits = strict }}
             rest-stats.enabled = false"
        );
        fs::write(server.folder().join("own.conf"), settings).unwrap();
        let mut java = Command::new(Program::JAVA.path());
        // The janitor's SIGQUIT ends it only with `-Xrs`.
        java.args([
            "-Xmx1g",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
            "-Xrs",
            "-Dconfig.file=own.conf",
            "-cp",
        ]);
        java.arg(Download::ElasticMq.folder().join("*"))
            .arg("org.elasticmq.server.Main");
        Self::launch(server, java, port)
    }

    /// SNS, and SQS for its subscriptions.
    pub fn moto() -> Self {
        let (mut python, port) = (
            Command::new(Download::Moto.folder().join("bin/python")),
            free_port(),
        );
        python.args([
            "-m",
            "moto.server",
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ]);
        Self::launch(Server::new("moto"), python, port)
    }

    fn launch(mut server: Server, mut command: Command, port: u16) -> Self {
        command.current_dir(server.folder()).envs(AWS_ENVIRONMENT);
        server.launch(command, move || is_listening(port));
        Self { server, port }
    }
}

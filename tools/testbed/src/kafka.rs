//! Apache Kafka in KRaft mode, where each node is a broker and a controller.

use std::fs;
use std::process::Command;

use crate::{Download, Program, Server, free_port, is_listening, run};

/// One node. Its id is its place in the cluster, from 0.
pub struct Kafka {
    /// The node's process.
    pub server: Server,
    /// Its plaintext port on 127.0.0.1.
    pub port: u16,
}

/// What a node has besides the defaults.
#[derive(Clone, Default)]
pub struct KafkaSetup {
    /// Further listeners.
    pub listeners: Vec<KafkaListener>,
    /// Further lines of `server.properties`.
    pub settings: String,
    /// SCRAM logins, each as `SCRAM-SHA-256=[name=me,password=secret]`.
    pub logins: Vec<String>,
}

/// A port on 127.0.0.1.
#[derive(Clone)]
pub struct KafkaListener {
    /// Its name in the settings, in upper case.
    pub name: &'static str,
    /// `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
    pub protocol: &'static str,
    /// Where it listens.
    pub port: u16,
    /// The `host:port` that it tells clients to use.
    pub advertised: String,
}

impl Kafka {
    /// Starts a node for each set-up, as one cluster.
    pub fn cluster(setups: &[KafkaSetup]) -> Vec<Self> {
        let controllers: Vec<u16> = setups.iter().map(|_| free_port()).collect();
        // No node takes clients before the controllers have a quorum.
        std::thread::scope(|scope| {
            let controllers = &controllers;
            let start = |(id, setup)| scope.spawn(move || Self::start(id, setup, controllers));
            let starting: Vec<_> = setups.iter().enumerate().map(start).collect();
            starting
                .into_iter()
                .map(|node| node.join().unwrap())
                .collect()
        })
    }

    /// Runs `kafka-acls` on the plaintext port.
    pub fn acls(&self, arguments: &[&str]) {
        let address = format!("127.0.0.1:{}", self.port);
        run(java("org.apache.kafka.tools.AclCommand")
            .args(["--bootstrap-server", &address])
            .args(arguments));
    }

    fn start(id: usize, setup: &KafkaSetup, controllers: &[u16]) -> Self {
        let (mut server, port) = (Server::new("kafka"), free_port());
        let file = server.folder().join("server.properties");
        fs::write(&file, properties(id, port, setup, controllers)).unwrap();

        let mut format = java("kafka.tools.StorageTool");
        format.current_dir(server.folder()).args([
            "format",
            "--cluster-id",
            // Any 16 bytes in base64.
            &format!("{:A>21}A", controllers[0]),
            "--config",
        ]);
        run(format
            .arg(&file)
            .args(setup.logins.iter().flat_map(|login| ["--add-scram", login])));

        let mut command = java("kafka.Kafka");
        command.current_dir(server.folder()).arg(file);
        let ports: Vec<u16> = setup
            .listeners
            .iter()
            .map(|listener| listener.port)
            .chain([port])
            .collect();
        server.launch(command, move || {
            ports.iter().all(|port| is_listening(*port))
        });
        Self { server, port }
    }
}

fn properties(id: usize, port: u16, setup: &KafkaSetup, controllers: &[u16]) -> String {
    let plain = KafkaListener {
        name: "PLAIN",
        protocol: "PLAINTEXT",
        port,
        advertised: format!("127.0.0.1:{port}"),
    };
    let each = |item: fn(&KafkaListener) -> String| {
        setup
            .listeners
            .iter()
            .chain([&plain])
            .map(item)
            .collect::<Vec<_>>()
            .join(",")
    };
    let listeners = each(|listener| format!("{}://127.0.0.1:{}", listener.name, listener.port));
    let advertised = each(|listener| format!("{}://{}", listener.name, listener.advertised));
    let protocols = each(|listener| format!("{}:{}", listener.name, listener.protocol));
    let voters: Vec<_> = controllers
        .iter()
        .enumerate()
        .map(|(id, port)| format!("{id}@127.0.0.1:{port}"))
        .collect();
    let (voters, controller, replicas) = (voters.join(","), controllers[id], controllers.len());
    let (majority, further) = (replicas / 2 + 1, &setup.settings);
    format!(
        "process.roles=broker,controller
         node.id={id}
         log.dirs=data
         controller.quorum.voters={voters}
         controller.listener.names=CONTROLLER
         inter.broker.listener.name=PLAIN
         listeners={listeners},CONTROLLER://127.0.0.1:{controller}
         advertised.listeners={advertised}
         listener.security.protocol.map={protocols},CONTROLLER:PLAINTEXT
         default.replication.factor={replicas}
         min.insync.replicas={majority}
         offsets.topic.replication.factor={replicas}
         offsets.topic.num.partitions=1
         transaction.state.log.replication.factor={replicas}
         transaction.state.log.min.isr={majority}
         transaction.state.log.num.partitions=1
         group.initial.rebalance.delay.ms=0
         group.min.session.timeout.ms=1000
         broker.heartbeat.interval.ms=500
         broker.session.timeout.ms=3000
         log.cleaner.dedupe.buffer.size=2097152
         log.index.size.max.bytes=65536
         {further}\n"
    )
}

fn java(class: &str) -> Command {
    let mut java = Command::new(Program::JAVA.path());
    // Quick to start, which counts for more here than the peak rate.
    java.args([
        "-Xmx512m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
    ]);
    // The janitor's SIGQUIT then ends it.
    java.args([
        "-Xrs",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
    ]);
    java.arg(Download::Kafka.folder().join("*")).arg(class);
    java
}

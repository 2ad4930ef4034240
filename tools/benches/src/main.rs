//! `cargo xtask bench [PART…]`. Each comparison alternates its sides for several rounds, and takes their medians.

mod brokers;
mod compile;
mod consume;
mod decode;
mod drain;
mod end_to_end;
mod fairness;
mod growth;
mod latency;
mod mysql;
mod pgq;
mod rate;
mod report;
mod rig;
mod schemas;
mod servers;
mod sqs;
mod store;
mod write;

use outbox_relay::{Destination, Mode, Outbox, Relay};
use report::Figure;

const PARTS: [&str; 19] = [
    "write",
    "drain",
    "pgq",
    "schemas",
    "sqs",
    "sustained",
    "delays",
    "rebuild",
    "mysql",
    "brokers",
    "fairness",
    "latency",
    "backlog",
    "consume",
    "end-to-end",
    "growth",
    "decode",
    "compile",
    "store",
];

#[tokio::main]
async fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [relay, url, to, mode] = arguments.as_slice()
        && relay == "relay"
    {
        return run_relay(url, to, mode).await;
    }
    if let [consume, database, url, events] = arguments.as_slice()
        && consume == "consume"
    {
        consume::consume(database, url, events.parse().unwrap()).await;
        return print_peak_memory();
    }
    assert!(
        arguments.iter().all(|part| PARTS.contains(&part.as_str())),
        "the parts are {PARTS:?}"
    );
    for part in PARTS
        .into_iter()
        .filter(|part| arguments.is_empty() || arguments.iter().any(|wanted| wanted == part))
    {
        let figures: Vec<Figure> = match part {
            "write" => write::run().await,
            "drain" => drain::against_debezium().await,
            "mysql" => mysql::run().await,
            "pgq" => pgq::run().await,
            "schemas" => schemas::run().await,
            "sqs" => sqs::run().await,
            "sustained" => latency::beside_an_old_snapshot().await,
            "delays" => end_to_end::delays().await,
            "rebuild" => store::rebuild().await,
            "brokers" => brokers::run().await,
            "latency" => latency::run().await,
            "backlog" => drain::under_strain().await,
            "consume" => consume::run().await,
            "fairness" => fairness::run().await,
            "end-to-end" => end_to_end::run().await,
            "growth" => growth::run().await,
            "decode" => decode::run().await,
            "compile" => compile::run().await,
            _ => store::run().await,
        };
        report::record(&figures);
    }
}

/// The relay as a process of its own, with its default settings. It ends by printing its peak memory.
async fn run_relay(url: &str, to: &str, mode: &str) {
    let mode = if mode == "cdc" { Mode::Cdc } else { Mode::Poll };
    let relay = Relay::new(
        Outbox::connect(url).await.unwrap(),
        Destination::parse(to).unwrap(),
    );
    relay.mode(mode).until_empty().run().await.unwrap();
    print_peak_memory();
}

fn print_peak_memory() {
    eprint!("{}", rig::peak_memory(std::process::id()));
}

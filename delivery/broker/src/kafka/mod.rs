//! Turns an address into librdkafka's settings, and refuses those that it would take and then ignore.

#[cfg(feature = "msk")]
mod msk;
mod token;
mod tokens;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rdkafka::config::{NativeClientConfig, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use self::token::Issuer;
pub use self::tokens::Tokens;
use crate::address::Address;
use crate::error::{AddressError, printable};

/// librdkafka takes either name of each pair, and would apply both in no set order.
const ALIASES: [(&str, &str); 8] = [
    ("metadata.broker.list", "bootstrap.servers"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("message.send.max.retries", "retries"),
    ("compression.codec", "compression.type"),
    ("request.required.acks", "acks"),
    ("delivery.timeout.ms", "message.timeout.ms"),
];

/// librdkafka ignores a producer's settings in a consumer, and the other way round.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Producer,
    Consumer,
}

/// Adds the hosts, TLS, the login and all of the address's other options to a client's defaults.
pub fn configure(address: &mut Address, config: &mut ClientConfig) -> Result<Tokens, AddressError> {
    let tokens = Tokens::new(Issuer::take_from(address)?);
    let protocol = security_protocol(address)?;
    let files = address.tls_files()?;
    let mut options = take_options(address)?;
    if let Some(name) = options
        .keys()
        .find(|name| !address.tls && name.starts_with("ssl."))
    {
        return Err(address.error(format!(
            "has `{}`, which needs TLS: write `kafkas://`",
            printable(name)
        )));
    }
    // By default a producer asks the broker to create what is missing.
    config
        .set("allow.auto.create.topics", "false")
        .set("client.id", "outbox")
        .set("bootstrap.servers", &address.hosts);
    if let Some(authorities) = files.authorities {
        config.set("ssl.ca.pem", authorities.text);
    }
    if let Some(identity) = files.identity {
        config
            .set("ssl.certificate.pem", identity.certificate.text)
            .set("ssl.key.pem", identity.key.text);
    }
    if let Some((user, password)) = address.login.take() {
        config
            .set("sasl.username", user)
            .set("sasl.password", password.unwrap_or_default());
    }
    if protocol.starts_with("sasl") {
        options
            .entry("sasl.mechanism".to_owned())
            .or_insert_with(|| "PLAIN".to_owned());
        check_mechanism(&options, &tokens).map_err(|problem| address.error(problem))?;
    }
    config.extend(options);
    config.set("security.protocol", protocol);
    Ok(tokens)
}

/// The settings as librdkafka has read them.
pub fn effective(
    address: &Address,
    config: &ClientConfig,
) -> Result<NativeClientConfig, AddressError> {
    config
        .create_native_config()
        .map_err(|error| refusal(address, error))
}

pub fn refuse_ignored(
    address: &Address,
    config: &ClientConfig,
    role: Role,
) -> Result<(), AddressError> {
    match ignored_setting(config, role).map_err(|error| refusal(address, error))? {
        Some(warning) => Err(address.error(format!(
            "has an option without effect: {warning}; remove it"
        ))),
        None => Ok(()),
    }
}

/// `security.protocol` may add to what the URL asks for, and take nothing from it.
fn security_protocol(address: &mut Address) -> Result<String, AddressError> {
    let has_login =
        address.login.is_some() || address.options.keys().any(|name| name.starts_with("sasl."));
    let implied = match (has_login, address.tls) {
        (true, true) => "sasl_ssl",
        (true, false) => "sasl_plaintext",
        (false, true) => "ssl",
        (false, false) => "plaintext",
    };
    let protocol = address
        .options
        .remove("security.protocol")
        .map_or(implied.to_owned(), |name| name.to_lowercase());
    let (tls, sasl) = (protocol.ends_with("ssl"), protocol.starts_with("sasl"));
    let losses = [
        (address.tls && !tls, "TLS"),
        (has_login && !sasl, "the login"),
    ];
    if let Some((_, lost)) = losses.into_iter().find(|(found, _)| *found) {
        return Err(address.error(format!(
            "has a `security.protocol` that would leave out {lost}: write `{implied}`"
        )));
    }
    address.tls = tls;
    Ok(protocol)
}

/// Each under one name.
fn take_options(address: &mut Address) -> Result<BTreeMap<String, String>, AddressError> {
    let mut options = BTreeMap::new();
    for (name, value) in std::mem::take(&mut address.options) {
        let name = ALIASES
            .iter()
            .find(|(alias, _)| *alias == name)
            .map_or(name, |(_, usual)| (*usual).to_owned());
        if options
            .insert(name.clone(), value.clone())
            .is_some_and(|other| other != value)
        {
            return Err(address.error(format!("has `{name}` under two names: give one")));
        }
    }
    Ok(options)
}

/// An application may build GSSAPI or OIDC into the client, through the features of the `rdkafka` crate.
fn check_mechanism(options: &BTreeMap<String, String>, tokens: &Tokens) -> Result<(), String> {
    let option = |name: &str| options.get(name).map_or("", String::as_str);
    match option("sasl.mechanism") {
        "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512" => Ok(()),
        "GSSAPI" if token::is_built_in("sasl_gssapi") => Ok(()),
        "OAUTHBEARER" if tokens.has_issuer() || option("sasl.oauthbearer.method") == "oidc" => Ok(()),
        "OAUTHBEARER" => Err("asks for OAUTHBEARER, and has no token: give `token_file` or `sasl.oauthbearer.token.endpoint.url`".to_owned()),
        other => Err(format!(
            "asks for the SASL mechanism {}, which is not built in: use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, \
             AWS_MSK_IAM or a client certificate",
            printable(other)
        )),
    }
}

/// Makes a client with no broker to connect to, which checks the settings, and warns of those that it ignores.
fn ignored_setting(config: &ClientConfig, role: Role) -> Result<Option<String>, KafkaError> {
    let mut trial = config.clone();
    trial
        .remove("bootstrap.servers")
        .set_log_level(RDKafkaLogLevel::Warning);
    let ignored = Ignored::default();
    // The warnings are queued once the client is made, and a poll takes one. The settings bound their number.
    let polls = 0..2 * trial.config_map().len();
    match role {
        Role::Producer => {
            let producer: BaseProducer<Ignored> = trial.create_with_context(ignored.clone())?;
            polls.for_each(|_| producer.poll(Duration::ZERO));
        }
        Role::Consumer => {
            let consumer: BaseConsumer<Ignored> = trial.create_with_context(ignored.clone())?;
            polls.for_each(|_| drop(consumer.poll(Duration::ZERO)));
        }
    }
    Ok(ignored
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take())
}

#[derive(Clone, Default)]
struct Ignored(Arc<Mutex<Option<String>>>);

impl ClientContext for Ignored {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "CONFWARN"
            && let Some((_, warning)) = message.split_once("Configuration property ")
            && warning.contains("will be ignored")
        {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(warning.to_owned());
        }
    }
}

impl ConsumerContext for Ignored {}

impl ProducerContext for Ignored {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

fn refusal(address: &Address, error: KafkaError) -> AddressError {
    address.error(match error {
        // Its own message quotes the value.
        KafkaError::ClientConfig(_, problem, name, _) => {
            format!("has a wrong option `{}`: {problem}", printable(&name))
        }
        error => format!("has wrong options: {error}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_role_finds_the_settings_of_the_other() {
        for (role, own, other) in [
            (Role::Producer, "linger.ms", "group.id"),
            (Role::Consumer, "group.id", "linger.ms"),
        ] {
            let mut config = ClientConfig::new();
            assert_eq!(
                ignored_setting(config.set(own, "7"), role).unwrap(),
                None,
                "{role:?}"
            );
            let warning = ignored_setting(config.set(other, "7"), role).unwrap();
            assert!(
                warning.is_some_and(|warning| warning.contains("property and will be ignored")),
                "{role:?}"
            );
        }
    }
}

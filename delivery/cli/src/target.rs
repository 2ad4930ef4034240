//! The flags that say where events go.

use outbox_relay::Destination;

use crate::failure::Failure;
use crate::settings::Configured;

#[derive(clap::Args)]
pub struct Target {
    /// kafka://, amqp://, nats://, http://, their TLS forms with an s, or stdout. OUTBOX_TO_FILE may name a file that holds it
    #[arg(long, env = "OUTBOX_TO", hide_env_values = true, value_name = "URL")]
    to: Option<String>,
    /// An option of the destination, such as exchange=shop or a librdkafka setting
    #[arg(long = "option", value_name = "NAME=VALUE")]
    options: Vec<String>,
    /// The topic, subject or routing key [default: outbox.event.{aggregate}]
    #[arg(long, env = "OUTBOX_TOPIC", value_name = "TEMPLATE")]
    pub topic: Option<String>,
    /// The CloudEvents source [default: outbox]
    #[arg(long, env = "OUTBOX_SOURCE")]
    pub source: Option<String>,
}

impl Target {
    pub fn destination(&self, configured: &Configured) -> Result<Destination, Failure> {
        let to = self.to.as_deref().ok_or_else(|| {
            Failure::Usage("no destination is given: pass --to, or set OUTBOX_TO".to_owned())
        })?;
        // Not a value parser, whose error would quote a secret.
        let given: Option<Vec<_>> = self
            .options
            .iter()
            .map(|option| option.split_once('='))
            .collect();
        let given = given.ok_or_else(|| {
            Failure::Usage("an --option has no value: write NAME=VALUE".to_owned())
        })?;
        // The file's options may be credentials, which another destination must not get.
        let is_the_files = configured
            .to
            .as_deref()
            .is_none_or(|configured| configured == to);
        let options = configured
            .options
            .iter()
            .filter(|_| is_the_files)
            .map(|(name, value)| (name.as_str(), value.as_str()));
        Ok(Destination::with_options(to, options.chain(given))?)
    }
}

//! The flags that say where events go.

use outbox_relay::{Destination, Routes};

use crate::failure::Failure;
use crate::settings::Configured;

#[derive(clap::Args)]
pub struct Target {
    /// kafka://, amqp://, nats://, http://, their TLS forms with an s, sqs://, sns:// or stdout. If it is repeated, each gets every event. OUTBOX_TO_FILE may name a file that holds it
    #[arg(long, env = "OUTBOX_TO", hide_env_values = true, value_name = "URL")]
    to: Vec<String>,
    /// Where the aggregates that match go in place of --to, as in 'payment*=sqs://payments.fifo'. It may be repeated
    #[arg(long = "route", value_name = "PATTERN=URL")]
    routes: Vec<String>,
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
    /// Whether the command line names a destination, and not just the environment or the file.
    pub fn is_on_command_line(&self, configured: &Configured) -> bool {
        !self.routes.is_empty() || self.to.iter().any(|to| !configured.is_default(to))
    }

    /// `with_file` adds the file's `[[route]]` tables.
    pub fn routes(&self, configured: &Configured, with_file: bool) -> Result<Routes, Failure> {
        let (given, patterns) = (
            pairs(&self.options, "an --option has no value: write NAME=VALUE")?,
            pairs(&self.routes, "a --route has no URL: write PATTERN=URL")?,
        );
        let of_file = if with_file {
            &configured.routes[..]
        } else {
            &[]
        };
        let flags: Vec<_> = self
            .to
            .iter()
            .map(|to| (None, to.as_str()))
            .chain(
                patterns
                    .into_iter()
                    .map(|(pattern, to)| (Some(pattern), to)),
            )
            .collect();
        if flags.is_empty() && of_file.is_empty() {
            return Err(Failure::Usage(
                "no destination is given: pass --to, or set OUTBOX_TO".to_owned(),
            ));
        }
        // Options may be credentials, which another destination must not get.
        let has_unowned =
            !given.is_empty() || configured.to.is_none() && !configured.options.is_empty();
        if has_unowned && flags.len() != 1 {
            return Err(Failure::Usage(
                "it is unclear which destination the options are for: put them in its URL's query, or in its `[[route]]` of the configuration file".to_owned(),
            ));
        }
        let mut all = Vec::new();
        for (pattern, to) in flags {
            let is_the_files = configured
                .to
                .as_deref()
                .is_none_or(|configured| configured == to);
            let options = configured
                .options
                .iter()
                .filter(|_| is_the_files)
                .map(|(name, value)| (name.as_str(), value.as_str()));
            all.push((
                pattern,
                Destination::with_options(to, options.chain(given.iter().copied()))?,
            ));
        }
        for route in of_file {
            all.push((
                route.aggregate.as_deref(),
                Destination::with_options(&route.to, &route.options)?,
            ));
        }
        Ok(all.into_iter().fold(
            Routes::default(),
            |routes, (pattern, destination)| match pattern {
                Some(pattern) => routes.route(pattern, destination),
                None => routes.to(destination),
            },
        ))
    }
}

/// Not a value parser, whose error would quote a secret.
fn pairs<'a>(texts: &'a [String], problem: &str) -> Result<Vec<(&'a str, &'a str)>, Failure> {
    let pairs: Option<_> = texts.iter().map(|text| text.split_once('=')).collect();
    pairs.ok_or_else(|| Failure::Usage(problem.to_owned()))
}

//! `--database-url`.

use outbox_relay::Outbox;

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Database {
    /// postgres://…, mysql://… or sqlite://…. DATABASE_URL_FILE may name a file that holds it
    #[arg(
        long,
        env = "DATABASE_URL",
        hide_env_values = true,
        global = true,
        value_name = "URL"
    )]
    pub database_url: Option<String>,
}

impl Database {
    pub async fn connect(&self) -> Result<Outbox, Failure> {
        Ok(Outbox::connect(self.database_url.as_deref().ok_or(Failure::NoDatabase)?).await?)
    }
}

//! Opens the personal data of delivered events, for outbox-consumer.

use outbox_runtime::__private::{Driver, ReadWatch};
use outbox_runtime::{Decode, DecodeError, Envelope, Received};

use super::keyring::Keyring;
use super::keys::Keys;
use crate::database;
use crate::error::Error;
use crate::key_store::KeyStore;

#[doc(hidden)]
#[derive(Clone)]
pub struct Opener(Keys);

impl Opener {
    pub fn with_keys(keys: impl KeyStore) -> Self {
        Self(Keys::external(keys))
    }

    pub fn without_keys() -> Self {
        Self(Keys::none())
    }

    /// With the keys in this connection's own database, if it has such tables and the role may read them. The
    /// connection must be outside a transaction.
    pub async fn of_database(driver: &mut dyn Driver) -> Result<Self, Error> {
        let Ok(mut database) = database::on(driver) else {
            return Ok(Self::without_keys());
        };
        match database.keys_by_id(&[]).await {
            Err(Error::Database(error))
                if error
                    .code()
                    .is_some_and(|code| code.starts_with("42") || code == "1") =>
            {
                Ok(Self::without_keys())
            }
            found => found.map(|_| Self(Keys::default())),
        }
    }

    /// A value whose key is not there stays sealed, and the watch fires if it is asked for.
    pub async fn open<E: Decode + Send>(
        &self,
        driver: &mut dyn Driver,
        envelope: &Envelope<'_>,
    ) -> Result<(Result<Received<E>, DecodeError>, ReadWatch), Error> {
        let mut keyring = Keyring::lenient();
        let decoded = keyring.run(&self.0, driver, || envelope.decode()).await?;
        Ok((decoded, keyring.watch()))
    }
}

//! The keys of one call, and the encryption.
//!
//! serde cannot wait for a key. So the work runs once to learn which keys it lacks, and again when they are there.
//! A sealed value is `1.<key id>.<base64url of the nonce and the XChaCha20-Poly1305 ciphertext>`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::rc::Rc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use outbox_runtime::__private::{Cipher, Driver, Opened, Owner, ReadWatch, with_cipher};
use sha2::{Digest, Sha256};
use uuid::Uuid;
use zeroize::Zeroizing;

use super::keys::Keys;
use crate::error::{BoxError, Error};
use crate::key_store::Key;

const VALUE: &[u8] = b"outbox personal value 1";
const SNAPSHOT: &[u8] = b"outbox snapshot 1";

#[derive(Default)]
pub(crate) struct Keyring {
    keys: BTreeMap<Uuid, Key>,
    subjects: HashMap<String, Uuid>,
    lacking_keys: BTreeSet<Uuid>,
    /// In order, so that two transactions that create the same keys do not deadlock.
    lacking_subjects: BTreeSet<String>,
    is_snapshot: bool,
    requires_encryption: bool,
    /// Whether a value stays sealed if the key store lacks its key. Otherwise that is an error.
    may_lack_keys: bool,
    absent_keys: BTreeSet<Uuid>,
    watch: ReadWatch,
}

impl Keyring {
    pub fn lenient() -> Self {
        Self {
            may_lack_keys: true,
            ..Self::default()
        }
    }

    /// Fires when the application asks for a value that has stayed sealed.
    pub fn watch(&self) -> ReadWatch {
        self.watch.clone()
    }

    /// Runs work that writes or reads personal data, as often as it takes to have all its keys.
    pub async fn run<R>(
        &mut self,
        keys: &Keys,
        driver: &mut dyn Driver,
        work: impl Fn() -> R,
    ) -> Result<R, Error> {
        loop {
            {
                let outcome = self.run_once(&work);
                if self.lacking_keys.is_empty() && self.lacking_subjects.is_empty() {
                    return Ok(outcome);
                }
            }
            self.fetch(keys, driver).await?;
        }
    }

    fn run_once<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let shared = Rc::new(RefCell::new(take(self)));
        let outcome = with_cipher(Rc::clone(&shared) as _, work);
        *self = shared.take();
        outcome
    }

    /// Runs work that writes or reads a snapshot's state, in which personal data keeps its owner.
    pub fn run_for_snapshot<R>(&mut self, work: impl FnOnce() -> R) -> R {
        self.is_snapshot = true;
        let outcome = self.run_once(work);
        self.is_snapshot = false;
        outcome
    }

    async fn fetch(&mut self, keys: &Keys, driver: &mut dyn Driver) -> Result<(), Error> {
        for subject in take(&mut self.lacking_subjects) {
            let key = keys.of_subject(driver, &subject).await?;
            self.subjects.insert(subject, key.id());
            self.keys.insert(key.id(), key);
        }
        let ids = Vec::from_iter(take(&mut self.lacking_keys));
        if !ids.is_empty() {
            self.keys.extend(
                keys.find(driver, &ids)
                    .await?
                    .into_iter()
                    .map(|key| (key.id(), key)),
            );
        }
        self.absent_keys
            .extend(ids.iter().filter(|id| !self.keys.contains_key(id)));
        match self.absent_keys.first() {
            Some(id) if !self.may_lack_keys => Err(Error::Keys(
                format!(
                    "it has never had the key {id}: is it the one that the event was written with?"
                )
                .into(),
            )),
            _ => Ok(()),
        }
    }

    /// Gives the ids of the keys that the fold has used, and the state, encrypted under all of them. So whatever the fold
    /// has made of personal data is lost with any of its subjects.
    pub fn seal_snapshot(
        &mut self,
        write: impl FnOnce() -> Result<String, BoxError>,
    ) -> Result<(String, String), BoxError> {
        let json = self.run_for_snapshot(write);
        let live: Vec<_> = self
            .keys
            .values()
            .filter(|key| key.secret().is_some())
            .map(Key::id)
            .collect();
        let Some(secret) = self.joint_secret(&live).filter(|_| !live.is_empty()) else {
            if self.requires_encryption {
                return Err(
                    "the state holds personal data, and no event of the stream has a key for it"
                        .into(),
                );
            }
            return Ok((String::new(), json?));
        };
        let ids: Vec<_> = live.iter().map(Uuid::to_string).collect();
        Ok((
            ids.join(","),
            encrypt(&secret, SNAPSHOT, Zeroizing::new(json?).as_bytes())?,
        ))
    }

    /// `None` if one of its keys has been shredded.
    pub async fn open_snapshot(
        &mut self,
        keys: &Keys,
        driver: &mut dyn Driver,
        key_ids: &str,
        state: String,
    ) -> Result<Option<Vec<u8>>, Error> {
        if key_ids.is_empty() {
            return Ok(Some(state.into_bytes()));
        }
        let ids: Vec<Uuid> = key_ids
            .split(',')
            .filter_map(|id| id.parse().ok())
            .collect();
        self.lacking_keys.extend(&ids);
        self.fetch(keys, driver).await?;
        Ok(self
            .joint_secret(&ids)
            .and_then(|secret| decrypt(&secret, SNAPSHOT, &state)))
    }

    fn joint_secret(&self, ids: &[Uuid]) -> Option<Zeroizing<[u8; 32]>> {
        let hash = ids
            .iter()
            .try_fold(Sha256::new_with_prefix(SNAPSHOT), |hash, id| {
                Some(hash.chain_update(self.keys.get(id)?.secret()?))
            });
        Some(Zeroizing::new(hash?.finalize().into()))
    }
}

impl Cipher for Keyring {
    fn is_snapshot(&self) -> bool {
        self.is_snapshot
    }

    fn require_encryption(&mut self) {
        self.requires_encryption = true;
    }

    fn seal(&mut self, owner: &Owner, json: &[u8]) -> Result<Option<String>, &'static str> {
        let id = match owner {
            Owner::Subject(subject)
                if !(1..=1024).contains(&subject.len()) || subject.contains('\0') =>
            {
                return Err("the subject of personal data must have 1 to 1,024 bytes, without NUL");
            }
            Owner::Subject(subject) => match self.subjects.get(subject) {
                Some(id) => *id,
                None => {
                    self.lacking_subjects.insert(subject.clone());
                    return Ok(None);
                }
            },
            Owner::Key(id) => id.parse().map_err(|_| "personal data names no valid key")?,
            Owner::Nobody => {
                return Err("personal data has no subject: make it with `Personal::new`");
            }
        };
        let Some(key) = self.keys.get(&id) else {
            self.lacking_keys.insert(id);
            return Ok(None);
        };
        key.secret()
            .map(|secret| {
                Ok(format!(
                    "1.{}.{}",
                    id.simple(),
                    encrypt(secret, VALUE, json)?
                ))
            })
            .transpose()
    }

    fn open(&mut self, text: &str) -> Result<Opened, &'static str> {
        // What a state holds sealed stays so, as it would in a replay.
        if self.is_snapshot {
            return Ok(Opened::NoKey(Some(self.watch())));
        }
        let parts = text
            .strip_prefix("1.")
            .and_then(|rest| rest.split_once('.'));
        let parts = parts.and_then(|(id, sealed)| Some((id.parse::<Uuid>().ok()?, sealed)));
        let (id, sealed) =
            parts.ok_or("personal data is sealed in a form that this build does not know")?;
        match self.keys.get(&id).map(Key::secret) {
            Some(Some(secret)) => {
                let json = decrypt(secret, VALUE, sealed)
                    .ok_or("personal data does not match its key: it is damaged")?;
                Ok(Opened::Plain(Owner::Key(id.to_string()), json))
            }
            Some(None) => Ok(Opened::Erased),
            None if self.absent_keys.contains(&id) => Ok(Opened::NoKey(Some(self.watch()))),
            None => {
                self.lacking_keys.insert(id);
                // As erased, it is a value that every upcaster must handle. The result is thrown away.
                Ok(Opened::Erased)
            }
        }
    }
}

fn encrypt(secret: &[u8; 32], aad: &[u8], msg: &[u8]) -> Result<String, &'static str> {
    let mut nonce = [0; 24];
    getrandom::fill(&mut nonce).map_err(|_| "the system gives no random numbers")?;
    let sealed = XChaCha20Poly1305::new(secret.into()).encrypt(&nonce.into(), Payload { msg, aad });
    Ok(BASE64_URL_SAFE_NO_PAD.encode(
        [
            &nonce[..],
            &sealed.map_err(|_| "the value is too large to encrypt")?,
        ]
        .concat(),
    ))
}

fn decrypt(secret: &[u8; 32], aad: &[u8], text: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
    let (nonce, msg) = bytes.split_first_chunk::<24>()?;
    XChaCha20Poly1305::new(secret.into())
        .decrypt(nonce.into(), Payload { msg, aad })
        .ok()
}

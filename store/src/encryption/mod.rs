//! Encrypts and decrypts personal data.

pub(crate) mod codec;
pub(crate) mod database_keys;
pub(crate) mod keyring;
pub(crate) mod keys;
pub(crate) mod opener;

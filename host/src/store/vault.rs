//! Encrypts values at rest, with AES-256-GCM under the installation's secret key.

use std::str::FromStr;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Prk, Salt};

use super::{Error, Result};
use crate::ids::Digest;

const SALT_LEN: usize = 16;

#[derive(Clone)]
pub struct SecretKey([u8; 32]);

impl SecretKey {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }
}

impl FromStr for SecretKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let key = hex::FromHex::from_hex(text.trim());
        key.map(Self).map_err(|_| "it must be 64 hex digits, such as `openssl rand -hex 32` prints")
    }
}

#[derive(Clone)]
pub struct Vault {
    root: Prk,
    fingerprint: String,
}

impl Vault {
    pub fn new(key: &SecretKey) -> Self {
        let fingerprint = Digest::of(&[b"agentyard fingerprint", &key.0[..]].concat()).short();
        Self { root: Salt::new(HKDF_SHA256, b"agentyard vault").extract(&key.0), fingerprint }
    }

    /// Names the key without revealing it.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// `place` names the value's row, so that a value copied to another row does not open.
    pub(super) fn seal(&self, place: &str, value: &[u8]) -> Vec<u8> {
        let salt: [u8; SALT_LEN] = rand::random();
        let mut sealed = value.to_vec();
        let (key, nonce) = self.one_time_key(&salt);
        key.seal_in_place_append_tag(nonce, Aad::from(place), &mut sealed).expect("far below AES-GCM's size limit");
        [&salt[..], &sealed].concat()
    }

    pub(super) fn open(&self, place: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let damaged = || Error::failed(format!("{place} cannot be decrypted"));
        let (salt, sealed) = sealed.split_at_checked(SALT_LEN).ok_or_else(damaged)?;
        let (key, nonce) = self.one_time_key(salt);
        key.open_in_place(nonce, Aad::from(place), &mut sealed.to_vec())
            .map(|value| value.to_vec())
            .map_err(|_| damaged())
    }

    /// Callers can have any number of push configs sealed, and random nonces under one key wear out.
    fn one_time_key(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = UnboundKey::from(self.root.expand(&[salt], &AES_256_GCM).expect("32 bytes is a valid length"));
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN]))
    }
}

//! The keys that sign cards (ES256), and their JWKS.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use p256::ecdsa::signature::Signer as _;
use p256::ecdsa::{Signature, SigningKey};
use p256::elliptic_curve::Generate;
use p256::pkcs8::DecodePrivateKey;
use parking_lot::RwLock;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::a2a::{Timestamp, signing_payload};
use crate::ids::Digest;
use crate::store::Store;

const RELOAD: Duration = Duration::from_millis(500);

pub fn new_signing_key() -> Vec<u8> {
    p256::SecretKey::generate().to_bytes().to_vec()
}

pub struct Keys {
    secrets: Vec<Vec<u8>>,
    signing: SigningKey,
    pub jwks: Value,
    pub since: Timestamp,
}

impl Keys {
    fn new(secrets: Vec<Vec<u8>>) -> anyhow::Result<Self> {
        let keys = secrets.iter().map(|secret| SigningKey::from_slice(secret)).collect::<Result<Vec<_>, _>>()?;
        let jwks = json!({ "keys": keys.iter().map(jwk).collect::<Vec<_>>() });
        Ok(Self {
            secrets,
            signing: keys.into_iter().next().context("there is no signing key")?,
            jwks,
            since: Timestamp::now(),
        })
    }

    /// Signatures are deterministic (RFC 6979), so the same card always has the same bytes and ETag.
    pub fn sign(&self, card: &mut Value, jwks_url: &str) {
        let header = json!({ "alg": "ES256", "typ": "JOSE", "kid": self.jwks["keys"][0]["kid"], "jku": jwks_url });
        let protected = BASE64.encode(header.to_string());
        let sign = |payload: String| {
            let signature: Signature = self.signing.sign(format!("{protected}.{}", BASE64.encode(payload)).as_bytes());
            json!({ "protected": protected, "signature": BASE64.encode(signature.to_bytes()) })
        };
        card["signatures"] = signing_payload::all(card).into_iter().map(sign).collect();
    }
}

fn jwk(key: &SigningKey) -> Value {
    let point = key.verifying_key().to_sec1_point(false);
    let (x, y) = point.as_bytes()[1..].split_at(32);
    let mut jwk = json!({ "crv": "P-256", "kty": "EC", "x": BASE64.encode(x), "y": BASE64.encode(y) });
    // The RFC 7638 thumbprint.
    jwk["kid"] = BASE64.encode(Digest::of(jwk.to_string().as_bytes()).0).into();
    jwk["alg"] = "ES256".into();
    jwk["use"] = "sig".into();
    jwk
}

pub struct Signer(RwLock<Arc<Keys>>);

impl Signer {
    /// Uses the given files, or else the store's keys, making one if there is none. Either may change while serving.
    pub async fn start(files: Vec<PathBuf>, store: Arc<Store>) -> anyhow::Result<Arc<Self>> {
        if files.is_empty() && store.signing_keys().await?.is_empty() {
            // Another host may be doing the same, and what it has signed must still verify.
            store.add_signing_key(&new_signing_key(), 1).await?;
        }
        let this = Arc::new(Self(RwLock::new(Arc::new(Keys::new(read(&files, &store).await?)?))));
        let signer = this.clone();
        tokio::spawn(super::reload::every(RELOAD, "the signing keys", move || {
            let (signer, files, store) = (signer.clone(), files.clone(), store.clone());
            async move {
                let secrets = read(&files, &store).await?;
                if secrets != signer.keys().secrets {
                    *signer.0.write() = Arc::new(Keys::new(secrets)?);
                    tracing::info!("the signing keys changed");
                }
                Ok(())
            }
        }));
        Ok(this)
    }

    pub fn keys(&self) -> Arc<Keys> {
        self.0.read().clone()
    }
}

async fn read(files: &[PathBuf], store: &Store) -> anyhow::Result<Vec<Vec<u8>>> {
    if files.is_empty() {
        return Ok(store.signing_keys().await?);
    }
    let from_pem = |file: &PathBuf| {
        let key = match PrivateKeyDer::from_pem_file(file)
            .with_context(|| format!("cannot read a key from {}", file.display()))?
        {
            PrivateKeyDer::Sec1(der) => p256::SecretKey::from_sec1_der(der.secret_sec1_der()).ok(),
            other => p256::SecretKey::from_pkcs8_der(other.secret_der()).ok(),
        };
        let advice = "make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`";
        key.map(|key| key.to_bytes().to_vec()).ok_or_else(|| anyhow!("{} is not a P-256 key; {advice}", file.display()))
    };
    files.iter().map(from_pem).collect()
}

//! Checks an Agent Card against a pinned key.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde_json::Value;

use crate::a2a::signing_payload;

/// A server chooses how many signatures its card has, and each takes time to check.
const MAX_SIGNATURES: usize = 12;

pub fn is_signed_by(card: &Value, key: &Jwk) -> bool {
    let mut unsigned = card.clone();
    let signatures = unsigned.as_object_mut().and_then(|card| card.remove("signatures")).unwrap_or_default();
    let key = DecodingKey::from_jwk(key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac);
    let (Some(signatures), Some(key)) = (signatures.as_array(), key) else { return false };
    let payloads: Vec<_> = signing_payload::all(&unsigned).iter().map(|payload| BASE64.encode(payload)).collect();
    let verifies = |given: &Value| {
        let (protected, signature) = (given["protected"].as_str()?, given["signature"].as_str()?);
        let header: Value = serde_json::from_slice(&BASE64.decode(protected).ok()?).ok()?;
        let algorithm =
            header["alg"].as_str()?.parse().ok().filter(|algorithm| key.family().algorithms().contains(algorithm))?;
        let signs = |payload| {
            jsonwebtoken::crypto::verify(signature, format!("{protected}.{payload}").as_bytes(), &key, algorithm)
        };
        Some(payloads.iter().any(|payload| signs(payload).unwrap_or(false)))
    };
    signatures.iter().take(MAX_SIGNATURES).any(|given| verifies(given) == Some(true))
}

//! Checks JWT access tokens against their issuer's published keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jsonwebtoken::errors::ErrorKind as Flaw;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use parking_lot::RwLock;
use serde_json::{Map, Value};

use crate::a2a::{Error, ErrorKind, Result, Timestamp};
use crate::egress::Direct;
use crate::ids::{Caller, Identity};
use crate::policy::{Oidc, Target};

/// A withdrawn key stops working within this time.
const FRESH_FOR: Duration = Duration::from_mins(5);
/// While the issuer is away, the last keys are trusted for this long.
const USABLE_FOR: Duration = Duration::from_hours(24);
/// Anyone can name an unknown key, and must not be able to flood the issuer so.
const FETCH_AT_MOST_EVERY: Duration = Duration::from_secs(1);
const CLOCK_SKEW: Duration = Duration::from_secs(30);
/// OpenID Connect's own limit.
const MAX_SUBJECT: usize = 255;

pub struct Issuer {
    settings: Oidc,
    direct: Direct,
    published: RwLock<Option<Arc<Published>>>,
    last_try: tokio::sync::Mutex<Option<Instant>>,
}

struct Published {
    /// As it spells itself, which tokens must match exactly.
    issuer: String,
    keys: Vec<(Jwk, DecodingKey)>,
    fetched: Instant,
}

impl Published {
    fn keys_for<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a DecodingKey> {
        let fits = |(jwk, key): &&(Jwk, DecodingKey)| {
            (header.kid.is_none() || header.kid == jwk.common.key_id)
                && key.family() == header.alg.family()
                && jwk
                    .common
                    .key_algorithm
                    .is_none_or(|only| only.to_string().parse::<Algorithm>().ok() == Some(header.alg))
        };
        self.keys.iter().filter(fits).map(|(_, key)| key)
    }
}

/// Unverified, and good only for choosing whose keys to check it with.
pub fn claimed_issuer(token: &str) -> Option<String> {
    let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(token).ok()?.claims;
    Some(claims["iss"].as_str()?.trim_end_matches('/').into())
}

fn refuse(why: &str) -> Error {
    ErrorKind::Unauthenticated.error(format!("the token is not valid: {why}"))
}

impl Issuer {
    pub fn new(settings: Oidc, direct: Direct) -> Arc<Self> {
        Arc::new(Self { settings, direct, published: RwLock::default(), last_try: Default::default() })
    }

    pub fn url(&self) -> &str {
        &self.settings.issuer.0
    }

    pub fn scopes(&self) -> &[String] {
        &self.settings.scopes
    }

    /// Its URL as it spells it, with or without a last slash.
    pub async fn identifier(self: &Arc<Self>) -> Result<String> {
        Ok(self.published(|_| true).await?.issuer.clone())
    }

    /// Whose it is, and until when it holds.
    pub async fn verify(self: &Arc<Self>, token: &str) -> Result<(Identity, Timestamp)> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("it is neither a key nor a signed JWT"))?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(refuse("its algorithm does not use a public key"));
        }
        let published = self.published(|known| known.keys_for(&header).next().is_some()).await?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&published.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW.as_secs(), true);

        let mut checks =
            published.keys_for(&header).map(|key| jsonwebtoken::decode::<Map<String, Value>>(token, key, &validation));
        let signed = checks.find(|check| !matches!(check, Err(flaw) if *flaw.kind() == Flaw::InvalidSignature));
        let claims =
            signed.ok_or_else(|| refuse("no key of the issuer signed it"))?.map_err(|flaw| match flaw.kind() {
                Flaw::ExpiredSignature => refuse("it has expired"),
                Flaw::ImmatureSignature => refuse("it is not valid yet"),
                Flaw::InvalidIssuer => refuse("it is from another issuer"),
                Flaw::InvalidAudience => refuse("it is for another audience"),
                _ => refuse(&flaw.to_string()),
            })?;
        // Many issuers do not mark access tokens as RFC 9068 asks, so an ID token is told by its own claims.
        let has = |names: &[&str]| names.iter().any(|name| claims.claims.contains_key(*name));
        let is_marked = header.typ.as_ref().is_some_and(|kind| kind.to_lowercase().ends_with("at+jwt"));
        if !is_marked && !has(&["scope", "scp"]) && has(&["nonce", "at_hash", "c_hash", "auth_time"]) {
            return Err(refuse("it is an ID token; send an access token"));
        }
        self.identify(claims.claims)
    }

    fn identify(&self, mut claims: Map<String, Value>) -> Result<(Identity, Timestamp)> {
        // RFC 9068 has `scope`; Entra and Okta have `scp`. They leave the claims, so that narrowing them is complete.
        let lists = ["scope", "scp"].into_iter().filter_map(|name| claims.remove(name));
        let words =
            lists.flat_map(|list| if let Value::Array(items) = list { items } else { vec![list] }).collect::<Vec<_>>();
        let scopes: Vec<String> =
            words.iter().filter_map(Value::as_str).flat_map(str::split_whitespace).map(String::from).collect();
        if let Some(missing) = self.settings.scopes.iter().find(|needed| !scopes.contains(needed)) {
            return Err(ErrorKind::Forbidden.error(format!("the token lacks the scope {missing}")));
        }
        let claims = Value::Object(claims);
        let subject = claims["sub"]
            .as_str()
            .filter(|subject| (1..=MAX_SUBJECT).contains(&subject.len()) && !subject.contains(char::is_control));
        let caller =
            Caller::oidc(subject.ok_or_else(|| refuse("its subject is not a short line of text"))?, self.url());
        let expires = Timestamp((claims["exp"].as_f64().unwrap_or_default() * 1000.0) as i64).plus(CLOCK_SKEW);
        Ok((Identity { scopes, claims, ..Identity::of(caller) }, expires))
    }

    async fn published(self: &Arc<Self>, is_enough: impl Fn(&Published) -> bool) -> Result<Arc<Published>> {
        let usable = || self.published.read().clone().filter(|known| known.fetched.elapsed() < USABLE_FOR);
        if let Some(known) = usable().filter(|known| is_enough(known)) {
            if known.fetched.elapsed() > FRESH_FOR && self.last_try.try_lock().is_ok() {
                tokio::spawn(self.clone().update());
            }
            return Ok(known);
        }
        self.clone().update().await;
        usable().ok_or_else(|| {
            ErrorKind::Unavailable.error("the token's issuer cannot be reached; the host's log has the details")
        })
    }

    async fn update(self: Arc<Self>) {
        let mut last_try = self.last_try.lock().await;
        if last_try.is_some_and(|last| last.elapsed() < FETCH_AT_MOST_EVERY) {
            return;
        }
        // Set before too, as the caller may hang up meanwhile.
        *last_try = Some(Instant::now());
        match self.fetch().await {
            Ok(published) => *self.published.write() = Some(published.into()),
            Err(error) => {
                tracing::error!(issuer = self.url(), error = format!("{error:#}"), "cannot fetch an issuer's keys")
            }
        }
        *last_try = Some(Instant::now());
    }

    async fn fetch(&self) -> anyhow::Result<Published> {
        let get = async |url: String| {
            let response = self.direct.fetch(http::Request::get(&url).body(Default::default())?).await?;
            ensure!(response.status().is_success(), "{url} answered {}", response.status());
            serde_json::from_slice::<Value>(response.body()).with_context(|| format!("{url} is not JSON"))
        };
        let about = get(self.settings.issuer.discovery()).await?;
        let issuer = about["issuer"].as_str().unwrap_or_default();
        ensure!(issuer.trim_end_matches('/') == self.url(), "it calls itself {issuer:?}");
        let keys_url = about["jwks_uri"].as_str().context("it names no jwks_uri")?;
        ensure!(Target::parse(keys_url).is_ok_and(|target| target.is_confidential()), "its jwks_uri is not on https");
        // A set may hold kinds of key that the library does not know.
        let usable = |jwk: &Value| {
            let jwk = serde_json::from_value::<Jwk>(jwk.clone()).ok()?;
            let key = DecodingKey::from_jwk(&jwk)
                .ok()
                .filter(|_| jwk.common.public_key_use != Some(PublicKeyUse::Encryption))?;
            Some((jwk, key))
        };
        let keys = get(keys_url.into()).await?["keys"].as_array().into_iter().flatten().filter_map(usable).collect();
        Ok(Published { issuer: issuer.into(), keys, fetched: Instant::now() })
    }
}

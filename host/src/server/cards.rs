//! Serves signed cards, with the URLs by which their reader can reach the agent.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use super::identity::is_loopback_name;
use super::response::{self, JSON, Response};
use super::routes::JWKS_PATH;
use super::signing::{Keys, Signer};
use super::{Head, Server};
use crate::a2a::card::{self, Offer};
use crate::a2a::{Result, Version};
use crate::catalog::Agent;
use crate::ids::{AgentId, Digest};
use crate::policy::Reader;

const CACHE_CONTROL: HeaderValue = HeaderValue::from_static("public, max-age=60");
/// Callers choose part of the key, so the cache starts over when it holds this much.
const CACHE_SIZE: usize = 16 << 20;

pub struct Card {
    pub json: Value,
    pub body: Bytes,
    etag: String,
    modified: httpdate::HttpDate,
    made_from: (Weak<Agent>, Weak<Keys>),
}

#[derive(PartialEq, Eq, Hash)]
struct Variant {
    url: String,
    extended: bool,
    needs_credentials: bool,
}

pub struct Cards {
    signer: Arc<Signer>,
    cache: Mutex<(HashMap<Variant, Arc<Card>>, usize)>,
}

impl Cards {
    pub fn new(signer: Arc<Signer>) -> Self {
        Self { signer, cache: Mutex::default() }
    }
}

impl Server {
    pub(super) async fn serve_card(&self, head: &Head, id: Result<AgentId>) -> Result<Response> {
        let card = self.card(head, &self.catalog.agent(&id?).await?, false);
        let unchanged = match head.header(header::IF_NONE_MATCH) {
            "" => head
                .header(header::IF_MODIFIED_SINCE)
                .parse()
                .is_ok_and(|since: httpdate::HttpDate| since >= card.modified),
            tags => tags.split(',').any(|tag| tag.trim() == "*" || tag.trim().trim_start_matches("W/") == card.etag),
        };
        let mut response = if unchanged { Response::default() } else { response::bytes(JSON, card.body.clone()) };
        *response.status_mut() = if unchanged { StatusCode::NOT_MODIFIED } else { StatusCode::OK };
        for (name, value) in [(header::ETAG, card.etag.clone()), (header::LAST_MODIFIED, card.modified.to_string())] {
            response.headers_mut().insert(name, value.try_into().expect("plain ASCII"));
        }
        response.headers_mut().insert(header::CACHE_CONTROL, CACHE_CONTROL);
        Ok(response)
    }

    pub(super) fn serve_keys(&self) -> Response {
        let mut response = response::json(JSON, &self.cards.signer.keys().jwks);
        response.headers_mut().insert(header::CACHE_CONTROL, CACHE_CONTROL);
        response
    }

    pub(super) fn card(&self, head: &Head, agent: &Arc<Agent>, extended: bool) -> Arc<Card> {
        let by_own_name = self.agent_by_host(head).is_some();
        let base = self.base_url(head, by_own_name);
        let root = base.as_str().trim_end_matches('/');
        let url = if by_own_name { root.to_owned() } else { format!("{root}{}", agent.id.path()) };
        let is_open = agent.grant.public || (agent.id.tenant.is_operator() && self.is_local(head));
        let variant = Variant { url, extended, needs_credentials: !is_open };

        let keys = self.cards.signer.keys();
        let made_from = (Arc::downgrade(agent), Arc::downgrade(&keys));
        let is_current =
            |card: &&Arc<Card>| card.made_from.0.ptr_eq(&made_from.0) && card.made_from.1.ptr_eq(&made_from.1);
        if let Some(card) = self.cards.cache.lock().0.get(&variant).filter(is_current) {
            return card.clone();
        }

        let mut json = render(agent, &base, &variant);
        keys.sign(&mut json, &format!("{root}{JWKS_PATH}"));
        let body = Bytes::from(json.to_string());
        let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(agent.loaded.max(keys.since).0.cast_unsigned());
        let etag = format!("\"{}\"", Digest::of(&body).short());
        let card = Arc::new(Card { json, body, etag, modified: modified.into(), made_from });

        let (cache, size) = &mut *self.cards.cache.lock();
        if *size > CACHE_SIZE {
            (*cache, *size) = Default::default();
        }
        *size += card.body.len();
        cache.insert(variant, card.clone());
        card
    }

    /// A card is signed, so it repeats the `Host` that was asked for only if that is a name of the operator's
    /// choosing, or one that leads nowhere but to the reader's own machine.
    pub(super) fn base_url(&self, head: &Head, by_own_name: bool) -> Url {
        let public = self.config.public_url.as_ref().map(|public| &public.0);
        if let Some(public) = public.filter(|_| !by_own_name) {
            return public.clone();
        }
        let scheme = public.map_or(if self.config.tls.is_some() { "https" } else { "http" }, Url::scheme);
        let asked = head.authority().filter(|authority| by_own_name || is_loopback_name(authority));
        let local = std::net::SocketAddr::new(head.local.ip().to_canonical(), head.local.port());
        let url = |authority: &dyn std::fmt::Display| Url::parse(&format!("{scheme}://{authority}")).ok();
        asked.and_then(|asked| url(&asked)).or_else(|| url(&local)).expect("a socket address is a valid authority")
    }
}

fn render(agent: &Agent, base: &Url, variant: &Variant) -> Value {
    let grant = &agent.grant;
    let protocols = [(grant.protocols.v1, Version::V1), (grant.protocols.v03, Version::V03)];
    let address =
        format!("{}:{}", base.host_str().unwrap_or_default(), base.port_or_known_default().unwrap_or_default());
    let key = agent.id.to_string();
    let offer = Offer {
        fallback_name: agent.id.name.as_str(),
        fallback_version: &agent.component.digest().short(),
        url: &variant.url,
        grpc: grant.list_grpc.then_some((&address, &key)),
        protocols: &protocols.into_iter().filter_map(|(served, version)| served.then_some(version)).collect::<Vec<_>>(),
        has_extended_card: grant.extended_card,
        needs_credentials: variant.needs_credentials,
        oidc: agent.settings.oidc.as_ref().map(|oidc| (oidc.issuer.discovery(), &oidc.scopes[..])),
        enforced: variant.extended.then(|| {
            let digest = format!("sha256:{}", agent.component.digest());
            serde_json::json!({ "digest": digest, "limits": grant.limits, "reaches": grant.in_words(Reader::Caller) })
        }),
    };
    card::render(&agent.component.description, &offer)
}

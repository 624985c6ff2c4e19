//! What a grant and the configuration say about peers, tool servers and models.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use http::Method;
use jsonwebtoken::jwk::Jwk;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{HttpRule, Target, Template};
use crate::ids::{AgentId, Name, Tenant};

/// `cart` in the grant's own tenant, `acme/cart`, the operator's `-/cart`, or all of a tenant's as `acme/*`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct AgentPattern {
    tenant: Option<Tenant>,
    name: Option<Name>,
}

impl TryFrom<String> for AgentPattern {
    type Error = crate::ids::InvalidName;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (tenant, name) =
            text.trim().split_once('/').map_or((None, text.trim()), |(tenant, name)| (Some(tenant), name));
        let name = (name != "*" || tenant.is_none()).then(|| name.parse()).transpose()?;
        Ok(Self { tenant: tenant.map(str::parse).transpose()?, name })
    }
}

impl AgentPattern {
    pub fn matches(&self, home: &Tenant, agent: &AgentId) -> bool {
        *self.tenant.as_ref().unwrap_or(home) == agent.tenant
            && self.name.as_ref().is_none_or(|name| *name == agent.name)
    }
}

impl fmt::Display for AgentPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tenant.iter().try_for_each(|tenant| write!(f, "{tenant}/"))?;
        f.write_str(self.name.as_ref().map_or("*", Name::as_str))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenPeer")]
#[schemars(with = "WrittenPeer")]
pub struct Peer {
    pub name: Name,
    pub place: PeerPlace,
}

#[derive(Debug)]
pub enum PeerPlace {
    Local(LocalPeer),
    Remote(RemotePeer),
}

#[derive(Debug)]
pub struct LocalPeer {
    tenant: Option<Tenant>,
    name: Name,
    /// If set, only these of the caller's scopes are passed on.
    pub scopes: Option<Vec<String>>,
}

impl LocalPeer {
    pub fn id(&self, home: &Tenant) -> AgentId {
        AgentId { tenant: self.tenant.as_ref().unwrap_or(home).clone(), name: self.name.clone() }
    }
}

impl fmt::Display for LocalPeer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        AgentPattern { tenant: self.tenant.clone(), name: Some(self.name.clone()) }.fmt(f)
    }
}

#[derive(Debug)]
pub struct RemotePeer {
    pub url: String,
    /// For the whole origin, as the card says where in it the agent listens.
    pub rule: Arc<HttpRule>,
    pub key: Option<Box<Jwk>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenPeer {
    /// An agent on this host: `cart`, `acme/cart`, or the operator's `-/cart`.
    agent: Option<AgentPattern>,
    /// An agent elsewhere: its base URL, or its card's.
    url: Option<String>,
    /// What the agent calls it. Needed with `url`.
    name: Option<Name>,
    /// Passes on only these of the caller's scopes.
    scopes: Option<Vec<String>>,
    /// Lets `url` resolve to a private address.
    #[serde(default)]
    private: bool,
    /// Set by the host. They may hold `{{secret.NAME}}`.
    #[serde(default)]
    headers: BTreeMap<String, Template>,
    /// A public JWK, as JSON text, that must have signed the card.
    key: Option<String>,
}

impl TryFrom<WrittenPeer> for Peer {
    type Error = String;

    fn try_from(written: WrittenPeer) -> Result<Self, String> {
        match written {
            WrittenPeer { agent: Some(agent), url: None, name, scopes, private: false, headers, key: None }
                if headers.is_empty() =>
            {
                let own = agent.name.ok_or("a peer is one agent; list each in a [[peers]] table of its own")?;
                let place = PeerPlace::Local(LocalPeer { tenant: agent.tenant, name: own.clone(), scopes });
                Ok(Self { name: name.unwrap_or(own), place })
            }
            WrittenPeer { agent: None, url: Some(url), name, scopes: None, private, headers, key } => {
                let url = Target::parse(url.trim())?.url().clone();
                let last = url.path_segments().and_then(|mut segments| segments.rfind(|segment| !segment.is_empty()));
                let name =
                    name.or_else(|| last?.parse().ok()).ok_or("give this peer a `name` for the agent to call it by")?;
                let origin = url.origin().ascii_serialization();
                let rule = HttpRule::for_service(&origin, &[Method::POST, Method::GET], private, headers)?;
                let key =
                    key.map(|key| serde_json::from_str(&key).map_err(|fault| format!("`key` is not a JWK: {fault}")));
                Ok(Self { name, place: PeerPlace::Remote(RemotePeer { url: url.into(), rule, key: key.transpose()? }) })
            }
            _ => Err("[[peers]] needs either `agent` (with any of `name`, `scopes`) or `url` (with any of `name`, \
                      `private`, `headers`, `key`)"
                .into()),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenTools")]
#[schemars(with = "WrittenTools")]
pub struct ToolServer {
    pub url: String,
    pub rule: Arc<HttpRule>,
    pub allow: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenTools {
    /// An MCP server's streamable HTTP endpoint.
    url: String,
    /// The tools that the agent may see and call, by name.
    allow: Vec<String>,
    /// Lets `url` resolve to a private address.
    #[serde(default)]
    private: bool,
    /// Set by the host. They may hold `{{secret.NAME}}`.
    #[serde(default)]
    headers: BTreeMap<String, Template>,
}

impl TryFrom<WrittenTools> for ToolServer {
    type Error = String;

    fn try_from(WrittenTools { url, allow, private, headers }: WrittenTools) -> Result<Self, String> {
        if allow.is_empty() || allow.iter().any(|name| name.contains('*')) {
            return Err("`allow` must name each tool, since a server can add tools at any time".into());
        }
        let target = Target::parse(url.trim())?;
        let rule = HttpRule::for_service(target.without_query(), &[Method::POST, Method::DELETE], private, headers)?;
        Ok(Self { url: target.url().to_string(), rule, allow })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LlmGrant {
    /// By their names in agentyard.toml. The first is the default.
    pub models: Vec<String>,
    /// Per turn, prompts and answers together, including the turn's peers on this host.
    pub tokens: u64,
}

impl Default for LlmGrant {
    fn default() -> Self {
        Self { models: Vec::new(), tokens: 200_000 }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenModel")]
#[schemars(with = "WrittenModel")]
pub struct Model {
    /// Of its chat completions.
    pub url: String,
    pub model: Option<String>,
    pub rule: Arc<HttpRule>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenModel {
    /// The base URL of an OpenAI-compatible server, such as `https://api.openai.com/v1`.
    url: String,
    /// What the server calls it. By default, this table's name.
    model: Option<String>,
    /// Set by the host. They may hold the operator's `{{secret.NAME}}`.
    #[serde(default)]
    headers: BTreeMap<String, Template>,
}

pub fn require_models(names: &[String], known: &BTreeMap<String, Model>) -> Result<(), String> {
    match names.iter().find(|name| !known.contains_key(*name)) {
        Some(name) => {
            Err(format!("there is no model {name:?}; the operator names models under [models] in agentyard.toml"))
        }
        None => Ok(()),
    }
}

impl TryFrom<WrittenModel> for Model {
    type Error = String;

    fn try_from(WrittenModel { url, model, headers }: WrittenModel) -> Result<Self, String> {
        const PATH: &str = "/chat/completions";
        let mut url = Target::parse(url.trim())?.url().clone();
        url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
        // The operator chose the address, and model servers are often private.
        let rule = HttpRule::for_service(&url[..url::Position::AfterPath], &[Method::POST], true, headers)?;
        Ok(Self { url: url.into(), model, rule })
    }
}

//! `agentyard.toml`. Its relative paths are relative to the file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::units::{Size, Span};
use super::{Model, Oidc, Target, TenantSettings, UrlPattern};
use crate::ids::{AgentId, Name};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub agents: PathBuf,
    pub listen: String,
    pub data: PathBuf,
    /// `postgres://USER:PASSWORD@HOST/DATABASE`, in place of SQLite in `data`.
    pub database_url: Option<String>,
    /// Keeps the operator's agents open to local callers although there are keys or tenants.
    pub trust_local: bool,
    /// How long running turns get after SIGTERM. The rest resume later.
    pub grace: Span,
    /// How long a task is kept after it ends. By default, an identified caller's is kept for ever.
    pub retention: Option<Span>,
    pub public_url: Option<PublicUrl>,
    pub default_agent: Option<AgentId>,
    /// Host names that each lead to one agent, at their root.
    pub hosts: BTreeMap<HostName, AgentId>,
    pub limits: HostLimits,
    pub tls: Option<TlsFiles>,
    pub cors: Cors,
    pub cards: Cards,
    pub push: Push,
    pub egress: Egress,
    /// The issuer whose tokens may call the operator's agents.
    pub oidc: Option<Oidc>,
    pub models: BTreeMap<String, Model>,
    pub tenants: BTreeMap<Name, Arc<TenantSettings>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            agents: "agents".into(),
            listen: "127.0.0.1:8080".into(),
            data: ".agentyard".into(),
            public_url: None,
            default_agent: None,
            hosts: BTreeMap::new(),
            limits: HostLimits::default(),
            tls: None,
            cors: Cors::default(),
            cards: Cards::default(),
            push: Push::default(),
            egress: Egress::default(),
            database_url: None,
            trust_local: false,
            // Docker kills after ten seconds.
            grace: Span(std::time::Duration::from_secs(8)),
            retention: None,
            oidc: None,
            models: BTreeMap::new(),
            tenants: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn relative_to(mut self, folder: &Path) -> Self {
        let tls = self.tls.iter_mut().flat_map(|tls| [&mut tls.certificate, &mut tls.key]);
        let lists = self.cards.signing_keys.iter_mut().chain(&mut self.egress.ca);
        for path in [&mut self.agents, &mut self.data].into_iter().chain(tls).chain(lists) {
            *path = folder.join(&*path);
        }
        self
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HostLimits {
    /// The body of one request.
    pub request: Size,
    /// For all turns together. By default, three quarters of the machine's or the container's.
    pub memory: Option<Size>,
    /// Turns with a live instance. By default, as many as the machine allows.
    pub running: Option<u32>,
    /// Turns waiting for an instance.
    pub queue: u32,
    /// New work is refused below this.
    pub free_disk: Size,
    /// One `.wasm` file.
    pub component: Size,
    pub compile_time: Span,
    pub compile_memory: Size,
    /// How long an anonymous caller's task is kept after it ends.
    pub anonymous_tasks: Span,
}

impl Default for HostLimits {
    fn default() -> Self {
        Self {
            request: Size::mib(32),
            memory: None,
            running: None,
            queue: 10_000,
            free_disk: Size::mib(256),
            component: Size::mib(128),
            compile_time: Span::minutes(2),
            compile_memory: Size::mib(4096),
            anonymous_tasks: Span::days(7),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cors {
    pub origins: Vec<Origin>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cards {
    /// The first signs, and all are published. With none, the host makes its own.
    pub signing_keys: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Push {
    /// Webhook targets beyond public HTTPS addresses.
    pub allow: Vec<UrlPattern>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Egress {
    /// Certificate authorities to trust beside the system's.
    pub ca: Vec<PathBuf>,
}

/// Where callers reach the host, perhaps with a path prefix.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PublicUrl(pub Url);

impl std::str::FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Target::parse(text)?.url().clone();
        if url.query().is_some() { Err("the URL must have no query".into()) } else { Ok(Self(url)) }
    }
}

impl TryFrom<String> for PublicUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// As a browser sends it: `https://app.example.com`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Origin(pub String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = text.parse().ok().map(|PublicUrl(url)| url).filter(|url| url.path() == "/" && !text.contains('*'));
        let problem = || format!("{text:?} is not an origin; list each one, like \"https://app.example.com\"");
        url.map(|url| Self(url.origin().ascii_serialization())).ok_or_else(problem)
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HostName(String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match url::Host::parse(text.trim_end_matches('.')) {
            Ok(url::Host::Domain(name)) => Ok(Self(name)),
            _ => {
                Err(format!("{text:?} is not a host name; write it with no scheme or port, like \"echo.example.com\""))
            }
        }
    }
}

impl std::borrow::Borrow<str> for HostName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

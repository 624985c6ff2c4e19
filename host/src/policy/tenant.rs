//! `[tenants.NAME]`: a tenant's quotas, its issuer, and the ceiling on its grants.

use std::num::NonZero;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Push;
use super::grant::lower;
use super::{Grant, HttpRule, Limits, LlmGrant, MountSource, Reach, Size, Target};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TenantSettings {
    /// Refuses its calls and keys, and stops its turns.
    pub suspended: bool,
    /// Whether its agents may be public. If unset, a public upload waits for approval.
    pub public: Option<bool>,
    /// All that its agents may reach. If unset, they reach only what the operator approves in an upload.
    pub http: Option<Vec<HttpRule>>,
    /// The models that its agents may use.
    pub models: Vec<String>,
    /// The most that a grant may set.
    pub limits: Limits,
    /// The most scratch space that a grant may ask for.
    pub scratch: Size,
    /// The most that a grant's `[state] size` may be.
    pub state: Size,
    /// The most that a grant's `[llm] tokens` may be.
    pub tokens: u64,
    pub quotas: Quotas,
    pub push: Push,
    pub oidc: Option<Oidc>,
}

impl Default for TenantSettings {
    fn default() -> Self {
        Self {
            suspended: false,
            public: None,
            http: None,
            models: Vec::new(),
            limits: Limits::default(),
            scratch: Size::mib(64),
            state: Size::mib(16),
            tokens: LlmGrant::default().tokens,
            quotas: Quotas {
                running: Some(1000),
                storage: Some(Size::mib(10 << 10)),
                agents: Some(100),
                ..Quotas::NONE
            },
            push: Push::default(),
            oidc: None,
        }
    }
}

/// Days and months are UTC's.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    /// A second's worth may come at once.
    pub requests_per_second: Option<NonZero<u32>>,
    /// Turns on each host, running or queued.
    pub running: Option<u32>,
    /// Of its instances on each host.
    pub memory: Option<Size>,
    /// Tasks, state and uploads.
    pub storage: Option<Size>,
    pub agents: Option<u32>,
    pub fuel_per_day: Option<u64>,
    pub fuel_per_month: Option<u64>,
    pub tokens_per_day: Option<u64>,
    pub tokens_per_month: Option<u64>,
}

impl Quotas {
    pub const NONE: Self = Self {
        requests_per_second: None,
        running: None,
        memory: None,
        storage: None,
        agents: None,
        fuel_per_day: None,
        fuel_per_month: None,
        tokens_per_day: None,
        tokens_per_month: None,
    };
}

impl Default for Quotas {
    fn default() -> Self {
        TenantSettings::default().quotas
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: IssuerUrl,
    /// What a token's `aud` must hold.
    pub audience: String,
    /// A token needs all of these.
    #[serde(default)]
    pub scopes: Vec<String>,
}

/// Without its last slash.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct IssuerUrl(pub String);

impl TryFrom<String> for IssuerUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !Target::parse(text.trim())?.is_confidential() {
            return Err("an issuer must be on https, or on a loopback address".into());
        }
        Ok(Self(text.trim().trim_end_matches('/').into()))
    }
}

impl IssuerUrl {
    pub fn discovery(&self) -> String {
        format!("{}/.well-known/openid-configuration", self.0)
    }
}

/// Where a grant comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Provenance {
    Folder,
    /// What the ceiling leaves open is settled by approval.
    Upload,
}

impl TenantSettings {
    /// Holds a tenant's grant to the ceiling. Limits that it left at their defaults are lowered; anything else is refused.
    pub fn confine(&self, grant: &mut Grant, provenance: Provenance) -> Result<(), String> {
        let mut excess = grant.limits.lower_to(&self.limits);
        excess.extend((grant.public && self.public == Some(false)).then(|| "public = true".into()));
        let defaults = Grant::default();
        excess.extend(lower("state size", &mut grant.state.size, defaults.state.size, self.state));
        excess.extend(lower("tokens", &mut grant.llm.tokens, defaults.llm.tokens, self.tokens));
        let models = grant.llm.models.iter().filter(|model| !self.models.contains(model));
        excess.extend(models.map(|model| format!("the model {model}")));
        let scratch =
            grant.files.iter().map(|mount| if let MountSource::Scratch(size) = mount.source { size.0 } else { 0 });
        if scratch.fold(0, usize::saturating_add) > self.scratch.0 {
            excess.push(format!("more than {} of scratch", self.scratch));
        }
        for (method, rule) in grant.destinations() {
            let is_public = match rule.reach {
                Reach::Exactly(address) => Reach::Public.admits(address),
                reach => reach == Reach::Public,
            };
            let allowed = match &self.http {
                Some(ceiling) => ceiling.iter().any(|top| top.covers(method, rule)),
                None => is_public && provenance == Provenance::Upload,
            };
            let note = match is_public {
                false => " (private)",
                true if grant.http.iter().any(|own| std::ptr::eq(own, rule)) => "",
                true => " (for a tool server, or all of a peer's origin)",
            };
            excess.extend((!allowed).then(|| format!("{method} {}{note}", rule.url)));
            excess.extend(rule.steering().map(|name| format!("setting {name}, which no tenant may")));
        }
        if excess.is_empty() {
            return Ok(());
        }
        Err(format!("the grant exceeds the tenant's ceiling, which only the operator can raise: {}", excess.join("; ")))
    }
}

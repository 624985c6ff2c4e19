//! Which tenants there are: those in the configuration, and those that the store has a record of.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::a2a::{ErrorKind, Result};
use crate::ids::Tenant;
use crate::policy::{Config, TenantSettings, parse_toml, require_models};
use crate::store::{self, Record, Records, Scope, Store};

#[derive(Default, Deserialize, Serialize)]
struct Enrolled {
    /// TOML, if they were set through the API.
    settings: Option<String>,
    suspended: bool,
}

impl Record for Enrolled {
    const KIND: &str = "tenant";
}

/// The host has had a key, a tenant or an issuer. It is the operator's record, so erasing a tenant leaves it.
#[derive(Deserialize, Serialize)]
pub struct Guarded {}

impl Record for Guarded {
    const KIND: &str = "guarded";
}

impl Guarded {
    pub fn note(records: &mut Records) -> store::Result<()> {
        records.of_operator(|own| own.get::<Self>("")?.map_or_else(|| own.put("", &Self {}), |_| Ok(())))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Config,
    Api,
    /// By a folder or a key.
    Implied,
}

pub struct Listed {
    pub source: Source,
    pub suspended: bool,
    /// Differs whenever `terms` do.
    pub settings: String,
    pub terms: Arc<TenantSettings>,
}

/// The configuration's settings win over the store's.
pub async fn list(store: &Store, config: &Config) -> store::Result<BTreeMap<Tenant, Listed>> {
    let mut all = BTreeMap::new();
    for (tenant, _, Enrolled { settings, suspended }) in store.records().await? {
        let source = if settings.is_some() { Source::Api } else { Source::Implied };
        let settings = settings.unwrap_or_default();
        let terms = parse(&settings).unwrap_or_else(|error| {
            tracing::error!(%tenant, %error, "a newer host stored settings that this one cannot read; it refuses the tenant");
            TenantSettings { suspended: true, ..TenantSettings::default() }
        });
        all.insert(tenant, Listed { source, suspended, settings, terms: terms.into() });
    }
    for (name, terms) in &config.tenants {
        let tenant = Tenant(Some(name.clone()));
        let suspended = all.get(&tenant).is_some_and(|listed| listed.suspended);
        all.insert(
            tenant,
            Listed {
                source: Source::Config,
                suspended,
                settings: "# See agentyard.toml.".into(),
                terms: terms.clone(),
            },
        );
    }
    all.values_mut().for_each(|listed| listed.suspended |= listed.terms.suspended);
    Ok(all)
}

pub async fn find(store: &Store, config: &Config, tenant: &Tenant) -> Result<Listed> {
    list(store, config).await?.remove(tenant).ok_or_else(|| missing(tenant))
}

pub fn missing(tenant: &Tenant) -> crate::a2a::Error {
    ErrorKind::NotFound.error(format!("there is no tenant {tenant}"))
}

/// As the admin API's `Tenant` defines them, but for the number of agents.
pub async fn show(store: &Store, config: &Config, scope: &Scope) -> store::Result<BTreeMap<Tenant, Value>> {
    let meters = BTreeMap::from_iter(store.meters().await?);
    let show = |(tenant, Listed { source, suspended, settings, terms }): (Tenant, Listed)| {
        let (used, settings) =
            (meters.get(&tenant).copied().unwrap_or_default(), if source == Source::Api { &settings } else { "" });
        let shown = json!({ "name": tenant, "suspended": suspended, "source": source, "settings": settings, "quotas": terms.quotas, "used": used });
        (tenant, shown)
    };
    Ok(list(store, config).await?.into_iter().filter(|(tenant, _)| scope.includes(tenant)).map(show).collect())
}

fn parse(settings: &str) -> Result<TenantSettings> {
    parse_toml("the settings", settings.as_bytes()).map_err(|error| ErrorKind::InvalidParams.error(error.to_string()))
}

pub(super) fn imply(records: &mut Records) -> store::Result<()> {
    if records.tenant.is_operator() || records.get::<Enrolled>("")?.is_some() {
        return Ok(());
    }
    Guarded::note(records)?;
    records.put("", &Enrolled::default())?;
    records.audit("tenant-created", "", String::new())
}

fn change(records: &mut Records, change: impl FnOnce(&mut Enrolled)) -> store::Result<()> {
    imply(records)?;
    let mut enrolled = records.get("")?.unwrap_or_default();
    change(&mut enrolled);
    records.put("", &enrolled)
}

pub async fn set(store: &Store, config: &Config, tenant: &Tenant, settings: String, by: &str) -> Result<()> {
    if tenant.0.as_ref().is_none_or(|name| config.tenants.contains_key(name)) {
        return Err(
            ErrorKind::Conflict.error(format!("the settings of {tenant} are in agentyard.toml; change them there"))
        );
    }
    if settings.lines().any(|line| line.trim_start_matches(['\u{feff}', '[', ' ']).starts_with("tenants.")) {
        return Err(ErrorKind::InvalidParams
            .error("these settings are one tenant's, so leave `tenants.NAME` out of the tables' names"));
    }
    require_models(&parse(&settings)?.models, &config.models)
        .map_err(|problem| ErrorKind::InvalidParams.error(problem))?;
    let set = store.change_records(tenant, by, move |records| {
        change(records, |enrolled| enrolled.settings = Some(settings.clone()))?;
        records.audit("tenant-set", "", format!("{settings:.4000}"))
    });
    Ok(set.await?)
}

pub async fn suspend(store: &Store, config: &Config, tenant: &Tenant, suspended: bool, by: &str) -> Result<()> {
    if find(store, config, tenant).await?.terms.suspended && !suspended {
        return Err(ErrorKind::Conflict.error(format!("the settings of {tenant} say suspended = true; change them")));
    }
    let set = store.change_records(tenant, by, move |records| {
        change(records, |enrolled| enrolled.suspended = suspended)?;
        records.audit(if suspended { "tenant-suspended" } else { "tenant-resumed" }, "", String::new())
    });
    Ok(set.await?)
}

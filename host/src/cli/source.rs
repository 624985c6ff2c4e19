//! What the operating commands work on: the store, or a host's admin API for those who have only a key.
//! Either gives the JSON of that API.

use anyhow::ensure;
use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::admin_api::{AdminApi, segment};
use super::settings::{Settings, by, has_store, open_store, scope};
use crate::ids::{AgentId, Name, Tenant};
use crate::policy::Config;
use crate::store::{Purpose, Scope, Store};
use crate::tasks::inspection;
use crate::tenants::keys::{self, NewKey};
use crate::tenants::roster;
use crate::tenants::usage::Selection;

#[derive(clap::Args)]
#[command(after_help = "Works on the store, or with --url and an admin --key on a running host.")]
pub struct SourceArgs {
    #[command(flatten)]
    pub api: AdminApi,
    #[command(flatten)]
    pub settings: Settings,
}

pub enum Source {
    Store(Box<Store>, Box<Config>),
    Api(AdminApi),
}

impl SourceArgs {
    fn means_the_api(&self) -> bool {
        self.api.is_given() && !self.settings.has_store_flag()
    }
    pub async fn open(self) -> anyhow::Result<Source> {
        if self.means_the_api() {
            return Ok(Source::Api(self.api));
        }
        Ok(Source::Store(self.settings.open_existing().await?.into(), self.settings.load()?.into()))
    }

    /// For what may be set up before the host first starts.
    pub async fn open_or_create(self) -> anyhow::Result<Source> {
        let config = self.settings.load()?;
        if !self.means_the_api() && !has_store(&config) {
            open_store(&config, Purpose::Command).await?;
            eprintln!("Made a new store in {}.", config.data.display());
        }
        self.open().await
    }
}

fn query(fields: impl Serialize) -> String {
    serde_urlencoded::to_string(fields).expect("flat fields")
}

impl AdminApi {
    async fn get(&self, path: &str, tenant: Option<Tenant>, more: impl Serialize) -> anyhow::Result<Value> {
        self.ask(Method::GET, &format!("{path}?{}&{}", query([("tenant", tenant)]), query(more)), None).await
    }

    /// Of what belongs to this tenant, or else to the key's own.
    async fn within(&self, tenant: Option<Tenant>, method: Method, path: &str, body: String) -> anyhow::Result<Value> {
        let path = format!("tenants/{}{path}", self.tenant_or_own(tenant).await?);
        self.ask(method, &path, Some(("text/plain".into(), body.into()))).await
    }
}

/// A slip in a tenant's name must not read as a tenant that has nothing.
async fn checked(store: &Store, config: &Config, tenant: Option<Tenant>) -> anyhow::Result<Scope> {
    if let Some(tenant) = tenant.as_ref().filter(|tenant| !tenant.is_operator()) {
        roster::find(store, config, tenant).await?;
    }
    Ok(scope(tenant))
}

impl Source {
    pub async fn story(&self, id: &str) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, _) => Ok(json!(inspection::story(store, &Scope::Everything, id).await?)),
            Self::Api(api) => api.get(&format!("tasks/{}", segment(id)), None, ()).await,
        }
    }

    pub async fn replay_file(&self, id: &str) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Store(store, _) => {
                Ok(serde_json::to_vec(&inspection::replay_file(store, &Scope::Everything, id).await?)?)
            }
            Self::Api(api) => api.read(Method::GET, &format!("tasks/{}/replay", segment(id)), None).await,
        }
    }

    /// Through the API, an agent with no tenant is the key's own.
    pub async fn log_lines(&self, agent: Option<AgentId>, after: Option<i64>) -> anyhow::Result<Value> {
        let (tenant, name) = agent.map(|agent| (agent.tenant, agent.name)).unzip();
        match self {
            Self::Store(store, config) => {
                let (lines, next) =
                    inspection::log_lines(store, &checked(store, config, tenant).await?, name, after).await?;
                Ok(json!({ "lines": lines, "next": next }))
            }
            Self::Api(api) => {
                api.get("logs", tenant.filter(|tenant| !tenant.is_operator()), (("agent", name), ("after", after)))
                    .await
            }
        }
    }

    pub async fn usage(&self, tenant: Option<Tenant>, selection: Selection) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, config) => {
                Ok(json!(store.usage(selection.query(checked(store, config, tenant).await?)?).await?))
            }
            Self::Api(api) => api.get("usage", tenant, selection).await,
        }
    }

    pub async fn audit(&self, tenant: Option<Tenant>, limit: u32) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, config) => {
                Ok(json!(store.audit_log(&checked(store, config, tenant).await?, limit).await?))
            }
            Self::Api(api) => api.get("audit", tenant, [("limit", limit)]).await,
        }
    }

    pub async fn keys(&self, tenant: Option<Tenant>) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, config) => Ok(json!(keys::list(store, &checked(store, config, tenant).await?).await?)),
            Self::Api(api) => api.within(tenant, Method::GET, "/keys", String::new()).await,
        }
    }

    pub async fn create_key(&self, tenant: Option<Tenant>, new: NewKey) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, config) => {
                let is_new = checked(store, config, tenant.clone()).await.is_err();
                let made = keys::create(store, &tenant.unwrap_or_default(), new, &by()).await?;
                if is_new {
                    eprintln!("{} is a new tenant, with the default ceiling and quotas.", made.tenant);
                }
                Ok(json!(made))
            }
            Self::Api(api) => api.within(tenant, Method::POST, "/keys", json!(new).to_string()).await,
        }
    }

    pub async fn revoke_key(&self, tenant: Option<Tenant>, which: &str) -> anyhow::Result<()> {
        match self {
            Self::Store(store, _) => {
                Ok(keys::revoke(store, &tenant.unwrap_or_default(), which, &by()).await.map(drop)?)
            }
            Self::Api(api) => {
                api.within(tenant, Method::DELETE, &format!("/keys/{}", segment(which)), String::new()).await.map(drop)
            }
        }
    }

    pub async fn secrets(&self, tenant: Option<Tenant>) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, _) => Ok(json!(store.secret_names(&tenant.unwrap_or_default()).await?)),
            Self::Api(api) => api.within(tenant, Method::GET, "/secrets", String::new()).await,
        }
    }

    pub async fn set_secret(&self, tenant: Option<Tenant>, name: &Name, value: String) -> anyhow::Result<()> {
        match self {
            Self::Store(store, _) => {
                store.set_secret(&tenant.unwrap_or_default(), name, &value, &by()).await?.map_err(anyhow::Error::msg)
            }
            Self::Api(api) => api.within(tenant, Method::PUT, &format!("/secrets/{name}"), value).await.map(drop),
        }
    }

    pub async fn remove_secret(&self, tenant: Option<Tenant>, name: &Name) -> anyhow::Result<()> {
        match self {
            Self::Store(store, _) => {
                let removed = store.remove_secret(&tenant.unwrap_or_default(), name, &by()).await?;
                ensure!(removed, "there is no secret {name}; `agentyard secret list` names them");
                Ok(())
            }
            Self::Api(api) => {
                api.within(tenant, Method::DELETE, &format!("/secrets/{name}"), String::new()).await.map(drop)
            }
        }
    }

    pub async fn tenants(&self) -> anyhow::Result<Value> {
        match self {
            Self::Store(store, config) => {
                Ok(roster::show(store, config, &Scope::Everything).await?.into_values().collect())
            }
            Self::Api(api) => api.get("tenants", None, ()).await,
        }
    }

    pub async fn set_tenant(&self, tenant: Tenant, settings: String) -> anyhow::Result<()> {
        match self {
            Self::Store(store, config) => Ok(roster::set(store, config, &tenant, settings, &by()).await?),
            Self::Api(api) => api.within(Some(tenant), Method::PUT, "", settings).await.map(drop),
        }
    }

    pub async fn suspend(&self, tenant: Tenant, suspended: bool) -> anyhow::Result<()> {
        match self {
            Self::Store(store, config) => Ok(roster::suspend(store, config, &tenant, suspended, &by()).await?),
            Self::Api(api) => api
                .within(Some(tenant), Method::POST, if suspended { "/suspend" } else { "/resume" }, String::new())
                .await
                .map(drop),
        }
    }
}

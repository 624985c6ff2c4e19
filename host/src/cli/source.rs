//! Where `trace` and `logs` read from: the store, or a host's admin API for those who have only a key.

use http::Method;
use serde_json::Value;

use super::admin_api::AdminApi;
use super::settings::Settings;
use crate::ids::AgentId;
use crate::store::{Scope, Store};
use crate::tasks::inspection;

#[derive(clap::Args)]
#[command(after_help = "Reads the store, or with --url and an admin key asks a running host.")]
pub struct SourceArgs {
    #[command(flatten)]
    api: AdminApi,
    #[command(flatten)]
    settings: Settings,
}

pub enum Source {
    Store(Box<Store>),
    Api(AdminApi),
}

impl SourceArgs {
    pub async fn open(self) -> anyhow::Result<Source> {
        Ok(if self.api.has_url() {
            Source::Api(self.api)
        } else {
            Source::Store(self.settings.open_existing().await?.into())
        })
    }
}

impl Source {
    pub async fn story(&self, id: &str) -> anyhow::Result<Value> {
        match self {
            Self::Store(store) => Ok(serde_json::to_value(inspection::story(store, &Scope::Everything, id).await?)?),
            Self::Api(api) => api.ask(Method::GET, &format!("tasks/{}", super::admin_api::segment(id)), None).await,
        }
    }

    pub async fn replay_file(&self, id: &str) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Store(store) => {
                Ok(serde_json::to_vec(&inspection::replay_file(store, &Scope::Everything, id).await?)?)
            }
            Self::Api(api) => {
                api.read(Method::GET, &format!("tasks/{}/replay", super::admin_api::segment(id)), None).await
            }
        }
    }

    /// `{lines, next}`. Through the API, an agent with no tenant is the key's own.
    pub async fn log_lines(&self, agent: Option<&AgentId>, after: Option<i64>) -> anyhow::Result<Value> {
        let name = agent.map(|agent| agent.name.clone());
        match self {
            Self::Store(store) => {
                let (lines, next) = inspection::log_lines(
                    store,
                    &super::settings::scope(agent.map(|agent| agent.tenant.clone())),
                    name,
                    after,
                )
                .await?;
                Ok(serde_json::json!({ "lines": lines, "next": next }))
            }
            Self::Api(api) => {
                let tenant = agent.and_then(|agent| agent.tenant.0.as_ref());
                let given = [
                    tenant.map(|tenant| format!("tenant={tenant}")),
                    name.map(|name| format!("agent={name}")),
                    after.map(|after| format!("after={after}")),
                ];
                api.ask(Method::GET, &format!("logs?{}", Vec::from_iter(given.into_iter().flatten()).join("&")), None)
                    .await
            }
        }
    }
}

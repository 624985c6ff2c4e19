//! Tenants, and their keys, secrets and data.

use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Admin, answer, done};
use crate::a2a::{self, Error, ErrorKind, Result};
use crate::ids::{Name, Tenant};
use crate::server::request::Payload;
use crate::server::response::{self, Response};
use crate::server::rest;
use crate::store::{AuditRecord, Scope};
use crate::tenants::Ability::Admin as Administer;
use crate::tenants::{keys, roster};

fn secret_name(name: &str) -> Result<Name> {
    name.parse().map_err(|problem| Error::invalid("name", problem))
}

impl Admin<'_> {
    async fn tenants_in(&self, scope: &Scope) -> Result<Vec<Value>> {
        let mut shown = roster::show(&self.server.store, &self.server.config, scope).await?;
        shown
            .iter_mut()
            .for_each(|(tenant, shown)| shown["used"]["agents"] = self.server.catalog.names_in(tenant).len().into());
        Ok(shown.into_values().collect())
    }

    pub(super) async fn list_tenants(&self) -> Result<Response> {
        answer(self.tenants_in(&self.scope(Administer).await?).await?)
    }

    pub(super) async fn set_tenant(&self, name: &str, payload: Payload) -> Result<Response> {
        self.require_operator()?;
        let tenant: Tenant = name.parse().map_err(|problem| Error::invalid("tenant", problem))?;
        roster::set(&self.server.store, &self.server.config, &tenant, self.text(payload).await?, &self.by(&tenant))
            .await?;
        answer(self.tenants_in(&Scope::Of(tenant)).await?.pop())
    }

    pub(super) async fn suspend(&self, name: &str, suspended: bool) -> Result<Response> {
        self.require_operator()?;
        let tenant = self.tenant(name, Administer).await?;
        roster::suspend(&self.server.store, &self.server.config, &tenant, suspended, &self.by(&tenant)).await.map(done)
    }

    pub(super) async fn erase_tenant(&self, name: &str) -> Result<Response> {
        self.require_operator()?;
        let tenant = self.tenant(name, Administer).await?;
        if !roster::find(&self.server.store, &self.server.config, &tenant).await?.suspended {
            return Err(ErrorKind::Conflict
                .error(format!("suspend {tenant} first, so that nothing is added while it is erased")));
        }
        let tasks = self.server.service.erase(tenant, None, self.by(&Tenant::OPERATOR)).await?;
        answer(json!({ "tasks": tasks }))
    }

    pub(super) async fn erase_caller(&self, name: &str, caller: &str) -> Result<Response> {
        let tenant = self.tenant(name, Administer).await?;
        let by = self.by(&tenant);
        answer(json!({ "tasks": self.server.service.erase(tenant, Some(caller.into()), by).await? }))
    }

    pub(super) async fn export(&self, name: &str) -> Result<Response> {
        #[derive(Deserialize)]
        struct Query {
            caller: Option<String>,
        }
        let (tenant, Query { caller }) = (self.tenant(name, Administer).await?, rest::query(self.head)?);
        let what = if caller.is_some() { "one caller's data" } else { "all data" };
        self.server.store.audit(AuditRecord::new("exported", &self.by(&tenant), &tenant, what.into())).await?;
        let mut lines = self.server.service.export(tenant, caller);
        let frames = stream::poll_fn(move |cx| lines.poll_recv(cx)).map(|line| line.map(Frame::data));
        let body = crate::server::held::hold(StreamBody::new(frames).boxed_unsync(), &self.key.account.share)?;
        Ok(response::with_body("application/x-ndjson", body))
    }

    pub(super) async fn list_keys(&self, name: &str) -> Result<Response> {
        answer(keys::list(&self.server.store, &Scope::Of(self.tenant(name, Administer).await?)).await?)
    }

    pub(super) async fn create_key(&self, name: &str, payload: Payload) -> Result<Response> {
        let tenant = self.tenant(name, Administer).await?;
        self.key.account.check_storage(0)?;
        answer(
            keys::create(&self.server.store, &tenant, a2a::parse(&self.text(payload).await?)?, &self.by(&tenant))
                .await?,
        )
    }

    pub(super) async fn revoke_key(&self, name: &str, which: &str) -> Result<Response> {
        let tenant = self.tenant(name, Administer).await?;
        keys::revoke(&self.server.store, &tenant, which, &self.by(&tenant)).await.map(done)
    }

    pub(super) async fn list_secrets(&self, name: &str) -> Result<Response> {
        answer(self.server.store.secret_names(&self.tenant(name, Administer).await?).await?)
    }

    pub(super) async fn set_secret(&self, tenant: &str, name: &str, payload: Payload) -> Result<Response> {
        let (tenant, name) = (self.tenant(tenant, Administer).await?, secret_name(name)?);
        self.key.account.check_storage(0)?;
        let set = self.server.store.set_secret(&tenant, &name, &self.text(payload).await?, &self.by(&tenant)).await?;
        set.map(done).map_err(|problem| ErrorKind::InvalidParams.error(problem))
    }

    pub(super) async fn remove_secret(&self, tenant: &str, name: &str) -> Result<Response> {
        let (tenant, name) = (self.tenant(tenant, Administer).await?, secret_name(name)?);
        let removed = self.server.store.remove_secret(&tenant, &name, &self.by(&tenant)).await?;
        removed.then(|| done(())).ok_or_else(|| ErrorKind::NotFound.error(format!("there is no secret {name}")))
    }
}

//! The admin API, as `openapi.json` describes it. It always needs a key.

mod agents;
mod records;
mod tenants;

use std::sync::Arc;

use http::{HeaderValue, header};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::SemaphorePermit;

use super::request::Payload;
use super::response::{self, JSON, Response};
use super::{Head, Server, rest};
use crate::a2a::{Error, ErrorKind, Result};
use crate::ids::Tenant;
use crate::policy::Size;
use crate::store::Scope;
use crate::tenants::keys::{self, KeyKind};
use crate::tenants::{Ability, Credential, roster};

const MAX_SMALL_BODY: Size = Size::mib(1);

/// One request, by one key.
struct Admin<'a> {
    server: &'a Arc<Server>,
    head: &'a Head,
    key: Arc<Credential>,
}

fn answer(value: impl Serialize) -> Result<Response> {
    Ok(response::json(JSON, &value))
}

fn done<T>(_: T) -> Response {
    response::json(JSON, &json!({}))
}

impl Server {
    pub(super) async fn admin(self: &Arc<Self>, head: &Head, path: &str, payload: Payload) -> Result<Response> {
        let needed = || {
            ErrorKind::Unauthenticated
                .error("the admin API needs a key, such as `agentyard key create --name NAME --can admin` makes")
        };
        let (token, tenants) = (head.bearer().ok_or_else(needed)?, &self.catalog.tenants);
        let mut response = if (head.parts.method.as_str(), path) == ("POST", "sessions") {
            let code = tenants.authenticate_code(token).await?;
            answer(keys::sign_in(&self.store, code.tenant(), code.key.as_ref().ok_or_else(needed)?.id()).await?)
        } else {
            let key =
                tenants.authenticate(token, None).await?.filter(|given| given.key.is_some()).ok_or_else(needed)?;
            let segments: Vec<_> =
                path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect();
            Admin { server: self, head, key }
                .route(&segments.iter().map(|segment| &**segment).collect::<Vec<_>>(), payload)
                .await
        }?;
        if !head.parts.method.is_safe() {
            // What was changed holds on this host before the caller hears of it.
            tenants.refresh().await?;
        }
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        Ok(response)
    }
}

impl Admin<'_> {
    async fn route(&self, path: &[&str], payload: Payload) -> Result<Response> {
        let route = (self.head.parts.method.as_str(), path);
        let _turn = match route {
            // These can take minutes, and have a queue of their own.
            ("GET", ["tenants", _, "export"] | ["tasks", _, "replay"]) => None,
            ("GET", _) => Some(self.turn_to_read().await?),
            _ => None,
        };
        match route {
            ("GET", ["openapi.json"]) => Ok(response::bytes(JSON, include_str!("openapi.json"))),
            ("GET", ["me"]) => self.me(),
            ("DELETE", ["sessions"]) => self.sign_out().await,

            ("GET", ["tenants"]) => self.list_tenants().await,
            ("PUT", ["tenants", tenant]) => self.set_tenant(tenant, payload).await,
            ("DELETE", ["tenants", tenant]) => self.erase_tenant(tenant).await,
            ("POST", ["tenants", tenant, switch @ ("suspend" | "resume")]) => {
                self.suspend(tenant, *switch == "suspend").await
            }
            ("GET", ["tenants", tenant, "export"]) => self.export(tenant).await,
            ("DELETE", ["tenants", tenant, "callers", caller]) => self.erase_caller(tenant, caller).await,
            ("GET", ["tenants", tenant, "keys"]) => self.list_keys(tenant).await,
            ("POST", ["tenants", tenant, "keys"]) => self.create_key(tenant, payload).await,
            ("DELETE", ["tenants", tenant, "keys", which]) => self.revoke_key(tenant, which).await,
            ("GET", ["tenants", tenant, "secrets"]) => self.list_secrets(tenant).await,
            ("PUT", ["tenants", tenant, "secrets", name]) => self.set_secret(tenant, name, payload).await,
            ("DELETE", ["tenants", tenant, "secrets", name]) => self.remove_secret(tenant, name).await,

            ("GET", ["agents"]) => self.list_agents().await,
            ("PUT", ["tenants", tenant, "agents", name]) => self.deploy(tenant, name, payload).await,
            ("DELETE", ["tenants", tenant, "agents", name]) => self.undeploy(tenant, name).await,
            ("POST", ["tenants", tenant, "agents", name, "approve"]) => self.approve(tenant, name).await,
            ("POST", ["tenants", tenant, "agents", name, "reject"]) => self.reject(tenant, name).await,
            ("POST", ["tenants", tenant, "agents", name, "rollback"]) => self.roll_back(tenant, name).await,

            ("GET", ["usage"]) => self.usage().await,
            ("GET", ["audit"]) => self.audit().await,
            ("GET", ["tasks"]) => self.search().await,
            ("GET", ["tasks", id]) => self.story(id).await,
            ("GET", ["tasks", id, "replay"]) => self.replay_file(id).await,
            ("GET", ["logs"]) => self.logs().await,
            (method, path) => Err(ErrorKind::NotFound.error(format!(
                "there is no route {method} /admin/{}; /admin/openapi.json lists them",
                path.join("/")
            ))),
        }
    }

    async fn turn_to_read(&self) -> Result<SemaphorePermit<'_>> {
        let turn = self.key.account.admin_reads.acquire().await.expect("never closed");
        // The key may have been revoked meanwhile.
        self.server.prove(self.head, None).await.map(|_| turn)
    }

    fn me(&self) -> Result<Response> {
        let (name, can) = self.key.key.as_ref().map(|key| (&key.name, &key.can)).unzip();
        answer(
            json!({ "tenant": self.key.tenant(), "name": name, "can": can, "operator": self.key.is_operator(), "expires": self.key.expires }),
        )
    }

    async fn sign_out(&self) -> Result<Response> {
        if let Some(session) = self.key.key.as_ref().filter(|key| key.kind == KeyKind::Session) {
            keys::revoke(&self.server.store, self.key.tenant(), &session.id(), &self.by(self.key.tenant())).await?;
        }
        Ok(done(()))
    }

    /// Who is acting, for this tenant's audit log.
    fn by(&self, tenant: &Tenant) -> String {
        self.key.seen_by(tenant).caller.as_str().into()
    }

    fn require(&self, ability: Ability) -> Result<()> {
        let lacking = || ErrorKind::Forbidden.error(format!("this needs a key made with --can {ability}"));
        self.key.can(ability).then_some(()).ok_or_else(lacking)
    }

    fn require_operator(&self) -> Result<()> {
        self.key
            .is_operator()
            .then_some(())
            .ok_or_else(|| ErrorKind::Forbidden.error("this needs an admin key of the operator"))
    }

    /// Another's tenant looks exactly like one that does not exist.
    async fn tenant(&self, name: &str, ability: Ability) -> Result<Tenant> {
        self.require(ability)?;
        let tenant = name.parse().map_err(|problem| Error::invalid("tenant", problem))?;
        if !self.key.scope().includes(&tenant) {
            return Err(roster::missing(&tenant));
        }
        if tenant != *self.key.tenant() {
            roster::find(&self.server.store, &self.server.config, &tenant).await?;
            self.server.catalog.tenants.refresh().await?;
        }
        Ok(tenant)
    }

    /// All that the key may see, or the one tenant that the query names.
    async fn scope(&self, ability: Ability) -> Result<Scope> {
        #[derive(Deserialize)]
        struct Query {
            tenant: Option<String>,
        }
        match rest::query::<Query>(self.head)?.tenant.filter(|name| !name.is_empty()) {
            Some(name) => self.tenant(&name, ability).await.map(Scope::Of),
            None => self.require(ability).map(|()| self.key.scope()),
        }
    }

    async fn text(&self, payload: Payload) -> Result<String> {
        payload
            .read(&self.key.account.share, ("admin request", MAX_SMALL_BODY), 0, |body| {
                super::request::json_text(body).map(String::from)
            })
            .await
    }
}

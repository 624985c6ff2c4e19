//! Shipping agents without the folder.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Admin, MAX_SMALL_BODY, answer, done};
use crate::a2a::{Error, ErrorKind, Result};
use crate::catalog::Deployment;
use crate::ids::AgentId;
use crate::server::request::{Payload, json_text};
use crate::server::response::Response;
use crate::server::rest;
use crate::tenants::Ability;

/// Every host reads every kept version's.
const MAX_GRANT: u64 = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    approve: bool,
    version: Option<u32>,
}

fn deployed(id: &AgentId, version: impl Serialize) -> Result<Response> {
    answer(json!({ "agent": id, "version": version }))
}

async fn read_form(body: Bytes, boundary: String) -> Result<(Option<Bytes>, Option<Bytes>), multer::Error> {
    let limits = multer::Constraints::new().allowed_fields(vec!["component", "grant"]);
    let limits = limits.size_limit(multer::SizeLimit::new().for_field("grant", MAX_GRANT));
    let whole = futures_util::stream::iter([Ok::<_, std::convert::Infallible>(body)]);
    let (mut form, mut component, mut grant) =
        (multer::Multipart::with_constraints(whole, boundary, limits), None, None);
    while let Some(field) = form.next_field().await? {
        let slot = if field.name() == Some("grant") { &mut grant } else { &mut component };
        *slot = Some(field.bytes().await?);
    }
    Ok((component, grant))
}

impl Admin<'_> {
    async fn agent(&self, tenant: &str, name: &str) -> Result<AgentId> {
        let tenant = self.tenant(tenant, Ability::Deploy).await?;
        let id = AgentId { tenant, name: name.parse().map_err(|problem| Error::invalid("agent", problem))? };
        if self.key.covers(&id) {
            Ok(id)
        } else {
            Err(ErrorKind::Forbidden.error("this key is limited to other agents"))
        }
    }

    fn version(&self) -> Result<u32> {
        rest::query::<Query>(self.head)?
            .version
            .ok_or_else(|| Error::invalid("version", "is required, so that what was read is what is decided"))
    }

    pub(super) async fn list_agents(&self) -> Result<Response> {
        let scope = self.scope(Ability::Deploy).await?;
        answer(self.server.catalog.report(|id| scope.includes(&id.tenant) && self.key.covers(id)).await?)
    }

    pub(super) async fn deploy(&self, tenant: &str, name: &str, payload: Payload) -> Result<Response> {
        let (id, Query { approve, .. }) = (self.agent(tenant, name).await?, rest::query(self.head)?);
        if approve {
            self.require_operator()?;
        }
        self.server.service.readiness()?;
        let invalid = |problem: &dyn std::fmt::Display| {
            ErrorKind::InvalidParams
                .error(format!("send multipart/form-data with a `component` and perhaps a `grant`: {problem}"))
        };
        let boundary = multer::parse_boundary(self.head.header(http::header::CONTENT_TYPE))
            .map_err(|problem| invalid(&problem))?;
        let (share, limit) = (&self.key.account.share, self.server.config.limits.component);
        let body = payload
            .read(share, ("component", limit), 2 * MAX_SMALL_BODY.0, |body| Ok(Bytes::copy_from_slice(body)))
            .await?;
        let _memory = share.reserve(2 * body.len()).ok_or_else(|| Error::overloaded("memory"))?;
        let (component, grant) = read_form(body, boundary).await.map_err(|problem| invalid(&problem))?;
        let wasm: std::sync::Arc<[u8]> = component.ok_or_else(|| invalid(&"there is no component"))?[..].into();
        if wasm.len() > limit.0 {
            return Err(ErrorKind::TooLarge.error(format!("the component is too large (limit: component = {limit})")));
        }
        let grant = grant.map(|text| json_text(&text).map(String::from)).transpose()?;
        deployed(
            &id,
            self.server
                .catalog
                .deploy(&id, Deployment { wasm, grant, approved: approve }, &self.by(&id.tenant))
                .await?,
        )
    }

    pub(super) async fn undeploy(&self, tenant: &str, name: &str) -> Result<Response> {
        let id = self.agent(tenant, name).await?;
        self.server.catalog.undeploy(&id, &self.by(&id.tenant)).await.map(done)
    }

    pub(super) async fn approve(&self, tenant: &str, name: &str) -> Result<Response> {
        self.require_operator()?;
        let id = self.agent(tenant, name).await?;
        deployed(&id, self.server.catalog.approve(&id, self.version()?, &self.by(&id.tenant)).await?)
    }

    pub(super) async fn reject(&self, tenant: &str, name: &str) -> Result<Response> {
        let id = self.agent(tenant, name).await?;
        self.server.catalog.reject(&id, self.version()?, &self.by(&id.tenant)).await.map(done)
    }

    pub(super) async fn roll_back(&self, tenant: &str, name: &str) -> Result<Response> {
        let (id, Query { version, .. }) = (self.agent(tenant, name).await?, rest::query(self.head)?);
        deployed(&id, self.server.catalog.roll_back(&id, version, &self.by(&id.tenant)).await?)
    }
}

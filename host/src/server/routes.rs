//! Which handler a request goes to.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{Method, Request, header};
use hyper::body::Incoming;

use super::request::Payload;
use super::response::{self, JSON, Response};
use super::sign_in::METADATA_PATH;
use super::{Head, Server, grpc};
use crate::a2a::{ErrorKind, Result};
use crate::ids::{AgentId, Tenant};
use crate::tasks::Proof;
use crate::telemetry::METRICS;
use crate::tenants::Ability;

pub const JWKS_PATH: &str = "/.well-known/jwks.json";

enum Route<'a> {
    Health,
    Readiness,
    Keys,
    Directory,
    Metrics,
    /// With the tenant, if the path names one.
    Mcp(Option<Tenant>),
    ResourceMetadata(Tenant),
    /// These three have the rest of the path.
    Admin(&'a str),
    Console(&'a str),
    Agent(Result<AgentId>, &'a str),
}

impl Server {
    pub(super) async fn respond(self: &Arc<Self>, request: Request<Incoming>, local: SocketAddr) -> Response {
        let (parts, body) = request.into_parts();
        let head = Head { parts, local };
        let (label, response) = self.dispatch(&head, Payload::new(&head, body)).await;
        METRICS.request(label, response.status());
        response
    }

    /// With its label in the metrics.
    async fn dispatch(self: &Arc<Self>, head: &Head, payload: Payload) -> (&'static str, Response) {
        let path = head.parts.uri.path();
        if let Some(method) = path.strip_prefix(grpc::SERVICE) {
            return ("grpc", Box::pin(self.grpc(head, method, payload)).await);
        }
        // A proxy may or may not take the public URL's prefix off.
        let prefix = self.config.public_url.as_ref().map_or("", |public| public.0.path().trim_end_matches('/'));
        let route =
            path.strip_prefix(prefix).and_then(|path| self.route(head, path)).or_else(|| self.route(head, path));
        let reads = matches!(head.parts.method, Method::GET | Method::HEAD);
        let ok = |()| response::bytes("text/plain", "ok\n");
        let (label, result) = match route {
            Some(Route::Agent(id, "")) if head.parts.method == Method::POST => {
                return ("jsonrpc", self.json_rpc(head, id, payload).await);
            }
            Some(Route::Agent(id, rest)) if reads && (rest.is_empty() || crate::a2a::card::PATHS.contains(&rest)) => {
                ("card", self.serve_card(head, id).await)
            }
            Some(Route::Agent(id, rest)) => return ("rest", Box::pin(self.rest(head, id, rest, payload)).await),
            Some(Route::Mcp(tenant)) => ("mcp", Box::pin(self.mcp(head, tenant, payload)).await),
            Some(Route::ResourceMetadata(tenant)) if reads => {
                ("mcp", Box::pin(self.resource_metadata(head, &tenant)).await)
            }
            Some(Route::Admin(rest)) => ("admin", Box::pin(self.admin(head, rest, payload)).await),
            Some(Route::Console(rest)) if reads => ("console", super::console::serve(head, rest)),
            Some(Route::Health) if reads => ("health", Ok(ok(()))),
            Some(Route::Readiness) if reads => ("health", self.service.readiness().map(ok)),
            Some(Route::Metrics) if reads => ("metrics", Box::pin(self.metrics(head)).await),
            Some(Route::Keys) if reads => ("card", Ok(self.serve_keys())),
            Some(Route::Directory) if reads => ("card", Box::pin(self.directory(head)).await),
            _ => {
                let problem =
                    format!("nothing is served at {} {path}; GET /agents lists the agents", head.parts.method);
                ("unknown", Err(ErrorKind::MethodNotFound.error(problem)))
            }
        };
        let mut response = result.unwrap_or_else(|error| response::error(JSON, &error));
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, header::HeaderValue::from_static("nosniff"));
        (label, response)
    }

    async fn metrics(&self, head: &Head) -> Result<Response> {
        let needed = "/metrics needs a key from `agentyard key create --name prometheus --can metrics`";
        match self.prove(head, Some(&Tenant::OPERATOR)).await? {
            Proof::Local => {}
            Proof::Credential(given) if given.tenant().is_operator() && given.can(Ability::Metrics) => {}
            Proof::Credential(_) => return Err(ErrorKind::Forbidden.error(needed)),
            Proof::None => return Err(ErrorKind::Unauthenticated.error(needed)),
        }
        Ok(response::bytes(
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
            METRICS.render(self.service.gauges()),
        ))
    }

    fn route<'a>(&self, head: &Head, path: &'a str) -> Option<Route<'a>> {
        let path = path.strip_suffix('/').unwrap_or(path);
        Some(match (path, self.agent_by_host(head)) {
            ("/healthz", _) => Route::Health,
            ("/readyz", _) => Route::Readiness,
            (JWKS_PATH, _) => Route::Keys,
            (rest, Some(agent)) => Route::Agent(Ok(agent.clone()), rest),
            ("/agents", None) => Route::Directory,
            ("/metrics", None) => Route::Metrics,
            (_, None) if let Some(tenant) = mcp_endpoint(path) => Route::Mcp(tenant),
            (_, None) if let Some(endpoint) = path.strip_prefix(METADATA_PATH) => {
                Route::ResourceMetadata(mcp_endpoint(endpoint)?.unwrap_or_default())
            }
            (_, None) if let Some(rest) = below(path, "/admin") => Route::Admin(rest),
            (_, None) if let Some(rest) = below(path, "/console") => Route::Console(rest),
            (card, None) if crate::a2a::card::PATHS.contains(&card) => Route::Agent(self.default_agent(), card),
            (path, None) => {
                let (tenant, path) = path.strip_prefix("/tenants/").map_or(("", path), first_segment);
                let (name, rest) = first_segment(path.strip_prefix("/agents/")?);
                let id = tenant.parse().and_then(|tenant: Tenant| Ok(AgentId { tenant, name: name.parse()? }));
                Route::Agent(
                    id.map_err(|error| ErrorKind::AgentNotFound.error(format!("there is no such agent: {error}"))),
                    rest,
                )
            }
        })
    }
}

fn mcp_endpoint(path: &str) -> Option<Option<Tenant>> {
    match path.strip_suffix("/mcp")? {
        "" => Some(None),
        tenant => tenant.strip_prefix("/tenants/")?.parse().ok().map(Some),
    }
}

fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') })
}

fn first_segment(path: &str) -> (&str, &str) {
    path.split_at(path.find('/').unwrap_or(path.len()))
}

//! Which handler a request goes to.

use std::net::SocketAddr;

use http::{Method, Request, header};
use hyper::body::Incoming;

use super::request::Payload;
use super::response::{self, JSON, Response};
use super::{Head, Server, grpc};
use crate::a2a::{ErrorKind, Result};
use crate::ids::{AgentId, Tenant};

const CARD_PATHS: [&str; 2] = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
pub const JWKS_PATH: &str = "/.well-known/jwks.json";

enum Route<'a> {
    Health,
    Readiness,
    Keys,
    Directory,
    /// With the rest of the path.
    Agent(Result<AgentId>, &'a str),
}

impl Server {
    pub(super) async fn respond(&self, request: Request<Incoming>, local: SocketAddr) -> Response {
        let (parts, body) = request.into_parts();
        let head = Head { parts, local };
        let payload = Payload::new(&head, body);
        let path = head.parts.uri.path();
        if let Some(method) = path.strip_prefix(grpc::SERVICE) {
            return Box::pin(self.grpc(&head, method, payload)).await;
        }

        // A proxy may or may not take the public URL's prefix off.
        let prefix = self.config.public_url.as_ref().map_or("", |public| public.0.path().trim_end_matches('/'));
        let route =
            path.strip_prefix(prefix).and_then(|path| self.route(&head, path)).or_else(|| self.route(&head, path));
        let reads = matches!(head.parts.method, Method::GET | Method::HEAD);
        let ok = |()| response::bytes("text/plain", "ok\n");
        let result = match route {
            Some(Route::Agent(id, "")) if head.parts.method == Method::POST => {
                return self.json_rpc(&head, id, payload).await;
            }
            Some(Route::Agent(id, rest)) if reads && (rest.is_empty() || CARD_PATHS.contains(&rest)) => {
                self.serve_card(&head, id).await
            }
            Some(Route::Agent(id, rest)) => return Box::pin(self.rest(&head, id, rest, payload)).await,
            Some(Route::Health) if reads => Ok(ok(())),
            Some(Route::Readiness) if reads => self.service.readiness().map(ok),
            Some(Route::Keys) if reads => Ok(self.serve_keys()),
            Some(Route::Directory) if reads => self.directory(&head),
            _ => Err(ErrorKind::MethodNotFound
                .error(format!("nothing is served at {} {path}; GET /agents lists the agents", head.parts.method))),
        };
        let mut response = result.unwrap_or_else(|error| response::error(JSON, &error));
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, header::HeaderValue::from_static("nosniff"));
        response
    }

    fn route<'a>(&self, head: &Head, path: &'a str) -> Option<Route<'a>> {
        let path = path.strip_suffix('/').unwrap_or(path);
        Some(match (path, self.agent_by_host(head)) {
            ("/healthz", _) => Route::Health,
            ("/readyz", _) => Route::Readiness,
            (JWKS_PATH, _) => Route::Keys,
            (rest, Some(agent)) => Route::Agent(Ok(agent.clone()), rest),
            ("/agents", None) => Route::Directory,
            (card, None) if CARD_PATHS.contains(&card) => Route::Agent(self.default_agent(), card),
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

fn first_segment(path: &str) -> (&str, &str) {
    path.split_at(path.find('/').unwrap_or(path.len()))
}

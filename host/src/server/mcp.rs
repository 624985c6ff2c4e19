//! `/mcp`: the agents that the caller may use, as tools, and their cards as resources. It keeps no session.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::request::Payload;
use super::response::Response;
use super::{Head, Server};
use crate::a2a::{
    self, Base64, Content, ErrorKind, Json, Message, Operation, Output, Part, Result, SendRequest, State, Task,
};
use crate::catalog::Agent;
use crate::ids::{AgentId, Tenant};
use crate::tasks::{Call, Proof, Reply};
use crate::telemetry::Trace;

const PAGE: usize = 500;
const LOADING_PATIENCE: Duration = Duration::from_secs(30);
const SCHEME: &str = "agent://";

impl Server {
    /// With a `tenant`, this is that tenant's own endpoint.
    pub(super) async fn mcp(
        self: &Arc<Self>,
        head: &Head,
        tenant: Option<Tenant>,
        payload: Payload,
    ) -> Result<Response> {
        if !self.allows_origin(head) {
            return Err(ErrorKind::Forbidden.error("this Origin is not the host's own, nor listed under [cors]"));
        }
        let proof = match self.prove_to_mcp(head, tenant.as_ref()).await {
            Ok(proof) => proof,
            Err(error) => return Ok(self.challenge(head, &tenant.unwrap_or_default(), &error)),
        };
        let payer = self.payer(&proof);
        let weigh = |body: &[u8]| {
            let size = a2a::size_as_value(super::request::json_text(body)?);
            let size =
                size.map_err(|problem| ErrorKind::TooLarge.error(format!("the request is too large: {problem}")))?;
            Ok((Bytes::copy_from_slice(body), payer.reserve(size).ok_or_else(|| a2a::Error::overloaded("memory"))?))
        };
        let (body, _memory) = self.read(payload, &payer, 0, weigh).await?;
        // The Host and the Origin were judged above.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts().disable_allowed_origins();
        let config = config
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(self.config.limits.request.0);
        let home = tenant.or_else(|| Some(proof.credential()?.tenant().clone())).unwrap_or_default();
        let offer = Offer { server: self.clone(), head: Arc::new(head.clone()), body: body.clone(), proof, home };
        let service =
            StreamableHttpService::new(move || Ok(offer.clone()), Arc::new(NeverSessionManager::default()), config);
        let response = service.handle(http::Request::from_parts(head.parts.clone(), Full::new(body))).await;
        let (head, body) = response.map(|body| body.map_err(|never| match never {}).boxed_unsync()).into_parts();
        Ok(Response::from_parts(head, super::held::hold(body, &payer)?))
    }

    async fn prove_to_mcp(&self, head: &Head, tenant: Option<&Tenant>) -> Result<Proof> {
        let proof = match self.prove(head, tenant).await? {
            // That counts only at the operator's agents.
            Proof::Local if tenant.is_some_and(|tenant| !tenant.is_operator()) => Proof::None,
            proof => proof,
        };
        // A client signs in only when it is refused, so an endpoint with an issuer takes no stranger.
        let is_open = || {
            self.catalog.tenants.issuer(tenant.unwrap_or(&Tenant::OPERATOR)).is_none()
                && self.catalog.agents().iter().any(|agent| agent.grant.public)
        };
        if matches!(proof, Proof::None) && !is_open() {
            return Err(ErrorKind::Unauthenticated
                .error("MCP needs Authorization: Bearer KEY; `agentyard key create` makes one"));
        }
        Ok(proof)
    }
}

#[derive(Clone)]
struct Offer {
    server: Arc<Server>,
    head: Arc<Head>,
    body: Bytes,
    proof: Proof,
    /// Whose agents go by their bare names.
    home: Tenant,
}

/// A `tools/call` as it was written, since `rmcp`'s copy has large numbers rounded.
#[derive(Deserialize)]
struct WrittenCall {
    params: WrittenParams,
}

#[derive(Deserialize)]
struct WrittenParams {
    arguments: Option<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Arguments {
    message: Option<String>,
    data: Option<Json>,
    task_id: Option<String>,
    context_id: Option<String>,
}

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("it follows MCP's schema")
}

impl Offer {
    /// `NAME` at home, and `TENANT.NAME` in another.
    fn name_of(&self, id: &AgentId) -> String {
        if id.tenant == self.home { id.name.to_string() } else { format!("{}.{}", id.tenant, id.name) }
    }

    async fn named(&self, name: &str) -> Result<Arc<Agent>, ErrorData> {
        let (tenant, own) =
            name.split_once('.').map_or((Ok(self.home.clone()), name), |(tenant, own)| (tenant.parse(), own));
        let unknown = || ErrorData::invalid_params(format!("there is no agent {name:.200} that you may use"), None);
        let id = AgentId { tenant: tenant.map_err(|_| unknown())?, name: own.parse().map_err(|_| unknown())? };
        self.server
            .catalog
            .agent(&id)
            .await
            .ok()
            .filter(|agent| self.proof.identity_at(agent).is_ok())
            .ok_or_else(unknown)
    }

    /// With the cursor of the next page.
    async fn page<T: DeserializeOwned>(
        &self,
        request: Option<PaginatedRequestParams>,
        show: impl Fn(&Agent) -> Value,
    ) -> Result<(Vec<T>, Option<String>), ErrorData> {
        let after = request.and_then(|request| request.cursor).map(|cursor| cursor.parse::<AgentId>()).transpose();
        let after =
            after.map_err(|_| ErrorData::invalid_params("the cursor is not one that this host gave out", None))?;
        // A client keeps its list, and one that reconnects after a restart asks before the agents have loaded.
        let _ = tokio::time::timeout(LOADING_PATIENCE, self.server.catalog.until_loaded(&self.home)).await;
        let is_shown = |agent: &Arc<Agent>| Some(&agent.id) > after.as_ref() && self.proof.identity_at(agent).is_ok();
        let mut found = self.server.catalog.agents().into_iter().filter(is_shown);
        let page: Vec<_> = found.by_ref().take(PAGE).collect();
        let next = found.next().and(page.last()).map(|last| last.id.to_string());
        Ok((page.iter().map(|agent| typed(show(agent))).collect(), next))
    }

    fn tool(&self, agent: &Agent) -> Value {
        let about = &agent.component.description;
        let skills: String = about
            .skills
            .iter()
            .filter(|skill| skill.description != about.description)
            .map(|skill| format!("\n- {}: {}", skill.name, skill.description))
            .collect();
        let text = |description: &str| json!({ "type": "string", "description": description });
        let properties = json!({
            "message": text("What to ask or tell the agent."),
            "data": { "type": "object", "description": "Structured input, if the agent takes any." },
            "taskId": text("Only to answer a question: the taskId of the result that asked it."),
            "contextId": text("To continue a conversation: the contextId of an earlier result."),
        });
        let schema = json!({ "type": "object", "properties": properties, "additionalProperties": false });
        json!({ "name": self.name_of(&agent.id), "description": format!("{}{skills}", about.description), "inputSchema": schema })
    }

    async fn send(&self, agent: Arc<Agent>) -> Result<Task> {
        let call = Call::authorize(
            agent,
            &self.proof,
            &self.head.extensions(),
            Trace::from_headers(&self.head.parts.headers),
        )?;
        let WrittenCall { params } =
            crate::heavy::run(self.body.len(), || a2a::parse(super::request::json_text(&self.body)?))?;
        let Arguments { message, data, task_id, context_id } = params.arguments.unwrap_or_default();
        let parts: Vec<_> =
            message.map(Part::text).into_iter().chain(data.map(|data| Arc::new(Content::Data(data).into()))).collect();
        if parts.is_empty() {
            return Err(ErrorKind::InvalidParams.error("give `message`, `data` or both"));
        }
        let message = Message {
            task_id: task_id.unwrap_or_default(),
            context_id: context_id.unwrap_or_default(),
            ..Message::from_user(parts)
        };
        let mut task = Task::default();
        if let Reply::Output(Output::Sent(response)) = self
            .server
            .service
            .execute(&call, Operation::Send(SendRequest { message, ..SendRequest::default() }))
            .await?
        {
            task.follow(response);
        }
        Ok(task)
    }
}

fn result(task: &Task) -> CallToolResult {
    let (mut content, mut data) = (Vec::<Value>::new(), Vec::new());
    let said = task.status.message.iter().map(|message| &message.parts);
    for parts in task.artifacts().map(|artifact| &artifact.parts).chain(said) {
        // Chunks of text join up again.
        for run in parts.chunk_by(|a, b| matches!((&a.content, &b.content), (Content::Text(_), Content::Text(_)))) {
            let Part { content: first, media_type, filename, .. } = &*run[0];
            content.push(match first {
                Content::Raw(bytes) if media_type.starts_with("image/") => json!({ "type": "image", "mimeType": media_type, "data": Base64(bytes.clone()) }),
                Content::Raw(bytes) => {
                    let name = percent_encoding::utf8_percent_encode(filename, percent_encoding::NON_ALPHANUMERIC);
                    json!({ "type": "resource", "resource": { "uri": format!("artifact:///{name}"), "mimeType": media_type, "blob": Base64(bytes.clone()) } })
                }
                _ => json!({ "type": "text", "text": String::from_iter(run.iter().map(|part| String::from_utf8_lossy(part.content_bytes()))) }),
            });
            if let Content::Data(json) = first {
                data.push(serde_json::from_str::<Value>(&a2a::quote_wide_integers(json.as_str())).expect("still JSON"));
            }
        }
    }
    let state = task.status.state;
    if state.is_paused() {
        content.push(
            json!({ "type": "text", "text": format!("To answer, call this tool again with taskId {}.", task.id) }),
        );
    }
    let content = content.into_iter().map(typed).collect();
    let mut result = if state == State::Completed || state.is_paused() {
        CallToolResult::success(content)
    } else {
        CallToolResult::error(content)
    };
    result.structured_content =
        Some(json!({ "state": state.word(), "taskId": task.id, "contextId": task.context_id, "data": data }));
    result
}

impl ServerHandler for Offer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_resources().build();
        ServerConfig::new(capabilities).with_server_info(Implementation::new("agentyard", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (tools, next_cursor) = self.page(request, |agent| self.tool(agent)).await?;
        Ok(ListToolsResult { next_cursor, ..ListToolsResult::with_all_items(tools) })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        drop(request.arguments);
        let agent = self.named(&request.name).await?;
        // A refusal is a result, so that a model can read it and mend its call.
        let refused =
            |error: a2a::Error| CallToolResult::error(vec![typed(json!({ "type": "text", "text": error.message }))]);
        let sent = self.send(agent).await;
        Ok(CallToolResponse::Complete(
            sent.map_or_else(refused, |task| crate::heavy::run(task.size(), || result(&task))),
        ))
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let (cards, next_cursor) = self.page(request, |agent| {
            let name = self.name_of(&agent.id);
            json!({ "uri": format!("{SCHEME}{name}"), "name": name, "description": "Its A2A Agent Card.", "mimeType": "application/json" })
        }).await?;
        Ok(ListResourcesResult { next_cursor, ..ListResourcesResult::with_all_items(cards) })
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let name = request.uri.strip_prefix(SCHEME).unwrap_or_default().trim_end_matches('/');
        let agent = self.named(name).await.map_err(|unknown| ErrorData::resource_not_found(unknown.message, None))?;
        let card = self.server.card(&self.head, &agent, false).json.to_string();
        let contents = typed(json!({ "uri": request.uri, "mimeType": "application/json", "text": card }));
        Ok(ReadResourceResponse::Complete(ReadResourceResult::new(vec![contents])))
    }
}

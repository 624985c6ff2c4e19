//! An MCP client over streamable HTTP. `rmcp` speaks the protocol, and a [`Transport`] carries it.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientJsonRpcMessage, JsonObject, ProtocolVersion, Tool,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::common::client_side_sse::NeverRetry;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use sse_stream::{Sse, SseStream};

use super::{Error, Transport, events};
use crate::a2a::quote_wide_integers;

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub struct McpClient {
    service: RunningService<RoleClient, ()>,
    tools: tokio::sync::OnceCell<Vec<Tool>>,
}

impl McpClient {
    /// Speaks the current revision, or else one of those that begin with a handshake.
    pub async fn connect(transport: Arc<dyn Transport>, url: &str) -> Result<Self, Error> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url).reinit_on_expired_session(false);
        config.retry_config = Arc::new(NeverRetry::default());
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let carrier = StreamableHttpClientTransport::with_client(Carrier(transport), config);
        match serve_client_with_lifecycle((), carrier, lifecycle).await {
            Ok(service) => Ok(Self { service, tools: Default::default() }),
            Err(ClientInitializeError::TransportError { error, .. }) => Err(own_error(error)),
            Err(other) => Err(Error::Protocol(format!("the MCP handshake failed: {:.300}", other.to_string()))),
        }
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(self.tools.get_or_try_init(|| self.service.list_all_tools()).await?.clone())
    }

    /// In the current revision a tool's schema can ask for arguments in headers too, which `rmcp` learns from the list.
    pub async fn prepare_to_call(&self) -> Result<(), Error> {
        match self.service.peer_info().is_some_and(|server| server.protocol_version == ProtocolVersion::LATEST) {
            true => self.tools().await.map(drop),
            false => Ok(()),
        }
    }

    pub async fn call(&self, name: String, arguments: JsonObject) -> Result<CallToolResult, Error> {
        match self.service.call_tool_once(CallToolRequestParams::new(name).with_arguments(arguments)).await? {
            CallToolResponse::Complete(result) => Ok(result),
            _ => Err(Error::Protocol("the tool asked for input, which this client cannot give".into())),
        }
    }
}

fn own_error(error: DynamicTransportError) -> Error {
    match error.error.downcast::<StreamableHttpError<Error>>().map(|error| *error) {
        Ok(StreamableHttpError::Client(own)) => own,
        Ok(other) => Error::Protocol(other.to_string()),
        Err(other) => Error::Protocol(other.to_string()),
    }
}

impl From<ServiceError> for Error {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => own_error(error),
            ServiceError::McpError(said) => Self::Refused {
                status: http::StatusCode::OK,
                code: said.code.0.into(),
                message: format!("{:.1000}", said.message),
            },
            other => Self::Protocol(format!("{:.300}", other.to_string())),
        }
    }
}

#[derive(Clone)]
struct Carrier(Arc<dyn Transport>);

type Carried<T> = Result<T, StreamableHttpError<Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

fn headers(session: Option<&str>, own: Headers) -> HeaderMap {
    let mut headers = HeaderMap::from_iter(own);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.extend(session.and_then(|id| Some((SESSION, HeaderValue::try_from(id).ok()?))));
    headers
}

impl Carrier {
    async fn post(&self, url: &str, message: Value, headers: HeaderMap) -> Result<StreamableHttpPostResponse, Error> {
        let response = self.0.send(Method::POST, url, headers, message.to_string().into()).await?;
        let status = response.status();
        let session = response.headers().get(SESSION).and_then(|id| id.to_str().ok()).map(String::from);
        // `rmcp` would round them. A tool's schema is left alone, as a bound there must stay a number.
        let is_result = message["method"] == "tools/call" && status.is_success();
        let exact = move |text: String| {
            if is_result { crate::heavy::run(text.len(), || quote_wide_integers(&text)) } else { text }
        };
        if status.is_success() && events::is_stream(&response) {
            let checked = move |event: Result<Sse, _>| {
                let event = event?;
                let size = events::check_size(event.data.as_deref().unwrap_or_default());
                size.map_err(|problem| sse_stream::Error::Body(problem.into()))?;
                Ok(Sse { data: event.data.map(exact), ..event })
            };
            return Ok(StreamableHttpPostResponse::Sse(
                SseStream::new(response.into_body()).map(checked).boxed(),
                session,
            ));
        }
        let mut text = exact(events::text(response.into_body()).await?);
        if status.is_success() && (message.get("id").is_none() || message.get("method").is_none()) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        // A server from before discovery turns it away by HTTP status, often under another id.
        if message["method"] == "server/discover" && matches!(status.as_u16(), 400 | 404 | 405 | 406 | 422) {
            let said = serde_json::from_str::<Value>(&text)
                .ok()
                .map(|answer| answer["error"].clone())
                .filter(|error| error["code"].is_i64());
            let error = said.unwrap_or(json!({ "code": -32601, "message": "no discovery" }));
            text = json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }).to_string();
        } else if !status.is_success() {
            return Err(Error::of_answer(status, &text));
        }
        let answer =
            serde_json::from_str(&text).map_err(|fault| Error::Protocol(format!("the answer is not MCP: {fault}")))?;
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }
}

impl StreamableHttpClient for Carrier {
    type Error = Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        own: Headers,
    ) -> Carried<StreamableHttpPostResponse> {
        let headers = headers(session.as_deref(), own);
        self.post(&url, serde_json::to_value(message)?, headers).await.map_err(StreamableHttpError::Client)
    }

    async fn delete_session(&self, url: Arc<str>, session: Arc<str>, _: Option<String>, own: Headers) -> Carried<()> {
        let sent = self.0.send(Method::DELETE, &url, headers(Some(&session), own), Vec::new()).await;
        sent.map(drop).map_err(|failure| StreamableHttpError::Client(failure.into()))
    }

    /// A turn has no use for what a server says unasked.
    async fn get_stream(
        &self,
        _: Arc<str>,
        _: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        _: Headers,
    ) -> Carried<BoxStream<'static, Result<Sse, sse_stream::Error>>> {
        Err(StreamableHttpError::ServerDoesNotSupportSse)
    }
}

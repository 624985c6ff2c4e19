//! Calls an A2A agent through its card: JSON-RPC in 1.0 or 0.3, or HTTP+JSON in 1.0.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use http::{HeaderMap, HeaderValue, Method as Verb, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Error, Transport, events};
use crate::a2a::{self, ListRequest, Method, SendRequest, StreamResponse, Task, TaskPage, TaskRequest, Version, v03};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

const POLL: Duration = Duration::from_millis(500);

type Result<T> = std::result::Result<T, Error>;
type Results = BoxStream<'static, Result<String>>;

pub struct A2aClient {
    transport: Arc<dyn Transport>,
    pub card: Arc<Value>,
    interface: Interface,
}

struct Interface {
    url: String,
    tenant: String,
    version: Version,
    rest: bool,
}

impl Interface {
    /// The first that this client speaks, with 1.0 before 0.3.
    fn choose(card: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let listed = |key: &str| card[key].as_array().into_iter().flatten();
        let current = listed("supportedInterfaces")
            .map(|one| [&one["url"], &one["protocolBinding"], &one["protocolVersion"], &one["tenant"]]);
        let old =
            listed("additionalInterfaces").map(|one| [&one["url"], &one["transport"], &Value::Null, &Value::Null]);
        let main = [&card["url"], &card["preferredTransport"], &Value::Null, &Value::Null];
        let usable = current.chain([main]).chain(old).filter_map(|[url, binding, version, tenant]| {
            let version = Version::parse(&text(version)).ok()?;
            let rest = match (text(binding).to_uppercase().as_str(), version) {
                ("JSONRPC" | "", _) => false,
                ("HTTP+JSON", Version::V1) => true,
                _ => return None,
            };
            Some(Self { url: url.as_str()?.into(), tenant: text(tenant), version, rest })
        });
        usable.min_by_key(|interface| interface.version != Version::V1)
    }
}

impl A2aClient {
    pub fn new(transport: Arc<dyn Transport>, card: Arc<Value>) -> Result<Self> {
        let unusable = || Error::Protocol("the card offers none of: JSON-RPC 1.0 or 0.3, HTTP+JSON 1.0".into());
        Ok(Self { transport, interface: Interface::choose(&card).ok_or_else(unusable)?, card })
    }

    /// `url` is the agent's base, or its card.
    pub async fn discover(transport: Arc<dyn Transport>, url: &str) -> Result<Self> {
        let base = url.trim_end_matches('/');
        let below = a2a::card::PATHS.iter().filter(|_| !base.ends_with(".json")).map(|path| format!("{base}{path}"));
        let mut first_problem = None;
        for candidate in below.chain([url.to_owned()]) {
            let response = transport.send(Verb::GET, &candidate, headers(Version::V1), Vec::new()).await?;
            let (status, text) = (response.status(), events::text(response.into_body()).await?);
            match serde_json::from_str::<Value>(&text) {
                Ok(card) if status.is_success() && card["name"].is_string() => {
                    return Self::new(transport, card.into());
                }
                _ => first_problem = first_problem.or(Some(Error::of_answer(status, &text))),
            }
        }
        Err(Error::Protocol(format!("there is no Agent Card at {url}: {}", first_problem.expect("one was tried"))))
    }

    /// Sends a message and follows its turn to the end, by stream if the agent can. If the answer ends or is cut
    /// while the task goes on, asks for the task until it settles.
    pub async fn send(self: &Arc<Self>, request: &SendRequest) -> Result<BoxStream<'static, Result<StreamResponse>>> {
        let start = (self.open(request).await?.fuse(), None, self.clone());
        let followed = stream::try_unfold(Some(start), async |state| {
            let Some((mut responses, task, this)) = state else { return Ok(None) };
            let response = match (responses.next().await, &task) {
                (Some(Ok(response)), _) => response,
                (None | Some(Err(_)), Some(id)) => {
                    tokio::time::sleep(POLL).await;
                    let lost = |error| Error::Protocol(format!("lost track of task {id}: {error}"));
                    StreamResponse::Task(this.get(String::as_str(id)).await.map_err(lost)?)
                }
                (Some(Err(error)), None) => return Err(error),
                (None, None) => return Err(Error::Protocol("the answer is empty".into())),
            };
            // A stream that answers a question may open with the task as it was, still asking.
            let is_opening = task.is_none() && this.streams();
            let (task, ended) = match &response {
                StreamResponse::Task(Task { id, status, .. }) => {
                    (Some(id.clone()), if is_opening { status.state.is_terminal() } else { status.state.is_settled() })
                }
                StreamResponse::StatusUpdate { task_id, status, .. } => {
                    (Some(task_id.clone()), status.state.is_settled())
                }
                StreamResponse::ArtifactUpdate { task_id, .. } => (Some(task_id.clone()), false),
                StreamResponse::Message(_) => (None, true),
            };
            Ok(Some((response, (!ended).then_some((responses, task, this)))))
        });
        Ok(followed.boxed())
    }

    fn streams(&self) -> bool {
        self.card["capabilities"]["streaming"] == true
    }

    async fn open(&self, request: &SendRequest) -> Result<BoxStream<'static, Result<StreamResponse>>> {
        let streams = self.streams();
        let (method, path) =
            if streams { (Method::Stream, "/message:stream") } else { (Method::Send, "/message:send") };
        Ok(match self.interface.version {
            Version::V1 => {
                self.call(method, Verb::POST, path, request).await?.map(|json| Ok(a2a::parse(&json?)?)).boxed()
            }
            Version::V03 => {
                let results = self.call(method, Verb::POST, path, &v03::SendParams::from(request)).await?;
                results.map(|json| Ok(v03::Event::parse(&json?)?)).boxed()
            }
        })
    }

    pub async fn get(&self, id: &str) -> Result<Task> {
        self.task(Method::Get, Verb::GET, id, "").await
    }

    pub async fn cancel(&self, id: &str) -> Result<Task> {
        self.task(Method::Cancel, Verb::POST, id, ":cancel").await
    }

    pub async fn list(&self, request: &ListRequest) -> Result<TaskPage> {
        let query = serde_urlencoded::to_string(request).expect("flat fields");
        Ok(a2a::parse(&only(self.call(Method::List, Verb::GET, &format!("/tasks?{query}"), request).await?).await?)?)
    }

    /// Not an A2A operation: agentyard serves it beside the HTTP+JSON routes.
    pub async fn delete(&self, id: &str) -> Result<()> {
        let url = format!("{}/tasks/{}", self.interface.url.trim_end_matches('/'), utf8_percent_encode(id, SEGMENT));
        only(self.exchange(Verb::DELETE, &url, Vec::new(), true).await?).await.map(drop)
    }

    async fn task(&self, method: Method, verb: Verb, id: &str, action: &str) -> Result<Task> {
        let path = format!("/tasks/{}{action}", utf8_percent_encode(id, SEGMENT));
        let json = only(self.call(method, verb, &path, &TaskRequest::new(id)).await?).await?;
        Ok(if self.interface.version == Version::V1 {
            a2a::parse(&json)?
        } else {
            a2a::parse::<v03::Task>(&json)?.upgrade()?
        })
    }

    /// `verb` and `path` are for HTTP+JSON.
    async fn call(&self, method: Method, verb: Verb, path: &str, params: &(impl Serialize + Sync)) -> Result<Results> {
        #[derive(Serialize)]
        struct Routed<'a, T> {
            #[serde(skip_serializing_if = "str::is_empty")]
            tenant: &'a str,
            #[serde(flatten)]
            params: T,
        }
        #[derive(Serialize)]
        struct Envelope<T> {
            jsonrpc: &'static str,
            id: u8,
            method: &'static str,
            params: T,
        }

        let Interface { url, tenant, version, rest } = &self.interface;
        if *rest {
            let body = if verb == Verb::POST { serde_json::to_vec(params).expect("plain data") } else { Vec::new() };
            let tenant = if tenant.is_empty() { String::new() } else { format!("/{tenant}") };
            return self.exchange(verb, &format!("{}{tenant}{path}", url.trim_end_matches('/')), body, true).await;
        }
        let method = method
            .name(*version)
            .ok_or_else(|| Error::Protocol("the agent speaks A2A 0.3, which cannot list tasks".into()))?;
        let body = serde_json::to_vec(&Envelope { jsonrpc: "2.0", id: 1, method, params: Routed { tenant, params } });
        self.exchange(Verb::POST, url, body.expect("plain data"), false).await
    }

    /// With `bare`, results are not wrapped in JSON-RPC responses.
    async fn exchange(&self, verb: Verb, url: &str, body: Vec<u8>, bare: bool) -> Result<Results> {
        #[derive(Deserialize)]
        struct Answer<'a> {
            #[serde(borrow)]
            result: Option<&'a RawValue>,
            error: Option<&'a RawValue>,
        }

        let response = self.transport.send(verb, url, headers(self.interface.version), body).await?;
        let status = response.status();
        let unwrap = move |text: Result<String>| {
            let text = text?;
            match serde_json::from_str(&text) {
                Ok(Answer { error: None, .. }) if status.is_success() && bare => Ok(text),
                Ok(Answer { error: None, result: Some(result) }) if status.is_success() => Ok(result.get().to_owned()),
                _ => Err(Error::of_answer(status, &text)),
            }
        };
        Ok(events::texts(response).map(unwrap).boxed())
    }
}

fn headers(version: Version) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("a2a-version", HeaderValue::from_static(version.as_str()));
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers
}

async fn only(mut results: Results) -> Result<String> {
    results.next().await.unwrap_or_else(|| Err(Error::Protocol("the answer is empty".into())))
}

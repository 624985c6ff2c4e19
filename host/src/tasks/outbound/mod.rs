//! A turn's calls: each is checked against the grant, made, and noted in the timeline.

mod local_peer;
mod models;
mod peers;
mod remote_peer;
mod tools;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt};
use http::{HeaderMap, HeaderName, Method, Response};
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::sync::OnceCell;

pub use remote_peer::Cards;

use super::recorder::Recorder;
use crate::a2a::Base64;
use crate::clients::{self, McpClient, Transport};
use crate::egress::{Body, Budget, Door, Failure, Holder, Refusal, Sponsor, Way, full_body};
use crate::policy::{HttpRule, Target};
use crate::sandbox::journal::{Cause, Fault, News};
use crate::sandbox::{Feed, Order, Outside, Request};
use crate::telemetry::{METRICS, Note, NoteKind, Span, SpanKind, Trace};

const DEADLINE: HeaderName = HeaderName::from_static("x-agentyard-deadline");

type Outcome<T> = Result<T, Fault>;
type Answers = BoxStream<'static, Outcome<News>>;

pub struct Outbound {
    turn: Arc<Recorder>,
    door: Arc<Door>,
    /// One for each of the grant's tool servers.
    sessions: Vec<OnceCell<McpClient>>,
}

fn only(answer: impl Future<Output = Outcome<News>> + Send + 'static) -> Answers {
    stream::once(answer).boxed()
}

impl Outbound {
    pub fn new(turn: Arc<Recorder>) -> Self {
        let (grant, outlet) = (turn.agent.grant.clone(), turn.agent.outlet.clone());
        let sessions = grant.tools.iter().map(|_| OnceCell::new()).collect();
        Self { door: Arc::new(Door::new(grant, outlet, turn.clone())), turn, sessions }
    }

    fn http(&self, method: Method, url: &str, mut headers: HeaderMap, body: Body, trace: &Trace) -> Answers {
        trace.pass_on(&mut headers);
        let answers = self.door.send(Way::Http, method, url, headers, body).map_ok(|response| {
            let (head, body) = response.into_parts();
            let headers = head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), Base64(Bytes::copy_from_slice(value.as_bytes()))));
            let pieces = stream::try_unfold(body, async |mut body| {
                while let Some(frame) = body.frame().await {
                    if let Some(piece) = frame?.into_data().ok().filter(|piece| !piece.is_empty()).map(Base64) {
                        return Ok(Some((
                            if body.is_end_stream() { News::LastPiece(piece) } else { News::Piece(piece) },
                            body,
                        )));
                    }
                }
                Ok(None)
            });
            stream::iter([Ok(News::Head { status: head.status.as_u16(), headers: headers.collect() })]).chain(pieces)
        });
        answers.err_into().try_flatten_stream().boxed()
    }

    /// How the host speaks to a peer, a tool server or a model.
    fn line(&self, rule: &Arc<HttpRule>, holder: Holder, trace: &Trace) -> Arc<dyn Transport> {
        let mut headers = HeaderMap::new();
        trace.pass_on(&mut headers);
        let deadline = crate::a2a::Timestamp::now().plus(self.turn.deadline.saturating_duration_since(Instant::now()));
        headers.extend(deadline.to_string().try_into().map(|value| (DEADLINE, value)));
        Arc::new(Line { door: self.door.clone(), way: Way::Service(rule.clone(), holder), headers })
    }

    /// Counts as a request, so that a guest cannot fill the audit log.
    async fn refuse(&self, action: &'static str, what: String, reason: &str, remedy: String) -> Fault {
        if self.turn.spend(Budget::Requests, 1).is_ok() {
            self.turn.refuse(action, &what, &Refusal { reason: reason.into(), remedy }).await;
        }
        Cause::NotGranted.fault(format!("{what}: {reason}"))
    }

    /// Its name in the timeline, and the rule that allows it.
    fn describe(&self, request: &Request) -> (String, Option<String>) {
        let grant = &self.turn.agent.grant;
        match request {
            Request::Http { method, url, .. } => {
                let target = Target::parse(url).ok();
                let rule = target.as_ref().and_then(|target| grant.http_rule(method, target));
                let url = target.as_ref().map_or("(a malformed URL)", Target::without_query);
                (format!("{:.20} {url:.500}", method.as_str()), rule.map(|rule| format!("[[http]] {}", rule.url)))
            }
            Request::FindPeers { .. } => ("find peers".into(), Some("[[peers]]".into())),
            Request::SendToPeer { options, .. } => {
                (format!("send to {:.100}", peers::addressee(options)), Some("[[peers]]".into()))
            }
            Request::CancelAtPeer { peer, .. } => (format!("cancel at {peer:.100}"), Some("[[peers]]".into())),
            Request::Chat(_) => ("chat".into(), Some(format!("[llm] {}", grant.llm.models.join(", ")))),
            Request::ListTools => ("list tools".into(), Some("[[tools]]".into())),
            Request::InvokeTool { name, .. } => {
                let server = grant.tools.iter().find(|server| server.allow.contains(name));
                (format!("call {name:.128}"), server.map(|server| format!("[[tools]] {}", server.rule.url)))
            }
        }
    }
}

impl Outside for Outbound {
    fn call(self: Arc<Self>, Order { number, again, request }: Order) -> Feed {
        let (kind, (text, rule)) = (request.kind(), self.describe(&request));
        self.turn.begin_call(number, Note { rule, ..Note::now(kind, &text) });
        let span = Span::start(Some(&self.turn.span.trace), SpanKind::Client);
        let trace = span.trace.clone();
        let mut watch = Watch {
            turn: self.turn.clone(),
            number,
            kind,
            text,
            span,
            started: Instant::now(),
            outcome: None,
            cause: None,
        };

        // The door counts these only when it sends them, which may be after a handshake.
        let held = match &request {
            Request::SendToPeer { parts, options } => {
                Ok(options.len() + parts.iter().map(|part| part.content_bytes().len()).sum::<usize>())
            }
            Request::Chat(text) | Request::InvokeTool { arguments: text, .. } => {
                crate::heavy::run(text.len(), || crate::a2a::size_as_value(text))
            }
            _ => Ok(0),
        };
        let memory = held.map_err(|problem| Cause::Invalid.fault(problem)).and_then(|held| {
            let busy = || Cause::Busy.fault("the host has no memory to spare for this call");
            self.turn.agent.share.reserve(held).ok_or_else(busy)
        });
        let answers = match request {
            _ if let Err(fault) = &memory => stream::iter([Err(fault.clone())]).boxed(),
            Request::Http { method, url, headers, body } => self.http(method, &url, headers, body, &trace),
            Request::FindPeers { skill } => only(self.find_peers(skill, trace)),
            Request::SendToPeer { parts, options } => self.send_to_peer(parts, &options, (number, again), trace),
            Request::CancelAtPeer { peer, task_id } => only(self.cancel_at_peer(peer, task_id, trace)),
            Request::Chat(request) => self.chat(request, trace).try_flatten_stream().boxed(),
            Request::ListTools => only(self.list_tools()),
            Request::InvokeTool { name, arguments } => only(self.invoke_tool(name, arguments)),
        };
        let watched = answers.map(move |answer| {
            let _held = &memory;
            watch.see(answer.unwrap_or_else(News::Failed))
        });
        watched.boxed()
    }
}

/// Reports a call when it ends, or is given up.
struct Watch {
    turn: Arc<Recorder>,
    number: u32,
    kind: NoteKind,
    text: String,
    span: Span,
    started: Instant,
    outcome: Option<String>,
    cause: Option<Cause>,
}

impl Watch {
    fn see(&mut self, news: News) -> News {
        match &news {
            News::Head { status, .. } => self.outcome = Some(status.to_string()),
            News::Update(update) => self.outcome = Some(format!("{} is {}", update.peer, update.state)),
            News::LastPiece(_) => drop(self.outcome.get_or_insert_with(|| "done".into())),
            News::Failed(fault) => {
                (self.cause, self.outcome) =
                    (Some(fault.cause), Some(format!("{} ({})", fault.cause.code(), fault.message)))
            }
            News::Piece(_) | News::End => {}
        }
        news
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let outcome = self.outcome.as_deref().unwrap_or("given up");
        self.turn.end_call(self.number, (self.cause != Some(Cause::NotGranted)).then_some(outcome));
        METRICS.call(self.kind.as_str(), self.cause.is_none(), self.started.elapsed());
        self.span.end(self.cause.is_some(), || {
            let mut attributes = vec![("agentyard.call", self.text.clone())];
            attributes.extend(self.cause.map(|cause| ("error.type", cause.code().into())));
            (self.kind.as_str().into(), attributes)
        });
    }
}

struct Line {
    door: Arc<Door>,
    way: Way,
    headers: HeaderMap,
}

#[async_trait]
impl Transport for Line {
    async fn send(
        &self,
        method: Method,
        url: &str,
        mut headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Response<Body>, Failure> {
        headers.extend(self.headers.clone());
        self.door.send(self.way.clone(), method, url, headers, full_body(body)).await
    }
}

/// For the request that does the work.
fn fault(error: clients::Error) -> Fault {
    if error.did_nothing() { not_started(error) } else { Cause::OutcomeUnknown.fault(error) }
}

/// For what comes before that request, such as fetching a card or a handshake.
fn not_started(error: clients::Error) -> Fault {
    match error {
        clients::Error::Transport(own @ (Failure::Refused(_) | Failure::Busy)) => own.into(),
        other => Cause::NotStarted.fault(other),
    }
}

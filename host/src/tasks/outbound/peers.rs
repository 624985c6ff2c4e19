//! `peers`: choosing a peer and following its task, wherever it runs.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answers, Outbound, Outcome, only};
use crate::a2a::{self, Artifact, Json, Message, Parts, Role, SendRequest, StreamResponse, Task};
use crate::ids::Digest;
use crate::policy::{Peer, PeerPlace};
use crate::sandbox::journal::{Cause, Fault, News, PeerUpdate};
use crate::telemetry::Trace;

pub type Responses = BoxStream<'static, Outcome<StreamResponse>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Options {
    peer: Option<String>,
    skill: Option<String>,
    task_id: Option<String>,
    context_id: Option<String>,
    key: Option<String>,
    stream: Option<bool>,
    timeout_ms: Option<u32>,
    metadata: Option<Json>,
}

/// For the timeline.
pub fn addressee(options: &str) -> String {
    let options: Options = a2a::parse(options).unwrap_or_default();
    options.peer.unwrap_or_else(|| format!("a peer with the skill {}", options.skill.unwrap_or_default()))
}

fn update(peer: &str, task: &Task, artifacts: Vec<Arc<Artifact>>, last: bool) -> News {
    News::Update(Arc::new(PeerUpdate {
        peer: peer.into(),
        task_id: task.id.clone(),
        context_id: task.context_id.clone(),
        state: if task.status.state.is_settled() { task.status.state.word() } else { "working" }.into(),
        message: task.status.message.as_ref().map(|message| message.parts.clone()).unwrap_or_default(),
        artifacts,
        last,
    }))
}

fn last_update(peer: &str, task: &Task) -> News {
    update(peer, task, task.artifacts().cloned().collect(), true)
}

fn follow(peer: String, responses: Responses, shows_progress: bool) -> Answers {
    let updates = stream::try_unfold(Some((peer, responses, Task::default())), move |state| async move {
        let Some((peer, mut responses, mut task)) = state else { return Ok(None) };
        while let Some(response) = responses.try_next().await? {
            let chunk = if let StreamResponse::ArtifactUpdate { artifact, .. } = &response {
                Some(artifact.clone())
            } else {
                None
            };
            task.follow(response);
            if shows_progress && (chunk.is_some() || !task.status.state.is_settled()) {
                // A note is passed on once, and not again with each chunk after it.
                let shown = update(&peer, &task, chunk.into_iter().collect(), false);
                task.status.message.take_if(|_| task.status.state.is_active());
                return Ok(Some((shown, Some((peer, responses, task)))));
            }
        }
        match task.status.state.is_settled() {
            true => Ok(Some((last_update(&peer, &task), None))),
            false => Err(Cause::OutcomeUnknown.fault(format!("the answer of {peer} ended before its turn did"))),
        }
    });
    updates.boxed()
}

impl Outbound {
    async fn named_peer(&self, name: &str) -> Outcome<&Peer> {
        if let Some(peer) =
            self.turn.agent.grant.peers.iter().find(|peer| name.eq_ignore_ascii_case(peer.name.as_str()))
        {
            return Ok(peer);
        }
        let name = format!("{name:.128}");
        let remedy = format!("[[peers]]\nagent = {}\n", toml::Value::from(&*name));
        Err(self.refuse("peer-refused", format!("the peer {name}"), "no [[peers]] table names it", remedy).await)
    }

    /// Those that can be reached, with their descriptions and skills.
    /// Also whether all could be.
    async fn peers_with(&self, skill: Option<&str>, trace: &Trace) -> (Vec<(&Peer, Value)>, bool) {
        let peers = &self.turn.agent.grant.peers;
        let cards = join_all(peers.iter().map(|peer| self.about(peer, trace))).await;
        let has_skill = |about: &Value| {
            let skills = about["skills"].as_array().into_iter().flatten();
            let mut words =
                skills.flat_map(|skill| skill["tags"].as_array().into_iter().flatten().chain([&skill["id"]]));
            skill.is_none_or(|wanted| {
                words.any(|word| word.as_str().is_some_and(|word| word.eq_ignore_ascii_case(wanted)))
            })
        };
        let all_answered = cards.iter().all(Option::is_some);
        (
            peers.iter().zip(cards).filter_map(|(peer, about)| Some((peer, about.filter(has_skill)?))).collect(),
            all_answered,
        )
    }

    async fn about(&self, peer: &Peer, trace: &Trace) -> Option<Value> {
        Some(match &peer.place {
            PeerPlace::Local(local) => {
                let agent = self.turn.service.catalog.agent(&local.id(&self.turn.agent.id.tenant)).await.ok()?;
                let about = &agent.component.description;
                self.is_welcome_at(&agent)
                    .then(|| json!({ "name": peer.name, "description": about.description, "skills": about.skills }))?
            }
            PeerPlace::Remote(remote) => {
                let card = self.client(&peer.name, remote, trace).await.ok()?.card.clone();
                let skills = card["skills"].as_array().map_or(&[][..], Vec::as_slice);
                json!({ "name": peer.name, "description": card["description"].as_str().unwrap_or_default(), "skills": skills })
            }
        })
    }

    pub(super) async fn find_peers(self: Arc<Self>, skill: Option<String>, trace: Trace) -> Outcome<News> {
        Ok(News::only(
            &self.peers_with(skill.as_deref(), &trace).await.0.into_iter().map(|(_, about)| about).collect::<Vec<_>>(),
        ))
    }

    pub(super) fn send_to_peer(
        self: Arc<Self>,
        parts: Parts,
        options: &str,
        call: (u32, bool),
        trace: Trace,
    ) -> Answers {
        let options: Options = match a2a::parse(options) {
            Ok(options) => options,
            Err(problem) => return only(async move { Err(Cause::Invalid.fault(format!("options: {problem}"))) }),
        };
        let patience = options.timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        let answers = self.start_at_peer(parts, options, call, trace).try_flatten_stream();
        let Some(patience) = patience else { return answers.boxed() };
        // Whoever reads stops at the last update, and so sees this only if that has not come.
        let late =
            Cause::OutcomeUnknown.fault(format!("the peer had not finished after {patience:?}; its task goes on"));
        answers.take_until(tokio::time::sleep(patience)).chain(stream::iter([Err(late)])).boxed()
    }

    async fn start_at_peer(
        self: Arc<Self>,
        parts: Parts,
        options: Options,
        (number, again): (u32, bool),
        trace: Trace,
    ) -> Outcome<Answers> {
        let Options { peer, skill, task_id, context_id, key, stream, metadata, .. } = options;
        let own = key.map_or_else(|| format!("call {} {number}", self.turn.attempt.turn), |key| format!("key {key}"));
        // The same in every attempt, and it tells the peer nothing about this task.
        let message_id = Digest::of(format!("{} {own}", self.turn.live.id).as_bytes()).short();
        let (task_id, context_id) = (task_id.unwrap_or_default(), context_id.unwrap_or_default());
        let message =
            Message { message_id, task_id, context_id, role: Role::User, parts, metadata, ..Message::default() };
        let request = SendRequest { message, ..SendRequest::default() };
        request.validate().map_err(|problem| Cause::Invalid.fault(problem))?;

        let candidates = match (&peer, &skill) {
            (Some(name), None) => vec![self.named_peer(name).await?],
            (None, Some(skill)) => {
                let (found, all_answered) = self.peers_with(Some(skill), &trace).await;
                // An earlier attempt may have gone on to any of them, or to one that cannot be reached now.
                if again && (found.len() != 1 || !all_answered) {
                    return Err(Fault::cut_off());
                }
                found.into_iter().map(|(peer, _)| peer).collect()
            }
            _ => return Err(Cause::Invalid.fault("the options need either `peer` or `skill`")),
        };

        let mut refusal = Cause::NotStarted
            .fault(format!("no granted peer that can be reached has the skill {:.100}", skill.unwrap_or_default()));
        for peer in candidates {
            let started = match &peer.place {
                PeerPlace::Local(local) => self.send_locally(local, request.clone(), again, &trace).await,
                PeerPlace::Remote(_) if again => Err(Fault::cut_off()),
                PeerPlace::Remote(remote) => self.send_remotely(&peer.name, remote, &request, &trace).await,
            };
            match started {
                Ok(responses) => return Ok(follow(peer.name.to_string(), responses, stream == Some(true) && !again)),
                Err(_) if again => return Err(Fault::cut_off()),
                Err(fault) => refusal = Fault { message: format!("{}: {}", peer.name, fault.message), ..fault },
            }
            if refusal.cause == Cause::OutcomeUnknown {
                break;
            }
        }
        Err(refusal)
    }

    pub(super) async fn cancel_at_peer(self: Arc<Self>, name: String, task_id: String, trace: Trace) -> Outcome<News> {
        let peer = self.named_peer(&name).await?;
        let task = match &peer.place {
            PeerPlace::Local(local) => self.cancel_locally(local, task_id, &trace).await?,
            PeerPlace::Remote(remote) => self.cancel_remotely(&peer.name, remote, &task_id, &trace).await?,
        };
        Ok(last_update(peer.name.as_str(), &task))
    }
}

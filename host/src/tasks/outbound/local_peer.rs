//! A peer on this host. It is called through the same service, quotas and records as over the network.

use std::sync::Arc;

use futures_util::StreamExt;

use super::peers::Responses;
use super::{Outbound, Outcome};
use crate::a2a::{ErrorKind, SendRequest, State, Task, TaskRequest};
use crate::catalog::Agent;
use crate::egress::{Budget, Sponsor};
use crate::ids::Identity;
use crate::policy::LocalPeer;
use crate::sandbox::MAX_DEPTH;
use crate::sandbox::journal::{Cause, Fault};
use crate::tasks::Call;
use crate::telemetry::Trace;

fn not_started(error: crate::a2a::Error) -> Fault {
    Cause::NotStarted.fault(error)
}

fn unknown(error: crate::a2a::Error) -> Fault {
    Cause::OutcomeUnknown.fault(error)
}

impl Outbound {
    /// Across tenants the callee must consent too.
    pub(super) fn is_welcome_at(&self, callee: &Agent) -> bool {
        let (own, home) = (&self.turn.agent.id, &callee.id.tenant);
        own.tenant == *home
            || callee.grant.public
            || callee.grant.callers.iter().any(|pattern| pattern.matches(home, own))
    }

    async fn call_to(&self, peer: &LocalPeer, trace: &Trace) -> Outcome<Call> {
        let (own, caller) = (&self.turn.agent.id, &self.turn.briefing.caller);
        let id = peer.id(&own.tenant);
        let mut identity = if id.tenant == own.tenant { Identity::clone(caller) } else { caller.abroad(&own.tenant) };
        identity.via.push(own.clone());
        identity.scopes.retain(|scope| peer.scopes.as_ref().is_none_or(|kept| kept.contains(scope)));
        let chain = || identity.via.iter().chain([&id]).map(ToString::to_string).collect::<Vec<_>>().join(" > ");
        if identity.via.contains(&id) {
            return Err(Cause::Cycle.fault(format!("the call would close a cycle: {}", chain())));
        }
        if identity.via.len() > MAX_DEPTH {
            return Err(
                Cause::NotStarted.fault(format!("the call tree is too deep (limit: depth = {MAX_DEPTH}): {}", chain()))
            );
        }
        let agent = self.turn.service.catalog.agent(&id).await.map_err(not_started)?;
        if !self.is_welcome_at(&agent) {
            let remedy = format!("callers = [\"{}/{}\"]  # in the grant of {id}\n", own.tenant, own.name);
            return Err(self
                .refuse(
                    "peer-refused",
                    format!("the agent {id}"),
                    "its grant does not list this agent in `callers`",
                    remedy,
                )
                .await);
        }
        agent.account.require_active().map_err(not_started)?;
        let call = Call::admitted(agent, Arc::new(identity), Some(trace.clone())).map_err(not_started)?;
        Ok(Call { parent: Some((self.turn.live.id, self.turn.tree.clone())), ..call })
    }

    pub(super) async fn send_locally(
        &self,
        peer: &LocalPeer,
        request: SendRequest,
        again: bool,
        trace: &Trace,
    ) -> Outcome<Responses> {
        let (place, call) = (self.door.count_local(request.size())?, self.call_to(peer, trace).await?);
        let (is_deduplicated, messages) = (call.agent.grant.deduplicate, &self.turn.tree.messages);
        if again && !is_deduplicated {
            return Err(Fault::cut_off());
        }
        if !messages.spend(1) {
            return Err(
                Cause::NotStarted.fault(format!("the call tree is too wide (limit: messages = {})", messages.limit))
            );
        }
        self.turn.before_sending(false).await?;
        let view = Box::pin(self.turn.service.send(&call, request)).await.map_err(not_started)?.map_err(unknown)?;
        let turn = self.turn.clone();
        let responses = view.until(State::is_settled).map(move |update| {
            let (_held, response) = (&place, update.map_err(unknown)?.response);
            turn.spend(Budget::Traffic, response.size() as u64)?;
            Ok(response)
        });
        Ok(responses.boxed())
    }

    pub(super) async fn cancel_locally(&self, peer: &LocalPeer, task_id: String, trace: &Trace) -> Outcome<Task> {
        let (_place, call) = (self.door.count_local(task_id.len())?, self.call_to(peer, trace).await?);
        self.turn.before_sending(false).await?;
        let (service, request) = (&self.turn.service, TaskRequest::new(task_id));
        let task = match service.cancel(&call, &request).await {
            Err(error) if error.kind == ErrorKind::TaskNotCancelable => service.get(&call, &request).await,
            canceled => canceled,
        };
        let task = task
            .map_err(|error| if error.kind == ErrorKind::TaskNotFound { not_started(error) } else { unknown(error) })?;
        self.turn.spend(Budget::Traffic, task.size() as u64)?;
        Ok(task)
    }
}

//! A peer elsewhere, reached through its card.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use super::peers::Responses;
use super::{Outbound, Outcome, fault, not_started};
use crate::a2a::{ErrorKind, SendRequest, Task};
use crate::clients::{self, A2aClient, is_signed_by};
use crate::egress::Holder;
use crate::ids::{AgentId, Name};
use crate::policy::{Grant, RemotePeer};
use crate::sandbox::journal::Cause;
use crate::telemetry::Trace;

const CARD_FRESH_FOR: Duration = Duration::from_mins(1);
const MAX_CARD: usize = 256 << 10;
const MAX_CARDS: usize = 256;
/// After a try that certainly did nothing.
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// Cards that were fetched and checked, each under one grant.
#[derive(Default)]
pub struct Cards(Mutex<HashMap<(AgentId, Name), Fetched>>);

struct Fetched {
    card: Arc<Value>,
    grant: Weak<Grant>,
    at: Instant,
}

impl Outbound {
    pub(super) async fn client(&self, name: &Name, peer: &RemotePeer, trace: &Trace) -> Outcome<Arc<A2aClient>> {
        let (agent, cards, line) =
            (&self.turn.agent, &self.turn.service.cards.0, self.line(&peer.rule, Holder::Tenant, trace));
        let (key, grant) = ((agent.id.clone(), name.clone()), Arc::downgrade(&agent.grant));
        let is_fresh = |known: &&Fetched| known.grant.ptr_eq(&grant) && known.at.elapsed() < CARD_FRESH_FOR;
        let known = cards.lock().get(&key).filter(is_fresh).map(|known| known.card.clone());
        if let Some(card) = known {
            return A2aClient::new(line, card).map(Arc::new).map_err(not_started);
        }
        let client = A2aClient::discover(line, &peer.url).await.map_err(not_started)?;
        if client.card.to_string().len() > MAX_CARD {
            return Err(Cause::NotStarted.fault(format!("its card is larger than {} KiB", MAX_CARD >> 10)));
        }
        if peer.key.as_ref().is_some_and(|key| !is_signed_by(&client.card, key)) {
            return Err(Cause::NotStarted.fault("its card is not signed by the key that the grant pins"));
        }
        let mut cards = cards.lock();
        if cards.len() >= MAX_CARDS {
            cards.clear();
        }
        cards.insert(key, Fetched { card: client.card.clone(), grant, at: Instant::now() });
        Ok(client.into())
    }

    pub(super) async fn send_remotely(
        &self,
        name: &Name,
        peer: &RemotePeer,
        request: &SendRequest,
        trace: &Trace,
    ) -> Outcome<Responses> {
        let (client, mut waits) = (self.client(name, peer, trace).await?, RETRY_AFTER.into_iter());
        loop {
            // A refusal comes as the first item.
            let opened = async {
                let mut responses = client.send(request).await?;
                Ok((responses.try_next().await?, responses))
            };
            match (opened.await, waits.next()) {
                (Ok((first, rest)), _) => {
                    return Ok(stream::iter(first.map(Ok))
                        .chain(rest.map_err(|error| Cause::OutcomeUnknown.fault(error)))
                        .boxed());
                }
                (Err(error), Some(wait)) if clients::Error::is_worth_retrying(&error) => tokio::time::sleep(wait).await,
                (Err(error), _) => return Err(fault(error)),
            }
        }
    }

    pub(super) async fn cancel_remotely(
        &self,
        name: &Name,
        peer: &RemotePeer,
        task_id: &str,
        trace: &Trace,
    ) -> Outcome<Task> {
        let client = self.client(name, peer, trace).await?;
        match client.cancel(task_id).await {
            Err(clients::Error::Refused { code, .. })
                if code == i64::from(ErrorKind::TaskNotCancelable.codes().json_rpc) =>
            {
                client.get(task_id).await
            }
            canceled => canceled,
        }
        .map_err(fault)
    }
}

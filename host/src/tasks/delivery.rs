//! Delivers push notifications: at least once, in order for each config, and never in the task's way.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::sleep;

use super::Service;
use crate::a2a::{Event, Version, v03};
use crate::egress::{Egress, Outlet, full_body};
use crate::ids::{Digest, Owner, TaskId, Tenant};
use crate::sandbox::Share;
use crate::store::{self, Delivery, Detail, Push};
use crate::telemetry::{METRICS, Span, SpanKind, Trace};

const TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_mins(15);
/// With the waits above, about a day.
const MAX_FAILURES: u32 = 106;
/// So that one caller's slow receivers hold up nobody else's.
const AT_ONCE_PER_OWNER: usize = 64;

pub struct Couriers {
    egress: Arc<Egress>,
    /// Tenants share no connection.
    outlets: Mutex<HashMap<Tenant, Arc<Outlet>>>,
    share: Arc<Share>,
    /// The tasks with deliveries under way, and how to tell each that there is more.
    busy: Mutex<HashMap<TaskId, Arc<Notify>>>,
    lanes: Mutex<HashMap<Owner, Weak<Semaphore>>>,
}

impl Couriers {
    pub fn new(egress: Arc<Egress>, share: Arc<Share>) -> Self {
        Self { egress, outlets: Mutex::default(), share, busy: Mutex::default(), lanes: Mutex::default() }
    }

    fn outlet(&self, tenant: &Tenant) -> Arc<Outlet> {
        self.outlets.lock().entry(tenant.clone()).or_insert_with(|| Outlet::new(self.egress.clone()).into()).clone()
    }

    pub fn busy(&self) -> usize {
        self.busy.lock().len()
    }

    fn lanes(&self, owner: &Owner) -> Arc<Semaphore> {
        let mut all = self.lanes.lock();
        all.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, lanes| lanes.strong_count() > 0);
            let lanes = Arc::new(Semaphore::new(AT_ONCE_PER_OWNER));
            all.insert(owner.clone(), Arc::downgrade(&lanes));
            lanes
        })
    }
}

impl Service {
    /// Starts delivering whatever the task's configs have not had yet.
    pub(super) fn deliver(self: &Arc<Self>, owner: &Owner, id: TaskId) {
        let mut busy = self.couriers.busy.lock();
        if let Some(more) = busy.get(&id) {
            return more.notify_one();
        }
        let more = busy.entry(id).or_default().clone();
        let courier = Courier { service: self.clone(), lanes: self.couriers.lanes(owner), owner: owner.clone(), id };
        tokio::spawn(async move { courier.run(&more).await });
    }
}

/// Serves one task's configs, side by side.
struct Courier {
    service: Arc<Service>,
    lanes: Arc<Semaphore>,
    owner: Owner,
    id: TaskId,
}

impl Courier {
    async fn run(&self, more: &Notify) {
        let (mut rounds, mut in_hand) = (FuturesUnordered::new(), HashSet::new());
        loop {
            let Ok(configs) = self.service.store.pushes(&self.owner, self.id).await else {
                sleep(FIRST_RETRY).await;
                continue;
            };
            for stored in configs.into_iter().filter(|stored| stored.pending) {
                let config_id = stored.push.config.id;
                if in_hand.insert(config_id.clone()) {
                    rounds.push(async move {
                        if let Err(error @ store::Error::Failed(_)) = self.catch_up(&config_id, stored.delivery).await {
                            tracing::error!(%error, "the store failed");
                            sleep(FIRST_RETRY).await;
                        }
                        config_id
                    });
                }
            }
            if rounds.is_empty() {
                let mut busy = self.service.couriers.busy.lock();
                // Under the lock, so that news either shows here or starts a new courier.
                if futures_util::FutureExt::now_or_never(more.notified()).is_none() {
                    return drop(busy.remove(&self.id));
                }
                continue;
            }
            tokio::select! {
                Some(config_id) = rounds.next() => drop(in_hand.remove(&config_id)),
                () = more.notified() => {}
            }
        }
    }

    /// Delivers one page of the log to one config, or waits out one failure.
    async fn catch_up(&self, config_id: &str, mut progress: Delivery) -> store::Result<()> {
        let store = &self.service.store;
        let lane = self.lanes.acquire().await;
        let mut events = VecDeque::from(store.events(&self.owner, self.id, progress.seq).await?);
        let Some(head) = store.load(&self.owner, self.id, Detail::Head).await? else { return Ok(()) };
        while let Some(event) = events.pop_front() {
            // Read anew for each event, so that nothing is sent after a delete.
            let configs = store.pushes(&self.owner, self.id).await?;
            let current = configs
                .into_iter()
                .find(|stored| stored.push.config.id == config_id && stored.delivery.seq <= progress.seq);
            let Some(push) = current.map(|stored| stored.push) else { return Ok(()) };

            let (seq, body) = match (push.version, &event) {
                (Version::V1, _) => {
                    let update = event.to_update(&head.task.id, &head.task.context_id);
                    (progress.seq + 1, update.map(|update| serde_json::to_vec(&update)).transpose()?)
                }
                // 0.3 sends the whole task, so one request per change of status covers all that came before.
                (Version::V03, Event::Status(_)) => {
                    let Some(now) = store.load(&self.owner, self.id, Detail::Artifacts).await? else { return Ok(()) };
                    events.clear();
                    (now.seq, Some(serde_json::to_vec(&v03::Task::from(&now.task))?))
                }
                (Version::V03, _) => (progress.seq + 1, None),
            };
            let Some(body) = body else {
                progress.seq = seq;
                continue;
            };
            let span = Span::start(Some(&Trace::from_stored(head.trace)), SpanKind::Client);
            let posted = self.post(&push, seq, body, &span.trace).await;
            span.end(posted.is_err(), || ("webhook".into(), vec![("a2a.task.id", head.task.id.clone())]));
            METRICS.webhook(posted.is_ok());
            match posted {
                Ok(()) => progress = Delivery { seq, failures: 0 },
                Err(problem) => {
                    progress.failures += 1;
                    let gives_up = progress.failures >= MAX_FAILURES;
                    let (agent, trace) = (&self.owner.agent, hex::encode(span.trace.id()));
                    tracing::warn!(tenant = agent.tenant.name(), %agent, task = %self.id, trace, problem, tries = progress.failures, gives_up, "a webhook failed");
                    if gives_up {
                        progress = Delivery { seq: head.seq, failures: 0 };
                    }
                    break;
                }
            }
        }
        drop((events, lane));
        store.record_delivery(self.id, config_id, progress).await?;
        if let Some(earlier) = progress.failures.checked_sub(1) {
            let wait = FIRST_RETRY.saturating_mul(2u32.saturating_pow(earlier)).min(LONGEST_RETRY);
            sleep(wait.mul_f64(rand::random_range(0.8..1.2))).await;
        }
        Ok(())
    }

    async fn post(&self, push: &Push, seq: u64, body: Vec<u8>, trace: &Trace) -> Result<(), String> {
        // The operator's list may have changed since the config was stored.
        let permit = self.service.check_webhook(&self.owner, &push.config, "url").map_err(|error| error.message)?;
        let mut headers = self.headers(push, seq).map_err(|error| error.to_string())?;
        trace.pass_on(&mut headers);
        // The event is held too, beside its JSON.
        let _memory = self.service.couriers.share.reserve(2 * body.len()).ok_or("the host has no memory to spare")?;
        let exchange = async {
            let response = self
                .service
                .couriers
                .outlet(&self.owner.agent.tenant)
                .send(&permit, &[], headers, full_body(body))
                .await?;
            let status = response.status();
            // Reading a short body lets the connection be used again.
            let _ = Limited::new(response.into_body(), 16 << 10).collect().await;
            Ok::<_, crate::egress::Failure>(status)
        };
        match tokio::time::timeout(TIMEOUT, exchange).await {
            Ok(Ok(status)) if status.is_success() => Ok(()),
            // No retry can help, and the events behind this one must not wait for it.
            Ok(Ok(StatusCode::PAYLOAD_TOO_LARGE)) => {
                tracing::warn!(agent = %self.owner.agent, task = %self.id, "a webhook refused an event as too large; skipping it");
                Ok(())
            }
            Ok(Ok(status)) => Err(format!("it answered {status}")),
            Ok(Err(failure)) => Err(failure.to_string()),
            Err(_) => Err(format!("it did not answer within {TIMEOUT:?}")),
        }
    }

    fn headers(&self, Push { config, version }: &Push, seq: u64) -> Result<HeaderMap, header::InvalidHeaderValue> {
        let content_type = if *version == Version::V1 { "application/a2a+json" } else { "application/json" };
        let delivery_id = Digest::of(format!("{}/{seq}/{}", self.id, config.id).as_bytes()).short();
        let authorization = config.authentication.as_ref().filter(|given| !given.credentials.is_empty());
        let values = [
            (header::CONTENT_TYPE, Some(content_type.into())),
            (header::USER_AGENT, Some("agentyard".into())),
            (HeaderName::from_static("x-a2a-delivery-id"), Some(delivery_id)),
            (
                HeaderName::from_static("x-a2a-notification-token"),
                Some(config.token.clone()).filter(|token| !token.is_empty()),
            ),
            (header::AUTHORIZATION, authorization.map(|given| format!("{} {}", given.scheme, given.credentials))),
        ];
        values
            .into_iter()
            .filter_map(|(name, value)| Some(HeaderValue::try_from(value?).map(|value| (name, value))))
            .collect()
    }
}

//! The lifecycle of tasks. Every binding, and every call to a peer on this host, uses this one service.

mod admission;
mod call;
mod delivery;
mod driver;
mod ending;
mod erasure;
mod follower;
mod housekeeping;
mod hub;
pub mod inspection;
mod outbound;
mod push_configs;
mod queries;
mod recorder;
mod resuming;
mod updates;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

pub use call::{Call, Proof};
pub use updates::{Update, Updates};

use self::delivery::Couriers;
use self::hub::Hub;
use self::outbound::Cards;
use crate::a2a::{Error, ErrorKind, Operation, Output, Result, State, Version};
use crate::catalog::Catalog;
use crate::egress::Egress;
use crate::ids::{Owner, TaskId};
use crate::policy::Config;
use crate::store::{Detail, Store, StoredTask};
use crate::telemetry::{Gauges, METRICS};

/// Copies of one message take the same lock, so that only one of them starts a task.
const RESEND_LOCKS: usize = 1024;

pub struct Service {
    store: Arc<Store>,
    catalog: Arc<Catalog>,
    config: Arc<Config>,
    hub: Arc<Hub>,
    couriers: Couriers,
    cards: Cards,
    resend_locks: Vec<tokio::sync::Mutex<()>>,
    disk_is_low: AtomicBool,
    /// Something failed, so this host may hold turns or deliveries that it is not working on.
    in_doubt: AtomicBool,
    store_is_away: AtomicBool,
    /// Some task may be marked to be canceled.
    cancels: Notify,
    turns: tokio_util::task::TaskTracker,
}

pub enum Reply {
    Output(Output),
    Stream(Updates),
    /// The caller may have it. Only the server knows the URLs that go in it.
    ExtendedCard,
}

impl Service {
    /// Starts the background work, which also resumes what the last run left unfinished.
    pub fn start(store: Arc<Store>, catalog: Arc<Catalog>, egress: Arc<Egress>, config: Arc<Config>) -> Arc<Self> {
        let this = Arc::new(Self {
            couriers: Couriers::new(egress, catalog.library.sandbox.share()),
            store,
            catalog,
            config,
            hub: Arc::default(),
            cards: Cards::default(),
            resend_locks: (0..RESEND_LOCKS).map(|_| tokio::sync::Mutex::default()).collect(),
            disk_is_low: false.into(),
            in_doubt: false.into(),
            store_is_away: false.into(),
            cancels: Notify::new(),
            turns: tokio_util::task::TaskTracker::new(),
        });
        this.start_housekeeping();
        this
    }

    pub async fn execute(self: &Arc<Self>, call: &Call, operation: Operation) -> Result<Reply> {
        let method = operation.method().name(Version::V1).unwrap_or_default();
        let reply = self.dispatch(call, operation).await;
        METRICS.operation(method, reply.as_ref().map_or_else(|error| error.kind.codes().reason, |_| "OK"));
        reply
    }

    async fn dispatch(self: &Arc<Self>, call: &Call, operation: Operation) -> Result<Reply> {
        operation.validate(call.version)?;
        let output = match operation {
            Operation::Send(request) => {
                let wait = !request.configuration.return_immediately;
                Output::Sent(self.send(call, request).await??.answer(wait).await?)
            }
            // The rest are boxed so that their size does not weigh on every send.
            Operation::Stream(request) => {
                return Ok(Reply::Stream(Box::pin(self.send(call, request)).await??.until(State::is_settled)));
            }
            Operation::Subscribe(request) => return Box::pin(self.subscribe(call, &request)).await.map(Reply::Stream),
            Operation::Get(request) => Output::Task(Box::pin(self.get(call, &request)).await?),
            Operation::List(request) => Output::Tasks(Box::pin(self.list(call, &request)).await?),
            Operation::Cancel(request) => Output::Task(Box::pin(self.cancel(call, &request)).await?),
            Operation::CreatePush(config) => Output::Push(Box::pin(self.create_push(call, config)).await?),
            Operation::GetPush(request) => Output::Push(Box::pin(self.get_push(call, &request)).await?),
            Operation::ListPush(request) => Output::Pushes(Box::pin(self.list_pushes(call, &request)).await?),
            Operation::DeletePush(request) => {
                Box::pin(self.delete_push(call, &request)).await.map(|()| Output::Empty)?
            }
            Operation::ExtendedCard if call.agent.grant.extended_card => {
                return call.require_identity("read the extended card").map(|()| Reply::ExtendedCard);
            }
            Operation::ExtendedCard => {
                return Err(ErrorKind::UnsupportedOperation.error("this agent has no extended card"));
            }
        };
        Ok(Reply::Output(output))
    }

    /// Why no new work can be taken, if none can.
    pub fn readiness(&self) -> Result<()> {
        if self.turns.is_closed() {
            Err(ErrorKind::Unavailable.error("the host is shutting down"))
        } else {
            self.health()
        }
    }

    fn health(&self) -> Result<()> {
        if self.disk_is_low.load(Relaxed) {
            let floor = self.config.limits.free_disk;
            return Err(
                ErrorKind::Unavailable.error(format!("the host is short of disk space (limit: free_disk = {floor})"))
            );
        }
        if self.store_is_away.load(Relaxed) {
            return Err(ErrorKind::Unavailable
                .error("the host cannot write to its store, and keeps trying; its log has the details"));
        }
        Ok(())
    }

    pub fn gauges(&self) -> Gauges {
        let mut gauges = self.catalog.library.sandbox.gauges();
        gauges.extend([
            ("ready", "1 if new work is taken", self.readiness().is_ok().into()),
            ("turns_running", "Admitted turns, queued ones included", self.turns.len()),
            ("webhook_backlog", "Tasks with events still to deliver", self.couriers.busy()),
            ("hosts", "Hosts on this store", self.store.hosts()),
            ("agents", "Agents being served", self.catalog.agents().len()),
        ]);
        gauges
    }

    /// Stops admitting, and returns when every turn has ended.
    pub async fn drain(&self) {
        self.turns.close();
        self.turns.wait().await;
    }

    /// A task that the owner can know of.
    async fn find(&self, owner: &Owner, id: TaskId, detail: Detail) -> Result<StoredTask> {
        let stored = self.store.load(owner, id, detail).await?;
        stored.filter(|stored| stored.task.status.state != State::Unspecified).ok_or_else(Error::task_not_found)
    }
}

fn parse_id(id: &str) -> Result<TaskId> {
    TaskId::parse(id).ok_or_else(Error::task_not_found)
}

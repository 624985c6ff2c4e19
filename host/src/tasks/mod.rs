//! The lifecycle of tasks. Every binding calls this one service.

mod admission;
mod delivery;
mod driver;
mod ending;
mod follower;
mod housekeeping;
mod hub;
mod push_configs;
mod queries;
mod recorder;
mod updates;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use updates::{Update, Updates};

use self::delivery::Couriers;
use self::hub::Hub;
use crate::a2a::{Error, ErrorKind, Operation, Output, Result, Version};
use crate::catalog::{Agent, Catalog};
use crate::egress::Egress;
use crate::ids::{Caller, Owner, TaskId};
use crate::policy::Config;
use crate::store::{self, Detail, Store, StoredTask};

/// Copies of one message take the same lock, so that only one of them starts a task.
const RESEND_LOCKS: usize = 1024;

pub struct Service {
    store: Arc<dyn Store>,
    catalog: Arc<Catalog>,
    config: Arc<Config>,
    hub: Arc<Hub>,
    couriers: Couriers,
    resend_locks: Vec<tokio::sync::Mutex<()>>,
    disk_is_low: AtomicBool,
    turns: tokio_util::task::TaskTracker,
}

/// Who is calling which agent, and how.
pub struct Call {
    pub agent: Arc<Agent>,
    pub owner: Owner,
    pub version: Version,
    /// The agent's extensions that the caller activated.
    pub extensions: Vec<String>,
}

impl Call {
    /// `caller` is None if the request proved no identity.
    pub fn authorize(agent: Arc<Agent>, caller: Option<Caller>, extensions: &[String]) -> Result<Self> {
        let refused = || {
            ErrorKind::Unauthenticated.error(
                "this agent is open only to local callers (on loopback, with no public URL, proxy or foreign origin); \
                 its grant can say public = true",
            )
        };
        let caller = caller.or(agent.grant.public.then_some(Caller::Anonymous)).ok_or_else(refused)?;
        let extensions = agent.component.description.activate(extensions);
        Ok(Self { owner: Owner { agent: agent.id.clone(), caller }, agent, version: Version::V1, extensions })
    }

    pub fn speaking(self, version: Version) -> Result<Self> {
        let protocols = self.agent.grant.protocols;
        match version {
            Version::V1 if !protocols.v1 => Err(ErrorKind::VersionNotSupported.error("this agent speaks only A2A 0.3")),
            Version::V03 if !protocols.v03 => {
                Err(ErrorKind::VersionNotSupported.error("this agent speaks only A2A 1.0; send A2A-Version: 1.0"))
            }
            _ => Ok(Self { version, ..self }),
        }
    }

    pub fn require_identity(&self, to: &str) -> Result<()> {
        match self.owner.caller {
            Caller::Anonymous => Err(ErrorKind::Unauthenticated.error(format!("an anonymous caller cannot {to}"))),
            _ => Ok(()),
        }
    }
}

pub enum Reply {
    Output(Output),
    Stream(Updates),
    /// The caller may have it. Only the server knows the URLs that go in it.
    ExtendedCard,
}

impl Service {
    /// Settles what the last run left unfinished, and starts the background work.
    pub async fn start(
        store: Arc<dyn Store>,
        catalog: Arc<Catalog>,
        egress: Arc<Egress>,
        config: Arc<Config>,
    ) -> anyhow::Result<Arc<Self>> {
        let this = Arc::new(Self {
            couriers: Couriers::new(egress, catalog.library.sandbox.share()),
            store,
            catalog,
            config,
            hub: Arc::default(),
            resend_locks: (0..RESEND_LOCKS).map(|_| tokio::sync::Mutex::default()).collect(),
            disk_is_low: AtomicBool::new(false),
            turns: tokio_util::task::TaskTracker::new(),
        });
        this.recover().await?;
        Ok(this)
    }

    pub async fn execute(self: &Arc<Self>, call: &Call, operation: Operation) -> Result<Reply> {
        operation.validate(call.version)?;
        let output = match operation {
            Operation::Send(request) => {
                let wait = !request.configuration.return_immediately;
                Output::Sent(self.admit(call, request).await?.answer(wait).await?)
            }
            Operation::Stream(request) => return Ok(Reply::Stream(self.admit(call, request).await?.stream().await?)),
            // The rest are boxed so that their size does not weigh on every send.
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
            return Err(ErrorKind::Unavailable.error("the host is shutting down"));
        }
        if self.disk_is_low.load(std::sync::atomic::Ordering::Relaxed) {
            let floor = self.config.limits.free_disk;
            return Err(
                ErrorKind::Unavailable.error(format!("the host is short of disk space (limit: free_disk = {floor})"))
            );
        }
        Ok(())
    }

    /// Stops admitting, and returns when every turn has ended.
    pub async fn drain(&self) {
        self.turns.close();
        self.turns.wait().await;
    }

    /// A task that the owner can know of.
    async fn find(&self, owner: &Owner, id: TaskId, detail: Detail) -> Result<StoredTask> {
        let stored = self.store.load(owner, id, detail).await?;
        stored
            .filter(|stored| stored.task.status.state != crate::a2a::State::Unspecified)
            .ok_or_else(Error::task_not_found)
    }
}

fn parse_id(id: &str) -> Result<TaskId> {
    TaskId::parse(id).ok_or_else(Error::task_not_found)
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Stale => Self::task_not_found(),
            store::Error::Failed(cause) => {
                tracing::error!(error = &*cause, "the store failed");
                ErrorKind::Unavailable.error("the host's store failed; its log has the details")
            }
        }
    }
}

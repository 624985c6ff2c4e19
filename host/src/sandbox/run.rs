//! Calls one export of a fresh instance.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wasmtime::Store;

use super::guest::{Guest, diagnose};

use super::wit::Agent;
use super::{Briefing, Conversation, Halt, Journal, Outcome, Program, Sandbox, Seat, Stop, Tree, Turn, convert};
use crate::a2a::Message;
use crate::policy::{Grant, Limits, Size};

/// `describe` has no grant, and only has to return a constant.
const DESCRIBE_FUEL: u64 = 2_000_000_000;
const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const DESCRIBE_LOGS: Size = Size(16 << 10);

/// All that an instance is given.
pub struct Run {
    pub program: Arc<Program>,
    pub grant: Arc<Grant>,
    /// None for `describe`.
    pub told: Option<(Arc<Briefing>, Conversation)>,
    /// None for `describe`, and for a replay.
    pub turn: Option<Arc<dyn Turn>>,
    pub journal: Arc<Journal>,
    pub tree: Arc<Tree>,
    pub halt: Arc<Halt>,
}

impl Run {
    /// Connected to no task.
    pub(super) fn detached(program: Arc<Program>, grant: Grant, journal: Arc<Journal>) -> Self {
        let tree = Tree::rooted_in(&grant, Instant::now());
        Self { program, grant: grant.into(), told: None, turn: None, journal, tree, halt: Arc::default() }
    }
}

pub struct Finished<T> {
    pub result: Result<T, Stop>,
    pub fuel: u64,
    pub peak_memory: u64,
}

impl<T> Finished<T> {
    pub fn unstarted(stop: Stop) -> Self {
        Self { result: Err(stop), fuel: 0, peak_memory: 0 }
    }
}

/// An export, with its argument.
trait Export: Send + 'static {
    type Output: Send + 'static;

    fn call(
        self,
        agent: Agent,
        store: &mut Store<Guest>,
    ) -> impl Future<Output = wasmtime::Result<Self::Output>> + Send;
}

struct Describe;

impl Export for Describe {
    type Output = String;

    async fn call(self, agent: Agent, store: &mut Store<Guest>) -> wasmtime::Result<String> {
        agent.agentyard_agent_handler().call_describe(store).await
    }
}

struct Handle(Arc<Message>);

impl Export for Handle {
    type Output = Outcome;

    async fn call(self, agent: Agent, store: &mut Store<Guest>) -> wasmtime::Result<Outcome> {
        let outcome =
            agent.agentyard_agent_handler().call_handle(&mut *store, &convert::message_to_guest(&self.0)).await?;
        store.data().journal.check_nothing_is_left()?;
        Ok(convert::outcome(outcome)?)
    }
}

impl Sandbox {
    /// Ends soon after `halt` is raised. The timeout is the caller's to raise, as it also covers the queue.
    pub async fn handle(&self, run: Run, seat: Seat) -> Finished<Outcome> {
        let message = run.told.as_ref().map(|(_, conversation)| conversation.message.clone()).unwrap_or_default();
        self.call(run, seat, Handle(message)).await
    }

    pub async fn describe(&self, program: Arc<Program>) -> Result<String, Stop> {
        let limits = Limits { fuel: DESCRIBE_FUEL, logs: DESCRIBE_LOGS, memory: Size::mib(512), ..Limits::default() };
        let seat = self.loading.seat(&program, None).await;
        let run =
            Run::detached(program, Grant { limits, ..Grant::default() }, Journal::new(None, self.loading.memory()));
        let timed_out = |_| Stop::limit("ran out of time", "timeout", humantime::format_duration(DESCRIBE_TIME));
        tokio::time::timeout(DESCRIBE_TIME, self.call(run, seat, Describe)).await.map_err(timed_out)?.result
    }

    async fn call<E: Export>(&self, run: Run, seat: Seat, export: E) -> Finished<E::Output> {
        let (program, halt) = (run.program.clone(), run.halt.clone());
        let store = match Guest::store(&self.engine, run, &seat, &self.scratch) {
            Ok(store) => store,
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "cannot prepare an instance");
                return Finished::unstarted(Stop::HostFault);
            }
        };
        let share = seat.share.clone();
        let work = Box::pin(Instance { store, seat }.run(program, halt.clone(), export));
        self.scheduler.run(share, halt, work).await.unwrap_or_else(|| Finished::unstarted(Stop::HostFault))
    }
}

/// Fields drop in order, so the pool has its slot back before the seat lets another turn in.
struct Instance {
    store: Store<Guest>,
    seat: Seat,
}

impl Instance {
    async fn run<E: Export>(mut self, program: Arc<Program>, halt: Arc<Halt>, export: E) -> Finished<E::Output> {
        let (journal, store) = (self.store.data().journal.clone(), &mut self.store);
        let result = {
            let call = std::pin::pin!(async {
                let agent = program.linked.instantiate_async(&mut *store).await?;
                export.call(agent, store).await
            });
            tokio::select! {
                biased;
                stop = halt.stopped() => Err(stop.clone().into()),
                result = super::image::charged(program.image(), &mut self.seat, (&journal, &halt), call) => result,
            }
        };
        let left = self.store.get_fuel().unwrap_or(0);
        let guest = self.store.data_mut();
        // What was used is counted, but a turn that has ended is not failed for it.
        let _ = guest.charge_fuel(left);
        // A guest may return between the raising of the halt and its next pause.
        let result = halt.reason().map_or(result, |stop| Err(stop.clone().into())).map_err(|error| {
            let stop = diagnose(&error, guest);
            guest.console.report(&stop, &error);
            stop
        });
        guest.console.flush();
        Finished { result, fuel: guest.fuel_used, peak_memory: guest.limiter.used as u64 }
    }
}

//! Calls one export of a fresh instance.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::Store;

use super::guest::{Guest, Links, diagnose};
use super::wit::Agent;
use super::{Halt, Outcome, Program, Sandbox, Seat, Stop, Turn, convert};
use crate::a2a::Message;
use crate::egress::{Budget, Outlet};
use crate::policy::{Grant, Limits, Size};

/// `describe` has no grant, and only has to return a constant.
const DESCRIBE_FUEL: u64 = 2_000_000_000;
const DESCRIBE_TIME: Duration = Duration::from_secs(10);
const DESCRIBE_LOGS: Size = Size(16 << 10);
/// A guest names its own functions, and so chooses the length of its backtrace.
const MAX_BACKTRACE: usize = 8 << 10;

pub struct Run {
    pub program: Arc<Program>,
    pub grant: Arc<Grant>,
    pub outlet: Arc<Outlet>,
    pub turn: Arc<dyn Turn>,
    pub halt: Arc<Halt>,
    pub seat: Seat,
    pub message: Arc<Message>,
}

pub struct Finished<T> {
    pub result: Result<T, Stop>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub fuel: u64,
    pub peak_memory: u64,
    pub requests: u64,
    pub traffic: u64,
}

impl<T> Finished<T> {
    pub fn unstarted(stop: Stop) -> Self {
        Self { result: Err(stop), usage: Usage::default() }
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
        let outcome = agent.agentyard_agent_handler().call_handle(store, &convert::message_to_guest(&self.0)).await?;
        Ok(convert::outcome(outcome)?)
    }
}

impl Sandbox {
    /// Ends soon after `halt` is raised. The timeout is the caller's to raise, as it also covers the queue.
    pub async fn handle(&self, run: Run) -> Finished<Outcome> {
        let Run { program, grant, outlet, turn, halt, seat, message } = run;
        self.call(program, grant, Some((turn, outlet)), seat, halt, Handle(message)).await
    }

    pub async fn describe(&self, program: Arc<Program>) -> Result<String, Stop> {
        let limits = Limits { fuel: DESCRIBE_FUEL, logs: DESCRIBE_LOGS, memory: Size::mib(512), ..Limits::default() };
        let (grant, seat) = (Arc::new(Grant { limits, ..Grant::default() }), self.loading.seat(&program).await);
        let call = self.call(program, grant, None, seat, Arc::default(), Describe);
        let timed_out = |_| Stop::limit("ran out of time", "timeout", humantime::format_duration(DESCRIBE_TIME));
        tokio::time::timeout(DESCRIBE_TIME, call).await.map_err(timed_out)?.result
    }

    async fn call<E: Export>(
        &self,
        program: Arc<Program>,
        grant: Arc<Grant>,
        links: Links,
        seat: Seat,
        halt: Arc<Halt>,
        export: E,
    ) -> Finished<E::Output> {
        let store = match Guest::store(&self.engine, grant, links, &seat, &halt, &self.scratch) {
            Ok(store) => store,
            Err(error) => {
                tracing::error!(error = format!("{error:#}"), "cannot prepare an instance");
                return Finished::unstarted(Stop::HostFault);
            }
        };
        let share = seat.share.clone();
        let work = Box::pin(Instance { store, _seat: seat }.run(program, halt.clone(), export));
        self.scheduler.run(share, halt, work).await.unwrap_or_else(|| Finished::unstarted(Stop::HostFault))
    }
}

/// Fields drop in order, so the pool has its slot back before the seat lets another turn in.
struct Instance {
    store: Store<Guest>,
    _seat: Seat,
}

impl Instance {
    async fn run<E: Export>(mut self, program: Arc<Program>, halt: Arc<Halt>, export: E) -> Finished<E::Output> {
        let store = &mut self.store;
        let call = async {
            let agent = program.linked.instantiate_async(&mut *store).await?;
            export.call(agent, store).await
        };
        let result = tokio::select! {
            biased;
            stop = halt.stopped() => Err(stop.clone().into()),
            result = call => result,
        };

        let guest = self.store.data();
        // A guest may return between the raising of the halt and its next pause.
        let result = halt.reason().map_or(result, |stop| Err(stop.clone().into())).map_err(|error| {
            let stop = diagnose(&error, &guest.grant.limits);
            if !matches!(stop, Stop::Canceled) {
                let backtrace = error.downcast_ref::<wasmtime::WasmBacktrace>().map(|trace| format!("\n{trace}"));
                let cause = if matches!(stop, Stop::Trap) { error.root_cause().to_string() } else { stop.to_string() };
                let report = cause + &backtrace.unwrap_or_default();
                guest.console.report(&report[..report.floor_char_boundary(MAX_BACKTRACE)]);
            }
            stop
        });
        guest.console.flush();
        let usage = Usage {
            fuel: guest.grant.limits.fuel.saturating_sub(self.store.get_fuel().unwrap_or(0)),
            peak_memory: guest.limiter.used as u64,
            requests: guest.outbound.used(Budget::Requests),
            traffic: guest.outbound.used(Budget::Traffic),
        };
        Finished { result, usage }
    }
}

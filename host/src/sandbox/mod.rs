//! Runs one turn of one component in a fresh instance, under limits.

mod briefing;
mod capacity;
mod compile;
mod console;
mod convert;
mod engine;
mod guest;
mod image;
mod imports;
pub mod journal;
mod limiter;
mod machine;
mod program;
mod replay;
mod run;
mod scheduler;
mod stop;
mod tree;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;

use wasmtime::Engine;
use wasmtime::component::Linker;

pub use briefing::{Briefing, Conversation};
pub use capacity::{Reservation, Seat, Share};
pub use compile::compile_in_this_process;
pub use imports::files::open_mount;
pub use journal::Journal;
pub use machine::loaded_programs;
pub use program::Program;
pub use replay::{ReplayFile, Verdict};
pub use run::{Finished, Run};
pub use stop::{Halt, Stop};
pub use tree::{Allowance, MAX_DEPTH, Tree};
pub use turn::{Ending, Feed, Order, Outcome, Outside, Request, StateChange, StateResult, Turn};

use self::capacity::Pool;
use self::compile::Compiler;
use self::guest::Guest;
use self::scheduler::Scheduler;
use crate::policy::HostLimits;

mod wit {
    wasmtime::component::bindgen!({
        world: "agent",
        path: "wit",
        imports: {
            "agentyard:agent/task.read": async | trappable,
            "agentyard:agent/task.progress": async | trappable,
            "agentyard:agent/task.publish": async | trappable,
            "agentyard:agent/state": async | trappable,
            "agentyard:agent/calls": async | trappable,
            "agentyard:agent/http.response": async | trappable,
            "agentyard:agent/peers.next": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: { "agentyard:agent/calls.call": super::imports::calls::Call },
    });

    pub use self::agentyard::agent::*;
}

pub struct Sandbox {
    engine: Engine,
    linker: Linker<Guest>,
    compiler: Compiler,
    pool: Arc<Pool>,
    /// For `describe`, which runs before there is an agent to charge.
    loading: Arc<Share>,
    scheduler: Scheduler,
    scratch: PathBuf,
}

impl Sandbox {
    /// `scratch` is emptied, so no other host may be using it.
    pub fn new(compiled: PathBuf, scratch: PathBuf, limits: &HostLimits) -> anyhow::Result<Self> {
        let memory = limits.memory.map_or_else(|| machine::memory() / 4 * 3, |size| size.0);
        let (engine, layout) = engine::pooled(memory, limits.running)?;
        let pool = Arc::new(Pool::new(layout.slots, memory, limits.queue));
        if scratch.exists() {
            std::fs::remove_dir_all(&scratch)?;
        }
        std::fs::create_dir_all(&scratch)?;
        Ok(Self {
            linker: imports::link(&engine)?,
            compiler: Compiler::new(&engine, layout.reservation, compiled, limits)?,
            scheduler: Scheduler::start(&engine)?,
            loading: Share::large(&pool),
            pool,
            engine,
            scratch,
        })
    }

    pub fn gauges(&self) -> crate::telemetry::Gauges {
        self.pool.gauges()
    }

    /// A claim on the host's capacity, for turns that should wait for each other and not for strangers.
    pub fn share(&self) -> Arc<Share> {
        Share::large(&self.pool)
    }

    /// For those whom nobody answers for.
    pub fn small_share(&self) -> Arc<Share> {
        Share::small(&self.pool)
    }
}

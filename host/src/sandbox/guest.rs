//! One instance's store: what it was given, and the bounds on what it can make the host hold.

use std::sync::Arc;

use chacha20::ChaCha12Rng;
use rand::{RngExt, SeedableRng};
use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Engine, Store, Trap, UpdateDeadline};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{FieldMapError, WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::console::{Console, Stream};
use super::engine::MAX_STACK;
use super::imports::files::Files;
use super::imports::http::Hooks;
use super::limiter::Limiter;
use super::{Briefing, Conversation, Journal, Outside, Run, Seat, Stop, Tree, Turn};
use crate::a2a::Timestamp;
use crate::policy::{Grant, Size};

const MAX_HANDLES: usize = 2048;
/// For one set of headers, and for one write to a request's body.
pub const MAX_HANDLE_SIZE: usize = 32 << 10;
/// What one call may pass to the host. It leaves room to return the largest default request.
const MAX_TRANSFER: Size = Size::mib(48);
const MAX_RANDOM: Size = Size(64 << 10);
/// Without a yield interval, the fuel count is stale after a cancel.
const FUEL_PER_YIELD: u64 = 5_000_000;

pub struct Guest {
    pub table: ResourceTable,
    /// Made at first use, as many turns call no WASI at all.
    wasi: Option<WasiCtx>,
    http: WasiHttpCtx,
    pub hooks: Hooks,
    pub files: Files,
    pub limiter: Limiter,
    pub console: Arc<Console>,
    pub grant: Arc<Grant>,
    pub journal: Arc<Journal>,
    pub turn: Option<Arc<dyn Turn>>,
    told: Option<(Arc<Briefing>, Conversation)>,
    /// Made at the first call out, as most turns make none.
    outside: Option<Arc<dyn Outside>>,
    tree: Arc<Tree>,
    /// Its own limit, or what its call tree had left.
    fuel: u64,
    pub fuel_used: u64,
}

impl Guest {
    pub fn store(engine: &Engine, run: Run, seat: &Seat, scratch: &std::path::Path) -> wasmtime::Result<Store<Self>> {
        let console = Console::new(&run);
        let Run { program, grant, told, turn, journal, tree, halt } = run;
        let mut wasi = (!grant.files.is_empty()).then(|| wasi_builder(&console, &told));
        let files = wasi.as_mut().map(|wasi| Files::mount(&grant, scratch, wasi)).transpose()?.unwrap_or_default();
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HANDLE_SIZE);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);

        let (fuel, limiter) = (
            grant.limits.fuel.min(tree.fuel.left()),
            Limiter::new(grant.limits.memory, seat, program.initial_memory, halt),
        );
        let guest = Self {
            table,
            wasi: wasi.as_mut().map(WasiCtxBuilder::build),
            http,
            hooks: Hooks::default(),
            files,
            limiter,
            console,
            grant,
            journal,
            turn,
            told,
            outside: None,
            tree,
            fuel,
            fuel_used: 0,
        };
        let mut store = Store::new(engine, guest);
        store.limiter_async(|guest| &mut guest.limiter);
        store.set_hostcall_fuel(MAX_TRANSFER.0);
        store.set_max_component_handles(2 * MAX_HANDLES);
        store.set_fuel(fuel)?;
        store.fuel_async_yield_interval(Some(FUEL_PER_YIELD))?;
        // The first tick may be a moment away, and a turn that pauses costs a second commit.
        store.set_epoch_deadline(2);
        store.epoch_deadline_callback(|mut store| {
            let (left, guest) = (store.get_fuel()?, store.data_mut());
            guest.charge_fuel(left)?;
            guest.limiter.charge_handles(guest.table.iter_mut().count() * MAX_HANDLE_SIZE)?;
            Ok(UpdateDeadline::Yield(1))
        });
        Ok(store)
    }

    /// Counts what was used since the last time against the call tree.
    pub fn charge_fuel(&mut self, left: u64) -> Result<(), Stop> {
        let more = self.fuel.saturating_sub(left).saturating_sub(self.fuel_used);
        self.fuel_used += more;
        if self.tree.fuel.spend(more) { Ok(()) } else { Err(self.tree.out_of_fuel()) }
    }

    pub fn turn(&self) -> Result<&dyn Turn, Stop> {
        self.turn.as_deref().ok_or_else(no_task)
    }

    pub fn told(&self) -> Result<&(Arc<Briefing>, Conversation), Stop> {
        self.told.as_ref().ok_or_else(no_task)
    }

    pub fn began(&self) -> Timestamp {
        self.told.as_ref().map_or_else(Timestamp::now, |(briefing, _)| briefing.started)
    }

    pub fn outside(&mut self) -> Option<Arc<dyn Outside>> {
        let turn = self.turn.as_ref()?;
        Some(self.outside.get_or_insert_with(|| turn.clone().outside()).clone())
    }
}

fn no_task() -> Stop {
    Stop::Invalid("`describe` used an import that needs a task".into())
}

fn wasi_builder(console: &Arc<Console>, told: &Option<(Arc<Briefing>, Conversation)>) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    if let Some((briefing, _)) = told {
        // This generator's output is fixed by its seed in every release, which a replay file relies on.
        let mut random = ChaCha12Rng::from_seed(briefing.seed);
        wasi.insecure_random_seed(random.random())
            .insecure_random(ChaCha12Rng::from_rng(&mut random))
            .secure_random(random);
    }
    wasi.stdout(console.pipe(Stream::Stdout)).stderr(console.pipe(Stream::Stderr));
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM.0 as u64);
    wasi
}

/// Names the limit behind a trap, if there is one.
pub fn diagnose(error: &wasmtime::Error, guest: &Guest) -> Stop {
    // Wasmtime has no public type for these.
    let says = |text: &str| error.root_cause().to_string().contains(text);
    if let Some(stop) = error.downcast_ref::<Stop>() {
        stop.clone()
    } else if let Some(Trap::OutOfFuel) = error.downcast_ref() {
        let own = guest.grant.limits.fuel;
        if guest.fuel < own { guest.tree.out_of_fuel() } else { Stop::limit("ran out of fuel", "fuel", own) }
    } else if let Some(Trap::StackOverflow) = error.downcast_ref() {
        Stop::limit("recursed too deep", "stack", Size(MAX_STACK))
    } else if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) || says("store handle limit exceeded") {
        Stop::limit("holds too many handles", "handles", MAX_HANDLES)
    } else if error.is::<FieldMapError>() {
        Stop::limit("set too many headers", "headers", Size(MAX_HANDLE_SIZE))
    } else if says("fuel allocated for hostcalls") {
        Stop::limit("passed too much to the host at once", "transfer", MAX_TRANSFER)
    } else if says("requested len") {
        Stop::limit("asked for too many random bytes at once", "random", MAX_RANDOM)
    } else if let Some(I32Exit(code)) = error.downcast_ref() {
        Stop::Invalid(format!("it exited with code {code} instead of returning"))
    } else {
        Stop::Trap
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: self.wasi.get_or_insert_with(|| wasi_builder(&self.console, &self.told).build()),
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
    }
}

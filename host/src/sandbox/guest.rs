//! One instance's store: what it was given, and the bounds on what it can make the host hold.

use std::sync::Arc;

use wasmtime::component::{ResourceTable, ResourceTableError};
use wasmtime::{Engine, Store, Trap, UpdateDeadline};
use wasmtime_wasi::{I32Exit, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{FieldMapError, WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::console::{Console, Stream};
use super::engine::MAX_STACK;
use super::imports::files::Files;
use super::imports::http::Outbound;
use super::limiter::Limiter;
use super::{Halt, Seat, Stop, Turn};
use crate::egress::Outlet;
use crate::policy::{Grant, Limits, Size};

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
    pub outbound: Outbound,
    pub files: Files,
    pub limiter: Limiter,
    pub console: Arc<Console>,
    pub grant: Arc<Grant>,
    turn: Option<Arc<dyn Turn>>,
}

/// None of these for `describe`.
pub type Links = Option<(Arc<dyn Turn>, Arc<Outlet>)>;

impl Guest {
    pub fn store(
        engine: &Engine,
        grant: Arc<Grant>,
        links: Links,
        seat: &Seat,
        halt: &Arc<Halt>,
        scratch: &std::path::Path,
    ) -> wasmtime::Result<Store<Self>> {
        let turn = links.as_ref().map(|(turn, _)| turn.clone());
        let source = turn.as_ref().map(|turn| turn.names()).map(|(agent, task)| (agent.clone(), task));
        let console = Console::new(source, grant.limits.logs);

        let mut wasi = (!grant.files.is_empty()).then(|| wasi_builder(&console));
        let files =
            wasi.as_mut().map(|wasi| Files::mount(&grant.files, scratch, wasi)).transpose()?.unwrap_or_default();
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HANDLE_SIZE);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);

        let (fuel, limiter) = (grant.limits.fuel, Limiter::new(grant.limits.memory, seat, halt.clone()));
        let outbound = Outbound::new(grant.clone(), links);
        let guest = Self {
            table,
            wasi: wasi.as_mut().map(WasiCtxBuilder::build),
            http,
            outbound,
            files,
            limiter,
            console,
            grant,
            turn,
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
            let guest = store.data_mut();
            guest.limiter.charge_handles(guest.table.iter_mut().count() * MAX_HANDLE_SIZE)?;
            Ok(UpdateDeadline::Yield(1))
        });
        Ok(store)
    }

    pub fn turn(&self) -> wasmtime::Result<&dyn Turn> {
        Ok(self.turn.as_deref().ok_or_else(|| Stop::Invalid("`describe` used an import that needs a task".into()))?)
    }
}

fn wasi_builder(console: &Arc<Console>) -> WasiCtxBuilder {
    let mut wasi = WasiCtx::builder();
    wasi.stdout(console.pipe(Stream::Stdout)).stderr(console.pipe(Stream::Stderr));
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(MAX_RANDOM.0 as u64);
    wasi
}

/// Names the limit behind a trap, if there is one.
pub fn diagnose(error: &wasmtime::Error, limits: &Limits) -> Stop {
    // Wasmtime has no public type for these.
    let says = |text: &str| error.root_cause().to_string().contains(text);
    if let Some(stop) = error.downcast_ref::<Stop>() {
        stop.clone()
    } else if let Some(Trap::OutOfFuel) = error.downcast_ref() {
        Stop::limit("ran out of fuel", "fuel", limits.fuel)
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
            ctx: self.wasi.get_or_insert_with(|| wasi_builder(&self.console).build()),
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outbound }
    }
}

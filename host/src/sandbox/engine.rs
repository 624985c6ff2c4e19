//! Wasmtime's settings, and the size of its instance pool.

use anyhow::Context;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, WasmBacktraceDetails, WasmFeatures};

use super::machine;

/// Zeroing this much of a used memory by hand beats faulting it in again. It stays resident in an idle slot.
pub const KEPT_PER_SLOT: usize = 1 << 20;
pub const TABLES_PER_SLOT: u32 = 4;
pub const INSTANCES_PER_SLOT: u32 = 64;
pub const MAX_MEMORIES: u32 = 8;
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
pub const MAX_STACK: usize = 512 << 10;

/// Measured: the memory and its guard, the stack and its guard, and the image's pieces.
const MAPS_PER_SLOT: usize = 6;
/// With all 4 GiB reserved, compiled code needs no bounds checks.
const FULL_RESERVATION: usize = 4 << 30;
const SMALL_RESERVATION: usize = 256 << 20;
/// With fewer slots than this, more slots are worth slower code.
const FEW_SLOTS: usize = 64;

#[derive(Clone, Copy)]
pub struct Layout {
    pub slots: u32,
    /// Address space for each memory, and so the most that one can hold.
    pub reservation: usize,
}

/// All that affects compiled code. The compiling child process uses it too.
pub fn config(reservation: usize) -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .epoch_interruption(true)
        .wasm_memory64(false)
        // On even without the crate's `gc` feature, and the subject of several advisories.
        .wasm_features(WasmFeatures::GC | WasmFeatures::FUNCTION_REFERENCES, false)
        .relaxed_simd_deterministic(true)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .max_wasm_stack(MAX_STACK)
        .memory_may_move(false)
        .memory_reservation(reservation as u64)
        // Registering unwind tables takes a process-wide lock for each loaded component.
        .native_unwind_info(false);
    config
}

/// Makes the largest pool that fits the memory budget, the map limit and the address space.
pub fn pooled(memory: usize, at_most: Option<u32>) -> anyhow::Result<(Engine, Layout)> {
    // A fifth of the maps is left for the allocator, threads and loaded components.
    let wanted = (machine::memory_maps() / 5 * 4 / MAPS_PER_SLOT).min(memory / 2 / KEPT_PER_SLOT);
    let wanted = wanted.min(at_most.unwrap_or(16_384) as usize).max(1);
    let mut refusal = None;
    for (reservation, fewest) in [(FULL_RESERVATION, wanted.min(FEW_SLOTS)), (SMALL_RESERVATION, 1)] {
        let mut slots = wanted.min(machine::address_space() / 2 / reservation);
        while slots >= fewest {
            let layout = Layout { slots: slots as u32, reservation };
            match Engine::new(config(reservation).allocation_strategy(pool(layout))) {
                Ok(engine) => return Ok((engine, layout)),
                Err(error) => refusal = Some(anyhow::Error::from(error)),
            }
            slots /= 2;
        }
    }
    Err(refusal.unwrap_or_else(|| anyhow::anyhow!("raise `ulimit -v`")))
        .context("there is no address space for an instance")
}

fn pool(Layout { slots, reservation }: Layout) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        // A slot that last held the same component needs no mapping.
        .max_unused_warm_slots(machine::loaded_programs() as u32)
        .total_stacks(slots)
        .total_memories(slots)
        .total_tables(slots * TABLES_PER_SLOT)
        .total_core_instances(slots * INSTANCES_PER_SLOT)
        .max_core_instances_per_component(INSTANCES_PER_SLOT)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_MEMORIES * TABLES_PER_SLOT)
        .max_tables_per_module(TABLES_PER_SLOT)
        .max_component_instance_size(4 << 20)
        .max_core_instance_size(2 << 20)
        .max_memory_size(reservation)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(KEPT_PER_SLOT)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

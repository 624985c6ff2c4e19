//! agentyard turns a folder of `.wasm` files into A2A agents. `docs/architecture.md` is the map.

mod a2a;
mod catalog;
mod cli;
mod clients;
mod egress;
mod heavy;
mod ids;
mod policy;
mod sandbox;
mod server;
mod store;
mod tasks;
mod telemetry;
mod tenants;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}

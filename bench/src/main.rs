//! Times agentyard beside its peers, in interleaved rounds on loopback. `docs/performance.md` has the method.

mod cases;
mod client;
mod exchange;
mod figures;
mod load;
#[path = "../../tests/support/postgres.rs"]
mod postgres;
mod servers;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, ensure};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Cargo's target folder, which holds this program two levels down.
fn target() -> &'static Path {
    static TARGET: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::current_exe().expect("Linux").ancestors().nth(2).expect("see above").into());
    &TARGET
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (chosen, cases): (Vec<String>, _) = (std::env::args().skip(1).collect(), cases::all());
    let names: Vec<_> = cases.iter().map(|(name, _)| *name).collect();
    ensure!(chosen.iter().all(|name| names.contains(&&**name)), "the cases are {}", names.join(", "));
    println!("| Case | Measure | agentyard | Beside | Its figure | Ratio |\n|---|---|---|---|---|---|");
    for (name, case) in cases {
        // The soak takes ten minutes, so it runs only when it is named.
        if chosen.iter().any(|wanted| wanted == name) || (chosen.is_empty() && name != "soak") {
            case.await?.iter().for_each(|row| println!("| {name} | {row} |"));
        }
    }
    Ok(())
}

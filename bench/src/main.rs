//! Times agentyard beside its peers, in interleaved rounds on loopback. `docs/performance.md` has the method.

mod load;
mod servers;
mod work;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use self::load::Figures;
use self::servers::Server;
use self::work::{CASES, Case};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 5;
const WARM_UP: Duration = Duration::from_millis(500);
const ROUND: Duration = Duration::from_secs(3);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let target = PathBuf::from(arguments.next().context("usage: bench TARGET_DIR [CASE...]")?);
    let target = target.canonicalize()?;
    let chosen: Vec<String> = arguments.collect();
    println!("| Case | agentyard, req/s | p99 | Peer | Peer, req/s | p99 | Ratio |\n|---|---|---|---|---|---|---|");
    for case in CASES.iter().filter(|case| chosen.is_empty() || chosen.iter().any(|name| name == case.name)) {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(round(Server::agentyard(&target, case.agent)?, case).await?);
            theirs.push(round(case.peer.start(&target)?, case).await?);
        }
        let ratios = spread(ours.iter().zip(&theirs).map(|(ours, theirs)| ours.rate / theirs.rate), 2);
        println!("| {} | {} | {} | {} | {ratios} |", case.name, summary(&ours), case.peer.name(), summary(&theirs));
    }
    Ok(())
}

/// Each round has a fresh server, so that neither side carries the other's background work.
async fn round(server: Server, case: &'static Case) -> Result<Figures> {
    load::run(&server, case, WARM_UP).await?;
    load::run(&server, case, ROUND).await
}

fn summary(rounds: &[Figures]) -> String {
    let p99 = sorted(rounds.iter().map(|round| round.p99.as_secs_f64() * 1000.0))[rounds.len() / 2];
    format!("{} | {p99:.1} ms", spread(rounds.iter().map(|round| round.rate), 0))
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

/// The median, then the range.
fn spread(values: impl Iterator<Item = f64>, digits: usize) -> String {
    let values = sorted(values);
    format!("{:.digits$} ({:.digits$} to {:.digits$})", values[values.len() / 2], values[0], values[values.len() - 1])
}

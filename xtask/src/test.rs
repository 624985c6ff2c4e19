use anyhow::Result;
use xshell::{Shell, cmd};

use crate::agents::{EXAMPLES, TEST_GUESTS};
use crate::tools::{self, target};

pub fn run(sh: &Shell, filters: &[String]) -> Result<()> {
    cmd!(sh, "cargo test --locked --no-run").run()?;
    let host = target(sh).join("debug/agentyard");
    for guests in [EXAMPLES, TEST_GUESTS] {
        guests.build(sh, &[""; 0], || Ok(host.clone()))?;
    }
    tools::venv(sh, "a2a-1", "tests/clients/requirements-1.txt")?;
    tools::venv(sh, "a2a-0.3", "tests/clients/requirements-0.3.txt")?;
    tools::node_modules(sh, "tests/clients")?;
    if filters.is_empty() {
        crate::lint::run(sh)?;
        for example in ["fetch-go", "fetch-c"] {
            cmd!(sh, "{host} test guest-examples/{example}").run()?;
        }
    }
    Ok(cmd!(sh, "cargo test --locked --no-fail-fast -- {filters...}").run()?)
}

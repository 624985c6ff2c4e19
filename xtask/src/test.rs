use anyhow::Result;
use xshell::{Shell, cmd};

use crate::agents::{EXAMPLES, TEST_GUESTS};
use crate::tools::{self, target};

/// The suites that depend on the store. They run a second time, with each host on a PostgreSQL database.
const ON_BOTH_STORES: [&str; 17] = [
    "access::",
    "admin::",
    "bindings::",
    "delegation::",
    "durability::",
    "field_reports::",
    "imports::",
    "lifecycle::",
    "lifecycle_property::",
    "old_dialect::",
    "push::",
    "quotas::",
    "resume::",
    "secrets::",
    "shipping::",
    "tenants::",
    "timelines::",
];

pub fn run(sh: &Shell, filters: &[String]) -> Result<()> {
    cmd!(sh, "cargo test --locked --no-run").run()?;
    let host = target(sh).join("debug/agentyard");
    for guests in [EXAMPLES, TEST_GUESTS] {
        guests.build(sh, &[""; 0], || Ok(host.clone()))?;
    }
    tools::venv(sh, "a2a-1", "tests/clients/requirements-1.txt")?;
    tools::venv(sh, "a2a-0.3", "tests/clients/requirements-0.3.txt")?;
    tools::venv(sh, "mcp-1", "tests/clients/requirements-mcp-1.txt")?;
    tools::venv(sh, "mcp-2", "tests/clients/requirements-mcp-2.txt")?;
    tools::node_modules(sh, "tests/clients")?;
    tools::postgres(sh)?;
    tools::chromium(sh)?;
    if filters.is_empty() {
        crate::lint::run(sh)?;
        for example in ["fetch-go", "fetch-c", "shop/cart-js", "shop/search-py"] {
            cmd!(sh, "{host} test guest-examples/{example}").run()?;
        }
    }
    cmd!(sh, "cargo test --locked --no-fail-fast -- {filters...}").run()?;
    let is_chosen = |suite: &&str| filters.is_empty() || filters.iter().any(|filter| suite.starts_with(filter));
    let again: Vec<_> = ON_BOTH_STORES.into_iter().filter(is_chosen).collect();
    if !again.is_empty() {
        cmd!(sh, "cargo test --locked --test system -- {again...}").env("TEST_STORE", "postgres").run()?;
    }
    Ok(())
}

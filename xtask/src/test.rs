use anyhow::Result;
use xshell::{Shell, cmd};

use crate::agents::{self, RUST_EXAMPLES, package_flags};
use crate::tools::{self, WASM, target};

const TEST_GUESTS: &[&str] = &["hostile", "toolbox"];

pub fn run(sh: &Shell, filters: &[String]) -> Result<()> {
    agents::build(sh, &[])?;
    agents::rust(sh, "tests/guests", TEST_GUESTS, &target(sh).join("test-guests"))?;
    tools::venv(sh, "a2a-1", "tests/clients/requirements-1.txt")?;
    tools::venv(sh, "a2a-0.3", "tests/clients/requirements-0.3.txt")?;
    tools::node_modules(sh, "tests/clients")?;
    if filters.is_empty() {
        lint(sh)?;
    }
    Ok(cmd!(sh, "cargo test --locked --no-fail-fast -- {filters...}").run()?)
}

fn lint(sh: &Shell) -> Result<()> {
    tools::rust_linters(sh)?;
    cmd!(sh, "cargo fmt --all --check").run()?;
    let native = package_flags(&["agentyard", "bench", "xtask"]);
    cmd!(sh, "cargo clippy --locked --all-targets {native...} -- --deny warnings").run()?;
    let guests = package_flags(&[RUST_EXAMPLES, TEST_GUESTS, &["agentyard-sdk"]].concat());
    cmd!(sh, "cargo clippy --locked --target {WASM} {guests...} -- --deny warnings").run()?;

    let python = tools::venv(sh, "lint", "xtask/requirements.txt")?;
    cmd!(sh, "{python}/ruff check").run()?;
    cmd!(sh, "{python}/ruff format --check").run()?;
    Ok(cmd!(sh, "tests/clients/node_modules/.bin/biome ci").run()?)
}

//! Each language's usual formatter, linter and type checker. The guests must have been built.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::agents::{EXAMPLES, TEST_GUESTS, package_flags};
use crate::tools::{self, WASM, target};

/// The SDK's, less what is generated.
const OWN_GO_PACKAGES: [&str; 3] =
    ["agentyard", "agentyard/bindings/export_agentyard_agent_handler", "go.bytecodealliance.org/pkg/..."];

pub fn run(sh: &Shell) -> Result<()> {
    rust(sh)?;
    python(sh)?;
    javascript(sh)?;
    go(sh)
}

fn rust(sh: &Shell) -> Result<()> {
    tools::rust_linters(sh)?;
    cmd!(sh, "cargo fmt --all --check").run()?;
    let native = package_flags(&["agentyard", "bench", "xtask"]);
    cmd!(sh, "cargo clippy --locked --all-targets {native...} -- --deny warnings").run()?;
    let guests = package_flags(&[EXAMPLES.rust, TEST_GUESTS.rust, &["agentyard-sdk", "wasi-echo"]].concat());
    Ok(cmd!(sh, "cargo clippy --locked --target {WASM} {guests...} -- --deny warnings").run()?)
}

fn python(sh: &Shell) -> Result<()> {
    let lint = tools::venv(sh, "lint", "xtask/requirements.txt")?;
    cmd!(sh, "{lint}/ruff check").run()?;
    cmd!(sh, "{lint}/ruff format --check").run()?;

    let sdk = tools::venv(sh, "python-sdk", "sdk/python/requirements.txt")?;
    sh.remove_path("target/python-bindings")?;
    cmd!(sh, "{sdk}/componentize-py -d wit -w agent bindings target/python-bindings").run()?;
    cmd!(sh, "{sdk}/mypy --config-file sdk/python/pyproject.toml sdk/python/src").run()?;
    let peers = tools::venv(sh, "bench", "bench/peers/requirements.txt")?;
    let cache = target(sh).join("mypy");
    cmd!(sh, "{lint}/mypy --cache-dir {cache} --python-executable {peers}/python bench/peers/python_echo.py").run()?;
    for name in EXAMPLES.projects.iter().filter(|name| name.ends_with("-py")) {
        let _inside = sh.push_dir(format!("{}/{name}", EXAMPLES.source));
        cmd!(sh, "{sdk}/mypy agent.py").run()?;
    }
    Ok(())
}

/// `agentyard build` type-checks each TypeScript project itself.
fn javascript(sh: &Shell) -> Result<()> {
    cmd!(sh, "tests/clients/node_modules/.bin/biome ci --error-on-warnings").run()?;
    tools::node_modules(sh, "sdk/typescript")?;
    let _inside = sh.push_dir("sdk/typescript");
    cmd!(sh, "npx tsc").run()?;
    Ok(cmd!(sh, "npx tsc --project ../../host/console").run()?)
}

fn go(sh: &Shell) -> Result<()> {
    let files = cmd!(sh, "git ls-files *.go").read()?;
    let files = files.lines();
    let unformatted = cmd!(sh, "env gofmt -l {files...}").read()?;
    ensure!(unformatted.is_empty(), "run gofmt on:\n{unformatted}");
    for guests in [EXAMPLES, TEST_GUESTS] {
        for name in guests.projects.iter().filter(|name| name.ends_with("-go")) {
            let _inside = sh.push_dir(format!("{}/{name}", guests.source));
            cmd!(sh, "env GOOS=wasip1 GOARCH=wasm go vet . {OWN_GO_PACKAGES...}").run()?;
        }
    }
    Ok(())
}

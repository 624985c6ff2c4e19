//! Builds guests from source.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools::{self, WASM, target};

pub const RUST_EXAMPLES: &[&str] = &["conformance", "echo", "ordering", "probe"];

pub fn build(sh: &Shell, languages: &[String]) -> Result<()> {
    ensure!(languages.iter().all(|language| language == "rust"), "the examples are written in: rust");
    rust(sh, "guest-examples", RUST_EXAMPLES, &target(sh).join("agents"))
}

pub fn package_flags(packages: &[&str]) -> Vec<String> {
    packages.iter().map(|package| format!("--package={package}")).collect()
}

/// Puts each package's component in `into`, beside its grant if it has one.
pub fn rust(sh: &Shell, source: &str, packages: &[&str], into: &Path) -> Result<()> {
    tools::wasm_target(sh)?;
    let flags = package_flags(packages);
    cmd!(sh, "cargo build --locked --target {WASM} --profile guest {flags...}").run()?;
    sh.create_dir(into)?;
    for name in packages {
        sh.copy_file(
            target(sh).join(format!("{WASM}/guest/{}.wasm", name.replace('-', "_"))),
            into.join(format!("{name}.wasm")),
        )?;
        let grant = format!("{source}/{name}/{name}.toml");
        if sh.path_exists(&grant) {
            sh.copy_file(grant, into)?;
        }
    }
    Ok(())
}

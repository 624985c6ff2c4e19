//! Installs the tools that the other commands use.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub const WASM: &str = "wasm32-wasip2";

pub fn target(sh: &Shell) -> PathBuf {
    let root = sh.current_dir().canonicalize().unwrap_or_else(|_| sh.current_dir());
    root.join(sh.var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

pub fn wasm_target(sh: &Shell) -> Result<()> {
    if !sh.path_exists(cmd!(sh, "rustc --print target-libdir --target {WASM}").read()?) {
        cmd!(sh, "rustup target add {WASM}").run().context("install Rust's wasm32-wasip2 target")?;
    }
    Ok(())
}

pub fn rust_linters(sh: &Shell) -> Result<()> {
    for (command, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cmd!(sh, "cargo {command} --version").ignore_stderr().read().is_err() {
            cmd!(sh, "rustup component add {component}").run()?;
        }
    }
    Ok(())
}

/// Makes `target/venvs/NAME` hold the packages that `requirements` lists, and returns its `bin`.
pub fn venv(sh: &Shell, name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = target(sh).join("venvs").join(name);
    let (wanted, stamp) = (sh.read_file(requirements)?, folder.join("installed.txt"));
    if sh.read_file(&stamp).ok().as_ref() != Some(&wanted) {
        cmd!(sh, "python3 -m venv --clear {folder}").run().context("install Python 3.10 or later, with venv")?;
        cmd!(sh, "{folder}/bin/pip install --quiet --requirement {requirements}").run()?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(folder.join("bin"))
}

/// Installs the locked packages of the project in `folder`.
pub fn node_modules(sh: &Shell, folder: &str) -> Result<()> {
    let _inside = sh.push_dir(folder);
    let (wanted, stamp) = (sh.read_file("package-lock.json")?, "node_modules/.installed");
    if sh.read_file(stamp).ok().as_ref() != Some(&wanted) {
        cmd!(sh, "npm ci --no-audit --no-fund").run().context("install Node.js 20 or later, with npm")?;
        sh.write_file(stamp, wanted)?;
    }
    Ok(())
}

/// Puts PostgreSQL's server programs on the PATH. If the machine has none, they come from conda-forge.
pub fn postgres(sh: &Shell) -> Result<()> {
    let (folder, system) =
        (target(sh).join("postgres"), cmd!(sh, "pg_config --bindir").ignore_stderr().read().unwrap_or_default());
    sh.set_var("PATH", format!("{}:{system}:{}/bin", sh.var("PATH")?, folder.display()));
    if cmd!(sh, "env initdb --version").ignore_stderr().read().is_err() {
        let install = cmd!(sh, "micromamba create --quiet --yes --prefix {folder} --channel conda-forge postgresql");
        install.run().context("install PostgreSQL's server, or micromamba")?;
    }
    Ok(())
}

/// The benchmark's peer, of the same major version as the host's own.
pub fn wasmtime(sh: &Shell) -> Result<()> {
    let root = target(sh).join("wasmtime");
    let features =
        "run,serve,cranelift,pooling-allocator,parallel-compilation,component-model-async,gc,gc-drc,clap/default";
    let install = cmd!(sh, "cargo install --locked wasmtime-cli@48.0.8 --root {root}");
    Ok(install.args(["--no-default-features", "--features", features]).run()?)
}

/// For the console's tests. `CHROMIUM` may name another build of it.
pub fn chromium(sh: &Shell) -> Result<()> {
    if sh.var_os("CHROMIUM").is_none() && cmd!(sh, "chromium --version").ignore_stderr().read().is_err() {
        let as_root = if cmd!(sh, "id -u").read()? == "0" { "env" } else { "sudo" };
        let install = cmd!(sh, "{as_root} sh -c 'apt-get update -qq && apt-get install -qq -y chromium'");
        install.run().context("install Chromium, and put it on the PATH or name it in CHROMIUM")?;
    }
    Ok(())
}

/// Puts Go on the PATH. If the machine has none that is new enough, it comes from conda-forge.
pub fn go(sh: &Shell) -> Result<()> {
    let folder = target(sh).join("go");
    sh.set_var("PATH", format!("{}/bin:{}", folder.display(), sh.var("PATH")?));
    let version = cmd!(sh, "env go env GOVERSION").ignore_stderr().read().unwrap_or_default();
    if version.split('.').nth(1).and_then(|minor| minor.parse().ok()).is_none_or(|minor: u32| minor < 25) {
        let install = cmd!(sh, "micromamba create --quiet --yes --prefix {folder} --channel conda-forge go-nocgo=1.26");
        install.run().context("install Go 1.25 or later, or micromamba")?;
    }
    Ok(())
}

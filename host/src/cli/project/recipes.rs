//! How each language becomes a component.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Context;
use serde_json::Value;

use super::tool::{SystemTool, command, run};
use super::{Language, Project, bindings};

const RUST_TARGET: &str = "wasm32-wasip2";
/// Zig's own package, for its C compiler and WASI libc.
const ZIG: &str = "ziglang==0.15.2";

const CARGO: SystemTool = SystemTool {
    program: "cargo",
    version_flag: "--version",
    at_least: [1, 87],
    how_to_get: "get it at https://rustup.rs",
};
const NODE: SystemTool =
    SystemTool { program: "node", at_least: [20, 0], how_to_get: "get it at https://nodejs.org", ..CARGO };
const NPM: SystemTool = SystemTool { program: "npm", at_least: [9, 0], ..NODE };
const PYTHON: SystemTool = SystemTool {
    program: "python3",
    at_least: [3, 11],
    how_to_get: "get it at https://www.python.org/downloads",
    ..CARGO
};
const GO: SystemTool =
    SystemTool { program: "go", version_flag: "version", at_least: [1, 25], how_to_get: "get it at https://go.dev/dl" };

impl Project {
    pub(super) fn compile(&self, output: &Path) -> anyhow::Result<()> {
        match self.language {
            Language::Rust => self.rust(output),
            Language::Ts | Language::Js => self.javascript(output),
            Language::Python => run("", PYTHON.find(&self.folder)?.arg(".agent/sdk/build.py").arg(output)).map(drop),
            Language::Go => self.go(output),
            Language::C => self.c(output),
        }
    }

    fn rust(&self, output: &Path) -> anyhow::Result<()> {
        let mut cargo = CARGO.find(&self.folder)?;
        let library = run(
            "",
            command("rustc", &self.folder)
                .args(["--print", "target-libdir", "--target", RUST_TARGET])
                .stdout(Stdio::piped()),
        )?;
        if !Path::new(library.trim()).exists() {
            let added = run(
                "Adding Rust's WebAssembly target",
                command("rustup", &self.folder).args(["target", "add", RUST_TARGET]),
            );
            added.with_context(|| format!("this build needs Rust's {RUST_TARGET} target"))?;
        }
        cargo.args(["build", "--release", "--target", RUST_TARGET, "--message-format=json-render-diagnostics"]);
        let messages = run("", cargo.stdout(Stdio::piped()))?;
        let built =
            messages.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find_map(|message| {
                message["filenames"]
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str)
                    .find(|file| file.ends_with(".wasm"))
                    .map(PathBuf::from)
            });
        std::fs::copy(built.context("Cargo built no .wasm; put crate-type = [\"cdylib\"] under [lib]")?, output)?;
        Ok(())
    }

    fn javascript(&self, output: &Path) -> anyhow::Result<()> {
        let mut node = NODE.find(&self.folder)?;
        let wanted = || {
            ["package.json", "package-lock.json"]
                .map(|file| std::fs::read(self.folder.join(file)).unwrap_or_default())
                .concat()
        };
        self.install("node_modules/.agentyard", wanted, || {
            run(
                "Installing packages",
                NPM.find(&self.folder)?.args(["install", "--include=dev", "--no-audit", "--no-fund"]),
            )
        })?;
        run("", node.arg(".agent/sdk/build.mjs").arg(output)).map(drop)
    }

    fn go(&self, output: &Path) -> anyhow::Result<()> {
        let (mut go, core) = (GO.find(&self.folder)?, self.own("build/core.wasm"));
        go.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-ldflags=-checklinkname=0", "-o"])
            .arg(&core);
        run("Compiling", go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]))?;
        bindings::wrap(&core, output)
    }

    fn c(&self, output: &Path) -> anyhow::Result<()> {
        let python = || command(self.own("tools/bin/python"), &self.folder);
        self.install(
            ".agent/tools/.agentyard",
            || ZIG.into(),
            || {
                run(
                    "Installing the C compiler",
                    PYTHON.find(&self.folder)?.args(["-m", "venv", "--clear", ".agent/tools"]),
                )?;
                run("", python().args(["-m", "pip", "install", "--disable-pip-version-check", "--no-compile", ZIG]))
            },
        )?;

        let mut sources = Vec::new();
        for folder in [self.folder.clone(), self.own("sdk")] {
            let files = folder.read_dir()?.filter_map(|entry| Some(entry.ok()?.path()));
            let is_source = |file: &PathBuf| {
                file.extension().is_some_and(|kind| kind == "c")
                    && !file.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
            };
            sources.extend(files.filter(is_source));
        }
        sources.sort();
        let (mut zig, core) = (python(), self.own("build/core.wasm"));
        // -g keeps the functions' names for backtraces.
        zig.args([
            "-m",
            "ziglang",
            "cc",
            "-target",
            "wasm32-wasi",
            "-mexec-model=reactor",
            "-Os",
            "-g",
            "-UNDEBUG",
            "-Wall",
            "-I.agent/sdk",
        ]);
        zig.args(std::env::var("CFLAGS").unwrap_or_default().split_whitespace());
        run(
            "Compiling (the first time, the C library too)",
            zig.arg("-Wl,-z,stack-size=262144").args(sources).arg("-o").arg(&core),
        )?;
        bindings::wrap(&core, output)
    }

    /// Installs unless `stamp` shows that the same was installed before.
    fn install(
        &self,
        stamp: &str,
        wanted: impl Fn() -> Vec<u8>,
        install: impl FnOnce() -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let stamp = self.folder.join(stamp);
        if !std::fs::read(&stamp).is_ok_and(|installed| installed == wanted()) {
            install()?;
            std::fs::write(stamp, wanted())?;
        }
        Ok(())
    }
}

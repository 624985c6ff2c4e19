//! Starts each server on a free loopback port.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tempfile::TempDir;

pub struct Server {
    process: Child,
    pub address: String,
    /// The agent's path, with no trailing slash.
    pub base: String,
    _folder: Option<TempDir>,
}

#[derive(Clone, Copy)]
pub enum Peer {
    Rust,
    RustOneEvent,
    Python,
    PythonOneEvent,
    JavaScript,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "Rust SDK",
            Self::RustOneEvent => "Rust SDK, one event",
            Self::Python => "Python SDK",
            Self::PythonOneEvent => "Python SDK, one event",
            Self::JavaScript => "JS SDK, one event",
        }
    }

    pub fn start(self, target: &Path) -> Result<Server> {
        let (program, script) = match self {
            Self::Rust | Self::RustOneEvent => (target.join("release/rust-sdk-echo"), None),
            Self::Python | Self::PythonOneEvent => (target.join("venvs/bench/bin/python"), Some("python_echo.py")),
            Self::JavaScript => ("node".into(), Some("javascript_echo.mjs")),
        };
        let mut command = Command::new(program);
        command.args(script).args(matches!(self, Self::Rust | Self::Python).then_some("--every-event"));
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/peers")).env("NODE_ENV", "production");
        Server::start(command, String::new(), None)
    }
}

impl Server {
    /// With default settings. The data is under `target`, as the system's temporary folder may be in memory.
    pub fn agentyard(target: &Path, agent: &str) -> Result<Self> {
        let folder = tempfile::tempdir_in(target)?;
        let file = format!("{agent}.wasm");
        std::fs::copy(target.join("agents").join(&file), folder.path().join(&file))?;
        // Rounds share compiled code, and nothing else.
        std::fs::create_dir_all(target.join("bench-compiled"))?;
        std::fs::create_dir(folder.path().join(".agentyard"))?;
        std::os::unix::fs::symlink(target.join("bench-compiled"), folder.path().join(".agentyard/compiled"))?;
        let mut command = Command::new(target.join("release/agentyard"));
        command.args(["serve", ".", "--listen", "127.0.0.1:0"]).current_dir(&folder).env("AGENTYARD_LOG", "warn");
        Self::start(command, format!("/agents/{agent}"), Some(folder))
    }

    fn start(mut command: Command, base: String, folder: Option<TempDir>) -> Result<Self> {
        let mut process =
            command.stdout(Stdio::piped()).spawn().with_context(|| format!("cannot start {command:?}"))?;
        let first_line = BufReader::new(process.stdout.take().expect("piped above")).lines().next();
        let mut server = Self { process, address: String::new(), base, _folder: folder };
        server.address =
            first_line.context("the server ended")??.rsplit_once("http://").context("it gave no URL")?.1.into();
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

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
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "Rust SDK",
        }
    }

    pub fn start(self, target: &Path) -> Result<Server> {
        let command = match self {
            Self::Rust => Command::new(target.join("release/rust-sdk-echo")),
        };
        Server::start(command, String::new(), None)
    }
}

impl Server {
    /// With default settings. The data is under `target`, as the system's temporary folder may be in memory.
    pub fn agentyard(target: &Path, agent: &str) -> Result<Self> {
        let folder = tempfile::tempdir_in(target)?;
        let file = format!("{agent}.wasm");
        std::fs::copy(target.join("agents").join(&file), folder.path().join(&file))?;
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

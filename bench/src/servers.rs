//! Starts each server on a free loopback port.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::client::Endpoint;
use crate::target;

/// Peers ignore it, and are sent one as long as ours.
const NO_KEY: &str = "Bearer ay_0000000000000000000000000000000000000000000000000000000000000000";

pub struct Server {
    process: Child,
    pub endpoint: Endpoint,
}

impl Server {
    /// It must first print a line with its URL: on stdout, or else on stderr.
    fn start(mut command: Command, on_stderr: bool) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        let process = if on_stderr { command.stderr(writer) } else { command.stdout(writer) }.spawn();
        let process = process.with_context(|| format!("cannot start {command:?}"))?;
        drop(command);
        let endpoint = Endpoint { address: String::new(), path: String::new(), authorization: NO_KEY.into() };
        let mut server = Self { process, endpoint };
        let line = BufReader::new(reader).lines().next().context("the server ended")??;
        server.endpoint.address = line.rsplit_once("http://").context(line.clone())?.1.trim_end_matches('/').into();
        Ok(server)
    }

    pub fn upstream() -> Result<Self> {
        Self::start(Command::new(target().join("release/upstream")), false)
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.endpoint.address, self.endpoint.path)
    }

    /// The sum of these lines of one of its files in `/proc`.
    fn numbers(&self, file: &str, names: &[&str]) -> Result<f64> {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.process.id()))?;
        let lines = text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| names.contains(name));
        lines.map(|(_, value)| Ok(value.trim().trim_end_matches(" kB").parse::<f64>()?)).sum()
    }

    /// In MiB: its share of the resident pages, and its page tables.
    pub fn memory(&self) -> Result<f64> {
        Ok((self.numbers("smaps_rollup", &["Pss"])? + self.numbers("status", &["VmPTE"])?) / 1024.0)
    }

    pub fn peak_memory(&self) -> Result<f64> {
        Ok(self.numbers("status", &["VmHWM"])? / 1024.0)
    }

    pub fn bytes_written(&self) -> Result<f64> {
        self.numbers("io", &["write_bytes"])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[derive(Clone, Copy)]
pub enum Peer {
    Rust,
    RustOneEvent,
    RustGrpc,
    Wasmtime,
    Python,
    PythonOneEvent,
    JavaScript,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust | Self::RustGrpc => "Rust SDK",
            Self::RustOneEvent => "Rust SDK, one event",
            Self::Wasmtime => "`wasmtime serve`",
            Self::Python => "Python SDK",
            Self::PythonOneEvent => "Python SDK, one event",
            Self::JavaScript => "JS SDK, one event",
        }
    }

    /// Only the Python SDK takes a `database`.
    pub fn start(self, database: Option<&str>) -> Result<Server> {
        let built = |path| target().join(path);
        let (rust, python) = (built("release/rust-sdk-echo"), built("venvs/bench/bin/python"));
        let (program, arguments): (_, &[_]) = match self {
            Self::Rust => (rust, &["--every-event"]),
            Self::RustOneEvent => (rust, &[]),
            Self::RustGrpc => (rust, &["--every-event", "--grpc"]),
            Self::Wasmtime => (built("wasmtime/bin/wasmtime"), &["serve", "-Scli", "--addr=127.0.0.1:0"]),
            Self::Python => (python, &["python_echo.py", "--every-event"]),
            Self::PythonOneEvent => (python, &["python_echo.py"]),
            Self::JavaScript => ("node".into(), &["javascript_echo.mjs"]),
        };
        let (mut command, is_wasmtime) = (Command::new(program), matches!(self, Self::Wasmtime));
        command.args(arguments).args(is_wasmtime.then(|| built("wasm32-wasip2/guest/wasi_echo.wasm")));
        command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/peers")).env("NODE_ENV", "production");
        command.envs(database.map(|url| ("DATABASE_URL", url)));
        Server::start(command, is_wasmtime)
    }
}

/// A folder for agentyard to serve, with default settings. It is under `target`, as `/tmp` may be in memory.
pub struct Site {
    folder: TempDir,
    environment: Vec<(&'static str, String)>,
}

impl Site {
    /// Sites share compiled code, and nothing else.
    pub fn new() -> Result<Self> {
        let this = Self::uncompiled()?;
        fs::create_dir_all(target().join("bench-compiled"))?;
        std::os::unix::fs::symlink(target().join("bench-compiled"), this.path(".agentyard/compiled"))?;
        Ok(this)
    }

    pub fn uncompiled() -> Result<Self> {
        let this = Self { folder: tempfile::tempdir_in(target())?, environment: Vec::new() };
        fs::create_dir(this.path(".agentyard"))?;
        Ok(this)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn env(mut self, name: &'static str, value: &str) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    /// `name` is like `echo` or `acme/echo`, and ends in that of an example or a test guest.
    pub fn agent(self, name: &str, grant: &str) -> Result<Self> {
        let (file, to) = (format!("{}.wasm", name.rsplit('/').next().unwrap_or(name)), self.path("agents").join(name));
        let mut built = ["agents", "test-guests"].into_iter().map(|folder| target().join(folder).join(&file));
        fs::create_dir_all(to.with_file_name(""))?;
        fs::copy(built.find(|path| path.exists()).context(file.clone())?, to.with_extension("wasm"))?;
        fs::write(to.with_extension("toml"), grant)?;
        Ok(self)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(target().join("release/agentyard"));
        command.args(arguments).current_dir(&self.folder).envs(self.environment.clone()).env("AGENTYARD_LOG", "warn");
        command
    }

    /// Its key may call every agent, and its endpoint is that of `agent`.
    pub fn start(&self, agent: &str) -> Result<Server> {
        let made =
            self.command(&["key", "create", "--name", "bench", "--can", "admin"]).stderr(Stdio::null()).output()?;
        ensure!(made.status.success(), "cannot make a key");
        let mut server = Server::start(self.command(&["serve", "--listen", "127.0.0.1:0"]), false)?;
        server.endpoint.authorization = format!("Bearer {}", String::from_utf8(made.stdout)?.trim());
        server.endpoint = server.endpoint.of(agent);
        Ok(server)
    }
}

impl Endpoint {
    /// Another agent of the same host.
    pub fn of(&self, agent: &str) -> Self {
        let in_tenant = |(tenant, name)| format!("/tenants/{tenant}/agents/{name}");
        Self { path: agent.split_once('/').map_or(format!("/agents/{agent}"), in_tenant), ..self.clone() }
    }
}

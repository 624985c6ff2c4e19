//! A folder as an operator would lay it out, and the real binary serving it.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use tempfile::TempDir;

use super::{Agent, Binding, Postgres, eventually, target, wasm};

pub const BINARY: &str = env!("CARGO_BIN_EXE_agentyard");

/// A failed test shows what its hosts complained of.
impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.path("log")).unwrap_or_default();
            log.lines().filter(|line| !line.contains("\"INFO\"")).take(10).for_each(|line| eprintln!("{line:.500}"));
        }
    }
}

pub struct Site {
    folder: TempDir,
    environment: Vec<(String, String)>,
}

impl Site {
    /// With TEST_STORE=postgres it has a database of its own there.
    pub fn new() -> Self {
        match std::env::var("TEST_STORE").as_deref() {
            Ok("postgres") => Self::on(&Postgres::shared().new_database()),
            _ => Self::on_sqlite(),
        }
    }

    pub fn on(database_url: &str) -> Self {
        Self::on_sqlite().env("AGENTYARD_DATABASE_URL", database_url).env("AGENTYARD_SECRET_KEY", &"5e".repeat(32))
    }

    pub fn database_url(&self) -> Option<&str> {
        self.environment.iter().find(|(name, _)| name == "AGENTYARD_DATABASE_URL").map(|(_, url)| url.as_str())
    }

    pub fn on_sqlite() -> Self {
        let site = Self { folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), environment: Vec::new() };
        fs::create_dir(site.path("agents")).unwrap();
        site
    }

    pub fn with(agents: &[&str]) -> Self {
        agents.iter().fold(Self::new(), |site, name| site.agent(name, name, ""))
    }

    /// Serves the guest under `name`, with a grant unless that is empty.
    pub fn agent(self, name: &str, guest: &str, grant: &str) -> Self {
        self.write(&format!("agents/{name}.wasm"), wasm(guest));
        if !grant.is_empty() {
            self.write(&format!("agents/{name}.toml"), grant);
        }
        self
    }

    pub fn config(self, text: &str) -> Self {
        self.write("agentyard.toml", text);
        self
    }

    /// An empty value unsets the variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.retain(|(old, _)| old != name);
        self.environment.extend((!value.is_empty()).then(|| (name.into(), value.into())));
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("AGENTYARD_") || name.starts_with("OTEL_"))
        {
            command.env_remove(name);
        }
        command.env("XDG_CACHE_HOME", target().join("tmp/cache")).envs(self.environment.iter().cloned());
        command.args(arguments).current_dir(&self.folder);
        command
    }

    /// Runs `agentyard` here, off the test's thread, which may be serving an upstream.
    pub async fn run(&self, arguments: &[&str], input: &str) -> Ran {
        Ran::of(self.command(BINARY, arguments), input).await
    }

    pub fn start(self) -> Host {
        let command = self.command(BINARY, &["serve", "--listen", "127.0.0.1:0"]);
        self.launch(command)
    }

    /// Starts under shell commands such as `ulimit`.
    pub fn start_after(self, shell: &str) -> Host {
        let command = self.command("sh", &["-c", &format!("{shell}; exec \"$0\" serve --listen 127.0.0.1:0"), BINARY]);
        self.launch(command)
    }

    pub fn launch(self, mut command: Command) -> Host {
        let log = fs::File::options().append(true).create(true).open(self.path("log")).unwrap();
        let mut process = Process(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let line = lines.next().unwrap_or_else(|| panic!("the host did not start: {}", self.log())).unwrap();
        Host { url: line.rsplit(' ').next().unwrap().into(), lines: lines.into(), process, site: self }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub async fn logs(&self, text: &str) {
        eventually(&format!("the log says {text:?}"), async || self.log().contains(text)).await;
    }

    /// For agents that take long to compile.
    pub async fn serves(&self, agents: usize) {
        eventually("all have compiled", async || self.log().matches("\"serving\"").count() >= agents).await;
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub async fn of(mut command: Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The command may not read it.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let Output { status, stdout, stderr } =
            tokio::task::spawn_blocking(|| child.wait_with_output()).await.unwrap().unwrap();
        Self {
            code: status.code().unwrap(),
            out: String::from_utf8(stdout).unwrap(),
            err: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}\n{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn fails_with(&self, text: &str) {
        assert_eq!(self.code, 1, "{self:?}");
        super::assert_has(&self.err, text);
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Host {
    pub url: String,
    lines: parking_lot::Mutex<Lines<BufReader<ChildStdout>>>,
    process: Process,
    site: Site,
}

impl Deref for Host {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Host {
    pub fn agent(&self, name: &str) -> Agent {
        Agent::new(&self.url, name, Binding::JsonRpc)
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    /// From the second line that it printed.
    pub fn console_link(&self) -> String {
        self.lines.lock().next().unwrap().unwrap().trim_start_matches("console: ").into()
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process.0), signal).unwrap();
    }

    /// `kill -9`.
    pub fn kill(self) -> Site {
        self.site
    }

    /// SIGTERM, then waits for a clean exit.
    pub async fn terminate(mut self) -> Site {
        self.signal(rustix::process::Signal::TERM);
        eventually("the host exits", async || self.process.0.try_wait().unwrap().is_some()).await;
        assert!(self.process.0.wait().unwrap().success());
        self.site
    }

    pub fn open_files(&self) -> Vec<String> {
        let links = fs::read_dir(format!("/proc/{}/fd", self.process.0.id())).unwrap();
        links.filter_map(|link| Some(fs::read_link(link.ok()?.path()).ok()?.display().to_string())).collect()
    }

    /// The most memory that the host has held, in MiB.
    pub fn peak_memory(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.0.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
    }
}

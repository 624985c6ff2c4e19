//! Compiles each component once, in a child process with caps on time and memory.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, bail};
use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use wasmtime::Engine;

use super::{engine, machine};
use crate::ids::Digest;
use crate::policy::HostLimits;

/// Smaller components compile in moments, and get lanes of their own so that they never wait for large ones.
const SMALL: usize = 2 << 20;

pub struct Compiler {
    folder: PathBuf,
    /// Changes with wasmtime's version, its settings and the processor.
    engine_tag: String,
    reservation: usize,
    limits: HostLimits,
    small_lanes: Semaphore,
    large_lanes: Semaphore,
}

impl Compiler {
    pub fn new(engine: &Engine, reservation: usize, folder: PathBuf, limits: &HostLimits) -> io::Result<Self> {
        std::fs::create_dir_all(&folder)?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let (engine_tag, limits) = (format!("{:016x}", hasher.finish()), limits.clone());
        Ok(Self {
            folder,
            engine_tag,
            reservation,
            limits,
            small_lanes: Semaphore::new(4),
            large_lanes: Semaphore::new(2),
        })
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{digest}-{}.cwasm", self.engine_tag))
    }

    pub fn keep(&self, digests: &[Digest]) -> io::Result<()> {
        let kept: HashSet<_> = digests.iter().map(|digest| self.path(*digest)).collect();
        for entry in std::fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !kept.contains(&path) {
                std::fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Dropping the future kills the child.
    pub async fn compile(&self, digest: Digest, wasm: &[u8]) -> anyhow::Result<PathBuf> {
        let _lane = if wasm.len() < SMALL { &self.small_lanes } else { &self.large_lanes }.acquire().await?;
        let HostLimits { compile_time, compile_memory, .. } = self.limits;
        let output = tempfile::NamedTempFile::new_in(&self.folder)?;
        // The link still works after an upgrade has replaced the file, and is the same wasmtime.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let cpu_seconds = (compile_time.0.as_secs() as usize + 1) * machine::cores();
        let mut child = tokio::process::Command::new(program)
            .arg("compile-child")
            .args([self.reservation, compile_memory.0, cpu_seconds].map(|number| number.to_string()))
            .env_clear()
            // The allocator would otherwise reserve a gigabyte at a time, which counts against the cap.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            .stdin(Stdio::piped())
            .stdout(output.reopen()?)
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("cannot start the compiler")?;

        let mut input = child.stdin.take().expect("piped above");
        let run = async {
            // If the child stops reading, its exit status says why.
            let _ = input.write_all(wasm).await;
            drop(input);
            child.wait_with_output().await
        };
        let timed = tokio::time::timeout(compile_time.0, run).await;
        let ended = timed
            .ok()
            .with_context(|| format!("it takes too long to compile (limit: compile_time = {compile_time})"))??;
        let said = String::from_utf8_lossy(&ended.stderr);
        match ended.status.code() {
            Some(0) => {}
            Some(1) => bail!("it is not a valid component, or is cut short: {:.500}", said.trim()),
            _ if said.contains("alloc") || said.contains("memory") => {
                bail!("it takes too much memory to compile (limit: compile_memory = {compile_memory})")
            }
            _ => bail!("the compiler crashed ({}): {:.500}", ended.status, said.trim()),
        }
        tokio::fs::File::from_std(output.reopen()?).sync_all().await?;
        output.persist(self.path(digest))?;
        Ok(self.path(digest))
    }
}

/// The child's side: reads a component from stdin and writes machine code to stdout.
pub fn compile_in_this_process(reservation: usize, memory: u64, cpu_seconds: u64) -> anyhow::Result<()> {
    // The CPU limit ends a child whose parent was killed.
    for (resource, limit) in [(Resource::Data, memory), (Resource::Cpu, cpu_seconds), (Resource::Core, 0)] {
        let limit = rustix::process::getrlimit(resource).maximum.map_or(limit, |ceiling| limit.min(ceiling));
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
    }
    machine::lower_thread_priority();
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    let compiled = Engine::new(&engine::config(reservation))?.precompile_component(&wasm)?;
    let mut stdout = io::stdout().lock();
    stdout.write_all(&compiled)?;
    Ok(stdout.flush()?)
}

//! Runs a language's own tools.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

/// A program that the author must have, as it does not belong inside a project.
pub struct SystemTool {
    pub program: &'static str,
    pub version_flag: &'static str,
    pub at_least: [u32; 2],
    pub how_to_get: &'static str,
}

impl SystemTool {
    pub fn find(&self, folder: &Path) -> anyhow::Result<Command> {
        let Self { program, version_flag, at_least: [major, minor], how_to_get } = self;
        let needed = format!("this build needs {program} {major}.{minor} or later");
        let answer = Command::new(program).arg(version_flag).current_dir(folder).output();
        let answer = answer.ok().with_context(|| format!("{needed}, and it is not on the PATH; {how_to_get}"))?;
        let version = String::from_utf8_lossy(&answer.stdout);
        let numbers: Vec<u32> =
            version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect();
        ensure!(numbers[..] >= self.at_least[..], "{needed}, and found {:?}; {how_to_get}", version.trim());
        Ok(command(program, folder))
    }
}

pub fn command(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // Our stdout is for results.
    command.current_dir(folder).stdin(Stdio::null()).stdout(std::io::stderr()).stderr(Stdio::inherit());
    command
}

/// Says what is being done, unless `step` is empty, and lets the tool show its own progress.
/// Returns its stdout, if that was piped.
pub fn run(step: &str, command: &mut Command) -> anyhow::Result<String> {
    if !step.is_empty() {
        eprintln!("{step}");
    }
    let program = command.get_program().to_string_lossy().into_owned();
    let ended = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(ended.status.success(), "the build failed, as {program} says above");
    Ok(String::from_utf8(ended.stdout)?)
}

//! The commands.

mod audit;
mod build;
mod check;
mod conversation;
mod dev;
mod logging;
mod message;
mod new;
mod project;
mod remote;
mod run;
mod secret;
mod send;
mod serve;
mod settings;
mod signing_key;
mod tasks;
mod terminal;
mod test;
mod workbench;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use futures_util::future::LocalBoxFuture;

use self::logging::Audience;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve every .wasm file in a folder as an A2A agent
    Serve(serve::Args),
    /// Start a project for a new agent
    New(new::Args),
    /// Build a project into NAME.wasm
    Build(build::Args),
    /// Serve a project, and rebuild it on every save
    Dev(dev::Args),
    /// Run one task of an agent with no server, under its grant
    Run(run::Args),
    /// Build a project and run the cases in its tests folder, offline
    Test(test::Args),
    /// Validate a folder or a .wasm file, and compare what each agent asks for with its grant
    Check(check::Args),
    /// Send a message to any A2A agent and show the answer
    Send(send::Args),
    /// List, show, cancel or delete your tasks at an agent
    Tasks(tasks::Args),
    /// Manage the secrets that the host adds to agents' requests
    Secret(secret::Args),
    /// Manage the key that signs Agent Cards
    SigningKey(signing_key::Args),
    /// Show refused requests and changes to secrets and keys
    Audit(audit::Args),
    /// The process in which the host compiles a component
    #[command(hide = true)]
    CompileChild { reservation: usize, memory: u64, cpu_seconds: u64 },
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let audience = match command {
        Command::Serve(_) => Audience::Operator,
        Command::Dev(_) | Command::Run(_) => Audience::Author,
        _ => Audience::Other,
    };
    let block_on = |command| block_on(audience, command);
    let result = match command {
        Command::CompileChild { reservation, memory, cpu_seconds } => {
            // The parent quotes this in its own error.
            let compiled = crate::sandbox::compile_in_this_process(reservation, memory, cpu_seconds);
            return compiled
                .inspect_err(|error| eprintln!("{error:#}"))
                .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        }
        Command::Serve(args) => block_on(Box::pin(serve::run(args))),
        Command::New(args) => block_on(Box::pin(new::run(args))),
        Command::Build(args) => block_on(Box::pin(build::run(args))),
        Command::Dev(args) => block_on(Box::pin(dev::run(args))),
        Command::Run(args) => block_on(Box::pin(run::run(args))),
        Command::Test(args) => block_on(Box::pin(test::run(args))),
        Command::Check(args) => block_on(Box::pin(check::run(args))),
        Command::Send(args) => block_on(Box::pin(send::run(args))),
        Command::Tasks(args) => block_on(Box::pin(tasks::run(args))),
        Command::Secret(args) => block_on(Box::pin(secret::run(args))),
        Command::SigningKey(args) => block_on(Box::pin(signing_key::run(args))),
        Command::Audit(args) => block_on(Box::pin(audit::run(args))),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // As in `agentyard tasks URL | head`.
        Err(error)
            if error.downcast_ref().is_some_and(|io: &std::io::Error| io.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", terminal::inert(&format!("{error:#}")));
            ExitCode::from(if error.is::<conversation::Paused>() { 3 } else { 1 })
        }
    }
}

fn block_on(audience: Audience, command: LocalBoxFuture<anyhow::Result<()>>) -> anyhow::Result<()> {
    logging::start(audience)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // A thread that is reading stdin would hold an orderly shutdown up for ever.
    runtime.shutdown_timeout(std::time::Duration::from_millis(200));
    result
}

#[test]
fn the_commands_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}

//! The commands.

mod admin_api;
mod audit;
mod backup;
mod build;
mod check;
mod console;
mod conversation;
mod deploy;
mod dev;
mod host;
mod key;
mod logging;
mod logs;
mod message;
mod new;
mod project;
mod remote;
mod replay;
mod run;
mod secret;
mod send;
mod serve;
mod settings;
mod signing_key;
mod source;
mod tasks;
mod tenant;
mod terminal;
mod test;
mod trace;
mod usage;
mod workbench;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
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
    /// Show what happened in a task, or export it for replay
    Trace(trace::Args),
    /// Show what agents logged and called
    Logs(logs::Args),
    /// Run an exported task again, offline, and show the first difference
    Replay(replay::Args),
    /// Upload an agent to a running host
    Deploy(deploy::Deploy),
    /// Put an uploaded agent's earlier version back
    Rollback(deploy::Rollback),
    /// Show the uploads that wait for approval, or approve one
    Approve(deploy::Approve),
    /// Create, list and revoke API keys
    Key(key::Args),
    /// List, set, suspend, export and erase tenants
    Tenant(tenant::Args),
    /// Report what turns used, by tenant, agent, caller and day
    Usage(usage::Args),
    /// Print a link that signs you in to the console
    Console(console::Args),
    /// Copy the store to a new folder, while it is being served
    Backup(backup::Backup),
    /// Move an installation from its folder to an empty PostgreSQL database
    Move(backup::Move),
    /// Manage the secrets that the host adds to agents' requests
    Secret(secret::Args),
    /// Manage the key that signs Agent Cards
    SigningKey(signing_key::Args),
    /// Show who changed what, and the requests that were refused
    Audit(audit::Args),
    /// Print the JSON Schema of a grant or of agentyard.toml
    Schema {
        /// Which file
        of: Schema,
    },
    /// Print a script that completes these commands in a shell
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
    /// The process in which the host compiles a component
    #[command(hide = true)]
    CompileChild { reservation: usize, memory: u64, cpu_seconds: u64 },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Schema {
    Grant,
    Config,
}

fn print_schema(of: Schema) -> anyhow::Result<()> {
    let schema = match of {
        Schema::Grant => schemars::schema_for!(crate::policy::Grant),
        Schema::Config => schemars::schema_for!(crate::policy::Config),
    };
    Ok(terminal::say(serde_json::to_string_pretty(&schema)?)?)
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The library panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agentyard", &mut script);
    Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let audience = match command {
        Command::Serve(_) => Audience::Operator,
        Command::Dev(_) | Command::Run(_) | Command::Replay(_) => Audience::Author,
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
        Command::Trace(args) => block_on(Box::pin(trace::run(args))),
        Command::Logs(args) => block_on(Box::pin(logs::run(args))),
        Command::Replay(args) => block_on(Box::pin(replay::run(args))),
        Command::Deploy(args) => block_on(Box::pin(args.run())),
        Command::Rollback(args) => block_on(Box::pin(args.run())),
        Command::Approve(args) => block_on(Box::pin(args.run())),
        Command::Key(args) => block_on(Box::pin(key::run(args))),
        Command::Tenant(args) => block_on(Box::pin(tenant::run(args))),
        Command::Usage(args) => block_on(Box::pin(usage::run(args))),
        Command::Console(args) => block_on(Box::pin(console::run(args))),
        Command::Backup(args) => block_on(Box::pin(args.run())),
        Command::Move(args) => block_on(Box::pin(args.run())),
        Command::Schema { of } => print_schema(of),
        Command::Completions { shell } => print_completions(shell),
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
            let is_waiting = error.is::<conversation::Paused>() || error.is::<deploy::Waiting>();
            eprintln!("{}: {}", if is_waiting { "waiting" } else { "error" }, terminal::inert(&format!("{error:#}")));
            ExitCode::from(if is_waiting { 3 } else { 1 })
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
    Cli::command().debug_assert();
}

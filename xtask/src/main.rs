//! The project's own commands. Each installs what it needs under `target/`.

mod agents;
mod lint;
mod test;
mod tools;

use std::path::PathBuf;

use anyhow::{Result, bail};
use xshell::{Shell, cmd};

use self::agents::{EXAMPLES, TEST_GUESTS};
use self::tools::{WASM, target};

const USAGE: &str = "usage: cargo xtask COMMAND
  demo               build the host and the Rust examples, and serve them
  test [FILTER...]   check format, lints and types, and run every test; with a filter, only those tests
  agents [LANG...]   build the example agents into target/agents
    bench [CASE...]    run the benchmark beside its peers";

fn main() -> Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("demo", rest)) => demo(&sh, rest),
        Some(("test", filters)) => test::run(&sh, filters),
        Some(("agents", languages)) => EXAMPLES.build(&sh, languages, || release_host(&sh)),
        Some(("bench", rest)) => bench(&sh, rest),
        _ => bail!(USAGE),
    }
}

fn release_host(sh: &Shell) -> Result<PathBuf> {
    cmd!(sh, "cargo build --locked --release").run()?;
    Ok(target(sh).join("release/agentyard"))
}

fn demo(sh: &Shell, serve_arguments: &[String]) -> Result<()> {
    use std::os::unix::process::CommandExt;

    let (host, agents, data) = (release_host(sh)?, target(sh).join("agents"), target(sh).join("demo"));
    EXAMPLES.build(sh, &["rust"], || Ok(host.clone()))?;
    let listen = serve_arguments.iter().skip_while(|argument| *argument != "--listen").nth(1);
    let address = listen.cloned().or(sh.var("AGENTYARD_LISTEN").ok()).unwrap_or("127.0.0.1:8080".into());
    println!(
        r#"
Try these in another terminal:

  {host} send http://{address}/agents/ordering "blue mugs"

  curl http://{address}/agents/echo -H 'Content-Type: application/json' -H 'A2A-Version: 1.0' \
    -d '{{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{{"message":{{"messageId":"1","role":"ROLE_USER","parts":[{{"text":"hello"}}]}}}}}}'
For a shop whose supervisor delegates to agents in three languages (guest-examples/shop), build the other two first:

  cargo xtask agents js python
  {host} send http://{address}/agents/supervisor "a teapot"
"#,
        host = host.display(),
    );
    Err(std::process::Command::from(cmd!(sh, "{host} serve {agents} --data {data} {serve_arguments...}")).exec().into())
}

fn bench(sh: &Shell, arguments: &[String]) -> Result<()> {
    for guests in [EXAMPLES, TEST_GUESTS] {
        guests.build(sh, &["rust", "js", "python"], || release_host(sh))?;
    }
    cmd!(sh, "cargo build --locked --target {WASM} --profile guest --package wasi-echo").run()?;
    tools::wasmtime(sh)?;
    tools::postgres(sh)?;
    tools::venv(sh, "bench", "bench/peers/requirements.txt")?;
    tools::node_modules(sh, "bench/peers")?;
    // Apart from the host, so that the peer's features are not merged into its build.
    cmd!(sh, "cargo build --locked --release --package bench").run()?;
    let target = target(sh);
    Ok(cmd!(sh, "{target}/release/bench {arguments...}").run()?)
}

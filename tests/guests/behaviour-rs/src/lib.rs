//! The behaviour that every language's SDK must show. The message's first word chooses it.

use agentyard_sdk::state::Scope;
use agentyard_sdk::{Card, Message, Outcome, Part, Result, config, http, json, llm, log, peers, task, tools};

agentyard_sdk::agent!(describe, handle);

fn describe() -> Card {
    Card::new("Behaviour", "Does what the message's first word says.")
}

fn handle(message: Message) -> Result<Outcome> {
    let text = message.text();
    let (command, argument) = text.split_once(' ').unwrap_or((&text, ""));
    let summary = match command {
        "stream" => {
            let mut stream = task::Stream::default();
            (0..argument.parse()?).for_each(|number: u32| stream.send(Part::text(number.to_string())));
            String::new()
        }
        "count" => {
            let count = Scope::Task.update("count", |count: Option<u32>| Ok(count.unwrap_or(0) + 1))?;
            return Ok(Outcome::input_required(count.to_string()));
        }
        "done" => format!("{} {}", Scope::Task.get::<u32>("count")?.unwrap_or(0), task::history().len()),
        "http" => match http::get(argument).send() {
            Ok(response) => format!("{} {}", { response.status }, response.text()?),
            Err(error) => format!("error {}", error.code),
        },
        "delegate" => delegate()?,
        "resume" => resume(argument)?,
        "throw" => explode()?,
        "spin" => loop {
            std::hint::black_box(());
        },
        "random" => format!("{:x}", wasip2::random::random::get_random_u64()),
        "config" => config::get(argument).unwrap_or("none".into()),
        "log" => {
            log::write(log::Level::Info, argument);
            String::new()
        }
        _ => task::info().task_id,
    };
    Ok(Outcome::completed(summary))
}

fn delegate() -> Result<String> {
    let echoed = peers::named("echo").send([Part::text("hi")])?.artifacts.remove(0).parts.remove(0);
    let said = llm::chat(&json!({ "messages": [{ "role": "user", "content": "hello" }] })).answer()?;
    let (listed, total) = (tools::list()?, tools::invoke("add", &json!({ "a": 1, "b": 2 }))?);
    Ok([echoed.as_text().unwrap_or_default(), said.text(), &listed[0].name, &total.text()].join("|"))
}

fn resume(url: &str) -> Result<String> {
    let drawn =
        format!("{} {}", wasip2::random::random::get_random_u64(), std::time::UNIX_EPOCH.elapsed()?.as_millis());
    task::publish(Part::text(&drawn));
    let first = http::post(&format!("{url}/first")).body(&*drawn).send()?.text()?;
    http::get(&format!("{url}/wait")).send()?.text()?;
    Ok(format!("{drawn} {first}"))
}

fn explode() -> Result<String> {
    Err("boom")?
}

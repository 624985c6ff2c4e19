//! The behaviour that every language's SDK must show. The message's first word chooses it.

use agentyard_sdk::state::Scope;
use agentyard_sdk::{Card, Message, Outcome, Part, Result, config, http, log, task};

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

fn explode() -> Result<String> {
    Err("boom")?
}

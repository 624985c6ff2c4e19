use agentyard_sdk::{Card, Message, Outcome, Result};

agentyard_sdk::agent!(describe, handle);

fn describe() -> Card {
    Card::new("{{name}}", "Greets whoever it is told about.")
}

fn handle(message: Message) -> Result<Outcome> {
    Ok(Outcome::completed(format!("Hello, {}!", message.text())))
}

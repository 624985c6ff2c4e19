use agentyard_sdk::{Artifact, Card, Message, Outcome, Result, Skill};

agentyard_sdk::agent!(describe, handle);

fn describe() -> Card {
    let skill = Skill::new("echo", "Echo", "Returns any text, file or data unchanged.");
    Card::new("Echo", "Returns the parts that it was sent.").skill(skill.tags(&["echo", "test"]).examples(&["hello"]))
}

fn handle(message: Message) -> Result<Outcome> {
    Ok(Outcome::completed("").with(Artifact::new(message.parts)))
}

//! Takes an order, and asks for whatever is missing.

mod draft;

use agentyard_sdk::state::Scope;
use agentyard_sdk::{Artifact, Ask, Card, Message, Outcome, Part, Result, Role, Skill, Value, json, task};

use draft::Draft;

agentyard_sdk::agent!(describe, handle);

fn describe() -> Card {
    let about = "Orders a quantity of one item, given as text or as {\"item\", \"quantity\"}. \
                 Orders with the same optional \"key\" are placed once.";
    let skill = Skill::new("place-order", "Place an order", about)
        .tags(&["ordering", "shop"])
        .examples(&["3 blue mugs", r#"{"item": "mug", "quantity": 3, "key": "cart-17"}"#]);
    Card::new("Ordering", "Places an order for an item and a quantity.")
        .skill(skill)
        .input_modes(&["text/plain", "application/json"])
        .output_modes(&["application/json", "text/plain"])
        .ask(Ask::agent_state("Remembers each order's key, so that a repeated order is placed once."))
}

fn handle(message: Message) -> Result<Outcome> {
    let mut draft = Draft::default();
    for said in task::history().iter().chain([&message]).filter(|said| said.role == Role::User) {
        draft.learn(said);
    }
    let Some(item) = draft.item else {
        return Ok(Outcome::input_required("Which item would you like?"));
    };
    let Some(quantity) = draft.quantity else {
        return Ok(Outcome::input_required(format!("What quantity of {item} would you like? Give a whole number.")));
    };

    let info = task::info();
    let mut order = json!({ "orderId": format!("order-{}", info.task_id), "item": item, "quantity": quantity });
    if let Some(key) = draft.key {
        // Keyed by caller too, so that one caller cannot read another's order by guessing its key.
        let owner = if info.caller.anonymous { &info.context_id } else { &info.caller.id };
        let key = json!([owner, key]).to_string();
        order = Scope::Agent.update(&key, |placed: Option<Value>| Ok(placed.unwrap_or_else(|| order.clone())))?;
    }
    let text = |field: &str| order[field].as_str().unwrap_or_default().to_owned();
    let summary = format!("Ordered {} x {}. The order id is {}.", order["quantity"], text("item"), text("orderId"));
    Ok(Outcome::completed(summary).with(Artifact::from(Part::data(order)).named("order")))
}

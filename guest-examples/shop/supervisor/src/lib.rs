//! Sells one product by delegating: a Python agent searches, a Rust one orders, and a JavaScript one keeps the cart.

use agentyard_sdk::peers::{self, Update};
use agentyard_sdk::state::Scope;
use agentyard_sdk::{Artifact, Ask, Card, Message, Outcome, Part, Result, Skill, Value, config, json, task};
use serde::{Deserialize, Serialize};

agentyard_sdk::agent!(describe, handle);

const TRIES: usize = 4;

#[derive(Deserialize, Serialize)]
struct Product {
    item: String,
    stock: u32,
}

#[derive(Deserialize)]
struct Found {
    products: Vec<Product>,
}

/// An order whose question is with the user.
#[derive(Deserialize, Serialize)]
struct Open {
    product: Product,
    task_id: String,
}

fn describe() -> Card {
    let skill = Skill::new("shop", "Buy something", "Finds a product, orders it and puts it in the cart.")
        .tags(&["shop"])
        .examples(&["3 blue mugs", "a teapot", "a kettle"]);
    Card::new("Shop", "Sells mugs, teapots and the like, through three other agents.")
        .skill(skill)
        .ask(Ask::peer("search-py", "Finds products."))
        .ask(Ask::peer("ordering", "Places orders."))
        .ask(Ask::peer("cart-js", "Keeps the cart."))
}

fn handle(message: Message) -> Result<Outcome> {
    let (text, info) = (message.text(), task::info());
    let (product, waiting) = match Scope::Task.get("open")? {
        Some(Open { product, task_id }) => (product, Some(task_id)),
        None => match search(&text)? {
            Some(product) => (product, None),
            None => return Ok(Outcome::input_required("Which product would you like? We have mugs and teapots.")),
        },
    };
    let quantity = text.split_whitespace().find_map(|word| word.trim_matches(['.', '!', 'x']).parse::<u32>().ok());
    if product.stock < quantity.unwrap_or(1) {
        waiting.map(|task_id| peers::cancel("ordering", &task_id)).transpose()?;
        let result = json!({ "status": "out-of-stock", "item": product.item, "inStock": product.stock });
        return Ok(finish(format!("Sorry, we have {} x {}.", product.stock, product.item), result));
    }

    let request = peers::named("ordering").key(&format!("order {}", info.turn)).answering(&waiting.unwrap_or_default());
    let placed = send_once(request, json!({ "item": product.item, "quantity": quantity }))?;
    if placed.state == "input-required" {
        Scope::Task.set("open", &Open { product, task_id: placed.task_id.clone() })?;
        return Ok(Outcome::input_required(placed.text()));
    }
    let order: Value = placed.data()?.ok_or_else(|| format!("The order was not placed: {}", placed.text()))?;
    let line = json!({ "add": { "item": order["item"], "quantity": order["quantity"] } });
    let cart = peers::named("cart-js").in_context(&info.context_id).send([Part::data(line)])?;
    let result = json!({ "status": "ordered", "order": order, "cart": cart.data::<Value>()? });
    Ok(finish(format!("{} {}", placed.text(), cart.text()), result))
}

fn search(text: &str) -> Result<Option<Product>> {
    let found: Option<Found> = peers::with_skill("product-search").send([Part::text(text)])?.data()?;
    Ok(found.ok_or("The search failed.")?.products.into_iter().next())
}

/// After a timeout the order may have been placed. The request's key makes each further try the same message.
fn send_once(request: peers::Request, order: Value) -> Result<Update> {
    let mut patience: u32 = config::get("order_timeout_ms").map_or(Ok(2000), |ms| ms.parse())?;
    for _ in 0..TRIES {
        match request.clone().timeout_ms(patience).send([Part::data(order.clone())]) {
            Err(error) if error.code == "outcome-unknown" => task::progress("Still waiting for the order."),
            answer => return Ok(answer?),
        }
        patience = patience.saturating_mul(4).max(1000);
    }
    Err("The order may or may not have been placed.".into())
}

fn finish(summary: String, result: Value) -> Outcome {
    Outcome::completed(summary).with(Artifact::from(Part::data(result)).named("result"))
}

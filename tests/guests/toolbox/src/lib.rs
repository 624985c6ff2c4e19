//! Uses each import on request: `{"use": NAME, ...}` gives an artifact with `{"ok": ...}` or `{"error": ...}`.

mod services;

use std::fs;

use agentyard_sdk::state::Scope;
use agentyard_sdk::{Ask, Card, Message, Outcome, Part, Result, Skill, Value, config, http, json, log, task};

agentyard_sdk::agent!(describe, handle);

fn describe() -> Card {
    Card::new("Toolbox ☕", "Uses each import on request.")
        .version("2.1.0")
        .skill(Skill::new("tools", "Tools", "Public skill.").tags(&["Kit"]))
        .extended_skill(Skill::new("hidden", "Hidden", "Only in the extended card."))
        .extension("urn:test:optional", "May be activated.", false)
        .input_modes(&["application/json", "image/*"])
        .ask(Ask::http("https://api.example.com/v1/*", &["POST"], "Places orders."))
        .may_reply()
}

fn handle(message: Message) -> Result<Outcome> {
    let order: Value = message.data()?.unwrap_or_default();
    let outcome = match order["end"].as_str() {
        Some("reply") => Outcome::reply("a bare reply"),
        Some("ask") => Outcome::input_required("go on"),
        Some("auth") => Outcome::auth_required("sign in"),
        Some("reject") => Outcome::rejected("not for me"),
        Some("error") => return Err("it went wrong".into()),
        _ => Outcome::completed(""),
    };
    let result = match run(&order, &message) {
        Ok(Value::Null) if order["end"] == "reply" => return Ok(outcome),
        Ok(value) => json!({ "ok": value }),
        Err(error) => json!({ "error": error.to_string() }),
    };
    Ok(outcome.with(Part::data(result)))
}

fn run(order: &Value, message: &Message) -> Result<Value> {
    let text = |key: &str| order[key].as_str().unwrap_or_default();
    let scope = match text("scope") {
        "agent" => Scope::Agent,
        "context" => Scope::Context,
        _ => Scope::Task,
    };
    Ok(match text("use") {
        "info" => serde_json::from_str(&agentyard_sdk::bindings::agentyard::agent::task::info())?,
        "details" => message.details(),
        "history" => task::history().iter().map(|said| json!([format!("{:?}", said.role), said.text()])).collect(),
        "read" => task::read(text("id"))?,
        "progress" => json!(task::progress(text("text"))),
        "file" => json!(task::publish(Part::file(text("name"), "text/plain", text("text")))),
        "config" => json!(config::get(text("key"))),
        "log" => {
            log::write(log::Level::Info, text("text"));
            json!(println!("{}", text("text")))
        }
        "get" => json!(scope.get::<Value>(text("key"))?),
        "set" => json!(scope.set(text("key"), &order["value"])?),
        "remove" => json!(scope.remove(text("key"))?),
        "keys" => json!(scope.keys(text("prefix"))?),
        "take" => json!(
            scope.update(text("key"), |left: Option<u64>| Ok(left
                .and_then(|n| n.checked_sub(1))
                .ok_or("sold out")?))?
        ),
        "http" => fetch(order)?,
        "race" => {
            let urls = order["urls"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let pending: Vec<_> = urls.map(|url| http::get(url).start()).collect();
            json!(agentyard_sdk::first_ready(&pending, order["ms"].as_u64().map(|ms| ms as u32)))
        }
        "read-file" => fs::read_to_string(text("path"))?.into(),
        "write-file" => fs::write(text("path"), text("text")).and_then(|()| fs::read_to_string(text("path")))?.into(),
        "link" => json!(fs::hard_link(text("path"), text("to"))?),
        "list" => fs::read_dir(text("path"))?.count().into(),
        "environment" => std::env::vars().count().into(),
        "connect" => json!(std::net::TcpStream::connect(text("address")).map(drop)?),
        "all" => order["each"].as_array().into_iter().flatten().map(|one| run(one, message)).collect::<Result<_>>()?,
        "add" => json!(scope.update(text("key"), |sum: Option<u64>| Ok(sum.unwrap_or(0) + 1))?),
        "sleep" => json!(std::thread::sleep(std::time::Duration::from_millis(order["ms"].as_u64().unwrap_or(0)))),
        "panic" => panic!("asked to"),
        _ => services::run(order)?,
    })
}

/// With `"stream": true`, publishes each piece of the body as it comes.
fn fetch(order: &Value) -> Result<Value> {
    let text = |key: &str| order[key].as_str().unwrap_or_default();
    let mut request = http::Request::new(order["method"].as_str().unwrap_or("GET"), text("url")).body(text("body"));
    for (name, value) in order["headers"].as_object().into_iter().flatten() {
        request = request.header(name, value.as_str().unwrap_or_default());
    }
    let mut response = request.send()?;
    while order["stream"] == true
        && let Some(piece) = response.chunk()?
    {
        task::publish(Part::text(String::from_utf8(piece)?));
    }
    let headers: Value = response.headers.iter().cloned().collect();
    Ok(json!({ "status": response.status, "headers": headers, "body": response.text()? }))
}

//! Peers, models and tools.

use agentyard_sdk::{Part, Result, Value, json, llm, peers, task, tools};

fn shown(update: peers::Update) -> Result<Value> {
    let texts: Vec<_> =
        update.artifacts.iter().flat_map(|artifact| &artifact.parts).filter_map(Part::as_text).collect();
    let (said, data) = (update.text(), update.data::<Value>()?);
    Ok(
        json!({ "peer": update.peer, "taskId": update.task_id, "state": update.state, "said": said, "texts": texts, "data": data }),
    )
}

/// A failure is `{"code", "message"}`.
fn or_failure(result: Result<Value>) -> Result<Value> {
    result.or_else(|failure| match failure.downcast_ref::<agentyard_sdk::Error>() {
        Some(error) => Ok(json!({ "code": error.code, "message": error.message })),
        None => Err(failure),
    })
}

fn start(order: &Value) -> peers::Delegation {
    let text = |key: &str| order[key].as_str();
    let mut request = text("skill").map_or_else(|| peers::named(text("peer").unwrap_or_default()), peers::with_skill);
    request = request.answering(text("taskId").unwrap_or_default());
    request = text("key").into_iter().fold(request, peers::Request::key);
    request = order["ms"].as_u64().into_iter().fold(request, |request, ms| request.timeout_ms(ms as u32));
    let part = text("text").map_or_else(|| Part::data(order["data"].clone()), Part::text);
    if order["stream"] == true { request.streaming() } else { request }.start([part])
}

fn follow(mut delegation: peers::Delegation) -> Result<Value> {
    let mut before = Vec::new();
    loop {
        let update = delegation.update()?.ok_or("no last update")?;
        if update.last {
            let mut last = shown(update)?;
            last["before"] = before.into();
            return Ok(last);
        }
        before
            .extend(update.artifacts.iter().flat_map(|chunk| &chunk.parts).filter_map(Part::as_text).map(String::from));
    }
}

fn chat(request: &Value) -> Result<Value> {
    let mut chat = llm::chat(request);
    while let Some(text) = chat.text()? {
        task::publish(Part::text(text));
    }
    let answer = chat.answer()?;
    let calls: Vec<_> = answer.tool_calls().iter().map(|call| [call.id, call.name, call.arguments]).collect();
    Ok(json!({ "text": answer.text(), "calls": calls, "reason": answer.finish_reason, "tokens": answer.tokens }))
}

pub fn run(order: &Value) -> Result<Value> {
    let text = |key: &str| order[key].as_str().unwrap_or_default();
    let attempt = || match text("use") {
        "find" => Ok(peers::find(order["skill"].as_str())?.into_iter().map(|peer| peer.name).collect()),
        "send" => follow(start(order)),
        "send-all" => {
            let all: Vec<_> = order["each"].as_array().into_iter().flatten().map(start).collect();
            all.into_iter().map(|one| or_failure(follow(one))).collect()
        }
        "cancel" => shown(peers::cancel(text("peer"), text("taskId"))?),
        "chat" => chat(&order["request"]),
        "tools" => Ok(tools::list()?.iter().map(tools::Tool::for_model).collect()),
        "invoke" => {
            let output = tools::invoke(text("name"), &order["arguments"])?;
            Ok(json!({ "text": output.text(), "isError": output.is_error }))
        }
        // The arguments and the result are text, since a `Value` rounds large numbers.
        "invoke-text" => {
            let call = agentyard_sdk::bindings::agentyard::agent::tools::invoke(text("name"), text("arguments"));
            Ok(String::from_utf8(call.read()?.unwrap_or_default())?.into())
        }
        _ => Ok(Value::Null),
    };
    or_failure(attempt())
}

//! The shop and the assistant, as their manuals describe them.

use crate::support::*;

fn grant(example: &str) -> String {
    std::fs::read_to_string(target().join(format!("agents/{example}.toml"))).unwrap()
}

#[tokio::test]
async fn the_shop_passes_questions_up_and_answers_down_and_orders_once() {
    let site = Site::with(&["ordering", "cart-js", "search-py"]).config(SLOW_MACHINE).agent(
        "shop",
        "supervisor",
        &grant("supervisor"),
    );
    let host =
        site.agent("hasty", "supervisor", &format!("[config]\norder_timeout_ms = 0\n{}", grant("supervisor"))).start();
    host.serves(5).await;
    let shop = host.agent("shop");
    let asked = shop.send(text("a teapot, please")).await;
    assert_eq!(
        (state(&asked), said(&asked)),
        ("INPUT_REQUIRED", "What quantity of teapot would you like? Give a whole number.")
    );
    let done = result(&shop.send(answering(&asked, text("2"))).await);
    assert_eq!(
        (&done["status"], &done["order"]["quantity"], &done["cart"]),
        (&json!("ordered"), &json!(2), &json!({ "items": [{ "item": "teapot", "quantity": 2 }] }))
    );
    assert_eq!(
        result(&shop.send(text("a kettle")).await),
        json!({ "status": "out-of-stock", "item": "kettle", "inStock": 0 })
    );

    let story = host.story(&host.agent("hasty").send(text("3 mugs")).await).await;
    assert_has(entries(&story, "peer").concat(), "outcome-unknown");
    let orders = items(&story["children"]).iter().filter(|child| child["agent"] == "ordering").count();
    assert_eq!((&story["state"], orders), (&json!("completed"), 1));
}

#[tokio::test]
async fn the_assistant_streams_and_runs_the_tool_that_its_model_asks_for() {
    let model = Upstream::start(|seen| {
        let last = items(&seen.json()["messages"]).last().unwrap().clone();
        let call = |fields: Value| json!({ "tool_calls": [with(fields, "index", 0)] });
        let opening =
            call(json!({ "id": "c1", "type": "function", "function": { "name": "add", "arguments": "{\"a\": 20," } }));
        match last["role"].as_str() {
            Some("tool") => model_says(&["It is ", last["content"].as_str().unwrap(), "."], 7),
            _ => {
                model_reply(vec![opening, call(json!({ "function": { "arguments": " \"b\": 22}" } }))], "tool_calls", 5)
            }
        }
    })
    .await;
    let tools = server(python("mcp-2"), "mcp_server.py", &[]);
    let site = Site::new().config(&format!("{SLOW_MACHINE}\n[models.chat]\nurl = \"{}\"", model.url));
    let host = site
        .agent(
            "assistant",
            "assistant-py",
            &format!("{}\n[[tools]]\nurl = \"{}\"\nallow = [\"add\"]", grant("assistant-py"), tools.url),
        )
        .start();
    host.serves(1).await;
    let events = host.agent("assistant").stream(text("What is 20 + 22?")).await.rest().await;
    assert_eq!(streamed(&events), ["It is ", "42", "."]);
    assert_eq!(model.seen()[0].json()["tools"][0]["function"]["name"], "add");
    assert_eq!(host.story(&events[0]["task"]).await["total"]["tokens"], 12);
    assert!(
        std::fs::read_to_string(repository().join("guest-examples/assistant-py/agent.py")).unwrap().lines().count()
            < 60
    );
}

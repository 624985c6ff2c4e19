//! The peer for `wasmtime serve`: it answers a `SendMessage` with a finished task, and checks and keeps nothing.

use std::io::{Read, Write};

use serde_json::{Value, json};
use wasip2::http::types::{Fields, IncomingRequest, OutgoingBody, OutgoingResponse, ResponseOutparam};

wasip2::http::proxy::export!(Echo);

struct Echo;

impl wasip2::exports::http::incoming_handler::Guest for Echo {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        let (incoming, mut bytes) = (request.consume().unwrap(), Vec::new());
        incoming.stream().unwrap().read_to_end(&mut bytes).unwrap();
        let call: Value = serde_json::from_slice(&bytes).unwrap();
        let message = &call["params"]["message"];
        let task = json!({
            "id": message["messageId"],
            "status": { "state": "TASK_STATE_COMPLETED" },
            "artifacts": [{ "artifactId": "echo", "parts": message["parts"] }],
            "history": [message],
        });
        let answer = json!({ "jsonrpc": "2.0", "id": call["id"], "result": { "task": task } }).to_string();
        let headers = [("content-type", "application/json".into()), ("content-length", answer.len().to_string())];
        let headers = Fields::from_list(&headers.map(|(name, value)| (name.into(), value.into()))).unwrap();
        let response = OutgoingResponse::new(headers);
        let body = response.body().unwrap();
        ResponseOutparam::set(out, Ok(response));
        body.write().unwrap().write_all(answer.as_bytes()).unwrap();
        OutgoingBody::finish(body, None).unwrap();
    }
}

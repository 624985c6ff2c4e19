//! Language models, as the grant's `[llm]` names them: `llm::chat(&json!({"messages": [...]})).answer()?.text()`.

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::bindings::agentyard::agent::calls::Call;
use crate::bindings::agentyard::agent::llm as host;
use crate::calls::{UnderWay, ended_early, read_json};

/// Starts a chat completion. The request is OpenAI's; `wit/services.wit` lists its keys.
pub fn chat(request: &Value) -> Chat {
    Chat { call: host::chat(&request.to_string()), answer: None }
}

pub struct Chat {
    call: Call,
    answer: Option<Answer>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Answer {
    /// It can be added to `messages` as it is.
    pub message: Value,
    pub finish_reason: String,
    pub tokens: u64,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct ToolCall<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// JSON, unless the model got it wrong.
    pub arguments: &'a str,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Piece {
    Whole(Answer),
    Text { text: String },
}

impl UnderWay for Chat {
    fn call(&self) -> &Call {
        &self.call
    }
}

impl Chat {
    /// The next piece of text, as it arrives.
    pub fn text(&mut self) -> Result<Option<String>, Error> {
        if self.answer.is_none() {
            match read_json(&self.call)? {
                Piece::Text { text } => return Ok(Some(text)),
                Piece::Whole(answer) => self.answer = Some(answer),
            }
        }
        Ok(None)
    }

    pub fn answer(mut self) -> Result<Answer, Error> {
        while self.text()?.is_some() {}
        self.answer.ok_or_else(ended_early)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Answer {
    pub fn text(&self) -> &str {
        text(&self.message["content"])
    }

    pub fn tool_calls(&self) -> Vec<ToolCall<'_>> {
        let calls = self.message["tool_calls"].as_array().into_iter().flatten();
        calls
            .map(|call| ToolCall {
                id: text(&call["id"]),
                name: text(&call["function"]["name"]),
                arguments: text(&call["function"]["arguments"]),
            })
            .collect()
    }
}

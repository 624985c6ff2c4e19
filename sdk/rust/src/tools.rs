//! Tools on MCP servers, as the grant's `[[tools]]` name them: `tools::invoke("add", &json!({"a": 1, "b": 2}))?.text()`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Error;
use crate::bindings::agentyard::agent::calls::Call;
use crate::bindings::agentyard::agent::tools as host;
use crate::calls::{UnderWay, read_json};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

impl Tool {
    /// As an item of the `tools` of [`llm::chat`](crate::llm::chat).
    pub fn for_model(&self) -> Value {
        json!({ "type": "function", "function": { "name": self.name, "description": self.description, "parameters": self.input_schema } })
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Output {
    /// MCP's content blocks.
    pub content: Vec<Value>,
    pub structured_content: Value,
    /// The tool ran, and reports a failure of its own.
    pub is_error: bool,
}

impl Output {
    /// The text blocks, one to a line.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }
}

pub fn list() -> Result<Vec<Tool>, Error> {
    read_json(&host::list())
}

pub fn invoke(name: &str, arguments: &Value) -> Result<Output, Error> {
    start(name, arguments).result()
}

/// Returns at once, so that several can be under way.
pub fn start(name: &str, arguments: &Value) -> Pending {
    Pending(host::invoke(name, &arguments.to_string()))
}

pub struct Pending(Call);

impl UnderWay for Pending {
    fn call(&self) -> &Call {
        &self.0
    }
}

impl Pending {
    pub fn result(self) -> Result<Output, Error> {
        read_json(&self.0)
    }
}

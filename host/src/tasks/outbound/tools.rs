//! `tools.list` and `tools.invoke`.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::{Outbound, Outcome, fault, not_started};
use crate::clients::McpClient;
use crate::egress::Holder;
use crate::sandbox::journal::{Cause, News};

impl Outbound {
    /// A session serves one turn, so that no caller's state at the server reaches another's.
    async fn session(&self, position: usize) -> Outcome<&McpClient> {
        let server = &self.turn.agent.grant.tools[position];
        let connect =
            || McpClient::connect(self.line(&server.rule, Holder::Tenant, &self.turn.span.trace), &server.url);
        self.sessions[position].get_or_try_init(connect).await.map_err(not_started)
    }

    async fn granted_tools(&self, position: usize) -> Outcome<Vec<Value>> {
        let mut tools = self.session(position).await?.tools().await.map_err(not_started)?;
        tools.retain(|tool| self.turn.agent.grant.tools[position].allow.iter().any(|name| *name == tool.name));
        let shown = |tool: &rmcp::model::Tool| json!({ "name": tool.name, "description": tool.description.as_deref().unwrap_or_default(), "inputSchema": tool.input_schema });
        Ok(tools.iter().map(shown).collect())
    }

    pub(super) async fn list_tools(self: Arc<Self>) -> Outcome<News> {
        Ok(News::only(
            &try_join_all((0..self.sessions.len()).map(|position| self.granted_tools(position))).await?.concat(),
        ))
    }

    pub(super) async fn invoke_tool(self: Arc<Self>, name: String, arguments: String) -> Outcome<News> {
        let Some(position) = self.turn.agent.grant.tools.iter().position(|server| server.allow.contains(&name)) else {
            let name = format!("{name:.128}");
            let remedy = format!("allow = [{}]  # in the [[tools]] table of its server\n", toml::Value::from(&*name));
            return Err(self
                .refuse("tool-refused", format!("the tool {name}"), "no [[tools]] table allows it", remedy)
                .await);
        };
        if let Some(place) = crate::heavy::run(arguments.len(), || crate::a2a::wide_integers(&arguments).next()) {
            let number = &arguments[place];
            return Err(Cause::Invalid.fault(format!("{number:.40} needs more than 64 bits; pass it as a string")));
        }
        let invalid = |problem| Cause::Invalid.fault(format!("the arguments must be a JSON object: {problem}"));
        let arguments = serde_json::from_str(&arguments).map_err(invalid)?;
        let session = self.session(position).await?;
        session.prepare_to_call().await.map_err(not_started)?;
        let result = session.call(name, arguments).await.map_err(fault)?;
        let is_error = result.is_error.unwrap_or(false);
        Ok(News::only(
            &json!({ "content": result.content, "structuredContent": result.structured_content, "isError": is_error }),
        ))
    }
}

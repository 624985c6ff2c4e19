//! Reading what happened: usage, the audit log, tasks and logs.

use serde::Deserialize;
use serde_json::json;

use super::{Admin, answer};
use crate::a2a::{Error, Result, State};
use crate::ids::{Name, TaskId};
use crate::server::response::{self, Response};
use crate::server::{held, rest};
use crate::store::Search;
use crate::tasks::inspection::{self, TaskSummary};
use crate::tenants::Ability::Admin as Administer;
use crate::tenants::usage::{self, Selection};

const MAX_SEARCH_TEXT: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Query {
    agent: Option<Name>,
    state: Option<String>,
    q: String,
    page_size: Option<u32>,
    page_token: String,
    limit: Option<u32>,
    after: Option<i64>,
    format: Option<String>,
}

fn within(field: &str, given: Option<u32>, default: u32, most: u32) -> Result<u32> {
    Some(given.unwrap_or(default))
        .filter(|size| (1..=most).contains(size))
        .ok_or_else(|| Error::invalid(field, format!("must be from 1 to {most}")))
}

impl Admin<'_> {
    pub(super) async fn usage(&self) -> Result<Response> {
        let query = rest::query::<Selection>(self.head)?.query(self.scope(Administer).await?)?;
        let (by, rows) = (query.by, self.server.store.usage(query).await?);
        match rest::query::<Query>(self.head)?.format.as_deref() {
            None | Some("json") => answer(rows),
            Some("csv") => Ok(response::bytes(
                "text/csv; charset=utf-8",
                usage::csv(usage::table(by, &Vec::from_iter(rows.iter().map(|row| json!(row))))),
            )),
            Some(_) => Err(Error::invalid("format", "must be json or csv")),
        }
    }

    pub(super) async fn audit(&self) -> Result<Response> {
        let (scope, query) = (self.scope(Administer).await?, rest::query::<Query>(self.head)?);
        answer(self.server.store.audit_log(&scope, within("limit", query.limit, 100, 1000)?).await?)
    }

    pub(super) async fn search(&self) -> Result<Response> {
        let (scope, query) = (self.scope(Administer).await?, rest::query::<Query>(self.head)?);
        let text = query.q.trim();
        if let Some(id) = TaskId::parse(text)
            && let Some(found) = self.server.store.inspect(&scope, id).await?
        {
            return answer(json!({ "tasks": [TaskSummary::from(found.summary)], "nextPageToken": "" }));
        }
        if text.len() > MAX_SEARCH_TEXT {
            return Err(Error::invalid("q", format!("is longer than {MAX_SEARCH_TEXT} bytes")));
        }
        let state = |word: String| match &*word {
            "replied" => Ok(State::Unspecified),
            word => State::from_word(word).ok_or_else(|| Error::invalid("state", format!("{word:?} is not a state"))),
        };
        let before = (!query.page_token.is_empty()).then(|| query.page_token.parse()).transpose();
        let search = Search {
            scope,
            agent: query.agent,
            state: query.state.map(state).transpose()?,
            text: (!text.is_empty()).then(|| text.into()),
            before: before.map_err(|_| Error::invalid("pageToken", "is not one that this host gave out"))?,
            limit: within("pageSize", query.page_size, 50, 500)? as usize,
        };
        let (found, next) = self.server.store.search(search).await?;
        let tasks: Vec<_> = found.into_iter().map(TaskSummary::from).collect();
        answer(json!({ "tasks": tasks, "nextPageToken": next.map(|key| key.to_string()).unwrap_or_default() }))
    }

    pub(super) async fn story(&self, id: &str) -> Result<Response> {
        answer(inspection::story(&self.server.store, &self.scope(Administer).await?, id).await?)
    }

    pub(super) async fn replay_file(&self, id: &str) -> Result<Response> {
        let scope = self.scope(Administer).await?;
        // It holds a whole component, so a tenant has one made at a time.
        let _one_at_a_time = self.key.account.uploading.lock().await;
        let file = inspection::replay_file(&self.server.store, &scope, id).await?;
        let (head, body) = tokio::task::block_in_place(|| answer(file))?.into_parts();
        Ok(Response::from_parts(head, held::hold(body, &self.key.account.share)?))
    }

    pub(super) async fn logs(&self) -> Result<Response> {
        let (scope, query) = (self.scope(Administer).await?, rest::query::<Query>(self.head)?);
        let (lines, next) = inspection::log_lines(&self.server.store, &scope, query.agent, query.after).await?;
        answer(json!({ "lines": lines, "next": next }))
    }
}

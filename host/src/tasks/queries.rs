//! Get, list and subscribe.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::follower::Follower;
use super::updates::{Updates, View};
use super::{Call, Service, parse_id};
use crate::a2a::{Error, ErrorKind, ListRequest, Result, State, Task, TaskPage, TaskRequest, Timestamp};
use crate::store::{Cursor, Detail, ListQuery};

impl Service {
    pub(super) async fn get(&self, call: &Call, request: &TaskRequest) -> Result<Task> {
        let stored = self.find(&call.owner, parse_id(&request.id)?, Detail::Artifacts).await?;
        Ok(stored.task.with_history(request.history_length))
    }

    pub(super) async fn subscribe(&self, call: &Call, request: &TaskRequest) -> Result<Updates> {
        let id = parse_id(&request.id)?;
        let follower = Follower::new(self.store.clone(), self.hub.open(&call.owner, id));
        let stored = self.find(&call.owner, id, Detail::Artifacts).await?;
        let state = stored.task.status.state;
        if state.is_terminal() {
            return Err(ErrorKind::UnsupportedOperation
                .error(format!("the task is {}, so it has no more events", state.word())));
        }
        Ok(View::of(call, stored, follower, None)?.until(State::is_terminal))
    }

    pub(super) async fn list(&self, call: &Call, request: &ListRequest) -> Result<TaskPage> {
        call.require_identity("list tasks")?;
        let unreadable = || Error::invalid("pageToken", "is not one that this host gave out");
        let token = Some(&request.page_token).filter(|token| !token.is_empty());
        let query = ListQuery {
            context_id: Some(request.context_id.clone()).filter(|id| !id.is_empty()),
            state: Some(request.status).filter(|state| *state != State::Unspecified),
            since: request.status_timestamp_after,
            after: token.map(|token| decode(token).ok_or_else(unreadable)).transpose()?,
            limit: request.page_size() as usize,
            detail: if request.include_artifacts { Detail::Artifacts } else { Detail::History },
        };
        let listing = self.store.list(&call.owner, query).await?;
        let shown = |mut task: Task| {
            if request.include_artifacts {
                task.artifacts.get_or_insert_default();
            }
            task.with_history(request.history_length)
        };
        Ok(TaskPage {
            tasks: listing.tasks.into_iter().map(shown).collect(),
            next_page_token: listing.next.map(encode).unwrap_or_default(),
            page_size: request.page_size(),
            total_size: listing.total.try_into().unwrap_or(i32::MAX),
        })
    }
}

/// Starts every token, so that stray text is refused and not read as a place in the list.
const TOKEN_MARK: &[u8] = b"ay1";

fn encode(cursor: Cursor) -> String {
    URL_SAFE_NO_PAD.encode([TOKEN_MARK, &cursor.stamp.0.to_be_bytes(), &cursor.key.to_be_bytes()].concat())
}

fn decode(token: &str) -> Option<Cursor> {
    let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
    let (stamp, key) = bytes.strip_prefix(TOKEN_MARK)?.split_first_chunk()?;
    Some(Cursor { stamp: Timestamp(i64::from_be_bytes(*stamp)), key: i64::from_be_bytes(key.try_into().ok()?) })
}

//! The parameters and results of the eleven operations.

use serde::{Deserialize, Serialize};

use super::message::{check_id, check_length, check_object};
use super::protojson::{flag, int, list, or_default};
use super::{Error, Json, Message, Result, State, Task, Timestamp};

const DEFAULT_PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;
/// Longer values would not fit in the headers of a webhook's request.
const MAX_PUSH_FIELD: usize = 8 << 10;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(expecting = "an object")]
pub struct SendRequest {
    pub message: Message,
    #[serde(default, deserialize_with = "or_default")]
    pub configuration: SendConfiguration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct SendConfiguration {
    #[serde(alias = "accepted_output_modes", deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    pub accepted_output_modes: Vec<String>,
    #[serde(alias = "task_push_notification_config", skip_serializing_if = "Option::is_none")]
    pub task_push_notification_config: Option<Box<PushConfig>>,
    #[serde(alias = "history_length", deserialize_with = "int", skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
    #[serde(alias = "return_immediately", deserialize_with = "flag")]
    pub return_immediately: bool,
}

impl SendRequest {
    pub fn validate(&self) -> Result<()> {
        self.message.validate()?;
        check_object("metadata", &self.metadata)?;
        check_length("configuration.acceptedOutputModes", self.configuration.accepted_output_modes.len())?;
        check_history("configuration.historyLength", self.configuration.history_length)?;
        self.configuration.task_push_notification_config.as_deref().map_or(Ok(()), PushConfig::validate)
    }

    /// About how many bytes this takes in memory.
    pub fn size(&self) -> usize {
        let modes: usize = self.configuration.accepted_output_modes.iter().map(String::len).sum();
        self.message.size() + modes + self.metadata.as_ref().map_or(0, |json| json.as_str().len())
    }
}

/// Names a task, for get, cancel and subscribe.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct TaskRequest {
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    #[serde(alias = "history_length", deserialize_with = "int", skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
}

impl TaskRequest {
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), history_length: None }
    }

    pub fn validate(&self) -> Result<()> {
        check_id("id", &self.id)?;
        check_history("historyLength", self.history_length)
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct ListRequest {
    #[serde(alias = "context_id", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    pub status: State,
    #[serde(alias = "page_size", deserialize_with = "int", skip_serializing_if = "Option::is_none")]
    pub page_size: Option<i32>,
    #[serde(alias = "page_token", deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub page_token: String,
    #[serde(alias = "history_length", deserialize_with = "int", skip_serializing_if = "Option::is_none")]
    pub history_length: Option<i32>,
    #[serde(alias = "status_timestamp_after", skip_serializing_if = "Option::is_none")]
    pub status_timestamp_after: Option<Timestamp>,
    #[serde(alias = "include_artifacts", deserialize_with = "flag")]
    pub include_artifacts: bool,
}

impl ListRequest {
    pub fn page_size(&self) -> i32 {
        self.page_size.unwrap_or(DEFAULT_PAGE)
    }

    pub fn validate(&self) -> Result<()> {
        if !(1..=MAX_PAGE).contains(&self.page_size()) {
            return Err(Error::invalid("pageSize", format!("must be from 1 to {MAX_PAGE}")));
        }
        check_history("historyLength", self.history_length)
    }
}

fn check_history(field: &str, length: Option<i32>) -> Result<()> {
    if length.is_some_and(i32::is_negative) { Err(Error::invalid(field, "must not be negative")) } else { Ok(()) }
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TaskPage {
    pub tasks: Vec<Task>,
    pub next_page_token: String,
    pub page_size: i32,
    pub total_size: i32,
}

/// Its `Debug` leaves out the URL and the credentials.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "a push notification config")]
pub struct PushConfig {
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
    #[serde(deserialize_with = "or_default")]
    pub url: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,
}

impl std::fmt::Debug for PushConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PushConfig").field("id", &self.id).finish_non_exhaustive()
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Authentication {
    #[serde(deserialize_with = "or_default")]
    pub scheme: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub credentials: String,
}

impl PushConfig {
    pub fn validate(&self) -> Result<()> {
        if !self.id.is_empty() {
            check_id("id", &self.id)?;
        }
        if self.url.is_empty() {
            return Err(Error::invalid("url", "is required"));
        }
        let mut fields = vec![("url", &self.url), ("token", &self.token)];
        if let Some(Authentication { scheme, credentials }) = &self.authentication {
            check_id("authentication.scheme", scheme)?;
            fields.extend([("authentication.scheme", scheme), ("authentication.credentials", credentials)]);
        }
        match fields.iter().find(|(_, value)| value.len() > MAX_PUSH_FIELD || value.contains(char::is_control)) {
            Some((field, _)) => {
                Err(Error::invalid(*field, format!("must be one line of at most {MAX_PUSH_FIELD} bytes")))
            }
            None => Ok(()),
        }
    }
}

/// Names one of a task's push configs, or a page of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct PushRequest {
    #[serde(alias = "task_id", deserialize_with = "or_default")]
    pub task_id: String,
    #[serde(deserialize_with = "or_default")]
    pub id: String,
    #[serde(alias = "page_size", deserialize_with = "int")]
    pub page_size: Option<i32>,
    #[serde(alias = "page_token", deserialize_with = "or_default")]
    pub page_token: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PushPage {
    pub configs: Vec<PushConfig>,
    pub next_page_token: String,
}

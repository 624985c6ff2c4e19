//! The parameters and results of 0.3's methods.

use serde::{Deserialize, Serialize};

use super::objects::{Event, Message, Task};
use crate::a2a::protojson::{int, list, or_default};
use crate::a2a::{self, Json, Method, Operation, Output, PushRequest, Result, parse};

#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object")]
pub struct SendParams {
    message: Message,
    #[serde(default, deserialize_with = "or_default")]
    configuration: Configuration,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    #[serde(deserialize_with = "list")]
    accepted_output_modes: Vec<String>,
    blocking: Option<bool>,
    #[serde(deserialize_with = "int", skip_serializing_if = "Option::is_none")]
    history_length: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    push_notification_config: Option<PushConfig>,
}

impl From<&a2a::SendRequest> for SendParams {
    fn from(a2a::SendRequest { message, configuration, metadata }: &a2a::SendRequest) -> Self {
        let configuration = Configuration {
            accepted_output_modes: configuration.accepted_output_modes.clone(),
            blocking: Some(!configuration.return_immediately),
            history_length: configuration.history_length,
            push_notification_config: configuration.task_push_notification_config.as_deref().map(PushConfig::from),
        };
        Self { message: message.into(), configuration, metadata: metadata.clone() }
    }
}

impl SendParams {
    fn upgrade(self) -> Result<a2a::SendRequest> {
        let old = self.configuration;
        let configuration = a2a::SendConfiguration {
            accepted_output_modes: old.accepted_output_modes,
            task_push_notification_config: old.push_notification_config.map(|push| push.upgrade(String::new()).into()),
            history_length: old.history_length,
            return_immediately: old.blocking == Some(false),
        };
        Ok(a2a::SendRequest { message: self.message.try_into()?, configuration, metadata: self.metadata })
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct PushConfig {
    #[serde(deserialize_with = "or_default")]
    id: String,
    url: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    token: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    authentication: Option<Authentication>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Authentication {
    #[serde(deserialize_with = "list")]
    schemes: Vec<String>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    credentials: String,
}

impl From<&a2a::PushConfig> for PushConfig {
    fn from(config: &a2a::PushConfig) -> Self {
        let a2a::PushConfig { id, url, token, authentication, .. } = config.clone();
        let old = |new: a2a::Authentication| Authentication { schemes: vec![new.scheme], credentials: new.credentials };
        Self { id, url, token, authentication: authentication.map(old) }
    }
}

impl PushConfig {
    fn upgrade(self, task_id: String) -> a2a::PushConfig {
        let authentication = self.authentication.map(|old| a2a::Authentication {
            scheme: old.schemes.into_iter().next().unwrap_or_default(),
            credentials: old.credentials,
        });
        a2a::PushConfig { id: self.id, task_id, url: self.url, token: self.token, authentication }
    }
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskPushConfig {
    task_id: String,
    push_notification_config: PushConfig,
}

impl From<&a2a::PushConfig> for TaskPushConfig {
    fn from(config: &a2a::PushConfig) -> Self {
        Self { task_id: config.task_id.clone(), push_notification_config: config.into() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PushParams {
    /// The task's.
    id: String,
    #[serde(default, deserialize_with = "or_default")]
    push_notification_config_id: String,
}

pub fn parse_operation(method: Method, params: &str) -> Result<Operation> {
    let send = || parse::<SendParams>(params)?.upgrade();
    let push = || {
        let PushParams { id, push_notification_config_id } = parse(params)?;
        Ok(PushRequest { task_id: id, id: push_notification_config_id, ..PushRequest::default() })
    };
    match method {
        Method::Send => send().map(Operation::Send),
        Method::Stream => send().map(Operation::Stream),
        Method::CreatePush => {
            let TaskPushConfig { task_id, push_notification_config } = parse(params)?;
            Ok(Operation::CreatePush(push_notification_config.upgrade(task_id)))
        }
        Method::GetPush => push().map(Operation::GetPush),
        Method::ListPush => push().map(Operation::ListPush),
        Method::DeletePush => push().map(Operation::DeletePush),
        unchanged => Operation::parse(unchanged, params),
    }
}

pub fn output(output: &Output) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Old<'a> {
        Sent(Event),
        Task(Task),
        Push(TaskPushConfig),
        Pushes(Vec<TaskPushConfig>),
        Null,
        Unchanged(&'a Output),
    }

    match output {
        Output::Sent(response) => Old::Sent(Event::new(response, true)),
        Output::Task(task) => Old::Task(task.into()),
        Output::Push(config) => Old::Push(config.into()),
        Output::Pushes(page) => Old::Pushes(page.configs.iter().map(TaskPushConfig::from).collect()),
        Output::Empty => Old::Null,
        Output::Card(_) | Output::Tasks(_) => Old::Unchanged(output),
    }
}

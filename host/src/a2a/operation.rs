//! The eleven operations, whichever binding carries them.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::message::check_id;
use super::{
    Error, ListRequest, PushConfig, PushPage, PushRequest, Result, SendRequest, StreamResponse, Task, TaskPage,
    TaskRequest, Version, parse,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    CreatePush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

/// Each method's name in 1.0 (on JSON-RPC and gRPC) and in 0.3.
const NAMES: [(Method, &str, Option<&str>); 11] = [
    (Method::Send, "SendMessage", Some("message/send")),
    (Method::Stream, "SendStreamingMessage", Some("message/stream")),
    (Method::Get, "GetTask", Some("tasks/get")),
    (Method::List, "ListTasks", None),
    (Method::Cancel, "CancelTask", Some("tasks/cancel")),
    (Method::Subscribe, "SubscribeToTask", Some("tasks/resubscribe")),
    (Method::CreatePush, "CreateTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/set")),
    (Method::GetPush, "GetTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/get")),
    (Method::ListPush, "ListTaskPushNotificationConfigs", Some("tasks/pushNotificationConfig/list")),
    (Method::DeletePush, "DeleteTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/delete")),
    (Method::ExtendedCard, "GetExtendedAgentCard", Some("agent/getAuthenticatedExtendedCard")),
];

impl Method {
    pub fn name(self, version: Version) -> Option<&'static str> {
        let (_, current, old) = NAMES[self as usize];
        if version == Version::V1 { Some(current) } else { old }
    }

    pub fn named(name: &str, version: Version) -> Option<Self> {
        NAMES.iter().map(|(method, ..)| *method).find(|method| method.name(version) == Some(name))
    }

    pub fn streams(self) -> bool {
        matches!(self, Self::Stream | Self::Subscribe)
    }
}

#[derive(Debug)]
pub enum Operation {
    Send(SendRequest),
    Stream(SendRequest),
    Get(TaskRequest),
    List(ListRequest),
    Cancel(TaskRequest),
    Subscribe(TaskRequest),
    CreatePush(PushConfig),
    GetPush(PushRequest),
    ListPush(PushRequest),
    DeletePush(PushRequest),
    ExtendedCard,
}

impl Operation {
    pub fn parse(method: Method, params: &str) -> Result<Self> {
        Ok(match method {
            Method::Send => Self::Send(parse(params)?),
            Method::Stream => Self::Stream(parse(params)?),
            Method::Get => Self::Get(parse(params)?),
            Method::List => Self::List(parse(params)?),
            Method::Cancel => Self::Cancel(parse(params)?),
            Method::Subscribe => Self::Subscribe(parse(params)?),
            Method::CreatePush => Self::CreatePush(parse(params)?),
            Method::GetPush => Self::GetPush(parse(params)?),
            Method::ListPush => Self::ListPush(parse(params)?),
            Method::DeletePush => Self::DeletePush(parse(params)?),
            Method::ExtendedCard => Self::ExtendedCard,
        })
    }

    pub fn method(&self) -> Method {
        match self {
            Self::Send(_) => Method::Send,
            Self::Stream(_) => Method::Stream,
            Self::Get(_) => Method::Get,
            Self::List(_) => Method::List,
            Self::Cancel(_) => Method::Cancel,
            Self::Subscribe(_) => Method::Subscribe,
            Self::CreatePush(_) => Method::CreatePush,
            Self::GetPush(_) => Method::GetPush,
            Self::ListPush(_) => Method::ListPush,
            Self::DeletePush(_) => Method::DeletePush,
            Self::ExtendedCard => Method::ExtendedCard,
        }
    }

    pub fn validate(&self, version: Version) -> Result<()> {
        match self {
            Self::Send(request) | Self::Stream(request) => request.validate(),
            Self::Get(request) | Self::Cancel(request) | Self::Subscribe(request) => request.validate(),
            Self::List(request) => request.validate(),
            Self::CreatePush(config) => check_id("taskId", &config.task_id).and_then(|()| config.validate()),
            // 0.3 lets a caller get "the" config without naming it.
            Self::GetPush(request) if version == Version::V03 => check_id("id", &request.task_id),
            Self::GetPush(request) | Self::DeletePush(request) => {
                check_id("taskId", &request.task_id).and_then(|()| check_id("id", &request.id))
            }
            Self::ListPush(request) if request.page_size.is_some_and(i32::is_negative) => {
                Err(Error::invalid("pageSize", "must not be negative"))
            }
            Self::ListPush(request) => check_id("taskId", &request.task_id),
            Self::ExtendedCard => Ok(()),
        }
    }
}

/// The result of an operation that does not stream.
#[derive(Debug)]
pub enum Output {
    Sent(StreamResponse),
    Task(Task),
    Tasks(TaskPage),
    Push(PushConfig),
    Pushes(PushPage),
    Card(Value),
    Empty,
}

impl Output {
    /// About how many bytes this takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Sent(response) => response.size(),
            Self::Task(task) => task.size(),
            Self::Tasks(page) => page.tasks.iter().map(Task::size).sum(),
            _ => 0,
        }
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Sent(response) => response.serialize(output),
            Self::Task(task) => task.serialize(output),
            Self::Tasks(page) => page.serialize(output),
            Self::Push(config) => config.serialize(output),
            Self::Pushes(page) => page.serialize(output),
            Self::Card(card) => card.serialize(output),
            Self::Empty => serde_json::Map::new().serialize(output),
        }
    }
}

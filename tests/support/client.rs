//! One way to call an agent over any of the three bindings, in ProtoJSON.

use a2a_pb::protojson as pb;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::{Value, json};
use tonic_types::StatusExt;

use super::{PATIENCE, eventually, http as plain, items, state, with};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    JsonRpc,
    Rest,
    Grpc,
}

impl Binding {
    pub const ALL: [Self; 3] = [Self::JsonRpc, Self::Rest, Self::Grpc];
}

#[derive(Debug)]
pub struct Fault {
    /// The JSON-RPC code, the HTTP status or the gRPC code.
    pub code: i64,
    pub reason: String,
    pub message: String,
    pub field: String,
}

#[derive(Clone)]
pub struct Agent {
    root: String,
    name: String,
    binding: Binding,
    headers: Vec<(String, String)>,
}

impl Agent {
    pub fn new(root: &str, name: &str, binding: Binding) -> Self {
        Self { root: root.into(), name: name.into(), binding, headers: Vec::new() }
    }

    pub fn via(&self, binding: Binding) -> Self {
        Self { binding, ..self.clone() }
    }

    pub fn header(&self, name: &str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name.into(), value.into())]].concat(), ..self.clone() }
    }

    /// As a caller who came through a proxy, and so is not local.
    pub fn stranger(&self) -> Self {
        self.header("x-forwarded-for", "203.0.113.7")
    }

    pub fn url(&self) -> String {
        match self.name.split_once('/') {
            Some((tenant, name)) => format!("{}/tenants/{tenant}/agents/{name}", self.root),
            None => format!("{}/agents/{}", self.root, self.name),
        }
    }

    pub async fn card(&self) -> Value {
        plain::get(&self.url(), &self.all_headers("")).await.json()
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Fault> {
        self.open(method, params).await.next().await.unwrap()
    }

    pub async fn try_send(&self, message: Value) -> Result<Value, Fault> {
        Ok(self.call("SendMessage", json!({ "message": message })).await?["task"].take())
    }

    /// Returns the task once its turn has ended.
    pub async fn send(&self, message: Value) -> Value {
        self.try_send(message).await.unwrap()
    }

    /// Returns the task at once.
    pub async fn start(&self, message: Value) -> Value {
        let params = json!({ "message": message, "configuration": { "returnImmediately": true } });
        self.call("SendMessage", params).await.unwrap()["task"].take()
    }

    pub async fn stream(&self, message: Value) -> Events {
        self.open("SendStreamingMessage", json!({ "message": message })).await
    }

    pub async fn subscribe(&self, task: &Value) -> Events {
        self.open("SubscribeToTask", json!({ "id": task["id"] })).await
    }

    pub async fn on(&self, method: &str, task: &Value) -> Result<Value, Fault> {
        self.call(method, json!({ "id": task["id"] })).await
    }

    pub async fn get(&self, task: &Value) -> Value {
        self.on("GetTask", task).await.unwrap()
    }

    pub async fn settled(&self, task: &Value) -> Value {
        eventually("the turn ends", async || !["SUBMITTED", "WORKING"].contains(&state(&self.get(task).await))).await;
        self.get(task).await
    }

    fn all_headers<'a>(&'a self, content_type: &'a str) -> Vec<(&'a str, &'a str)> {
        let own = self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        [("a2a-version", "1.0"), ("content-type", content_type)].into_iter().chain(own).collect()
    }

    pub async fn open(&self, method: &str, params: Value) -> Events {
        let (verb, url, body) = match self.binding {
            Binding::JsonRpc => (
                "POST",
                self.url(),
                json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params }).to_string().into(),
            ),
            Binding::Rest => {
                let (verb, path) = route(method, &params);
                (verb, self.url() + &path, if verb == "POST" { params.to_string().into() } else { Vec::new() })
            }
            Binding::Grpc => {
                let message = (codec(method).0)(with(params, "tenant", &self.name));
                let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
                ("POST", format!("{}/lf.a2a.v1.A2AService/{method}", self.root), framed)
            }
        };
        let grpc = self.binding == Binding::Grpc;
        let headers = self.all_headers(if grpc { "application/grpc" } else { "application/json" });
        let (head, body) = plain::open(verb, &url, &headers, body, grpc).await.unwrap().into_parts();
        let trailers = head.headers.contains_key("grpc-status").then(|| head.headers.clone());
        Events {
            binding: self.binding,
            method: method.into(),
            headers: head.headers,
            trailers,
            body,
            buffer: Vec::new(),
        }
    }
}

fn route(method: &str, params: &Value) -> (&'static str, String) {
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let (id, task) = (plain(&params["id"]), plain(&params["taskId"]));
    let others = params.as_object().unwrap().iter().filter(|(key, _)| *key != "id" && *key != "taskId");
    let query =
        serde_urlencoded::to_string(others.map(|(key, value)| (key, plain(value))).collect::<Vec<_>>()).unwrap();
    match method {
        "SendMessage" => ("POST", "/message:send".into()),
        "SendStreamingMessage" => ("POST", "/message:stream".into()),
        "GetTask" => ("GET", format!("/tasks/{id}?{query}")),
        "ListTasks" => ("GET", format!("/tasks?{query}")),
        "CancelTask" => ("POST", format!("/tasks/{id}:cancel")),
        "SubscribeToTask" => ("GET", format!("/tasks/{id}:subscribe")),
        "CreateTaskPushNotificationConfig" => ("POST", format!("/tasks/{task}/pushNotificationConfigs")),
        "GetTaskPushNotificationConfig" => ("GET", format!("/tasks/{task}/pushNotificationConfigs/{id}")),
        "ListTaskPushNotificationConfigs" => ("GET", format!("/tasks/{task}/pushNotificationConfigs?{query}")),
        "DeleteTaskPushNotificationConfig" => ("DELETE", format!("/tasks/{task}/pushNotificationConfigs/{id}")),
        _ => ("GET", "/extendedAgentCard".into()),
    }
}

type Codec = (fn(Value) -> Vec<u8>, fn(&[u8]) -> Value);

fn codec(method: &str) -> Codec {
    fn of<In: prost::Message + serde::de::DeserializeOwned, Out: prost::Message + Default + serde::Serialize>() -> Codec
    {
        (|json| serde_json::from_value::<In>(json).unwrap().encode_to_vec(), |bytes| json!(Out::decode(bytes).unwrap()))
    }
    match method {
        "SendMessage" => of::<pb::SendMessageRequest, pb::SendMessageResponse>(),
        "SendStreamingMessage" => of::<pb::SendMessageRequest, pb::StreamResponse>(),
        "GetTask" => of::<pb::GetTaskRequest, pb::Task>(),
        "ListTasks" => of::<pb::ListTasksRequest, pb::ListTasksResponse>(),
        "CancelTask" => of::<pb::CancelTaskRequest, pb::Task>(),
        "SubscribeToTask" => of::<pb::SubscribeToTaskRequest, pb::StreamResponse>(),
        "CreateTaskPushNotificationConfig" => of::<pb::TaskPushNotificationConfig, pb::TaskPushNotificationConfig>(),
        "GetTaskPushNotificationConfig" => {
            of::<pb::GetTaskPushNotificationConfigRequest, pb::TaskPushNotificationConfig>()
        }
        "ListTaskPushNotificationConfigs" => {
            of::<pb::ListTaskPushNotificationConfigsRequest, pb::ListTaskPushNotificationConfigsResponse>()
        }
        "DeleteTaskPushNotificationConfig" => of::<pb::DeleteTaskPushNotificationConfigRequest, ()>(),
        _ => of::<pb::GetExtendedAgentCardRequest, pb::AgentCard>(),
    }
}

/// A response, read one item at a time. A plain answer is one item.
pub struct Events {
    pub headers: HeaderMap,
    binding: Binding,
    method: String,
    trailers: Option<HeaderMap>,
    body: Incoming,
    buffer: Vec<u8>,
}

impl Events {
    pub async fn next(&mut self) -> Option<Result<Value, Fault>> {
        loop {
            if let Some(item) = self.buffered() {
                return Some(item);
            }
            match tokio::time::timeout(PATIENCE, self.body.frame()).await.expect("the stream stalled") {
                Some(frame) => match frame.unwrap().into_data() {
                    Ok(data) => self.buffer.extend_from_slice(&data),
                    Err(trailers) => self.trailers = trailers.into_trailers().ok(),
                },
                None if self.binding == Binding::Grpc => return self.trailers.take().and_then(grpc_fault).map(Err),
                None if self.buffer.is_empty() => return None,
                None => return Some(self.binding.unwrap(&std::mem::take(&mut self.buffer))),
            }
        }
    }

    pub async fn one(&mut self) -> Value {
        self.next().await.expect("the stream closed").unwrap()
    }

    /// Until the server closes the stream.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event.unwrap());
        }
        events
    }

    pub fn is_event_stream(&self) -> bool {
        self.headers["content-type"] == "text/event-stream"
    }

    fn buffered(&mut self) -> Option<Result<Value, Fault>> {
        if self.binding == Binding::Grpc {
            let end = 5 + u32::from_be_bytes(self.buffer.get(1..5)?.try_into().unwrap()) as usize;
            let message = (codec(&self.method).1)(self.buffer.get(5..end)?);
            self.buffer.drain(..end);
            return Some(Ok(message));
        }
        while self.is_event_stream() {
            let line: Vec<_> = self.buffer.drain(..=self.buffer.iter().position(|byte| *byte == b'\n')?).collect();
            if let Some(json) = line.strip_prefix(b"data: ") {
                return Some(self.binding.unwrap(json));
            }
        }
        None
    }
}

impl Binding {
    fn unwrap(self, json: &[u8]) -> Result<Value, Fault> {
        let mut json: Value = serde_json::from_slice(json).unwrap();
        let Some(error) = json.get("error") else {
            return Ok(if self == Self::JsonRpc { json["result"].take() } else { json });
        };
        let details = items(&error[if self == Self::JsonRpc { "data" } else { "details" }]);
        assert_eq!(details[0]["domain"], "a2a-protocol.org");
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let field = details.get(1).map(|detail| text(&detail["fieldViolations"][0]["field"])).unwrap_or_default();
        Err(Fault {
            code: error["code"].as_i64().unwrap(),
            reason: text(&details[0]["reason"]),
            message: text(&error["message"]),
            field,
        })
    }
}

fn grpc_fault(trailers: HeaderMap) -> Option<Fault> {
    let status = tonic::Status::from_header_map(&trailers).filter(|status| status.code() != tonic::Code::Ok)?;
    let info = status.get_details_error_info().unwrap();
    assert_eq!(info.domain, "a2a-protocol.org");
    let field = status.get_details_bad_request().map(|bad| bad.field_violations[0].field.clone()).unwrap_or_default();
    Some(Fault { code: status.code() as i64, reason: info.reason, message: status.message().into(), field })
}

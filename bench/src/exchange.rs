//! A request, and what a right answer to it holds.

use std::fmt::Display;

use a2a_pb::proto as pb;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use prost::Message;
use rand::seq::IndexedRandom;

type Headers = &'static [(&'static str, &'static str)];

const JSON: (&str, &str) = ("content-type", "application/json");
const CURRENT: (&str, &str) = ("a2a-version", "1.0");
const MCP: Headers = &[JSON, ("accept", "application/json, text/event-stream"), ("mcp-protocol-version", "2025-06-18")];

pub struct Exchange {
    /// `~` stands for the agent's own.
    pub path: String,
    pub headers: Headers,
    /// Empty for a GET.
    pub body: Bytes,
    /// Each must be in the answer at least so many times.
    expected: Vec<(Bytes, usize)>,
}

impl Exchange {
    pub fn new(path: impl Into<String>, headers: Headers, body: impl Into<Bytes>) -> Self {
        Self { path: path.into(), headers, body: body.into(), expected: Vec::new() }
    }

    pub fn rpc(method: &str, params: impl Display) -> Self {
        Self::new(
            "~/",
            &[JSON, CURRENT],
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#),
        )
    }

    pub fn at(self, path: String) -> Self {
        Self { path, ..self }
    }

    pub fn expecting(mut self, piece: impl Into<Bytes>, times: usize) -> Self {
        self.expected.push((piece.into(), times));
        self
    }

    pub fn is_right(&self, answer: &[u8]) -> bool {
        let count = |piece| memchr::memmem::find_iter(answer, piece).count();
        self.expected.iter().all(|(piece, times)| count(piece) >= *times)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    JsonRpc,
    Streaming,
    Rest,
    Grpc,
    OldDialect,
    Mcp,
}

/// What is sent to an echo agent.
#[derive(Clone, Copy)]
pub enum Payload {
    Text(usize),
    File(usize),
}

/// A payload as it is written in JSON. Each message adds a mark of its own.
pub struct Content {
    payload: Payload,
    json: String,
}

impl Content {
    pub fn new(payload: Payload) -> Self {
        const WORDS: [&str; 12] = [
            "the ",
            "order ",
            "was ",
            "shipped ",
            "on ",
            "Monday, ",
            "to ",
            "Zürich ",
            "as ",
            "planned. ",
            "\\\"42\\\" ",
            "\\n",
        ];
        let json = match payload {
            Payload::File(size) => BASE64_STANDARD.encode(Vec::from_iter(rand::random_iter::<u8>().take(size))),
            Payload::Text(size) => {
                let mut text = String::new();
                while text.len() + Self::MARK < size {
                    text += WORDS.choose(&mut rand::rng()).expect("there are words");
                }
                text
            }
        };
        Self { payload, json }
    }

    const MARK: usize = 32;

    /// A right answer is a completed task, with this payload in its history and again in an artifact.
    pub fn echo(&self, binding: Binding) -> Exchange {
        let ([id, mark], json) = (rand::random::<[u128; 2]>().map(|number| format!("{number:032x}")), &self.json);
        let (start, middle) = match self.payload {
            Payload::Text(_) => ("text", ""),
            Payload::File(_) => ("mediaType\":\"application/octet-stream\",\"filename", "\",\"raw\":\""),
        };
        let params = format_args!(
            r#"{{"message":{{"messageId":"{id}","role":"ROLE_USER","parts":[{{"{start}":"{mark}{middle}{json}"}}]}}}}"#
        );
        let exchange = match binding {
            Binding::JsonRpc => Exchange::rpc("SendMessage", params).expecting("TASK_STATE_COMPLETED", 1),
            Binding::Streaming => Exchange::rpc("SendStreamingMessage", params).expecting("TASK_STATE_COMPLETED", 1),
            Binding::Rest => Exchange::new("~/message:send", &[JSON, CURRENT], params.to_string())
                .expecting("TASK_STATE_COMPLETED", 1),
            Binding::Grpc => grpc(id, format!("{mark}{json}")),
            Binding::OldDialect => {
                let params = format_args!(
                    r#"{{"message":{{"kind":"message","messageId":"{id}","role":"user","parts":[{{"kind":"text","text":"{mark}{json}"}}]}}}}"#
                );
                Exchange { headers: &[JSON], ..Exchange::rpc("message/send", params) }.expecting("\"completed\"", 1)
            }
            Binding::Mcp => {
                let params = format_args!(r#"{{"name":"echo","arguments":{{"message":"{mark}{json}"}}}}"#);
                let call = Exchange { path: "/mcp".into(), headers: MCP, ..Exchange::rpc("tools/call", params) };
                return call.expecting("\"completed\"", 1).expecting(mark, 1);
            }
        };
        let exchange = exchange.expecting(mark, 2);
        match self.payload {
            Payload::File(_) => exchange.expecting(json[json.len() - Self::MARK..].to_owned(), 2),
            Payload::Text(_) => exchange,
        }
    }
}

fn grpc(message_id: String, text: String) -> Exchange {
    let parts = vec![pb::Part { content: Some(pb::part::Content::Text(text)), ..Default::default() }];
    let message = Some(pb::Message { message_id, role: pb::Role::User.into(), parts, ..Default::default() });
    let request = pb::SendMessageRequest { message, ..Default::default() }.encode_to_vec();
    let framed = [&[0][..], &(request.len() as u32).to_be_bytes(), &request].concat();
    let completed = pb::TaskStatus { state: pb::TaskState::Completed.into(), ..Default::default() };
    let headers = &[("content-type", "application/grpc"), ("te", "trailers"), CURRENT];
    Exchange::new("/lf.a2a.v1.A2AService/SendMessage", headers, framed).expecting(completed.encode_to_vec(), 1)
}

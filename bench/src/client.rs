//! One connection to a server.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::exchange::Exchange;

/// Where an agent is, and the key that may call it.
#[derive(Clone)]
pub struct Endpoint {
    pub address: String,
    /// With no trailing slash.
    pub path: String,
    pub authorization: String,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

pub struct Client {
    endpoint: Endpoint,
    sender: Sender,
}

impl Client {
    pub async fn open(endpoint: &Endpoint, http2: bool) -> Result<Self> {
        let stream = TcpStream::connect(&endpoint.address).await?;
        stream.set_nodelay(true)?;
        let sender = if http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            Sender::Http2(sender)
        } else {
            let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            Sender::Http1(sender)
        };
        Ok(Self { endpoint: endpoint.clone(), sender })
    }

    /// Returns once the response has begun.
    pub async fn start(&mut self, exchange: &Exchange) -> Result<Response<Incoming>> {
        let Endpoint { address, path, authorization } = &self.endpoint;
        let path = exchange.path.replacen('~', path, 1);
        let request = Request::builder()
            .method(if exchange.body.is_empty() { Method::GET } else { Method::POST })
            .header(header::AUTHORIZATION, authorization);
        let request = exchange.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let body = Full::new(exchange.body.clone());
        Ok(match &mut self.sender {
            Sender::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(request.uri(path).header(header::HOST, address).body(body)?).await?
            }
            Sender::Http2(sender) => {
                sender.ready().await?;
                sender.send_request(request.uri(format!("http://{address}{path}")).body(body)?).await?
            }
        })
    }

    /// Returns the whole answer, once it is checked.
    pub async fn run(&mut self, exchange: &Exchange) -> Result<Bytes> {
        let answer = self.start(exchange).await?.collect().await?.to_bytes();
        ensure!(exchange.is_right(&answer), "a wrong answer: {:.500}", String::from_utf8_lossy(&answer));
        Ok(answer)
    }

    /// Returns the task.
    pub async fn send(&mut self, part: Value, wait: bool) -> Result<Value> {
        let params = json!({ "message": message(part), "configuration": { "returnImmediately": !wait } });
        let state = if wait { "TASK_STATE_COMPLETED" } else { "TASK_STATE_" };
        let answer = self.run(&Exchange::rpc("SendMessage", params).expecting(state, 1)).await?;
        Ok(serde_json::from_slice::<Value>(&answer)?.pointer_mut("/result/task").context("no task")?.take())
    }
}

pub fn message(part: Value) -> Value {
    json!({ "messageId": format!("{:032x}", rand::random::<u128>()), "role": "ROLE_USER", "parts": [part] })
}

/// A part for the probe.
pub fn steps(steps: impl IntoIterator<Item = Value>) -> Value {
    json!({ "data": { "steps": Vec::from_iter(steps) } })
}

//! Plain HTTP requests, one connection each.

use bytes::Bytes;
use http::{HeaderMap, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;

pub type Headers<'a> = &'a [(&'a str, &'a str)];

pub const V1: Headers = &[("a2a-version", "1.0"), ("content-type", "application/json")];

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {}", self.text))
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// A later header replaces an earlier one of its name, and an empty one is left out.
pub async fn open(
    method: &str,
    url: &str,
    headers: Headers<'_>,
    body: impl Into<Bytes>,
    h2: bool,
) -> anyhow::Result<Response<Incoming>> {
    let uri: Uri = url.parse().unwrap();
    let own = uri.authority().unwrap().as_str();
    let stream = TokioIo::new(TcpStream::connect(own).await?);
    let mut all: std::collections::HashMap<_, _> = [("host", own)].iter().chain(headers).copied().collect();
    let path = uri.path_and_query().unwrap();
    let target = if h2 { format!("http://{}{path}", all.remove("host").unwrap()) } else { path.to_string() };
    let request = all
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .fold(Request::builder(), |request, (name, value)| request.header(*name, *value));
    let request = request.method(method).uri(target).body(Full::new(body.into())).unwrap();
    if h2 {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    } else {
        let (mut sender, connection) = http1::handshake(stream).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(request).await?)
    }
}

pub async fn send(method: &str, url: &str, headers: Headers<'_>, body: impl Into<Bytes>) -> Answer {
    let (head, body) = open(method, url, headers, body, false).await.unwrap().into_parts();
    let text = String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap();
    Answer { status: head.status.as_u16(), headers: head.headers, text }
}

/// Posts to a host that may be dead, dying or paused. None unless it answers with success.
pub async fn attempt(url: &str, body: &Value) -> Option<Value> {
    let exchange = async {
        let response =
            open("POST", url, V1, body.to_string(), false).await.ok().filter(|response| response.status() == 200)?;
        serde_json::from_slice(&response.collect().await.ok()?.to_bytes()).ok()
    };
    tokio::time::timeout(std::time::Duration::from_secs(1), exchange).await.ok()?
}

pub async fn get(url: &str, headers: Headers<'_>) -> Answer {
    send("GET", url, headers, "").await
}

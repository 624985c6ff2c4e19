//! HTTP through the host, to the URLs that the grant allows: `http::get(url).send()?.text()?`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::agentyard::agent::{calls, http as host};
use crate::{Error, Result};

pub use host::Request;

pub fn get(url: &str) -> Request {
    Request::new("GET", url)
}

pub fn post(url: &str) -> Request {
    Request::new("POST", url)
}

impl Request {
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(value)?))
    }

    /// Sends the request and waits for the status and headers.
    pub fn send(&self) -> Result<Response, Error> {
        self.start().response()
    }

    /// Sends the request and returns at once, so that several can be under way.
    pub fn start(&self) -> Pending {
        Pending(host::send(self))
    }
}

/// A request under way. Dropping it cancels it.
pub struct Pending(calls::Call);

impl Pending {
    pub fn response(self) -> Result<Response, Error> {
        let host::Head { status, headers } = host::response(&self.0)?;
        Ok(Response { status, headers, call: self.0 })
    }
}

impl crate::UnderWay for Pending {
    fn call(&self) -> &calls::Call {
        &self.0
    }
}

pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    call: calls::Call,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The next piece of the body, as it arrives.
    pub fn chunk(&mut self) -> Result<Option<Vec<u8>>, Error> {
        self.call.read()
    }

    pub fn bytes(mut self) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk()? {
            body.extend(chunk);
        }
        Ok(body)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8(self.bytes()?)?)
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        Ok(serde_json::from_slice(&self.bytes()?)?)
    }
}

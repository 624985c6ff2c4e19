//! One request through `wasi:http`. The URL goes to the host as written, so that its checks can be tried.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use agentyard_sdk::{Result, Value, json};
use serde::Deserialize;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme};

#[derive(Deserialize)]
pub struct Request {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    body: String,
}

impl Request {
    pub fn send(self) -> Result<Value> {
        let request = self.head()?;
        let body = request.body().expect("the body is taken once");
        let pending = outgoing_handler::handle(request, None)?;
        // A refused request stops taking its body; the response below says why.
        let written = body.write().expect("the stream is taken once").write_all(self.body.as_bytes());
        if written.is_ok() {
            OutgoingBody::finish(body, None)?;
        }
        pending.subscribe().block();
        report(pending.get().expect("it is ready").expect("the response is taken once")?)
    }

    fn head(&self) -> Result<OutgoingRequest> {
        let (scheme, rest) = self.url.split_once("://").ok_or("the URL has no scheme")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let headers = Fields::new();
        for (name, value) in &self.headers {
            headers.append(name, value.as_bytes())?;
        }
        if !self.body.is_empty() {
            headers.set("content-length", &[self.body.len().to_string().into()])?;
        }
        let request = OutgoingRequest::new(headers);
        let method = self.method.as_deref().unwrap_or("GET").to_uppercase();
        request.set_method(&Method::Other(method)).map_err(|()| "invalid method")?;
        request.set_scheme(Some(&Scheme::Other(scheme.to_lowercase()))).map_err(|()| "invalid scheme")?;
        request.set_authority(Some(authority)).map_err(|()| "invalid host")?;
        request.set_path_with_query(Some(if path.is_empty() { "/" } else { path })).map_err(|()| "invalid path")?;
        Ok(request)
    }
}

fn report(response: IncomingResponse) -> Result<Value> {
    let headers = response.headers().entries().into_iter();
    let headers: BTreeMap<_, _> =
        headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned())).collect();
    let incoming = response.consume().expect("the body is taken once");
    let mut body = Vec::new();
    incoming.stream().expect("the stream is taken once").read_to_end(&mut body)?;
    Ok(json!({ "status": response.status(), "headers": headers, "body": String::from_utf8_lossy(&body) }))
}

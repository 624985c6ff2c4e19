//! One `[[http]]` table of a grant.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::{HeaderName, Method, header};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Reach, Target, Template, UrlPattern};
use crate::ids::Name;

/// Headers that belong to the connection, or that make some servers act on another host, path or method.
const STEERING_HEADERS: &[&str] = &[
    "connection",
    "forwarded",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-host",
    "x-http-host-override",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-host",
    "x-original-method",
    "x-original-uri",
    "x-original-url",
    "x-rewrite-url",
];

/// Rails, Laravel and Express can take the method from this key of the query.
const METHOD_KEY: &str = "_method";

pub fn is_steering(header: &HeaderName) -> bool {
    // CGI-style servers read `_` as `-`.
    let name = header.as_str().replace('_', "-");
    STEERING_HEADERS.contains(&name.as_str()) || name.starts_with("x-forwarded-")
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenRule")]
#[schemars(with = "WrittenRule")]
pub struct HttpRule {
    pub url: UrlPattern,
    pub methods: Methods,
    pub reach: Reach,
    /// Set by the host, replacing the agent's own of the same name.
    pub headers: Vec<(HeaderName, Template)>,
    pub query: BTreeMap<String, Template>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    url: UrlPattern,
    /// By default, GET and HEAD.
    #[serde(default)]
    methods: Methods,
    /// Lets the name resolve to a private address.
    #[serde(default)]
    private: bool,
    /// Set by the host. They may hold `{{secret.NAME}}`.
    #[serde(default)]
    headers: BTreeMap<String, Template>,
    /// Likewise.
    #[serde(default)]
    query: BTreeMap<String, Template>,
}

impl TryFrom<WrittenRule> for HttpRule {
    type Error = String;

    fn try_from(written: WrittenRule) -> Result<Self, String> {
        let named = |(name, value): (String, Template)| match HeaderName::try_from(&name) {
            Ok(header::HOST | header::CONTENT_LENGTH | header::TRANSFER_ENCODING | header::CONNECTION) | Err(_) => {
                Err(format!("{name:?} is not a header that a rule can set"))
            }
            Ok(name) => Ok((name, value)),
        };
        let rule = Self {
            reach: written.url.reach(written.private),
            url: written.url,
            methods: written.methods,
            headers: written.headers.into_iter().map(named).collect::<Result<_, _>>()?,
            query: written.query,
        };
        if rule.secrets().next().is_some() && !rule.url.is_confidential() {
            return Err(format!("{} would send a secret in the clear; use https, or a loopback address", rule.url));
        }
        Ok(rule)
    }
}

impl HttpRule {
    /// The rule under which the host itself speaks to a peer, a tool server or a model.
    pub(super) fn for_service(
        url: &str,
        methods: &[Method],
        private: bool,
        headers: BTreeMap<String, Template>,
    ) -> Result<Arc<Self>, String> {
        if url.contains('*') {
            return Err(format!("{url:?} must be one address, with no *"));
        }
        let (url, methods) = (url.to_owned().try_into()?, Methods(methods.into()));
        Ok(Arc::new(WrittenRule { url, methods, private, headers, query: BTreeMap::new() }.try_into()?))
    }

    /// Whether this rule allows all that `other` does with this method.
    pub fn covers(&self, method: &Method, other: &Self) -> bool {
        // HEAD reads less than GET does.
        (self.methods.0.contains(method) || (method == Method::HEAD && self.methods.0.contains(&Method::GET)))
            && self.url.covers(&other.url)
            && [Reach::Public, self.reach].contains(&other.reach)
    }
    pub fn allows(&self, method: &Method, target: &Target) -> bool {
        let mut overrides = target.url().query_pairs().filter(|(key, _)| key.eq_ignore_ascii_case(METHOD_KEY));
        self.methods.0.contains(method)
            && self.url.matches(target)
            && overrides
                .all(|(_, other)| self.methods.0.iter().any(|method| other.eq_ignore_ascii_case(method.as_str())))
    }

    /// The lines of a grant that make such a rule.
    pub fn to_toml(url: &str, methods: &[&str]) -> String {
        format!("[[http]]\nurl = {}\nmethods = {}\n", toml::Value::from(url), toml::Value::from(methods.to_vec()))
    }

    /// What it sets that could take a request beyond its URL and methods.
    pub(super) fn steering(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().filter(|(name, _)| is_steering(name)).map(|(name, _)| name.as_str());
        headers.chain(self.query.keys().map(String::as_str).filter(|key| key.eq_ignore_ascii_case(METHOD_KEY)))
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Name> {
        self.placed_secrets().map(|(name, ..)| name)
    }

    /// Each with the kind and the name of its place.
    pub(super) fn placed_secrets(&self) -> impl Iterator<Item = (&Name, &str, &str)> {
        let headers = self.headers.iter().map(|(name, value)| (value, "header", name.as_str()));
        let places = headers.chain(self.query.iter().map(|(key, value)| (value, "parameter", key.as_str())));
        places.flat_map(|(value, kind, place)| value.secrets().map(move |name| (name, kind, place)))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct Methods(pub Vec<Method>);

impl Default for Methods {
    fn default() -> Self {
        Self(vec![Method::GET, Method::HEAD])
    }
}

/// Servers may define their own methods, so only a near miss of a common one counts as a slip.
fn misspelt(method: &Method) -> Option<&'static str> {
    const COMMON: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
    COMMON.into_iter().find(|common| strsim::osa_distance(common, method.as_str()) == 1)
}

impl TryFrom<Vec<String>> for Methods {
    type Error = String;

    fn try_from(names: Vec<String>) -> Result<Self, String> {
        let parse = |name: &String| match Method::try_from(name.trim().to_ascii_uppercase().as_str()) {
            // One opens a tunnel past the rules; the other echoes the secrets.
            Ok(Method::CONNECT | Method::TRACE) => Err(format!("{name} can never be granted")),
            Ok(method) if let Some(meant) = misspelt(&method) => {
                Err(format!("{name:?} is not a method; is it meant to be {meant}?"))
            }
            Ok(method) if method != "*" => Ok(method),
            _ => Err(format!("{name:?} is not a method; list each one, like [\"GET\", \"POST\"]")),
        };
        if names.is_empty() {
            return Err("`methods` is empty; leave it out to allow GET and HEAD".into());
        }
        names.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

//! An agent's grant: its limits, and all that it may reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::Method;
use serde::{Deserialize, Serialize};

use super::units::{Size, Span};
use super::{HttpRule, Target};
use crate::ids::Name;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    pub public: bool,
    pub deduplicate: bool,
    pub protocols: Protocols,
    pub extended_card: bool,
    pub list_grpc: bool,
    pub limits: Limits,
    pub config: BTreeMap<String, ConfigValue>,
    pub state: StateGrant,
    pub http: Vec<HttpRule>,
    pub files: Vec<Mount>,
}

impl Default for Grant {
    fn default() -> Self {
        Self {
            public: false,
            deduplicate: true,
            protocols: Protocols { v1: true, v03: true },
            extended_card: true,
            list_grpc: false,
            limits: Limits::default(),
            config: BTreeMap::new(),
            state: StateGrant::default(),
            http: Vec::new(),
            files: Vec::new(),
        }
    }
}

impl Grant {
    /// The first rule that allows this request.
    pub fn http_rule(&self, method: &Method, target: &Target) -> Option<&HttpRule> {
        self.http.iter().find(|rule| rule.allows(method, target))
    }

    /// Every secret that the host may add to this agent's requests.
    pub fn secrets(&self) -> impl Iterator<Item = &Name> {
        self.http.iter().flat_map(HttpRule::secrets)
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Protocols {
    pub v1: bool,
    pub v03: bool,
}

impl TryFrom<Vec<String>> for Protocols {
    type Error = &'static str;

    fn try_from(versions: Vec<String>) -> Result<Self, Self::Error> {
        if versions.is_empty() || versions.iter().any(|version| version != "1.0" && version != "0.3") {
            return Err("protocols must list \"1.0\", \"0.3\" or both");
        }
        let has = |version: &str| versions.iter().any(|listed| listed == version);
        Ok(Self { v1: has("1.0"), v03: has("0.3") })
    }
}

/// Per turn, unless noted.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub fuel: u64,
    /// All of the instance's memories and tables together.
    pub memory: Size,
    pub timeout: Span,
    /// How long a task may wait for input.
    pub pause: Span,
    /// Per task.
    pub turns: u32,
    /// Per task: its messages, artifacts and state writes.
    pub output: Size,
    pub logs: Size,
    /// Outbound, refused ones included.
    pub requests: u32,
    pub concurrent_requests: u32,
    /// Outbound, sent and received together.
    pub traffic: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 10_000_000_000,
            memory: Size::mib(256),
            timeout: Span::minutes(15),
            pause: Span::days(30),
            turns: 1000,
            output: Size::mib(128),
            logs: Size::mib(1),
            requests: 256,
            concurrent_requests: 32,
            traffic: Size::mib(64),
        }
    }
}

/// As the agent reads it: a string as it is, anything else as JSON.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct ConfigValue(pub String);

impl TryFrom<toml::Value> for ConfigValue {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Datetime(time) => time.to_string(),
            other => serde_json::to_string(&other).map_err(|error| error.to_string())?,
        };
        if text.contains("{{secret.") {
            return Err("an agent cannot read a secret; put it in the headers or query of an [[http]] rule".into());
        }
        Ok(Self(text))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StateScope {
    Task,
    Context,
    Agent,
}

impl StateScope {
    pub const ALL: [Self; 3] = [Self::Task, Self::Context, Self::Agent];

    pub fn as_str(self) -> &'static str {
        ["task", "context", "agent"][self as usize]
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StateGrant {
    /// Task and context state is a caller's own conversation, so it reaches nothing and is on by default.
    /// Agent state carries data between callers.
    pub scopes: Vec<StateScope>,
    /// For each task, each context and the agent.
    pub size: Size,
}

impl Default for StateGrant {
    fn default() -> Self {
        Self { scopes: vec![StateScope::Task, StateScope::Context], size: Size::mib(1) }
    }
}

/// A folder that the agent sees at `path`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenMount")]
pub struct Mount {
    pub path: String,
    pub source: MountSource,
}

#[derive(Debug)]
pub enum MountSource {
    /// Read-only. Written relative to the grant, and made absolute when the agent loads.
    Folder(PathBuf),
    /// Empty at the start of each turn, and removed at its end.
    Scratch(Size),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenMount {
    path: String,
    from: Option<PathBuf>,
    scratch: Option<Size>,
}

impl TryFrom<WrittenMount> for Mount {
    type Error = &'static str;

    fn try_from(written: WrittenMount) -> Result<Self, Self::Error> {
        let source = match (written.from, written.scratch) {
            (Some(folder), None) => MountSource::Folder(folder),
            (None, Some(size)) => MountSource::Scratch(size),
            _ => return Err("[[files]] needs either `from` (a folder to read) or `scratch` (a size)"),
        };
        if !written.path.starts_with('/') {
            return Err("`path` is where the agent sees the folder, and must start with /");
        }
        Ok(Self { path: format!("/{}", written.path.trim_matches('/')), source })
    }
}

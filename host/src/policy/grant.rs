//! An agent's grant: its limits, and all that it may reach.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::units::{Size, Span};
use super::{AgentPattern, HttpRule, LlmGrant, Peer, PeerPlace, Target, ToolServer};
use crate::ids::Name;

/// An agent's limits, and all that it may reach.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    /// Callable with no credentials.
    pub public: bool,
    /// A resent message returns the first one's task.
    pub deduplicate: bool,
    pub protocols: Protocols,
    pub extended_card: bool,
    /// Lists gRPC in the card. It is always served.
    pub list_grpc: bool,
    /// Keeps the journal of a turn that succeeds too, for `agentyard replay`.
    pub keep_journal: bool,
    /// Other tenants' agents that may call this one.
    pub callers: Vec<AgentPattern>,
    pub limits: Limits,
    /// Plain values that the agent can read.
    pub config: BTreeMap<String, ConfigValue>,
    pub state: StateGrant,
    pub http: Vec<HttpRule>,
    pub files: Vec<Mount>,
    pub peers: Vec<Peer>,
    pub tools: Vec<ToolServer>,
    pub llm: LlmGrant,
    /// A tenant's folder, which its mounts are relative to and cannot leave.
    #[serde(skip)]
    pub home: Option<PathBuf>,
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
            keep_journal: false,
            callers: Vec::new(),
            peers: Vec::new(),
            tools: Vec::new(),
            llm: LlmGrant::default(),
            home: None,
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
        self.http.iter().chain(self.service_rules()).flat_map(HttpRule::secrets)
    }

    fn service_rules(&self) -> impl Iterator<Item = &HttpRule> {
        let peers = self.peers.iter().filter_map(|peer| match &peer.place {
            PeerPlace::Remote(remote) => Some(&*remote.rule),
            PeerPlace::Local(_) => None,
        });
        peers.chain(self.tools.iter().map(|server| &*server.rule))
    }

    /// Everywhere that it may send to. A peer or a tool server counts as a POST.
    pub fn destinations(&self) -> impl Iterator<Item = (&Method, &HttpRule)> {
        let http = self.http.iter().flat_map(|rule| rule.methods.0.iter().map(move |method| (method, rule)));
        http.chain(self.service_rules().map(|rule| (&rule.methods.0[0], rule)))
    }

    /// What a guest can learn of it without calling out, in a form that reads back as a grant.
    pub fn observable(&self) -> serde_json::Value {
        let mount = |mount: &Mount| match &mount.source {
            MountSource::Folder(folder) => serde_json::json!({ "path": mount.path, "from": folder.to_string_lossy() }),
            MountSource::Scratch(size) => serde_json::json!({ "path": mount.path, "scratch": size }),
        };
        let files: Vec<_> = self.files.iter().map(mount).collect();
        serde_json::json!({ "limits": self.limits, "state": self.state, "config": self.config, "files": files })
    }

    pub fn local_peers(&self) -> impl Iterator<Item = &super::LocalPeer> {
        self.peers.iter().filter_map(|peer| if let PeerPlace::Local(local) = &peer.place { Some(local) } else { None })
    }

    pub fn has_local_peers(&self) -> bool {
        self.local_peers().next().is_some()
    }

    /// What no single table shows.
    pub fn check(&self, models: &BTreeMap<String, super::Model>) -> Result<(), String> {
        /// Approving a grant compares each rule with each earlier one.
        const MAX_TABLES: usize = 1000;
        if self.destinations().count() + self.peers.len() + self.files.len() > MAX_TABLES {
            return Err(format!("a grant may have at most {MAX_TABLES} destinations, peers and mounts"));
        }
        if self.limits.memory.0 < 64 << 10 {
            return Err(format!("no agent fits in memory = {}; give a unit, like \"256MiB\"", self.limits.memory));
        }
        let mut seen = std::collections::HashSet::new();
        let peers = self.peers.iter().map(|peer| ("peer", peer.name.as_str()));
        let tools = self.tools.iter().flat_map(|server| &server.allow).map(|tool| ("tool", tool.as_str()));
        if let Some((kind, name)) = peers.chain(tools).find(|named| !seen.insert(*named)) {
            return Err(format!("the {kind} {name} is granted twice, so the agent could not tell which it calls"));
        }
        super::services::require_models(&self.llm.models, models)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(with = "Vec<String>")]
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
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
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

macro_rules! each_limit {
    ($action:ident) => {
        $action!(fuel, memory, timeout, pause, turns, output, logs, requests, concurrent_requests, traffic)
    };
}

fn raise<T: PartialOrd + Display>(name: &str, from: T, to: T) -> Option<String> {
    (to > from).then(|| format!("{name} from {from} to {to}"))
}

/// Lowers a limit that is at its default, and names one that is still too high.
pub(super) fn lower<T: Ord + Copy + Display>(name: &str, own: &mut T, default: T, ceiling: T) -> Option<String> {
    if *own == default {
        *own = default.min(ceiling);
    }
    raise(name, ceiling, *own).map(|raised| format!("raising {raised}"))
}

impl Limits {
    /// Those that are higher here than in `other`, each like "fuel from 5 to 9".
    pub(super) fn above(&self, other: &Self) -> Vec<String> {
        macro_rules! compare {
            ($($limit:ident),*) => { [$(raise(stringify!($limit), other.$limit, self.$limit)),*] };
        }
        each_limit!(compare).into_iter().flatten().collect()
    }

    pub(super) fn lower_to(&mut self, ceiling: &Self) -> Vec<String> {
        let defaults = Self::default();
        macro_rules! lower_each {
            ($($limit:ident),*) => { [$(lower(stringify!($limit), &mut self.$limit, defaults.$limit, ceiling.$limit)),*] };
        }
        each_limit!(lower_each).into_iter().flatten().collect()
    }
}

/// As the agent reads it: a string as it is, anything else as JSON.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value")]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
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

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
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
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenMount")]
#[schemars(with = "WrittenMount")]
pub struct Mount {
    pub path: String,
    pub source: MountSource,
}

#[derive(Debug)]
pub enum MountSource {
    /// Read-only. Written relative to the grant; the operator's are made absolute when the agent loads.
    Folder(PathBuf),
    /// Empty at the start of each turn, and removed at its end.
    Scratch(Size),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenMount {
    /// Where the agent sees the folder.
    path: String,
    /// A folder to read, relative to the grant.
    from: Option<PathBuf>,
    /// The size of a folder to write to, which lasts one turn.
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

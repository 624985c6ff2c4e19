use serde_json::{Value, json};

/// What an agent says about itself. The host builds the Agent Card from it.
pub struct Card(Value);

impl Card {
    pub fn new(name: &str, description: &str) -> Self {
        Self(json!({ "name": name, "description": description }))
    }

    pub fn version(self, version: &str) -> Self {
        self.with("version", version)
    }

    pub fn skill(self, skill: Skill) -> Self {
        self.push("skills", skill.0)
    }

    /// A skill that only the authenticated extended card shows.
    pub fn extended_skill(self, skill: Skill) -> Self {
        self.push("extendedSkills", skill.0)
    }

    /// The media types that the agent takes; the host refuses others. By default it takes any.
    pub fn input_modes(self, modes: &[&str]) -> Self {
        self.with("defaultInputModes", modes)
    }

    pub fn output_modes(self, modes: &[&str]) -> Self {
        self.with("defaultOutputModes", modes)
    }

    /// An A2A extension. The host refuses a caller who does not activate a required one.
    pub fn extension(self, uri: &str, description: &str, required: bool) -> Self {
        self.push("extensions", json!({ "uri": uri, "description": description, "required": required }))
    }

    /// Allows [`Outcome::reply`](crate::Outcome::reply).
    pub fn may_reply(self) -> Self {
        self.with("mayReply", true)
    }

    pub fn ask(self, ask: Ask) -> Self {
        self.push("asks", ask.0)
    }

    /// Sets any other key of `describe`, such as `provider` or `iconUrl`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0[key] = value.into();
        self
    }

    fn push(mut self, key: &str, item: Value) -> Self {
        match &mut self.0[key] {
            Value::Array(items) => items.push(item),
            unset => *unset = json!([item]),
        }
        self
    }

    #[doc(hidden)]
    pub fn into_json(self) -> String {
        self.0.to_string()
    }
}

pub struct Skill(Value);

impl Skill {
    pub fn new(id: &str, name: &str, description: &str) -> Self {
        Self(json!({ "id": id, "name": name, "description": description }))
    }

    pub fn tags(mut self, tags: &[&str]) -> Self {
        self.0["tags"] = tags.into();
        self
    }

    pub fn examples(mut self, examples: &[&str]) -> Self {
        self.0["examples"] = examples.into();
        self
    }
}

/// A permission that the agent would like, and why. The operator decides.
pub struct Ask(Value);

impl Ask {
    pub fn http(url: &str, methods: &[&str], why: &str) -> Self {
        Self(json!({ "kind": "http", "url": url, "methods": methods, "why": why }))
    }

    pub fn config(key: &str, why: &str) -> Self {
        Self(json!({ "kind": "config", "key": key, "why": why }))
    }

    /// A folder to read, at this path in the agent.
    pub fn files(path: &str, why: &str) -> Self {
        Self(json!({ "kind": "files", "path": path, "why": why }))
    }

    /// An empty folder to write in during each turn.
    pub fn scratch(path: &str, why: &str) -> Self {
        Self(json!({ "kind": "files", "path": path, "write": true, "why": why }))
    }

    /// State that all of the agent's callers share.
    pub fn agent_state(why: &str) -> Self {
        Self(json!({ "kind": "state", "scope": "agent", "why": why }))
    }

    /// Another agent, by the name that this one calls it.
    pub fn peer(name: &str, why: &str) -> Self {
        Self(json!({ "kind": "peer", "name": name, "why": why }))
    }

    pub fn tool(name: &str, why: &str) -> Self {
        Self(json!({ "kind": "tool", "name": name, "why": why }))
    }

    pub fn llm(why: &str) -> Self {
        Self(json!({ "kind": "llm", "why": why }))
    }

    /// The host will not serve the agent without this.
    pub fn required(mut self) -> Self {
        self.0["required"] = true.into();
        self
    }
}

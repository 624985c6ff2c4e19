//! What an agent says about itself: the result of `describe`, as `wit/agent.wit` defines it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Error, Json, Result, parse};

/// A card is held in memory for every agent, and signed and sent to anyone who asks.
const MAX_DESCRIPTION: usize = 256 << 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    pub name: String,
    pub description: String,
    pub version: String,
    pub provider: Option<Provider>,
    pub documentation_url: Option<String>,
    pub icon_url: Option<String>,
    pub default_input_modes: Vec<String>,
    pub default_output_modes: Vec<String>,
    pub skills: Vec<Skill>,
    pub extended_skills: Vec<Skill>,
    pub extensions: Vec<Extension>,
    pub may_reply: bool,
    pub asks: Vec<Ask>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Provider {
    pub organization: String,
    pub url: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub input_modes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output_modes: Vec<String>,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Extension {
    pub uri: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Map<String, Value>>,
}

/// A permission that an agent would like. Asking grants nothing.
#[derive(Debug, Deserialize, Serialize)]
pub struct Ask {
    #[serde(flatten)]
    pub permission: Permission,
    #[serde(default)]
    pub why: String,
    #[serde(default)]
    pub required: bool,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Permission {
    Http {
        url: String,
        #[serde(default)]
        methods: Vec<String>,
    },
    Config {
        key: String,
    },
    Files {
        path: String,
        #[serde(default)]
        write: bool,
    },
    State {
        scope: String,
    },
    Peer {
        name: String,
    },
    Tool {
        name: String,
    },
    Llm,
    /// From an agent built for a later host.
    #[serde(other)]
    Unknown,
}

impl Description {
    /// Checks what `describe` returned, and fills in what a card requires but an author may leave out.
    pub fn parse(json: &str) -> Result<Self> {
        if json.len() > MAX_DESCRIPTION {
            return Err(Error::invalid("describe", format!("returned more than {} KiB", MAX_DESCRIPTION >> 10)));
        }
        let mut this: Self = parse(parse::<Json>(json)?.as_str())?;
        if this.description.trim().is_empty() {
            return Err(Error::invalid("description", "is required"));
        }
        for modes in [&mut this.default_input_modes, &mut this.default_output_modes] {
            if modes.is_empty() {
                modes.push("*/*".into());
            }
        }
        if this.skills.is_empty() {
            this.skills.push(Skill { id: "default".into(), name: this.name.clone(), ..Skill::default() });
        }
        let mut ids = HashSet::new();
        for skill in this.skills.iter_mut().chain(&mut this.extended_skills) {
            if skill.id.is_empty() || !ids.insert(skill.id.clone()) {
                return Err(Error::invalid("skills", "each needs an id of its own"));
            }
            for (field, fallback) in [(&mut skill.name, &skill.id), (&mut skill.description, &this.description)] {
                if field.is_empty() {
                    field.clone_from(fallback);
                }
            }
            if skill.tags.is_empty() {
                skill.tags.push(skill.id.clone());
            }
        }
        // The URIs of active extensions are sent back in one comma-separated header.
        let fits_header =
            |uri: &str| !uri.is_empty() && uri.bytes().all(|byte| byte.is_ascii_graphic() && byte != b',');
        if !this.extensions.iter().all(|extension| fits_header(&extension.uri)) {
            return Err(Error::invalid("extensions", "each needs a uri in ASCII, with no space or comma"));
        }
        Ok(this)
    }
}

//! Checks a request against what the agent says that it takes.

use super::{Content, Description, Error, ErrorKind, Message, Part, Result};

impl Description {
    pub fn check_input(&self, message: &Message) -> Result<()> {
        let Some(index) = message.parts.iter().position(|part| !self.takes(part)) else { return Ok(()) };
        let given = match &message.parts[index] {
            part if !part.media_type.is_empty() => part.media_type.as_str(),
            part if matches!(part.content, Content::Data(_)) => "application/json",
            _ => "a file with no mediaType",
        };
        let modes = self.input_modes().collect::<Vec<_>>().join(", ");
        let error = ErrorKind::ContentTypeNotSupported.error(format!("this agent takes {modes}, and not {given}"));
        Err(Error { field: Some(format!("message.parts[{index}]")), ..error })
    }

    fn input_modes(&self) -> impl Iterator<Item = &str> {
        let skills = self.skills.iter().chain(&self.extended_skills);
        self.default_input_modes.iter().chain(skills.flat_map(|skill| &skill.input_modes)).map(|mode| essence(mode))
    }

    fn takes(&self, part: &Part) -> bool {
        let any = |given: &str| self.input_modes().any(|mode| covers(mode, given));
        match (&part.content, essence(&part.media_type)) {
            // ADK and CrewAI send untyped text whatever the card says.
            (Content::Text(_), "") => true,
            (Content::Data(_), "") => any("application/json"),
            (_, "") => self.input_modes().any(|mode| !matches!(mode, "text/plain" | "application/json")),
            (_, given) => any(given),
        }
    }

    /// The agent's extensions among those that the caller asked for.
    pub fn activate(&self, requested: &[String]) -> Vec<String> {
        self.extensions.iter().map(|extension| &extension.uri).filter(|uri| requested.contains(uri)).cloned().collect()
    }

    pub fn check_extensions(&self, active: &[String]) -> Result<()> {
        match self.extensions.iter().find(|extension| extension.required && !active.contains(&extension.uri)) {
            Some(missing) => Err(ErrorKind::ExtensionSupportRequired
                .error(format!("this agent requires the extension {}; name it in A2A-Extensions", missing.uri))),
            None => Ok(()),
        }
    }
}

/// A media type without its parameters.
fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}

fn covers(mode: &str, given: &str) -> bool {
    match mode.strip_suffix("/*") {
        Some("*") => true,
        Some(family) => given.split_once('/').is_some_and(|(given, _)| given.eq_ignore_ascii_case(family)),
        None => mode.eq_ignore_ascii_case(given),
    }
}

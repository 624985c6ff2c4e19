use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Artifact, Content, Message, Part};

impl Message {
    /// The text parts, one to a line. Google ADK adds context parts and marks the user's own, which then win.
    pub fn text(&self) -> String {
        let from_user = |part: &Part| parsed(&part.metadata)["is_user_input"] == true;
        let marked = self.parts.iter().any(from_user);
        let chosen = self.parts.iter().filter(|part| !marked || from_user(part));
        chosen.filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
    }

    /// The first data part, or none if there is no such part.
    pub fn data<T: DeserializeOwned>(&self) -> serde_json::Result<Option<T>> {
        first_data(&self.parts)
    }

    /// The message's `metadata`, `extensions` and `referenceTaskIds`, where set.
    pub fn details(&self) -> Value {
        parsed(&self.details)
    }
}

pub(crate) fn first_data<'a, T: DeserializeOwned>(
    parts: impl IntoIterator<Item = &'a Part>,
) -> serde_json::Result<Option<T>> {
    let first =
        parts.into_iter().find_map(|part| if let Content::Data(json) = &part.content { Some(json) } else { None });
    first.map(|json| serde_json::from_str(json)).transpose()
}

fn parsed(json: &Option<String>) -> Value {
    json.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, media_type: None, filename: None, metadata: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    pub fn data(value: Value) -> Self {
        Self::new(Content::Data(value.to_string()))
    }

    pub fn file(filename: &str, media_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Content::Raw(bytes.into())).named(filename, media_type)
    }

    pub fn link(filename: &str, media_type: &str, url: &str) -> Self {
        Self::new(Content::Url(url.into())).named(filename, media_type)
    }

    fn named(self, filename: &str, media_type: &str) -> Self {
        Self { filename: Some(filename.into()), media_type: Some(media_type.into()), ..self }
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl Artifact {
    pub fn new(parts: impl Into<Vec<Part>>) -> Self {
        Self { id: None, name: None, parts: parts.into(), details: None }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}

impl From<Part> for Artifact {
    fn from(part: Part) -> Self {
        Self::new([part])
    }
}

//! An entry in a task's timeline.

use serde::{Deserialize, Serialize};

use crate::a2a::Timestamp;

const MAX_TEXT: usize = 4 << 10;
const MAX_DETAIL: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteKind {
    Message,
    Status,
    Artifact,
    Log,
    Stdout,
    Stderr,
    Http,
    Peer,
    Tool,
    Llm,
    Refused,
    Limit,
    Crash,
    Resumed,
    /// The timeline is full.
    Dropped,
}

impl NoteKind {
    pub fn as_str(self) -> &'static str {
        const WORDS: [&str; 15] = [
            "message", "status", "artifact", "log", "stdout", "stderr", "http", "peer", "tool", "llm", "refused",
            "limit", "crash", "resumed", "dropped",
        ];
        WORDS[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Note {
    /// When it started.
    pub time: Timestamp,
    pub kind: NoteKind,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<Level>,
    /// How long a call took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ms: Option<f64>,
    /// The rule that allowed a call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// A backtrace, or the lines that would allow a refused request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

fn cut(text: &str, limit: usize) -> String {
    if text.len() > limit { format!("{}…", &text[..text.floor_char_boundary(limit)]) } else { text.into() }
}

impl Note {
    pub fn now(kind: NoteKind, text: &str) -> Self {
        Self {
            time: Timestamp::now(),
            kind,
            text: cut(text, MAX_TEXT),
            level: None,
            ms: None,
            rule: None,
            detail: None,
        }
    }

    pub fn with_detail(self, detail: &str) -> Self {
        Self { detail: (!detail.is_empty()).then(|| cut(detail, MAX_DETAIL)), ..self }
    }

    pub fn size(&self) -> usize {
        const OVERHEAD: usize = 64;
        OVERHEAD + self.text.len() + self.rule.iter().chain(&self.detail).map(String::len).sum::<usize>()
    }
}

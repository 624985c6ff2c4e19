//! What a journal holds. This JSON form is what the store and replay files keep.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::a2a::{Artifact, Base64, Parts};
use crate::sandbox::{Briefing, StateResult};

const PREVIEW: usize = 40;

/// What one commit adds. The lists of all parts join up.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Part {
    /// In the first part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub briefing: Option<Arc<Briefing>>,
    /// Each reading of a clock, in nanoseconds since the turn began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clock: Vec<u64>,
    /// How each wait or read came out: a count, and then that many numbers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timing: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// With the number of the call that it is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub news: Vec<(u32, News)>,
    /// Requests, traffic and tokens so far.
    pub spent: [u64; 3],
    /// The journal passed its cap, and stops here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overflowed: bool,
    /// In the last part of a journal that is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Box<End>>,
}

#[derive(Deserialize, Serialize)]
pub struct End {
    /// The parts of the grant that a guest can observe.
    pub grant: Value,
    pub home: Option<PathBuf>,
    pub conclusion: Conclusion,
    pub fuel: u64,
    /// It was stopped from outside, at a point that the guest did not choose.
    pub by_host: bool,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub struct Conclusion {
    pub state: String,
    pub text: String,
    pub sum: u32,
}

/// Something that the guest did or asked: in words, a checksum of the request, and what it was told.
#[derive(Deserialize, Serialize)]
pub struct Step(pub String, pub u32, pub Answer);

impl Step {
    pub fn new<'a>(what: String, request: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self(what, checksum(request), Answer::Nothing)
    }

    pub fn of_parts(verb: &str, parts: &Parts) -> Self {
        let start = parts.first().map(|part| part.content_bytes()).unwrap_or_default();
        let start = String::from_utf8_lossy(&start[..start.len().min(PREVIEW)]);
        Self::new(format!("{verb} '{start}'"), parts.iter().map(|part| part.content_bytes()))
    }

    pub fn answered(self, answer: Answer) -> Self {
        Self(self.0, self.1, answer)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (&self.0, self.1) == (&other.0, other.1)
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + self.0.len()
            + match &self.2 {
                Answer::Text(text) => text.len(),
                Answer::Bytes(bytes) => bytes.0.len(),
                Answer::Keys(keys) => keys.iter().map(|key| size_of::<String>() + key.len()).sum(),
                _ => 0,
            }
    }
}

pub fn checksum<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> u32 {
    let mut sum = crc32fast::Hasher::new();
    for piece in pieces {
        sum.update(&(piece.len() as u32).to_le_bytes());
        sum.update(piece);
    }
    sum.finalize()
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Text(String),
    Bytes(Base64),
    Keys(Vec<String>),
    Call(u32),
    /// Of a state write. The store keeps it beside the part, as it is known only inside that commit.
    Verdict(StateResult),
    Awaited,
    #[serde(untagged)]
    Nothing,
}

/// What comes of a call. It ends with the first of these for which `is_final` holds.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum News {
    Head { status: u16, headers: Vec<(String, Base64)> },
    Piece(Base64),
    LastPiece(Base64),
    Update(Arc<PeerUpdate>),
    End,
    Failed(Fault),
}

impl News {
    pub fn only(answer: &impl Serialize) -> Self {
        Self::LastPiece(Base64(serde_json::to_vec(answer).expect("plain data").into()))
    }

    pub fn is_final(&self) -> bool {
        match self {
            Self::Head { .. } | Self::Piece(_) => false,
            Self::Update(update) => update.last,
            Self::LastPiece(_) | Self::End | Self::Failed(_) => true,
        }
    }

    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Head { headers, .. } => headers.iter().map(|(name, value)| name.len() + value.0.len()).sum(),
                Self::Piece(bytes) | Self::LastPiece(bytes) => bytes.0.len(),
                Self::Update(update) => {
                    let said = update.message.iter().map(|part| part.content_bytes().len());
                    said.chain(update.artifacts.iter().map(|artifact| artifact.size())).sum()
                }
                Self::End => 0,
                Self::Failed(fault) => fault.message.len(),
            }
    }
}

/// As `peers.update` defines it.
#[derive(Deserialize, Serialize)]
pub struct PeerUpdate {
    pub peer: String,
    pub task_id: String,
    pub context_id: String,
    pub state: String,
    pub message: Parts,
    pub artifacts: Vec<Arc<Artifact>>,
    pub last: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Fault {
    pub cause: Cause,
    pub message: String,
}

/// Finer than the codes of our own imports, as `wasi:http` tells more apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Invalid,
    NotGranted,
    Busy,
    Cycle,
    Quota,
    NotStarted,
    OutcomeUnknown,
    Unresolved,
    Unreachable,
    Certificate,
    Tls,
    Broken,
    ResponseTimeout,
    ReadTimeout,
}

impl Cause {
    pub fn code(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::NotGranted => "not-granted",
            Self::Busy => "busy",
            Self::Cycle => "cycle",
            Self::Quota => "quota",
            Self::NotStarted => "not-started",
            Self::OutcomeUnknown => "outcome-unknown",
            Self::Unresolved | Self::Unreachable | Self::Certificate | Self::Tls => "unreachable",
            Self::Broken | Self::ResponseTimeout | Self::ReadTimeout => "failed",
        }
    }

    pub fn fault(self, message: impl ToString) -> Fault {
        Fault { cause: self, message: message.to_string() }
    }
}

impl Fault {
    pub fn cut_off() -> Self {
        Cause::OutcomeUnknown
            .fault("the host stopped while this call was under way, so it may or may not have taken effect")
    }
}

impl From<crate::egress::Failure> for Fault {
    fn from(failure: crate::egress::Failure) -> Self {
        use crate::egress::Failure;
        let cause = match &failure {
            Failure::Invalid(_) => Cause::Invalid,
            Failure::Refused(_) => Cause::NotGranted,
            Failure::Busy => Cause::Busy,
            Failure::Unresolved => Cause::Unresolved,
            Failure::Unreachable(_) => Cause::Unreachable,
            Failure::Tls(cause) if cause.contains("certificate") => Cause::Certificate,
            Failure::Tls(_) => Cause::Tls,
            Failure::Broken(_) => Cause::Broken,
        };
        cause.fault(failure)
    }
}

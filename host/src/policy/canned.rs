//! Answers that stand in for the network while an author tries an agent.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::UrlPattern;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CannedResponse {
    pub url: UrlPattern,
    /// With none, any.
    pub method: Option<String>,
    /// How many requests it answers before the next match takes over. With none, all.
    pub times: Option<u32>,
    pub status: Option<u16>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub body: String,
    /// Sent one by one, after `body`.
    #[serde(default)]
    pub chunks: Vec<String>,
    pub fault: Option<CannedFault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CannedFault {
    /// Nothing is sent.
    Unreachable,
    /// The connection breaks after the body so far.
    Broken,
}

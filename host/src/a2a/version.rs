use serde::{Deserialize, Serialize};

use super::{ErrorKind, Result};

/// A generation of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Version {
    #[serde(rename = "1.0")]
    V1,
    #[serde(rename = "0.3")]
    V03,
}

impl Version {
    /// Reads an `A2A-Version` value. The specification makes an empty one mean 0.3, and ignores the patch number.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let is = |version: &str| {
            let is_patch = |rest: &str| rest.strip_prefix('.').is_some_and(|patch| patch.parse::<u32>().is_ok());
            text.strip_prefix(version).is_some_and(|rest| rest.is_empty() || is_patch(rest))
        };
        if is("1.0") {
            Ok(Self::V1)
        } else if text.is_empty() || is("0.3") {
            Ok(Self::V03)
        } else {
            Err(ErrorKind::VersionNotSupported.error(format!("A2A-Version {text:?} is not supported; send 1.0")))
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1 => "1.0",
            Self::V03 => "0.3",
        }
    }
}

//! Configuration and grants, parsed into checked types that answer "may it?". No I/O.

mod address;
mod canned;
mod config;
mod grant;
mod http_rule;
mod services;
mod target;
mod template;
mod tenant;
mod toml_file;
mod units;
mod url_pattern;
mod wording;

pub use address::Reach;
pub use canned::{CannedFault, CannedResponse};
pub use config::{Config, HostLimits, PublicUrl, TlsFiles};
pub use grant::{Grant, Limits, Mount, MountSource, StateScope};
pub use http_rule::{HttpRule, Methods, is_steering};
pub use services::{AgentPattern, LlmGrant, LocalPeer, Model, Peer, PeerPlace, RemotePeer, ToolServer, require_models};
pub use target::Target;
pub use template::Template;
pub use tenant::{Oidc, Provenance, Quotas, TenantSettings};
pub use toml_file::parse_toml;
pub use units::{Size, Span};
pub use url_pattern::UrlPattern;
pub use wording::Reader;

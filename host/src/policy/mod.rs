//! Configuration and grants, parsed into checked types that answer "may it?". No I/O.

mod address;
mod canned;
mod config;
mod grant;
mod http_rule;
mod target;
mod template;
mod toml_file;
mod units;
mod url_pattern;

pub use address::Reach;
pub use canned::{CannedFault, CannedResponse};
pub use config::{Config, HostLimits, PublicUrl, TlsFiles};
pub use grant::{Grant, Limits, Mount, MountSource, StateScope};
pub use http_rule::{HttpRule, Methods};
pub use target::Target;
pub use template::Template;
pub use toml_file::parse_toml;
pub use units::Size;
pub use url_pattern::UrlPattern;

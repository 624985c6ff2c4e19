//! The A2A protocol (v1.0.1) as data. No I/O.

pub mod card;
mod description;
mod document;
mod error;
mod fingerprint;
mod json;
mod media;
mod message;
mod operation;
mod protojson;
mod requests;
pub mod signing_payload;
mod task;
mod timestamp;
pub mod v03;
mod version;

pub use description::{Description, Permission};
pub use document::Document;
pub use error::{Error, ErrorKind, Result};
pub use json::{Json, quote_wide_integers, size_as_value, wide_integers};
pub use message::{Artifact, Content, Message, Part, Parts, Role, text_of};
pub use operation::{Method, Operation, Output};
pub use protojson::{Base64, MAX_LIST, list as bounded_list, parse};
pub use requests::*;
pub use task::{ArtifactChunk, Event, State, Status, StreamResponse, Task};
pub use timestamp::{Day, Timestamp};
pub use version::Version;

//! A2A 0.3 over JSON-RPC, translated to and from 1.0 at the edge.

mod objects;
mod requests;

pub use objects::{Event, Task};
pub use requests::{SendParams, output, parse_operation};

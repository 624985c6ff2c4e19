//! Write an agentyard agent in Rust: two functions and [`agent!`], built as a `cdylib` for `wasm32-wasip2`.
//!
//! The comments in `wit/` are the reference for what each import does.

mod calls;
mod card;
mod failure;
pub mod http;
pub mod llm;
mod message;
mod outcome;
pub mod peers;
pub mod state;
pub mod task;
pub mod tools;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "agent",
                // The generated one would display as its `Debug` form.
        with: { "agentyard:agent/model@0.1.0/error": crate::Error },
        pub_export_macro: true,
        default_bindings_module: "agentyard_sdk::bindings",
    });
}

pub use bindings::agentyard::agent::model::{Artifact, Content, Ending, Message, Outcome, Part, Role};
pub use calls::{UnderWay, first_ready};
pub use card::{Ask, Card, Skill};
pub use failure::{Error, Failure};
pub use serde_json::{Value, json};

/// An error that leaves `handle` fails the task, with the error's text as the reason.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The `[config]` table of the agent's grant.
pub mod config {
    pub use crate::bindings::agentyard::agent::config::get;
}

/// The operator's log. `println!` and `eprintln!` go there too.
pub mod log {
    pub use crate::bindings::agentyard::agent::log::{Level, write};
}

/// Exports an agent, given `fn() -> Card` and `fn(Message) -> Result<Outcome>`.
#[macro_export]
macro_rules! agent {
    ($describe:path, $handle:path) => {
        struct ExportedAgent;

        impl $crate::bindings::exports::agentyard::agent::handler::Guest for ExportedAgent {
            fn describe() -> String {
                $describe().into_json()
            }

            fn handle(message: $crate::Message) -> $crate::Outcome {
                $handle(message).unwrap_or_else(|error| error.into_outcome())
            }
        }

        $crate::bindings::export!(ExportedAgent with_types_in $crate::bindings);
    };
}

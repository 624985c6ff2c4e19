//! The requests of each case, and what a right answer holds.

use crate::servers::Peer;

pub struct Case {
    pub name: &'static str,
    pub agent: &'static str,
    pub peer: Peer,
    pub binding: Binding,
    pub text_size: usize,
    pub connections: usize,
}

#[derive(Clone, Copy)]
pub enum Binding {
    JsonRpc,
    Streaming,
    Rest,
}

const ECHO: Case =
    Case { name: "echo", agent: "echo", peer: Peer::Rust, binding: Binding::JsonRpc, text_size: 100, connections: 64 };

pub const CASES: &[Case] = &[
    ECHO,
    Case { name: "echo-least", peer: Peer::RustOneEvent, ..ECHO },
    Case { name: "echo-rest", binding: Binding::Rest, ..ECHO },
    Case { name: "echo-streaming", binding: Binding::Streaming, ..ECHO },
    Case { name: "echo-1MiB", text_size: 1 << 20, connections: 8, ..ECHO },
    Case { name: "echo-py", agent: "echo-py", peer: Peer::Python, ..ECHO },
    Case { name: "echo-py-least", agent: "echo-py", peer: Peer::PythonOneEvent, ..ECHO },
    Case { name: "echo-js", agent: "echo-js", peer: Peer::JavaScript, ..ECHO },
];

pub struct Exchange {
    pub path: &'static str,
    pub body: String,
    /// Starts the text, and is new in each request.
    mark: String,
}

impl Case {
    pub fn exchange(&self) -> Exchange {
        let mark = format!("{:032x}", rand::random::<u128>());
        let (id, padding) = (rand::random::<u128>(), "x".repeat(self.text_size - mark.len()));
        let params = format!(
            r#"{{"message":{{"messageId":"{id:032x}","role":"ROLE_USER","parts":[{{"text":"{mark}{padding}"}}]}}}}"#
        );
        let call = |method: &str| ("/", format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#));
        let (path, body) = match self.binding {
            Binding::JsonRpc => call("SendMessage"),
            Binding::Streaming => call("SendStreamingMessage"),
            Binding::Rest => ("/message:send", params),
        };
        Exchange { path, body, mark }
    }

    /// A completed task, with this request's text in its history and again in an artifact.
    pub fn is_right(&self, exchange: &Exchange, answer: &str) -> bool {
        answer.contains("TASK_STATE_COMPLETED")
            && answer.contains("\"artifactId\"")
            && answer.matches(&exchange.mark).count() >= 2
            && answer.len() > 2 * self.text_size
    }
}

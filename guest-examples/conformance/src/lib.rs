//! The agent that the A2A conformance kit expects: the start of the messageId chooses the behaviour.

use std::time::Duration;

use agentyard_sdk::{Card, Message, Outcome, Part, Result, Skill, json, task};

agentyard_sdk::agent!(describe, handle);

/// Sent as a streamed text artifact, between WORKING and COMPLETED.
const STREAMED: &[(&str, &str)] = &[
    ("tck-stream-001", "Stream hello from TCK"),
    ("tck-stream-003", "Stream task lifecycle"),
    ("tck-stream-ordering-001", "Ordered output"),
    ("tck-stream-artifact-text", "Streamed text content"),
];

fn describe() -> Card {
    Card::new("Conformance", "Behaves as the A2A conformance kit expects.")
        .skill(Skill::new("tck", "Conformance", "Chooses its behaviour by the messageId.").tags(&["test"]))
        // The kit expects success for the last one.
        .input_modes(&["text/plain", "application/json", "application/x-unsupported-tck-type"])
        .may_reply()
}

fn handle(message: Message) -> Result<Outcome> {
    let is = |prefix: &str| message.id.starts_with(prefix);
    let done = Outcome::completed("Hello from TCK");
    let file = || Part::file("output.txt", "text/plain", "tck");

    Ok(if let Some((_, text)) = STREAMED.iter().find(|(prefix, _)| is(prefix)) {
        task::progress("Working");
        done.with(Part::text(*text))
    } else if is("tck-input-required") {
        Outcome::input_required("More input, please")
    } else if is("tck-message-response") {
        Outcome::reply("Direct message response")
    } else if is("tck-reject-task") {
        Outcome::rejected("rejected")
    } else if is("tck-artifact-text") {
        done.with(Part::text("Generated text content"))
    } else if is("tck-artifact-file-url") {
        done.with(Part::link("output.txt", "text/plain", "https://example.com/output.txt"))
    } else if is("tck-artifact-file") || is("tck-stream-artifact-file") {
        done.with(file())
    } else if is("tck-artifact-data") {
        done.with(Part::data(json!({ "key": "value", "count": 42 })))
    } else if is("tck-stream-artifact-chunked") {
        let mut chunks = task::Stream::default();
        chunks.send(Part::text("chunk-1 "));
        chunks.finish(Part::text("chunk-2"));
        done
    } else if is("test-resubscribe-message-id") {
        task::progress("Working");
        std::thread::sleep(Duration::from_secs(4));
        done
    } else {
        done
    })
}

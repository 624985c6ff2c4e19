use crate::{Artifact, Ending, Outcome, Part};

impl Outcome {
    /// Ends the turn, saying `text` unless it is empty.
    pub fn new(ending: Ending, text: impl Into<String>) -> Self {
        let text = text.into();
        let message = if text.is_empty() { Vec::new() } else { vec![Part::text(text)] };
        Self { ending, message, details: None, artifacts: Vec::new() }
    }

    /// Some clients show only the summary, so put the gist of the result in it.
    pub fn completed(summary: impl Into<String>) -> Self {
        Self::new(Ending::Completed, summary)
    }

    /// A bare message and no task. Needs [`Card::may_reply`](crate::Card::may_reply).
    pub fn reply(text: impl Into<String>) -> Self {
        Self::new(Ending::Reply, text)
    }

    /// Pauses the task. The answer arrives in a new turn, in a fresh instance.
    pub fn input_required(question: impl Into<String>) -> Self {
        Self::new(Ending::InputRequired, question)
    }

    pub fn auth_required(instructions: impl Into<String>) -> Self {
        Self::new(Ending::AuthRequired, instructions)
    }

    pub fn rejected(reason: impl Into<String>) -> Self {
        Self::new(Ending::Rejected, reason)
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self::new(Ending::Failed, reason)
    }

    /// Adds an artifact, or a part as an artifact of its own.
    pub fn with(mut self, artifact: impl Into<Artifact>) -> Self {
        self.artifacts.push(artifact.into());
        self
    }
}

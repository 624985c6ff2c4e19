use std::sync::Arc;

use wasmtime::Result;

use super::{Answer, refusal};
use crate::a2a::ArtifactChunk;
use crate::sandbox::convert;
use crate::sandbox::guest::Guest;
use crate::sandbox::journal::{Answer as Told, Step};
use crate::sandbox::wit::{model, task};

impl task::Host for Guest {
    fn info(&mut self) -> Result<String> {
        // Each attempt has the whole timeout.
        let delay = self.journal.timing()?.and_then(|before| before.first().copied());
        let delay = delay.unwrap_or_else(|| self.journal.attempt_began_ms());
        self.journal.timed(&[delay])?;
        let (briefing, conversation) = self.told()?;
        Ok(briefing.info(&conversation.message, std::time::Duration::from_millis(delay.into())))
    }

    fn history(&mut self) -> Result<Vec<model::Message>> {
        Ok(self.told()?.1.history.iter().map(|message| convert::message_to_guest(message)).collect())
    }

    async fn read(&mut self, id: String) -> Answer<String> {
        let step = Step::new("reads a task".into(), [id.as_bytes()]);
        let json = match self.journal.answer(&step)? {
            Some(Told::Text(json)) => Some(json),
            Some(_) => None,
            None => {
                let task = self.turn()?.read_task(&id).await?;
                let json =
                    task.map(|task| crate::heavy::run(task.size(), || serde_json::to_string(&task))).transpose()?;
                self.journal.record(step.answered(json.clone().map_or(Told::Nothing, Told::Text)));
                json
            }
        };
        Ok(json.ok_or_else(|| refusal("not-found", "no such task, or the message does not refer to it")))
    }

    async fn progress(&mut self, parts: Vec<model::Part>, details: Option<String>) -> Result<()> {
        let note = convert::message(parts, details)?;
        let step = Step::of_parts("reports", note.as_ref().map_or(&Vec::new(), |note| &note.parts));
        if self.journal.answer(&step)?.is_none() {
            self.turn()?.progress(note, step).await?;
        }
        Ok(())
    }

    async fn publish(&mut self, artifact: model::Artifact, append: bool, last_chunk: bool) -> Result<String> {
        let (is_named, artifact) = (artifact.id.is_some(), Arc::new(convert::artifact(artifact)?));
        let (id, step) = (artifact.artifact_id.clone(), Step::of_parts("publishes", &artifact.parts));
        match self.journal.answer(&step)? {
            Some(Told::Text(first_given)) => return Ok(first_given),
            Some(_) => {}
            None => {
                let step = if is_named { step } else { step.answered(Told::Text(id.clone())) };
                self.turn()?.publish(ArtifactChunk { artifact, append, last_chunk }, step).await?;
            }
        }
        Ok(id)
    }
}

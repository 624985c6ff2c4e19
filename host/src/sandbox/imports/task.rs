use std::sync::Arc;

use wasmtime::Result;

use super::{Answer, refusal};
use crate::a2a::ArtifactChunk;
use crate::sandbox::convert;
use crate::sandbox::guest::Guest;
use crate::sandbox::wit::{model, task};

impl task::Host for Guest {
    fn info(&mut self) -> Result<String> {
        Ok(self.turn()?.info())
    }

    fn history(&mut self) -> Result<Vec<model::Message>> {
        Ok(self.turn()?.history().iter().map(|message| convert::message_to_guest(message)).collect())
    }

    async fn read(&mut self, id: String) -> Answer<String> {
        Ok(match self.turn()?.read_task(&id).await? {
            Some(task) => Ok(crate::heavy::run(task.size(), || serde_json::to_string(&task))?),
            None => Err(refusal("not-found", "no such task, or the message does not refer to it")),
        })
    }

    async fn progress(&mut self, parts: Vec<model::Part>, details: Option<String>) -> Result<()> {
        Ok(self.turn()?.progress(convert::message(parts, details)?).await?)
    }

    async fn publish(&mut self, artifact: model::Artifact, append: bool, last_chunk: bool) -> Result<String> {
        let artifact = Arc::new(convert::artifact(artifact)?);
        let id = artifact.artifact_id.clone();
        self.turn()?.publish(ArtifactChunk { artifact, append, last_chunk }).await?;
        Ok(id)
    }
}

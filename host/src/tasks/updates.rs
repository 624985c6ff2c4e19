//! What a caller sees of a task: an answer, or a snapshot and then every later event.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

use super::Call;
use super::follower::Follower;
use crate::a2a::{Error, Event, Message, Result, State, StreamResponse, Task};
use crate::sandbox::Reservation;
use crate::store::StoredTask;

pub struct Update {
    pub response: StreamResponse,
    /// The stream closes after this one.
    pub last: bool,
}

pub type Updates = BoxStream<'static, Result<Update>>;

/// A task as of its follower's place in the log.
pub struct View {
    pub task: Task,
    pub reply: Option<Arc<Message>>,
    pub follower: Follower,
    /// The number of the last event before the caller's turn, if that turn may not be in `task` yet.
    pub turn_after: Option<u64>,
    pub history_length: Option<i32>,
    /// For a copy from the store. A turn pays for its own caller's.
    pub _memory: Option<Reservation>,
}

impl View {
    pub fn of(call: &Call, stored: StoredTask, mut follower: Follower, turn_after: Option<u64>) -> Result<Self> {
        follower.seq = stored.seq;
        let memory =
            call.agent.share.reserve(stored.spent.output as usize).ok_or_else(|| Error::overloaded("memory"))?;
        Ok(Self {
            task: stored.task,
            reply: stored.reply,
            follower,
            turn_after,
            history_length: None,
            _memory: Some(memory),
        })
    }

    async fn advance(&mut self) -> Result<()> {
        match self.follower.next().await? {
            Event::Reply(message) => self.reply = Some(message.clone()),
            event => self.task.apply(event),
        }
        Ok(())
    }

    /// A turn opens with the caller's message, and then a status or a reply. Before those, a paused task still
    /// shows the question that the caller is answering.
    pub async fn open(&mut self) -> Result<()> {
        self.follower.awaits_own_turn = true;
        while self.turn_after.is_some_and(|after| self.follower.seq < after + 2) {
            self.advance().await?;
        }
        self.follower.awaits_own_turn = false;
        Ok(())
    }

    fn snapshot(self) -> (StreamResponse, Follower) {
        let task = || StreamResponse::Task(self.task.with_history(self.history_length));
        (self.reply.map_or_else(task, StreamResponse::Message), self.follower)
    }

    pub async fn answer(mut self, wait: bool) -> Result<StreamResponse> {
        while wait && self.task.status.state.is_active() {
            self.advance().await?;
        }
        Ok(self.snapshot().0)
    }

    pub fn until(self, ends: fn(State) -> bool) -> Updates {
        let last = self.reply.is_some() || ends(self.task.status.state);
        let ids = (self.task.id.clone(), self.task.context_id.clone());
        let (response, follower) = self.snapshot();
        let rest = stream::try_unfold((!last).then_some((follower, ids)), move |open| async move {
            let Some((mut follower, ids)) = open else { return Ok(None) };
            loop {
                if let Some(response) = follower.next().await?.to_update(&ids.0, &ids.1) {
                    let last = matches!(&response, StreamResponse::StatusUpdate { status, .. } if ends(status.state));
                    return Ok(Some((Update { response, last }, (!last).then_some((follower, ids)))));
                }
            }
        });
        stream::iter([Ok(Update { response, last })]).chain(rest).boxed()
    }
}

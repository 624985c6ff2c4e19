//! A turn's notes, up to its task's cap.

use std::time::Instant;

use super::{Pending, Recorder};
use crate::policy::Size;
use crate::telemetry::{Note, NoteKind};

const CAP: Size = Size(256 << 10);
/// What an agent logs stops here, which leaves room for the host's own account.
const LOG_CAP: u64 = 192 << 10;

impl Pending {
    pub(super) fn add_note(&mut self, note: Note) {
        let (before, size) = (self.spent.timeline, note.size() as u64);
        let cap = match note.kind {
            NoteKind::Log | NoteKind::Stdout | NoteKind::Stderr => LOG_CAP,
            // Each of these comes once in an attempt, and is what its reader is looking for.
            NoteKind::Limit | NoteKind::Crash | NoteKind::Resumed => u64::MAX,
            _ => CAP.0 as u64,
        };
        if before < cap {
            self.spent.timeline += size;
            self.notes.push(note);
            if self.spent.timeline >= cap {
                self.notes.push(Note::now(
                    NoteKind::Dropped,
                    &format!("Later entries of this kind are left out (limit: timeline = {CAP})."),
                ));
            }
        }
    }

    fn end_call(&mut self, (mut note, started): (Note, Instant), outcome: &str) {
        note.ms = Some(started.elapsed().as_micros() as f64 / 1000.0);
        note.text += &format!(": {outcome:.300}");
        self.add_note(note);
    }

    pub(super) fn close_calls(&mut self) {
        std::mem::take(&mut self.calls)
            .into_values()
            .for_each(|call| self.end_call(call, "still under way when the turn ended"));
    }
}

impl Recorder {
    pub fn begin_call(&self, number: u32, note: Note) {
        self.pending.lock().calls.insert(number, (note, Instant::now()));
    }

    /// With no `outcome`, it was refused, which has its own note.
    pub fn end_call(&self, number: u32, outcome: Option<&str>) {
        let mut pending = self.pending.lock();
        if let Some((call, outcome)) = pending.calls.remove(&number).zip(outcome) {
            pending.end_call(call, outcome);
            self.work.notify_one();
        }
    }
}

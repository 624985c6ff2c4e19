//! Carries a guest's stdout, stderr and `log` lines to the operator's log and the task's timeline, up to its limit.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use tracing::field::display;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use super::journal::Mode;
use super::{Briefing, Journal, Run, Stop, Turn};
use crate::a2a::Message;
use crate::policy::Size;
use crate::telemetry::{Level, Note, NoteKind};

/// About what the host adds to each line, so that a flood of empty ones is bounded too.
const LINE_OVERHEAD: usize = 128;
const MAX_LINE: usize = 16 << 10;

pub struct Console {
    /// None during `describe`.
    source: Option<(Arc<Briefing>, Arc<Message>)>,
    turn: Option<Arc<dyn Turn>>,
    journal: Arc<Journal>,
    limit: Size,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    used: usize,
    /// The unfinished line of stdout, and of stderr.
    partial: [Vec<u8>; 2],
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Console {
    pub fn new(run: &Run) -> Arc<Self> {
        let source = run.told.as_ref().map(|(briefing, conversation)| (briefing.clone(), conversation.message.clone()));
        let (turn, journal) = (run.turn.clone(), run.journal.clone());
        Arc::new(Self { source, turn, journal, limit: run.grant.limits.logs, state: Mutex::default() })
    }

    pub fn log(&self, level: Level, text: &str) -> Result<(), Stop> {
        self.spend(&mut self.state.lock(), LINE_OVERHEAD + text.len())?;
        self.pass_on(level, NoteKind::Log, text);
        Ok(())
    }

    /// The host's own account of why a turn stopped, which the limit does not cover.
    pub fn report(&self, stop: &Stop, error: &wasmtime::Error) {
        let (kind, cause) = match stop {
            Stop::Canceled | Stop::Superseded | Stop::JournalEnds => return,
            Stop::Trap => (NoteKind::Crash, error.root_cause().to_string()),
            Stop::Diverged(how) => (NoteKind::Crash, format!("The rerun diverged: {how}.")),
            Stop::Limit { .. } | Stop::HostMemory => (NoteKind::Limit, stop.to_string()),
            _ => (NoteKind::Crash, stop.to_string()),
        };
        let backtrace = error.downcast_ref::<wasmtime::WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
        // A guest names its own functions, so the log gets the backtrace only as a note cuts it.
        let note = Note::now(kind, &cause).with_detail(&backtrace);
        self.flush();
        self.emit(Level::Warn, "host", &note.detail.iter().fold(note.text.clone(), |text, more| text + "\n" + more));
        self.turn.iter().for_each(|turn| turn.note(note.clone()));
    }

    pub fn pipe(self: &Arc<Self>, stream: Stream) -> Pipe {
        Pipe(self.clone(), stream)
    }

    pub fn flush(&self) {
        let mut state = self.state.lock();
        [Stream::Stdout, Stream::Stderr].into_iter().for_each(|stream| self.end_line(&mut state, stream));
    }

    fn spend(&self, state: &mut State, bytes: usize) -> Result<(), Stop> {
        state.used += bytes;
        if state.used > self.limit.0 { Err(Stop::limit("logged too much", "logs", self.limit)) } else { Ok(()) }
    }

    fn write(&self, stream: Stream, bytes: &[u8]) -> Result<(), Stop> {
        let mut state = self.state.lock();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = &mut state.partial[stream as usize];
            line.extend_from_slice(piece);
            let ends = piece.ends_with(b"\n") || line.len() >= MAX_LINE;
            self.spend(&mut state, piece.len() + if ends { LINE_OVERHEAD } else { 0 })?;
            if ends {
                self.end_line(&mut state, stream);
            }
        }
        Ok(())
    }

    fn end_line(&self, state: &mut State, stream: Stream) {
        let line = std::mem::take(&mut state.partial[stream as usize]);
        let (level, kind) = [(Level::Info, NoteKind::Stdout), (Level::Warn, NoteKind::Stderr)][stream as usize];
        if !line.trim_ascii().is_empty() {
            self.pass_on(level, kind, &String::from_utf8_lossy(line.trim_ascii_end()));
        }
    }

    /// What a resumed turn says while it catches up, it has said before.
    fn pass_on(&self, level: Level, kind: NoteKind, text: &str) {
        if self.journal.mode() != Some(Mode::Resume) {
            self.emit(level, kind.as_str(), text);
            self.turn.iter().for_each(|turn| turn.note(Note { level: Some(level), ..Note::now(kind, text) }));
        }
    }

    /// The text goes in a field, which the log quotes, so it cannot forge a line or drive a terminal.
    fn emit(&self, level: Level, from: &str, text: &str) {
        let (briefing, task) = self.source.as_ref().map(|(briefing, message)| (briefing, &*message.task_id)).unzip();
        let (tenant, agent) = briefing.map(|briefing| (briefing.agent.tenant.name(), display(&briefing.agent))).unzip();
        let (tenant, trace) = (tenant.flatten(), briefing.map(|briefing| hex::encode(briefing.trace_id)));
        macro_rules! at {
            ($($level:ident: $own:ident),*) => {
                match level {
                    $(Level::$level => tracing::event!(tracing::Level::$own, tenant, agent, task, trace, text, "{from}"),)*
                }
            };
        }
        at!(Debug: DEBUG, Info: INFO, Warn: WARN, Error: ERROR);
    }
}

#[derive(Clone)]
pub struct Pipe(Arc<Console>, Stream);

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 writes this way, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.0.write(self.1, &bytes).map_err(|stop| StreamError::Trap(stop.into()))
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(MAX_LINE)
    }
}

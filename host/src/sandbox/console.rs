//! Carries a guest's stdout, stderr and `log` lines to the operator's log, up to its limit.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tracing::Level;
use tracing::field::display;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use super::Stop;
use crate::ids::{AgentId, TaskId};
use crate::policy::Size;

/// About what the host adds to each line, so that a flood of empty ones is bounded too.
const LINE_OVERHEAD: usize = 128;
const MAX_LINE: usize = 16 << 10;

pub struct Console {
    /// None during `describe`.
    source: Option<(AgentId, TaskId)>,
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
    pub fn new(source: Option<(AgentId, TaskId)>, limit: Size) -> Arc<Self> {
        Arc::new(Self { source, limit, state: Mutex::default() })
    }

    pub fn log(&self, level: Level, text: &str) -> Result<(), Stop> {
        self.spend(&mut self.state.lock(), LINE_OVERHEAD + text.len())?;
        self.emit(level, "log", text);
        Ok(())
    }

    /// For the host's own account of a turn, which the limit does not cover.
    pub fn report(&self, text: &str) {
        self.flush();
        self.emit(Level::WARN, "host", text);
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
        let (level, name) = [(Level::INFO, "stdout"), (Level::WARN, "stderr")][stream as usize];
        if !line.trim_ascii().is_empty() {
            self.emit(level, name, &String::from_utf8_lossy(line.trim_ascii_end()));
        }
    }

    /// The text goes in a field, which the log quotes, so it cannot forge a line or drive a terminal.
    fn emit(&self, level: Level, from: &str, text: &str) {
        let (agent, task) = self.source.as_ref().map(|(agent, task)| (display(agent), display(task))).unzip();
        macro_rules! at {
            ($($level:ident),*) => {
                $(if level == Level::$level {
                    tracing::event!(Level::$level, agent, task, text, "{from}");
                })*
            };
        }
        at!(DEBUG, INFO, WARN, ERROR);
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

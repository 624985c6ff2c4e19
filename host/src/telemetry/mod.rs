//! What the host tells about its work: metrics, spans, and the notes of a task's timeline.

mod metrics;
mod note;
mod trace;

pub use metrics::{Gauges, METRICS};
pub use note::{Level, Note, NoteKind};
pub use trace::{Span, SpanKind, StoredTrace, Trace, export_spans, flush_spans};

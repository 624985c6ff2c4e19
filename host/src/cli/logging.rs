//! The log, on stderr: readable on a terminal, and one JSON object a line anywhere else.

use std::fmt;
use std::io::IsTerminal;

use anyhow::Context;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use super::terminal::inert;

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// May be a log collector.
    Operator,
    /// Also sees the agent's debug lines, and what each turn used.
    Author,
    Other,
}

pub fn start(audience: Audience) -> anyhow::Result<()> {
    let default = if audience == Audience::Author { LevelFilter::DEBUG } else { LevelFilter::INFO };
    let level = std::env::var("AGENTYARD_LOG").map_or(Ok(default), |level| level.parse());
    // Libraries log URLs and headers, which may hold secrets.
    let own = Targets::new().with_target("agentyard", level.context("AGENTYARD_LOG is not valid")?);
    let layer =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let on_terminal = std::io::stderr().is_terminal();
    let layer = if audience != Audience::Operator || on_terminal {
        let colour = on_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        layer.with_ansi(colour).fmt_fields(Readable).boxed()
    } else {
        layer.json().flatten_event(true).boxed()
    };
    Ok(tracing_subscriber::registry().with(layer).with(own).try_init()?)
}

/// Puts a value of several lines below the entry, behind a bar, so that it reads well and cannot pass for an entry.
struct Readable;

#[derive(Default)]
struct Entry {
    line: String,
    below: String,
}

impl<'writer> FormatFields<'writer> for Readable {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'writer>, fields: R) -> fmt::Result {
        let mut entry = Entry::default();
        fields.record(&mut entry);
        write!(writer, "{}{}", entry.line.trim_start(), entry.below)
    }
}

impl Visit for Entry {
    fn record_str(&mut self, field: &Field, value: &str) {
        let (name, value) = (field.name(), inert(value));
        if value.contains('\n') {
            self.below.extend(
                [format!("\n    {name}:")].into_iter().chain(value.lines().map(|line| format!("\n    | {line}"))),
            );
        } else if name == "message" {
            self.line += &value;
        } else if !value.is_empty() {
            self.line += &if value.contains(' ') { format!(" {name}=\"{value}\"") } else { format!(" {name}={value}") };
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

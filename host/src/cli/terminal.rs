//! Printing text that an agent or a caller may have written.

use std::io::{self, Write};

use serde_json::Value;

/// Spells out the characters that could move the cursor, recolour the screen or reorder the line.
pub fn inert(text: &str) -> String {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_active(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub fn inert_line(text: &str) -> String {
    inert(text).replace(['\n', '\t'], " ")
}

/// Unlike `println!`, this returns an error when the reader has gone.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(text.as_ref()))
}

pub fn say_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

pub fn say_table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    say_rows([titles.map(String::from)].into_iter().chain(rows).map(Vec::from).collect())
}

/// The first row has the titles.
pub fn say_rows(mut rows: Vec<Vec<String>>) -> io::Result<()> {
    rows.iter_mut().flatten().for_each(|cell| *cell = inert_line(cell));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        say(cells.join("  ").trim_end())
    })
}

/// A JSON value as one line for people: a string as it is, and a list joined by commas.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert_line(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

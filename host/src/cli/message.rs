//! A message, from the command line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};

use crate::a2a::{Content, Json, Message, Part};

#[derive(clap::Args)]
pub struct MessageArgs {
    /// What to say; - reads it from stdin
    text: Option<String>,
    /// A data part: JSON, or @FILE to read it from a file
    #[arg(long, value_name = "JSON")]
    data: Vec<String>,
    /// A file to attach
    #[arg(long, value_name = "FILE")]
    file: Vec<PathBuf>,
}

impl MessageArgs {
    pub fn build(&self) -> anyhow::Result<Message> {
        let text = match self.text.as_deref() {
            Some("-") => Some(std::io::read_to_string(std::io::stdin()).context("cannot read stdin")?),
            text => text.map(String::from),
        };
        let others = self.data.iter().map(|json| data_part(json)).chain(self.file.iter().map(|path| file_part(path)));
        let parts = text.map(|text| Ok(Part::text(text))).into_iter().chain(others.map(|part| part.map(Arc::new)));
        let parts = parts.collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(!parts.is_empty(), "there is nothing to send; give some text, --data or --file");
        Ok(Message::from_user(parts))
    }
}

fn data_part(given: &str) -> anyhow::Result<Part> {
    let text = match given.strip_prefix('@') {
        Some(file) => std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?,
        None => given.into(),
    };
    Ok(Content::Data(Json::parse(text.trim_start_matches('\u{feff}').into()).context("--data is not valid JSON")?)
        .into())
}

fn file_part(path: &Path) -> anyhow::Result<Part> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Part {
        media_type: mime_guess::from_path(path).first_or_octet_stream().to_string(),
        filename: path.file_name().unwrap_or_default().to_string_lossy().into(),
        ..Content::Raw(bytes.into()).into()
    })
}

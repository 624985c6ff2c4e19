//! Shows a task as it goes, and passes the agent's questions to the user.
//!
//! Results go to stdout; progress, questions and file names go to stderr.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::terminal::{inert, say_json};
use crate::a2a::{Artifact, Content, Message, Part, Parts, State, Status, StreamResponse, text_of};

const MAX_FILE_NAME: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("the task is waiting for an answer; give it to `agentyard send` with --task {0}")]
pub struct Paused(String);

#[derive(clap::Args)]
pub struct Display {
    /// Where to save the files that the agent returns; nothing is overwritten
    #[arg(long, short, default_value = ".", value_name = "DIR")]
    output: PathBuf,
    /// Print each event as a line of A2A 1.0 JSON, and save no files
    #[arg(long)]
    json: bool,
}

pub type Responses = BoxStream<'static, anyhow::Result<StreamResponse>>;

/// Sends `message`, and then each answer that the user gives, until the task ends. Fails unless it completes.
pub async fn converse(
    display: Display,
    mut message: Message,
    send: impl AsyncFn(Message) -> anyhow::Result<Responses>,
) -> anyhow::Result<()> {
    let mut screen = Screen {
        display,
        status: Status::default(),
        ids: Default::default(),
        shown: HashMap::new(),
        files: HashMap::new(),
        mid_line: false,
        has_result: false,
        written: String::new(),
    };
    loop {
        let mut responses = send(message).await?;
        screen.status = Status::default();
        while !screen.status.state.is_settled()
            && let Some(response) = responses.next().await
        {
            screen.show(&response?)?;
        }
        screen.end_line()?;

        let (state, (task_id, context_id)) = (screen.status.state, screen.ids.clone());
        let said = screen.status.message.as_ref().map(|message| text_of(&message.parts)).unwrap_or_default();
        match state {
            State::Completed => return Ok(()),
            _ if state.is_terminal() => bail!("task {task_id} ended as {}: {said}", state.word()),
            _ if !state.is_paused() => bail!("the stream ended while task {task_id} was {}", state.word()),
            _ => eprint!("{}\n> ", inert(if said.is_empty() { state.word() } else { &said })),
        }
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.transpose()?;
        let answer = answer.ok_or_else(|| {
            eprintln!();
            Paused(task_id.clone())
        })?;
        message = Message { task_id, context_id, ..Message::from_user(vec![Part::text(answer)]) };
    }
}

struct Screen {
    display: Display,
    status: Status,
    ids: (String, String),
    /// How many parts of each artifact were shown. A snapshot repeats them.
    shown: HashMap<String, usize>,
    /// The file that each artifact is being written to, with the name that the agent gave it.
    files: HashMap<String, (String, File)>,
    mid_line: bool,
    has_result: bool,
    /// The text of the last artifact, which a summary often repeats.
    written: String,
}

impl Screen {
    fn show(&mut self, response: &StreamResponse) -> anyhow::Result<()> {
        if self.display.json {
            say_json(response)?;
        }
        match response {
            StreamResponse::Message(reply) => {
                self.status.state = State::Completed;
                self.show_parts(&reply.parts)
            }
            StreamResponse::Task(task) => {
                self.ids = (task.id.clone(), task.context_id.clone());
                for artifact in task.artifacts() {
                    let seen = self.shown.get(&artifact.artifact_id).copied().unwrap_or(0);
                    self.show_artifact(artifact, seen, seen > 0)?;
                }
                self.show_status(&task.status)
            }
            StreamResponse::StatusUpdate { task_id, context_id, status } => {
                self.ids = (task_id.clone(), context_id.clone());
                self.show_status(status)
            }
            StreamResponse::ArtifactUpdate { artifact, append, .. } => self.show_artifact(artifact, 0, *append),
        }
    }

    fn show_status(&mut self, status: &Status) -> anyhow::Result<()> {
        self.status = status.clone();
        let Some(message) = status.message.as_ref().filter(|_| !self.display.json) else { return Ok(()) };
        self.end_line()?;
        if status.state == State::Completed && !self.has_result {
            self.show_parts(&message.parts)?;
        } else if status.state.is_active()
            || (status.state == State::Completed && text_of(&message.parts).trim() != self.written.trim())
        {
            eprintln!("{}", inert(&text_of(&message.parts)));
        }
        Ok(())
    }

    fn show_artifact(&mut self, artifact: &Artifact, skip: usize, append: bool) -> anyhow::Result<()> {
        let id = &artifact.artifact_id;
        if !append {
            self.end_line()?;
            self.written.clear();
            self.shown.remove(id);
            self.files.remove(id);
        }
        for (position, part) in artifact.parts.iter().enumerate().skip(skip) {
            *self.shown.entry(id.clone()).or_default() += 1;
            self.show_part(part, Some(id), append && position == skip)?;
        }
        Ok(())
    }

    fn show_parts(&mut self, parts: &Parts) -> anyhow::Result<()> {
        parts.iter().try_for_each(|part| self.show_part(part, None, false))
    }

    /// With `continues`, bytes under the same name as the artifact's last ones are the rest of that file.
    fn show_part(&mut self, part: &Part, artifact: Option<&String>, continues: bool) -> anyhow::Result<()> {
        self.has_result = true;
        match &part.content {
            _ if self.display.json => {}
            Content::Text(text) => self.write(text)?,
            Content::Url(_) | Content::Data(_) => {
                self.end_line()?;
                self.write(&format!("{}\n", String::from_utf8_lossy(part.content_bytes())))?;
            }
            Content::Raw(bytes) => {
                let open = artifact.and_then(|id| self.files.remove(id));
                let (name, mut file) =
                    match open.filter(|(name, _)| continues && (part.filename.is_empty() || *name == part.filename)) {
                        Some(open) => open,
                        None => (part.filename.clone(), self.create(&part.filename)?),
                    };
                file.write_all(bytes)?;
                self.files.extend(artifact.map(|id| (id.clone(), (name, file))));
            }
        }
        Ok(())
    }

    fn create(&mut self, suggested: &str) -> anyhow::Result<File> {
        self.end_line()?;
        let (folder, name) = (&self.display.output, safe_name(suggested));
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        for copy in 1.. {
            let path = folder.join(if copy == 1 { name.clone() } else { format!("{stem}-{copy}{extension}") });
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => {
                    return created
                        .inspect(|_| eprintln!("saved {}", path.display()))
                        .with_context(|| format!("cannot write {}", path.display()));
                }
            }
        }
        unreachable!("the numbers do not end")
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        if !text.is_empty() {
            self.mid_line = !text.ends_with('\n');
        }
        self.written += text;
        let mut stdout = io::stdout();
        stdout.write_all(inert(text).as_bytes()).and_then(|()| stdout.flush())
    }

    fn end_line(&mut self) -> io::Result<()> {
        if self.mid_line { self.write("\n") } else { Ok(()) }
    }
}

/// A plain name in the output folder: no path, not hidden, and not one that a shell would take for an option.
fn safe_name(suggested: &str) -> String {
    let last = suggested.rsplit(['/', '\\']).next().unwrap_or_default();
    let plain = last.replace(|c: char| !c.is_alphanumeric() && !".-_".contains(c), "_");
    let name =
        plain[plain.ceil_char_boundary(plain.len().saturating_sub(MAX_FILE_NAME))..].trim_start_matches(['.', '-']);
    if name.is_empty() { "artifact".into() } else { name.into() }
}

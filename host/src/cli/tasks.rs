use super::remote::Remote;
use super::terminal::{inert_line, say, say_json, say_table};
use crate::a2a::{Content, ListRequest, Parts, Role, State, Task, text_of};
use crate::clients::A2aClient;

const PAGE: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    remote: Remote,
    #[command(subcommand)]
    action: Option<Action>,
    /// Print A2A 1.0 JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List tasks, newest first (the default)
    List(Filter),
    /// Show a task's messages and artifacts
    Show { id: String },
    /// Stop a task that has not ended
    Cancel { id: String },
    /// Remove a task and all that is stored with it, canceling it if need be (agentyard hosts only)
    Delete { id: String },
}

#[derive(Default, clap::Args)]
struct Filter {
    /// Such as working, input-required, completed or failed
    #[arg(long)]
    state: Option<State>,
    /// Only the tasks of this context
    #[arg(long, value_name = "ID")]
    context: Option<String>,
    /// At most this many [default: 50]
    #[arg(long)]
    limit: Option<usize>,
}

pub async fn run(Args { remote, action, json }: Args) -> anyhow::Result<()> {
    let client = remote.connect().await?;
    let task = match action.unwrap_or(Action::List(Filter::default())) {
        Action::List(filter) => return list(&client, filter, json).await,
        Action::Delete { id } => return Ok(client.delete(&id).await?),
        Action::Show { id } => client.get(&id).await?,
        Action::Cancel { id } => client.cancel(&id).await?,
    };
    if json { say_json(&task) } else { Ok(show(&task)?) }
}

async fn list(client: &A2aClient, filter: Filter, json: bool) -> anyhow::Result<()> {
    let (limit, mut tasks) = (filter.limit.unwrap_or(50), Vec::new());
    let mut request = ListRequest {
        status: filter.state.unwrap_or_default(),
        context_id: filter.context.unwrap_or_default(),
        ..ListRequest::default()
    };
    while tasks.len() < limit {
        request.page_size = Some(PAGE.min(limit - tasks.len()) as i32);
        let page = client.list(&request).await?;
        let is_last = page.next_page_token.is_empty() || page.tasks.is_empty();
        tasks.extend(page.tasks);
        request.page_token = page.next_page_token;
        if is_last {
            break;
        }
    }
    if json {
        return say_json(&tasks);
    }
    let row = |task: Task| {
        let asked = task.history.first().map(|message| text_of(&message.parts)).unwrap_or_default();
        let time = task.status.timestamp.map(|time| time.to_string()).unwrap_or_default();
        [task.id, task.status.state.word().into(), time, format!("{asked:.50}")]
    };
    Ok(say_table(["ID", "STATE", "UPDATED", "MESSAGE"], tasks.into_iter().map(row))?)
}

fn show(task: &Task) -> std::io::Result<()> {
    let line = |label: &str, text: &str| say(format!("{label:<9}{}", text.replace('\n', "\n         ")));
    let parts = |parts: &Parts| {
        let files = parts.iter().filter(|part| matches!(part.content, Content::Raw(_)));
        let files =
            files.map(|part| format!(" [file {}, {} bytes]", inert_line(&part.filename), part.content_bytes().len()));
        text_of(parts) + &files.collect::<String>()
    };
    line("task", &task.id)?;
    line("context", &task.context_id)?;
    line("state", task.status.state.word())?;
    for message in task.history.iter().chain(&task.status.message) {
        line(if message.role == Role::Agent { "agent" } else { "user" }, &parts(&message.parts))?;
    }
    task.artifacts().try_for_each(|artifact| line("artifact", &parts(&artifact.parts)))
}

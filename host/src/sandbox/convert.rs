//! Between the WIT's values and the protocol's. Everything that comes from a guest is checked here.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::journal::PeerUpdate;
use super::wit::{model as wit, peers};
use super::{Ending, Outcome, Stop};
use crate::a2a::{self, Artifact, Content, Json, MAX_LIST, Message, Part, Parts, Role, State};
use crate::ids::unique_id;

pub fn message_to_guest(message: &Message) -> wit::Message {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Details<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<&'a Json>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        extensions: &'a [String],
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        reference_task_ids: &'a [String],
    }

    let Message { metadata, extensions, reference_task_ids, .. } = message;
    let has_details = metadata.is_some() || !extensions.is_empty() || !reference_task_ids.is_empty();
    let details = Details { metadata: metadata.as_ref(), extensions, reference_task_ids };
    wit::Message {
        id: message.message_id.clone(),
        role: if message.role == Role::Agent { wit::Role::Agent } else { wit::Role::User },
        parts: message.parts.iter().map(|part| part_to_guest(part)).collect(),
        details: has_details.then(|| serde_json::to_string(&details).expect("plain data")),
    }
}

pub fn update_to_guest(update: &PeerUpdate) -> peers::Update {
    let parts = |parts: &Parts| parts.iter().map(|part| part_to_guest(part)).collect();
    let artifact = |artifact: &Arc<Artifact>| {
        let Artifact { artifact_id, name, description, metadata, extensions, .. } = &**artifact;
        let has_details = !description.is_empty() || metadata.is_some() || !extensions.is_empty();
        let details = Extra {
            description: Some(description.clone()),
            metadata: metadata.clone(),
            extensions: extensions.clone(),
            ..Extra::default()
        };
        wit::Artifact {
            id: Some(artifact_id.clone()),
            name: (!name.is_empty()).then(|| name.clone()),
            parts: parts(&artifact.parts),
            details: has_details.then(|| serde_json::to_string(&details).expect("plain data")),
        }
    };
    peers::Update {
        peer: update.peer.clone(),
        task_id: update.task_id.clone(),
        context_id: update.context_id.clone(),
        state: update.state.clone(),
        message: parts(&update.message),
        artifacts: update.artifacts.iter().map(artifact).collect(),
        last: update.last,
    }
}

fn part_to_guest(part: &Part) -> wit::Part {
    let if_set = |text: &String| (!text.is_empty()).then(|| text.clone());
    wit::Part {
        content: match &part.content {
            Content::Text(text) => wit::Content::Text(text.clone()),
            Content::Raw(bytes) => wit::Content::Raw(bytes.to_vec()),
            Content::Url(url) => wit::Content::Url(url.clone()),
            Content::Data(json) => wit::Content::Data(json.as_str().into()),
        },
        media_type: if_set(&part.media_type),
        filename: if_set(&part.filename),
        metadata: part.metadata.as_ref().map(|json| json.as_str().into()),
    }
}

fn invalid(problem: impl ToString) -> Stop {
    Stop::Invalid(problem.to_string())
}

fn json(text: String, what: &str) -> Result<Json, Stop> {
    Json::parse(text).map_err(|fault| invalid(format!("{what} is not valid JSON ({fault})")))
}

/// What a message or an artifact may carry beside its parts.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Extra {
    description: Option<String>,
    metadata: Option<Json>,
    #[serde(deserialize_with = "a2a::bounded_list")]
    extensions: Vec<String>,
    #[serde(deserialize_with = "a2a::bounded_list", skip_serializing)]
    reference_task_ids: Vec<String>,
}

fn details(text: Option<String>) -> Result<Extra, Stop> {
    text.map_or(Ok(Extra::default()), |text| a2a::parse(&text).map_err(|fault| invalid(format!("details: {fault}"))))
}

pub fn parts(parts: Vec<wit::Part>) -> Result<Parts, Stop> {
    let convert = |part: wit::Part| {
        let content = match part.content {
            wit::Content::Text(text) => Content::Text(text),
            wit::Content::Raw(bytes) => Content::Raw(bytes.into()),
            wit::Content::Url(url) => Content::Url(url),
            wit::Content::Data(text) => Content::Data(json(text, "a data part")?),
        };
        let metadata = part.metadata.map(|text| json(text, "a part's metadata")).transpose()?;
        let (media_type, filename) = (part.media_type.unwrap_or_default(), part.filename.unwrap_or_default());
        Ok(Arc::new(Part { content, media_type, filename, metadata }))
    };
    // One more than is allowed, so that validation still refuses the list.
    parts.into_iter().take(MAX_LIST + 1).map(convert).collect()
}

/// None if the guest had nothing to say.
pub fn message(said: Vec<wit::Part>, extra: Option<String>) -> Result<Option<Message>, Stop> {
    if said.is_empty() {
        return Ok(None);
    }
    let Extra { metadata, extensions, reference_task_ids, .. } = details(extra)?;
    let (message_id, parts) = (unique_id(), parts(said)?);
    let message = Message {
        message_id,
        role: Role::Agent,
        parts,
        metadata,
        extensions,
        reference_task_ids,
        ..Message::default()
    };
    message.validate().map_err(invalid)?;
    Ok(Some(message))
}

pub fn artifact(artifact: wit::Artifact) -> Result<Artifact, Stop> {
    let Extra { description, metadata, extensions, .. } = details(artifact.details)?;
    let artifact = Artifact {
        artifact_id: artifact.id.unwrap_or_else(unique_id),
        name: artifact.name.unwrap_or_default(),
        parts: parts(artifact.parts)?,
        description: description.unwrap_or_default(),
        metadata,
        extensions,
    };
    artifact.validate().map_err(invalid)?;
    Ok(artifact)
}

pub fn outcome(outcome: wit::Outcome) -> Result<Outcome, Stop> {
    let ending = match outcome.ending {
        wit::Ending::Reply => Ending::Reply,
        wit::Ending::Completed => Ending::In(State::Completed),
        wit::Ending::InputRequired => Ending::In(State::InputRequired),
        wit::Ending::AuthRequired => Ending::In(State::AuthRequired),
        wit::Ending::Rejected => Ending::In(State::Rejected),
        wit::Ending::Failed => Ending::In(State::Failed),
    };
    let message = message(outcome.message, outcome.details)?;
    if ending == Ending::Reply && message.is_none() {
        return Err(invalid("a reply needs at least one part"));
    }
    Ok(Outcome { ending, message, artifacts: outcome.artifacts.into_iter().map(artifact).collect::<Result<_, _>>()? })
}

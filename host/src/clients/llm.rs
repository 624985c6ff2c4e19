//! Chat completions from an OpenAI-compatible server, always as a stream.

use std::collections::BTreeMap;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderValue, Method, header};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Error, Transport, events};

/// Anything else could change what is billed, or make the server store or fetch something under the operator's key.
const KEYS: [&str; 14] = [
    "messages",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "top_p",
    "stop",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "reasoning_effort",
];
const BYTES_PER_TOKEN: usize = 4;
/// What a picture is taken to cost until the server says.
const TOKENS_PER_IMAGE: u64 = 1000;

/// A guest's request, checked. Values stay as they were written, as a schema's key order steers a model.
pub struct Prompt {
    pub model: Option<String>,
    /// A guess at its tokens.
    pub tokens: u64,
    fields: BTreeMap<String, Box<RawValue>>,
}

/// The parts of a message that could name a URL. Serde refuses a key that comes twice.
#[derive(Deserialize)]
struct Said<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Piece<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "text", alias = "refusal", borrow)]
    _text: Option<&'a RawValue>,
    #[serde(rename = "cache_control")]
    _cache_control: Option<&'a RawValue>,
    image_url: Option<Image>,
}

#[derive(Deserialize)]
struct Image {
    url: String,
}

fn raw(value: impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&value).expect("plain data")
}

impl Prompt {
    pub fn parse(json: &str) -> Result<Self, String> {
        let mut fields: BTreeMap<String, Box<RawValue>> =
            serde_json::from_str(json).map_err(|fault| format!("the request is not a JSON object: {fault}"))?;
        // OpenAI refuses an empty list of tools.
        let is_empty = |value: &RawValue| serde_json::from_str::<[(); 0]>(value.get()).is_ok();
        fields.retain(|key, value| value.get() != "null" && !(key == "tools" && is_empty(value)));
        let model =
            fields.remove("model").map(|name| serde_json::from_str(name.get()).map_err(|_| "`model` must be a string"));
        if let Some(unknown) = fields.keys().find(|key| !KEYS.contains(&key.as_str())) {
            return Err(format!("{unknown:.100} is not a key that a request may have"));
        }
        let messages = fields.get("messages").ok_or("`messages` is required")?;
        let messages: Vec<Said> = serde_json::from_str(messages.get()).map_err(|fault| format!("messages: {fault}"))?;
        let (mut text, mut images) = (json.len(), 0);
        for content in
            messages.iter().filter_map(|message| message.content).filter(|content| !content.get().starts_with('"'))
        {
            for piece in serde_json::from_str::<Vec<Piece>>(content.get())
                .map_err(|fault| format!("a message's content: {fault}"))?
            {
                match (piece.kind.as_str(), piece.image_url) {
                    ("text" | "refusal", None) => {}
                    ("image_url", Some(Image { url })) if url.starts_with("data:") => {
                        (text, images) = (text - url.len(), images + 1)
                    }
                    // The server would fetch a URL, past the agent's grant.
                    _ => return Err("a message may hold text, and images as data: URLs".into()),
                }
            }
        }
        let tools = fields.get("tools").map_or("[]", |tools| tools.get());
        if !serde_json::from_str::<Vec<Value>>(tools)
            .is_ok_and(|tools| tools.iter().all(|tool| tool["type"] == "function"))
        {
            return Err("`tools` must be a list of functions".into());
        }
        Ok(Self {
            model: model.transpose()?,
            tokens: (text / BYTES_PER_TOKEN) as u64 + images * TOKENS_PER_IMAGE,
            fields,
        })
    }

    /// A limit that the guest set is lowered to `room`. None is added, as servers refuse one above the model's own.
    pub fn into_body(mut self, model: &str, room: u64) -> Vec<u8> {
        for (_, limit) in self.fields.iter_mut().filter(|(key, _)| key.starts_with("max_")) {
            *limit = raw(limit.get().parse().unwrap_or(room).min(room));
        }
        let own =
            [("model", raw(model)), ("stream", raw(true)), ("stream_options", raw(json!({ "include_usage": true })))];
        self.fields.extend(own.map(|(key, value)| (key.into(), value)));
        serde_json::to_vec(&self.fields).expect("plain data")
    }
}

/// The chunks of the answer.
pub async fn chat(
    transport: &dyn Transport,
    url: &str,
    body: Vec<u8>,
) -> Result<BoxStream<'static, Result<Value, Error>>, Error> {
    let json = HeaderValue::from_static("application/json");
    let response =
        transport.send(Method::POST, url, HeaderMap::from_iter([(header::CONTENT_TYPE, json)]), body).await?;
    let status = response.status();
    if !status.is_success() {
        return Err(Error::of_answer(status, &events::text(response.into_body()).await?));
    }
    let parse = |text: String| match serde_json::from_str::<Value>(&text) {
        Ok(chunk) if chunk["error"].is_null() => Ok(chunk),
        _ => Err(Error::Protocol(format!("the answer broke off with: {text:.300}"))),
    };
    // Reading on to the end lets the connection be used again.
    let texts = events::texts(response).try_filter(|text| std::future::ready(text.trim() != "[DONE]"));
    Ok(texts.map(move |text| parse(text?)).boxed())
}

/// Puts the chunks together.
#[derive(Default)]
pub struct Answer {
    text: String,
    calls: BTreeMap<u64, [String; 3]>,
    finish_reason: Option<String>,
    /// Of prompt and answer together, once the server has said.
    pub reported_tokens: Option<u64>,
    /// Of the answer so far.
    pub guessed_tokens: u64,
}

impl Answer {
    /// Returns the text that it adds.
    pub fn add<'a>(&mut self, chunk: &'a Value) -> &'a str {
        let (usage, choice) = (&chunk["usage"], &chunk["choices"][0]);
        let sum = || Some(usage["prompt_tokens"].as_u64()?.saturating_add(usage["completion_tokens"].as_u64()?));
        self.reported_tokens = usage["total_tokens"].as_u64().or_else(sum).or(self.reported_tokens);
        self.finish_reason = choice["finish_reason"].as_str().map(String::from).or(self.finish_reason.take());
        // A server that cannot stream sends the whole message.
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        let mut bytes = ["content", "refusal", "reasoning", "reasoning_content"]
            .map(|key| text(&delta[key]).len())
            .iter()
            .sum::<usize>();
        for call in delta["tool_calls"].as_array().into_iter().flatten() {
            // Some servers give no index, and each call whole.
            let index = call["index"].as_u64().unwrap_or(self.calls.len() as u64);
            let [id, name, arguments] = self.calls.entry(index).or_default();
            for (kept, given) in [(id, &call["id"]), (name, &call["function"]["name"])] {
                if kept.is_empty() {
                    *kept = text(given).into();
                }
            }
            *arguments += text(&call["function"]["arguments"]);
            bytes += text(&call["function"]["arguments"]).len();
        }
        self.guessed_tokens += (bytes / BYTES_PER_TOKEN).max(bytes.min(1)) as u64;
        // A model that declines says why in a field of its own.
        let said = text(&delta[if text(&delta["refusal"]).is_empty() { "content" } else { "refusal" }]);
        self.text += said;
        said
    }

    pub fn is_whole(&self) -> bool {
        self.finish_reason.is_some()
    }

    /// As `llm.chat` ends.
    pub fn finish(self, tokens: u64) -> Result<Value, Error> {
        let reason = self
            .finish_reason
            .ok_or_else(|| Error::Protocol("the answer ended before the model had finished".into()))?;
        let mut message = json!({ "role": "assistant", "content": self.text });
        let call = |[id, name, arguments]: [String; 3]| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.into_values().map(call).collect();
        }
        Ok(json!({ "message": message, "finishReason": reason, "tokens": tokens }))
    }
}

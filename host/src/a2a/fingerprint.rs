//! Tells a resent message from a new one.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{Context, SHA256};
use serde_json::value::RawValue;

use super::{Content, Json, Message};
use crate::ids::Owner;

/// Sorting keys reads nested text once per level, so larger JSON is compared as it was written.
const MAX_SORTED_JSON: usize = 64 << 10;

impl Message {
    /// The same for the same owner, messageId and content. Spacing and key order in JSON do not count,
    /// since clients built on protobuf do not keep them from one try to the next.
    pub fn fingerprint(&self, owner: &Owner) -> u128 {
        let mut hash = Fields(Context::new(&SHA256));
        for text in [owner.agent.tenant.as_str(), owner.agent.name.as_str(), owner.caller.as_str()] {
            hash.add(b'o', text.as_bytes());
        }
        hash.add(self.role as u8, self.message_id.as_bytes());
        // A follow-up's context is its task's, whether it says so or not.
        let (tag, place) = if self.task_id.is_empty() { (b'c', &self.context_id) } else { (b'k', &self.task_id) };
        hash.add(tag, place.as_bytes());
        self.extensions.iter().for_each(|uri| hash.add(b'e', uri.as_bytes()));
        self.reference_task_ids.iter().for_each(|id| hash.add(b'r', id.as_bytes()));
        hash.add_json(b'm', self.metadata.as_ref());
        for part in &self.parts {
            match &part.content {
                Content::Text(text) => hash.add(b't', text.as_bytes()),
                Content::Raw(bytes) => hash.add(b'b', bytes),
                Content::Url(url) => hash.add(b'u', url.as_bytes()),
                Content::Data(data) => hash.add_json(b'd', Some(data)),
            }
            hash.add(b'y', part.media_type.as_bytes());
            hash.add(b'f', part.filename.as_bytes());
            hash.add_json(b'p', part.metadata.as_ref());
        }
        u128::from_be_bytes(*hash.0.finish().as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
    }
}

/// Tags and lengths keep one field from running into the next.
struct Fields(Context);

impl Fields {
    fn add(&mut self, tag: u8, bytes: &[u8]) {
        self.0.update(&((bytes.len() as u64) << 8 | u64::from(tag)).to_le_bytes());
        self.0.update(bytes);
    }

    fn add_json(&mut self, tag: u8, json: Option<&Json>) {
        match json.map(Json::as_str) {
            None => {}
            Some(text) if text.len() > MAX_SORTED_JSON => self.add(tag, text.as_bytes()),
            Some(text) => {
                self.add(tag, b"");
                self.add_sorted(text).expect("`Json` is valid");
            }
        }
    }

    fn add_sorted(&mut self, json: &str) -> serde_json::Result<()> {
        match json.as_bytes()[0] {
            b'{' => {
                self.add(b'{', b"");
                for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json)? {
                    self.add(b':', key.as_bytes());
                    self.add_sorted(value.get())?;
                }
                self.add(b'}', b"");
            }
            b'[' => {
                self.add(b'[', b"");
                serde_json::from_str::<Vec<&RawValue>>(json)?
                    .iter()
                    .try_for_each(|item| self.add_sorted(item.get()))?;
                self.add(b']', b"");
            }
            b'"' => self.add(b'"', serde_json::from_str::<String>(json)?.as_bytes()),
            _ => self.add(b'#', json.as_bytes()),
        }
        Ok(())
    }
}

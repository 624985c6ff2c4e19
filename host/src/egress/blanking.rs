//! Overwrites secrets that a server sends back, so that the guest never learns them.

use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, HeaderValue};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Body;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Shorter runs of base64 would turn up by chance.
const MIN_BASE64: usize = 8;

#[derive(Clone)]
pub struct Blanker(Arc<AhoCorasick>);

impl Blanker {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a String>) -> Self {
        // Case is ignored because header names are lower-cased, and percent escapes come in both cases.
        let finder =
                        // The default kind takes a thousand times the patterns' size.
            AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).ascii_case_insensitive(true).build(secrets.flat_map(|secret| spellings(secret)));
        Self(Arc::new(finder.expect("secrets are small")))
    }

    /// Lengths stay as they are, so that `Content-Length` still holds.
    fn blank(&self, original: &[u8], shown: &mut [u8]) {
        self.0.find_overlapping_iter(original).for_each(|found| shown[found.range()].fill(b'*'));
    }

    pub fn headers(&self, headers: &HeaderMap) -> HeaderMap {
        let blanked = headers.iter().filter(|(name, _)| !self.0.is_match(name.as_str())).filter_map(|(name, value)| {
            let mut shown = value.as_bytes().to_vec();
            self.blank(value.as_bytes(), &mut shown);
            Some((name.clone(), HeaderValue::from_bytes(&shown).ok()?))
        });
        blanked.collect()
    }

    pub fn body(&self, body: Body) -> Body {
        let frames = stream::try_unfold(Some((body, Window::new(self.clone()))), async |state| {
            let Some((mut body, mut window)) = state else { return Ok(None) };
            loop {
                let Some(frame) = body.frame().await.transpose()? else {
                    return Ok(Some(window.shown)
                        .filter(|rest| !rest.is_empty())
                        .map(|rest| (Frame::data(rest.into()), None)));
                };
                let ready = window.push(&frame.into_data().unwrap_or_default());
                if !ready.is_empty() {
                    return Ok(Some((Frame::data(ready), Some((body, window)))));
                }
            }
        });
        Body::new(StreamBody::new(frames))
    }
}

/// A secret as it is, and as servers commonly encode what they echo.
fn spellings(secret: &str) -> Vec<String> {
    let json = serde_json::to_string(secret).expect("a string is valid JSON");
    let json = &json[1..json.len() - 1];
    let form = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let percent = utf8_percent_encode(secret, RESERVED).to_string();
    let mut spellings =
        vec![secret.into(), json.into(), json.replace('/', "\\/"), form, percent.replace("%2F", "/"), percent];
    // Inside longer base64 it starts at one of three offsets. The characters at its ends depend on its neighbours.
    for offset in 0..3 {
        let bytes = [&[0; 2][..offset], secret.as_bytes()].concat();
        let own = (offset * 4).div_ceil(3)..bytes.len() * 4 / 3;
        if own.len() >= MIN_BASE64 {
            spellings.extend(
                [&STANDARD_NO_PAD, &URL_SAFE_NO_PAD].map(|alphabet| alphabet.encode(&bytes)[own.clone()].to_owned()),
            );
        }
    }
    spellings
}

/// The end of a stream so far, which could be the start of a secret.
struct Window {
    blanker: Blanker,
    original: Vec<u8>,
    shown: Vec<u8>,
}

impl Window {
    fn new(blanker: Blanker) -> Self {
        Self { blanker, original: Vec::new(), shown: Vec::new() }
    }

    /// Returns what can now be shown. What is held back does not depend on whether it looks like a secret,
    /// or a guest could guess one byte at a time. Secrets hold no line break, so whole lines never wait.
    fn push(&mut self, chunk: &[u8]) -> Bytes {
        self.original.extend_from_slice(chunk);
        self.shown.extend_from_slice(chunk);
        self.blanker.blank(&self.original, &mut self.shown);
        let tail = self.original.iter().rev().take(self.blanker.0.max_pattern_len().saturating_sub(1));
        let ready = self.original.len() - tail.take_while(|byte| **byte != b'\n').count();
        self.original.drain(..ready);
        self.shown.drain(..ready).collect()
    }
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    const SECRET: &str = "s3cr/et+\"key\"~42";

    fn through(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
        let mut window = Window::new(Blanker::new([&SECRET.to_owned()].into_iter()));
        let mut seen: Vec<u8> = chunks.into_iter().flat_map(|chunk| window.push(chunk.as_ref())).collect();
        seen.extend(window.shown);
        String::from_utf8(seen).unwrap()
    }

    #[test]
    fn a_secret_is_blanked_wherever_the_chunks_break() {
        let text = format!("a {SECRET}{SECRET}\nb {SECRET}");
        for size in 1..=text.len() {
            assert_eq!(through(text.as_bytes().chunks(size)), text.replace(SECRET, &"*".repeat(SECRET.len())));
        }
    }

    #[test]
    fn common_encodings_are_blanked() {
        for encoded in [r#"s3cr\/et+\"key\"~42"#, "s3cr%2fet%2b%22key%22~42", "s3cr%2Fet%2B%22key%22%7E42"] {
            assert_eq!(through([encoded]), "*".repeat(encoded.len()));
        }
        for before in ["", "B", "Be"] {
            let shown = through([STANDARD.encode(format!("{before}{SECRET}!"))]);
            assert!(shown.contains(&"*".repeat(20)), "{shown}");
        }
    }

    #[test]
    fn what_is_held_back_does_not_depend_on_the_secret() {
        let released = |chunk: &str| Window::new(Blanker::new([&SECRET.to_owned()].into_iter())).push(chunk.as_bytes());
        assert_eq!(released("data: 1\n\ns3c"), "data: 1\n\n");
        assert_eq!(released("data: 1\n\nxyz"), "data: 1\n\n");
    }
}

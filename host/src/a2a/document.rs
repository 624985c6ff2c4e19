//! JSON whose large files stay apart, as shared bytes. They are then never held as base64, nor scanned for escapes.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytes::Bytes;
use serde::Serialize;

use super::protojson::to_base64;

/// A whole number of base64's groups, which makes 64 KiB of it.
const PIECE: usize = 48 << 10;

pub struct Document {
    /// Each file is an empty string here.
    pub json: Vec<u8>,
    /// In order, each with the place in `json` where it belongs. Pieces of one file share their place.
    pub files: Vec<(usize, Bytes)>,
}

struct Gathering {
    /// Holds a file's place. It is random, so no other text can be mistaken for it.
    marker: String,
    files: Vec<Bytes>,
}

thread_local! {
    /// Serde has no other way to hand a value past the serializer.
    static GATHERING: RefCell<Option<Gathering>> = const { RefCell::new(None) };
}

/// If a document is being made, takes a large file, and returns the text that stands in for it.
pub(super) fn set_aside(file: &Bytes) -> Option<String> {
    GATHERING.with_borrow_mut(|gathering| {
        let Gathering { marker, files } = gathering.as_mut().filter(|_| file.len() > PIECE)?;
        if marker.is_empty() {
            *marker = format!("{:032x}", rand::random::<u128>());
        }
        files.push(file.clone());
        Some(marker.clone())
    })
}

impl Document {
    pub fn of(value: &impl Serialize) -> Self {
        let mut json = Vec::with_capacity(1000);
        GATHERING.set(Some(Gathering { marker: String::new(), files: Vec::new() }));
        // Even a panic must end the gathering, or later JSON on this thread would lose its files.
        let written = catch_unwind(AssertUnwindSafe(|| serde_json::to_writer(&mut json, value)));
        let Gathering { marker, files } = GATHERING.take().expect("set above");
        written.unwrap_or_else(|panic| resume_unwind(panic)).expect("the protocol's types have only string keys");
        if files.is_empty() {
            return Self { json, files: Vec::new() };
        }
        let (mut this, mut done) = (Self { json: Vec::with_capacity(json.len()), files: Vec::new() }, 0);
        for (found, file) in memchr::memmem::find_iter(&json, &marker).zip(files) {
            this.json.extend_from_slice(&json[done..found]);
            this.files.push((this.json.len(), file));
            done = found + marker.len();
        }
        this.json.extend_from_slice(&json[done..]);
        this
    }

    /// Of the whole text.
    pub fn length(&self) -> usize {
        self.json.len() + self.files.iter().map(|(_, file)| file.len().div_ceil(3) * 4).sum::<usize>()
    }

    /// The whole text, made a piece at a time.
    pub fn into_pieces(self) -> impl Iterator<Item = Bytes> {
        let (json, mut done) = (Bytes::from(self.json), 0);
        self.files.into_iter().chain([(json.len(), Bytes::new())]).flat_map(move |(place, file)| {
            let before = json.slice(std::mem::replace(&mut done, place)..place);
            let piece =
                move |(start, file): (usize, Bytes)| to_base64(&file[start..file.len().min(start + PIECE)]).into();
            [before].into_iter().chain((0..file.len()).step_by(PIECE).zip(std::iter::repeat(file)).map(piece))
        })
    }

    pub fn write_to(self, text: &mut Vec<u8>) {
        text.reserve(self.length());
        self.into_pieces().for_each(|piece| text.extend_from_slice(&piece));
    }
}

//! Two bytes of protobuf can decode to hundreds in memory, so a request's fields are counted before it is decoded.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::a2a::{ErrorKind, Result};

const MAX_FIELDS: usize = 500_000;
/// Where prost gives up too.
const MAX_DEPTH: usize = 100;

/// The messages within a `SendMessageRequest` that can repeat or nest. No other request has more than `Flat`s
/// and a `Struct`.
#[derive(Clone, Copy)]
pub enum Shape {
    Send,
    Cancel,
    Message,
    Part,
    Struct,
    Entry,
    Value,
    List,
    Flat,
}

impl Shape {
    /// By the field numbers in `a2a.proto` and `struct.proto`.
    fn child(self, field: u32) -> Option<Self> {
        Some(match (self, field) {
            (Self::Send, 2) => Self::Message,
            (Self::Send, 3) => Self::Flat,
            (Self::Message, 5) => Self::Part,
            (Self::Send, 4) | (Self::Cancel, 3) | (Self::Message, 6) | (Self::Part | Self::Value, 5) => Self::Struct,
            (Self::Struct, 1) => Self::Entry,
            (Self::Part, 4) | (Self::Entry, 2) | (Self::List, 1) => Self::Value,
            (Self::Value, 6) => Self::List,
            _ => return None,
        })
    }

    pub fn check(self, bytes: &[u8]) -> Result<()> {
        let mut fields = 0;
        // The decoder will say what is wrong with a malformed message, which it stops at too.
        let _ = self.count(bytes, MAX_DEPTH, &mut fields);
        if fields > MAX_FIELDS {
            return Err(ErrorKind::TooLarge.error(format!("the request has more than {MAX_FIELDS} protobuf fields")));
        }
        Ok(())
    }

    fn count(self, mut bytes: &[u8], depth: usize, fields: &mut usize) -> Option<()> {
        while !bytes.is_empty() && *fields <= MAX_FIELDS {
            *fields += 1;
            let (field, wire_type) = decode_key(&mut bytes).ok()?;
            match self.child(field).filter(|_| wire_type == WireType::LengthDelimited) {
                Some(child) => {
                    let length = decode_varint(&mut bytes).ok()? as usize;
                    child.count(bytes.split_off(..length)?, depth.checked_sub(1)?, fields)?;
                }
                None => skip_field(wire_type, field, &mut bytes, DecodeContext::default()).ok()?,
            }
        }
        Some(())
    }
}

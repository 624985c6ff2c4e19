//! What goes into a statement and comes out of a row.

use crate::a2a::{State, Timestamp};
use crate::ids::{Digest, Name, Tenant};
use crate::store::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

impl Value<'_> {
    /// A copy that outlives its row.
    pub fn owned(self) -> Box<dyn Param> {
        match self {
            Self::Null => Box::new(None::<i64>),
            Self::Int(number) => Box::new(number),
            Self::Text(text) => Box::new(text.to_owned()),
            Self::Blob(bytes) => Box::new(bytes.to_vec()),
        }
    }
}

pub type Params<'a> = &'a [&'a dyn Param];

pub trait Param {
    fn value(&self) -> Value<'_>;
}

macro_rules! params {
    ($($($type:ty),+ => |$this:ident| $value:expr;)*) => {
        $($(impl Param for $type {
            fn value(&self) -> Value<'_> {
                let $this = self;
                $value
            }
        })+)*
    };
}

params! {
    i64 => |number| Value::Int(*number);
    bool, u8, u32 => |number| Value::Int((*number).into());
    u64, usize => |number| Value::Int((*number).try_into().unwrap_or(i64::MAX));
    str, String => |text| Value::Text(text);
    [u8], Vec<u8>, [u8; 16], [u8; 25] => |bytes| Value::Blob(bytes);
    Name, Tenant => |name| Value::Text(name.as_str());
    Timestamp => |time| Value::Int(time.0);
    State => |state| Value::Int(*state as i64);
    Digest => |digest| Value::Blob(&digest.0);
    Value<'_> => |value| *value;
}

impl<T: Param + ?Sized> Param for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

pub struct Row<'a>(pub &'a [Value<'a>]);

impl<'a> Row<'a> {
    pub fn get<T: Column<'a>>(&self, column: usize) -> Result<T> {
        let value = self.0.get(column).and_then(|value| T::read(*value));
        value.ok_or_else(|| Error::failed(format!("a stored record is damaged in column {column}")))
    }
}

pub trait Column<'a>: Sized {
    fn read(value: Value<'a>) -> Option<Self>;
}

/// Each is read by way of a simpler one.
macro_rules! columns {
    ($($($type:ty),+ => |$simpler:ident: $from:ty| $read:expr;)*) => {
        $($(impl<'a> Column<'a> for $type {
            fn read(value: Value<'a>) -> Option<Self> {
                let $simpler = <$from>::read(value)?;
                $read
            }
        })+)*
    };
}

columns! {
    u8, u32, u64, usize => |number: i64| number.try_into().ok();
    bool => |number: i64| Some(number != 0);
    Timestamp => |number: i64| Some(Self(number));
    State => |number: usize| Self::ALL.get(number).copied();
    Vec<u8> => |bytes: &[u8]| Some(bytes.into());
    [u8; 16], [u8; 25], [u8; 32] => |bytes: &[u8]| bytes.try_into().ok();
    u128 => |bytes: [u8; 16]| Some(Self::from_be_bytes(bytes));
    Digest => |bytes: [u8; 32]| Some(Self(bytes));
    String => |bytes: &[u8]| str::from_utf8(bytes).ok().map(Self::from);
    Name, Tenant => |text: String| text.parse().ok();
}

impl Column<'_> for i64 {
    fn read(value: Value) -> Option<Self> {
        if let Value::Int(number) = value { Some(number) } else { None }
    }
}

impl<'a> Column<'a> for &'a [u8] {
    fn read(value: Value<'a>) -> Option<Self> {
        match value {
            Value::Blob(bytes) => Some(bytes),
            Value::Text(text) => Some(text.as_bytes()),
            Value::Null | Value::Int(_) => None,
        }
    }
}

impl<'a, T: Column<'a>> Column<'a> for Option<T> {
    fn read(value: Value<'a>) -> Option<Self> {
        if matches!(value, Value::Null) { Some(None) } else { T::read(value).map(Some) }
    }
}

//! Durable values, kept as JSON: `Scope::Task.set("cart", &cart)?`.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::bindings::agentyard::agent::state as host;

pub use host::Scope;
/// The same store, as bytes.
pub use host::{get as get_bytes, set as set_bytes, swap as swap_bytes};

impl Scope {
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        decode(host::get(self, key)?.as_deref())
    }

    pub fn set(self, key: &str, value: &impl Serialize) -> Result<()> {
        Ok(host::set(self, key, Some(&serde_json::to_vec(value)?))?)
    }

    pub fn remove(self, key: &str) -> Result<()> {
        Ok(host::set(self, key, None)?)
    }

    /// Stores what `change` makes of the current value, and returns it. If another turn wrote in between,
    /// `change` runs again on the newer value, so no update is lost. An error from `change` writes nothing.
    pub fn update<T>(self, key: &str, mut change: impl FnMut(Option<T>) -> Result<T>) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        loop {
            let seen = host::get(self, key)?;
            let value = change(decode(seen.as_deref())?)?;
            if host::swap(self, key, seen.as_deref(), Some(&serde_json::to_vec(&value)?))? {
                return Ok(value);
            }
        }
    }

    /// Every key that starts with `prefix`, in byte order.
    pub fn keys(self, prefix: &str) -> Result<Vec<String>> {
        let mut keys: Vec<String> = Vec::new();
        loop {
            let page = host::keys(self, prefix, keys.last().map(String::as_str))?;
            if page.is_empty() {
                return Ok(keys);
            }
            keys.extend(page);
        }
    }
}

fn decode<T: DeserializeOwned>(bytes: Option<&[u8]>) -> Result<Option<T>> {
    Ok(bytes.map(serde_json::from_slice).transpose()?)
}

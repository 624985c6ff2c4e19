//! Waiting on several calls at once, of any kind.

use serde::de::DeserializeOwned;

use crate::Error;
use crate::bindings::agentyard::agent::calls::{self as host, Call};

/// A request to a server, a peer, a model or a tool that has been started.
pub trait UnderWay {
    #[doc(hidden)]
    fn call(&self) -> &Call;
}

impl<T: UnderWay + ?Sized> UnderWay for &T {
    fn call(&self) -> &Call {
        T::call(self)
    }
}

/// The position of a call that has news, or none if `timeout_ms` passes first.
pub fn first_ready(pending: &[impl UnderWay], timeout_ms: Option<u32>) -> Option<usize> {
    let pending: Vec<_> = pending.iter().map(UnderWay::call).collect();
    host::wait(&pending, timeout_ms).map(|position| position as usize)
}

pub(crate) fn ended_early() -> Error {
    Error { code: "invalid".into(), message: "the call has already ended".into() }
}

/// For the calls whose pieces are each one JSON value.
pub(crate) fn read_json<T: DeserializeOwned>(call: &Call) -> Result<T, Error> {
    let piece = call.read()?.ok_or_else(ended_early)?;
    Ok(serde_json::from_slice(&piece).expect("the host follows the WIT"))
}

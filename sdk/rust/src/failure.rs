use std::error::Error as StdError;
use std::fmt;
use std::panic::Location;

use crate::{Outcome, log};

/// What the host refused or could not do. Each import's comment in `wit/` lists its codes.
#[derive(Clone, Debug)]
pub struct Error {
    pub code: String,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl StdError for Error {}

/// Any error or text, with the place where `?` first met it.
#[derive(Debug)]
pub struct Failure {
    error: Box<dyn StdError>,
    place: &'static Location<'static>,
}

impl<E: Into<Box<dyn StdError>>> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self { error: error.into(), place: Location::caller() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl Failure {
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.error.downcast_ref()
    }

    /// The caller gets the error's own text; the log gets its causes and its place too.
    #[doc(hidden)]
    pub fn into_outcome(self) -> Outcome {
        let causes = std::iter::successors(Some(&*self.error), |&error| error.source());
        let causes: Vec<_> = causes.map(ToString::to_string).collect();
        log::write(log::Level::Error, &format!("{} (at {})", causes.join(": "), self.place));
        Outcome::failed(self.to_string())
    }
}

//! The one error type: what went wrong, whose move it is, and how to fix it.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The input is wrong, and the same call will fail again.
    Input,
    /// Git, the model, the disk or the network let the job down.
    Failure,
    /// The policy's setup command failed, which an edit to the project may have caused.
    Setup,
    Interrupted,
    /// A limit on tokens or time is reached.
    Budget,
}

/// In JSON it is `{message, hint}`, wherever it is reported.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Error {
    #[serde(skip)]
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(Kind::Input, message.into())
    }

    pub fn failure(message: impl Into<String>) -> Self {
        Self::new(Kind::Failure, message.into())
    }

    pub fn setup(message: impl Into<String>) -> Self {
        Self::new(Kind::Setup, message.into())
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted".into())
    }

    /// `limit` is as in "the limit of 60 seconds".
    pub fn budget(limit: String) -> Self {
        Self::new(Kind::Budget, format!("the limit of {limit} is reached"))
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    fn new(kind: Kind, message: String) -> Self {
        let hint = None;
        Self {
            kind,
            message,
            hint,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Turns a library's error into a failure that says what was being done.
pub trait Context<T> {
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failure(format!("could not {doing}: {cause}")))
    }
}

use std::fmt::Display;

use rayon::iter::ParallelIterator;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input is wrong, and sending it again will not help.
    Invalid,
    /// Something that the work needs is down or busy. The same request may succeed later.
    Unavailable,
    /// A fault of ours.
    Internal,
}

/// A refusal or failure. The message is for the sender of the input and may quote it, so it is never logged.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

/// Messages travel in gRPC trailers, which are small, and into Postgres, which refuses NUL.
const MAX_MESSAGE_CHARS: usize = 1_200;

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        Self { kind, message: message.to_string().chars().map(printable).take(MAX_MESSAGE_CHARS).collect() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unreadable(cause: impl Display) -> Self {
        Self::invalid(format_args!("cannot be read: {cause}"))
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Says where the error arose: a file, a line or a field.
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {}", self.message))
    }
}

/// Returns early with an [`ErrorKind::Invalid`] error.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::invalid(format!($($message)*)))
    };
}

/// Unlike collecting into a `Result`, this reports the same error whichever thread is first.
pub fn all_or_first_error<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

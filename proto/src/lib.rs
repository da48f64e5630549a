//! The gRPC contracts, and their conversions to and from the domain's types. It holds no behaviour.

mod envelopes;
mod features;
mod fusion;

use chrono::NaiveDate;
pub use fusion::{decoded, encoded};
use immunofuse_domain::{Error, ErrorKind, Result};
use tonic::{Code, Status};

mod generated {
    tonic::include_proto!("immunofuse.v1");
}
pub use generated::*;

/// Above a block of every sample in a large MAF.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub fn to_status(error: Error) -> Status {
    let code = match error.kind {
        ErrorKind::Invalid => Code::InvalidArgument,
        ErrorKind::Unavailable => Code::Unavailable,
        ErrorKind::Internal => Code::FailedPrecondition,
    };
    let mut status = Status::new(code, error.message);
    status.metadata_mut().insert(OURS, tonic::metadata::MetadataValue::from_static("1"));
    status
}

/// Marks a status as a service's answer. A broken connection can come with nearly any code, and is worth retrying.
const OURS: &str = "immunofuse-error";

/// `peer` is the service that was called.
pub fn from_status(status: &Status, peer: &str) -> Error {
    match (status.metadata().contains_key(OURS), status.code()) {
        (true, Code::InvalidArgument) => Error::invalid(status.message()),
        (true, Code::Unavailable) => Error::unavailable(status.message()),
        (true, _) => Error::internal(status.message()),
        (false, Code::OutOfRange | Code::Unimplemented) => {
            Error::internal(format!("the {peer} service refused the call: {status}"))
        }
        (false, Code::Unauthenticated) => {
            Error::unavailable(format!("the {peer} service has another service token; give every service the same"))
        }
        (false, _) => Error::unavailable(format!("the {peer} service is unavailable")),
    }
}

fn required<T>(field: Option<T>, name: &str) -> Result<T> {
    field.ok_or_else(|| Error::invalid(format!("the message has no {name}")))
}

fn parsed<T: std::str::FromStr<Err = chrono::ParseError>>(text: &str) -> Result<T> {
    text.parse().map_err(|error| Error::invalid(format!("the message has a bad date: {error}")))
}

fn all<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

fn try_all<T: TryInto<U, Error = Error>, U>(items: Vec<T>) -> Result<Vec<U>> {
    items.into_iter().map(TryInto::try_into).collect()
}

/// A date, and its days since 1970.
trait Day<To> {
    fn crossed(self) -> To;
}

impl Day<i32> for NaiveDate {
    fn crossed(self) -> i32 {
        self.to_epoch_days()
    }
}

impl Day<NaiveDate> for i32 {
    fn crossed(self) -> NaiveDate {
        NaiveDate::from_epoch_days(self).unwrap_or(NaiveDate::MAX)
    }
}

impl<From: Day<To>, To> Day<Option<To>> for Option<From> {
    fn crossed(self) -> Option<To> {
        self.map(Day::crossed)
    }
}

/// Converts both ways between a message and the domain type with the same fields. A field in `convert` also needs its
/// items converted; one in `optional`, its content; and one in `dates` crosses as a [`Day`].
macro_rules! mirror {
    ($message:ty, $domain:ty, [$($same:ident),*] $(, convert [$($list:ident),*])? $(, optional [$($option:ident),*])? $(, dates [$($date:ident),*])?) => {
        mirror!(@one_way $message, $domain, [$($same),*], [$($($list),*)?], [$($($option),*)?], [$($($date),*)?]);
        mirror!(@one_way $domain, $message, [$($same),*], [$($($list),*)?], [$($($option),*)?], [$($($date),*)?]);
    };
    (@one_way $from:ty, $to:ty, [$($same:ident),*], [$($list:ident),*], [$($option:ident),*], [$($date:ident),*]) => {
        impl From<$from> for $to {
            fn from(from: $from) -> Self {
                Self {
                    $($same: from.$same,)*
                    $($list: crate::all(from.$list),)*
                    $($option: from.$option.map(Into::into),)*
                    $($date: crate::Day::crossed(from.$date),)*
                }
            }
        }
    };
}
use mirror;

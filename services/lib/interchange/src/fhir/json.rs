use std::borrow::Cow;

use simd_json::prelude::{ValueAsScalar, ValueIntoString};
use simd_json::tape::Value;

/// A part of a parsed document, or the lack of one. What has another shape than is asked for reads as absent.
#[derive(Clone, Copy)]
pub struct Json<'a>(pub Option<Value<'a, 'a>>);

impl<'a> Json<'a> {
    #[inline]
    pub fn at(self, name: &str) -> Self {
        Self(self.0.and_then(|value| value.get(name)).filter(|value| value.as_null().is_none()))
    }

    pub fn or(self, other: impl FnOnce() -> Self) -> Self {
        if self.exists() { self } else { other() }
    }

    pub fn exists(self) -> bool {
        self.0.is_some()
    }

    pub fn is_list(self) -> bool {
        self.0.is_some_and(|value| value.is_array())
    }

    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.0
            .and_then(|value| value.as_array())
            .map(|list| list.iter())
            .into_iter()
            .flatten()
            .map(|item| Self(Some(item)))
    }

    #[inline]
    pub fn text(self) -> Option<&'a str> {
        self.0?.into_string()
    }

    pub fn number(self) -> Option<f64> {
        self.0?.cast_f64()
    }

    /// Some senders leave the quotes off an id or code, or put them round a number.
    pub fn written(self) -> Option<Cow<'a, str>> {
        self.text().map(Cow::from).or_else(|| Some(self.number()?.to_string().into()))
    }

    pub fn owned(self) -> Option<String> {
        self.written().map(Cow::into_owned)
    }
}

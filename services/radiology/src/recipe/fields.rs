//! One section of a parameter file. Fields are taken as they are honoured, so that whatever is left can be refused.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use immunofuse_domain::{Error, Result, refuse};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

#[derive(Clone)]
pub struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn new(section: Value) -> Result<Self> {
        match section {
            Value::Null => Ok(Self(Map::new())),
            Value::Object(fields) => Ok(Self(fields)),
            _ => refuse!("is not a set of `name: value` lines"),
        }
    }

    pub fn section(&mut self, name: &str) -> Result<Self> {
        Self::new(self.0.shift_remove(name).unwrap_or_default()).map_err(|error| error.at(name))
    }

    /// `None` if it is absent or empty.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        serde_json::from_value(self.0.shift_remove(name).unwrap_or_default())
            .map_err(|cause| Error::invalid(cause).at(name))
    }

    pub fn within<T: DeserializeOwned + PartialOrd + Debug>(
        &mut self,
        name: &str,
        range: RangeInclusive<T>,
    ) -> Result<Option<T>> {
        match self.take(name)? {
            Some(value) if !range.contains(&value) => {
                refuse!("{name}: {value:?} is not honoured; use {:?} to {:?}", range.start(), range.end())
            }
            value => Ok(value),
        }
    }

    pub fn one_of<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(written) = self.take::<Value>(name)? else { return Ok(None) };
        let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
        match choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(&text)) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                refuse!("{name}: {text} is not honoured; use {}", names.join(" or "))
            }
        }
    }

    /// Takes settings that may be written out, but only with pyradiomics' default.
    pub fn defaults(&mut self, defaults: &[(&str, &str)]) -> Result<()> {
        for (name, default) in defaults {
            if let Some(number) =
                self.0.get_mut(*name).filter(|value| value.is_f64() && value.as_f64() == default.parse().ok())
            {
                *number = Value::Null;
            }
            self.one_of(name, &[(default, ())])?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => refuse!("{name} is not honoured; check its spelling and place, or remove it"),
            None => Ok(()),
        }
    }
}

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use immunofuse_domain::{Error, Result, refuse};

/// An organisation whose data no other may reach. Its name is safe as a folder's and as a header's value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tenant(Arc<str>);

impl Tenant {
    pub fn name(&self) -> &str {
        &self.0
    }
}

/// The one that every server has, and that the admin key belongs to.
impl Default for Tenant {
    fn default() -> Self {
        Self("default".into())
    }
}

impl FromStr for Tenant {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if !(1..=40).contains(&name.len()) || !name.bytes().all(is_allowed) {
            refuse!("a tenant's name is up to 40 lower-case letters, digits and '-'");
        }
        Ok(Self(name.into()))
    }
}

impl fmt::Display for Tenant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

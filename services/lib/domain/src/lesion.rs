//! Where a lesion is, and how a user says so.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, refuse, table};

/// The three sites of Vanguri 2022.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Site {
    Parenchymal,
    Pleural,
    Nodal,
}

impl Site {
    pub const ALL: [Self; 3] = [Self::Parenchymal, Self::Pleural, Self::Nodal];
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["parenchymal", "pleural", "nodal"][*self as usize])
    }
}

impl FromStr for Site {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match table::key(text).as_str() {
            "parenchymal" | "parenchyma" | "lung" | "pulmonary" | "pc" => Self::Parenchymal,
            "pleural" | "pleura" | "pl" => Self::Pleural,
            "nodal" | "node" | "nodes" | "lymph_node" | "lymph_nodes" | "ln" => Self::Nodal,
            _ => refuse!("'{}' is not a site; use parenchymal, pleural or nodal", text.trim()),
        })
    }
}

/// The `lesion_sites` of a mask.
#[derive(Debug, Clone, PartialEq)]
pub enum LesionSites {
    /// `nodal`: the site of every lesion.
    All(Site),
    /// `1=parenchymal;GTV-2=nodal;3`: which structures are lesions, by label or name, each with any site.
    Listed(Vec<(String, Option<Site>)>),
}

impl FromStr for LesionSites {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let (Ok(site), false) = (text.parse(), text.contains([';', ',', '=', ':'])) {
            return Ok(Self::All(site));
        }
        let entry = |entry: &str| match entry.rsplit_once(['=', ':']) {
            Some((structure, site)) => Ok((structure.trim().to_owned(), Some(site.parse()?))),
            None if entry.parse::<Site>().is_ok() => refuse!("give each site its label, as in 1=parenchymal;2=nodal"),
            None => Ok((entry.trim().to_owned(), None)),
        };
        text.split([';', ','])
            .filter(|entry| !entry.trim().is_empty())
            .map(entry)
            .collect::<Result<_>>()
            .map(Self::Listed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sites_are_read_as_people_type_them_and_never_paired_by_order() {
        let listed = [("1", Some(Site::Parenchymal)), ("GTV 2", Some(Site::Nodal)), ("7", None)];
        let listed = LesionSites::Listed(listed.map(|(structure, site)| (structure.to_owned(), site)).into());
        assert_eq!("1=parenchymal;GTV 2=nodal;7".parse(), Ok(listed.clone()));
        assert_eq!(" 1: Lung, GTV 2 = Lymph node, 7;".parse(), Ok(listed));
        assert_eq!("Pleural".parse(), Ok(LesionSites::All(Site::Pleural)));
        assert!("pleural,nodal".parse::<LesionSites>().unwrap_err().message.contains("its label"));
        assert!("1=liver".parse::<LesionSites>().unwrap_err().message.contains("not a site"));
    }
}

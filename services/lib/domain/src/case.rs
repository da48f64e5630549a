use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::{AsOf, Block, CaseFile, Clinical, Result, refuse};

/// One course of treatment of one patient: all that a prediction may look at. It holds no outcome.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub cancer_type: Option<String>,
    /// The first dose.
    pub index_date: Option<NaiveDate>,
    /// By default, the first dose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<AsOf>,
    /// Only a test case may be scored by a model trained on synthetic data.
    pub test_case: bool,
    pub clinical: Clinical,
    pub files: Vec<CaseFile>,
    /// From a table of features, in place of a CT. Only a cohort's cases have them.
    #[serde(skip)]
    pub lesions: Option<Box<Block>>,
    /// Likewise, from each table of features with a row per visit.
    #[serde(skip)]
    pub visits: Vec<Block>,
}

const MAX_TEXT_BYTES: usize = 1_000;

/// Trims a user's short text, and refuses what no identifier or clinical fact contains.
pub fn checked_text(text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() {
        refuse!("is empty");
    }
    if text.len() > MAX_TEXT_BYTES {
        refuse!("is longer than {MAX_TEXT_BYTES} bytes");
    }
    if text.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        refuse!("contains a control character");
    }
    Ok(text.to_owned())
}

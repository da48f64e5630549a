use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::table::{self, Decimals};
use crate::{Error, Result, analyte, checked_text, refuse};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Number(f64),
    Text(String),
}

/// A case's facts by lower-case name. Those that we know have been checked; any other can still be a feature.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Clinical(BTreeMap<String, Value>);

enum Rule {
    Range { low: f64, high: f64, unit: &'static str },
    Whole { low: f64, high: f64 },
    Lab(&'static analyte::Analyte),
    TumourProportion,
    Flag,
    Sex,
    Word,
    Unknown,
}

fn rule(name: &str) -> Rule {
    match name {
        "age" => Rule::Range { low: 0.0, high: 120.0, unit: " years" },
        "pack_years" => Rule::Range { low: 0.0, high: 400.0, unit: "" },
        "nlr" | "dnlr" => Rule::Range { low: 0.0, high: 1_000.0, unit: "" },
        "ecog" => Rule::Whole { low: analyte::ECOG.possible.0, high: analyte::ECOG.possible.1 },
        "therapy_line" => Rule::Whole { low: 1.0, high: 20.0 },
        "pdl1_tps" | "pdl1_tps_clinical" => Rule::TumourProportion,
        "prior_systemic_therapy" => Rule::Flag,
        "sex" => Rule::Sex,
        "gene_panel" | "stage" | "regimen" | "sample_id" => Rule::Word,
        _ if name.ends_with("_driver") => Rule::Flag,
        _ => analyte::by_column(name).map_or(Rule::Unknown, Rule::Lab),
    }
}

impl Rule {
    fn parse(&self, text: &str, decimals: &dyn Fn() -> Decimals) -> Result<Value> {
        let number = |text: &str| table::number_with(text, decimals).map(Value::Number);
        let flag = || table::parse_flag(text).map(|flag| Value::Number(f64::from(flag)));
        match self {
            Self::Lab(analyte) if analyte.unit == "%" => number(text.trim_end_matches('%')),
            Self::Range { .. } | Self::Whole { .. } | Self::Lab(_) => number(text),
            Self::TumourProportion => match text.trim_end_matches('%').trim() {
                // Pathologists report a negative stain as "<1%".
                "<1" | "< 1" => Ok(Value::Number(0.0)),
                percent => number(percent),
            },
            Self::Flag => flag(),
            Self::Sex | Self::Word => Ok(Value::Text(text.to_owned())),
            Self::Unknown => {
                let read = number(text.strip_suffix('%').unwrap_or(text)).or_else(|_| flag());
                Ok(read.unwrap_or_else(|_| Value::Text(text.to_owned())))
            }
        }
    }

    fn check(&self, value: Value) -> Result<Value> {
        let number = match (self, value) {
            (Self::Sex | Self::Word, Value::Number(code)) => return Ok(Value::Text(code.to_string())),
            (_, Value::Text(text)) => return checked_text(&text).map(Value::Text),
            (_, Value::Number(number)) => number,
        };
        match *self {
            Self::Range { low, high, unit } if !(low..=high).contains(&number) => {
                refuse!("{number} is impossible; expected {low} to {high}{unit}")
            }
            Self::Whole { low, high } if !(low..=high).contains(&number) || number.fract() != 0.0 => {
                refuse!("{number} is impossible; expected a whole number from {low} to {high}")
            }
            Self::TumourProportion if !(0.0..=100.0).contains(&number) => {
                refuse!("{number} is impossible; PD-L1 TPS is a percentage from 0 to 100")
            }
            Self::TumourProportion if number > 0.0 && number < 1.0 => {
                refuse!("{number} could be a fraction or a percentage; write 60 for 60%, and 0 or <1 for under 1%")
            }
            Self::Flag if number != 0.0 && number != 1.0 => refuse!("{number} is not yes or no; write 1 or 0"),
            Self::Lab(analyte) => analyte.check(number).map(Value::Number),
            _ => Ok(Value::Number(number)),
        }
    }
}

impl Clinical {
    /// Above the 1,688 radiomics features of a few lesion sites.
    pub const MAX_FACTS: usize = 20_000;

    /// Other spellings of our column names, as [`table::key`] leaves them.
    pub fn canonical_name(name: &str) -> String {
        let key = table::key(name);
        match key.as_str() {
            "pd_l1_tps" => "pdl1_tps".to_owned(),
            "cancertype" => "cancer_type".to_owned(),
            "gender" => "sex".to_owned(),
            "hemoglobin_g_dl" => analyte::HAEMOGLOBIN.column.to_owned(),
            _ => key,
        }
    }

    /// Whether it is one of our own columns, with a meaning and limits.
    pub fn is_known(name: &str) -> bool {
        !matches!(rule(name), Rule::Unknown)
    }

    /// Refuses a number that a fact of this name cannot be.
    pub fn check_number(name: &str, number: f64) -> Result<()> {
        rule(name).check(Value::Number(number)).map(drop)
    }

    /// Adds a fact as a caller typed it. Text that means "missing" adds nothing.
    pub fn insert(&mut self, name: &str, value: Value) -> Result<()> {
        let name = checked_text(&Self::canonical_name(name)).map_err(|error| error.at("a fact's name"))?;
        match value {
            Value::Text(text) if table::is_missing(&text) => Ok(()),
            Value::Text(text) => self.insert_cell(&name, text.trim(), &|| Decimals::Unknown),
            number => self.insert_checked(&name, rule(&name).check(number)),
        }
    }

    pub(crate) fn insert_cell(&mut self, name: &str, text: &str, decimals: &dyn Fn() -> Decimals) -> Result<()> {
        let rule = rule(name);
        self.insert_checked(name, rule.parse(text, decimals).and_then(|value| rule.check(value)))
    }

    fn insert_checked(&mut self, name: &str, value: Result<Value>) -> Result<()> {
        if self.0.len() >= Self::MAX_FACTS {
            refuse!("a case may have at most {} facts", Self::MAX_FACTS);
        }
        match self.0.insert(name.to_owned(), value.map_err(|error| error.at(name))?) {
            Some(_) => refuse!("{name} is given twice"),
            None => Ok(()),
        }
    }

    /// A fact as a model's input, where `sex` is 1 for male. Text where a number is needed is an error, not a gap.
    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        match self.0.get(name) {
            None => Ok(None),
            Some(Value::Number(number)) => Ok(Some(*number)),
            Some(Value::Text(text)) if name == "sex" => match text.to_lowercase().as_str() {
                "m" | "male" | "man" => Ok(Some(1.0)),
                "f" | "female" | "woman" => Ok(Some(0.0)),
                _ => refuse!("sex: '{text}' is coded differently from site to site; write male or female"),
            },
            Some(Value::Text(text)) => Err(Error::invalid(format!("'{text}' is not a number")).at(name)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Adds the facts that this has no value for.
    pub fn fill_from(&mut self, other: Self) {
        self.0 = other.0.into_iter().chain(std::mem::take(&mut self.0)).collect();
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Value::Text(text) => Some(text),
            Value::Number(_) => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(name: &str, text: &str) -> Result<Option<f64>> {
        let mut clinical = Clinical::default();
        clinical.insert(name, Value::Text(text.into()))?;
        clinical.number(&Clinical::canonical_name(name))
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        assert_eq!(typed("PD-L1 TPS (%)", "60 %"), Ok(Some(60.0)));
        assert_eq!(typed("pdl1_tps", "<1%"), Ok(Some(0.0)));
        assert_eq!(typed("Albumin (g/dL)", "3,8"), Ok(Some(3.8)));
        assert_eq!(typed("EGFR_DRIVER", "TRUE"), Ok(Some(1.0)));
        assert_eq!(typed("sex", "Female"), Ok(Some(0.0)));
        assert_eq!(typed("tmb", "N/A"), Ok(None));
    }

    #[test]
    fn impossible_and_ambiguous_values_name_the_field_and_the_cause() {
        for (name, text, cause) in [
            ("pdl1_tps", "140", "pdl1_tps: 140 is impossible"),
            ("pdl1_tps", "0.6", "fraction or a percentage"),
            ("pdl1_tps", "1-49", "not a number"),
            ("albumin_g_dl", "38", "albumin_g_dl: 38 g/dL is impossible"),
            ("ecog", "1.5", "whole number"),
            ("tmb", "inf", "not a number"),
            ("sex", "1", "male or female"),
            ("stk11_driver", "2", "yes or no"),
        ] {
            let message = typed(name, text).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}

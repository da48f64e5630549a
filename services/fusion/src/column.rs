//! A model's input: a named value of a case, and how it is read.

use std::fmt;

use immunofuse_domain::{Result, Site, Value, refuse};
use serde::{Deserialize, Serialize};

use crate::inputs::Inputs;
use crate::lesions::{Contour, Lesion};
use crate::visits::Series;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    #[default]
    Plain,
    /// Of 1 more than the value, which may be 0.
    Log,
    Sqrt,
    /// 1 for this level of a category, and 0 for its other known levels.
    Level {
        level: String,
        known: Vec<String>,
    },
}

impl Reading {
    /// It keeps the order of values that are not negative.
    #[inline]
    pub fn transform(&self, value: f64) -> f64 {
        match self {
            Self::Log => value.ln_1p(),
            Self::Sqrt => value.sqrt(),
            Self::Plain | Self::Level { .. } => value,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub reading: Reading,
}

impl fmt::Display for Column {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reading {
            Reading::Plain => formatter.write_str(&self.name),
            Reading::Log => write!(formatter, "log({})", self.name),
            Reading::Sqrt => write!(formatter, "sqrt({})", self.name),
            Reading::Level { level, .. } => write!(formatter, "{}={level}", self.name),
        }
    }
}

/// Of a category.
pub const MAX_LEVELS: usize = 20;

/// One spelling of a category's level. Signs are kept, since `+` and `-` may be all that two levels differ in.
pub fn level_of(value: &Value) -> String {
    match value {
        Value::Text(text) => text.trim_end_matches('.').to_lowercase().split_whitespace().collect::<Vec<_>>().join(" "),
        Value::Number(number) => number.to_string(),
    }
}

impl Column {
    /// Before any transform. NaN is missing.
    fn read(&self, inputs: &Inputs) -> Result<f64> {
        let value = match &self.reading {
            Reading::Level { level, known } => match inputs.case.clinical.get(&self.name).map(level_of) {
                Some(given) if !known.contains(&given) => {
                    refuse!("{}: the model knows only {}, and not '{given}'", self.name, known.join(", "))
                }
                given => given.map(|given| f64::from(given == *level)),
            },
            _ => inputs.get(&self.name)?,
        };
        Ok(value.unwrap_or(f64::NAN))
    }
}

/// What a modality has a row of values for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Case,
    Lesions,
    /// The lesions at one site.
    Site(Site),
    Visits,
}

impl Source {
    pub fn is_of_lesions(self) -> bool {
        matches!(self, Self::Lesions | Self::Site(_))
    }

    /// A case's rows, in which NaN is missing, with the days of any visits up to `last_day`. It has none if it lacks the
    /// modality.
    pub fn read<'a>(
        self,
        columns: impl Iterator<Item = &'a Column> + Clone,
        inputs: &Inputs,
        contour: Contour,
        last_day: i32,
    ) -> Result<Series> {
        match self {
            Self::Visits => inputs.series(columns.map(|column| column.name.as_str()), last_day),
            _ => Ok((Vec::new(), self.undated(columns, inputs, contour)?)),
        }
    }

    fn undated<'a>(
        self,
        columns: impl Iterator<Item = &'a Column> + Clone,
        inputs: &Inputs,
        contour: Contour,
    ) -> Result<Vec<Vec<f64>>> {
        let own: Vec<f64> = columns.clone().map(|column| column.read(inputs)).collect::<Result<_>>()?;
        let (lesions, is_known) = (&inputs.lesions, |value: &f64| !value.is_nan());
        if self == Self::Case || self == Self::Lesions && lesions.each.is_empty() {
            let row = || own.iter().map(|&value| contour.of_case(value)).collect();
            return Ok(Vec::from_iter(own.iter().any(is_known).then(row)));
        }
        if self != Self::Lesions && lesions.each.iter().any(|lesion| lesion.site.is_none()) {
            refuse!("the model weighs lesions by their site; give each one's in lesion_sites");
        }
        // A stated value wins over a measured one.
        let is_stated = |column: &Column| inputs.case.clinical.get(&column.name).is_some();
        let places: Vec<_> = columns.map(|column| lesions.place(&column.name).filter(|_| !is_stated(column))).collect();
        let wanted =
            lesions.each.iter().filter(|lesion| self == Self::Lesions || lesion.site.map(Self::Site) == Some(self));
        let row = |lesion: &Lesion, contour: Contour| -> Vec<f64> {
            places
                .iter()
                .zip(&own)
                .map(|(place, &own)| place.map_or(contour.of_case(own), |at| lesion.value(contour, at)))
                .collect()
        };
        let has_any = wanted.clone().any(|lesion| row(lesion, Contour::Drawn).iter().any(is_known));
        Ok(wanted.filter(|_| has_any).map(|lesion| row(lesion, contour)).collect())
    }
}

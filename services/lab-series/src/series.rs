use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDateTime;
use immunofuse_domain::analyte::{self, Analyte};
use immunofuse_domain::{Block, BlockRow, Recipe, Result, RowKey, Warning, refuse};

use crate::names::Measure;

const EXAMPLES_SHOWN: usize = 8;
/// Two results of one test at one time are the same result if they differ by no more than rounding between units.
const SAME_RESULT: f64 = 0.005;

/// Results by analyte column.
type Visit = BTreeMap<&'static str, f64>;

#[derive(Default)]
pub struct Series {
    visits: BTreeMap<NaiveDateTime, Visit>,
    /// By reason: how many, and some of them.
    dropped: BTreeMap<&'static str, (usize, BTreeSet<String>)>,
    patient: Option<String>,
}

/// NLR is neutrophils over lymphocytes. Derived NLR is neutrophils over all other leukocytes (Mezquita et al. 2018).
fn ratios(visit: &Visit) -> Result<[Option<f64>; 2]> {
    let get = |analyte: &Analyte| visit.get(analyte.column).copied();
    let wbc = get(&analyte::WBC);
    let counted = |count: &Analyte, percent: &Analyte| get(count).or_else(|| Some(get(percent)? * wbc? / 100.0));
    let neutrophils = counted(&analyte::NEUTROPHILS, &analyte::NEUTROPHILS_PERCENT);
    let lymphocytes = counted(&analyte::LYMPHOCYTES, &analyte::LYMPHOCYTES_PERCENT);
    // A differential is rounded, and may be counted apart from the total.
    if wbc.is_some_and(|wbc| neutrophils.unwrap_or(0.0) + lymphocytes.unwrap_or(0.0) > 1.1 * wbc + 0.1) {
        refuse!("neutrophils and lymphocytes exceed the white cell count; one may be a percentage");
    }
    let percent = get(&analyte::NEUTROPHILS_PERCENT);
    let nlr = neutrophils.zip(lymphocytes).or(percent.zip(get(&analyte::LYMPHOCYTES_PERCENT)));
    let dnlr =
        neutrophils.zip(wbc).or(percent.zip(Some(100.0))).map(|(neutrophils, all)| (neutrophils, all - neutrophils));
    Ok([nlr, dnlr].map(|ratio| ratio.filter(|(_, below)| *below > 0.0).map(|(above, below)| above / below)))
}

impl Series {
    pub fn belongs_to(&mut self, patient: &str) -> Result<()> {
        if self.patient.get_or_insert_with(|| patient.to_owned()) != patient {
            refuse!("is another patient's; give each patient a file of their own");
        }
        Ok(())
    }

    pub fn add(&mut self, time: NaiveDateTime, (analyte, factor): Measure, value: f64) -> Result<()> {
        // Rounded, so that 38 g/L is the very same number as 3.8 g/dL.
        let converted = (value * factor * 1e9).round() / 1e9;
        let value = analyte.check(converted).map_err(|error| error.at(analyte.column))?;
        let earlier = *self.visits.entry(time).or_default().entry(analyte.column).or_insert(value);
        if (earlier - value).abs() > SAME_RESULT * value {
            refuse!("{} is both {earlier} and {value} at {time}; add the time of day, or remove one", analyte.column);
        }
        Ok(())
    }

    pub fn drop(&mut self, reason: &'static str, what: &str) {
        let (count, examples) = self.dropped.entry(reason).or_default();
        *count += 1;
        if examples.len() < EXAMPLES_SHOWN {
            examples.insert(what.chars().take(40).collect());
        }
    }

    pub fn into_block(self, recipe: &Recipe) -> Result<Block> {
        let report = |(reason, (count, examples)): (&str, (usize, BTreeSet<String>))| {
            Warning::new(
                "dropped",
                format!("{count} lab item(s) left out, {reason}: {}", Vec::from_iter(examples).join(", ")),
            )
        };
        let warnings: Vec<Warning> = self.dropped.into_iter().map(report).collect();
        if self.visits.is_empty() {
            let reasons: String = warnings.iter().map(|warning| format!("; {}", warning.message)).collect();
            refuse!("the lab table holds no result that we can use{reasons}");
        }
        let row = |(time, visit): (NaiveDateTime, Visit)| {
            let ratios = ratios(&visit).map_err(|error| error.at(format_args!("labs of {time}")))?;
            let values = analyte::ALL.iter().map(|analyte| visit.get(analyte.column).copied()).chain(ratios).collect();
            Ok(BlockRow { key: RowKey::Visit { time }, values, warnings: Vec::new() })
        };
        Ok(Block {
            attachments: Vec::new(),
            recipe: recipe.clone(),
            columns: analyte::ALL
                .iter()
                .map(|analyte| analyte.column)
                .chain(["nlr", "dnlr"])
                .map(str::to_owned)
                .collect(),
            rows: self.visits.into_iter().map(row).collect::<Result<_>>()?,
            warnings,
        })
    }
}

//! A case's dated values, from its scans, labs and own variables, by their days from the first dose.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{NaiveDateTime, NaiveTime};
use immunofuse_domain::analyte::FINDINGS;
use immunofuse_domain::dated::visits::RECIPE as OWN_VARIABLES;
use immunofuse_domain::{Block, BlockRow, Case, Result, RowKey, Warning, table};
use immunofuse_stats::mean;

use crate::inputs::heed;
use crate::plan::Plan;

/// The days of a series' visits, and each one's values, where NaN is missing.
pub type Series = (Vec<i32>, Vec<Vec<f64>>);

/// By lower-case column, with one result a day, in order.
#[derive(Default)]
pub struct Visits(BTreeMap<String, Vec<(i32, f64)>>);

/// ECOG, PD-L1 and TMB come with the labs, but are read at baseline.
fn is_finding(column: &str) -> bool {
    FINDINGS.iter().any(|finding| finding.column == column)
}

/// A day's result is its latest, or the mean of those that share that time, such as a scan's lesions.
fn by_day(mut results: Vec<(i32, NaiveTime, f64)>) -> Vec<(i32, f64)> {
    results.sort_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
    let one = |day: &[(i32, NaiveTime, f64)]| {
        let (number, latest, most) = day[day.len() - 1];
        let together = &day[day.partition_point(|result| result.1 < latest)..];
        (
            number,
            if together[0].2 == most { most } else { mean(&Vec::from_iter(together.iter().map(|result| result.2))) },
        )
    };
    results.chunk_by(|a, b| a.0 == b.0).map(one).collect()
}

impl Visits {
    /// `blocks` answer the plan's extractions for series.
    pub fn gather(case: &Case, plan: &Plan, blocks: &[&Block], warnings: &mut Vec<Warning>) -> Result<Self> {
        let Some(first_dose) = plan.index_date.filter(|_| !plan.series_kinds.is_empty()) else {
            return Ok(Self::default());
        };
        let (mut results, mut later, mut cautions) = (HashMap::<String, Vec<_>>::new(), HashSet::new(), Vec::new());
        let dates = plan.series.iter().copied().chain(std::iter::repeat(None));
        for (block, date) in blocks.iter().copied().chain(&case.visits).zip(dates) {
            let mut rows = Vec::<(i32, NaiveTime, &BlockRow)>::new();
            for row in &block.rows {
                let own = if let RowKey::Visit { time } = row.key { time.map(|time| time.local) } else { None };
                let Some(time) = own.or(date.map(NaiveDateTime::from)) else { continue };
                match (time.date() - first_dose).num_days() as i32 {
                    day if day > plan.last_day => drop(later.insert(day)),
                    day => rows.push((day, time.time(), row)),
                }
            }
            // Once here, so that each column's results arrive nearly in order.
            rows.sort_by_key(|&(day, time, _)| (day, time));
            heed(block, rows.iter().map(|(.., row)| *row), &mut cautions)?;
            if date.is_some() && rows.len() > 1 {
                cautions.push(Warning::new("lesions_averaged", "the features of each scan's lesions were averaged"));
            }
            let is_labs = date.is_none() && block.recipe.name != OWN_VARIABLES;
            for (column, name) in block.columns.iter().enumerate().filter(|(_, name)| !(is_labs && is_finding(name))) {
                let mut values =
                    rows.iter().filter_map(|&(day, time, row)| Some((day, time, row.values[column]?))).peekable();
                if values.peek().is_some() {
                    results.entry(table::key(name)).or_default().extend(values);
                }
            }
        }
        let mut seen = HashSet::new();
        warnings.extend(cautions.into_iter().filter(|caution| seen.insert(caution.message.clone())));
        if let count @ 1.. = later.len() + plan.later_scans {
            let message = format!("{count} scan(s) or visit(s) are after the as-of date, and were not used");
            warnings.push(Warning::new("after_as_of", message));
        }
        Ok(Self(results.into_iter().map(|(name, results)| (name, by_day(results))).collect()))
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn results(&self, column: &str) -> &[(i32, f64)] {
        self.0.get(column).map_or(&[], Vec::as_slice)
    }

    /// The days up to `last_day` on which any of these columns has a result. Each comes with any stated value, which
    /// is that of the first dose.
    pub fn series(&self, columns: &[(&str, Option<f64>)], last_day: i32) -> Series {
        let results = |&(name, stated): &(&str, Option<f64>)| {
            self.results(name)
                .iter()
                .copied()
                .chain(stated.map(|value| (0, value)))
                .filter(move |(day, _)| *day <= last_day)
        };
        let mut days: Vec<i32> = columns.iter().flat_map(results).map(|(day, _)| day).collect();
        // A stable sort merges the columns' runs.
        days.sort();
        days.dedup();
        let mut rows = vec![vec![f64::NAN; columns.len()]; days.len()];
        for (place, column) in columns.iter().enumerate() {
            results(column).for_each(|(day, value)| rows[days.partition_point(|other| *other < day)][place] = value);
        }
        (days, rows)
    }
}

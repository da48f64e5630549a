//! Which result of each test in a lab series is the one at the first dose.

use chrono::NaiveDate;
use immunofuse_domain::analyte::ECOG;
use immunofuse_domain::catalogue::is_blood;
use immunofuse_domain::{Block, BlockRow, Result, RowKey, Warning, refuse};

use crate::plan::outside_baseline;

/// Trials screen within about four weeks of the first dose.
const ECOG_DAYS: i64 = 30;

fn date_of(row: &BlockRow) -> Option<NaiveDate> {
    if let RowKey::Visit { time } = row.key { time.map(|time| time.date()) } else { None }
}

/// The latest eligible result of each column. Rows are in order of time, the undated first.
pub fn of<'a>(
    block: &'a Block,
    index_date: Option<NaiveDate>,
    blood_days: i64,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(&'a str, f64)>> {
    let has_blood =
        |row: &&BlockRow| block.columns.iter().zip(&row.values).any(|(name, value)| value.is_some() && is_blood(name));
    let last_blood = block.rows.iter().filter(has_blood).filter_map(date_of).max();
    let (mut chosen, mut used, mut outside) =
        (Vec::new(), vec![false; block.rows.len()], vec![false; block.rows.len()]);
    for (column, name) in block.columns.iter().enumerate() {
        let results =
            block.rows.iter().enumerate().filter_map(|(place, row)| Some((place, date_of(row), row.values[column]?)));
        // Tissue may be of any age.
        let days = if is_blood(name) { Some(blood_days) } else { (name == ECOG.column).then_some(ECOG_DAYS) };
        let reference = index_date.or(last_blood.filter(|_| is_blood(name)));
        let mut latest = None::<(usize, f64)>;
        for (place, date, value) in results {
            if date.zip(reference).is_some_and(|(date, reference)| outside_baseline(date, reference, days).is_some()) {
                outside[place] = true;
            } else if latest.replace((place, value)).is_some_and(|(_, earlier)| earlier != value) && reference.is_none()
            {
                refuse!(
                    "the labs give several results of {name}; give the case's index_date to tell which is baseline"
                );
            }
        }
        if let Some((place, value)) = latest {
            used[place] = true;
            chosen.push((name.as_str(), value));
            if index_date.is_some() && date_of(&block.rows[place]).is_none() {
                warnings.push(Warning::new(
                    "assumed_baseline",
                    format!("{name} is assumed to be baseline: it has no date"),
                ));
            }
        }
    }
    match (index_date, outside.iter().filter(|&&outside| outside).count()) {
        (Some(_), 0) => {}
        (Some(_), left_out) => {
            let message = format!(
                "{left_out} lab collection(s) were not used, being after the index date or over {blood_days} days \
                 before it ({ECOG_DAYS} for ECOG)"
            );
            warnings.push(Warning::new("not_baseline", message));
        }
        (None, 0) => {
            warnings.push(Warning::new(
                "assumed_baseline",
                "the labs are assumed to be baseline: the case has no index_date",
            ));
        }
        (None, _) => {
            refuse!("the labs span over {blood_days} days; give the case's index_date to tell which are baseline")
        }
    }
    let rows = block.rows.iter().zip(used).filter(|(_, used)| *used);
    warnings.extend(block.warnings.iter().chain(rows.flat_map(|(row, _)| &row.warnings)).cloned());
    Ok(chosen)
}

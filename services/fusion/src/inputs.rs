//! A case's stated facts and computed blocks as one set of named numbers.

use std::collections::BTreeMap;

use immunofuse_domain::{Block, BlockRow, Case, Result, RowKey, Service, Warning, refuse, table};

use crate::plan::{Plan, outside_baseline};

/// A stated and a computed value that differ by more than this share are reported.
const CONFLICT: f64 = 0.1;

pub struct Inputs<'a> {
    pub case: &'a Case,
    /// By lower-case column.
    pub computed: BTreeMap<String, f64>,
    /// The panel that the computed TMB came from.
    pub panel: Option<String>,
    pub warnings: Vec<Warning>,
}

impl<'a> Inputs<'a> {
    /// `blocks` answer the plan's extractions, in order.
    pub fn assemble(case: &'a Case, plan: &Plan, blocks: &[&Block]) -> Result<Self> {
        let mut inputs = Self { case, computed: BTreeMap::new(), panel: None, warnings: plan.warnings.clone() };
        for (extraction, block) in plan.extractions.iter().zip(blocks) {
            let rows = match extraction.service {
                Service::Radiology | Service::Pathology => block.rows.iter().collect(),
                Service::Genomics => vec![block.sample_row(plan.tumour_sample.as_deref())?],
                Service::LabSeries => inputs.baseline_visits(block, plan.windows.lab_days)?,
            };
            inputs.take(extraction.service, block, &rows)?;
        }
        Ok(inputs)
    }

    fn baseline_visits<'b>(&mut self, block: &'b Block, window_days: i64) -> Result<Vec<&'b BlockRow>> {
        let dated =
            |row: &'b BlockRow| if let RowKey::Visit { time } = row.key { Some((time.date(), row)) } else { None };
        let visits: Vec<_> = block.rows.iter().filter_map(dated).collect();
        let Some(index_date) = self.case.index_date.or(visits.last().map(|(date, _)| *date)) else {
            return Ok(Vec::new());
        };
        let is_baseline = |date| outside_baseline(date, index_date, Some(window_days)).is_none();
        let baseline: Vec<_> = visits.iter().filter(|(date, _)| is_baseline(*date)).map(|(_, row)| *row).collect();
        let left_out = visits.len() - baseline.len();
        match (self.case.index_date, left_out) {
            (Some(_), 0) => {}
            (Some(_), _) => {
                let message = format!(
                    "{left_out} lab collection(s) outside the {window_days} days up to the index date were not used"
                );
                self.warnings.push(Warning::new("not_baseline", message));
            }
            (None, 0) => {
                self.warnings.push(Warning::new(
                    "assumed_baseline",
                    "the labs are assumed to be baseline: the case has no index_date",
                ));
            }
            (None, _) => {
                refuse!("the labs span over {window_days} days; give the case's index_date to tell which are baseline")
            }
        }
        Ok(baseline)
    }

    /// Each lab takes its latest result. Lesions are averaged, as in the independent replication of Vanguri 2022.
    fn take(&mut self, service: Service, block: &Block, rows: &[&BlockRow]) -> Result<()> {
        for warning in block.warnings.iter().chain(rows.iter().flat_map(|row| &row.warnings)) {
            if warning.forbids_prediction() {
                refuse!("{}", warning.message);
            }
            self.warnings.push(warning.clone());
        }
        match rows {
            [BlockRow { key: RowKey::Sample { panel, .. }, .. }] => self.panel = panel.clone(),
            [_, _, ..] if service == Service::Radiology => {
                let message = format!("the features of {} lesions were averaged, whatever their sites", rows.len());
                self.warnings.push(Warning::new("lesions_averaged", message));
            }
            _ => {}
        }
        for (column, name) in block.columns.iter().enumerate() {
            let values: Vec<f64> = rows.iter().filter_map(|row| row.values[column]).collect();
            if let Some(&latest) = values.last() {
                let value = if service == Service::LabSeries { latest } else { immunofuse_stats::mean(&values) };
                self.computed.insert(table::key(name), value);
            }
        }
        Ok(())
    }

    /// A stated fact wins over one computed from a file.
    pub fn get(&self, column: &str) -> Result<Option<f64>> {
        Ok(self.case.clinical.number(column)?.or_else(|| self.computed.get(column).copied()))
    }

    pub fn conflict(&self, column: &str) -> Option<Warning> {
        let (stated, computed) = (self.case.clinical.number(column).ok()??, *self.computed.get(column)?);
        ((stated - computed).abs() > CONFLICT * stated.abs().max(computed.abs())).then(|| {
            Warning::new(
                "conflict",
                format!("{column} is stated as {stated}, which was used, but the files give {computed:.3}"),
            )
        })
    }

    /// The panel behind the TMB that [`get`](Self::get) returns.
    pub fn tmb_panel(&self) -> Option<&str> {
        let (stated, computed) = (self.case.clinical.text("gene_panel"), self.panel.as_deref());
        if matches!(self.case.clinical.number("tmb"), Ok(Some(_))) { stated.or(computed) } else { computed }
    }
}

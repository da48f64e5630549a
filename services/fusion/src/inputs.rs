//! A case's stated facts and computed blocks as one set of named numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;
use immunofuse_domain::analyte::{PDL1_TPS, TMB};
use immunofuse_domain::catalogue::{DEEP_CT_SCORE, HE_SCORE, NLR_OR_DNLR, PRIOR_THERAPY};
use immunofuse_domain::{
    Block, BlockRow, Case, Error, FileKind, Prediction, Result, RowKey, SampleKey, Service, Warning, refuse, table,
};

use crate::lab_baseline;
use crate::lesions::{Lesions, is_drawn};
use crate::plan::{Plan, outside_baseline, unstained};
use crate::slides::Tiles;
use crate::training::chests::Sampled;
use crate::visits::{Series, Visits};

/// A stated and a computed value that differ by more than this share are reported.
const CONFLICT: f64 = 0.1;

/// How one column is worked out from another.
pub struct Derivation {
    pub column: &'static str,
    pub source: &'static str,
    rule: fn(f64) -> f64,
}

/// In order of preference.
pub static DERIVED: [Derivation; 3] = [
    Derivation { column: PRIOR_THERAPY, source: "therapy_line", rule: |line| f64::from(line > 1.0) },
    Derivation { column: NLR_OR_DNLR, source: "nlr", rule: |nlr| nlr },
    // The factor that LORIS's authors use. See the nsclc model's card for how well it fits.
    Derivation { column: NLR_OR_DNLR, source: "dnlr", rule: |dnlr| 2.0 * dnlr },
];

pub struct Inputs<'a> {
    pub case: &'a Case,
    /// By lower-case column. A feature of lesions is their mean.
    pub computed: BTreeMap<String, f64>,
    pub lesions: Lesions,
    pub visits: Visits,
    /// In training, from each H&E slide, and from the scan for Deep-CT.
    pub tiles: Vec<Arc<Tiles>>,
    pub chest: Option<Arc<Sampled>>,
    /// The plan's.
    pub index_date: Option<NaiveDate>,
    progressed: Option<i32>,
    /// The row that the computed driver flags came from, and TMB unless that is from the labs.
    sample: SampleKey,
    pub is_tmb_from_labs: bool,
    pub warnings: Vec<Warning>,
}

fn differ(one: f64, other: f64) -> bool {
    (one - other).abs() > CONFLICT * one.abs().max(other.abs())
}

/// Keeps the warnings of a block and of the rows that are used, unless one forbids a prediction.
pub fn heed<'a>(block: &'a Block, rows: impl Iterator<Item = &'a BlockRow>, warnings: &mut Vec<Warning>) -> Result<()> {
    for warning in block.warnings.iter().chain(rows.flat_map(|row| &row.warnings)) {
        if warning.forbids_prediction() {
            refuse!("{}", warning.message);
        }
        warnings.push(warning.clone());
    }
    Ok(())
}

/// In training each fold has its own, so a number that only tells slides apart stands in for it.
fn he_score(plan: &Plan) -> Result<Option<f64>> {
    if !plan.he_slides.is_empty() {
        return Err(Error::internal("the H&E slides were not read"));
    }
    let stand_ins = plan.sampled.iter().map(|tiles| tiles.embeddings.iter().map(|&value| f64::from(value)).sum());
    let scores = Vec::from_iter(plan.scored.iter().map(|slide| slide.score).chain(stand_ins));
    Ok((!scores.is_empty()).then(|| immunofuse_stats::mean(&scores)))
}

impl<'a> Inputs<'a> {
    /// `blocks` answer the plan's extractions, in order.
    pub fn assemble(case: &'a Case, plan: &Plan, blocks: &[&Block]) -> Result<Self> {
        let (blocks, of_series) = blocks.split_at(blocks.len() - plan.series.len());
        let ((computed, lesions, sample), mut warnings) = (Default::default(), plan.warnings.clone());
        let (visits, index_date) = (Visits::gather(case, plan, of_series, &mut warnings)?, plan.index_date);
        let mut inputs = Self {
            case,
            computed,
            lesions,
            visits,
            tiles: plan.sampled.clone(),
            chest: plan.chest_sampled.clone(),
            index_date,
            progressed: plan.progressed,
            sample,
            is_tmb_from_labs: false,
            warnings,
        };
        let block_of = |service| {
            plan.extractions.iter().zip(blocks).find_map(|(asked, block)| (asked.service == service).then_some(*block))
        };
        if let Some(block) = case.lesions.as_deref().or_else(|| block_of(Service::Radiology)) {
            inputs.take(block, block.rows.iter().filter(|row| is_drawn(row)))?;
            inputs.lesions = Lesions::of(block);
        }
        if let Some(block) = block_of(Service::Genomics) {
            inputs.take_sample(block, plan.tumour_sample.as_deref())?;
        }
        if let Some(block) = block_of(Service::LabSeries) {
            inputs.take_labs(block, plan)?;
        }
        if let Some(block) = block_of(Service::Pathology) {
            match unstained(inputs.get(PDL1_TPS.column)?) {
                Some(warning) => inputs.warnings.push(warning),
                None => inputs.take(block, block.rows.iter())?,
            }
        }
        inputs.computed.extend(he_score(plan)?.map(|score| (HE_SCORE.to_owned(), score)));
        let chest =
            plan.chest_scored.as_ref().map(|chest| chest.score).or(inputs.chest.as_deref().map(Sampled::stand_in));
        inputs.computed.extend(chest.map(|score| (DEEP_CT_SCORE.to_owned(), score)));
        Ok(inputs)
    }

    fn take<'b>(&mut self, block: &'b Block, rows: impl Iterator<Item = &'b BlockRow> + Clone) -> Result<()> {
        heed(block, rows.clone(), &mut self.warnings)?;
        for (column, name) in block.columns.iter().enumerate() {
            let values: Vec<f64> = rows.clone().filter_map(|row| row.values[column]).collect();
            self.computed.extend((!values.is_empty()).then(|| (table::key(name), immunofuse_stats::mean(&values))));
        }
        Ok(())
    }

    /// What was known of the tumour at the first dose.
    fn take_sample(&mut self, block: &Block, wanted: Option<&str>) -> Result<()> {
        let rows = block.sample_rows(wanted)?;
        let date = |row: &BlockRow| if let RowKey::Sample(sample) = &row.key { sample.date } else { None };
        if self.index_date.is_none() && rows.iter().filter_map(date).count() > 1 {
            refuse!(
                "the genomics findings are of several dates; give the case's index_date to tell which are baseline"
            );
        }
        let is_later = |row: &BlockRow| {
            date(row).zip(self.index_date).is_some_and(|(date, index)| outside_baseline(date, index, None).is_some())
        };
        let (baseline, later) = rows.split_at(rows.partition_point(|row| !is_later(row)));
        if !later.is_empty() {
            self.warnings
                .push(Warning::new("not_baseline", "genomics findings dated after the index date were not used"));
        }
        let Some(row @ BlockRow { key: RowKey::Sample(sample), .. }) = baseline.last() else { return Ok(()) };
        self.sample = sample.clone();
        self.take(block, std::iter::once(row))
    }

    /// A laboratory's own TMB wins over one that we counted.
    fn take_labs(&mut self, block: &Block, plan: &Plan) -> Result<()> {
        let (is_series, mut warnings) = (plan.series_kinds.contains(&FileKind::Labs), Vec::new());
        let results = lab_baseline::of(block, self.index_date, plan.windows.lab_days, &mut warnings)?;
        // A series reads the same files, uses more of them, and says itself what it dropped.
        warnings.retain(|warning| {
            !(is_series && ["not_baseline", "dropped"].contains(&&*warning.code) || self.warnings.contains(warning))
        });
        self.warnings.extend(warnings);
        for (column, value) in results {
            let counted = self.computed.insert(column.to_owned(), value);
            self.is_tmb_from_labs |= column == TMB.column && counted != Some(value);
            if let Some(counted) = counted.filter(|&counted| differ(counted, value)) {
                let message =
                    format!("the labs give {column} as {value}, which was used, but genomics gives {counted:.3}");
                self.warnings.push(Warning::new("conflict", message));
            }
        }
        Ok(())
    }

    /// How a computed TMB was reached, and the finding behind each driver flag.
    pub fn evidence(&self) -> Vec<String> {
        let is_used = !self.is_tmb_from_labs && self.case.clinical.number(TMB.column) == Ok(None);
        let rule = self.sample.tmb_rule.iter().filter(|_| is_used).map(|rule| format!("TMB: {rule}"));
        rule.chain(self.sample.evidence.iter().cloned()).collect()
    }

    /// A stated fact wins over one computed from a file.
    fn known(&self, column: &str) -> Result<Option<f64>> {
        Ok(self.case.clinical.number(column)?.or_else(|| self.computed.get(column).copied()))
    }

    /// The first way to work a column out that the case allows, with the value of its source.
    fn derivation(&self, column: &str) -> Result<Option<(&Derivation, f64)>> {
        let ways = DERIVED.iter().filter(|way| way.column == column);
        ways.map(|way| Ok(self.known(way.source)?.map(|value| (way, value)))).find_map(Result::transpose).transpose()
    }

    pub fn get(&self, column: &str) -> Result<Option<f64>> {
        match self.known(column)? {
            None => Ok(self.derivation(column)?.map(|(way, value)| (way.rule)(value))),
            known => Ok(known),
        }
    }

    pub fn has_progressed_by(&self, day: i32) -> bool {
        self.progressed.is_some_and(|progressed| progressed <= day)
    }

    /// Some columns' visits up to a day. What is stated is of the first dose, and so is not known as of an earlier date.
    pub fn series<'b>(&self, columns: impl Iterator<Item = &'b str>, last_day: i32) -> Result<Series> {
        let is_known = self.index_date == self.case.index_date;
        let with_stated = |name: &'b str| Ok((name, self.case.clinical.number(name)?.filter(|_| is_known)));
        Ok(self.visits.series(&columns.map(with_stated).collect::<Result<Vec<_>>>()?, last_day))
    }

    /// Like [`get`](Self::get), and lists what was read among a prediction's inputs.
    pub fn read_into(&self, column: &str, prediction: &mut Prediction) -> Result<Option<f64>> {
        let Some(value) = self.get(column)? else { return Ok(None) };
        let is_new = prediction.inputs.insert(column.to_owned(), value).is_none();
        if is_new
            && self.known(column)?.is_none()
            && let Some((way, original)) = self.derivation(column)?
        {
            prediction.inputs.insert(way.source.to_owned(), original);
            let warning = || Warning::new("derived", format!("{column} was worked out from {}", way.source));
            prediction.warnings.extend((way.source != "nlr").then(warning));
        }
        Ok(Some(value))
    }

    pub fn conflict(&self, column: &str) -> Option<Warning> {
        let (stated, computed) = (self.case.clinical.number(column).ok()??, *self.computed.get(column)?);
        differ(stated, computed).then(|| {
            Warning::new(
                "conflict",
                format!("{column} is stated as {stated}, which was used, but the files give {computed:.3}"),
            )
        })
    }

    /// The panel behind the TMB that [`get`](Self::get) returns.
    pub fn tmb_panel(&self) -> Option<&str> {
        let (stated, computed) = (self.case.clinical.text("gene_panel"), self.sample.panel.as_deref());
        match self.case.clinical.number(TMB.column) {
            Ok(Some(_)) => stated.or(computed),
            // With sequencing files at hand, `gene_panel` may be about those.
            _ if self.is_tmb_from_labs => stated.filter(|_| computed.is_none()).or(Some("the laboratory's own assay")),
            _ => computed,
        }
    }
}

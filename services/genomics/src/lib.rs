//! Tumour mutational burden and driver flags from variants, copy number and fusions. It may not depend on tokio, tonic
//! or any other service.

mod classes;
mod copy_number;
mod drivers;
mod exon_14;
mod features;
mod formats;
mod fusions;
mod genes;
mod hgvs;
mod hotspots;
mod maf;
mod panel;
mod repeats;
mod reports;
mod sample;
mod somatic;
mod vcf;

use std::sync::Arc;

use features::Tested;
pub use formats::kind_of;
use formats::{Reading, is_one_patients};
use immunofuse_domain::envelope::Envelope;
use immunofuse_domain::text::Text;
use immunofuse_domain::{
    Block, BlockRow, CaseFile, Extractor, FileKind, Inspection, Ledger, Recipe, Result, RowKey, Service, refuse,
};
use immunofuse_interchange::{Intake, Pile};
use panel::Stated;
use sample::{Sample, Samples};

pub struct Genomics;

/// Everything that the files hold, before it is put together.
struct Contents {
    files: Vec<Samples>,
    reports: Pile<reports::Reported>,
    tested: Tested,
    has_reports: bool,
}

fn read(files: &[CaseFile], tumour_sample: Option<&str>, listed_per_reason: u64) -> Result<Contents> {
    let (mut intake, mut tested) = (Intake::new(1, listed_per_reason), Tested::default());
    let mut samples = Vec::new();
    for (place, file) in files.iter().enumerate() {
        file.read(|path| {
            let text = match (Text::open(path)?, file.kind) {
                (text, FileKind::Mutations) => intake.read(&[files], place, text, &reports::recognise)?,
                (text, _) => Some(text),
            };
            let Some(text) = text else { return Ok(()) };
            tested.mutations |= file.kind == FileKind::Mutations;
            tested.fusions |= file.kind == FileKind::Fusions;
            let mut reading = Reading { file: place, samples: Samples::default(), ledger: intake.ledger(0) };
            reading.read(file.kind, text, tumour_sample).map(|()| samples.push(reading.samples))
        })?;
    }
    Ok(Contents {
        has_reports: samples.len() < files.len(),
        files: samples,
        reports: intake.finish().swap_remove(0),
        tested,
    })
}

fn rows(files: &[CaseFile], listed_per_reason: u64) -> Result<(Vec<BlockRow>, Ledger)> {
    let (stated, wanted) =
        (Stated::on(files)?, panel::agreed(files, "tumour_sample", |facts| facts.tumour_sample.as_deref())?);
    let Contents { files: read, mut reports, mut tested, has_reports } = read(files, wanted, listed_per_reason)?;
    let only_reports = read.is_empty();
    if only_reports && has_reports && reports.observations.is_empty() && !reports.withdraws {
        match files.iter().find_map(|file| file.facts.patient.as_ref()).filter(|_| !reports.found) {
            Some(patient) => refuse!("the genomics files hold nothing of patient '{patient}'"),
            None => refuse!("the genomics files hold no variant (LOINC 69548-6) and no TMB (94076-7)"),
        }
    }
    let mut samples = Samples::merged(read, wanted)?;
    // A MAF with a header and no rows is one tumour with no mutations.
    if samples.is_empty() {
        samples.push(Default::default());
    }
    // Otherwise a MAF that spells its samples differently would give every listed sample a TMB of 0.
    let mut mutated = samples.iter().filter(|(_, sample)| sample.called.is_some()).peekable();
    let has_matrix = files.iter().any(|file| file.kind == FileKind::PanelMatrix);
    if has_matrix && mutated.peek().is_some() && mutated.all(|(_, sample)| sample.listed.is_none()) {
        refuse!("no sample of the MAF is in the panel matrix; the two must use the same sample ids");
    }
    tested.only_sample = samples.len() == 1;
    if has_reports && !tested.only_sample && wanted.is_none() {
        refuse!("a report is one patient's, but the other genomics files name several samples; give tumour_sample");
    }

    let (mut dated, mut rows) = (reports::by_date(&reports.observations, &mut reports.ledger), Vec::new());
    if !only_reports || dated.is_empty() {
        dated.entry(None).or_default();
    }
    for (id, mut sample) in samples {
        if !has_reports || !(tested.only_sample || wanted == Some(&id)) {
            rows.push(features::row(id, None, &sample, &stated, &tested));
            continue;
        }
        sample.absorb(Sample { warnings: reports.warnings.clone(), ..Sample::default() })?;
        for (date, news) in std::mem::take(&mut dated) {
            sample.absorb(news)?;
            rows.push(features::row(id.clone(), date, &sample, &stated, &tested));
        }
    }
    Ok((rows, reports.ledger))
}

fn inspection(files: &[CaseFile], listed_per_reason: u64) -> Result<Inspection> {
    let (rows, ledger) = rows(files, listed_per_reason)?;
    let samples = rows.chunk_by(|one, other| one.sample_id() == other.sample_id()).count();
    let mut held = vec![format!("{samples} sample(s)")];
    if let (1, Some(BlockRow { key: RowKey::Sample(sample), warnings, .. })) = (samples, rows.last()) {
        held.extend(sample.tmb_rule.iter().map(|rule| format!("TMB: {rule}")).chain(sample.evidence.iter().cloned()));
        // Another upload, or the case itself, may supply what these miss.
        let is_own = |code: &str| !["no_panel", "not_sequenced", "no_copy_number"].contains(&code);
        held.extend(warnings.iter().filter(|warning| is_own(&warning.code)).map(|warning| warning.message.clone()));
    }
    Ok(ledger.into_inspection(&held.join("; ")))
}

/// What became of every item of the files.
pub fn items(files: &[CaseFile]) -> Result<Inspection> {
    inspection(files, u64::MAX)
}

impl Extractor for Genomics {
    fn revision(&self) -> u32 {
        2
    }

    fn inspect(&self, file: &CaseFile) -> Result<Inspection> {
        inspection(std::slice::from_ref(file), Ledger::LISTED_OVER_HTTP)
    }

    fn envelope(&self, file: &CaseFile) -> Result<Envelope> {
        immunofuse_interchange::envelope(file, &reports::recognise)
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::Genomics, &[])?;
        Ok(Block::new(recipe.clone(), features::columns(), rows(files, 0)?.0, Vec::new()))
    }

    /// Tables that name their samples are read once, since a block has a row for each.
    fn extract_shared(&self, recipe: &Recipe, cases: &[&[CaseFile]]) -> Vec<Result<Arc<Block>>> {
        let is_table = |file: &CaseFile| Text::open(&file.path).and_then(|text| is_one_patients(&text)) != Ok(true);
        let each = |files: &&[CaseFile]| self.extract(recipe, files).map(Arc::new);
        if cases.len() == 1 || !cases[0].iter().all(is_table) {
            return cases.iter().map(each).collect();
        }
        let mut files = cases[0].to_vec();
        files.iter_mut().for_each(|file| file.facts.tumour_sample = None);
        vec![each(&&files[..]); cases.len()]
    }
}

#[cfg(test)]
mod tests;

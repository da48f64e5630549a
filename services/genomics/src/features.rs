//! The features that follow from what is known of a sample.

use chrono::NaiveDate;
use immunofuse_domain::catalogue::{DRIVER_GENES, driver_column};
use immunofuse_domain::{BlockRow, RowKey, SampleKey, Warning};

use crate::classes::COUNTING_RULE;
use crate::genes::Gene;
use crate::panel::{self, Stated};
use crate::sample::{Listed, Sample};

const UNANNOTATED: &str = "the VCF has no consequences that we can read, so there is no TMB and no gene counts as wild \
    type; annotate it with VEP (vep --vcf --symbol --hgvs --allele_number) or SnpEff, or convert it with vcf2maf";

/// Which kinds of file were given.
#[derive(Default)]
pub struct Tested {
    pub mutations: bool,
    pub fusions: bool,
    /// The files concern one sample, so a MAF without rows is about it.
    pub only_sample: bool,
}

pub fn columns() -> Vec<String> {
    let burden = ["nonsynonymous_count", "panel_mb", "tmb"].map(str::to_owned);
    burden.into_iter().chain(DRIVER_GENES.map(driver_column)).collect()
}

/// What our own TMB is counted over.
struct Territory {
    megabases: f64,
    source: String,
    genes_known: bool,
}

fn territory(listed: Option<&str>, stated: &Stated) -> Result<Territory, Warning> {
    if let Some((listed, stated)) = listed.zip(stated.name.as_deref()).filter(|(listed, stated)| listed != stated) {
        let message = format!("the panel matrix lists {listed}, but panel says {stated}, so there is no TMB");
        return Err(Warning::new("panel_conflict", message));
    }
    let name = listed.or(stated.name.as_deref());
    match (stated.megabases, name.and_then(|name| panel::size(name, stated.version.as_deref()))) {
        (Some(megabases), known) => {
            Ok(Territory { megabases, source: "as stated".into(), genes_known: known.is_some() })
        }
        (None, Some((megabases, source))) => Ok(Territory { megabases, source, genes_known: true }),
        (None, None) => {
            let panel = name.map_or("no panel is named".into(), |name| format!("the size of {name} is unknown"));
            let remedy = format!("give panel ({}), panel_mb or the laboratory's own TMB", panel::known_names());
            Err(Warning::new("no_panel", format!("{panel}, so TMB is not counted and no gene is wild type; {remedy}")))
        }
    }
}

/// The doubts that hang over a count.
fn cautions(sample: &Sample, territory: &Territory) -> impl Iterator<Item = Warning> {
    let only_substitutions = sample.called.is_some_and(|called| called.expects_indels && !called.indels);
    [
        (sample.called.is_none(), "no_mutations", "the MAF has no row for this sequenced sample, so it counts 0"),
        (sample.tumour_only, "tumour_only", "there is no matched normal, so inherited variants may overstate TMB"),
        (
            !territory.genes_known,
            "genes_assumed",
            "the panel's genes are unknown; it is taken to cover the driver genes",
        ),
        (sample.genes_unnamed, "genes_unnamed", "the variants name no genes, so no gene counts as wild type"),
        (only_substitutions, "no_indels", "the VCF has no indels; if the caller wrote them to another file, give both"),
        (
            !sample.copy_number_tested,
            "no_copy_number",
            "no copy number: driver flags do not cover amplification or deletion",
        ),
    ]
    .into_iter()
    .filter(|(applies, ..)| *applies)
    .map(|(_, code, message)| Warning::new(code, message))
}

pub fn row(id: String, date: Option<NaiveDate>, sample: &Sample, stated: &Stated, tested: &Tested) -> BlockRow {
    let (is_listed, listed_panel) = match &sample.listed {
        Some(Listed::Sequenced { panel }) => (true, panel.as_deref()),
        _ => (false, None),
    };
    let is_sequenced =
        tested.mutations && (sample.called.is_some() || is_listed || (tested.only_sample && sample.listed.is_none()));
    let count = (is_sequenced && !sample.unannotated).then_some(f64::from(sample.nonsynonymous));
    let territory = match count {
        Some(_) => territory(listed_panel, stated),
        None if is_sequenced => Err(Warning::new("unannotated", UNANNOTATED)),
        None => Err(Warning::new(
            "not_sequenced",
            "no MAF, VCF or panel matrix lists this sample's variants, so TMB is not counted and no gene is wild type",
        )),
    };

    let mut warnings = sample.warnings.clone();
    for finding in sample.findings.iter().filter(|finding| !finding.is_driver) {
        warnings.push(Warning::new("undecided_driver", format!("{}; check the laboratory's report", finding.text)));
    }
    for (left_out, remark, count) in &sample.remarks {
        let fate = if *left_out { "left out, " } else { "" };
        warnings.push(Warning::new("mutation_rows", format!("{count} variant(s) {fate}{remark}")));
    }
    match &territory {
        Ok(territory) => warnings.extend(cautions(sample, territory)),
        Err(warning) => warnings.push(warning.clone()),
    }

    let territory = territory.ok();
    let megabases = territory.as_ref().map(|territory| territory.megabases);
    let named = listed_panel.or(stated.name.as_deref()).map(str::to_owned);
    let (burden, panel, tmb_rule) = match &sample.reported_tmb {
        // Our count and size would not give the laboratory's figure, so they are not shown beside it.
        Some(reported) => {
            let assay = reported.assay.clone().or(named).unwrap_or("an assay that is not named".into());
            ([None, None, Some(reported.value)], Some(assay.clone()), Some(format!("the laboratory's own, by {assay}")))
        }
        None => (
            [count, megabases, count.zip(megabases).map(|(count, size)| count / size)],
            named.or_else(|| megabases.map(|size| format!("a panel of {size} Mb"))),
            territory.as_ref().map(|Territory { megabases, source, .. }| {
                let tumour_only = if sample.tumour_only { "; tumour only" } else { "" };
                let count = sample.nonsynonymous;
                format!("{count} variant(s) in {COUNTING_RULE} over {megabases} Mb ({source}){tumour_only}")
            }),
        ),
    };

    let fusions_tested = tested.fusions && !sample.fusions_untested;
    let flag = |gene: Gene| match sample.findings.iter().filter(|one| one.gene == gene).map(|one| one.is_driver).max() {
        Some(is_driver) => is_driver.then_some(1.0),
        None => {
            (megabases.is_some() && !sample.genes_unnamed && (fusions_tested || !gene.acts_by_fusion())).then_some(0.0)
        }
    };
    let mut evidence: Vec<String> =
        sample.findings.iter().filter(|one| one.is_driver).map(|one| one.text.clone()).collect();
    evidence.sort();
    evidence.dedup();
    BlockRow {
        key: RowKey::Sample(SampleKey { id, date, panel, tmb_rule, evidence }),
        values: burden.into_iter().chain(Gene::all().map(flag)).collect(),
        warnings,
    }
}

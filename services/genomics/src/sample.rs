//! What the files say about one sample, and the features that follow from it.

use std::collections::BTreeMap;

use immunofuse_domain::catalogue::DRIVER_GENES;
use immunofuse_domain::{BlockRow, Result, RowKey, Warning, refuse};

use crate::drivers::{self, Gene};
use crate::panel::{self, Stated};

#[derive(Default)]
pub struct Sample {
    /// Rows in the MAF being read, and which file held the sample's rows.
    pub new_rows: usize,
    maf: Option<usize>,
    pub nonsynonymous: u32,
    /// How many MAF rows each remark applies to.
    remarks: BTreeMap<&'static str, u32>,
    pub drivers: [bool; DRIVER_GENES.len()],
    /// Genes with a mutation that could not be judged.
    undecided: [bool; DRIVER_GENES.len()],
    pub copy_number_tested: bool,
    /// From a panel matrix, where `None` inside means listed but not sequenced.
    pub listed_panel: Option<Option<String>>,
    pub fusions_untested: bool,
    pub warnings: Vec<Warning>,
}

/// Which kinds of file were given.
pub struct Tested {
    pub mutations: bool,
    pub fusions: bool,
    /// The files concern one sample, so a MAF without rows is about it.
    pub only_sample: bool,
}

impl Sample {
    pub fn has_rows(&self) -> bool {
        self.maf.is_some()
    }

    pub fn note(&mut self, remark: &'static str) {
        *self.remarks.entry(remark).or_default() += 1;
    }

    /// The gene's flag will be empty, and not 0, unless something else shows a driver.
    pub fn leave_undecided(&mut self, gene: Gene, finding: &str) {
        if !std::mem::replace(&mut self.undecided[gene], true) {
            let message = format!("{} {finding}; check the laboratory's report", DRIVER_GENES[gene]);
            self.warnings.push(Warning::new("undecided_driver", message));
        }
    }

    /// Two MAFs for one sample may be two biopsies or two callers, and their sum would overstate TMB.
    pub fn finish_file(&mut self, file: usize) -> Result<()> {
        if std::mem::take(&mut self.new_rows) > 0 && self.maf.replace(file).is_some() {
            refuse!("two mutation files hold the same sample; keep one");
        }
        Ok(())
    }

    pub fn into_row(mut self, id: String, stated: &Stated, tested: &Tested) -> Result<BlockRow> {
        let listed = self.listed_panel.clone().flatten();
        if let Some((listed, stated)) =
            listed.as_ref().zip(stated.name.as_ref()).filter(|(listed, stated)| listed != stated)
        {
            refuse!("the panel matrix lists {listed} for a sample, but panel says {stated}");
        }
        let sequenced = tested.mutations
            && (self.maf.is_some() || listed.is_some() || (tested.only_sample && self.listed_panel.is_none()));
        let name = listed.or_else(|| stated.name.clone());
        let known_size = name.as_deref().and_then(panel::megabases);
        let megabases = stated.megabases.or(known_size).filter(|_| sequenced);

        let mut warn = |code: &str, message: String| self.warnings.push(Warning::new(code, message));
        for (remark, count) in &self.remarks {
            warn("mutation_rows", format!("{count} mutation row(s) {remark}"));
        }
        if !sequenced {
            warn(
                "not_sequenced",
                "no MAF or panel matrix shows that this sample was sequenced, so it has no TMB".into(),
            );
        } else if megabases.is_none() {
            let panel =
                name.as_ref().map_or("no panel is named".into(), |name| format!("the size of {name} is unknown"));
            let remedy = format!("give panel ({}) or panel_mb", panel::known_names());
            warn("no_panel", format!("{panel}, so there is no TMB and no gene counts as wild type; {remedy}"));
        } else {
            if self.maf.is_none() {
                warn("no_mutations", "the MAF has no row for this sequenced sample, so its TMB is 0".into());
            }
            if known_size.is_none() {
                warn("genes_assumed", "the panel's genes are unknown; it is taken to cover the driver genes".into());
            }
            if !self.copy_number_tested {
                warn("no_copy_number", "no copy number: driver flags do not cover amplification or deletion".into());
            }
        }

        let fusions_tested = tested.fusions && !self.fusions_untested;
        let flag = |gene: Gene| {
            let ruled_out =
                megabases.is_some() && !self.undecided[gene] && (fusions_tested || !drivers::acts_by_fusion(gene));
            if self.drivers[gene] { Some(1.0) } else { ruled_out.then_some(0.0) }
        };
        let count = sequenced.then_some(f64::from(self.nonsynonymous));
        let burden = [count, megabases, count.zip(megabases).map(|(count, size)| count / size)];
        let values = burden.into_iter().chain((0..DRIVER_GENES.len()).map(flag)).collect();
        let panel = name.or_else(|| megabases.map(|size| format!("a panel of {size} Mb")));
        Ok(BlockRow { key: RowKey::Sample { id, panel }, values, warnings: self.warnings })
    }
}

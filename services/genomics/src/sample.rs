//! What the files say about one sample.

use foldhash::HashMap;
use immunofuse_domain::ledger::shortened;
use immunofuse_domain::{Fate, Ledger, Place, Result, SampleKey, Warning, refuse};

use crate::drivers::Verdict;
use crate::genes::Gene;
use crate::repeats::Repeats;

/// Of each gene, and of each kind of verdict.
const MAX_FINDINGS: usize = 4;
pub const NO_DRIVER: &str = "not a driver of the genes that we flag";

/// Why a call is not the tumour's own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exclusion {
    Filtered,
    Germline,
    InNormal,
    NotInTumour,
    Repeated,
}

impl Exclusion {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Filtered => "failed FILTER",
            Self::Germline => "marked germline",
            Self::InNormal => "carried by the normal",
            Self::NotInTumour => "not carried by the tumour",
            Self::Repeated => "the same variant again, or on another transcript",
        }
    }
}

/// One row of a MAF or record of a VCF.
pub struct Call {
    pub counts: bool,
    pub verdict: Option<(Gene, Verdict)>,
    pub exclusion: Option<Exclusion>,
}

pub struct Finding {
    pub gene: Gene,
    pub is_driver: bool,
    pub text: String,
}

/// Which kinds of small variant a sample's files have called.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Called {
    pub substitutions: bool,
    pub indels: bool,
    /// There are so many variants that some should be indels.
    pub expects_indels: bool,
}

/// What a panel matrix or case list says.
#[derive(Clone, PartialEq)]
pub enum Listed {
    NotSequenced,
    Sequenced { panel: Option<String> },
}

pub struct ReportedTmb {
    pub value: f64,
    pub assay: Option<String>,
}

#[derive(Default)]
pub struct Sample {
    /// Set if a MAF or VCF holds the sample.
    pub called: Option<Called>,
    pub nonsynonymous: u32,
    pub repeats: Repeats,
    /// Its variants' consequences, or their genes, are not given.
    pub unannotated: bool,
    pub genes_unnamed: bool,
    pub tumour_only: bool,
    pub reported_tmb: Option<ReportedTmb>,
    /// Whether they were left out, the remark, and how many variants it applies to.
    pub remarks: Vec<(bool, &'static str, u32)>,
    pub findings: Vec<Finding>,
    pub copy_number_tested: bool,
    pub listed: Option<Listed>,
    pub fusions_untested: bool,
    pub warnings: Vec<Warning>,
}

impl Sample {
    fn tally(&mut self, left_out: bool, remark: &'static str, count: u32) {
        match self.remarks.iter_mut().find(|(_, known, _)| *known == remark) {
            Some((.., total)) => *total += count,
            None => self.remarks.push((left_out, remark, count)),
        }
    }

    pub fn note(&mut self, remark: &'static str) {
        self.tally(false, remark, 1);
    }

    /// An undecided gene's flag will be empty, and not 0, unless something else shows a driver. Gives the item's fate.
    pub fn find(&mut self, gene: Gene, verdict: Verdict, describe: impl Fn() -> String) -> (Fate, &'static str) {
        let (is_driver, grounds) = match verdict {
            Verdict::Passenger => return (Fate::Dropped, NO_DRIVER),
            Verdict::Undecided(grounds) => (false, grounds),
            Verdict::Driver(grounds) => (true, grounds),
        };
        let alike = || self.findings.iter().filter(|finding| (finding.gene, finding.is_driver) == (gene, is_driver));
        if alike().count() < MAX_FINDINGS {
            let what = shortened(&describe());
            let text = if is_driver { format!("{what} ({grounds})") } else { format!("{what} {grounds}") };
            self.findings.extend(alike().all(|finding| finding.text != text).then_some(Finding {
                gene,
                is_driver,
                text,
            }));
        }
        (Fate::Used, if is_driver { "a driver" } else { "leaves its gene undecided" })
    }

    #[inline]
    pub fn take(&mut self, call: Call, ledger: &mut Ledger, place: Place, describe: impl Fn() -> String) {
        let verdict = call.verdict.filter(|(_, verdict)| *verdict != Verdict::Passenger);
        let (fate, reason) = match (call.exclusion, verdict) {
            (_, None) if !call.counts => (Fate::Dropped, "not of a class that TMB counts"),
            (Some(exclusion), _) => {
                // Many a filtered hotspot is real, and a normal may hold some tumour.
                let doubt = match exclusion {
                    Exclusion::Filtered => Some("would be a driver, but failed FILTER"),
                    Exclusion::InNormal => Some("would be a driver, but the normal carries it too"),
                    _ => None,
                };
                if let (Some(doubt), Some((gene, Verdict::Driver(_)))) = (doubt, verdict) {
                    self.find(gene, Verdict::Undecided(doubt), &describe);
                }
                self.tally(true, exclusion.reason(), 1);
                (Fate::Dropped, exclusion.reason())
            }
            (None, _) => {
                self.nonsynonymous += u32::from(call.counts);
                match verdict.map(|(gene, verdict)| self.find(gene, verdict, &describe)) {
                    Some(fate) if !call.counts => fate,
                    _ if matches!(verdict, Some((_, Verdict::Driver(_)))) => {
                        (Fate::Used, "counted for TMB, and a driver")
                    }
                    _ => (Fate::Used, "counted for TMB"),
                }
            }
        };
        ledger.record(fate, reason, place, describe);
    }

    /// Adds what another file says of the same sample.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        self.called = match (self.called, other.called) {
            // Two biopsies or two callers would overstate TMB. But some callers write indels to a file of their own.
            (Some(ours), Some(theirs))
                if (ours.substitutions && theirs.substitutions) || (ours.indels && theirs.indels) =>
            {
                refuse!("two mutation files hold the same sample; keep one")
            }
            (Some(ours), Some(theirs)) => Some(Called {
                substitutions: ours.substitutions || theirs.substitutions,
                indels: ours.indels || theirs.indels,
                expects_indels: false,
            }),
            (ours, theirs) => ours.or(theirs),
        };
        if self.listed.as_ref().zip(other.listed.as_ref()).is_some_and(|(ours, theirs)| ours != theirs) {
            refuse!("two files list a sample with different panels");
        }
        self.listed = self.listed.take().or(other.listed);
        self.reported_tmb = other.reported_tmb.or(self.reported_tmb.take());
        self.nonsynonymous += other.nonsynonymous;
        self.unannotated |= other.unannotated;
        self.genes_unnamed |= other.genes_unnamed;
        self.tumour_only |= other.tumour_only;
        self.copy_number_tested |= other.copy_number_tested;
        self.fusions_untested |= other.fusions_untested;
        other.remarks.into_iter().for_each(|(left_out, remark, count)| self.tally(left_out, remark, count));
        self.findings.extend(other.findings);
        self.warnings.extend(other.warnings);
        Ok(())
    }
}

#[derive(Default)]
pub struct Samples {
    places: HashMap<String, usize>,
    pub all: Vec<(String, Sample)>,
    latest: usize,
}

impl Samples {
    #[inline]
    pub fn entry(&mut self, id: &str) -> &mut Sample {
        if self.all.get(self.latest).is_none_or(|(latest, _)| latest != id) {
            self.latest = self.places.get(id).copied().unwrap_or_else(|| {
                self.places.insert(id.to_owned(), self.all.len());
                self.all.push((id.to_owned(), Sample::default()));
                self.all.len() - 1
            });
        }
        &mut self.all[self.latest].1
    }

    /// The samples of several files, in order of id. One that a file leaves unnamed is the only one that others name.
    pub fn merged(files: Vec<Self>, wanted: Option<&str>) -> Result<Vec<(String, Sample)>> {
        let (mut merged, mut unnamed) = (Self::default(), Vec::new());
        for mut file in files {
            match &file.all[..] {
                [(id, _)] if SampleKey::is_placeholder(id) => unnamed.append(&mut file.all),
                _ if file.places.contains_key("") => {
                    refuse!("some rows name no sample while others do; give every row a Tumor_Sample_Barcode")
                }
                _ if merged.all.is_empty() => merged = file,
                _ => file.all.into_iter().try_for_each(|(id, sample)| merged.entry(&id).absorb(sample))?,
            }
        }
        for (own, sample) in unnamed {
            let id = match (&merged.all[..], wanted) {
                ([], _) => own,
                ([(only, _)], None) => only.clone(),
                ([(only, _)], _) if SampleKey::is_placeholder(only) => only.clone(),
                (_, Some(wanted)) => wanted.to_owned(),
                _ => refuse!("one genomics file names no sample while others name several; give tumour_sample"),
            };
            merged.entry(&id).absorb(sample)?;
        }
        merged.all.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        Ok(merged.all)
    }
}

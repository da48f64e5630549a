//! Deep-CT's training. It is too dear to repeat in folds, so it happens once, and its split is every method's.

use std::sync::Arc;

use immunofuse_domain::analysis::{ChestDesign, Design, Ensemble, Preset};
use immunofuse_domain::catalogue::{DEEP_CT_SCORE, METASTASES};
use immunofuse_domain::{Block, Error, FileKind, Outcome, Result, refuse, table};
use immunofuse_models::deep_ct::{Chest, Fitting, Journal, Role, Settings, Targets, Volume};
use immunofuse_models::{Spill, Spilled};
use immunofuse_networks::device;
use immunofuse_stats::{Followed, Outcomes, pick};

use super::correlates::{self, Correlates};
use super::part::Part;
use super::patients::Patients;
use super::{Cohort, split};
use crate::bundle::sha256;
use crate::chest::{self, ChestModel};
use crate::inputs::Inputs;
use crate::plan::Plan;

/// With fewer, the validation tenth would have too few to stop a network by.
const LEAST_EVENTS: usize = 30;
const LEAST_IN_A_SET: usize = 2;
/// Of the paper's size, whose activations take gigabytes each.
const MOST_AT_ONCE_ON_CPU: usize = 4;
/// Raised whenever a checkpoint would be continued differently.
const REVISION: u32 = 1;

/// One case's scan, as training keeps it.
#[derive(Debug)]
pub struct Sampled {
    /// In the spill.
    number: u64,
    digest: String,
    pub radiomics: Block,
}

impl Sampled {
    /// Until the networks are trained, a number that only tells scans apart stands in for the score.
    pub fn stand_in(&self) -> f64 {
        u32::from_str_radix(&self.digest[..8], 16).unwrap_or_default().into()
    }
}

/// A cohort's volumes, as they are gathered.
pub struct Chests {
    settings: Settings,
    ensemble: Ensemble,
    spill: Spill,
}

#[derive(Clone)]
pub struct ChestRisks {
    pub subnetworks: Vec<f64>,
    pub ensemble: f64,
}

pub struct Trained {
    pub model: ChestModel,
    pub ensemble: Ensemble,
    pub cut_off: f64,
    /// Whose risk it gives.
    pub outcome: Outcome,
    /// Each case's role, and if it has a scan, its risks.
    pub roles: Vec<Role>,
    pub risks: Vec<Option<ChestRisks>>,
    pub correlates: Correlates,
    /// The name of its checkpoints.
    pub journal: String,
}

struct Checkpoints<'a>(&'a Cohort<'a>, &'a str);

impl Journal for Checkpoints<'_> {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.0.images.checkpoint(self.1, &table::key(name))
    }

    fn write(&self, name: &str, checkpoint: Vec<u8>) -> Result<()> {
        self.0.images.keep_checkpoint(self.1, &table::key(name), checkpoint)
    }

    fn progress(&self, name: &str, share: f64) -> Result<()> {
        self.0.images.progress()(name, share);
        if self.0.cancel.is_cancelled() { Err(Error::unavailable("the analysis was stopped")) } else { Ok(()) }
    }
}

fn followed(patients: &Patients, outcome: Outcome, case: usize) -> Option<Followed> {
    let sample = patients.samples.get(&outcome)?;
    let Outcomes::Timed(followed) = &sample.outcomes else { return None };
    sample.cases.binary_search(&case).ok().map(|place| followed[place])
}

/// The auxiliary ones only steady the networks, so a value that is not understood is taken as missing.
fn targets(inputs: &Inputs, followed: [Option<Followed>; 2]) -> Targets {
    let number = |name: &str| inputs.get(name).ok().flatten();
    let flag = |name: &str| number(name).map(|value| value > 0.0);
    let word = |name: &str| inputs.case.clinical.text(name).map(table::key);
    let smoker = flag("pack_years").or_else(|| flag("smoking")).or_else(|| Some(!word("smoking")?.contains("never")));
    let adenocarcinoma = word("histology").map(|name| name.contains("adeno") || name == "luad");
    let stage_4b = word("stage").map(|stage| ["ivb", "4b"].iter().any(|end| stage.replace('_', "").ends_with(end)));
    let [liver, adrenal, bone, brain, other] = METASTASES.map(flag);
    let labels = [flag("sex"), adenocarcinoma, smoker, liver, adrenal, bone, brain, other, stage_4b];
    Targets { followed, age: number("age"), labels }
}

impl Chests {
    /// Refuses a setting that is impossible, or would be ignored.
    pub fn check(design: &Design) -> Result<()> {
        let resampling = [design.folds, design.repeats, design.permutations, design.subsamples];
        let ChestDesign { ct_epochs, ct_batch, .. } = design.chest;
        if design.has_chest() && resampling.iter().any(Option::is_some) {
            refuse!("Deep-CT is tested on one 6:1:3 split, so it takes no folds, repeats, permutations or subsamples");
        }
        if design.has_chest() && design.has_series() {
            refuse!("Deep-CT reads the baseline scan, and cannot be used with a series");
        }
        if ct_epochs.is_some_and(|it| !(1..=10_000).contains(&it))
            || ct_batch.is_some_and(|it| !(2..=256).contains(&it))
        {
            refuse!("Deep-CT may have 1 to 10000 epochs, and batches of 2 to 256");
        }
        Ok(())
    }

    /// `None` if the design has no Deep-CT.
    pub fn open(cohort: &Cohort, design: &Design) -> Result<Option<Self>> {
        if !design.has_chest() {
            return Ok(None);
        }
        cohort.check_computable(DEEP_CT_SCORE, FileKind::Ct, "the scans")?;
        let ChestDesign { preset, ensemble, ct_epochs, ct_batch } = design.chest;
        let mut settings = if preset == Some(Preset::Paper) { Settings::paper() } else { Settings::small() };
        settings.batch = ct_batch.map_or(settings.batch, |batch| batch as usize);
        if let Some(epochs) = ct_epochs.map(|epochs| epochs as usize) {
            (settings.epochs, settings.crop_epochs) = (epochs, settings.crop_epochs.min(epochs));
        }
        if preset == Some(Preset::Paper) && settings.batch > MOST_AT_ONCE_ON_CPU && !device::for_images().is_cuda() {
            refuse!(
                "the paper's preset needs a GPU, or else --ct-batch {MOST_AT_ONCE_ON_CPU} or less to fit in memory"
            );
        }
        let spill = Spill::new(Volume::byte_count(settings.side))?;
        Ok(Some(Self { settings, ensemble: ensemble.unwrap_or_default(), spill }))
    }

    pub fn sample(&self, cohort: &Cohort, plan: &mut Plan) -> Result<()> {
        let Some(scan) = plan.chest.take() else { return Ok(()) };
        let (radiomics, volume) = chest::extract(cohort.images, &scan, self.settings.side, &mut plan.warnings)?;
        plan.chest_sampled =
            Some(Arc::new(Sampled { number: self.spill.push(&volume)?, digest: sha256(&volume), radiomics }));
        Ok(())
    }

    /// It gives the modality its scores.
    pub fn train(
        &self,
        cohort: &Cohort,
        cases: &[&Inputs],
        patients: &Patients,
        parts: &mut [Part],
        seed: u64,
    ) -> Result<Trained> {
        let mut having = parts.iter_mut().filter(|part| part.is_chest());
        let part = match (having.next(), having.next()) {
            (Some(part), None) if part.columns.len() == 1 => part,
            (None, _) => refuse!("every patient has the same scan"),
            _ => refuse!("{DEEP_CT_SCORE} must be one modality by itself, such as chest={DEEP_CT_SCORE}"),
        };
        let mut timed = [patients.outcome, Outcome::Pfs, Outcome::Os].into_iter().filter(|it| it.is_timed());
        let Some(outcome) = timed.find(|outcome| patients.samples.contains_key(outcome)) else {
            refuse!("Deep-CT learns from survival, so the cohort needs {}", Outcome::Os.columns());
        };
        let outcomes = if outcome == Outcome::Os { [Outcome::Os, Outcome::Pfs] } else { [Outcome::Pfs, Outcome::Os] };
        let scanned = cases.iter().enumerate().filter_map(|(case, inputs)| Some((case, inputs.chest.as_deref()?)));
        let (scanned, sampled): (Vec<usize>, Vec<&Sampled>) = scanned.unzip();
        let chests = Vec::from_iter(scanned.iter().zip(&sampled).map(|(&case, sampled)| Chest {
            volume: Spilled(&self.spill, sampled.number),
            targets: targets(cases[case], outcomes.map(|outcome| followed(patients, outcome, case))),
        }));

        let roles = split::roles(patients, scanned.clone(), self.settings.members, seed);
        let (own_roles, mut events) = (pick(&roles, &scanned), [0; 3]);
        for (chest, &role) in chests.iter().zip(&own_roles) {
            events[split::set_of(role)] += usize::from(chest.targets.followed[0].is_some_and(|one| one.event));
        }
        if events.iter().sum::<usize>() < LEAST_EVENTS || events.iter().any(|count| *count < LEAST_IN_A_SET) {
            let [training, validation, test] = events;
            refuse!(
                "those with a scan have {training} {outcome} events to train on, {validation} to validate and {test} to \
                 test; Deep-CT needs {LEAST_EVENTS} in all, and {LEAST_IN_A_SET} in each set"
            );
        }

        let learnt =
            Vec::from_iter(sampled.iter().zip(&chests).map(|(sampled, chest)| (&sampled.digest, &chest.targets)));
        let journal = sha256(format!("{REVISION} {seed} {:?} {own_roles:?} {learnt:?}", self.settings).as_bytes());
        let fitted = Fitting {
            settings: &self.settings,
            ensemble: self.ensemble,
            chests: &chests,
            roles: &own_roles,
            patients: &pick(&patients.numbers, &scanned),
            seed,
            journal: &Checkpoints(cohort, &journal),
        }
        .run()?;
        let mut risks = vec![None; cases.len()];
        for (&case, (subnetworks, ensemble)) in scanned.iter().zip(fitted.subnetworks.into_iter().zip(fitted.risks)) {
            risks[case] = Some(ChestRisks { subnetworks, ensemble });
        }
        *part = part
            .with_values(&Vec::from_iter(risks.iter().map(|own| own.as_ref().map_or(f64::NAN, |own| own.ensemble))));
        let (cut_off, model) = (fitted.model.cut_off(), ChestModel::new(fitted.model)?);
        Ok(Trained {
            model,
            ensemble: self.ensemble,
            cut_off,
            outcome,
            roles,
            risks,
            correlates: correlates::of(cases),
            journal,
        })
    }
}

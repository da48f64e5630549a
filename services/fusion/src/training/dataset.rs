//! A cohort as numbers, gathered by the same plan and assembly that prediction uses.

use std::collections::BTreeMap;
use std::sync::Mutex;

use immunofuse_domain::analysis::{Breakdown, Design, Method};
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Block, Case, Error, Result, Service, Site, Target};
use immunofuse_stats::{Outcomes, pick};
use tokio_util::sync::CancellationToken;

use super::checkpoints::{Checkpoints, Occasion};
use super::chests::{self, Chests};
use super::needs::{self, Recipes};
use super::part::Part;
use super::parts::read_parts;
use super::patients::{MIN_EVIDENCE, Patients, Sample, with_outcome};
use super::slides::{self, Slides};
use super::{Cohort, checks, modalities};
use crate::bundle::sha256;
use crate::column::Source;
use crate::inputs::Inputs;
use crate::local::with_blocks;
use crate::messages::{all_good, listed};
use crate::plan::{Needs, Plan, plan};
use crate::slides::{Imaging, Sampling};

/// The better of the two in Yang 2021.
const HORIZON_DAYS: u16 = 90;
const TRIALS: u32 = 6;

pub struct Dataset {
    pub patients: Patients,
    /// Each modality, followed by its lesions at each site if those are told apart.
    pub parts: Vec<Part>,
    /// What a model of it must ask of the services.
    pub needs: Needs,
    /// For a series' network: when it is taught and judged, how many days ahead it looks, and how many settings it tries.
    pub checkpoints: Checkpoints,
    pub horizon: u16,
    pub trials: usize,
    /// Its tissue classifiers.
    pub imaging: Imaging,
    pub slides: Option<Slides>,
    pub deep_ct: Option<chests::Trained>,
    pub cancel: CancellationToken,
    pub progress: crate::Progress,
}

/// Each member's inputs, and the recipes that the services used. The labs' have no defaults to write out.
fn extract<'a>(
    cohort: &Cohort,
    members: &[&'a Member],
    needs: &Needs,
    checkpoints: &Checkpoints,
    run_networks: impl Fn(&mut Plan) -> Result<()>,
) -> Result<(Vec<Inputs<'a>>, Recipes)> {
    let used = Mutex::new(BTreeMap::new());
    let assemble = |case, plan: &Plan, blocks: &[&Block]| {
        let recipes = plan.extractions.iter().zip(blocks).map(|(asked, block)| (asked.service, block.recipe.clone()));
        used.lock().map_err(Error::internal)?.extend(recipes.filter(|(service, _)| *service != Service::LabSeries));
        Inputs::assemble(case, plan, blocks)
    };
    let planned = |place: usize, case: &Case| plan(case, needs, checkpoints.last_day(place));
    let cases = with_blocks(members, (cohort.extract, cohort.images.progress()), planned, run_networks, assemble);
    Ok((all_good(members.iter().map(|member| member.line).zip(cases))?, used.into_inner().map_err(Error::internal)?))
}

/// Leaves out the checkpoints that come before any visit, and tells each part what may be learnt from.
fn settle_series(parts: &mut [Part], checkpoints: &mut Checkpoints, is_serial: bool, notes: &mut Vec<String>) {
    let assessments =
        |all: &Checkpoints| (0..all.0.len()).map(|case| all.on(case, Occasion::Assessment).count()).sum::<usize>();
    let given = assessments(checkpoints);
    for (case, own) in checkpoints.0.iter_mut().enumerate() {
        own.retain(|one| parts.iter().any(|part| part.source == Source::Visits && part.has_by(case, one.day)));
    }
    if given > 0 {
        let used = assessments(checkpoints);
        notes.push(format!(
            "{used} of {given} assessments have a visit at least the horizon before them, and are learnt from"
        ));
    }
    let last_taught = |case: usize| checkpoints.on(case, Occasion::Assessment).fold(0, |last, one| last.max(one.day));
    let last_days: Vec<i32> = (0..checkpoints.0.len()).map(last_taught).collect();
    parts
        .iter_mut()
        .filter(|part| is_serial || part.source == Source::Visits)
        .for_each(|part| part.teach_until(&last_days));
}

/// A modality of lesions for each site that has enough of them. Sites are never guessed, so all must be known.
fn by_site(part: &Part, patients: &mut Patients) -> Vec<Part> {
    let unknown = part.sites.iter().filter(|site| site.is_none()).count();
    if unknown == part.sites.len() {
        return Vec::new();
    }
    if unknown > 0 {
        patients.notes.push(format!("{}: sites are not told apart, because {unknown} lesion(s) have none", part.name));
        return Vec::new();
    }
    let sample = patients.sample();
    let (enough, rare): (Vec<Part>, Vec<Part>) =
        (Site::ALL.into_iter().filter(|site| part.sites.contains(&Some(*site))))
            .map(|site| part.at_site(site))
            .partition(|there| sample.has_enough(|case| there.has(case)));
    if !enough.is_empty() && !rare.is_empty() {
        patients
            .notes
            .push(format!("left out for having too few patients: {}", listed(rare.iter().map(|part| &part.name))));
    }
    enough
}

impl Dataset {
    pub fn gather(cohort: &Cohort, design: &Design, breakdown: &Breakdown) -> Result<Self> {
        let (outcome, horizon) = (design.outcome(), design.horizon.unwrap_or(HORIZON_DAYS));
        let is_assessed = design.has_series() && cohort.members.iter().any(|member| member.recorded.has_assessments());
        let (taught, follows) = (is_assessed.then_some(horizon), is_assessed && design.is_serial());
        let target =
            Target { outcome, horizon_days: taught.filter(|_| follows), without_stable: design.without_stable };
        let (specs, mut notes) = (modalities::or_standard(design)?, cohort.notes.clone());
        if design.horizon.is_some() && !is_assessed {
            notes.push("the cohort has no assessments, so the horizon plays no part".into());
        }
        let members = with_outcome(cohort.members, target, &mut notes)?;
        let lines: Vec<u32> = members.iter().map(|member| member.line).collect();
        let checkpoints = Checkpoints::of(&members, outcome, taught, follows)?;

        let mut recipes = needs::stated_recipes(cohort, design, &specs)?;
        let asked = needs::of_training(design, &specs, &recipes);
        let (imaging, slides) = (slides::tissue(cohort, design, &asked)?, Slides::open(cohort, design)?);
        let sampling =
            slides.as_ref().map(|slides| Sampling { trainer: &slides.trainer, cut: slides.cut, seed: design.seed });
        let chests = Chests::open(cohort, design)?;
        let (cases, used) = extract(cohort, &members, &asked, &checkpoints, |plan| {
            chests.iter().try_for_each(|chests| chests.sample(cohort, plan))?;
            imaging.read(plan, cohort.images, sampling.as_ref())
        })?;
        let mut parts = read_parts(&specs, &cases, &lines, &mut notes)?;
        recipes.extend(used);
        let needs = needs::of_model(&parts, recipes);

        let has_any = |&case: &usize| parts.iter().any(|part| part.has_by(case, i32::MAX));
        let kept: Vec<usize> = (0..cases.len()).filter(has_any).collect();
        if let lacking @ 1.. = cases.len() - kept.len() {
            notes.push(format!("{lacking} patient(s) left out for lack of any input"));
            parts.iter_mut().for_each(|part| part.raw.spans = pick(&part.raw.spans, &kept));
        }
        let mut checkpoints = Checkpoints(pick(&checkpoints.0, &kept));
        settle_series(&mut parts, &mut checkpoints, design.is_serial(), &mut notes);
        let (members, cases): (Vec<&Member>, Vec<&Inputs>) =
            kept.iter().map(|&case| (members[case], &cases[case])).unzip();
        let mut patients = Patients::new(&members, &cases, target, breakdown, notes)?;
        patients.sample().require(&patients, MIN_EVIDENCE, "training").map_err(|error| {
            match cohort.members.len() - lines.len() {
                lost @ 1.. if follows => Error::invalid(format!(
                    "{error}. {lost} more have no assessment from day {horizon} on; try a shorter --horizon"
                )),
                _ => error,
            }
        })?;
        let slides = slides.map(|slides| slides.of(&cases, &parts, &patients)).transpose()?;
        patients.population.synthetic |= imaging.tissue.iter().any(|model| model.synthetic);
        checks::examine(&parts, &mut patients)?;
        if design.has_series() {
            checks::examine_series(&parts, &mut patients)?;
        }
        let deep_ct =
            chests.map(|chests| chests.train(cohort, &cases, &patients, &mut parts, design.seed)).transpose()?;
        let with_sites = |part: Part| {
            let sites = by_site(&part, &mut patients);
            [part].into_iter().chain(sites)
        };
        let parts = parts.into_iter().flat_map(with_sites).collect();
        let (horizon, trials) =
            (if is_assessed { horizon } else { HORIZON_DAYS }, design.trials.unwrap_or(TRIALS) as usize);
        Ok(Self {
            patients,
            parts,
            needs,
            checkpoints,
            horizon,
            trials,
            imaging,
            slides,
            deep_ct,
            cancel: cohort.cancel.clone(),
            progress: cohort.images.progress(),
        })
    }

    /// The modalities as they were asked for.
    pub fn whole_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !matches!(part.source, Source::Site(_)))
    }

    /// The places of the parts that a method reads for some modalities: `mil` takes all lesions together, and the others
    /// site by site.
    pub fn parts_for(&self, method: Method, groups: &[&str]) -> Vec<usize> {
        let of_group = |group: &&str| {
            let places: Vec<usize> = (0..self.parts.len()).filter(|&place| self.parts[place].group == *group).collect();
            if method == Method::Mil || places.len() == 1 { places[..1].to_vec() } else { places[1..].to_vec() }
        };
        groups.iter().flat_map(of_group).collect()
    }

    /// For a survival curve's sake, a series or a slide is learnt from as it is for the model's own outcome.
    pub fn as_own_outcome(&self, training: &Sample) -> Sample {
        match training.outcomes {
            Outcomes::Timed(_) => self.patients.sample().pick(&training.cases),
            Outcomes::Binary(_) => training.clone(),
        }
    }

    pub fn groups(&self) -> Vec<&str> {
        self.whole_parts().map(|part| part.group.as_str()).collect()
    }

    pub fn digest(&self) -> String {
        let values =
            self.whole_parts().flat_map(|part| part.raw.values.columns()).flatten().flat_map(|x| x.to_le_bytes());
        sha256(&values.chain(self.patients.outcomes_sha256().into_bytes()).collect::<Vec<_>>())
    }
}

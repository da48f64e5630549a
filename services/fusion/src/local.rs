//! Runs a cohort's extractions from this process's threads.

use std::collections::HashMap;
use std::sync::Arc;

use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Block, Case, CaseFile, Error, Extraction, FileFacts, Prediction, Recipe, Result, Service};
use rayon::prelude::*;

use crate::Model;
use crate::plan::Plan;
use crate::{ImageAccess, Progress};

/// Like [`Extractor::extract_shared`](immunofuse_domain::Extractor::extract_shared), for any service.
pub type Extract<'a> = &'a (dyn Fn(Service, &Recipe, &[&[CaseFile]]) -> Vec<Result<Arc<Block>>> + Sync);

/// What an extraction may share with other cases', and whose it is. It holds floats, so the first is in printed form.
fn identity(Extraction { service, recipe, files }: &Extraction) -> (String, Vec<[Option<&str>; 2]>) {
    let shared = |CaseFile { kind, name, path, facts, .. }: &CaseFile| {
        let unnamed =
            FileFacts { patient: facts.patient.as_ref().map(|_| String::new()), tumour_sample: None, ..facts.clone() };
        format!("{kind} {name:?} {path:?} {unnamed:?}")
    };
    let own = files.iter().map(|file| [file.facts.patient.as_deref(), file.facts.tumour_sample.as_deref()]).collect();
    (format!("{service} {recipe:?} {}", files.iter().map(shared).collect::<String>()), own)
}

pub(crate) fn contained<T>(culprit: &str, work: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .map_err(|_| Error::internal(format!("{culprit} crashed on this input")))
}

/// Plans every case, runs each distinct extraction once, and hands each case its blocks. Results are in order.
pub(crate) fn with_blocks<'a, T: Send>(
    members: &[&'a Member],
    (extract, progress): (Extract, Progress),
    plan: impl Fn(usize, &Case) -> Result<Plan> + Sync,
    run_networks: impl Fn(&mut Plan) -> Result<()>,
    finish: impl Fn(&'a Case, &Plan, &[&Block]) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    let planned = |(place, member): (usize, &&'a Member)| {
        member.case.as_ref().map_err(Clone::clone).and_then(|case| Ok((case, plan(place, case)?)))
    };
    let mut plans: Vec<Result<(&Case, Plan)>> = members.par_iter().enumerate().map(planned).collect();
    // One case at a time, since its networks keep every thread or the GPU busy.
    for (done, planned) in plans.iter_mut().enumerate() {
        let Ok((_, plan)) = planned else { continue };
        if !plan.he_slides.is_empty() || plan.chest.is_some() {
            progress("the cases' images", done as f64 / members.len() as f64);
        }
        if let Err(error) = contained("an image network", || run_networks(plan)).flatten() {
            *planned = Err(error);
        }
    }

    // Extractions that differ only in whose they are read their files once.
    let (mut groups, mut places) = (Vec::<Vec<&Extraction>>::new(), HashMap::new());
    let mut place_of = |extraction| {
        let (shared, own) = identity(extraction);
        let next = groups.len();
        let (group, members) = places.entry(shared).or_insert_with(|| (next, HashMap::new()));
        groups.resize(next.max(*group + 1), Vec::new());
        let member = *members.entry(own).or_insert_with(|| {
            groups[*group].push(extraction);
            groups[*group].len() - 1
        });
        (*group, member)
    };
    let asked: Vec<Vec<(usize, usize)>> = plans
        .iter()
        .map(|planned| planned.iter().flat_map(|(_, plan)| &plan.extractions).map(&mut place_of).collect())
        .collect();
    let run = |group: &[&Extraction]| {
        let (Extraction { service, recipe, .. }, cases) =
            (group[0], Vec::from_iter(group.iter().map(|one| &one.files[..])));
        contained(service.name(), || extract(*service, recipe, &cases))
            .unwrap_or_else(|error| vec![Err(error); group.len()])
    };
    // One case per thread at a time. Nested work stealing would instead let a thread hold many scans in memory.
    let (queue, mut blocks) = (std::sync::Mutex::new(groups.iter().enumerate()), HashMap::new());
    let next = || {
        queue
            .lock()
            .ok()?
            .next()
            .inspect(|(place, _)| progress("the cases' files", *place as f64 / groups.len() as f64))
    };
    let drain = || std::iter::from_fn(next).map(|(place, group)| (place, run(group))).collect::<Vec<_>>();
    blocks.extend(rayon::broadcast(|_| drain()).into_iter().flatten());

    let finished = |place: usize| {
        let (case, plan) = plans[place].as_ref().map_err(Clone::clone)?;
        let answers =
            asked[place].iter().map(|(group, member)| blocks[group][*member].as_deref().map_err(Clone::clone));
        finish(case, plan, &answers.collect::<Result<Vec<_>>>()?)
    };
    (0..plans.len()).into_par_iter().map(finished).collect()
}

/// One result per member, in order.
pub fn predict(
    model: &Model,
    members: &[Member],
    extract: Extract,
    images: &dyn ImageAccess,
) -> Vec<Result<Prediction>> {
    let members: Vec<&Member> = members.iter().collect();
    let plan = |place: usize, case: &Case| model.plan(case)?.with_progression(&members[place].recorded.assessments);
    let run_networks = |plan: &mut Plan| model.run_networks(plan, images);
    with_blocks(&members, (extract, images.progress()), plan, run_networks, |case, plan, blocks| {
        model.predict(case, plan, blocks)
    })
}

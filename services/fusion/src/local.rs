//! Runs a cohort's extractions in this process, for the command line.

use std::collections::HashMap;
use std::sync::Arc;

use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Block, Case, Error, Extraction, Extractor, Prediction, Result, Service};
use rayon::prelude::*;

use crate::Model;
use crate::plan::Plan;

pub type Extractors = fn(Service) -> Arc<dyn Extractor>;

/// Plans every case, runs each distinct extraction once, and hands each case its blocks. Results are in order.
pub(crate) fn with_blocks<'a, T: Send>(
    members: &[&'a Member],
    extractors: Extractors,
    plan: impl Fn(&Case) -> Result<Plan> + Sync,
    finish: impl Fn(&'a Case, &Plan, &[&Block]) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    let planned =
        |member: &&'a Member| member.case.as_ref().map_err(Clone::clone).and_then(|case| Ok((case, plan(case)?)));
    let plans: Vec<Result<(&Case, Plan)>> = members.par_iter().map(planned).collect();

    // An extraction holds floats, so its printed form stands in as the key.
    let identity = |extraction: &Extraction| format!("{extraction:?}");
    let extractions = plans.iter().flatten().flat_map(|(_, plan)| &plan.extractions);
    let distinct: HashMap<String, &Extraction> =
        extractions.map(|extraction| (identity(extraction), extraction)).collect();
    let run = |Extraction { service, recipe, files }: &Extraction| {
        let extract = std::panic::AssertUnwindSafe(|| extractors(*service).extract(recipe, files));
        std::panic::catch_unwind(extract)
            .unwrap_or_else(|_| Err(Error::internal(format!("{service} crashed on this input"))))
    };
    // One case per thread at a time. Nested work stealing would instead let a thread hold many scans in memory.
    let (queue, mut blocks) = (std::sync::Mutex::new(distinct.into_iter()), HashMap::new());
    let next = || queue.lock().ok()?.next();
    let drain =
        || std::iter::from_fn(next).map(|(identity, extraction)| (identity, run(extraction))).collect::<Vec<_>>();
    blocks.extend(rayon::broadcast(|_| drain()).into_iter().flatten());

    let finished = |planned: &Result<(&'a Case, Plan)>| {
        let (case, plan) = planned.as_ref().map_err(Clone::clone)?;
        let answers =
            plan.extractions.iter().map(|extraction| blocks[&identity(extraction)].as_ref().map_err(Clone::clone));
        finish(case, plan, &answers.collect::<Result<Vec<_>>>()?)
    };
    plans.par_iter().map(finished).collect()
}

/// One result per member, in order.
pub fn predict(model: &Model, members: &[Member], extractors: Extractors) -> Vec<Result<Prediction>> {
    let members: Vec<&Member> = members.iter().collect();
    with_blocks(&members, extractors, |case| model.plan(case), |case, plan, blocks| model.predict(case, plan, blocks))
}

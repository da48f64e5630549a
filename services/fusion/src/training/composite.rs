//! Fitting the clinical benchmark and the composite within a fold.

use immunofuse_domain::Result;
use immunofuse_domain::analysis::Method;
use immunofuse_stats::Matrix;

use super::{Candidate, Fit, Fold, Learner, Risks};
use crate::composite::Composite;
use crate::predictor::Predictor;

/// The best survival model of what a candidate reads besides Deep-CT.
pub struct Benchmark<'a> {
    pub fit: Fit<'a>,
    /// Of the training cases, each from a fit of the others.
    pub out_of_fold: Risks,
}

impl Fold<'_> {
    /// `None` if it reads nothing else, or no column of that is left.
    pub fn benchmark(&self, candidate: &Candidate) -> Result<Option<Benchmark<'_>>> {
        let parts = Vec::from_iter(candidate.parts.iter().copied().filter(|&part| !self.data.parts[part].is_chest()));
        if parts.is_empty() {
            return Ok(None);
        }
        let (chosen, out_of_fold) = self.choose(&Candidate { learner: Learner::usual(Method::Auto), parts })?;
        let fit = self.fit(&chosen)?;
        Ok((!fit.prepared.is_empty()).then_some(Benchmark { fit, out_of_fold }))
    }

    pub(super) fn composite(&self, candidate: &Candidate) -> Result<Fit<'_>> {
        let (learner, chosen) = (Learner::steady_cox(), candidate.clone());
        let parts = candidate.parts.iter().copied().filter(|&part| self.data.parts[part].is_chest()).collect();
        let alone = Fit { chosen, asked: candidate.parts.clone(), ..self.fit(&Candidate { learner, parts })? };
        let Some(Benchmark { fit, out_of_fold }) = self.benchmark(candidate)? else { return Ok(alone) };
        let Some(chest) = alone.prepared.first() else { return Ok(Fit { asked: alone.asked, ..fit }) };
        let clinical = out_of_fold.iter().map(|risk| risk.unwrap_or_default()).collect();
        let both = Matrix::from_columns(out_of_fold.len(), [chest.sides[0].per_case().column(0).to_vec(), clinical]);
        let joined = learner.linear(&both, &self.training.outcomes, Vec::new)?.coefficients;
        let coefficients = [joined[0], joined[1] / fit.standard().sd];
        let composite = Composite { coefficients, method: fit.chosen.learner.method, benchmark: fit.predictor };
        let prepared = [alone.prepared.clone(), fit.prepared].concat();
        Ok(Fit { prepared, predictor: Predictor::Composite(composite.into()), ..alone })
    }
}

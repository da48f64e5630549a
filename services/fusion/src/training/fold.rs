//! Everything that is fitted is fitted by a [`Fold`], on its training cases alone: selection, scaling, the choice of
//! method and the model. The final model is a fold that holds nobody out.

use std::cell::OnceCell;
use std::rc::Rc;

use immunofuse_domain::analysis::{Method, Selection};
use immunofuse_domain::{Error, Result, refuse};
use immunofuse_stats::regression::backward_stepwise;

use super::dataset::Dataset;
use super::fit::{Fit, Prepared, Risks};
use super::learner::Learner;
use super::patients::Sample;
use super::resampling::Repeat;
use super::selection;
use super::series::{Lessons, summarised};
use super::slides::SlideScores;
use crate::column::Source;
use crate::predictor::Predictor;
use crate::scaling::{Scaled, joined};

const INNER_FOLDS: usize = 5;
/// Each step of elimination is a fit of all that are left.
const MAX_STEPWISE: usize = 150;

/// A method and the parts of the dataset that it reads.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub learner: Learner,
    pub parts: Vec<usize>,
}

impl Candidate {
    pub fn new(data: &Dataset, learner: Learner, groups: &[&str]) -> Self {
        Self { learner, parts: data.parts_for(learner.method, groups) }
    }

    pub fn groups<'a>(&self, data: &'a Dataset) -> Vec<&'a str> {
        let mut groups: Vec<&str> = self.parts.iter().map(|&part| data.parts[part].group.as_str()).collect();
        groups.dedup();
        groups
    }
}

pub struct Fold<'a> {
    pub data: &'a Dataset,
    select: Selection,
    pub training: Sample,
    held_out: Vec<usize>,
    seed: u64,
    /// Made when first needed, and shared by every candidate.
    prepared: Vec<OnceCell<Option<Rc<Prepared>>>>,
    summarised: Vec<OnceCell<Result<Rc<Prepared>>>>,
    slide_scores: OnceCell<Result<SlideScores>>,
    inner: OnceCell<Repeat<Fold<'a>>>,
}

impl<'a> Fold<'a> {
    /// Holds out the cases of a sample that are in this fold.
    pub fn new(
        data: &'a Dataset,
        select: Selection,
        sample: &Sample,
        is_held_out: impl Fn(usize) -> bool,
        seed: u64,
    ) -> Self {
        let (held_out, training): (Vec<usize>, Vec<usize>) =
            (0..sample.cases.len()).partition(|&place| is_held_out(place));
        let (training, held_out) = (sample.pick(&training), immunofuse_stats::pick(&sample.cases, &held_out));
        Self {
            data,
            select,
            training,
            held_out,
            seed,
            prepared: vec![OnceCell::new(); data.parts.len()],
            summarised: vec![OnceCell::new(); data.parts.len()],
            slide_scores: OnceCell::new(),
            inner: OnceCell::new(),
        }
    }

    fn cases(&self) -> [&[usize]; 2] {
        [&self.training.cases, &self.held_out]
    }

    /// Once a candidate that reads H&E has been fitted.
    pub fn slide_scores(&self) -> Option<&SlideScores> {
        self.slide_scores.get()?.as_ref().ok()
    }

    fn score_slides(&self, candidate: &Candidate) -> Result<()> {
        let part = candidate.parts.iter().map(|&part| &self.data.parts[part]).find(|part| part.is_he());
        let Some((slides, part)) = self.data.slides.as_ref().zip(part) else { return Ok(()) };
        let scores =
            self.slide_scores.get_or_init(|| slides.score(self.data, part, &self.training, &self.held_out, self.seed));
        scores.as_ref().map(drop).map_err(Clone::clone)
    }

    /// `None` if no column is left.
    fn prepare(&self, part: usize, columns: &[usize]) -> Option<Rc<Prepared>> {
        let source = self.slide_scores().map(|scores| &scores.part).filter(|_| self.data.parts[part].is_he());
        let source = source.unwrap_or(&self.data.parts[part]);
        let (modality, columns) = source.fit_scaling(&self.training.cases, columns);
        let sides = self.cases().map(|cases| modality.scale(source.raw.pick(cases, &columns)));
        (!columns.is_empty()).then(|| Rc::new(Prepared { part, columns, modality, sides, masked: OnceCell::new() }))
    }

    fn selected(&self, part: usize) -> Option<Rc<Prepared>> {
        let source = &self.data.parts[part];
        let select = || match self.select != Selection::None && selection::applies_to(source) {
            true => self.prepare(part, &selection::steps(source, &self.training)[2]),
            false => self.prepare(part, &source.dense_columns(&self.training.cases)),
        };
        self.prepared[part].get_or_init(select).clone()
    }

    /// For a method that is not serial.
    fn with_one_row_a_case(&self, prepared: Rc<Prepared>) -> Result<Rc<Prepared>> {
        if prepared.modality.source != Source::Visits {
            return Ok(prepared);
        }
        let summarise = || summarised(self.data, &self.training, &prepared, self.seed).map(Rc::new);
        self.summarised[prepared.part].get_or_init(summarise).clone()
    }

    fn eliminate(&self, prepared: &[Rc<Prepared>]) -> Result<Vec<Rc<Prepared>>> {
        let features = joined(&Vec::from_iter(prepared.iter().map(|one| &one.sides[0])), self.training.cases.len());
        let (width, limit) = (features.width(), MAX_STEPWISE.min(features.rows() / 2));
        if width > limit {
            refuse!("stepwise selection takes at most {limit} features for this cohort, and there are {width}");
        }
        let (kept, mut places) = (backward_stepwise(&features, &*self.training.outcomes.likelihood()), 0..);
        let narrowed = |one: &Rc<Prepared>| {
            let left = one.columns.iter().zip(&mut places).filter(|(_, place)| kept.contains(place));
            self.prepare(one.part, &Vec::from_iter(left.map(|(column, _)| *column)))
        };
        Ok(prepared.iter().filter_map(narrowed).collect())
    }

    fn inner_folds(&self) -> Vec<usize> {
        self.data.patients.folds(&self.training, INNER_FOLDS, self.seed)
    }

    /// The choice that does best in a cross-validation of the training cases, or the simplest of those that tie,
    /// with its risks there.
    pub(super) fn choose(&self, auto: &Candidate) -> Result<(Candidate, Risks)> {
        let inner = self.inner.get_or_init(|| {
            let fold_of = self.inner_folds();
            let fold = |fold: usize| {
                Fold::new(self.data, self.select, &self.training, |place| fold_of[place] == fold, self.seed)
            };
            Repeat { folds: (0..INNER_FOLDS).map(fold).collect(), fold_of }
        });
        let has_lesions = auto.parts.iter().any(|&part| self.data.parts[part].source.is_of_lesions());
        let mut best = (f64::MIN, (auto.clone(), Vec::new()));
        for learner in Learner::choices(&self.training.outcomes, has_lesions) {
            let parts = if learner.method == Method::Mil {
                self.data.parts_for(Method::Mil, &auto.groups(self.data))
            } else {
                auto.parts.clone()
            };
            let choice = Candidate { learner, parts };
            let folds =
                inner.folds.iter().map(|fold| Ok(fold.fit_as(&choice, auto)?.risks())).collect::<Result<_>>()?;
            let risks = Repeat { folds, fold_of: inner.fold_of.clone() }.merged(Vec::as_slice);
            let ranking =
                super::Scored::new(&self.training, vec![risks.clone()]).ranking().map_or(0.0, |ranking| ranking.value);
            if ranking > best.0 {
                best = (ranking, (choice, risks));
            }
        }
        Ok(best.1)
    }

    /// `asked` says whom the fit is to score.
    fn fit_as(&self, candidate: &Candidate, asked: &Candidate) -> Result<Fit<'_>> {
        if self.data.cancel.is_cancelled() {
            return Err(Error::unavailable("the analysis was stopped"));
        }
        self.score_slides(candidate)?;
        let mut prepared: Vec<Rc<Prepared>> = candidate.parts.iter().filter_map(|&part| self.selected(part)).collect();
        let Learner { method, history, .. } = candidate.learner;
        if !method.is_serial() {
            prepared = prepared.into_iter().map(|one| self.with_one_row_a_case(one)).collect::<Result<_>>()?;
        }
        if self.select == Selection::Stepwise {
            prepared = self.eliminate(&prepared)?;
        }
        let scaled: Vec<&Scaled> = prepared.iter().map(|one| &one.sides[0]).collect();
        let (data, training, held_out) = (self.data, &self.training, &self.held_out);
        let (predictor, settings) = if method.is_serial() {
            let (network, settings) = Lessons::new(data, training, &scaled, (method, history), self.seed).fit()?;
            (Predictor::Serial(network, history), Some(settings))
        } else {
            (candidate.learner.fit(&scaled, &training.outcomes, || self.inner_folds(), self.seed)?, None)
        };
        Ok(Fit {
            data,
            training,
            held_out,
            chosen: candidate.clone(),
            settings,
            asked: asked.parts.clone(),
            prepared,
            predictor,
        })
    }

    pub fn fit(&self, candidate: &Candidate) -> Result<Fit<'_>> {
        match candidate.learner.method {
            Method::Auto => self.fit_as(&self.choose(candidate)?.0, candidate),
            Method::DeepCt => self.composite(candidate),
            _ => self.fit_as(candidate, candidate),
        }
    }
}

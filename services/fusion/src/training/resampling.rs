//! Repeated cross-validation, permutation and subsampling. Folds run in parallel, and each has a seed of its own.

use std::sync::atomic::{AtomicUsize, Ordering};

use immunofuse_domain::analysis::{Design, Selection};
use immunofuse_domain::{Result, all_or_first_error, refuse};
use immunofuse_models::deep_ct::Role;
use immunofuse_stats::shuffled;
use rayon::prelude::*;

use super::dataset::Dataset;
use super::fold::Fold;
use super::patients::Sample;

/// In all, over repeats, permutations and subsamples. The study of Vanguri 2022 takes 400.
const MAX_FOLDS: u64 = 100_000;

/// What a job gave in each fold of one split.
pub struct Repeat<T> {
    pub fold_of: Vec<usize>,
    pub folds: Vec<T>,
}

impl<T> Repeat<T> {
    /// The folds' values for their held-out cases, in the order of the sample.
    pub fn merged<V: Clone>(&self, values: impl Fn(&T) -> &[Option<V>]) -> Vec<Option<V>> {
        let mut folds: Vec<_> = self.folds.iter().map(|fold| values(fold).iter()).collect();
        self.fold_of.iter().map(|&fold| folds.get_mut(fold)?.next()?.clone()).collect()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Protocol {
    pub select: Selection,
    /// 1 with Deep-CT, whose test set is the only fold.
    pub folds: usize,
    pub repeats: usize,
    pub permutations: usize,
    pub subsamples: usize,
    pub seed: u64,
}

/// In parallel, but for fine-tuning, where one fold takes gigabytes and uses every thread itself.
fn each<T: Send>(data: &Dataset, count: usize, run: impl Fn(usize) -> Result<T> + Sync + Send) -> Result<Vec<T>> {
    match data.slides.as_ref().is_some_and(|slides| slides.trainer.spill.is_some()) {
        true => (0..count).map(run).collect(),
        false => all_or_first_error((0..count).into_par_iter().map(run)),
    }
}

/// The same job, telling how many of its folds are done.
fn counted<T>(data: &Dataset, work: &'static str, folds: usize, job: &impl Job<T>) -> impl Job<T> {
    let (done, progress) = (AtomicUsize::new(0), data.progress);
    move |fold: &Fold| {
        job(fold).inspect(|_| progress(work, (done.fetch_add(1, Ordering::Relaxed) + 1) as f64 / folds as f64))
    }
}

impl Protocol {
    /// `checks` are the permutations and subsamples to run if the design does not say.
    pub fn new(design: &Design, checks: [u32; 2]) -> Result<Self> {
        let (select, seed) = (design.select.unwrap_or_default(), design.seed);
        if design.has_chest() {
            return Ok(Self { select, folds: 1, repeats: 1, permutations: 0, subsamples: 0, seed });
        }
        // A network in every fold is dear, and Yang 2021 and Johannet 2021 have five folds.
        let usual = match design.has_series() || design.has_he() {
            true => [5, if design.slides.fine_tune { 1 } else { 3 }, 0, 0],
            false => [10, 10, checks[0], checks[1]],
        };
        let given = [design.folds, design.repeats, design.permutations, design.subsamples];
        let [folds, repeats, permutations, subsamples] =
            std::array::from_fn(|place| u64::from(given[place].unwrap_or(usual[place])));
        if folds < 2 || repeats == 0 {
            refuse!("there must be at least 2 folds and 1 repeat");
        }
        if folds.saturating_mul(repeats + permutations).saturating_add(subsamples) > MAX_FOLDS {
            refuse!("the repeats, permutations and subsamples may come to at most {MAX_FOLDS} folds");
        }
        let [folds, repeats, permutations, subsamples] = [folds, repeats, permutations, subsamples].map(|n| n as usize);
        Ok(Self { select, folds, repeats, permutations, subsamples, seed })
    }

    /// Apart in the high bits, so that neighbouring seeds share no split.
    fn seed_of(&self, kind: u64, run: usize) -> u64 {
        self.seed ^ (run as u64 + 1) << 44 ^ kind << 62
    }

    /// Runs the first `used` of `folds` folds.
    fn split<T: Send>(
        &self,
        data: &Dataset,
        sample: &Sample,
        [used, folds]: [usize; 2],
        seed: u64,
        job: &impl Job<T>,
    ) -> Result<Repeat<T>> {
        let fold_of = match &data.deep_ct {
            Some(trained) => sample.cases.iter().map(|&case| usize::from(trained.roles[case] != Role::Test)).collect(),
            None => data.patients.folds(sample, folds, seed),
        };
        let run = |fold: usize| {
            job(&Fold::new(data, self.select, sample, |place| fold_of[place] == fold, seed ^ (fold as u64 + 1) << 24))
        };
        Ok(Repeat { folds: each(data, used, run)?, fold_of })
    }

    pub fn whole<'a>(&self, data: &'a Dataset, sample: &Sample) -> Fold<'a> {
        Fold::new(data, self.select, sample, |_| false, self.seed)
    }

    pub fn cross_validate<T: Send>(
        &self,
        data: &Dataset,
        sample: &Sample,
        job: &impl Job<T>,
    ) -> Result<Vec<Repeat<T>>> {
        let patients = data.patients.count(sample);
        if self.folds > patients {
            refuse!("there cannot be more folds than patients, of whom there are {patients}");
        }
        let job = &counted(data, "the cross-validation", self.folds * self.repeats, job);
        let repeat = |run: usize| self.split(data, sample, [self.folds; 2], self.seed_of(0, run), job);
        each(data, self.repeats, repeat)
    }

    /// Cross-validates with the outcomes shuffled, and hands each result to `judge` with the sample that it was of.
    pub fn permute<T: Send, U: Send>(
        &self,
        data: &Dataset,
        job: &impl Job<T>,
        judge: impl Fn(&Sample, Repeat<T>) -> U + Sync,
    ) -> Result<Vec<U>> {
        let job = &counted(data, "the permutations", self.folds * self.permutations, job);
        let Sample { cases, outcomes } = data.patients.sample();
        let run = |run: usize| {
            let sample =
                Sample { cases: cases.clone(), outcomes: outcomes.pick(&shuffled(cases.len(), self.seed_of(1, run))) };
            Ok(judge(&sample, self.split(data, &sample, [self.folds; 2], self.seed_of(2, run), job)?))
        };
        each(data, self.permutations, run)
    }

    /// Likewise, holding out a random tenth.
    pub fn subsample<T: Send, U: Send>(
        &self,
        data: &Dataset,
        job: &impl Job<T>,
        judge: impl Fn(&Sample, Repeat<T>) -> U + Sync,
    ) -> Result<Vec<U>> {
        let (sample, job) = (data.patients.sample(), &counted(data, "the subsamples", self.subsamples, job));
        let run = |run: usize| Ok(judge(sample, self.split(data, sample, [1, 10], self.seed_of(3, run), job)?));
        each(data, self.subsamples, run)
    }
}

pub trait Job<T>: Fn(&Fold) -> Result<T> + Sync {}

impl<T, F: Fn(&Fold) -> Result<T> + Sync> Job<T> for F {}

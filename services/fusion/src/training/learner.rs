//! A method with its settings, and how each is fitted.

use immunofuse_domain::analysis::{Design, Method, Penalty, Selection};
use immunofuse_domain::{Outcome, Result, refuse};
use immunofuse_models::dyam::Dyam;
use immunofuse_models::mil::Mil;
use immunofuse_stats::regression::{self, Linear, Regression, elastic_net, tuned_strength};
use immunofuse_stats::trees::{self, Forest, boosted_cox};
use immunofuse_stats::{Matrix, Outcomes};

use super::chests::Chests;
use crate::predictor::{Predictor, bags, gate};
use crate::scaling::{Scaled, joined};
use crate::serial::History;
use crate::slides::Trainer;

/// The logistic regressions of Vanguri 2022, with scikit-learn's C of 0.1.
pub const PAPERS_STRENGTH: f64 = 10.0;
const MAX_TREES: u32 = 5_000;
const MAX_TRIALS: u32 = 200;
const MAX_HORIZON_DAYS: u16 = 3_650;
/// Newton's method takes the cube of this.
const MAX_UNPENALISED: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Learner {
    pub method: Method,
    pub penalty: Penalty,
    /// `None` is chosen by an inner cross-validation.
    strength: Option<f64>,
    trees: Option<usize>,
    leaf_size: Option<usize>,
    pub history: History,
}

impl std::fmt::Display for Learner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let method = self.method;
        match self.history {
            History::PlainMean => formatter.write_str("plain mean of the visits"),
            History::FirstVisit => formatter.write_str("first visit only"),
            History::Baseline => formatter.write_str("baseline visit only"),
            History::Weighed if self.penalty == Self::usual(method).penalty => write!(formatter, "{method}"),
            History::Weighed => write!(formatter, "{method} ({})", self.penalty),
        }
    }
}

fn check_series(design: &Design) -> Result<()> {
    if !design.has_series() && (design.horizon.is_some() || design.trials.is_some()) {
        refuse!("only simta, recurrent and a --series take a horizon or trials");
    }
    if design.horizon.is_some_and(|days| !(1..=MAX_HORIZON_DAYS).contains(&days)) {
        refuse!("the horizon is from 1 to {MAX_HORIZON_DAYS} days, such as 30, 60 or 90");
    }
    if design.trials.is_some_and(|trials| !(1..=MAX_TRIALS).contains(&trials)) {
        refuse!("there may be 1 to {MAX_TRIALS} trials");
    }
    if design.has_series() && design.outcome.is_some_and(|outcome| outcome.is_timed()) {
        refuse!(
            "a series learns from response or disease-control; for survival curves beside that, train with --curves"
        );
    }
    if design.has_series() && design.select == Some(Selection::Stepwise) {
        refuse!("stepwise selection cannot be used with a series");
    }
    Ok(())
}

fn check_slides(design: &Design) -> Result<()> {
    let outcome = design.outcome();
    if design.has_he() && outcome.is_timed() {
        refuse!(
            "H&E tiles learn from response or disease-control; for survival curves beside that, train with --curves"
        );
    }
    if design.without_stable && (outcome != Outcome::Response || design.has_series()) {
        refuse!("stable disease can be left out only for the outcome response, and not with a series");
    }
    Trainer::check(&design.slides)
}

impl Learner {
    pub fn usual(method: Method) -> Self {
        let (penalty, strength) = match method {
            Method::Logistic | Method::LogisticAverage => (Penalty::ElasticNet, Some(PAPERS_STRENGTH)),
            // Johannet 2021 has no penalty, which a rare regimen would leave without an answer in some fold.
            Method::Tiles => (Penalty::Ridge, Some(1.0)),
            _ => (Penalty::None, None),
        };
        Self { method, penalty, strength, trees: None, leaf_size: None, history: History::Weighed }
    }

    /// SimTA's network on less than a whole series.
    pub fn comparator(history: History) -> Self {
        Self { history, ..Self::usual(Method::Simta) }
    }

    /// For where a Cox model must fit whatever the columns: a ridge that barely moves any but a rare flag.
    pub fn steady_cox() -> Self {
        Self { penalty: Penalty::Ridge, strength: Some(2.0), ..Self::usual(Method::Cox) }
    }

    /// Refuses a setting that would be ignored.
    pub fn new(design: &Design) -> Result<Self> {
        check_series(design)?;
        check_slides(design)?;
        Chests::check(design)?;
        let outcome = design.outcome();
        let method = design.method.unwrap_or(if outcome.is_timed() { Method::Cox } else { Method::Dyam });
        let has_trees = matches!(method, Method::SurvivalForest | Method::BoostedCox);
        match (method, has_trees || matches!(method, Method::Cox | Method::DeepCt), outcome.is_timed()) {
            (Method::Auto, ..) | (_, true, true) | (_, false, false) => {}
            (_, true, _) => refuse!("{method} predicts pfs or os; for {outcome} use dyam, logistic or auto"),
            _ => refuse!("{method} predicts a response; for {outcome} use cox, survival-forest, boosted-cox or auto"),
        }
        let is_linear = matches!(method, Method::Logistic | Method::LogisticAverage | Method::Tiles | Method::Cox);
        let penalty = design.penalty.unwrap_or(Self::usual(method).penalty);
        if !is_linear && (design.penalty.is_some() || design.strength.is_some()) {
            refuse!("only logistic, logistic-average, tiles and cox take a penalty");
        }
        if design.strength.is_some_and(|strength| penalty == Penalty::None || !(1e-6..=1e6).contains(&strength)) {
            refuse!("strength is from 0.000001 to 1000000, and needs a penalty");
        }
        if !has_trees && design.trees.or(design.leaf_size).is_some() {
            refuse!("only survival-forest and boosted-cox have trees");
        }
        if design.trees.is_some_and(|trees| !(1..=MAX_TREES).contains(&trees)) || design.leaf_size == Some(0) {
            refuse!("there may be 1 to {MAX_TREES} trees, with at least 1 patient in a leaf");
        }
        let [trees, leaf_size] = [design.trees, design.leaf_size].map(|count| count.map(|count| count as usize));
        let usual = Self::usual(method);
        Ok(Self { penalty, strength: design.strength.or(usual.strength), trees, leaf_size, ..usual })
    }

    /// What `auto` chooses among, the simplest first. For survival they are those of Saad 2023, and a ridge.
    pub fn choices(outcomes: &Outcomes, has_lesions: bool) -> Vec<Self> {
        let cox = |penalty| Self { penalty, ..Self::usual(Method::Cox) };
        let [forest, boosted] = [Method::SurvivalForest, Method::BoostedCox].map(Self::usual);
        let for_response = [Method::Logistic, Method::LogisticAverage, Method::Uniform, Method::Dyam].into_iter();
        match outcomes {
            Outcomes::Timed(_) => {
                vec![Self::steady_cox(), cox(Penalty::Lasso), cox(Penalty::ElasticNet), forest, boosted]
            }
            Outcomes::Binary(_) => for_response.chain(has_lesions.then_some(Method::Mil)).map(Self::usual).collect(),
        }
    }

    pub fn is_unpenalised(&self) -> bool {
        matches!(self.method, Method::Logistic | Method::Tiles | Method::Cox) && self.penalty == Penalty::None
    }

    pub(super) fn linear(
        &self,
        features: &Matrix,
        outcomes: &Outcomes,
        inner_folds: impl Fn() -> Vec<usize>,
    ) -> Result<Linear> {
        let (width, evidence) = (features.width(), outcomes.evidence());
        let lasso_share = match self.penalty {
            _ if evidence == 0 => return Ok(Linear::zero(width)),
            Penalty::None if width >= features.rows().min(MAX_UNPENALISED) => {
                refuse!(
                    "{width} features are too many to fit to {} patients with no penalty; choose a --penalty",
                    features.rows()
                )
            }
            Penalty::None => return Ok(Regression::fit(features, &*outcomes.likelihood()).linear),
            Penalty::Lasso => 1.0,
            Penalty::ElasticNet => 0.5,
            Penalty::Ridge => 0.0,
        };
        let strength = self.strength.unwrap_or_else(|| tuned_strength(features, outcomes, lasso_share, &inner_folds()));
        Ok(elastic_net(features, &*outcomes.balanced_likelihood(), regression::Penalty { strength, lasso_share }))
    }

    /// Not for `auto` or a serial method. With no features, or nothing to learn from, every score is 0.
    pub fn fit(
        &self,
        modalities: &[&Scaled],
        outcomes: &Outcomes,
        inner_folds: impl Fn() -> Vec<usize>,
        seed: u64,
    ) -> Result<Predictor> {
        let events = outcomes.events();
        let (cases, width) = (events.len(), modalities.iter().map(|modality| modality.per_case().width()).sum());
        let features = || joined(modalities, cases);
        let settings = |trees: usize, leaf_size: usize| trees::Settings {
            trees: self.trees.unwrap_or(trees),
            leaf_size: self.leaf_size.unwrap_or(leaf_size),
        };
        Ok(match (self.method, outcomes) {
            _ if width == 0 || outcomes.evidence() == 0 => Predictor::Linear(Linear::zero(width)),
            (Method::Dyam | Method::Uniform, _) => {
                let inputs: Vec<_> = modalities.iter().map(|modality| modality.input()).collect();
                Predictor::Dyam(Dyam::fit(&inputs, gate(self.method), &events, seed)?)
            }
            (Method::LogisticAverage, _) => {
                let fit = |Scaled { instances, .. }: &&Scaled| {
                    self.linear(&instances.values, &outcomes.pick(&instances.owners()), Vec::new)
                };
                Predictor::Average(modalities.iter().map(fit).collect::<Result<_>>()?)
            }
            (Method::Mil, _) => Predictor::Mil(Mil::fit(width, bags(modalities, cases), &events, seed)?),
            (Method::SurvivalForest, Outcomes::Timed(followed)) => {
                // Deep-CT's leaves of 15 would never split a small cohort.
                Predictor::Forest(Forest::fit(&features(), followed, settings(200, (cases / 40).clamp(3, 15)), seed))
            }
            (Method::BoostedCox, Outcomes::Timed(followed)) => {
                Predictor::Boosted(boosted_cox(&features(), followed, settings(100, 1)))
            }
            _ => Predictor::Linear(self.linear(&features(), outcomes, inner_folds)?),
        })
    }
}

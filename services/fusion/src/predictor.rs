//! What each method leaves once it is fitted. Every score is a risk: higher is worse.

use immunofuse_domain::analysis::Method;
use immunofuse_models::dyam::{Dyam, Gate, Votes, weighted_mean};
use immunofuse_models::mil::{Bag, Mil};
use immunofuse_models::simta::Simta;
use immunofuse_stats::regression::Linear;
use immunofuse_stats::trees::{Forest, Trees};
use immunofuse_stats::{mean, sigmoid};

use crate::column::Source;
use crate::composite::Composite;
use crate::scaling::{Modality, Scaled, joined};
use crate::serial::{History, at_first_dose};

#[derive(Debug, Clone, PartialEq)]
pub enum Predictor {
    Dyam(Dyam),
    Linear(Linear),
    /// A logistic model for each modality.
    Average(Vec<Linear>),
    Mil(Mil),
    Serial(Simta, History),
    Forest(Forest),
    Boosted(Trees),
    Composite(Box<Composite>),
}

pub fn gate(method: Method) -> Gate {
    if method == Method::Dyam { Gate::Attention } else { Gate::Off }
}

pub fn score_meaning(method: Method) -> &'static str {
    match method {
        Method::Dyam | Method::Uniform => "DyAM risk from -1 to 1; higher is less likely to respond",
        Method::LogisticAverage => "mean logistic risk from -0.5 to 0.5; higher is less likely to respond",
        Method::Logistic | Method::Tiles | Method::Mil | Method::Simta | Method::Recurrent => {
            "log odds of no response, were the classes balanced"
        }
        Method::SurvivalForest => "log of the forest's mean cumulative hazard; higher is worse",
        Method::Cox | Method::BoostedCox | Method::DeepCt | Method::Auto => {
            "log hazard ratio, before calibration; higher is worse"
        }
    }
}

/// Each lesion's features beside its case's. A case with no lesion is a bag of one.
pub fn bags(modalities: &[&Scaled], cases: usize) -> Vec<Bag> {
    let bag = |case: usize| {
        let count = modalities.iter().map(|modality| modality.instances.spans[case].len()).fold(1, usize::max);
        let mut bag = Bag::new();
        for (instance, modality) in (0..count).flat_map(|instance| modalities.iter().map(move |one| (instance, one))) {
            let own = modality.instances.spans[case].clone().nth(instance).map(|row| (&modality.instances.values, row));
            let (values, row) = own.unwrap_or((modality.per_case(), case));
            bag.extend(values.columns().map(|column| column[row]));
        }
        bag
    };
    (0..cases).map(bag).collect()
}

/// Every lesion counts the same, whatever its site, and together they count as one modality.
fn average_votes(models: &[Linear], modalities: &[&Scaled], cases: usize) -> Vec<Votes> {
    let of_lesions = || modalities.iter().filter(|modality| modality.is_of_lesions);
    let lesions: Vec<usize> =
        (0..cases).map(|case| of_lesions().map(|one| one.instances.spans[case].len()).sum()).collect();
    let votes = |(model, modality): (&Linear, &&Scaled)| {
        let risks: Vec<f64> = model.predict(&modality.instances.values).into_iter().map(|x| sigmoid(x) - 0.5).collect();
        let vote = |(span, &lesions): (&std::ops::Range<usize>, &usize)| match &risks[span.clone()] {
            [] => (0.0, 0.0),
            own => (mean(own), if modality.is_of_lesions { own.len() as f64 / lesions as f64 } else { 1.0 }),
        };
        let (risks, weights) = modality.instances.spans.iter().zip(&lesions).map(vote).unzip();
        Votes { risks, weights }
    };
    models.iter().zip(modalities).map(votes).collect()
}

fn linear(numbers: &[f64]) -> Linear {
    Linear { intercept: numbers[0], coefficients: numbers[1..].to_vec() }
}

impl Predictor {
    /// For the methods whose score is a weighted mean of the modalities' risks.
    pub fn votes(&self, modalities: &[&Scaled], cases: usize) -> Option<Vec<Votes>> {
        match self {
            Self::Dyam(network) => Some(network.votes(&Vec::from_iter(modalities.iter().map(|one| one.input())))),
            Self::Average(models) => Some(average_votes(models, modalities, cases)),
            _ => None,
        }
    }

    /// As of the first dose.
    pub fn scores(&self, modalities: &[&Scaled], cases: usize) -> Vec<f64> {
        match self {
            Self::Dyam(_) | Self::Average(_) => {
                weighted_mean(&self.votes(modalities, cases).unwrap_or_default(), cases)
            }
            Self::Linear(model) => model.predict(&joined(modalities, cases)),
            Self::Mil(network) => network.logits(&bags(modalities, cases)),
            Self::Serial(network, history) => at_first_dose(network, &history.courses(modalities, cases)),
            Self::Forest(forest) => forest.log_risks(&joined(modalities, cases)),
            Self::Boosted(trees) => trees.predict(&joined(modalities, cases)),
            Self::Composite(composite) => composite.scores(modalities, cases),
        }
    }

    pub fn to_numbers(&self) -> Vec<f64> {
        let numbers = |model: &Linear| [&[model.intercept], &model.coefficients[..]].concat();
        match self {
            Self::Dyam(network) => network.parameters().to_vec(),
            Self::Linear(model) => numbers(model),
            Self::Average(models) => models.iter().flat_map(numbers).collect(),
            Self::Mil(network) => network.parameters().to_vec(),
            Self::Serial(network, _) => network.to_numbers(),
            Self::Forest(Forest { trees, .. }) | Self::Boosted(trees) => trees.to_numbers(),
            Self::Composite(composite) => composite.to_numbers(),
        }
    }

    /// `None` unless they fit these modalities.
    pub fn from_numbers(method: Method, modalities: &[Modality], numbers: Vec<f64>) -> Option<Self> {
        let sizes: &[usize] = &Vec::from_iter(modalities.iter().map(|modality| modality.outputs().len()));
        let (width, mut rest) = (sizes.iter().sum::<usize>(), &numbers[..]);
        match method {
            Method::Dyam | Method::Uniform => Dyam::new(sizes, gate(method), numbers).map(Self::Dyam),
            Method::DeepCt if modalities.len() > 1 => {
                Composite::from_numbers(modalities, &numbers).map(|composite| Self::Composite(composite.into()))
            }
            Method::Logistic | Method::Tiles | Method::Cox | Method::DeepCt => {
                (numbers.len() == width + 1).then(|| Self::Linear(linear(&numbers)))
            }
            Method::LogisticAverage => {
                let models: Option<_> = sizes.iter().map(|size| rest.split_off(..size + 1).map(linear)).collect();
                models.filter(|_| rest.is_empty()).map(Self::Average)
            }
            Method::Mil => Mil::new(width, numbers).map(Self::Mil),
            Method::Simta | Method::Recurrent => {
                let series = modalities.iter().filter(|modality| modality.source == Source::Visits);
                let (series, history) = (Vec::from_iter(series.map(|one| one.features.len())), History::Weighed);
                let network = Simta::from_numbers(
                    history.pooling(method),
                    &series,
                    width - series.iter().sum::<usize>(),
                    &numbers,
                );
                network.map(|network| Self::Serial(network, history))
            }
            Method::SurvivalForest => Trees::from_numbers(&numbers, width).map(|trees| Self::Forest(trees.into())),
            Method::BoostedCox => Trees::from_numbers(&numbers, width).map(Self::Boosted),
            Method::Auto => None,
        }
    }
}

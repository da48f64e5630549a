//! A model in use: how its cases' inputs differ from those it was trained on, and how its predictions came out.

use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Case, Observed, Prediction, RESEARCH_NOTICE, Reported, Result, Target};
use immunofuse_stats::{Estimate, Followed, Outcomes, mean, quartiles, standard_deviation};
use serde::Serialize;

use super::evaluation::log_risk;
use super::probabilities::{Calibration, Forecast};
use crate::Model;
use crate::column::{Reading, Source};
use crate::scaling::Feature;

/// With fewer, an input is not judged.
const MIN_TO_JUDGE: usize = 30;
/// In interquartile ranges of the training data: about a quarter of a normal variable's standard deviation. For a flag,
/// in shares of the cases.
const NOTABLE_SHIFT: f64 = 0.2;
const NOTABLE_FLAG_SHIFT: f64 = 0.1;
const NOTABLE_OUT_OF_RANGE: f64 = 0.1;
/// Of each outcome, or events. With fewer, a figure would be noise.
const MIN_TO_MEASURE: usize = 5;

#[derive(Serialize)]
pub struct InputDrift {
    pub input: String,
    /// Those that have it.
    pub cases: usize,
    pub median: Option<f64>,
    pub training_range: [f64; 2],
    pub share_out_of_range: Option<f64>,
    /// The mean less training's, on the model's own scale, in training's interquartile ranges.
    pub shift: Option<Estimate>,
    pub has_drifted: Option<bool>,
}

#[derive(Serialize)]
pub struct Performance {
    pub patients: usize,
    /// Those who had the response, or the event.
    pub events: usize,
    pub auc: Option<Estimate>,
    pub c_index: Option<Estimate>,
    pub calibration: Option<Calibration>,
    pub brier_score: Option<f64>,
}

#[derive(Serialize)]
pub struct Monitoring {
    pub model: String,
    pub model_version: String,
    pub outcome: String,
    pub cases: usize,
    pub inputs: Vec<InputDrift>,
    pub performance: Option<Performance>,
    pub notes: Vec<String>,
    pub notice: &'static str,
}

fn drift(feature: &Feature, source: Source, predictions: &[Prediction]) -> InputDrift {
    let Feature { column, min, max, mean: usual, spread, .. } = feature;
    let input = match (source, &column.reading) {
        (_, Reading::Level { .. }) => column.to_string(),
        (Source::Site(site), _) => format!("{}@{site}", column.name),
        _ => column.name.clone(),
    };
    let values = Vec::from_iter(predictions.iter().filter_map(|one| one.inputs.get(&input).copied()));
    let (count, is_flag) = (values.len() as f64, (*min, *max, *spread) == (0.0, 1.0, 1.0));
    // As the model reads them, so that one wild value cannot hide a shift by widening its interval.
    let scaled =
        Vec::from_iter(values.iter().map(|x| (column.reading.transform(x.clamp(*min, *max)) - usual) / spread));
    let shift = standard_deviation(&scaled).map(|deviation| Estimate::wald(mean(&scaled), deviation.powi(2) / count));
    let beyond = values.iter().filter(|value| !(min..=max).contains(value)).count() as f64;
    let has_drifted = shift.filter(|_| values.len() >= MIN_TO_JUDGE).map(|shift| {
        shift.low.max(-shift.high) > if is_flag { NOTABLE_FLAG_SHIFT } else { NOTABLE_SHIFT }
            || Estimate::proportion(beyond, count).low > NOTABLE_OUT_OF_RANGE
    });
    InputDrift {
        input,
        cases: values.len(),
        median: (count > 0.0).then(|| quartiles(&values)[1]),
        training_range: [*min, *max],
        share_out_of_range: (count > 0.0).then(|| beyond / count),
        shift,
        has_drifted,
    }
}

fn performance(model: &Model, target: Target, cases: &[(Prediction, Reported)]) -> Result<Option<Performance>> {
    let (mut predictions, mut risks, mut failed, mut followed) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (prediction, reported) in cases {
        let is_formula = model.bundle().is_none();
        let risk =
            if is_formula { Some(model.as_risk(prediction.score)) } else { log_risk(prediction, target.outcome) };
        let Some(risk) = risk else { continue };
        let (case_id, patient_id, line) = Default::default();
        let member = Member { case_id, patient_id, line, case: Ok(Case::default()), recorded: reported.recorded()? };
        match target.observed(&member)? {
            Some(Observed::Benefit(had)) => failed.push(!had),
            Some(Observed::Timed { months, event }) => followed.push(Followed { time: months, event }),
            None => continue,
        }
        predictions.push(prediction);
        risks.push(risk);
    }
    let is_timed = target.outcome.is_timed();
    let outcomes = if is_timed { Outcomes::Timed(followed) } else { Outcomes::Binary(failed) };
    if outcomes.evidence() < MIN_TO_MEASURE {
        return Ok(None);
    }
    let ranking = outcomes.ranking(&risks).map(|ranking| ranking.estimate());
    let forecast = Forecast::of(predictions.iter().copied(), target.outcome, &outcomes);
    Ok(Some(Performance {
        patients: risks.len(),
        events: outcomes.events().into_iter().filter(|event| *event == is_timed).count(),
        auc: ranking.filter(|_| !is_timed),
        c_index: ranking.filter(|_| is_timed),
        calibration: forecast.as_ref().map(|forecast| forecast.calibration(&outcomes)),
        brier_score: forecast.and_then(|forecast| Some(forecast.decisions(&outcomes)?.brier_score)),
    }))
}

impl Monitoring {
    pub fn of(model: &Model, recent: &[Prediction], followed: &[(Prediction, Reported)]) -> Result<Self> {
        let mut inputs = Vec::new();
        for modality in model.modalities() {
            inputs.extend(modality.features.iter().map(|feature| drift(feature, modality.source, recent)));
        }
        let target = model.targets().first().copied().unwrap_or(Target::from(immunofuse_domain::Outcome::Response));
        let is_recordable = target.horizon_days.is_none();
        let performance = if is_recordable { performance(model, target, followed)? } else { None };
        let notes = [
            model
                .bundle()
                .is_none()
                .then(|| "a formula has no training data to compare with, and is judged on response".into()),
            (!is_recordable).then(|| "this model predicts assessments; test it with an evaluate job".into()),
            (is_recordable && performance.is_none())
                .then(|| format!("its performance needs {MIN_TO_MEASURE} cases of each outcome, or events")),
            performance.as_ref().map(|_| "cases that the model was trained on make it look better than it is".into()),
        ];
        Ok(Self {
            model: model.card.name.clone(),
            model_version: model.card.version.clone(),
            outcome: model.card.outcome.clone(),
            cases: recent.len(),
            inputs,
            performance,
            notes: notes.into_iter().flatten().collect(),
            notice: RESEARCH_NOTICE,
        })
    }
}

//! A model fitted on every patient, and calibrated on the held-out risks of a cross-validation.

use immunofuse_domain::analysis::{Breakdown, Design, Method, Purpose};
use immunofuse_domain::{FileKind, Outcome, Result, Service, Target, Validation, refuse};
use immunofuse_stats::{Estimate, Standard};
use serde::Serialize;

use super::cross_validation::CrossValidated;
use super::over_time::ON_TREATMENT;
use super::{Experiment, Report};
use crate::bundle::{Bundle, Head, Manifest, OnTreatment};
use crate::calibrator::{Calibrations, Combination};
use crate::model_files::FORMAT_VERSION;
use crate::predictor::Predictor;
use crate::slides::Imaging;
use crate::training::checkpoints::{LaterRisks, Occasion};
use crate::training::patients::MIN_EVIDENCE;
use crate::training::{Candidate, Fit, Fold, Learner, Risks, Scored, checks, modalities};

#[derive(Debug, Serialize)]
pub struct Coefficient {
    pub feature: String,
    /// The log odds of no benefit, or the log hazard ratio, per unit of the feature and before calibration.
    pub value: f64,
    /// Only without a penalty: the ratio with its interval, and Wald's test.
    pub ratio: Option<Estimate>,
    pub p: Option<f64>,
}

fn coefficients(fit: &Fit) -> Result<Vec<Coefficient>> {
    let Predictor::Linear(linear) = &fit.predictor else { return Ok(Vec::new()) };
    let regression = fit.chosen.learner.is_unpenalised().then(|| checks::unpenalised(fit)).transpose()?;
    let features =
        fit.modalities().flat_map(|modality| modality.outputs().iter().map(move |feature| (modality, feature)));
    let coefficients = features.enumerate().map(|(place, (modality, feature))| {
        let effect = regression.as_ref().and_then(|regression| regression.effect(place));
        let (ratio, p) = effect.map(|(log, p)| (log.map(|log| (log / feature.spread).exp()), p)).unzip();
        let name = format!("{}: {}", modality.name, feature.column);
        let ratio = ratio.filter(|ratio| ratio.high.is_finite());
        Coefficient { feature: name, value: linear.coefficients[place] / feature.spread, ratio, p }
    });
    Ok(coefficients.collect())
}

/// The final fit for one outcome, and the combinations of its modalities that enough patients have.
struct Final<'a> {
    fit: Fit<'a>,
    subsets: Vec<Vec<String>>,
}

impl<'a> Final<'a> {
    fn new(whole: &'a Fold, candidate: &Candidate) -> Result<Self> {
        let fit = whole.fit(candidate)?;
        let mut groups: Vec<String> = fit.modalities().map(|modality| modality.group.clone()).collect();
        groups.dedup();
        if groups.is_empty() {
            refuse!("selection kept no feature, so there is no model to save; --select none keeps them all");
        }
        let mut subsets = modalities::combinations(&groups);
        subsets.retain(|subset| {
            let has_all = fit.has_all(subset);
            whole.training.has_enough(|case| has_all(case, i32::MAX))
        });
        Ok(Self { subsets, fit })
    }

    /// A fold's risks from each subset.
    fn subset_risks(subsets: &[Vec<String>], fit: &Fit) -> Vec<Risks> {
        subsets.iter().map(|subset| fit.risks_from(subset).1).collect()
    }

    /// `scored` gives a subset's held-out risks, and how the final fit's are to be standardised to match them.
    fn calibrations(&self, scored: impl Fn(usize) -> Option<(Scored, Standard)>) -> Calibrations {
        let combination = |(place, subset): (usize, &Vec<String>)| {
            let (scored, standard) = scored(place).filter(|(scored, _)| scored.sample.has_enough(|_| true))?;
            let (patients, ranking) = (scored.sample.distinct(), scored.ranking()?.value);
            Some(Combination {
                modalities: subset.clone(),
                patients,
                ranking,
                standard,
                calibrator: scored.calibrator(),
                threshold: (self.fit.chosen.learner.method == Method::Tiles).then(|| scored.threshold()).flatten(),
            })
        };
        Calibrations {
            combinations: self.subsets.iter().enumerate().filter_map(combination).collect(),
            recalibration: None,
        }
    }

    /// `None` unless enough patients were followed. `later` gives a subset's held-out risks in each repeat.
    fn on_treatment(&self, report: &Report, later: impl Fn(usize) -> Vec<LaterRisks>) -> Option<OnTreatment> {
        let validation = report.over_time.iter().find(|it| it.outcome.ends_with(ON_TREATMENT))?.clone();
        let (checkpoints, as_it_is) = (&self.fit.data.checkpoints, Standard { mean: 0.0, sd: 1.0 });
        let calibrations =
            self.calibrations(|place| Some((checkpoints.scored(Occasion::Month, later(place))?, as_it_is)));
        Some(OnTreatment { last_day: checkpoints.last_day_known(), calibrations, validation })
    }

    /// `scored` gives a subset's held-out risks.
    fn head(self, target: Target, validation: Validation, scored: impl Fn(usize) -> Scored) -> (Head, Predictor) {
        let calibrations =
            self.calibrations(|place| Some((scored(place), self.fit.risks_from(&self.subsets[place]).0)));
        let (method, modalities) = (self.fit.chosen.learner.method, self.fit.modalities().cloned().collect());
        (Head { target, method, modalities, calibrations, validation, on_treatment: None }, self.fit.predictor)
    }

    /// Cross-validates what was fitted, for itself and for each subset.
    fn validated(self, Experiment { data, protocol, .. }: &Experiment, outcome: Outcome) -> Result<(Head, Predictor)> {
        let (sample, chosen, subsets) = (self.fit.training, &self.fit.chosen, &self.subsets);
        let repeats = protocol.cross_validate(data, sample, &|fold: &Fold| {
            fold.fit(chosen).map(|fit| [Self::subset_risks(subsets, &fit), vec![fit.risks()]].concat())
        })?;
        let scored = |place: usize| {
            Scored::new(sample, repeats.iter().map(|repeat| repeat.merged(|fold| &fold[place])).collect())
        };
        let validation = scored(subsets.len()).validation(outcome, Some(protocol))?;
        Ok(self.head(outcome.into(), validation, scored))
    }
}

pub fn train(cohort: &crate::Cohort, design: &Design, purpose: &Purpose) -> Result<(Report, Bundle)> {
    let experiment = Experiment::new(cohort, design, &Breakdown::default(), false)?;
    let Experiment { data, protocol, candidate } = &experiment;
    let (patients, whole) = (&data.patients, protocol.whole(data, data.patients.sample()));
    let last = Final::new(&whole, candidate)?;
    let (coefficients, chosen, subsets) = (coefficients(&last.fit)?, last.fit.chosen.learner, last.subsets.clone());

    // What `auto` chose is calibrated on its own folds, but the figure that is kept is the nested one, which pays for the choice.
    let is_chosen = chosen != candidate.learner;
    let mut validated = CrossValidated::run(&experiment, "train", |_, fit| {
        let subsets = if is_chosen { &[] } else { &subsets[..] };
        Ok((
            Final::subset_risks(subsets, fit),
            Vec::from_iter(subsets.iter().map(|subset| fit.later_risks(Some(subset)))),
        ))
    })?;
    // Nobody would train its networks again only for this.
    if data.deep_ct.is_some() {
        validated.assess(&experiment);
    }
    let (validation, settings) = (validated.report.validation.clone(), last.fit.settings);
    let on_treatment = last.on_treatment(&validated.report, |place| validated.gather_later(|(_, later)| &later[place]));
    let mut heads = vec![match is_chosen {
        true => last
            .validated(&experiment, patients.outcome)
            .map(|(head, predictor)| (Head { validation, ..head }, predictor))?,
        false => {
            last.head(patients.target(), validation, |place| validated.gather(&experiment, |(risks, _)| &risks[place]))
        }
    }];
    heads[0].0.on_treatment = on_treatment;
    for outcome in
        Outcome::TIMED.into_iter().filter(|outcome| purpose.curves.contains(outcome) && *outcome != patients.outcome)
    {
        let Some(sample) = patients.samples.get(&outcome) else {
            refuse!("a curve for {outcome} needs {}, without a bad cell", outcome.columns());
        };
        sample.require(patients, MIN_EVIDENCE, &format!("a curve for {outcome}"))?;
        let whole = protocol.whole(data, sample);
        heads.push(
            Final::new(&whole, &Candidate::new(data, Learner::steady_cox(), &data.groups()))?
                .validated(&experiment, outcome)?,
        );
    }

    let (heads, predictors): (Vec<Head>, Vec<Predictor>) = heads.into_iter().unzip();
    let curves = heads[1..].iter().map(|head| head.validation.clone()).collect();
    let mut report = Report { coefficients, curves, ..validated.finish(&experiment)? };
    let population = patients.population.clone().with(purpose)?;
    report.notes.extend(is_chosen.then(|| format!("on the whole cohort, auto chose {chosen}")));
    report.notes.extend(settings.map(|settings| format!("on the whole cohort, the network has {settings}")));
    if settings.is_some() && heads[0].on_treatment.is_none() {
        let remedy =
            "to follow treatment it needs assessments, with five patients of each outcome after the first month";
        report.notes.push(format!("the model predicts only up to the first dose; {remedy}"));
    }
    let reads_ct =
        data.needs.recipes.contains_key(&Service::Radiology) || data.needs.series.contains_key(&FileKind::Ct);
    if data.parts.iter().any(|part| part.is_radiomics) && !reads_ct {
        report.notes.push("the radiomics come from a table, so the model reads no CT; --ct-recipe would let it".into());
    }
    if population.cancer_types.is_empty() {
        report
            .notes
            .push("without a cancer_type column or --cancer-type, the model cannot refuse another cancer".into());
    }
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        population,
        needs: data.needs.clone(),
        imaging: Imaging {
            response: whole.slide_scores().map(|scores| scores.classifier.clone()),
            ..data.imaging.clone()
        },
        deep_ct: data.deep_ct.as_ref().map(|trained| trained.model.clone()),
        heads,
        recalibrated_from: None,
        data_sha256: data.digest(),
        outcomes_sha256: vec![patients.outcomes_sha256()],
        weights_sha256: String::new(),
    };
    Ok((report, Bundle::new(manifest, &predictors)?))
}

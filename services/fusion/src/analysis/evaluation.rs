//! A locked model on another cohort: its test there, and its recalibration for that site.

use immunofuse_domain::analysis::Breakdown;
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Block, Case, ErrorKind, Outcome, Prediction, Result, Target, refuse};
use immunofuse_stats::{Outcomes, antolini_c};

use super::assessment::Assessment;
use super::probabilities::Forecast;
use super::{ModelName, Report, over_time};
use crate::calibrator::MONTHS;
use crate::inputs::Inputs;
use crate::local::with_blocks;
use crate::messages::{all_good, anonymous, summarise};
use crate::plan::Plan;
use crate::predictor::Predictor;
use crate::timeline::Timeline;
use crate::training::checkpoints::{Checkpoints, LaterRisks, Occasion};
use crate::training::patients::{Patients, with_outcome};
use crate::training::{Risks, Scored};
use crate::{Bundle, Cohort, Model};

/// With fewer patients of each outcome, or events, a site's own calibration would be worse than none.
const MIN_TO_RECALIBRATE: usize = 20;
/// The warnings of a prediction that say a cohort is unlike the model's own.
const CAUTIONS: [&str; 5] = ["driver", "population", "assumed_cancer_type", "tmb_assay", "out_of_range"];

/// The calibrated log odds of no benefit, or log hazard ratio, from the model's head for an outcome.
pub(super) fn log_risk(prediction: &Prediction, head: Outcome) -> Option<f64> {
    match head.is_timed() {
        true => prediction.curve(head).map(|curve| curve.hazard_ratio.ln()),
        false => prediction.response_probability.map(|chance| ((1.0 - chance) / chance).ln().clamp(-700.0, 700.0)),
    }
}

/// A serial model's calibrated log odds of no benefit as of some days.
fn log_risks_on(days: &[i32], model: &Model, inputs: &Inputs) -> Result<Risks> {
    let first =
        model.bundle().filter(|_| !days.is_empty()).map(|bundle| (&bundle.manifest.heads[0], &bundle.predictors[0]));
    let Some((head, Predictor::Serial(network, _))) = first else { return Ok(Vec::new()) };
    let scaled = head.modalities.iter().map(|modality| Ok(modality.scale(modality.read(inputs, i32::MAX)?)));
    let scaled = scaled.collect::<Result<Vec<_>>>()?;
    let scaled = Vec::from_iter(&scaled);
    // As in cross-validation, an assessment counts only if a visit came before it.
    let is_seen = |day: i32| scaled.iter().any(|one| one.is_series && !one.instances.known_by(0, day).is_empty());
    let moments = Timeline::new(head, network, &scaled).at(days).into_iter();
    Ok(moments.map(|moment| Some(moment.filter(|it| is_seen(it.day))?.calibrated?.log_risk())).collect())
}

struct Predicted {
    patients: Patients,
    predictions: Vec<Prediction>,
    /// Each case's risk: by the head for the outcome, or else by the model's own, or else a formula's score.
    scored: Scored,
    checkpoints: Checkpoints,
    later: LaterRisks,
}

impl Predicted {
    /// A case that the model would refuse is left out and counted. A bad row or file refuses the cohort.
    fn new(cohort: &Cohort, model: &Model, outcome: Outcome, breakdown: &Breakdown) -> Result<Self> {
        let (mut notes, mut refusals) = (cohort.notes.clone(), Vec::new());
        let is_assessed = !outcome.is_timed() && cohort.members.iter().any(|member| member.recorded.has_assessments());
        let horizon_days = model.targets().first().and_then(|own| own.horizon_days).filter(|_| is_assessed);
        let without_stable = model.targets().first().is_some_and(|own| own.without_stable && own.outcome == outcome);
        let target = Target { outcome, horizon_days, without_stable };
        let mut members = with_outcome(cohort.members, target, &mut notes)?;
        let refusal = |member: &Member| model.admit(member.case.as_ref().ok()?).err();
        members.retain(|member| refusal(member).map(|error| refusals.push((member.line, error.message))).is_none());
        let score = |case, plan: &Plan, blocks: &[&Block]| {
            let inputs = Inputs::assemble(case, plan, blocks)?;
            match model.score(&inputs, plan, 0) {
                Err(error) if error.kind != ErrorKind::Invalid => Err(error),
                prediction => Ok((inputs, prediction)),
            }
        };
        let all_checkpoints = Checkpoints::of(&members, outcome, horizon_days, true)?;
        let plan = |place: usize, case: &Case| model.plan_until(case, all_checkpoints.last_day(place));
        let run_networks = |plan: &mut Plan| model.run_networks(plan, cohort.images);
        let results = with_blocks(&members, (cohort.extract, cohort.images.progress()), plan, run_networks, score);
        let results = all_good(members.iter().map(|member| member.line).zip(results))?;

        let heads = model.outcomes();
        let head = heads.iter().find(|head| **head == outcome).or(heads.first());
        let (mut kept, mut cases, mut predictions, mut risks) =
            (Vec::new(), Vec::new(), Vec::<Prediction>::new(), Vec::new());
        let (mut checkpoints, mut later) = (Checkpoints::default(), Vec::new());
        for (place, (member, (inputs, prediction))) in members.into_iter().zip(&results).enumerate() {
            let risk = |prediction: &Prediction| {
                head.map_or(Some(model.as_risk(prediction.score)), |&head| log_risk(prediction, head))
            };
            match prediction.as_ref().map(|prediction| (prediction, risk(prediction))) {
                Ok((prediction, risk @ Some(_))) => {
                    kept.push(member);
                    cases.push(inputs);
                    predictions.push(prediction.clone());
                    risks.push(risk);
                    checkpoints.0.push(all_checkpoints.0[place].clone());
                    later.push(Some(log_risks_on(&all_checkpoints.days(place), model, inputs)?));
                }
                Ok(_) => refusals.push((member.line, "its combination of modalities has no calibration".to_owned())),
                Err(error) => refusals.push((member.line, anonymous(&error.message, member))),
            }
        }
        if let Some((line, cause)) = refusals.iter().min() {
            if kept.is_empty() {
                refuse!("the model scores none of the patients; line {line}: {cause}");
            }
            notes.push(format!(
                "{} patient(s) left out, whom the model does not score; the first is line {line}: {cause}",
                refusals.len()
            ));
        }
        let warnings = kept
            .iter()
            .zip(&predictions)
            .flat_map(|(member, scored)| scored.warnings.iter().map(move |one| (*member, one)));
        notes.extend(summarise(warnings.filter(|(_, warning)| CAUTIONS.contains(&warning.code.as_str()))));
        let mut patients = Patients::new(&kept, &cases, target, breakdown, notes)?;
        patients.population.synthetic |= model.card.synthetic;
        Ok(Self { scored: Scored::new(patients.sample(), vec![risks]), patients, predictions, checkpoints, later })
    }

    /// By the predicted curves, at the times that every patient's has.
    fn antolini_c(&self) -> Option<f64> {
        let Outcomes::Timed(followed) = &self.scored.sample.outcomes else { return None };
        let at = |months: f64| {
            self.predictions.iter().map(|one| Some(-one.curve(self.patients.outcome)?.at(months)?)).collect()
        };
        let (times, risks): (Vec<f64>, Vec<Vec<f64>>) =
            MONTHS.into_iter().filter_map(|months| Some(months).zip(at(months))).unzip();
        antolini_c(&times, |place| risks[place].clone(), followed)
    }

    fn report(&self, task: &'static str, model: &Model) -> Result<Report> {
        let Self { patients, scored, .. } = self;
        let mut report =
            Report::new(task, model.card.method.clone(), patients, scored.validation(patients.outcome, None)?);
        // A probability of one outcome says nothing of how often another happens.
        let forecast = Forecast::of(self.predictions.iter(), patients.outcome, &scored.sample.outcomes)
            .filter(|_| model.targets().contains(&patients.target()));
        report.over_time = over_time::of(&self.checkpoints, std::slice::from_ref(&self.later), patients.outcome, None);
        report.is_serial = model.has_timeline();
        report.model = Some(ModelName { name: model.card.name.clone(), version: model.card.version.clone() });
        report.antolini_c = self.antolini_c().or(report.validation.c_index);
        report.assessment = Some(Assessment::of(patients, scored, 0, forecast));
        if model.bundle().is_some_and(|bundle| bundle.manifest.outcomes_sha256.contains(&patients.outcomes_sha256())) {
            report.notes.push("the model was fitted to these very patients, so this is not an external test".into());
        }
        Ok(report)
    }
}

pub fn evaluate(cohort: &Cohort, model: &Model, outcome: Option<Outcome>, breakdown: &Breakdown) -> Result<Report> {
    let outcome = outcome.or(model.outcomes().first().copied()).unwrap_or_default();
    let predicted = Predicted::new(cohort, model, outcome, breakdown)?;
    predicted.scored.sample.require(&predicted.patients, 2, "a test")?;
    predicted.report("evaluate", model)
}

/// Fits an intercept and a slope over the model's own calibration, in place of any earlier site's. The weights, and so
/// the order of patients, stay as they were.
pub fn recalibrate(cohort: &Cohort, model: &Model) -> Result<(Report, Bundle)> {
    let Some(parent) = model.bundle() else {
        refuse!(
            "{} is a published formula, with no probability to recalibrate; train a model on its inputs",
            model.card.name
        );
    };
    let mut manifest = parent.manifest.clone();
    for head in &mut manifest.heads {
        head.calibrations.recalibration = None;
        head.on_treatment.iter_mut().for_each(|later| later.calibrations.recalibration = None);
    }
    let original = Model::trained(&model.card.name, Bundle::new(manifest.clone(), &parent.predictors)?);
    let target = manifest.heads[0].target;
    let predicted = Predicted::new(cohort, &original, target.outcome, &Breakdown::default())?;
    let patients = &predicted.patients;
    if patients.target() != target {
        refuse!("the model predicts assessments, so its recalibration needs {}", target.columns());
    }
    patients.sample().require(patients, MIN_TO_RECALIBRATE, "recalibration")?;
    let mut report = predicted.report("recalibrate", &original)?;
    report.notes.push(format!("the figures are those of {} on this cohort before recalibration", model.card.name));

    for head in &mut manifest.heads {
        let (outcome, predictions) = (head.target.outcome, &predicted.predictions);
        let scored = patients.samples.get(&outcome).map(|sample| {
            Scored::new(sample, vec![sample.cases.iter().map(|&case| log_risk(&predictions[case], outcome)).collect()])
        });
        head.calibrations.recalibration =
            scored.filter(|one| one.sample.outcomes.evidence() >= MIN_TO_RECALIBRATE).map(|one| one.calibrator());
        report.notes.extend(match &head.calibrations.recalibration {
            None => Some(format!("the {outcome} curve is not recalibrated: that needs {MIN_TO_RECALIBRATE} events")),
            Some(site) if !site.slope().is_informative() => {
                Some(format!("the model did not reliably predict {outcome} here"))
            }
            Some(_) => None,
        });
    }
    if let Some(mut later) = manifest.heads[0].on_treatment.take() {
        let is_enough = |scored: &Scored| scored.sample.require(patients, MIN_TO_RECALIBRATE, "").is_ok();
        let scored = predicted.checkpoints.scored(Occasion::Month, vec![predicted.later.clone()]).filter(is_enough);
        report.notes.extend(scored.is_none().then(|| {
            format!("the new version predicts only up to the first dose: on treatment it needs {MIN_TO_RECALIBRATE} patients of each outcome")
        }));
        later.calibrations.recalibration = scored.as_ref().map(Scored::calibrator);
        manifest.heads[0].on_treatment = scored.and(Some(later));
    }
    manifest.recalibrated_from = Some(model.card.version.clone());
    manifest.population.synthetic |= patients.population.synthetic;
    manifest.outcomes_sha256.push(patients.outcomes_sha256());
    Ok((report, Bundle::new(manifest, &parent.predictors)?))
}

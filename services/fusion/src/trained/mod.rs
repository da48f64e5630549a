//! Scoring one case with a trained bundle.

mod series;

use immunofuse_domain::analysis::Method;
use immunofuse_domain::{
    Error, ModalityReport, Outcome, Prediction, Result, SurvivalCurve, SurvivalPoint, VisitWeight, Warning, refuse,
};
use immunofuse_stats::{Estimate, mean};

use crate::bundle::{Bundle, Head};
use crate::calibrator::{Calibrated, Calibrator};
use crate::column::{Reading, Source};
use crate::inputs::Inputs;
use crate::messages::{listed, significant};
use crate::predictor::{Predictor, score_meaning};
use crate::scaling::{Feature, Modality, Scaled};
use crate::serial::History;

/// As a day: that of the case's last visit.
pub const LATEST: i32 = i32::MAX;
/// A result that is carried forward for longer than this is pointed out.
const CARRIED_DAYS: i32 = 90;

fn out_of_range(feature: &Feature, values: &[f64]) -> Option<String> {
    let short = |number: f64| significant(number, 4);
    let value = values.iter().find(|value| **value < feature.min || **value > feature.max)?;
    Some(format!("{} {} ({} to {})", feature.column.name, short(*value), short(feature.min), short(feature.max)))
}

/// One head at work on one case.
struct Scoring<'a> {
    head: &'a Head,
    inputs: &'a Inputs<'a>,
    /// From the first dose.
    day: i32,
    prediction: &'a mut Prediction,
    beyond_range: Vec<String>,
    reports: Vec<ModalityReport>,
    visits: Vec<VisitWeight>,
}

/// What one head made of a case.
type Scored = (f64, Vec<ModalityReport>, Vec<VisitWeight>);

impl Scoring<'_> {
    /// Heads that share their inputs would otherwise repeat each other.
    fn warn(&mut self, code: &str, message: String) {
        let warning = Warning::new(code, message);
        if !self.prediction.warnings.contains(&warning) {
            self.prediction.warnings.push(warning);
        }
    }

    fn read(&mut self, modality: &Modality) -> Result<Scaled> {
        let (raw, mut missing, mut old) = (modality.read(self.inputs, self.day)?, Vec::new(), Vec::new());
        for (feature, values) in modality.features.iter().zip(raw.values.columns()) {
            let (column, mut known) = (&feature.column, Vec::from_iter(values.iter().copied().filter(|x| !x.is_nan())));
            if let Some((latest, last)) = values.iter().rposition(|x| !x.is_nan()).zip(raw.days.last()) {
                known = vec![values[latest]];
                old.extend((last - raw.days[latest] > CARRIED_DAYS).then_some(&column.name));
            }
            self.beyond_range.extend(out_of_range(feature, &known));
            match (modality.source, &column.reading) {
                _ if known.is_empty() => missing.push(column.name.clone()),
                (_, Reading::Level { .. }) => self.prediction.inputs.extend([(column.to_string(), known[0])]),
                (Source::Visits, _) => self.prediction.inputs.extend([(column.name.clone(), known[0])]),
                (Source::Site(site), _) => {
                    self.prediction.inputs.extend([(format!("{}@{site}", column.name), mean(&known))])
                }
                _ => drop(self.inputs.read_into(&column.name, self.prediction)?),
            }
        }
        missing.dedup();
        let (present, lesions) = (raw.values.rows() > 0, &self.inputs.lesions);
        if present && !missing.is_empty() {
            self.warn("imputed", format!("missing, and taken as the training average: {}", listed(&missing)));
        }
        if !old.is_empty() {
            self.warn(
                "carried_forward",
                format!("last measured over {CARRIED_DAYS} days before the latest visit: {}", listed(old)),
            );
        }
        let is_of_lesions = |feature: &Feature| lesions.place(&feature.column.name).is_some();
        if modality.source == Source::Case && lesions.each.len() > 1 && modality.features.iter().any(is_of_lesions) {
            self.warn("lesions_averaged", format!("the features of {} lesions were averaged", lesions.each.len()));
        }
        self.reports.push(ModalityReport {
            name: modality.name.clone(),
            present,
            risk: None,
            attention: None,
            missing,
        });
        Ok(modality.scale(raw))
    }

    /// The modalities that the case has, by the names that they are calibrated under. It warns of the rest.
    fn present_groups(&mut self) -> Vec<String> {
        let (modalities, present) =
            (&self.head.modalities, self.head.groups(self.reports.iter().map(|report| report.present)));
        let has = |source: Source| modalities.iter().any(|modality| modality.source == source);
        let is_by_site = modalities.iter().any(|modality| matches!(modality.source, Source::Site(_)));
        for site in self.inputs.lesions.each.iter().filter_map(|lesion| lesion.site) {
            if is_by_site && !has(Source::Site(site)) {
                self.warn(
                    "site_not_modelled",
                    format!("the model learnt nothing from {site} lesions, and left them out"),
                );
            }
        }
        for modality in modalities.iter().filter(|modality| !present.contains(&modality.group)) {
            self.warn("masked", format!("scored without {}, which the case lacks", modality.group));
        }
        present
    }

    fn explain(&mut self, predictor: &Predictor, scaled: &[&Scaled]) {
        let votes = predictor.votes(scaled, 1).unwrap_or_default();
        let total: f64 = votes.iter().map(|votes| votes.weights[0]).sum();
        for (report, votes) in self.reports.iter_mut().zip(votes).filter(|(report, _)| report.present) {
            (report.risk, report.attention) = (Some(votes.risks[0]), Some(votes.weights[0] / total));
        }
        let Predictor::Linear(model) = predictor else { return };
        let mut coefficients = model.coefficients.iter();
        for ((report, modality), scaled) in self.reports.iter_mut().zip(&self.head.modalities).zip(scaled) {
            let offsets =
                modality.outputs().iter().zip(scaled.per_case().columns()).map(|(one, x)| x[0] - one.filler());
            let added = offsets.zip(&mut coefficients).map(|(offset, coefficient)| offset * coefficient).sum();
            report.risk = report.present.then_some(added);
        }
    }

    fn calibrate(&mut self, score: f64) {
        let (head, present) = (self.head, self.present_groups());
        if self.inputs.has_progressed_by(self.day) {
            return self
                .warn("progressed", "an assessment already shows progression, so there is no probability".into());
        }
        let (outcome, named) = (head.target.outcome, present.join(" and "));
        let Some(calibrated @ Calibrated { calibrator, risk, .. }) = head.calibrated(self.day, &present, score) else {
            let lacking = match head.on_treatment.as_ref().filter(|later| self.day > later.last_day) {
                Some(later) => format!("were followed beyond day {}", later.last_day),
                None => format!("had {named}"),
            };
            return self.warn("not_calibrated", format!("too few training patients {lacking} to calibrate {outcome}"));
        };
        if !calibrated.is_informative {
            self.warn(
                "weak_evidence",
                format!("{named} alone did not reliably predict {outcome} in held-out patients"),
            );
        }
        match calibrator {
            Calibrator::Response(calibration) => {
                (self.prediction.response_probability, self.prediction.probability_interval) =
                    calibrated.response().unzip();
                self.prediction.base_rate = Some(calibration.base_rate);
                self.prediction.group = calibrated.group.map(str::to_owned);
            }
            Calibrator::Survival(calibration) => {
                let (ratio, mut at_risk) =
                    (calibration.log_hazard_ratio(risk).exp(), calibration.at_risk.iter().copied());
                let point = |((months, Estimate { value, low, high }), at_risk)| SurvivalPoint {
                    months,
                    probability: value,
                    low,
                    high,
                    at_risk,
                };
                let (patients, points) =
                    (at_risk.next().unwrap_or_default(), calibration.curve(risk).zip(at_risk).map(point));
                if head.method == Method::DeepCt && calibrated.is_informative {
                    self.prediction.group = self.prediction.chest.as_ref().map(|chest| chest.group.clone());
                }
                self.prediction.survival.push(SurvivalCurve::new(
                    outcome.to_string(),
                    ratio,
                    patients,
                    points.collect(),
                ));
            }
        }
    }

    /// `None` if the case has none of the modalities.
    fn run(mut self, predictor: &Predictor) -> Result<Option<Scored>> {
        let mut scaled = Vec::new();
        for (place, modality) in self.head.modalities.iter().enumerate() {
            let own = self.read(modality)?;
            if let Some(network) = &modality.summariser {
                self.weigh_visits(network, &History::Weighed.courses(&[&own], 1)[0], [place].into_iter());
            }
            scaled.push(modality.output(own));
        }
        let scaled = Vec::from_iter(&scaled);
        let score = match predictor {
            Predictor::Serial(network, _) => self.follow(network, &scaled),
            other => other.scores(&scaled, 1).pop(),
        };
        if self.reports.iter().all(|report| !report.present) {
            return Ok(None);
        }
        let score =
            score.filter(|score| score.is_finite()).ok_or_else(|| Error::internal("the model gave no finite score"))?;
        if !self.beyond_range.is_empty() {
            let beyond = listed(&self.beyond_range);
            self.warn("out_of_range", format!("outside the training range, and scored as its nearest end: {beyond}"));
        }
        self.explain(predictor, &scaled);
        self.calibrate(score);
        Ok(Some((score, self.reports, self.visits)))
    }
}

/// The two are fitted apart, but nobody is free of progression and death who is not alive.
fn keep_pfs_within_os(curves: &mut [SurvivalCurve]) {
    let [first, second] = curves else { return };
    let (pfs, os) = if first.outcome == Outcome::Pfs.to_string() { (first, second) } else { (second, first) };
    let capped = |point: &SurvivalPoint| match os.points.iter().rfind(|alive| alive.months <= point.months) {
        Some(alive) => SurvivalPoint {
            probability: point.probability.min(alive.probability),
            low: point.low.min(alive.low),
            high: point.high.min(alive.high),
            ..*point
        },
        None => *point,
    };
    *pfs = SurvivalCurve::new(
        pfs.outcome.clone(),
        pfs.hazard_ratio,
        pfs.patients,
        pfs.points.iter().map(capped).collect(),
    );
}

/// As of `day` days after the first dose.
pub fn score(bundle: &Bundle, inputs: &Inputs, day: i32, prediction: &mut Prediction) -> Result<()> {
    let heads = &bundle.manifest.heads;
    let features =
        || heads[0].modalities.iter().filter(|one| one.source == Source::Visits).flat_map(|one| &one.features);
    let latest = || {
        features()
            .filter_map(|feature| inputs.visits.results(&feature.column.name).last())
            .fold(0, |last, one| one.0.max(last))
    };
    let day = if day == LATEST { latest() } else { day };
    // Survival curves count from the first dose, and say nothing later.
    let wanted = if day > 0 { 1 } else { heads.len() };
    for (place, (head, predictor)) in heads.iter().zip(&bundle.predictors).enumerate().take(wanted) {
        let (beyond_range, reports, visits) = Default::default();
        let scored = Scoring { head, inputs, day, prediction, beyond_range, reports, visits }.run(predictor)?;
        if place == 0 {
            let Some(scored) = scored else {
                let features = head.modalities.iter().flat_map(|modality| &modality.features);
                let reads = listed(features.map(|feature| &feature.column.name));
                let stale = prediction.warnings.iter().filter(|warning| warning.code == "stale_series");
                let stale: String = stale.map(|warning| format!("; {}", warning.message)).collect();
                refuse!("the case has no input that this model can use{stale}; it reads {reads}");
            };
            (prediction.score, prediction.modalities, prediction.visits) = scored;
            prediction.score_meaning = score_meaning(head.method).into();
            prediction.risk = prediction.survival.first().map(|curve| curve.hazard_ratio);
        }
    }
    keep_pfs_within_os(&mut prediction.survival);
    Ok(())
}

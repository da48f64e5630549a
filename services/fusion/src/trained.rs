//! Scoring one case with a trained bundle.

use immunofuse_domain::{
    Error, Interval, ModalityReport, Outcome, Prediction, Result, SurvivalCurve, SurvivalPoint, Warning, refuse,
};
use immunofuse_stats::{Estimate, mean};

use crate::bundle::{Bundle, Head};
use crate::calibrator::Calibrator;
use crate::column::{Reading, Source};
use crate::inputs::Inputs;
use crate::lesions::Contour;
use crate::messages::{listed, significant};
use crate::predictor::{Predictor, score_meaning};
use crate::scaling::{Feature, Instances, Modality, Scaled};

fn out_of_range(feature: &Feature, values: &[f64]) -> Option<String> {
    let short = |number: f64| significant(number, 4);
    let value = values.iter().find(|value| **value < feature.min || **value > feature.max)?;
    Some(format!("{} {} ({} to {})", feature.column.name, short(*value), short(feature.min), short(feature.max)))
}

/// One head at work on one case.
struct Scoring<'a> {
    head: &'a Head,
    inputs: &'a Inputs<'a>,
    prediction: &'a mut Prediction,
    beyond_range: Vec<String>,
    reports: Vec<ModalityReport>,
}

impl Scoring<'_> {
    /// Heads that share their inputs would otherwise repeat each other.
    fn warn(&mut self, code: &str, message: String) {
        let warning = Warning::new(code, message);
        if !self.prediction.warnings.contains(&warning) {
            self.prediction.warnings.push(warning);
        }
    }

    fn read(&mut self, modality: &Modality) -> Result<Scaled> {
        let columns = modality.features.iter().map(|feature| &feature.column);
        let rows = modality.source.rows(columns, self.inputs, Contour::Drawn)?;
        let (raw, mut missing) = (Instances::new(modality.features.len(), &[rows]), Vec::new());
        for (feature, values) in modality.features.iter().zip(raw.values.columns()) {
            let (column, known) = (&feature.column, Vec::from_iter(values.iter().copied().filter(|x| !x.is_nan())));
            self.beyond_range.extend(out_of_range(feature, &known));
            match (modality.source, &column.reading) {
                _ if known.is_empty() => missing.push(column.name.clone()),
                (_, Reading::Level { .. }) => self.prediction.inputs.extend([(column.to_string(), known[0])]),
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
        let (modalities, mut present) = (&self.head.modalities, Vec::new());
        present.extend(
            modalities.iter().zip(&self.reports).filter(|(_, seen)| seen.present).map(|(one, _)| one.group.clone()),
        );
        present.dedup();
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
            let offsets = modality.features.iter().zip(scaled.per_case().columns()).map(|(one, x)| x[0] - one.filler());
            let added = offsets.zip(&mut coefficients).map(|(offset, coefficient)| offset * coefficient).sum();
            report.risk = report.present.then_some(added);
        }
    }

    fn calibrate(&mut self, score: f64) {
        let (head, present) = (self.head, self.present_groups());
        let (outcome, named) = (head.outcome, present.join(" and "));
        let Some(combination) = head.combinations.iter().find(|combination| combination.modalities == present) else {
            return self
                .warn("not_calibrated", format!("too few training patients had {named} to calibrate {outcome}"));
        };
        let (mut calibrator, mut risk) = (&combination.calibrator, combination.standard.apply(score));
        if [calibrator].into_iter().chain(&head.recalibration).any(|stage| !stage.slope().is_informative()) {
            self.warn(
                "weak_evidence",
                format!("{named} alone did not reliably predict {outcome} in held-out patients"),
            );
        }
        if let Some(at_site) = &head.recalibration {
            (risk, calibrator) = (calibrator.log_risk(risk), at_site);
        }
        match calibrator {
            Calibrator::Response(calibration) => {
                let Estimate { value, low, high } = calibration.probability(-risk);
                self.prediction.response_probability = Some(value);
                self.prediction.probability_interval = Some(Interval { low, high });
                self.prediction.base_rate = Some(calibration.base_rate);
            }
            Calibrator::Survival(calibration) => {
                let point =
                    |(months, Estimate { value, low, high })| SurvivalPoint { months, probability: value, low, high };
                let (ratio, points) = (calibration.log_hazard_ratio(risk).exp(), calibration.curve(risk).map(point));
                self.prediction.survival.push(SurvivalCurve::new(outcome.to_string(), ratio, points.collect()));
            }
        }
    }

    /// The score and what each modality gave; `None` if the case has none of them.
    fn run(mut self, predictor: &Predictor) -> Result<Option<(f64, Vec<ModalityReport>)>> {
        let scaled = self.head.modalities.iter().map(|modality| self.read(modality)).collect::<Result<Vec<_>>>()?;
        if self.reports.iter().all(|report| !report.present) {
            return Ok(None);
        }
        let scaled = Vec::from_iter(&scaled);
        let score = predictor.scores(&scaled, 1).pop().filter(|score| score.is_finite());
        let score = score.ok_or_else(|| Error::internal("the model gave no finite score"))?;
        if !self.beyond_range.is_empty() {
            let beyond = listed(&self.beyond_range);
            self.warn("out_of_range", format!("outside the training range, and scored as its nearest end: {beyond}"));
        }
        self.explain(predictor, &scaled);
        self.calibrate(score);
        Ok(Some((score, self.reports)))
    }
}

/// The two are fitted apart, but nobody is free of progression and death who is not alive.
fn keep_pfs_within_os(curves: &mut [SurvivalCurve]) {
    let [first, second] = curves else { return };
    let (pfs, os) = if first.outcome == Outcome::Pfs.to_string() { (first, second) } else { (second, first) };
    let capped = |point: &SurvivalPoint| match os.points.iter().rfind(|alive| alive.months <= point.months) {
        Some(alive) => SurvivalPoint {
            months: point.months,
            probability: point.probability.min(alive.probability),
            low: point.low.min(alive.low),
            high: point.high.min(alive.high),
        },
        None => *point,
    };
    *pfs = SurvivalCurve::new(pfs.outcome.clone(), pfs.hazard_ratio, pfs.points.iter().map(capped).collect());
}

pub fn score(bundle: &Bundle, inputs: &Inputs, prediction: &mut Prediction) -> Result<()> {
    for (place, (head, predictor)) in bundle.manifest.heads.iter().zip(&bundle.predictors).enumerate() {
        let scored =
            Scoring { head, inputs, prediction, beyond_range: Vec::new(), reports: Vec::new() }.run(predictor)?;
        if place == 0 {
            let Some(scored) = scored else {
                let features = head.modalities.iter().flat_map(|modality| &modality.features);
                let reads = listed(features.map(|feature| &feature.column.name));
                refuse!("the case has no input that this model can use; it reads {reads}");
            };
            (prediction.score, prediction.modalities) = scored;
            prediction.score_meaning = score_meaning(head.method).into();
            prediction.risk = prediction.survival.first().map(|curve| curve.hazard_ratio);
        }
    }
    keep_pfs_within_os(&mut prediction.survival);
    Ok(())
}

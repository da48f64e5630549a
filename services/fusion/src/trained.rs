//! Scoring one case with a trained bundle.

use immunofuse_domain::{Error, Interval, ModalityReport, Prediction, Result, Warning, refuse};

use crate::bundle::{Bundle, Manifest};
use crate::inputs::Inputs;
use crate::scaling::{self, Feature};

const NAMES_SHOWN: usize = 12;

/// A radiomics model can have hundreds of inputs.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    match names.len().saturating_sub(NAMES_SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..NAMES_SHOWN].join(", ")),
    }
}

fn out_of_range(features: &[&Feature], values: &[Option<f64>]) -> Option<Warning> {
    let describe = |(feature, value): (&&Feature, &Option<f64>)| {
        let short = |number: f64| format!("{number:.3e}").parse().unwrap_or(number);
        let value = value.filter(|value| !(feature.min..=feature.max).contains(value))?;
        Some(format!("{} {} ({} to {})", feature.name, short(value), short(feature.min), short(feature.max)))
    };
    let beyond: Vec<String> = features.iter().zip(values).filter_map(describe).collect();
    let message = || {
        format!(
            "outside the training range, and scored as its nearest end: {}",
            listed(beyond.iter().map(String::as_str))
        )
    };
    (!beyond.is_empty()).then(|| Warning::new("out_of_range", message()))
}

fn calibrate(manifest: &Manifest, prediction: &mut Prediction) {
    let present = prediction.modalities.iter().filter(|modality| modality.risk.is_some());
    let present: Vec<&str> = present.map(|modality| modality.name.as_str()).collect();
    let Some(combination) = manifest.combinations.iter().find(|combination| combination.modalities == present) else {
        let message =
            format!("too few training patients had {} for a probability to be calibrated", present.join(" and "));
        return prediction.warnings.push(Warning::new("not_calibrated", message));
    };
    if !combination.calibration.is_informative() {
        let message =
            format!("{} alone did not reliably beat the base rate on held-out patients", present.join(" and "));
        prediction.warnings.push(Warning::new("weak_evidence", message));
    }
    let calibrated = combination.calibration.apply(combination.standard.apply(prediction.score));
    prediction.response_probability = Some(calibrated.probability);
    prediction.probability_interval = Some(Interval { low: calibrated.low, high: calibrated.high });
    prediction.base_rate = Some(combination.calibration.base_rate);
}

pub fn score(bundle: &Bundle, inputs: &Inputs, prediction: &mut Prediction) -> Result<()> {
    let modalities = &bundle.manifest.modalities;
    let features: Vec<&Feature> = modalities.iter().flat_map(|modality| &modality.features).collect();
    let values: Vec<Option<f64>> = features.iter().map(|feature| inputs.get(&feature.name)).collect::<Result<_>>()?;
    if values.iter().all(Option::is_none) {
        let reads = listed(features.iter().map(|feature| feature.name.as_str()));
        refuse!("the case has no input that this model can use; it reads {reads}");
    }
    let batch = scaling::batch(modalities, [&values[..]]);
    let output = bundle.network.predict(&batch)?.pop().filter(|output| output.score.is_finite());
    let output = output.ok_or_else(|| Error::internal("the model gave no finite score"))?;

    prediction.score = output.score;
    prediction.score_meaning = "DyAM risk from -1 to 1; higher is less likely to respond".into();
    prediction.inputs =
        features.iter().zip(&values).filter_map(|(feature, value)| Some((feature.name.clone(), (*value)?))).collect();
    prediction.warnings.extend(out_of_range(&features, &values));
    for (place, modality) in modalities.iter().enumerate() {
        let names = modality.features.iter().map(|feature| &feature.name);
        let missing: Vec<String> = names.filter(|name| !prediction.inputs.contains_key(*name)).cloned().collect();
        let present = batch.present[place];
        if !present {
            prediction
                .warnings
                .push(Warning::new("masked", format!("scored without {}, which the case lacks", modality.name)));
        } else if !missing.is_empty() {
            let message =
                format!("missing, and taken as the training average: {}", listed(missing.iter().map(String::as_str)));
            prediction.warnings.push(Warning::new("imputed", message));
        }
        let (risk, attention) = (present.then_some(output.risks[place]), present.then_some(output.attention[place]));
        prediction.modalities.push(ModalityReport { name: modality.name.clone(), risk, attention, missing });
    }
    calibrate(&bundle.manifest, prediction);
    Ok(())
}

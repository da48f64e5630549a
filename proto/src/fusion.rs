use immunofuse_domain::{self as domain, Clinical, Error, Result, Value};
use prost::Message;

use crate::{
    Case, ModelCard, ModelName, Prediction, Validation, all, mirror, monitor_request, parsed, prediction, try_all,
};

mirror!(
    Validation,
    domain::Validation,
    [outcome, auc, c_index, interval_low, interval_high, sd, per_repeat, patients, events, folds, seed]
);
mirror!(
    ModelCard,
    domain::ModelCard,
    [
        name,
        version,
        method,
        description,
        outcome,
        cancer_types,
        synthetic,
        inputs,
        modalities,
        curves,
        recalibrated_from
    ],
    convert[validation]
);
mirror!(monitor_request::Outcome, domain::Reported, [bor, pfs_months, pfs_event, os_months, os_event]);
mirror!(prediction::Interval, domain::Interval, [low, high]);
mirror!(prediction::Modality, domain::ModalityReport, [name, present, risk, attention, missing]);
mirror!(prediction::Point, domain::SurvivalPoint, [months, probability, low, high, at_risk]);
mirror!(prediction::Curve, domain::SurvivalCurve, [outcome, hazard_ratio, patients, median_months], convert[points]);
mirror!(prediction::Slide, domain::SlideReport, [file, score, tiles, area_mm2, pictures]);
mirror!(prediction::Chest, domain::ChestReport, [file, score, group, subnetworks, attention_map]);
mirror!(prediction::Visit, domain::VisitWeight, [series, weight], dates[date]);
mirror!(
    prediction::Dated,
    domain::TimelinePoint,
    [score, response_probability],
    optional[probability_interval],
    dates[date]
);
mirror!(
    Prediction,
    domain::Prediction,
    [model, model_version, outcome, score, score_meaning, response_probability, base_rate, risk, group, inputs,
     evidence, unused],
    convert [survival, modalities, slides, visits, timeline, warnings],
    optional[probability_interval, chest],
    dates[as_of]
);

/// As the database keeps it, at half the size of JSON.
pub fn encoded(prediction: domain::Prediction) -> Vec<u8> {
    Prediction::from(prediction).encode_to_vec()
}

pub fn decoded(bytes: &[u8]) -> Result<domain::Prediction> {
    Prediction::decode(bytes).map(Into::into).map_err(Error::internal)
}

/// From `NAME` or `NAME@VERSION`.
impl From<&str> for ModelName {
    fn from(text: &str) -> Self {
        let (name, version) = text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
        Self { name: name.to_owned(), version: version.map(str::to_owned) }
    }
}

impl From<&domain::ModelCard> for ModelName {
    fn from(card: &domain::ModelCard) -> Self {
        Self { name: card.name.clone(), version: Some(card.version.clone()) }
    }
}

impl From<domain::Case> for Case {
    fn from(case: domain::Case) -> Self {
        let mut message = Self {
            cancer_type: case.cancer_type,
            index_date: case.index_date.map(|date| date.to_string()),
            as_of: case.as_of.map(Into::into),
            test_case: case.test_case,
            files: all(case.files),
            ..Self::default()
        };
        for (name, value) in case.clinical.iter() {
            match value {
                Value::Number(number) => message.numbers.extend([(name.to_owned(), *number)]),
                Value::Text(text) => message.texts.extend([(name.to_owned(), text.clone())]),
            }
        }
        message
    }
}

impl TryFrom<Case> for domain::Case {
    type Error = Error;

    fn try_from(case: Case) -> Result<Self> {
        let mut clinical = Clinical::default();
        case.numbers.into_iter().try_for_each(|(name, number)| clinical.insert(&name, Value::Number(number)))?;
        case.texts.into_iter().try_for_each(|(name, text)| clinical.insert(&name, Value::Text(text)))?;
        Ok(Self {
            cancer_type: case.cancer_type,
            index_date: case.index_date.as_deref().map(parsed).transpose()?,
            as_of: case.as_of.map(TryInto::try_into).transpose()?,
            test_case: case.test_case,
            clinical,
            files: try_all(case.files)?,
            ..Self::default()
        })
    }
}

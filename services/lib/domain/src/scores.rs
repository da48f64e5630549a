//! Many cases' predictions, a row for each, as the command line and a batch give them.

use serde::Serialize;
use serde_json::{Value, json};

use crate::catalogue::{DEEP_CT_SCORE, HE_SCORE};
use crate::{ModelCard, Prediction};

/// Where CSV gives a survival curve. JSON has all of it.
pub const LANDMARK_MONTHS: [f64; 3] = [6.0, 12.0, 24.0];
const FIRST_COLUMNS: [&str; 7] =
    ["case_id", "score", "response_probability", "probability_low", "probability_high", "risk", "group"];
const LAST_COLUMNS: [&str; 8] =
    ["as_of", "outcome", "model", "model_version", "evidence", "unused", "warnings", "error"];

#[derive(Serialize)]
pub struct Scored<'a> {
    pub case_id: &'a str,
    #[serde(flatten)]
    pub prediction: Option<&'a Prediction>,
    pub error: Option<&'a str>,
}

pub struct Columns<'a> {
    card: &'a ModelCard,
    pub header: Vec<String>,
}

impl<'a> Columns<'a> {
    pub fn of(card: &'a ModelCard) -> Self {
        let mut header = Vec::from(FIRST_COLUMNS.map(String::from));
        for outcome in &card.curves {
            header.push(format!("{outcome}_median_months"));
            header.extend(LANDMARK_MONTHS.map(|months| format!("{outcome}_at_{months}_months")));
        }
        header.extend(card.modalities.iter().flat_map(|name| [format!("{name}_risk"), format!("{name}_attention")]));
        header.extend([HE_SCORE, "heat_maps"].map(Into::into).into_iter().filter(|_| card.reads_he()));
        header.extend([DEEP_CT_SCORE, "attention_map"].map(Into::into).into_iter().filter(|_| card.reads_chest()));
        header.extend(LAST_COLUMNS.map(Into::into));
        Self { card, header }
    }

    pub fn cells(&self, row: &Scored) -> Vec<Value> {
        let mut cells = vec![json!(row.case_id)];
        if let Some(prediction) = row.prediction {
            let interval = prediction.probability_interval;
            let (low, high) = (interval.map(|interval| interval.low), interval.map(|interval| interval.high));
            cells.extend(
                [Some(prediction.score), prediction.response_probability, low, high, prediction.risk].map(Value::from),
            );
            cells.push(json!(prediction.group));
            for outcome in &self.card.curves {
                let curve = prediction.survival.iter().find(|curve| curve.outcome == *outcome);
                cells.push(curve.and_then(|curve| curve.median_months).into());
                cells.extend(LANDMARK_MONTHS.map(|months| Value::from(curve.and_then(|curve| curve.at(months)))));
            }
            cells.extend(
                prediction.modalities.iter().flat_map(|modality| [modality.risk, modality.attention]).map(Value::from),
            );
            if self.card.reads_he() {
                let maps = Vec::from_iter(prediction.slides.iter().filter_map(|slide| slide.pictures.get("heat_map")));
                cells.extend([json!(prediction.inputs.get(HE_SCORE)), json!(maps)]);
            }
            if self.card.reads_chest() {
                let chest = prediction.chest.as_ref();
                cells.extend([json!(chest.map(|it| it.score)), json!(chest.map(|it| &it.attention_map))]);
            }
            cells.push(json!(prediction.as_of));
            cells.extend([&prediction.outcome, &prediction.model, &prediction.model_version].map(|text| json!(text)));
            cells.extend([json!(prediction.evidence), json!(prediction.unused), prediction.warnings_cell().into()]);
        }
        cells.resize(self.header.len() - 1, Value::Null);
        cells.push(json!(row.error));
        cells
    }
}

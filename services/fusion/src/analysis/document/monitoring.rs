use immunofuse_report::{Block, Document, Section};

use super::figures;
use super::format::{UNDEFINED, estimate, optional, rounded};
use crate::analysis::monitoring::{InputDrift, Monitoring, Performance};

fn drift_row(drift: &InputDrift) -> Vec<String> {
    let or_dash = |text: Option<String>| text.unwrap_or(UNDEFINED.into());
    vec![
        drift.input.clone(),
        drift.has_drifted.map_or("too few to judge", |has| if has { "DRIFTED" } else { "no" }).into(),
        drift.cases.to_string(),
        or_dash(drift.median.map(rounded)),
        drift.training_range.map(rounded).join(" to "),
        or_dash(drift.share_out_of_range.map(|share| format!("{:.0}%", 100.0 * share))),
        estimate(drift.shift),
    ]
}

fn performance(found: &Performance) -> Vec<Block> {
    let mut facts = vec![
        ("Cases with an outcome", found.patients.to_string()),
        (if found.auc.is_some() { "Who benefited" } else { "Events" }, found.events.to_string()),
        (if found.auc.is_some() { "AUC" } else { "C-index" }, estimate(found.auc.or(found.c_index))),
    ];
    if let Some(calibration) = &found.calibration {
        facts.push(("Mean predicted probability", optional(Some(calibration.mean_predicted))));
        facts.push(("Observed share", optional(Some(calibration.observed))));
        facts.push(("Calibration slope", estimate(calibration.slope)));
    }
    let facts = Block::Facts(facts.into_iter().map(|(name, value)| (name.into(), value)).collect());
    vec![facts, Block::Charts(found.calibration.iter().map(figures::calibration).collect())]
}

impl Monitoring {
    pub fn document(&self) -> Document {
        let section = |title: &str, blocks| Section { title: title.into(), is_brief: true, blocks };
        let facts = [("Version", &self.model_version), ("Outcome", &self.outcome), ("Cases", &self.cases.to_string())];
        let facts = Block::Facts(facts.map(|(name, value)| (name.into(), value.clone())).into());
        let mut sections = vec![section("Summary", vec![facts, Block::List(self.notes.clone())])];
        sections.extend(self.performance.as_ref().map(|found| section("Outcomes", performance(found))));
        if !self.inputs.is_empty() {
            let header =
                ["Input", "Drift", "Cases", "Median", "Training range", "Outside it", "Shift, in training's IQRs"];
            let rows = [header.map(String::from).into()].into_iter().chain(self.inputs.iter().map(drift_row));
            sections.push(section("Inputs against the training data", vec![Block::Table(rows.collect())]));
        }
        Document { title: format!("Monitoring of {}", self.model), sections, footer: self.notice.into() }
    }
}

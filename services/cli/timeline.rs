//! `immunofuse predict --timeline`.

use std::collections::HashMap;

use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Prediction, Result, TimelinePoint};
use immunofuse_fusion::Model;
use serde_json::{Value, json};

use crate::output;

/// A visit's weight is the one that it has on the last date, which the warnings are of too.
fn rows(case_id: &str, prediction: &Prediction, series: &[&str]) -> Vec<Vec<Value>> {
    let weights: HashMap<_, _> =
        prediction.visits.iter().map(|it| ((it.series.as_str(), it.date), it.weight)).collect();
    let warnings = prediction.warnings_cell();
    let row = |&TimelinePoint { date, score, response_probability, probability_interval: interval }| {
        let (low, high) = interval.map(|interval| (interval.low, interval.high)).unzip();
        let mut cells =
            vec![json!(case_id), json!(date), json!(score), json!(response_probability), json!(low), json!(high)];
        cells.extend(series.iter().map(|name| json!(weights.get(&(*name, date)))));
        cells.extend([json!((Some(date) == prediction.as_of).then_some(&warnings)), Value::Null]);
        cells
    };
    prediction.timeline.iter().map(row).collect()
}

pub fn print(model: &Model, members: &[Member], results: &[Result<Prediction>]) -> std::io::Result<()> {
    let (series, first) = (
        model.series_names(),
        ["case_id", "date", "score", "response_probability", "probability_low", "probability_high"],
    );
    let weights = series.iter().map(|name| format!("{name}_weight"));
    let header: Vec<String> =
        first.map(String::from).into_iter().chain(weights).chain(["warnings", "error"].map(String::from)).collect();
    let of_case = |(member, result): (&Member, &Result<Prediction>)| match result {
        Ok(prediction) => rows(&member.case_id, prediction, &series),
        Err(error) => vec![
            [vec![json!(member.case_id)], vec![Value::Null; header.len() - 2], vec![json!(error.message)]].concat(),
        ],
    };
    output::print_csv(&header, members.iter().zip(results).flat_map(of_case))
}

//! The pbcseq figures of docs/series.md.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta};

use super::shared;
use crate::support::*;

/// Alive at day 2,555, from the visits up to day 730. Every later visit is in the file too, for the product to leave out.
#[test]
#[ignore = "needs ../shared"]
fn pbcseq_is_predicted_as_well_as_by_an_independent_time_decayed_mean() {
    let (folder, first_dose) = (tempfile::tempdir().unwrap(), NaiveDate::from_ymd_opt(2000, 1, 1).unwrap());
    let (mut patients, mut visits) =
        (BTreeMap::new(), "case_id,time,bili,ast,protime,albumin,platelet,edema\n".to_owned());
    for row in read_rows(&shared("cohorts/longitudinal/pbcseq.csv")) {
        let (id, days, time) =
            (&row["id"], number(&row, "futime"), first_dose + TimeDelta::days(number(&row, "day") as i64 - 730));
        if days > 2_555.0 || days > 730.0 && row["status"] == "2" {
            patients.insert(
                id.clone(),
                format!("{id},{first_dose},{},{},visits.csv\n", u8::from(days > 2_555.0), row["age"]),
            );
        }
        let values = ["bili", "ast", "protime", "albumin", "platelet", "edema"].map(|name| &row[name][..]).join(",");
        visits += &format!("{id},{time},{values}\n");
    }
    save(folder.path(), "visits.csv", visits);
    let cohort = format!("case_id,index_date,responder,age,visits\n{}", String::from_iter(patients.into_values()));
    let (cohort, out) = (save(folder.path(), "cohort.csv", cohort), text(folder.path()));
    let series = "--modality=all=log(bili),log(ast),log(protime),albumin,platelet,edema,age";
    let report = run_json(&["study", &cohort, "--method=simta", series, "--repeats=5", "--out", &out]);
    assert_eq!((&report["patients"], &report["events"]), (&205.into(), &(205 - 76).into()));

    let models = report["models"].as_array().unwrap();
    let auc = |method: &str| {
        models.iter().find(|model| model["method"] == method).unwrap()["ranking"]["value"].as_f64().unwrap()
    };
    let [simta, recurrent, mean, first] =
        ["simta", "recurrent", "plain mean of the visits", "first visit only"].map(auc);
    println!("simta {simta:.3}, recurrent {recurrent:.3}, mean {mean:.3}, first {first:.3}");
    // scikit-learn's logistic regression gives 0.903 on a time-decayed mean, 0.904 on the plain one and 0.867 on the
    // first visit. Far above those would mean a leak.
    assert!((0.88..0.92).contains(&simta) && (0.87..0.92).contains(&recurrent), "{simta} {recurrent}");
    assert!((mean - 0.904).abs() < 0.015 && (first - 0.867).abs() < 0.015, "{mean} {first}");
}

//! Every statistic of `reference_values.csv`, which R 4.5.3 gave with survival 3.8-12 and pROC 1.19.1.

use std::collections::BTreeMap;

use immunofuse_stats::hypothesis::mann_whitney;
use immunofuse_stats::regression::{Cox, Regression, Ties};
use immunofuse_stats::{Followed, KaplanMeier, Matrix, auc, harrell_c, log_rank};

use super::{assert_within, shared};
use crate::support::*;

type Quantities = BTreeMap<String, f64>;

fn complete<'a>(table: &'a [Row], columns: &[&str]) -> Vec<&'a Row> {
    table.iter().filter(|row| columns.iter().all(|column| !["", "NA"].contains(&row[*column].as_str()))).collect()
}

fn named<const N: usize>(names: [&str; N], values: [f64; N]) -> Quantities {
    names.map(str::to_owned).into_iter().zip(values).collect()
}

fn cox(rows: &[&Row], followed: &[Followed], terms: &[&str], ties: Ties) -> Quantities {
    let features = Matrix::from_columns(rows.len(), terms.iter().map(|term| rows.iter().map(|row| number(row, term))));
    let [null, fit] =
        [features.with_columns(&[]), features.clone()].map(|x| Regression::fit(&x, &Cox::new(followed, ties)));
    let concordance = harrell_c(&fit.linear.predict(&features), followed).unwrap().value;
    let counts = [rows.len(), followed.iter().filter(|one| one.event).count()].map(|count| count as f64);
    let mut quantities = named(
        ["n", "events", "loglik_null", "loglik", "harrell_c"],
        [counts[0], counts[1], null.log_likelihood, fit.log_likelihood, concordance],
    );
    for (place, term) in terms.iter().enumerate() {
        quantities.insert(format!("coef:{term}"), fit.linear.coefficients[place]);
        quantities.insert(format!("se:{term}"), fit.variances[place].sqrt());
    }
    quantities
}

fn kaplan_meier(followed: &[Followed]) -> Quantities {
    let curve = KaplanMeier::fit(followed);
    let mut quantities = named(["median", "median_lower95", "median_upper95"], curve.median().map(Option::unwrap));
    for (time, step) in
        [4, 6, 12, 24, 180, 365, 730].into_iter().filter_map(|time| Some((time, curve.at(time.into())?)))
    {
        let values = [step.survival.value, step.standard_error, step.survival.low, step.survival.high];
        quantities.extend(
            ["surv", "greenwood_se", "lower95", "upper95"].map(|name| format!("{name}@{time}")).into_iter().zip(values),
        );
    }
    quantities
}

/// Such as `cox efron Surv(time,status==2)~age+sex`.
fn survival(model: &str, table: &[Row]) -> Quantities {
    let (kind, formula) = model.split_once(" Surv(").unwrap();
    let ((time, event), terms) =
        formula.split_once(')').map(|(left, terms)| (left.split_once(',').unwrap(), terms)).unwrap();
    let ((event, code), terms) =
        (event.split_once("==").unwrap_or((event, "1")), Vec::from_iter(terms.split(['~', '+']).skip(1)));
    let rows = complete(table, &terms);
    let followed: Vec<_> =
        rows.iter().map(|row| Followed { time: number(row, time), event: row[event] == code }).collect();
    match kind {
        "cox efron" => cox(&rows, &followed, &terms, Ties::Efron),
        "cox breslow" => cox(&rows, &followed, &terms, Ties::Breslow),
        "km log-log" => kaplan_meier(&followed),
        _ => {
            let first_of = |row: &&Row| rows.iter().position(|other| other[terms[0]] == row[terms[0]]).unwrap();
            let test = log_rank(&followed, &Vec::from_iter(rows.iter().map(first_of))).unwrap();
            named(["chisq", "df", "p"], [test.statistic, test.degrees as f64, test.p])
        }
    }
}

fn response(model: &str, table: &[Row]) -> Quantities {
    let read = |column: &str| -> (Vec<f64>, Vec<bool>) {
        complete(table, &[column]).iter().map(|row| (number(row, column), row["responder"] == "1")).unzip()
    };
    let ranking = |column: &str| auc(&read(column).0, &read(column).1).unwrap();
    match model.split(' ').collect::<Vec<_>>()[..] {
        ["delong", _, _, column] => {
            let (estimate, variance) = (ranking(column).estimate(), ranking(column).variance());
            named(["lower95", "auc", "upper95", "variance"], [estimate.low, estimate.value, estimate.high, variance])
        }
        ["paired", _, one, _, other] => {
            let (lead, p) = ranking(one).lead_over(&ranking(other));
            named(["z", "p"], [1.959_963_984_540_054 * lead.value / (lead.high - lead.value), p.unwrap()])
        }
        _ => named(["p"], [mann_whitney(&read("tmb").0, &read("tmb").1).unwrap()]),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn all_292_values_match_r() {
    let expected = read_rows(&shared("cohorts/reference_values.csv"));
    assert_eq!(expected.len(), 292);
    for rows in expected.chunk_by(|a, b| (&a["file"], &a["model"]) == (&b["file"], &b["model"])) {
        let (model, table) = (&rows[0]["model"], read_rows(&shared(&format!("cohorts/{}", rows[0]["file"]))));
        let ours = if model.contains("Surv(") { survival(model, &table) } else { response(model, &table) };
        for row in rows {
            let (ours, theirs) = (ours[&row["quantity"]], number(row, "value"));
            // Both as a share of the value and outright.
            assert_within(ours, theirs, 1e-6 / theirs.abs().max(1.0), &format!("{model}: {}", row["quantity"]));
        }
    }
}

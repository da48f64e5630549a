use chrono::{NaiveDate, TimeDelta};

use super::*;
use crate::training::Fold;

fn date(day: i64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 1, 1).unwrap() + TimeDelta::days(day)
}

/// A cohort, and its visits at uneven intervals up to the first dose. The response follows `x` with a weight that
/// halves every two weeks back. `y` is noise, `sparse` is lacking for a third, and `fixed` never changes.
fn before_treatment(patients: usize, seed: u64) -> [Vec<String>; 2] {
    let mut draws = Draws::new(seed);
    let mut cohort = vec!["case_id,index_date,responder,os_months,os_event,age,smoking,planted".to_owned()];
    let mut visits = vec!["case_id,time,x,y,sparse,fixed".to_owned()];
    for n in 0..patients {
        let (mut age, mut sum, mut total) = (0, 0.0, 0.0);
        for _ in 0..draws.0.random_range(1..12) {
            age += if draws.0.random_bool(0.5) { draws.0.random_range(1..6) } else { draws.0.random_range(20..70) };
            let (x, y, weight) = (draws.normal(), draws.normal(), 0.5_f64.powf(age as f64 / 14.0));
            (sum, total) = (sum + weight * x, total + weight);
            let sparse = if n % 3 == 0 { String::new() } else { y.abs().to_string() };
            visits.push(format!("P{n:04},{},{x:.3},{y:.3},{sparse},{}", date(-age), n % 7));
        }
        let smoking = ["never", "former", "current"][n % 3];
        let logit = 4.0 * sum / total;
        cohort.push(format!("P{n:04},{},{},{},{smoking},{logit:.4}", date(0), draws.outcomes(logit), 50 + n % 30));
    }
    [cohort, visits]
}

/// Weekly visits, and an assessment every 8 weeks until progression, which follows `x` of 9 weeks before. `tell` gives
/// each assessment away a week ahead.
fn on_treatment(patients: usize, seed: u64) -> [Vec<String>; 2] {
    let mut draws = Draws::new(seed);
    let mut cohort = vec!["case_id,index_date,pfs_months,pfs_event".to_owned()];
    let mut visits = vec!["case_id,time,x,tell,bor".to_owned()];
    for n in 0..patients {
        let mut levels = vec![draws.normal()];
        for week in -2..=48_i64 {
            levels.push(0.95 * levels[levels.len() - 1] + 0.31 * draws.normal());
            let recist = |ahead: usize| {
                let level = levels[(levels.len() + ahead).saturating_sub(10)];
                if level < -0.5 { "PD" } else { ["SD", "PR"][usize::from(level > 0.5)] }
            };
            let bor = if week > 0 && week % 8 == 0 { recist(0) } else { "" };
            let tell = f64::from(week > 0 && week % 8 == 7 && recist(1) == "PD") + 0.01 * draws.normal();
            visits.push(format!("P{n:04},{},{:.3},{tell:.3},{bor}", date(7 * week), levels[levels.len() - 1]));
            if bor == "PD" || week == 48 {
                cohort.push(format!("P{n:04},{},{:.2},{}", date(0), week as f64 * 0.23, u8::from(bor == "PD")));
                break;
            }
        }
    }
    [cohort, visits]
}

fn serial(method: &str, modalities: &[&str]) -> Value {
    json!({"method": method, "modalities": modalities, "folds": 4, "repeats": 1, "trials": 1})
}

fn following(column: &str) -> Value {
    let mut design = serial("simta", &[&format!("s={column}")]);
    (design["outcome"], design["horizon"]) = (json!("disease-control"), json!(60));
    design
}

fn lines(text: &[&str]) -> Vec<String> {
    text.iter().map(|&line| line.to_owned()).collect()
}

/// Case A, which starts on day 0, with these days and values of `x`.
fn predict_one(model: &Model, as_of: &str, visits: &[(i64, f64)]) -> Result<Prediction> {
    let rows = visits.iter().map(|&(day, x)| format!("A,{},{x}", date(day)));
    let visits = Vec::from_iter(["case_id,time,x".to_owned()].into_iter().chain(rows));
    predict(model, &[&lines(&["case_id,index_date,as_of", &format!("A,{},{as_of}", date(0))]), &visits]).remove(0)
}

fn codes(prediction: &Prediction) -> Vec<&str> {
    prediction.warnings.iter().map(|warning| warning.code.as_str()).collect()
}

#[test]
fn where_recent_visits_hold_the_signal_it_beats_the_first_visit_and_the_plain_mean() {
    let [cohort, visits] = before_treatment(400, 1);
    let task = json!({"task": "study", "design": serial("simta", &["s=x,y,sparse,fixed,age,smoking"])});
    let report = analyse(&[&cohort, &visits], task, None).unwrap().report;
    let models = &report.study.as_ref().unwrap().models;
    let auc = |method: &str| models.iter().find(|model| model.method == method).unwrap().ranking.value;
    let [simta, mean, first, recurrent] =
        ["simta", "plain mean of the visits", "first visit only", "recurrent"].map(auc);
    let cells = cohort[1..].iter().map(|row| Vec::from_iter(row.split(',')));
    let (planted, responded): (Vec<f64>, Vec<bool>) =
        cells.map(|row| (row[7].parse::<f64>().unwrap(), row[2] == "1")).unzip();
    let ceiling = immunofuse_stats::auc(&planted, &responded).unwrap().value;
    assert!(
        simta > ceiling - 0.03 && simta > mean + 0.07 && simta > first + 0.2,
        "{simta} of {ceiling}: {mean} {first}"
    );
    assert!(recurrent > mean, "{recurrent}");
    assert_eq!(report.modalities["undated"], ["age", "smoking=current", "smoking=former"]);
    let notes = report.notes.concat();
    assert!(
        notes.contains("over a tenth of the patients: sparse") && notes.contains("known at the first: fixed"),
        "{notes}"
    );
    let split = &report.assessment.unwrap().survival[0].risk_groups[0];
    assert!(split.hazard_ratio.unwrap().low > 2.0 && split.groups[0].patients + split.groups[1].patients == 400);
}

#[test]
fn nothing_within_the_horizon_of_an_assessment_is_learnt() {
    let [cohort, visits] = on_treatment(150, 1);
    let [signal, tell] = ["x", "tell"].map(|column| cross_validate(&[&cohort, &visits], following(column)).unwrap());
    let assessed = |report: &Report| report.over_time[0].auc.unwrap();
    // The time on treatment alone says a little, since those who are left are the hardier.
    assert!(assessed(&signal) > 0.95 && assessed(&tell) < 0.68, "{} {}", assessed(&signal), assessed(&tell));
    let splits = &signal.assessment.unwrap().survival[0].risk_groups;
    assert_eq!(Vec::from_iter(splits.iter().map(|split| split.among)), ["all patients", "stable disease"]);
}

#[test]
fn later_data_row_order_and_threads_change_no_bit_of_a_model() {
    let [cohort, visits] = before_treatment(60, 2);
    let mut shuffled = [&visits[..], &visits[1..20]].concat();
    shuffled.extend((0..60).map(|n| format!("P{n:04},{},{},1,1,1", date(1), 9 * (n % 2))));
    shuffled[1..].reverse();
    for method in ["simta", "recurrent", "dyam"] {
        let design = json!({"method": method, "series": ["s=x,y"], "modalities": ["a=age"], "folds": 2, "repeats": 1, "trials": 2});
        let [one, other] = [(&visits, 1), (&shuffled, 3)].map(|(visits, threads)| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| train(&[&cohort, visits], design.clone())).unwrap().card.version
        });
        assert_eq!(one, other, "{method}");
    }
}

#[test]
fn nothing_of_a_held_out_patient_reaches_the_scaling_the_search_or_the_network() {
    let fit = |method: &str, last: [(i64, &str); 2]| {
        let [cohort, mut visits] = on_treatment(60, 1);
        visits.retain(|row| !row.starts_with("P0059"));
        visits.extend(last.map(|(day, cells)| format!("P0059,{},{cells}", date(day))));
        let design = json!({"method": method, "outcome": "disease-control", "series": ["s=x,tell"], "trials": 2});
        let (design, members): (Design, _) =
            (serde_json::from_value(design).unwrap(), members(&[&cohort, &visits]).unwrap());
        let data = Dataset::gather(&super::cohort(&members), &design, &Breakdown::default()).unwrap();
        let fold = Fold::new(&data, Default::default(), data.patients.sample(), |place| place == 59, 1);
        let fit = fold.fit(&Candidate::new(&data, Learner::new(&design).unwrap(), &data.groups())).unwrap();
        (fit.predictor.clone(), Vec::from_iter(fit.modalities().cloned()))
    };
    for method in ["simta", "dyam"] {
        assert!(
            fit(method, [(-900, "50,9,"), (100, "1,1,PD")]) == fit(method, [(0, "-7,,"), (300, "0,0,PR")]),
            "{method}"
        );
    }
}

#[test]
fn a_prediction_as_of_a_date_is_that_point_of_the_timeline_and_sees_nothing_later() {
    let [cohort, visits] = on_treatment(150, 1);
    let model = train(&[&cohort, &visits], following("x")).unwrap();
    let course = [(-7, 1.0), (0, 1.2), (20, 1.0), (23, 0.1), (45, -1.0), (70, -1.5)];
    let latest = predict_one(&model, "Latest", &course).unwrap();
    assert_eq!((latest.as_of, latest.timeline.len()), (Some(date(70)), 6));
    for (seen, point) in (1..).zip(&latest.timeline) {
        let [with, without] =
            [&course[..], &course[..seen]].map(|visits| predict_one(&model, &point.date.to_string(), visits).unwrap());
        assert_eq!((with.score, with.response_probability), (point.score, point.response_probability));
        assert_eq!(codes(&with).contains(&"after_as_of"), seen < 6);
        assert_eq!(Prediction { warnings: without.warnings.clone(), ..with }, without);
    }
    let chances = Vec::from_iter(latest.timeline.iter().map(|point| point.response_probability.unwrap()));
    assert!(chances[1] > 0.85 && chances[5] < 0.15, "{chances:?}");
    assert_eq!(predict_one(&model, "", &course).unwrap().score, latest.timeline[1].score);
    let weights = Vec::from_iter(latest.visits.iter().map(|visit| visit.weight.unwrap()));
    assert!(weights.is_sorted() && (weights.iter().sum::<f64>() - 1.0).abs() < 1e-6, "{weights:?}");

    let jumbled = [course[5], course[2], course[0], course[2], course[4], course[1], course[3], course[2]];
    assert_eq!(predict_one(&model, "latest", &jumbled).unwrap(), latest);
    assert_eq!(predict_one(&model, "", &[(-3, 0.5)]).unwrap().visits[0].weight, Some(1.0));

    let beyond = predict_one(&model, "latest", &[(900, 0.0)]).unwrap();
    assert!(beyond.response_probability.is_none() && codes(&beyond).contains(&"not_calibrated"));
    assert!(
        predict_one(&model, &date(200).to_string(), &course).unwrap_err().message.contains("no visit within 30 days")
    );
}

#[test]
fn probabilities_on_treatment_come_true_in_another_cohort_where_the_model_can_be_recalibrated() {
    let ([cohort, visits], [others, their_visits]) = (on_treatment(200, 1), on_treatment(400, 2));
    let model = train(&[&cohort, &visits], following("x")).unwrap();
    let as_of = with_column(&others, "as_of", |_, _| date(90).to_string());
    // Unprogressed on day 90, and so judged at week 24, the first assessment from day 150.
    let (mut expected, mut observed) = (0.0, 0.0);
    for (row, prediction) in others[1..].iter().zip(predict(&model, &[&as_of, &their_visits])) {
        let weeks = (row.split(',').nth(2).unwrap().parse::<f64>().unwrap() / 0.23).round();
        if weeks > 8.0 {
            (expected, observed) =
                (expected + prediction.unwrap().response_probability.unwrap(), observed + f64::from(weeks > 24.0));
        }
    }
    assert!((expected / observed - 1.0_f64).abs() < 0.08, "{expected} for {observed}");

    let task = json!({"task": "recalibrate", "model": "m", "name": "n"});
    let Finished { report, bundle } = analyse(&[&others, &their_visits], task.clone(), Some(&model)).unwrap();
    assert!(report.over_time.len() == 2 && report.over_time.iter().all(|later| later.auc > Some(0.8)));
    let [before, after] = [&model, &Model::trained("n", bundle.unwrap())]
        .map(|model| predict_one(model, "latest", &[(40, 0.0)]).unwrap());
    assert!(before.score == after.score && before.response_probability != after.response_probability);

    let [unassessed, early] = before_treatment(100, 1);
    let labelled = with_column(&unassessed, "bor", |_, cells| ["PD", "PR"][usize::from(cells[2] == "1")].into());
    assert!(analyse(&[&labelled, &early], task, Some(&model)).err().unwrap().message.contains("needs assessments"));
}

#[test]
fn dyam_fuses_a_series_and_does_not_trust_one_of_noise() {
    let ([cohort, visits], [others, their_visits]) = (before_treatment(200, 1), before_treatment(300, 2));
    let mut draws = Draws::new(9);
    let mut noisy = |visits: &[String]| {
        (0..40)
            .fold(visits.to_vec(), |table, n| with_column(&table, &format!("n{n}"), |_, _| draws.normal().to_string()))
    };
    let design = json!({"series": ["s=x", "noise=n*"], "modalities": ["a=age"], "folds": 3, "repeats": 1, "trials": 1});
    let task = json!({"task": "train", "name": "m", "design": design, "purpose": {"curves": ["os"]}});
    let model = Model::trained("m", analyse(&[&cohort, &noisy(&visits)], task, None).unwrap().bundle.unwrap());
    let tested =
        analyse(&[&others, &noisy(&their_visits)], json!({"task": "evaluate", "model": "m"}), Some(&model)).unwrap();
    assert!(ranking(&tested.report) > 0.88, "{}", ranking(&tested.report));

    let [low, high] = [1.5, -1.5].map(|x| predict_one(&model, "", &[(-40, 0.0), (-2, x)]).unwrap());
    assert!(low.modalities[1].risk < high.modalities[1].risk && !low.modalities[2].present && low.visits.len() == 2);
    assert!(low.survival[0].hazard_ratio < high.survival[0].hazard_ratio && low.timeline.is_empty());
    assert!(predict_one(&model, "2024-02-01", &[(-2, 1.0)]).unwrap_err().message.contains("only up to the first dose"));
}

#[test]
fn what_a_series_cannot_use_is_refused_with_the_remedy() {
    let [cohort, visits] = before_treatment(40, 1);
    let undated = Vec::from_iter(cohort.iter().map(|row| row.replace(",2024-01-01", ",")));
    let early = Vec::from_iter(cohort.iter().map(|row| row.replace(",2024-01-01", ",2020-01-01")));
    for (cohort, design, cause) in [
        (&undated, serial("simta", &[]), "the case has no index_date"),
        (&early, serial("simta", &[]), "on or before their index_date"),
        (&cohort, serial("simta", &["s=x*", "t=age", "undated=y"]), "the name undated is taken"),
        (&cohort, json!({"series": ["s=age"]}), "none of its columns has dates"),
        (&cohort, json!({"series": ["s=x"], "outcome": "os"}), "train with --curves"),
        (&cohort, json!({"method": "simta", "horizon": 0}), "such as 30, 60 or 90"),
        (&cohort, json!({"horizon": 90}), "only simta"),
    ] {
        let message = cross_validate(&[cohort, &visits], design).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
    let [cohort, visits] = on_treatment(40, 1);
    let too_far = cross_validate(&[&cohort, &visits], json!({"method": "simta", "horizon": 400}));
    assert!(too_far.unwrap_err().message.contains("try a shorter --horizon"));
}

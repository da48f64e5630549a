//! Against other libraries, on the synthetic table of `tests/reference/statistics_with_python.py`.

use std::sync::LazyLock;

use crate::classification::*;
use crate::hypothesis::*;
use crate::regression::*;
use crate::trees::*;
use crate::*;

fn stored(name: &str) -> Vec<f64> {
    static FILE: LazyLock<serde_json::Value> =
        LazyLock::new(|| serde_json::from_str(include_str!("../fixtures/expected.json")).unwrap());
    serde_json::from_value(FILE[name].clone()).unwrap()
}

#[track_caller]
fn check(name: &str, ours: &[f64], tolerance: f64) {
    let expected = stored(name);
    let is_close = ours.iter().zip(&expected).all(|(ours, theirs)| (ours - theirs).abs() <= tolerance);
    assert!(is_close && ours.len() == expected.len(), "{name}: {ours:?} for {expected:?}");
}

fn features() -> Matrix {
    Matrix::from_columns(90, stored("x").chunks(90).map(<[f64]>::to_vec))
}

fn labels() -> Vec<bool> {
    stored("label").into_iter().map(|label| label == 1.0).collect()
}

fn followed() -> Vec<Followed> {
    stored("time")
        .into_iter()
        .zip(stored("event"))
        .map(|(time, event)| Followed { time, event: event == 1.0 })
        .collect()
}

#[test]
fn maximum_likelihood_matches_statsmodels() {
    let summary = |fit: &Regression| {
        let errors: Vec<f64> = fit.variances.iter().map(|variance| variance.sqrt()).collect();
        assert!(fit.aliased.is_empty() && fit.diverging.is_empty());
        [&fit.linear.coefficients[..], &errors, &[fit.log_likelihood]].concat()
    };
    let likelihood = Logistic::new(&labels());
    let fit = Regression::fit(&features(), &likelihood);
    check("logistic", &[vec![fit.linear.intercept], summary(&fit)].concat(), 1e-8);
    let smaller = Regression::fit(&features().with_columns(&[0, 1]), &likelihood);
    check("likelihood_ratio_p", &[fit.improves_on(&smaller).unwrap()], 1e-9);
    for (name, ties) in [("cox_efron", Ties::Efron), ("cox_breslow", Ties::Breslow)] {
        check(name, &summary(&Regression::fit(&features(), &Cox::new(&followed(), ties))), 1e-7);
    }
    check("stepwise", &Vec::from_iter(backward_stepwise(&features(), &likelihood).iter().map(|&at| at as f64)), 0.0);
}

#[test]
fn the_elastic_net_matches_scikit_learn_and_coxnet() {
    for (name, strength, lasso_share) in [("elastic_net", 10.0, 0.5), ("lasso", 3.0, 1.0), ("ridge", 2.0, 0.0)] {
        let fit = elastic_net(&features(), &Logistic::balanced(&labels()), Penalty { strength, lasso_share });
        check(name, &[vec![fit.intercept], fit.coefficients].concat(), 1e-6);
    }
    let fit =
        elastic_net(&features(), &Cox::new(&followed(), Ties::Breslow), Penalty { strength: 8.0, lasso_share: 0.5 });
    check("coxnet", &fit.coefficients, 1e-6);
}

#[test]
fn with_more_columns_than_rows_the_answer_is_the_same() {
    // Twenty copies of a column share its coefficient, and so a twentieth of its ridge.
    let copies = features().with_columns(&Vec::from_iter(0..7).repeat(20));
    for outcomes in [Outcomes::Binary(labels()), Outcomes::Timed(followed())] {
        let [narrow, wide] = [(&features(), 20.0), (&copies, 400.0)].map(|(x, strength)| {
            elastic_net(x, &*outcomes.likelihood(), Penalty { strength, lasso_share: 0.0 }).coefficients
        });
        assert!(wide.iter().zip(narrow.iter().cycle()).all(|(wide, narrow)| (20.0 * wide - narrow).abs() < 1e-5));
    }
}

#[test]
fn a_tuned_lasso_keeps_the_signal_and_drops_noise() {
    let (outcomes, fold_of) = (Outcomes::Timed(followed()), Vec::from_iter((0..90).map(|row| row % 5)));
    let kept = |features: Matrix| {
        let penalty = Penalty { strength: tuned_strength(&features, &outcomes, 1.0, &fold_of), lasso_share: 1.0 };
        elastic_net(&features, &*outcomes.likelihood(), penalty).coefficients
    };
    let (real, noise) = (kept(features()), kept(features().with_rows(&shuffled(90, 1))));
    assert!(real[0] > 0.3 && real[1] < -0.2, "{real:?}");
    assert!(noise.iter().all(|coefficient| coefficient.abs() < 0.1), "{noise:?}");
}

#[test]
fn collinear_constant_and_separating_columns_are_named_and_give_no_nan() {
    let (x, followed) = (features(), followed());
    let sum = x.column(0).iter().zip(x.column(1)).map(|(a, b)| a + 2.0 * b).collect();
    let dependent = Matrix::from_columns(90, [x.column(0).to_vec(), vec![0.3; 90], x.column(1).to_vec(), sum]);
    assert_eq!(dependent.dependent_columns(), [1, 3]);
    let never_fails = followed.iter().map(|one| f64::from(!one.event)).collect();
    for (outcomes, separating) in
        [(Outcomes::Binary(labels()), stored("label")), (Outcomes::Timed(followed.clone()), never_fails)]
    {
        let fit = Regression::fit(&dependent, &*outcomes.likelihood());
        assert_eq!((&fit.aliased[..], fit.effect(3), fit.effect(0).is_some()), (&[1, 3][..], None, true));
        let fit =
            Regression::fit(&Matrix::from_columns(90, [x.column(4).to_vec(), separating]), &*outcomes.likelihood());
        assert!(fit.diverging.contains(&1) && fit.linear.coefficients.iter().all(|value| value.is_finite()));
    }
}

#[test]
fn a_calibrated_curve_matches_scikit_survival_however_often_each_subject_is_repeated() {
    let curve = |repeats: usize| {
        let (risks, followed) = (features().column(0).repeat(repeats), followed().repeat(repeats));
        let calibration = HazardCalibration::fit(&risks, &followed, repeats, &[0.5, 3.0, 12.0, 1e4]);
        calibration.curve(1.0).map(|(_, survival)| survival).collect::<Vec<_>>()
    };
    let (once, thrice) = (curve(1), curve(3));
    check("curve_at_1", &[once[0].value, once[1].value], 1e-8);
    assert!(once.len() == 2 && (once[1].low - thrice[1].low).abs() < 1e-8 && once[1].low < once[1].value - 0.05);
}

#[test]
fn tests_match_scipy_and_lifelines() {
    check("mann_whitney", &[mann_whitney(&stored("time"), &labels()).unwrap()], 1e-10);
    let tables =
        [vec![[9, 3], [4, 11]], vec![[20, 11], [14, 25], [0, 0], [3, 1]]].map(|t| Contingency::new(t).unwrap());
    check("chi_square", &tables.each_ref().map(Contingency::chi_square), 1e-10);
    check("fisher", &tables.each_ref().map(|table| table.fisher().unwrap()), 1e-10);
    check("spearman", &<[f64; 2]>::from(spearman(&stored("time"), features().column(0)).unwrap()), 1e-10);
    let p_values: Vec<_> = stored("chance")[..8].iter().flat_map(|chance| [None, Some(chance / 4.0)]).collect();
    let mut adjusted = vec![None; p_values.len()];
    benjamini_hochberg(p_values.into_iter().zip(&mut adjusted));
    check("benjamini_hochberg", &Vec::from_iter(adjusted.into_iter().flatten()), 1e-12);

    let curve = KaplanMeier::fit(&followed());
    let Estimate { value, low, high } = curve.at(12.0).unwrap().survival;
    check("kaplan_meier", &[value, low, high, curve.median()[0].unwrap()], 1e-10);
    let test = log_rank(&followed(), &Vec::from_iter((0..90).map(|row| row % 3))).unwrap();
    check("log_rank", &[test.statistic, test.p], 1e-10);
    assert_eq!((mann_whitney(&[1.0; 90], &labels()), spearman(&[1.0; 90], &stored("time"))), (None, None));
    assert_eq!(log_rank(&followed(), &[0; 90]), None);
}

#[test]
fn classification_matches_scikit_learn() {
    let (chances, labels) = (stored("chance"), labels());
    let Classification { precision, recall, f1, .. } = classify(&chances, &labels, 0.3);
    let area = auc(&chances, &labels).map(|ranking| ranking.value);
    check(
        "classification",
        &[precision, recall, f1, Some(brier_score(&chances, &labels)), area].map(Option::unwrap),
        1e-12,
    );
    let share = Estimate::proportion(7.0, 30.0);
    check("wilson", &[share.low, share.high], 1e-12);
}

#[test]
fn decisions_match_worked_cases() {
    // At odds of 1 to 4, two hits and one false alarm among five are worth (2 - 1/4) / 5.
    let (chances, labels) = ([0.1, 0.1, 0.3, 0.6, 0.9], [true, false, false, true, true]);
    assert!((net_benefit(&chances, &labels, 0.2) - 0.35).abs() < 1e-12);
    let bins = calibration_curve(&chances, &labels, 2);
    assert_eq!(bins.iter().map(|bin| (bin.count, bin.observed.value)).collect::<Vec<_>>(), [(2, 0.5), (3, 2.0 / 3.0)]);
    // Of 50 events 15 move up and 5 down; of 50 others 5 move up and 15 down. Each half has variance 0.0072.
    let index = net_reclassification([(20, 0.25), (60, 0.5), (20, 0.75)]).unwrap();
    assert!((index.value - 0.4).abs() < 1e-12 && (index.high - 0.4 - 1.959_964 * 0.12).abs() < 1e-6);
}

#[test]
fn transforms_match_scikit_learn() {
    let skews: [fn(f64) -> f64; 4] = [|x| (2.0 * x).exp(), |x| x.exp() - 2.0, |x| -x.exp(), |x| 1e9 * x.exp()];
    let transformed = features()
        .columns()
        .zip(skews)
        .flat_map(|(column, skew)| {
            let mut values: Vec<f64> = column.iter().map(|&x| skew(x)).chain([f64::NAN]).collect();
            yeo_johnson(&mut values);
            assert_eq!(values[90], 0.0);
            values[..3].to_vec()
        })
        .collect::<Vec<_>>();
    check("yeo_johnson", &transformed, 1e-5);
    let [first, second] = &principal_components(features(), 2)[..] else { panic!() };
    check("pca", &[first.explained, second.explained, first.scores[0], second.scores[0]], 1e-6);
}

#[test]
fn boosting_matches_scikit_survival_and_survives_saving() {
    let trees = boosted_cox(&features(), &followed(), Settings { trees: 10, leaf_size: 5 });
    check("boosted", &trees.predict(&features())[..10], 1e-6);
    assert_eq!(Trees::from_numbers(&trees.to_numbers(), 7), Some(trees.clone()));
    assert_eq!((Trees::from_numbers(&trees.to_numbers(), 1), Trees::from_numbers(&[0.0, 1.0, 0.5], 7)), (None, None));
}

#[test]
fn a_forest_finds_two_groups_and_their_own_hazards() {
    // One group fails evenly over days 1 to 100 and the other over days 101 to 200.
    let followed: Vec<_> = (1..=200).map(|day| Followed { time: day.into(), event: true }).collect();
    let groups = Matrix::from_columns(200, [(0..200).map(|row| f64::from(row >= 100))]);
    let forest = Forest::fit(&groups, &followed, Settings { trees: 300, leaf_size: 3 }, 1);
    let (hazards, risks) = (forest.hazards(&groups, &[50.0, 150.0]), forest.trees.predict(&groups));
    assert!((hazards[0][0] - 2_f64.ln()).abs() < 0.02 && (hazards[199][1] - 2_f64.ln()).abs() < 0.02, "{hazards:?}");
    assert!(hazards[199][0] == 0.0 && risks[0] > 4.0 * risks[199]);
}

#[test]
fn the_log_rank_cut_off_is_where_the_hazard_steps() {
    let risks = Vec::from_iter((0..100).map(f64::from));
    let time = |number: usize| (1 + number * 37 % 20) as f64 * if number < 70 { 30.0 } else { 1.0 };
    let followed = Vec::from_iter((0..100).map(|number| Followed { time: time(number), event: true }));
    assert!((69.0..70.0).contains(&log_rank_cut_off(&risks, &followed)));
}

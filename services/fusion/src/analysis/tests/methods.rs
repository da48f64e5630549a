use immunofuse_domain::Outcome;

use super::*;
use crate::training::{Fold, Scored};

#[test]
fn every_method_comes_near_the_planted_signal_and_its_saved_model_does_as_well_elsewhere() {
    let (here, elsewhere) = (table(300, -1.0, 1), table(600, -1.0, 2));
    // What the signal itself reaches.
    let ceiling = |table: &[String], outcome: &str| {
        let design: Design = serde_json::from_value(design("auto", outcome, &["a=signal"])).unwrap();
        let data = Dataset::gather(&cohort(&members(&[table]).unwrap()), &design, &Breakdown::default()).unwrap();
        let risks = data.parts[0].raw.values.column(0).iter().map(|signal| Some(-signal)).collect();
        Scored::new(data.patients.sample(), vec![risks]).ranking().unwrap().value
    };
    for (method, outcome) in each_method() {
        let model = train(&[&here], design(method, outcome, &["a=signal", "b=noise"])).unwrap();
        let validation = &model.card.validation[0];
        let tested = analyse(&[&elsewhere], json!({"task": "evaluate", "model": "m"}), Some(&model)).unwrap().report;
        let gaps = [
            ceiling(&here, outcome) - validation.auc.or(validation.c_index).unwrap(),
            ceiling(&elsewhere, outcome) - ranking(&tested),
        ];
        assert!(gaps.iter().all(|gap| (-0.01..0.04).contains(gap)), "{method}: {gaps:?}");
        let calibration = tested.assessment.unwrap().calibration.unwrap();
        assert!((calibration.mean_predicted - calibration.observed).abs() < 0.07, "{method}: {calibration:?}");
    }
}

#[test]
fn a_cox_model_gives_the_planted_hazard_ratio_and_curve() {
    let task = json!({"task": "train", "name": "m", "design": design("cox", "os", &["a=signal,noise"])});
    let Finished { report, bundle } = analyse(&[&table(2_000, 0.0, 1)], task, None).unwrap();
    let ratio = report.coefficients[0].ratio.unwrap();
    assert!(
        ratio.low < (-1.0_f64).exp() && (-1.0_f64).exp() < ratio.high && ratio.high - ratio.low < 0.06,
        "{ratio:?}"
    );

    let case = ["case_id,signal,noise".to_owned(), "A,0.5,0".to_owned()];
    let prediction = predict(&Model::trained("m", bundle.unwrap()), &[&case]).remove(0).unwrap();
    let (curve, hazard) = (&prediction.survival[0], 0.1 * (-0.5_f64).exp());
    assert_eq!((prediction.risk, prediction.response_probability), (Some(curve.hazard_ratio), None));
    assert!(
        curve.points.iter().all(|point| (point.probability - (-hazard * point.months).exp()).abs() < 0.025),
        "{curve:?}"
    );
    assert!(
        (curve.median_months.unwrap() - 2_f64.ln() / hazard).abs() < 0.8 && curve.points.last().unwrap().months == 30.0
    );
}

#[test]
fn each_combination_is_calibrated_on_its_own_merit() {
    let model = train(&[&table(150, -1.0, 1)], design("dyam", "response", &["a=signal,constant", "b=noise", "c=rare"]))
        .unwrap();
    let head = &model.bundle().unwrap().manifest.heads[0];
    let informative: Vec<_> = head
        .calibrations
        .combinations
        .iter()
        .map(|c| (c.modalities.join("+"), c.calibrator.slope().is_informative()))
        .collect();
    assert_eq!(informative, [("a".into(), true), ("b".into(), false), ("a+b".into(), true)]);
    assert_eq!((head.modalities[0].features.len(), &model.card.cancer_types[..]), (1, &["NSCLC".to_owned()][..]));
}

#[test]
fn row_order_and_threads_change_no_bit_of_a_bundle() {
    let (forwards, mut backwards) = (table(80, -1.0, 1), table(80, -1.0, 1));
    backwards[1..].reverse();
    for (method, outcome) in each_method() {
        let [one, other] = [(&forwards, 1), (&backwards, 3)].map(|(table, threads)| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| train(&[table], design(method, outcome, &["a=signal", "b=noise"]))).unwrap().card.version
        });
        assert_eq!(one, other, "{method}");
    }
}

#[test]
fn nothing_of_a_held_out_patient_reaches_selection_scaling_or_the_fit() {
    let fit = |(method, outcome): (&str, &str), last: &str, lesion_seed: u64| {
        let (mut patients, mut lesions) = lesions::cohort_with_lesions(80, 1);
        patients[80] = format!("P0079,{last}");
        lesions.retain(|row| !row.starts_with("P0079"));
        lesions
            .extend(lesions::cohort_with_lesions(80, lesion_seed).1.into_iter().filter(|row| row.starts_with("P0079")));
        let mut design = design(method, outcome, &["ct=radiomics", "a=age"]);
        design["select"] = json!("stepwise");
        let design: Design = serde_json::from_value(design).unwrap();
        let data = Dataset::gather(&cohort(&members(&[&patients, &lesions]).unwrap()), &design, &Breakdown::default())
            .unwrap();
        let fold = Fold::new(&data, design.select.unwrap(), data.patients.sample(), |place| place == 79, 1);
        let fit = fold.fit(&Candidate::new(&data, Learner::new(&design).unwrap(), &data.groups())).unwrap();
        (fit.predictor.clone(), fit.modalities().cloned().collect::<Vec<_>>(), fit.risks_from(&["ct".into()]).0)
    };
    for method in each_method() {
        assert_eq!(fit(method, "1,29,1,119", 1), fit(method, "0,0.1,0,19", 2), "{method:?}");
    }
}

#[test]
fn stepwise_and_a_lasso_drop_noise_and_a_category_is_read_by_its_levels() {
    let mut draws = Draws::new(5);
    let wide = (0..6)
        .fold(table(400, 0.0, 1), |table, n| with_column(&table, &format!("x{n}"), |_, _| draws.normal().to_string()));
    let band = |_, cells: &[&str]| {
        ["Low", "mid", "HIGH"][(cells[4].parse::<f64>().unwrap() + 1.5).clamp(0.0, 2.0) as usize].to_owned()
    };
    let wide = with_column(&wide, "band", band);
    for (option, value) in [("select", "stepwise"), ("penalty", "lasso")] {
        let mut design = design("cox", "os", &["a=band,x*"]);
        design[option] = json!(value);
        let Finished { report, bundle } =
            analyse(&[&wide], json!({"task": "train", "name": "m", "design": design}), None).unwrap();
        let kept: Vec<_> =
            report.coefficients.iter().filter(|one| one.value != 0.0).map(|one| one.feature.as_str()).collect();
        assert!(kept.starts_with(&["a: band=high", "a: band=low"]) && kept.len() < 7, "{kept:?}");

        let cases = ["case_id,band", "A,high", "B,MID", "C,low", "D,middling"].map(str::to_owned);
        let scored = predict(&Model::trained("m", bundle.unwrap()), &[&cases]);
        assert!(scored[..3].iter().map(|one| one.as_ref().unwrap().score).is_sorted());
        assert!(scored[3].as_ref().unwrap_err().message.contains("only high, low, mid, and not 'middling'"));
    }
}

#[test]
fn recalibration_makes_a_new_version_with_the_sites_rate_and_the_same_order() {
    let (site, later) = (table(500, 1.0, 2), table(2_000, 1.0, 3));
    let task = json!({"task": "train", "name": "m", "design": design("logistic", "response", &["a=signal"]), "purpose": {"curves": ["os"]}});
    let original = Model::trained("m", analyse(&[&table(300, -1.0, 1)], task, None).unwrap().bundle.unwrap());
    let recalibrated = |model: &Model, table: &[String]| {
        analyse(&[table], json!({"task": "recalibrate", "model": "m", "name": "n"}), Some(model))
            .map(|made| Model::trained("n", made.bundle.unwrap()))
    };
    let local = recalibrated(&original, &site).unwrap();
    assert_eq!(
        (local.card.recalibrated_from.as_ref(), local.outcomes()),
        (Some(&original.card.version), vec![Outcome::Response, Outcome::Os])
    );
    let evaluate = |model, table: &[String], outcome| {
        analyse(&[table], json!({"task": "evaluate", "model": "m", "outcome": outcome}), Some(model)).unwrap().report
    };
    for outcome in ["response", "os"] {
        let [before, after] = [&original, &local].map(|model| evaluate(model, &later, outcome));
        assert_eq!(ranking(&before), ranking(&after));
        let error = |report: Report| {
            report.assessment.unwrap().calibration.map(|it| (it.mean_predicted - it.observed).abs()).unwrap()
        };
        assert!(error(before) > 0.2 && error(after) < 0.04, "{outcome}");
    }
    assert!(evaluate(&local, &site, "response").notes.concat().contains("not an external test"));
    let heads = |model: &Model| model.bundle().unwrap().manifest.heads.clone();
    assert_eq!(heads(&recalibrated(&local, &later).unwrap()), heads(&recalibrated(&original, &later).unwrap()));
    assert!(recalibrated(&original, &site[..30]).err().unwrap().message.contains("recalibration needs 20 of each"));
}

#[test]
fn a_damaged_or_newer_bundle_is_refused() {
    let model = train(&[&table(60, 0.0, 1)], design("dyam", "response", &["a=signal"])).unwrap();
    let [(_, weights), (_, manifest)] = &model.bundle().unwrap().files().0[..] else { panic!("two files") };
    let edited = |old: &str, new: &str| {
        Bundle::from_files(String::from_utf8_lossy(manifest).replace(old, new).into(), &|_| Ok(weights.to_vec()))
    };
    assert!(edited("\"format_version\": 1", "\"format_version\": 2").unwrap_err().message.contains("upgrade"));
    assert!(edited("\"dyam\"", "\"mil\"").unwrap_err().message.contains("does not fit the inputs"));
    assert!(
        Bundle::from_files(manifest.to_vec(), &|_| Ok(weights[1..].into())).unwrap_err().message.contains("damaged")
    );
}

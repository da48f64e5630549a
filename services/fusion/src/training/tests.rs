use immunofuse_domain::{Outcome, cohort};

use super::*;

const SETTINGS: Settings = Settings { method: Method::Dyam, folds: 5, repeats: 2, seed: 3 };

/// `signal` tells who responds, `noise` does not, and `rare` is known for eight patients.
fn rows() -> Vec<String> {
    let row = |n: u32| {
        let (responder, scatter) = (u32::from(n.is_multiple_of(3)), f64::from(n * 37 % 101) / 101.0);
        let rare = if n < 8 { n.to_string() } else { String::new() };
        format!("P{n},{responder},{},{},{rare},7,NSCLC", f64::from(responder) * 0.6 + scatter, n * 53 % 97)
    };
    (0..120).map(row).collect()
}

fn gather(rows: &[String], specs: &[&str]) -> Result<Dataset> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("patient_id,responder,signal,noise,rare,constant,cancer_type\n{}", rows.join("\n")))
        .unwrap();
    let specs: Vec<ModalitySpec> = specs.iter().map(|spec| spec.parse().unwrap()).collect();
    Dataset::gather(&cohort::read(file.path(), &[], None, None)?, Outcome::Response, &specs, Default::default(), |_| {
        unreachable!("there are no files")
    })
}

#[test]
fn each_combination_is_calibrated_on_its_own_merit() {
    let data = gather(&rows(), &["a=signal,constant", "b=noise", "c=rare"]).unwrap();
    let manifest = train(&data, SETTINGS, data.population.clone()).unwrap().manifest;
    let informative: Vec<_> =
        manifest.combinations.iter().map(|c| (c.modalities.join("+"), c.calibration.is_informative())).collect();
    assert_eq!(informative, [("a".into(), true), ("b".into(), false), ("a+b".into(), true)]);
    // Two uniform spreads 0.6 apart have an AUC of 0.92.
    assert!((manifest.validation.auc - 0.92).abs() < 0.06, "{}", manifest.validation.auc);
    assert_eq!((manifest.modalities[0].features.len(), manifest.population.cancer_types), (1, vec!["NSCLC".into()]));
}

#[test]
fn row_order_and_threads_change_no_bit_of_a_bundle() {
    let version = |rows: &[String], threads: usize| {
        let data = gather(rows, &["a=signal", "b=noise"]).unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| train(&data, SETTINGS, Population::default())).unwrap().version()
    };
    assert_eq!(version(&rows(), 1), version(&rows().into_iter().rev().collect::<Vec<_>>(), 3));
}

#[test]
fn nothing_of_a_held_out_patient_reaches_the_fit() {
    let fit = |last: &str| {
        let mut rows = rows();
        rows[99] = last.to_owned();
        let data = gather(&rows, &["a=signal", "b=noise"]).unwrap();
        let fit = Fit::new(&data, (0..120).map(|row| row < 119).collect(), Method::Dyam, 1).unwrap();
        (fit.network.to_safetensors().unwrap(), fit.score(AS_GIVEN).unwrap().0, fit.modalities)
    };
    assert_eq!(fit("P99,1,900,-5,,7,NSCLC"), fit("P99,0,0.5,40,,7,NSCLC"));
}

#[test]
fn unfit_cohorts_are_refused_by_cause() {
    let refusal = |rows: &[String], spec| {
        gather(rows, &[spec]).and_then(|data| cross_validate(&data, SETTINGS)).unwrap_err().message
    };
    assert!(refusal(&rows()[..9], "a=signal").contains("3 patients with the outcome"));
    assert!(refusal(&rows(), "a=responder").contains("is an outcome"));
    assert!(
        refusal(&[rows(), vec!["Q,1,high,1,,7,NSCLC".into()]].concat(), "a=signal")
            .contains("line 122: signal: 'high'")
    );
}

#[test]
fn a_damaged_or_newer_bundle_is_refused() {
    let data = gather(&rows(), &["a=signal"]).unwrap();
    let bundle = train(&data, SETTINGS, Population::default()).unwrap();
    let [(_, weights), (_, manifest)] = bundle.files();
    let newer = String::from_utf8_lossy(manifest).replace("\"format_version\": 1", "\"format_version\": 2");
    assert!(Bundle::from_files(newer.into(), weights.into()).unwrap_err().message.contains("upgrade"));
    assert!(Bundle::from_files(manifest.into(), weights[1..].into()).unwrap_err().message.contains("damaged"));
}

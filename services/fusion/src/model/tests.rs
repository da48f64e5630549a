use immunofuse_domain::Value;

use super::*;

fn predict(model: &str, cancer_type: &str, facts: &[(&str, &str)]) -> Result<Prediction> {
    let mut case = Case { cancer_type: Some(cancer_type.into()), ..Case::default() };
    facts.iter().for_each(|(name, text)| case.clinical.insert(name, Value::Text((*text).into())).unwrap());
    let model = Model::open(model)?;
    model.predict(&case, &model.plan(&case)?, &[])
}

fn codes(prediction: &Prediction) -> Vec<&str> {
    prediction.warnings.iter().map(|warning| warning.code.as_str()).collect()
}

#[test]
fn nsclc_gives_a_probability_from_any_subset_of_its_inputs() {
    let facts = [
        ("pdl1_tps", "60"),
        ("tmb", "9.7"),
        ("stk11_driver", "0"),
        ("albumin_g_dl", "4"),
        ("dnlr", "2"),
        ("therapy_line", "1"),
    ];
    for subset in 1..1 << facts.len() {
        let given: Vec<_> = (0..facts.len()).filter(|fact| subset >> fact & 1 == 1).map(|fact| facts[fact]).collect();
        let prediction = predict("nsclc", "NSCLC", &given).unwrap();
        let (probability, interval) =
            (prediction.response_probability.unwrap(), prediction.probability_interval.unwrap());
        assert!(
            0.05 < interval.low && interval.low < probability && probability < interval.high && interval.high < 0.8
        );
        let [pfs, os] = &prediction.survival[..] else { panic!("{given:?}") };
        assert!(pfs.points.iter().zip(&os.points).all(|(pfs, os)| pfs.probability < os.probability), "{given:?}");
        assert!(os.points.iter().rev().map(|point| point.probability).is_sorted() && os.at(24.0).is_some());
    }
    let probability = |tps| predict("nsclc", "NSCLC", &[("pdl1_tps", tps)]).unwrap().response_probability.unwrap();
    assert!(probability("90") > 2.0 * probability("0"));
    let [from_nlr, from_dnlr] = [("nlr", "5"), ("dnlr", "2.5")].map(|fact| predict("nsclc", "NSCLC", &[fact]).unwrap());
    assert!(from_nlr.score == from_dnlr.score && from_nlr.unused.is_empty() && from_dnlr.unused.is_empty());
    assert!(codes(&from_dnlr).contains(&"derived") && !codes(&from_nlr).contains(&"derived"));
}

#[test]
fn pfs_is_never_above_os_even_for_a_frail_patient_with_a_promising_tumour() {
    let facts = [("pdl1_tps", "0"), ("tmb", "90"), ("stk11_driver", "1"), ("albumin_g_dl", "2"), ("nlr", "40")];
    let [pfs, os] = &predict("nsclc", "NSCLC", &facts).unwrap().survival[..] else { panic!() };
    assert!(pfs.points.iter().zip(&os.points).all(|(pfs, os)| pfs.probability <= os.probability));
    assert_eq!(pfs.at(12.0), os.at(12.0));
}

#[test]
fn nsclc_scores_only_whom_it_was_made_for() {
    assert!(predict("nsclc", "Melanoma", &[("tmb", "9")]).unwrap_err().message.contains("is for NSCLC"));
    assert!(
        predict("nsclc", "NSCLC", &[("height", "180")])
            .unwrap_err()
            .message
            .contains("no input that this model can use")
    );

    let facts = [
        ("tmb", "300"),
        ("gene_panel", "TSO500"),
        ("alk_driver", "yes"),
        ("stage", "IB"),
        ("regimen", "Carboplatin + pembrolizumab"),
        ("height", "180"),
    ];
    let prediction = predict("nsclc", "NSCLC", &facts).unwrap();
    assert_eq!(codes(&prediction)[..6], ["driver", "population", "population", "tmb_assay", "imputed", "out_of_range"]);
    assert_eq!(prediction.unused, ["alk_driver", "height"]);
}

#[test]
fn loris_follows_its_published_formulas() {
    let facts =
        [("tmb", "60"), ("pdl1_tps", "50"), ("therapy_line", "2"), ("albumin_g_dl", "4"), ("nlr", "30"), ("age", "90")];
    let logit = |model, cancer_type| {
        let prediction = predict(model, cancer_type, &facts).unwrap();
        assert_eq!(prediction.response_probability, None);
        (prediction.score / (1.0 - prediction.score)).ln()
    };
    // 1.765 + 0.555 - 0.375 + 1.1696 - 0.2575 - 1.5593, and 1.855 - 0.8775 + 2.1528 - 0.825 + 0.4165 + 0.5451 - 2.0886.
    assert!((logit("loris-nsclc", "NSCLC") - 1.2978).abs() < 1e-12);
    assert!((logit("loris-pancancer", "Renal") - 1.1783).abs() < 1e-12);
    assert!(predict("loris-pancancer", "CNS", &facts).is_err());
    assert!(predict("loris-nsclc", "NSCLC", &facts[..3]).unwrap_err().message.ends_with("lacks albumin_g_dl, nlr"));
}

#[test]
fn lipi_counts_strict_excesses() {
    for (dnlr, ldh, group) in [("3", "250", "good"), ("3.1", "250", "intermediate"), ("3.1", "251", "poor")] {
        let prediction = predict("lipi", "NSCLC", &[("dnlr", dnlr), ("ldh_u_l", ldh), ("ldh_upper_limit_u_l", "250")]);
        assert_eq!(prediction.unwrap().group.unwrap(), group);
    }
}

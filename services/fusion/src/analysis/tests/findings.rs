//! What a report says of a risk.

use super::*;

#[test]
fn a_score_that_works_under_one_treatment_only_has_an_interaction() {
    let (treated, untreated) = (table(300, 0.0, 1), table(300, 0.0, 2));
    let swapped = untreated[1..].iter().map(|row| {
        let mut cells: Vec<&str> = row.split(',').collect();
        cells.swap(4, 5);
        cells.join(",").replacen('P', "Q", 1)
    });
    let both = with_column(&[treated, swapped.collect()].concat(), "arm", |_, cells| {
        if cells[0].starts_with('P') { "ICI" } else { "radiotherapy" }.into()
    });
    let both = with_column(&both, "side", |n, _| ["left", "right"][n % 2].into());
    for (method, outcome) in [("logistic", "response"), ("cox", "os")] {
        let breakdown = json!({"treatment": "arm", "subgroups": ["side"], "covariates": ["noise", "side"]});
        let task =
            json!({"task": "cross-validate", "design": design(method, outcome, &["a=signal"]), "breakdown": breakdown});
        let assessment = analyse(&[&both], task, None).unwrap().report.assessment.unwrap();
        let treatment = assessment.treatment.unwrap();
        let [ici, radiotherapy] = [0, 1].map(|arm| treatment.groups[arm].ratio.unwrap());
        assert!(treatment.interaction_p.unwrap() < 1e-6 && assessment.subgroups[0].interaction_p.unwrap() > 0.05);
        assert!(ici.low > 2.0 && radiotherapy.low < 1.0 && 1.0 < radiotherapy.high, "{ici:?} {radiotherapy:?}");

        // Under radiotherapy it is the other column that carries the signal.
        let os = &assessment.survival[0];
        let significant: Vec<_> =
            os.adjusted.iter().map(|effect| (effect.name.as_str(), effect.p.unwrap() < 0.01)).collect();
        assert_eq!(significant, [("risk, per SD", true), ("noise, per SD", true), ("side: left against right", false)]);
        assert!(os.quartiles.iter().all(|group| group.patients == 150) && os.log_rank.unwrap().p < 1e-6);
        assert!(os.quartiles[0].median[0] > os.quartiles[3].median[0]);
    }
}

#[test]
fn a_study_compares_every_combination_and_shows_which_modality_matters() {
    // PD-L1 is known for four patients in five, and is the signal seen through noise.
    let tps = |n: usize, cells: &[&str]| {
        let seen: f64 = cells[4..6].iter().map(|cell| cell.parse::<f64>().unwrap()).sum();
        if n.is_multiple_of(5) { String::new() } else { format!("{:.0}", (50.0 + 12.0 * seen).clamp(1.0, 100.0)) }
    };
    let mut table = with_column(&table(300, -1.0, 1), "pdl1_tps", tps);
    table[0] = table[0].replace("os_", "pfs_");
    let mut design = design("dyam", "response", &["a=signal", "b=noise", "pdl1=pdl1_tps"]);
    (design["permutations"], design["subsamples"]) = (json!(9), json!(20));
    let report = analyse(&[&table], json!({"task": "study", "design": design.clone()}), None).unwrap().report;
    let study = report.study.as_ref().unwrap();
    let dyam: Vec<_> = study.models.iter().filter(|model| model.method == "dyam").collect();
    assert_eq!(
        Vec::from_iter(dyam.iter().map(|model| model.modalities.join("+"))),
        ["a", "b", "pdl1", "a+b", "a+pdl1", "b+pdl1", "a+b+pdl1"]
    );
    assert_eq!((dyam[2].patients, dyam[6].ranking.value), (240, ranking(&cross_validate(&[&table], design).unwrap())));

    let (signal, noise) = (dyam[0], dyam[1]);
    assert!(signal.stability.permutations.unwrap().p == 0.1 && noise.stability.permutations.unwrap().p > 0.1);
    assert!((signal.stability.subsamples.unwrap().mean - signal.ranking.value).abs() < 0.04);
    let (ahead, behind) = (&signal.comparisons[0], &noise.comparisons[0]);
    assert!(ahead.lead.low > 0.0 && behind.lead.high < 0.0 && ahead.patients == 240 && ahead.q >= ahead.p);
    assert!(ahead.net_reclassification.unwrap().value > 0.0 && behind.net_reclassification.unwrap().high < 0.0);
    assert!(study.correlations.iter().any(|one| one.between == ["pdl1", "PD-L1 TPS"] && one.spearman > 0.98));

    let ends = |place: usize| [0, 8, 16].map(|step| study.alpine[place].points[step].auc.value);
    let ([without_signal, as_fitted, only_signal], [_, _, mostly_noise]) = (ends(0), ends(1));
    assert!((as_fitted - ranking(&report)).abs() < 1e-12 && only_signal > as_fitted);
    assert!(without_signal.max(mostly_noise) < as_fitted - 0.05, "{:?}", [ends(0), ends(1)]);
}

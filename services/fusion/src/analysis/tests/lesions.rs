use super::*;

const NOISE_FEATURES: usize = 24;

/// Each patient has a lung lesion or two, and most a node; a few have a pleural one. `good` rises with response in the
/// lung and falls in a node. `shaky` is as good but moves with the contour, and `spiky` has one wild lesion.
pub fn cohort_with_lesions(count: usize, seed: u64) -> (Vec<String>, Vec<String>) {
    let noise: String = (0..NOISE_FEATURES).map(|n| format!(",n{n}")).collect();
    let mut patients = vec!["case_id,responder,os_months,os_event,age".to_owned()];
    let (mut lesions, mut draws) =
        (vec![format!("case_id,label,site,perturbation,good,shaky,spiky{noise}")], Draws::new(seed));
    for n in 0..count {
        let signal = draws.normal();
        patients.push(format!("P{n:04},{},{:.0}", draws.outcomes(3.0 * signal), 65.0 + 8.0 * draws.normal()));
        let sites = [("lung", true), ("lung", n % 3 == 0), ("node", n % 4 > 0), ("pleura", n < 4)];
        for (label, (site, _)) in sites.into_iter().enumerate().filter(|(_, (_, has))| *has) {
            let seen = if site == "node" { -signal } else { signal };
            let mut values: Vec<f64> = (0..3 + NOISE_FEATURES)
                .map(|at| if at < 3 { seen + 0.3 * draws.normal() } else { draws.normal() })
                .collect();
            values[2] += if n == 5 { 500.0 } else { 0.0 };
            for perturbation in 0..4 {
                let moved = values
                    .iter()
                    .enumerate()
                    .map(|(at, value)| value + draws.normal() * if at == 1 { 0.4 } else { 0.05 });
                lesions.push(format!(
                    "P{n:04},{label},{site},{perturbation}{}",
                    String::from_iter(moved.map(|value| format!(",{value:.3}")))
                ));
            }
        }
    }
    (patients, lesions)
}

#[test]
fn each_site_is_a_modality_that_keeps_what_is_tame_robust_and_useful() {
    let (patients, lesions) = cohort_with_lesions(160, 1);
    let report =
        |method| cross_validate(&[&patients, &lesions], design(method, "response", &["ct=radiomics"])).unwrap();
    let [dyam, average, mil] = ["dyam", "logistic-average", "mil"].map(report);
    assert_eq!(Vec::from_iter(dyam.modalities.keys()), ["ct_nodal", "ct_parenchymal"]);
    assert!(dyam.notes.concat().contains("too few patients: ct_pleural"));
    for selected in &dyam.selection {
        assert_eq!((selected.features, selected.without_outliers, selected.robust), (27, Some(26), Some(25)));
        assert_eq!(selected.shares[0], ("good".to_owned(), 1.0));
        assert!(selected.kept < 16.0 && selected.shares.iter().all(|(name, _)| name != "shaky"), "{selected:?}");
    }
    // MIL is not told the sites, between which the feature's meaning is reversed.
    assert!(
        ranking(&dyam).min(ranking(&average)) > 0.85 && ranking(&mil) < 0.8,
        "{:?}",
        [&dyam, &average, &mil].map(ranking)
    );
    assert_eq!(Vec::from_iter(mil.modalities.keys()), ["ct"]);
}

#[test]
fn a_saved_model_reads_lesions_by_site_and_never_guesses_one() {
    let (patients, lesions) = cohort_with_lesions(160, 1);
    let model = train(&[&patients, &lesions], design("logistic-average", "response", &["ct=good"])).unwrap();
    let cases = ["case_id", "lung", "node", "three", "unsited", "pleural"].map(str::to_owned);
    let rows = [
        "case_id,lesion,site,good",
        "lung,1,PC,1",
        "node,1,LN,1",
        "three,a,PC,1",
        "three,b,LN,1",
        "three,c,PC,1",
        "unsited,1,,1",
        "pleural,1,PL,1",
        "pleural,2,PC,1",
    ];
    let [lung, node, three, unsited, pleural] =
        predict(&model, &[&cases, &rows.map(str::to_owned)]).try_into().unwrap();
    let [lung, node, three, pleural] = [lung, node, three, pleural].map(Result::unwrap);
    assert!(lung.response_probability.unwrap() > 0.8 && node.response_probability.unwrap() < 0.2);
    assert!((three.score - (2.0 * lung.score + node.score) / 3.0).abs() < 1e-12 && three.inputs["good@nodal"] == 1.0);
    assert!(pleural.score == lung.score && pleural.warnings.iter().any(|warning| warning.code == "site_not_modelled"));
    assert!(unsited.unwrap_err().message.contains("lesion_sites"));
}

#[test]
fn the_studys_own_layout_and_any_order_of_rows_give_the_same_model() {
    let (patients, lesions) = cohort_with_lesions(80, 1);
    let tagged = |row: &String| {
        let mut cells: Vec<&str> = row.split(',').collect();
        cells[3] = if cells[3] == "0" { "filtered-radiomics" } else { "pertubation-radiomics" };
        [cells.join(";"), cells.join(";").replace("filtered", "unfiltered")]
            .into_iter()
            .take(1 + usize::from(cells[3].starts_with('f')))
    };
    let header =
        lesions[0].replace("case_id,label,site,perturbation", "main_index,lesion_index,site,job_tag").replace(',', ";");
    let theirs: Vec<String> = [header].into_iter().chain(lesions[1..].iter().rev().flat_map(tagged)).collect();
    let [ours, theirs] =
        [&lesions, &theirs].map(|table| train(&[&patients, table], design("dyam", "response", &[])).unwrap().card);
    assert!(ours == theirs && ours.inputs.contains(&"good".to_owned()));

    let refusal = |lesions: &[String]| {
        cross_validate(&[&patients, lesions], design("dyam", "response", &[])).unwrap_err().message
    };
    assert!(refusal(&[&lesions[..1], &lesions[2..]].concat()).contains("lesion 0 has 0 rows for its contour as drawn"));
    assert!(
        refusal(&[&lesions[..], &[lesions[2].replace("lung", "node")]].concat()).contains("lesion 0 has two sites")
    );
    assert!(
        refusal(&Vec::from_iter(lesions.iter().map(|row| row.replace("P0", "Q0"))))
            .contains("no value of case_id is a case")
    );
}

#[test]
fn selection_among_pure_noise_finds_nothing() {
    // Selecting on everyone first would give an AUC near 0.9.
    let mut draws = Draws::new(2);
    let noise = (0..300).fold(table(100, 0.0, 1), |table, n| {
        with_column(&table, &format!("original_glcm_{n}"), |_, _| format!("{:.3}", draws.normal()))
    });
    let mut design = design("logistic", "response", &["ct=radiomics"]);
    design["permutations"] = json!(20);
    let report = cross_validate(&[&noise], design).unwrap();
    let null = report.stability.permutations.unwrap();
    assert!((null.spread.mean - 0.5).abs() < 0.05 && null.p > 0.05 && report.selection[0].kept > 5.0, "{null:?}");
}

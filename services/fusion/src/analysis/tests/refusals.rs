use super::*;

fn refusal(table: &[String], design: Value) -> String {
    cross_validate(&[table], design).unwrap_err().message
}

fn with_cell(table: &[String], column: usize, value: &str) -> Vec<String> {
    let edited = |row: &String| {
        row.split(',')
            .enumerate()
            .map(|(at, cell)| if at == column { value } else { cell })
            .collect::<Vec<_>>()
            .join(",")
    };
    table[..1].iter().cloned().chain(table[1..].iter().map(edited)).collect()
}

#[test]
fn unfit_cohorts_are_refused_by_cause() {
    let table = table(120, -1.0, 1);
    let added = |name, column: usize, factor: f64| {
        with_column(&table, name, |_, cells| (factor * cells[column].parse::<f64>().unwrap()).to_string())
    };
    let (response, os) =
        (|columns: &str| design("dyam", "response", &[columns]), |columns: &str| design("cox", "os", &[columns]));
    let spared = with_column(&table, "spared", |n, cells| u8::from(cells[3] == "0" && n % 2 == 0).to_string());
    for (table, design, cause) in [
        (with_cell(&table, 1, "0"), response("a=signal"), "one class only"),
        (table[..9].to_vec(), response("a=signal"), "training needs 5 of each"),
        (with_cell(&table, 3, "0"), os("a=signal"), "no events"),
        (with_cell(&table, 3, "2"), os("a=signal"), "os_event: '2' does not say whether there was an event"),
        (with_cell(&table, 2, "-1"), os("a=signal"), "os_months: -1 is before the first dose"),
        (table.clone(), design("cox", "pfs", &[]), "needs the columns pfs_months and pfs_event"),
        (table.clone(), response("a=constant"), "constant, the same for every patient: constant"),
        (added("twice", 4, 2.0), os("a=signal,noise,twice"), "collinear with earlier columns: twice"),
        (spared, os("a=signal,spared"), "perfect separation: the coefficient of spared"),
        ([&table[..], &table[5..6]].concat(), response("a=signal"), "line 122: patient_id repeats line 6"),
        (table.clone(), response("a=responder"), "responder is an outcome"),
        (added("os_days", 2, 30.0), response("a=os_days"), "os_days is an outcome"),
        (added("label", 1, 1.0), response("a=signal,label"), "label is the outcome (response) under another name"),
        (added("days", 2, 30.0), response("a=signal,days"), "days is the outcome (os) under another name"),
        (added("status", 3, -1.0), os("a=signal,status"), "status is the outcome (os) under another name"),
        (added("huge", 4, 1e200), response("a=huge"), "too large"),
        (table.clone(), response("a=log(signal)"), "log(signal) needs values that are not negative"),
        ([&table[..], &["Q,1,3,1,high,1,,7,NSCLC".into()]].concat(), response("a=signal"), "line 122: signal: 'high'"),
        (table.clone(), design("cox", "response", &[]), "cox predicts pfs or os"),
        (table.clone(), json!({"method": "dyam", "penalty": "lasso"}), "take a penalty"),
        (table.clone(), json!({"repeats": 4_000_000_000_u32}), "at most 100000 folds"),
    ] {
        let message = refusal(&table, design);
        assert!(message.contains(cause), "{message}");
    }
    assert!("marker=os_months".parse::<cohort::Rename>().unwrap_err().message.contains("is an outcome"));
}

#[test]
fn a_penalised_method_notes_separation_and_collinearity_and_stays_short_of_certainty() {
    let table = with_column(&table(120, -1.0, 1), "marker", |n, cells| {
        (n as f64 / 200.0 + cells[1].parse::<f64>().unwrap()).to_string()
    });
    let table = with_column(&table, "twice", |_, cells| (2.0 * cells[5].parse::<f64>().unwrap()).to_string());
    let mut design = design("logistic", "response", &["a=marker,noise,twice"]);
    let notes = cross_validate(&[&table], design.clone()).unwrap().notes.concat();
    assert!(
        notes.contains("perfect separation of the outcome by marker") && notes.contains("adding nothing: twice"),
        "{notes}"
    );
    let scored = predict(&train(&[&table], design.clone()).unwrap(), &[&table]);
    assert!(scored.iter().all(|one| (0.0001..0.9999).contains(&one.as_ref().unwrap().response_probability.unwrap())));

    (design["penalty"], design["modalities"]) = (json!("none"), json!(["a=marker"]));
    assert!(refusal(&table, design).contains("perfect separation"));
}

#[test]
fn a_patient_entered_twice_is_never_on_both_sides_of_a_split() {
    // A forest that could remember the twin would rank pure noise almost perfectly.
    let once = table(100, 0.0, 1);
    let twice = [once.clone(), once[1..].iter().map(|row| row.replacen('P', "Q", 1)).collect()].concat();
    let mut courses = with_column(&twice, "case_id", |n, _| n.to_string());
    courses[101..].iter_mut().for_each(|row| *row = row.replacen('Q', "P", 1));
    for (table, note) in
        [(twice, "100 row(s) duplicate another patient's"), (courses, "100 case(s) repeat a patient_id")]
    {
        let mut design = design("survival-forest", "os", &["a=noise"]);
        design["leaf_size"] = json!(1);
        let report = cross_validate(&[&table], design).unwrap();
        assert!(
            ranking(&report) < 0.6 && report.notes.concat().contains(note),
            "{} {:?}",
            ranking(&report),
            report.notes
        );
    }
}

#[test]
fn small_and_degenerate_cohorts_give_numbers_or_a_refusal() {
    let (mut finished, methods) = (0, Vec::from_iter(each_method()));
    for seed in 0..120 {
        let (random, (method, outcome)) = (&mut Draws::new(seed).0, methods[seed as usize % methods.len()]);
        let mut rows =
            vec!["case_id,responder,pfs_months,pfs_event,os_months,os_event,tmb,pdl1_tps,age,wild".to_owned()];
        let (spread, gaps) = (random.random_range(1..6), random.random_range(0.0..0.7));
        for n in 0..random.random_range(11..30) {
            let [responder, pfs, pfs_event, os, os_event] =
                [1, spread, 1, spread, 1].map(|most| random.random_range(0..=most));
            let mut cell = |scale: f64| {
                if random.random_bool(gaps) {
                    String::new()
                } else {
                    (scale * f64::from(random.random_range(0..=spread)).powi(2)).to_string()
                }
            };
            rows.push(format!(
                "{n},{responder},{pfs},{pfs_event},{os},{os_event},{},{},{},{}",
                cell(1.0),
                cell(1.0),
                cell(4.0),
                cell(1e30)
            ));
        }
        let mut design = design(method, outcome, &["a=tmb,wild", "b=pdl1_tps"]);
        (design["folds"], design["permutations"], design["subsamples"]) = (json!(2 + seed % 3), json!(1), json!(1));
        let trained = analyse(
            &[&rows],
            json!({"task": "train", "name": "m", "design": design, "purpose": {"curves": ["pfs"]}}),
            None,
        );
        let mut results = vec![analyse(&[&rows], json!({"task": "study", "design": design}), None).map(drop)];
        results.push(trained.and_then(|trained| {
            let model = Model::trained("m", trained.bundle.unwrap());
            let shown = format!("{:?}", predict(&model, &[&rows]));
            assert!(!shown.contains("NaN") && !shown.contains(": inf") && !shown.contains("Internal"), "{shown}");
            analyse(&[&rows], json!({"task": "evaluate", "model": "m"}), Some(&model)).map(drop)
        }));
        finished += results.iter().flatten().count();
        assert!(
            results
                .iter()
                .all(|one| one.as_ref().err().is_none_or(|error| error.kind == immunofuse_domain::ErrorKind::Invalid)),
            "{seed}: {results:?}"
        );
    }
    assert!(finished > 120, "{finished}");
}

use rand::{RngExt, SeedableRng};

use super::*;

fn assert_close(ours: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(ours.len(), expected.len());
    assert!(ours.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "{ours:?} for {expected:?}");
}

fn inputs(modalities: &[(Matrix, Vec<bool>)]) -> Vec<Input<'_>> {
    modalities.iter().map(|(features, present)| Input { features, present }).collect()
}

/// One case's score, and each modality's risk and weight.
fn score(parameters: &[f64], case: &[(&[f64], bool)]) -> (f64, Vec<f64>, Vec<f64>) {
    let modalities: Vec<_> = case.iter().map(|(row, has)| (Matrix::from_rows(row.len(), &[row]), vec![*has])).collect();
    let sizes: Vec<usize> = case.iter().map(|(row, _)| row.len()).collect();
    let votes = Dyam::new(&sizes, Gate::Attention, parameters.to_vec()).unwrap().votes(&inputs(&modalities));
    let total: f64 = votes.iter().map(|votes| votes.weights[0]).sum();
    let (risks, attention) = votes.iter().map(|votes| (votes.risks[0], votes.weights[0] / total)).unzip();
    (weighted_mean(&votes, 1)[0], risks, attention)
}

/// 60 cases in modalities of 2, 1 and 3 features. Only the first feature bears on the event.
fn cohort() -> (Vec<(Matrix, Vec<bool>)>, Vec<bool>) {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(7);
    let modalities = [2, 1, 3].map(|size| {
        let columns = (0..size).map(|_| Vec::from_iter((0..60).map(|_| random.random_range(-1.0..1.0))));
        (Matrix::from_columns(60, columns), (0..60).map(|case| size == 2 || (case + size) % 5 != 0).collect())
    });
    let events = modalities[0].0.column(0).iter().map(|value| *value < 0.4).collect();
    (modalities.into(), events)
}

#[test]
fn the_worked_case_matches() {
    // Expected values are from an independent implementation, given to eight decimals.
    let parameters = [0.4, -0.3, 0.1, 1.0, 0.2, 0.0, -0.6, 0.0, 0.5, -0.2, 0.7, 0.3, 0.9, 0.4];
    let (score, risks, attention) = score(&parameters, &[(&[0.5, -1.0], true), (&[2.0], true), (&[5.0], false)]);
    assert_close(&[risks[0], risks[1], score], &[0.53704957, -0.83365461, -0.28951319], 1e-8);
    assert_close(&attention, &[0.39697947, 0.60302053, 0.0], 1e-8);
}

#[test]
fn a_single_modality_scores_its_own_risk() {
    assert_close(&[score(&[0.5, 0.1, -90.0, 0.0], &[(&[2.0], true)]).0], &[1.1_f64.tanh()], 1e-15);
    assert_eq!(Dyam::new(&[2], Gate::Attention, vec![0.0; 4]), None);
}

#[test]
fn attention_sums_to_one_however_extreme_the_gates() {
    let parameters = [0.1, 0.0, 1.0, 0.0, 0.1, 0.0, 1.0, 0.0];
    assert_close(&score(&parameters, &[(&[-1e6], true), (&[0.0], false)]).2, &[1.0, 0.0], 1e-12);
    assert_close(&score(&parameters, &[(&[1e6], true), (&[3e6], true)]).2, &[0.25, 0.75], 1e-12);
}

#[test]
fn the_loss_is_the_papers_and_every_weight_gets_its_gradient() {
    let ((modalities, events), parameters) =
        (cohort(), Vec::from_iter((0..18).map(|at| (at as f64 * 1.7 + 0.3).sin())));
    let scores = weighted_mean(
        &Dyam::new(&[2, 1, 3], Gate::Attention, parameters.clone()).unwrap().votes(&inputs(&modalities)),
        60,
    );
    let with = events.iter().filter(|event| **event).count() as f64;
    let misfit = scores.iter().zip(&events).map(|(score, &event)| {
        let chance = 1.0 / (1.0 + (-score).exp());
        if event { -(60.0 - with) / with * chance.ln() } else { -(1.0 - chance).ln() }
    });
    let heads = [0..2, 3..5, 6..7, 8..9, 10..13, 14..17];
    let norms: f64 = heads.into_iter().map(|head| parameters[head].iter().map(|w| w * w).sum::<f64>().sqrt()).sum();
    let training = Training::new(&inputs(&modalities), Gate::Attention, &events);
    let gradient = adam::check(training, &parameters, misfit.sum::<f64>() / 60.0 + 0.001 * norms);
    crate::graph::check(&parameters, &gradient, 1e-12, |parameters| {
        let graph = Graph::new(&inputs(&modalities), Gate::Attention, parameters.device())?;
        assert_close(&weighted_mean(&graph.votes(parameters)?, 60), &scores, 1e-12);
        graph.loss(parameters, &adam::signed_weights(&events))
    });
}

#[test]
fn training_finds_the_signal_and_batching_changes_no_bit() {
    let (modalities, events) = cohort();
    let model = Dyam::fit(&inputs(&modalities), Gate::Attention, &events, 1).unwrap();
    let scores = weighted_mean(&model.votes(&inputs(&modalities)), 60);
    assert!(scores.iter().zip(&events).filter(|(score, event)| (**score > 0.0) == **event).count() >= 48);
    assert_eq!(model, Dyam::fit(&inputs(&modalities), Gate::Attention, &events, 1).unwrap());

    let last: Vec<_> =
        modalities.iter().map(|(features, present)| (features.with_rows(&[59]), vec![present[59]])).collect();
    assert_eq!(weighted_mean(&model.votes(&inputs(&last)), 1), [scores[59]]);
}

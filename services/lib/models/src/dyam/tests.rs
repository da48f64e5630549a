use super::*;

fn assert_close(ours: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(ours.len(), expected.len());
    assert!(ours.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "{ours:?} for {expected:?}");
}

/// 60 cases in modalities of 2, 1 and 3 features. Only the first feature bears on response.
fn cohort() -> (Batch, Vec<bool>) {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let features: Vec<f64> = (0..360).map(|_| random.random_range(-1.0..1.0)).collect();
    let responded = features.chunks(6).map(|row| row[0] > 0.4).collect();
    (Batch { features, present: (0..180).map(|cell| cell % 3 == 0 || cell % 5 != 0).collect() }, responded)
}

#[test]
fn the_worked_case_matches() {
    // Expected values are from an independent implementation, given to eight decimals.
    let weights = vec![0.4, -0.3, -0.6, 0.7, 1.0, 0.2, 0.5, 0.9];
    let model = Dyam::new(&[2, 1, 1], Gate::Attention, weights, vec![0.1, 0.0, 0.3, 0.0, -0.2, 0.4]).unwrap();
    let batch = Batch { features: vec![0.5, -1.0, 2.0, 5.0], present: vec![true, true, false] };
    let output = model.predict(&batch).unwrap().remove(0);
    assert_close(&output.risks, &[0.53704957, -0.83365461, 0.0], 1e-8);
    assert_close(&output.attention, &[0.39697947, 0.60302053, 0.0], 1e-8);
    assert_close(&[output.score], &[-0.28951319], 1e-8);
}

#[test]
fn a_single_modality_scores_its_own_risk() {
    let model = Dyam::new(&[1], Gate::Attention, vec![0.5, -90.0], vec![0.1, 0.0]).unwrap();
    let output = model.predict(&Batch { features: vec![2.0], present: vec![true] }).unwrap().remove(0);
    assert_eq!((output.score, output.attention, model.gate), (1.1_f64.tanh(), vec![1.0], Gate::Off));
}

#[test]
fn attention_sums_to_one_however_extreme_the_gates() {
    let model = Dyam::new(&[1, 1], Gate::Attention, vec![0.1, 0.1, 1.0, 1.0], vec![0.0; 4]).unwrap();
    let batch = Batch { features: vec![-1e6, 0.0, 1e6, 3e6], present: vec![true, false, true, true] };
    let outputs = model.predict(&batch).unwrap();
    assert_close(&[&outputs[0].attention[..], &outputs[1].attention].concat(), &[1.0, 0.0, 0.25, 0.75], 1e-12);
}

#[test]
fn every_weight_gets_the_gradient_that_finite_differences_give() {
    let ((batch, responded), sizes) = (cohort(), [2, 1, 3]);
    let loss_of = |model: &Dyam| {
        let ((features, mask), (signs, weights)) = (model.inputs(&batch).unwrap(), Dyam::targets(&responded).unwrap());
        model.loss(&features, &mask, &signs, &weights).unwrap()
    };
    let model_at = |at: &[f64]| Dyam::new(&sizes, Gate::Attention, at[..12].to_vec(), at[12..].to_vec()).unwrap();
    let point: Vec<f64> = (0..18).map(|place| (f64::from(place) * 1.7 + 0.3).sin()).collect();

    let model = model_at(&point);
    let variables = [&model.weights, &model.biases].map(|tensor| Var::from_tensor(tensor).unwrap());
    let [weights, biases] = variables.each_ref().map(|variable| variable.as_tensor().clone());
    let gradients = loss_of(&Dyam { weights, biases, ..model }).backward().unwrap();
    let flat = |variable: &Var| gradients.get(variable).unwrap().flatten_all().unwrap().to_vec1::<f64>().unwrap();
    let ours: Vec<f64> = variables.iter().flat_map(flat).collect();

    let nudged = |place: usize, by: f64| {
        let mut point = point.clone();
        point[place] += by;
        loss_of(&model_at(&point)).to_scalar::<f64>().unwrap()
    };
    let expected: Vec<f64> = (0..18).map(|place| (nudged(place, 1e-5) - nudged(place, -1e-5)) / 2e-5).collect();
    assert!(expected.iter().all(|gradient| gradient.abs() > 1e-6));
    assert_close(&ours, &expected, 1e-9);
}

#[test]
fn training_finds_the_signal_and_survives_saving_and_batching() {
    let (batch, responded) = cohort();
    let model = Dyam::fit(&[2, 1, 3], Gate::Attention, &batch, &responded, 1).unwrap();
    let outputs = model.predict(&batch).unwrap();
    let agreed = outputs.iter().zip(&responded).filter(|(output, responded)| (output.score < 0.0) == **responded);
    assert!(agreed.count() >= 48);

    let bytes = model.to_safetensors().unwrap();
    assert_eq!(bytes, Dyam::fit(&[2, 1, 3], Gate::Attention, &batch, &responded, 1).unwrap().to_safetensors().unwrap());
    let loaded = Dyam::from_safetensors(&[2, 1, 3], Gate::Attention, &bytes).unwrap();
    let last = Batch { features: batch.features[354..].to_vec(), present: batch.present[177..].to_vec() };
    assert_eq!(loaded.predict(&last).unwrap()[0], outputs[59]);
    assert!(Dyam::from_safetensors(&[2, 1], Gate::Attention, &bytes).is_err());
}

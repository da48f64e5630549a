mod encoders;
mod operations;

use candle_core::{Device, Tensor, Var};
use rand::{RngExt, SeedableRng};

/// A build with CUDA tests its GPU, if it has one.
fn device() -> &'static Device {
    crate::device::for_images()
}

fn random(dims: &[usize], seed: u64) -> Tensor {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let values = (0..dims.iter().product()).map(|_: usize| random.random_range(-1.0..1.0_f32));
    Tensor::from_vec(values.collect(), dims, device()).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

fn dot(one: &[f32], other: &[f32]) -> f64 {
    one.iter().zip(other).map(|(&one, &other)| f64::from(one) * f64::from(other)).sum()
}

/// Within a share of the largest expected value.
#[track_caller]
fn assert_close(ours: &[f32], expected: &[f32], share: f32) {
    let largest = expected.iter().fold(0.0, |most, value| value.abs().max(most));
    let worst =
        ours.iter().zip(expected).map(|(ours, expected)| (ours - expected).abs()).max_by(f32::total_cmp).unwrap();
    assert!(ours.len() == expected.len() && largest > 0.0 && worst <= share * largest, "off by {worst} of {largest}");
}

/// Compares each input's gradient with central differences, at up to 40 of its values.
#[track_caller]
fn check_gradients(inputs: &[Tensor], step: f32, operation: impl Fn(&[Tensor]) -> candle_core::Result<Tensor>) {
    let variables = Vec::from_iter(inputs.iter().map(|input| Var::from_tensor(input).unwrap().into_inner()));
    let output = operation(&variables).unwrap();
    let pulls = random(output.dims(), 99);
    let gradients = (output * &pulls).unwrap().sum_all().unwrap().backward().unwrap();
    for (place, (input, variable)) in inputs.iter().zip(&variables).enumerate() {
        let nudged = |at: usize, by: f32| {
            let (mut inputs, mut moved) = (inputs.to_vec(), values(input));
            moved[at] += by;
            inputs[place] = Tensor::from_vec(moved, input.shape(), device()).unwrap();
            dot(&values(&operation(&inputs).unwrap()), &values(&pulls))
        };
        let (ours, count) = (values(gradients.get(variable).unwrap()), input.elem_count());
        let sampled = immunofuse_stats::shuffled(count, 5).into_iter().take(40);
        let difference = |at: usize| ((nudged(at, step) - nudged(at, -step)) / f64::from(2.0 * step)) as f32;
        let (ours, expected): (Vec<f32>, Vec<f32>) = sampled.map(|at| (ours[at], difference(at))).unzip();
        // Single precision rounds a difference to about this.
        assert_close(&ours, &expected, 2e-3);
    }
}

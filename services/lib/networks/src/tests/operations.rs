use candle_core::{DType, Device, Tensor};

use super::*;
use crate::Window;
use crate::geometry::{Grid, places};
use crate::operations::*;

/// An input's size, the number of outputs and a window, for each path through the kernels.
fn convolutions() -> Vec<(Vec<usize>, usize, Window)> {
    let same = |kernel| Window::plane(kernel, 1).centred();
    vec![
        (vec![5, 7], 3, Window::POINT),
        (vec![2, 9, 11, 3], 20, Window::plane([7, 7], 2).centred()),
        (vec![2, 8, 7, 5], 37, Window::plane([3, 3], 2)),
        (vec![2, 5, 6, 200], 4, Window::plane([1, 1], 2)),
        (vec![1, 9, 9, 4], 6, Window { dilation: [1, 2, 2], ..same([3, 3]) }.centred()),
        (vec![3, 7, 9, 16], 48, same([3, 3])),
        (vec![2, 30, 21, 32], 16, Window::plane([3, 3], 1)),
        (vec![3, 26, 30, 112], 16, same([3, 3])),
        (vec![2, 6, 9, 16], 16, same([5, 5])),
        (vec![2, 5, 9, 16], 32, same([1, 7])),
        (vec![2, 9, 5, 16], 16, same([7, 1])),
        (vec![1, 3, 5, 16], 16, same([1, 3])),
        (vec![1, 5, 3, 16], 16, same([3, 1])),
        (vec![2, 4, 5, 6, 16], 16, Window::cube(3, 1).centred()),
        (vec![2, 5, 6, 7, 1], 8, Window::cube(3, 2).centred()),
        (vec![1, 4, 4, 6, 4], 3, Window::cube(2, 2)),
    ]
}

fn weights_for(dims: &[usize], outputs: usize, window: Window) -> Tensor {
    random(&[window.taps(), dims[dims.len() - 1], outputs], 2)
}

/// Each output by the definition, from the number and the pixel of each tap that is not in the padding.
fn by_definition(
    input: &Tensor,
    window: Window,
    outputs: usize,
    reduce: impl Fn(usize, &[(usize, &[f32])]) -> f64,
) -> Vec<f32> {
    let (grid, input, mut all) = (Grid::new(input.dims(), window).unwrap(), values(input), Vec::new());
    for (item, position) in (0..grid.batch).flat_map(|item| places(grid.output).map(move |position| (item, position))) {
        let pixel = |(number, tap): (usize, [usize; 3])| {
            let mut index = item;
            for axis in 0..3 {
                let at = (position[axis] * window.stride[axis] + tap[axis] * window.dilation[axis]) as isize
                    - window.padding[axis] as isize;
                (0..grid.input[axis] as isize).contains(&at).then_some(())?;
                index = index * grid.input[axis] + at as usize;
            }
            Some((number, &input[index * grid.channels..][..grid.channels]))
        };
        let patch = Vec::from_iter(places(window.kernel).enumerate().filter_map(pixel));
        all.extend((0..outputs).map(|output| reduce(output, &patch) as f32));
    }
    all
}

#[test]
fn every_convolution_is_as_defined_with_or_without_its_fused_ending() {
    for (dims, outputs, window) in convolutions() {
        let (input, weights) = (random(&dims, 1), weights_for(&dims, outputs, window));
        let kernel = weights.to_vec3::<f32>().unwrap();
        let expected = by_definition(&input, window, outputs, |output, patch| {
            let terms = patch.iter().flat_map(|(tap, pixel)| pixel.iter().zip(&kernel[*tap]));
            terms.map(|(&value, weights)| f64::from(value) * f64::from(weights[output])).sum()
        });
        let ours = convolve(&input, &weights, window).unwrap();
        assert_close(&values(&ours), &expected, 2e-5);

        let (bias, residual) = (random(&[outputs], 3), random(ours.dims(), 4));
        let [weights, on_host] = [&weights, &bias].map(|tensor| tensor.to_device(&Device::Cpu).unwrap());
        let fixed = FixedConvolution::new(&weights, &on_host, window, (device(), DType::F32)).unwrap();
        let ended = (ours.broadcast_add(&bias).unwrap() + &residual).unwrap().relu().unwrap();
        assert_close(&values(&fixed.forward(&input, Some(&residual), true).unwrap()), &values(&ended), 1e-6);
    }
}

#[test]
fn convolutions_and_their_transposes_have_the_gradients_of_finite_differences() {
    for (dims, outputs, window) in convolutions() {
        let (input, weights, size) = (random(&dims, 1), weights_for(&dims, outputs, window), &dims[1..dims.len() - 1]);
        // They are linear in each input, so a long step is exact.
        check_gradients(&[input.clone(), weights.clone()], 0.5, |both| convolve(&both[0], &both[1], window));
        let output = convolve(&input, &weights, window).unwrap();
        let other = random(output.dims(), 5);
        let transposed = |both: &[Tensor]| convolve_transposed(&both[0], &both[1], window, size);
        check_gradients(&[other.clone(), weights.clone()], 0.5, transposed);
        let back = transposed(&[other.clone(), weights]).unwrap();
        let (there, back) = (dot(&values(&output), &values(&other)), dot(&values(&input), &values(&back)));
        assert!((there - back).abs() < 1e-4 * there.abs().max(10.0), "{window:?}: {there} and {back}");
    }
}

#[test]
fn the_weights_gradient_sums_over_more_positions_than_are_packed_at_once() {
    let (window, weights) = (Window::plane([3, 3], 1), random(&[9, 1, 2], 2));
    check_gradients(&[random(&[2, 100, 100, 1], 1), weights], 0.5, |both| convolve(&both[0], &both[1], window));
}

/// Values a twentieth apart, so that a small step changes no maximum and no sign.
fn spaced(dims: &[usize]) -> Tensor {
    let count: usize = dims.iter().product();
    let values = (0..count).map(|place| ((place * 7_919 % count) as f32 - (count / 2) as f32 + 0.5) / 20.0);
    Tensor::from_vec(values.collect(), dims, device()).unwrap()
}

#[test]
fn pooling_is_as_defined_and_has_the_gradient_of_finite_differences() {
    let windows = [
        (&[2, 7, 8, 4][..], Window::plane([3, 3], 2).centred()),
        (&[1, 5, 4, 3], Window::plane([3, 3], 1).centred()),
        (&[2, 4, 5, 4, 2], Window::cube(2, 2)),
    ];
    for ((dims, window), pooling) in windows.into_iter().flat_map(|it| [(it, Pooling::Max), (it, Pooling::Mean)]) {
        let input = spaced(dims);
        let expected = by_definition(&input, window, dims[dims.len() - 1], |channel, patch| {
            let under = patch.iter().map(|(_, pixel)| f64::from(pixel[channel]));
            if pooling == Pooling::Max {
                under.fold(f64::MIN, f64::max)
            } else {
                under.sum::<f64>() / window.taps() as f64
            }
        });
        assert_close(&values(&pool(&input, window, pooling).unwrap()), &expected, 1e-6);
        check_gradients(&[input], 0.02, |input| pool(&input[0], window, pooling));
    }
    check_gradients(&[random(&[2, 3, 4, 5], 1)], 0.5, |input| spatial_mean(&input[0]));
}

#[test]
fn of_equal_maxima_only_the_first_is_pulled() {
    let input = Var::ones((1, 2, 2, 1), DType::F32, device()).unwrap();
    let gradients = pool(&input, Window::plane([2, 2], 2), Pooling::Max).unwrap().backward().unwrap();
    assert_eq!(values(gradients.get(&input).unwrap()), [1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn batch_and_instance_normalisation_match_stock_operations_and_finite_differences() {
    for (groups, channels) in [(1, 8), (3, 5)] {
        let normalise = |all: &[Tensor]| {
            affine(&all[0], &standardising(&Statistics::of(&all[0], groups)?, [&all[1], &all[2]], 1e-5)?, None, false)
        };
        let inputs = [random(&[3, 2, 3, 4, channels], 1), random(&[1, channels], 2), random(&[1, channels], 3)];
        let stock = || {
            let rows = inputs[0].reshape((groups, (), channels))?;
            let centred = rows.broadcast_sub(&rows.mean_keepdim(1)?)?;
            let standard = centred.broadcast_div(&(centred.sqr()?.mean_keepdim(1)? + 1e-5)?.sqrt()?)?;
            standard.broadcast_mul(&inputs[1])?.broadcast_add(&inputs[2])
        };
        assert_close(&values(&normalise(&inputs).unwrap()), &values(&stock().unwrap()), 1e-6);
        check_gradients(&inputs, 0.02, normalise);
    }
}

#[test]
fn a_variance_survives_a_large_mean() {
    let input = random(&[4, 500, 2], 1);
    let [plain, moved] = [0.0, 1_000.0].map(|by| values(&Statistics::of(&(&input + by).unwrap(), 1).unwrap().variance));
    assert_close(&moved, &plain, 1e-4);
}

#[test]
fn a_residual_and_relu_pass_their_gradients() {
    let pair = Tensor::new(&[[[1_f32, -1.0, 1.0, 1.0]], [[0.0, 0.1, -0.1, 0.2]]], device()).unwrap();
    let residual = (random(&[2, 3, 4], 1) * 0.005).unwrap();
    check_gradients(&[spaced(&[2, 3, 4]), pair, residual], 0.01, |all| affine(&all[0], &all[1], Some(&all[2]), true));
}

#[test]
fn operations_on_tokens_pass_their_gradients() {
    // The differences are taken through Candle's fused normalisation, so the two forms must agree as well.
    let inputs = [random(&[2, 3, 8], 1), random(&[8], 2), random(&[8], 3)];
    check_gradients(&inputs, 0.01, |all| layer_norm(&all[0], &[all[1].clone(), all[2].clone()], 1e-6));
    check_gradients(&inputs[..1], 0.01, |all| softmax(&all[0]));
    check_gradients(&[inputs[0].ones_like().unwrap()], 0.01, |all| softmax(&all[0]));
    check_gradients(&inputs[..1], 0.01, |all| gelu(&(&all[0] * 3.0)?)? + all[0].silu()?);
    let wide = (random(&[3, 37], 4) * 8.0).unwrap();
    assert_close(&values(&gelu(&wide).unwrap()), &values(&wide.gelu_erf().unwrap()), 1e-7);
    assert_close(&values(&softmax(&wide).unwrap()), &values(&candle_nn::ops::softmax(&wide, 1).unwrap()), 1e-6);
}

#[test]
fn a_scaled_convolution_has_the_values_and_gradients_of_its_two_parts() {
    for (dims, outputs, window) in convolutions() {
        let inputs = [random(&dims, 1), weights_for(&dims, outputs, window), random(&[2, 1, outputs], 3)];
        check_gradients(&inputs, 0.5, |all| convolve_scaled(&all[0], &all[1], &all[2], window, false));
        let [input, weights, pair] = &inputs.map(|input| Var::from_tensor(&input).unwrap());
        let apart = affine(&convolve(input, weights, window).unwrap(), pair, None, true).unwrap();
        let [ours, expected] = [convolve_scaled(input, weights, pair, window, true).unwrap(), apart].map(|output| {
            let gradients = output.sqr().unwrap().sum_all().unwrap().backward().unwrap();
            let [input, weights, pair] = [input, weights, pair].map(|it| gradients.get(it).unwrap());
            [&output, input, weights, pair].map(values)
        });
        ours.iter().zip(expected).for_each(|(ours, expected)| assert_close(ours, &expected, 1e-4));
    }
}

#[test]
fn a_prelu_a_sum_of_sizes_and_a_concatenation_match_stock_operations_and_finite_differences() {
    let (input, slope, other) = (spaced(&[2, 5, 7]), random(&[1], 2), random(&[2, 5, 3], 3));
    let stock = (input.relu().unwrap() - input.neg().unwrap().relu().unwrap().broadcast_mul(&slope).unwrap()).unwrap();
    assert_close(&values(&prelu(&input, &slope).unwrap()), &values(&stock), 1e-7);
    check_gradients(&[input.clone(), slope], 0.01, |both| prelu(&both[0], &both[1]));
    assert_close(&values(&summed_sizes(&input).unwrap()), &[61.25], 1e-6);
    check_gradients(std::slice::from_ref(&input), 0.02, |input| summed_sizes(&input[0]));
    assert_eq!(values(&concatenate(&input, &other).unwrap()), values(&Tensor::cat(&[&input, &other], 2).unwrap()));
    check_gradients(&[input, other], 0.5, |both| concatenate(&both[0], &both[1]));
}

#[test]
fn adam_takes_the_steps_of_candles() {
    use candle_nn::{AdamW, Optimizer, ParamsAdamW};
    for dims in [&[3, 8][..], &[40_001]] {
        let [ours, theirs] = [(); 2].map(|()| Var::from_tensor(&random(dims, 1)).unwrap());
        let settings = ParamsAdamW { lr: 0.05, weight_decay: 0.3, ..Default::default() };
        let (mut adam, mut stock) =
            (Adam::new([ours.clone()], 0.3).unwrap(), AdamW::new(vec![theirs.clone()], settings).unwrap());
        for step in 0..6 {
            let loss = |weights: &Tensor| (weights * random(dims, step + 2)).unwrap().sum_all().unwrap();
            adam.step(&loss(&ours).backward().unwrap(), 0.05).unwrap();
            stock.backward_step(&loss(&theirs)).unwrap();
        }
        assert_close(&values(&ours), &values(&theirs), 1e-5);
    }
}

#[test]
fn sizes_that_do_not_fit_are_errors() {
    let (input, weights) = (random(&[1, 2, 2, 3], 1), random(&[9, 3, 4], 2));
    assert!(convolve(&input, &weights, Window::plane([3, 3], 1)).is_err());
    assert!(convolve(&input, &weights, Window::POINT).is_err());
    assert!(convolve_transposed(&input, &weights, Window::plane([3, 3], 1), &[4, 4]).is_err());
    assert!(affine(&input, &random(&[2, 1, 4], 1), None, false).is_err());
}

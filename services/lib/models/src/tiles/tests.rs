use immunofuse_networks::encoders::{Architecture, Encoder, ResnetShape};
use immunofuse_stats::regression::{Penalty, elastic_net};
use immunofuse_stats::{Matrix, Outcomes, sigmoid, standardise};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::Spill;

fn examples<'a>(embeddings: &'a [f32], width: usize, classes: &[usize], spill: Option<&'a Spill>) -> Vec<Example<'a>> {
    let example = |(place, (embedding, &class)): (usize, (&'a [f32], &usize))| Example {
        embedding,
        pixels: spill.map(|spill| Spilled(spill, place as u64)),
        class,
        weight: 1.0,
    };
    embeddings.chunks(width).zip(classes).enumerate().map(example).collect()
}

#[test]
fn a_head_reaches_what_coordinate_descent_finds_in_one_batch_or_several() {
    for count in [300, 2_500] {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let embeddings = Vec::from_iter((0..count * 40).map(|_| random.random_range(0.0..3.0_f32)));
        let noisy = |row: &[f32]| usize::from(row[0] - row[1] + random.random_range(-1.5..1.5) > 0.8);
        let classes = Vec::from_iter(embeddings.chunks(40).map(noisy));
        let head = Head::fit(&examples(&embeddings, 40, &classes, None), 2, 0).unwrap();

        let column = |feature: usize| {
            let mut values = Vec::from_iter(embeddings.chunks(40).map(|row| f64::from(row[feature])));
            standardise(&mut values);
            values
        };
        let (features, outcomes) = (
            Matrix::from_columns(count, (0..40).map(column)),
            Outcomes::Binary(classes.iter().map(|it| *it == 1).collect()),
        );
        // Two classes share one logit's weights between them, which halves the penalty.
        let penalty = Penalty { strength: head::STRENGTH * 40.0 / 2.0, lasso_share: 0.0 };
        let logits = elastic_net(&features, &*outcomes.balanced_likelihood(), penalty).predict(&features);
        for (row, logit) in embeddings.chunks(40).zip(logits) {
            assert!((head.probabilities(row)[1] - sigmoid(logit)).abs() < 0.01, "{count}");
        }
        assert!(head.is_unfamiliar(&[4.0; 40]) && !head.is_unfamiliar(&[1.0; 40]));
    }
}

/// Stripes across or down, whose colours and spacing say nothing.
fn striped(count: usize, seed: u64) -> (Vec<Vec<u8>>, Vec<usize>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let tile = |number: usize| {
        let (colour, pace): ([f32; 3], f32) =
            ([(); 3].map(|()| random.random_range(60.0..200.0)), random.random_range(0.5..1.5));
        let along = |place: usize| if number.is_multiple_of(2) { place % 32 } else { place / 32 } as f32;
        let shades = Vec::from_iter(
            (0..32 * 32).map(|place| 12.0 * (pace * along(place)).sin() + random.random_range(-25.0..25.0)),
        );
        (shades.iter().flat_map(|shade| colour.map(|mean| (mean + shade) as u8)).collect(), number % 2)
    };
    (0..count).map(tile).unzip()
}

#[test]
fn fine_tuning_learns_what_the_frozen_encoder_barely_sees_and_repeats_exactly() {
    let shape = ResnetShape { blocks: vec![1], bottleneck: false, stem_width: 8 };
    let frozen = Encoder::untrained(Architecture::Resnet(shape), 32, 3).unwrap();
    let ((tiles, classes), (unseen, expected), spill) =
        (striped(96, 1), striped(200, 2), Spill::new(3 * 32 * 32).unwrap());
    tiles.iter().for_each(|tile| _ = spill.push(tile).unwrap());
    let fit = |encoder: &Encoder| {
        let embeddings = encoder.embed(&tiles).unwrap();
        let head = Head::fit(&examples(&embeddings, 8, &classes, None), 2, 0).unwrap();
        let scores = Vec::from_iter(encoder.embed(&unseen).unwrap().chunks(8).map(|row| head.probabilities(row)[1]));
        (
            embeddings,
            head,
            immunofuse_stats::auc(&scores, &Vec::from_iter(expected.iter().map(|it| *it == 1))).unwrap().value,
        )
    };
    let (embeddings, head, before) = fit(&frozen);
    let tuning = Tuning { epochs: 60, rate: 0.01, seed: 0, progress: &|_| Ok(()) };
    let tune = || fine_tune(&frozen, &head, &examples(&embeddings, 8, &classes, Some(&spill)), 2, &tuning).unwrap();
    let (tuned, again) = (tune(), tune());
    let after = fit(&tuned).2;
    assert!(before < 0.85 && after > 0.95, "{before} and {after}");
    assert_eq!(tuned.card.sha256, again.card.sha256);
}

#[test]
fn a_distortion_of_a_flat_tile_is_flat_and_within_the_papers_range_of_brightness() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let shades = Vec::from_iter((0..200).map(|_| {
        let tile = images::distorted(&[120; 3 * 20 * 20], 20, &mut random).unwrap();
        assert!(tile.len() == 3 * 20 * 20 && tile.iter().all(|value| *value == tile[0]));
        tile[0]
    }));
    assert!((88..92).contains(shades.iter().min().unwrap()) && (149..=152).contains(shades.iter().max().unwrap()));
}

use super::*;

/// A textured ball of 11 mm radius in lung, drawn loosely.
fn perturbed(recipe: Recipe) -> Block {
    let radius = |at: [usize; 3]| {
        (0..3)
            .map(|axis| ((at[axis] as f64 - [30.0, 30.0, 12.0][axis]) * [0.9, 0.9, 2.0][axis]).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    let file = |value: &dyn Fn([usize; 3]) -> i16| metaimage_on([60, 60, 24], [0.9, 0.9, 2.0], ORIGIN, value);
    let scan = file(&|at| hounsfield(at) / 3 + if radius(at) < 11.0 || at[0] > 36 { 60 } else { -800 });
    extract_with(&recipe.with("volumes", true), &[&scan, &file(&|at| (radius(at) < 11.5).into())], &[]).unwrap()
}

#[test]
fn contours_are_near_the_lesion_and_depend_only_on_the_seed() {
    let block = |count: u32, seed: u32| {
        perturbed(Recipe::named("original-107").with("perturbations", count).with("seed", seed))
    };
    let ten = block(10, 0);
    let contours: Vec<_> =
        (0..=10).map(|n| samples_of(attachment(&ten, &format!("lesion-1-contour-{n}.nrrd")))).collect();
    for n in 1..=10 {
        assert!(matches!(ten.rows[n].key, RowKey::Lesion { label: 1, perturbation, .. } if perturbation == n as u32));
        assert!((0.8..0.99).contains(&dice(&contours[0], &contours[n])) && contours[n] != contours[n - 1]);
    }
    assert_eq!(ten.rows[0], perturbed(Recipe::named("original-107")).rows[0]);
    assert_eq!(ten.rows[..3], block(2, 0).rows);
    assert_ne!(ten.rows[1], block(2, 1).rows[1]);
}

#[test]
fn shared_filters_give_what_each_contour_gives_alone() {
    let together = perturbed(Recipe::named("all-1688").with("perturbations", 3));
    for n in 1..=3 {
        let files =
            ["lesion-1.nrrd".to_owned(), format!("lesion-1-contour-{n}.nrrd")].map(|name| attachment(&together, &name));
        assert_eq!(values(extract_with(&Recipe::named("all-1688"), &files, &[]))[0], together.rows[n].values);
    }
}

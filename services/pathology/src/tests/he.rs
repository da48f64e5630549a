use serde_json::json;

use super::*;

fn tiles(recipe: Recipe, files: &[&[u8]]) -> Result<Block> {
    run(&recipe, FileKind::HeSlide, files, &[])
}

fn keys(block: &Block) -> Vec<(u32, u32, &str)> {
    block
        .rows
        .iter()
        .map(|row| {
            if let RowKey::Tile { x, y, label } = &row.key {
                (*x, *y, label.as_deref().unwrap_or(""))
            } else {
                (1, 1, "")
            }
        })
        .collect()
}

#[test]
fn whole_tiles_with_tissue_are_kept_at_either_resolution() {
    // Tissue ends at 768 pixels, where a tile of the finer resolution has 43% of background.
    let slide = aperio([1_500, 700], 0.5, |column, _| if column < 12 { Tile::Of(BROWN) } else { Tile::Of([244; 3]) });
    let fine = tiles(Recipe::named(HE_TILES), &[&slide]).unwrap();
    assert_eq!(keys(&fine), [(0, 0, ""), (299, 0, ""), (598, 0, ""), (0, 299, ""), (299, 299, ""), (598, 299, "")]);
    assert_eq!(fine.value(2, "background_fraction"), Some((897.0 - 768.0) / 299.0));
    // A flat tile has no deviation to scale, and becomes L*a*b* (57, 22, -8): by scikit-image, 168.5, 123.5 and 151.2.
    assert_eq!(fine.rows[0].values[1..], [Some(168.0), Some(123.0), Some(151.0)]);
    assert_eq!(
        keys(&tiles(Recipe::named(HE_TILES).with("resolution", 1), &[&slide]).unwrap()),
        [(0, 0, ""), (598, 0, "")]
    );

    refused(tiles(Recipe::named(HE_TILES), &[&aperio([700, 700], 1.0, |_, _| Tile::Textured)]), "too coarse");
    refused(
        tiles(Recipe::named(HE_TILES), &[&aperio([500, 900], 0.25, |_, _| Tile::Textured)]),
        "smaller than one tile",
    );
    refused(tiles(Recipe::named(HE_TILES), &[&aperio([700, 700], 0.5, |_, _| Tile::Of([205; 3]))]), "it is blank");
}

#[test]
fn a_tile_takes_the_innermost_region_that_covers_half_of_it() {
    let slide = aperio([3_000, 600], 0.25, |column, _| if column < 38 { Tile::Textured } else { Tile::Unscanned });
    let drawn = json!([
        feature("Tumor", [0, 0], [1_550, 600]),
        feature("Lymphocytes", [550, 0], [950, 600]),
        feature("Tumor", [1_794, 0], [2_050, 600])
    ]);
    let labelled = tiles(Recipe::named(HE_TILES), &[&slide, drawn.to_string().as_bytes()]).unwrap();
    assert_eq!(keys(&labelled), [(0, 0, "Tumor"), (598, 0, "Lymphocytes"), (1_196, 0, "Tumor")]);
    refused(
        tiles(Recipe::named(HE_TILES), &[&slide, &polygon("Tumor", [2_450, 0], [3_000, 600])]),
        "misses the tissue",
    );
    refused(tiles(Recipe::named(HE_TILES), &[&slide, &polygon("Tumor", [0, 0], [99, 99])]), "too little marked");
}

#[test]
fn a_sample_depends_on_its_seed_alone() {
    let slide = aperio([2_400, 1_800], 0.5, |_, _| Tile::Textured);
    let sample = |count: u32, seed: u32| {
        tiles(Recipe::named(HE_TILES).with("sample", count).with("seed", seed), &[&slide]).unwrap().rows
    };
    let (all, five, forty) = (tiles(Recipe::named(HE_TILES), &[&slide]).unwrap().rows, sample(5, 0), sample(40, 0));
    assert_eq!((all.len(), five.len(), forty.len(), &sample(99, 0)), (48, 5, 40, &all));
    assert!(five.iter().all(|tile| forty.contains(tile)) && forty.iter().all(|tile| all.contains(tile)));
    assert!(five == sample(5, 0) && five != sample(5, 1));
}

#[test]
fn drawn_nuclei_are_counted_and_measured_and_touching_ones_parted() {
    let measured = |is_nucleus: &dyn Fn(f64, f64) -> bool| {
        let pixel = |x: u32, y: u32| {
            image::Rgb(if is_nucleus(f64::from(x % 50) - 24.5, f64::from(y % 50) - 24.5) {
                [70, 50, 130]
            } else {
                [230, 160, 200]
            })
        };
        let slide = encoded(RgbImage::from_fn(299, 299, pixel), ImageFormat::Png);
        run(&Recipe::named(HE_TILES).with("nuclei", true), FileKind::HeSlide, &[&slide], &[("mpp", "0.5")])
            .unwrap()
            .rows
            .remove(0)
            .values
            .split_off(4)
    };
    // Ellipses with half axes of 6 and 3.6 um.
    let expected = [36.0, 36.0 / 0.1495_f64.powi(2), std::f64::consts::PI * 6.0 * 3.6, 0.8];
    for (ours, expected) in measured(&|x, y| (x / 12.0).hypot(y / 7.2) < 1.0).into_iter().zip(expected) {
        assert!((ours.unwrap() / expected - 1.0).abs() < 0.06, "{ours:?} for {expected}");
    }
    assert_eq!(measured(&|x, y| (x.abs() - 7.5).hypot(y) < 9.0)[0], Some(72.0));
    assert_eq!(measured(&|_, _| false), [Some(0.0), Some(0.0), None, None]);
}

use super::{assert_within, draw_mask, shared};
use crate::support::*;

const STAINS: &str = "0.727173,0.636777,0.256386,0.362691,0.522547,0.771621";

fn ihc(slide: &str, options: &[&str]) -> Row {
    rows(&run(&[&["features", "ihc", slide], options].concat())).remove(0)
}

fn reference_crop() -> Row {
    let [slide, mask] = ["rgb", "mask"].map(|name| shared(&format!("pathology/reference/ihc_crop_{name}.png")));
    ihc(&slide, &["--mask", &mask, "--mpp", "0.5026", "--stains", STAINS])
}

#[test]
#[ignore = "needs ../shared"]
fn every_ihc_summary_matches_pyradiomics() {
    let summaries = read_rows(&shared("pathology/reference/ihc_crop_glcm_summary.csv"));
    let ours = reference_crop();
    assert_eq!(ours.len(), 156);
    for column in ours.keys() {
        let (map, statistic) = column.split_once('_').unwrap();
        let expected = summaries.iter().find(|row| row["map"] == map && row["pixels_kept"] == "all").unwrap();
        assert_within(number(&ours, column), number(expected, statistic), 1e-6, column);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_jpeg_2000_slide_gives_the_texture_of_openslides_crop() {
    let folder = tempfile::tempdir().unwrap();
    let (path, crop) = (
        text(folder.path().join("mask.png")),
        image::open(shared("pathology/reference/ihc_crop_mask.png")).unwrap().into_luma8(),
    );
    draw_mask(&path, 1, |x, y| {
        crop.get_pixel_checked(x.wrapping_sub(5_270), y.wrapping_sub(6_660)).is_some_and(|pixel| pixel[0] > 0)
    });
    let (ours, expected) = (
        ihc(&shared("pathology/slides/ihc_dab_j2k_33003.svs"), &["--mask", &path, "--stains", STAINS]),
        reference_crop(),
    );
    assert_eq!(ours["PixelIntensity_n"], "14158");
    // The two decoders differ by 0.4 grey levels on average.
    for column in ["PixelIntensity_mean", "Autocorrelation_mean", "Contrast_mean", "JointEntropy_mean"] {
        assert_within(number(&ours, column), number(&expected, column), 0.03, column);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn rgb_jpeg_ycbcr_jpeg_and_rgb_jpeg_2000_agree_on_one_region() {
    let folder = tempfile::tempdir().unwrap();
    let mask = |name: &str, [width, height]: [u32; 2], [left, top]: [u32; 2]| {
        let pixel =
            |x: u32, y: u32| image::Luma([u8::from((left..left + 640).contains(&x) && (top..top + 640).contains(&y))]);
        image::GrayImage::from_fn(width, height, pixel).save(folder.path().join(name)).unwrap();
        text(folder.path().join(name))
    };
    let mean = |slide: &str, mask: &str| {
        number(
            &ihc(&shared(&format!("pathology/slides/{slide}")), &["--mask", mask, "--mpp", "0.499"]),
            "PixelIntensity_mean",
        )
    };
    let original = mean("CMU-1-Small-Region.svs", &mask("region.png", [2_220, 2_967], [897, 1_794]));
    // The copies are lossy. A wrong colour space would move the mean by far more.
    for copy in ["reencoded_pyramid_ycbcr.tif", "reencoded_j2k_33005_no_mpp.svs"] {
        assert_within(mean(copy, &mask("all.png", [640, 640], [0, 0])), original, 0.03, copy);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_stained_core_outscores_a_negative_one_and_damaged_slides_are_refused() {
    let mean = |core: &str| {
        number(
            &ihc(&shared(&format!("pathology/ihc/pdl1_sp142_core_{core}.jpg")), &["--mpp", "0.5"]),
            "PixelIntensity_mean",
        )
    };
    assert!(mean("002") > mean("005"));

    let (folder, slide) =
        (tempfile::tempdir().unwrap(), std::fs::read(shared("pathology/slides/ihc_dab_j2k_33003.svs")).unwrap());
    for length in [100, slide.len() / 2, 2_931_100] {
        assert!(refusal(&["features", "ihc", &save(folder.path(), "cut.svs", &slide[..length])]).contains("truncated"));
    }
    assert!(
        refusal(&["features", "ihc", &shared("pathology/slides/reencoded_j2k_33005_no_mpp.svs")]).contains("--mpp")
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_kept_tiles_and_their_normalised_colours_match() {
    let ours = rows(&run(&["features", "he", &shared("pathology/slides/CMU-1-Small-Region.svs")]));
    let mut expected = read_rows(&shared("pathology/reference/cmu1_tiles_299.csv"));
    expected.retain(|tile| tile["kept"] == "1");
    assert_eq!((ours.len(), expected.len()), (27, 27));
    for (ours, expected) in ours.iter().zip(&expected) {
        for (column, tolerance) in [
            ("x", 0.0),
            ("y", 0.0),
            ("background_fraction", 1e-4),
            ("normalised_r", 1.0),
            ("normalised_g", 1.0),
            ("normalised_b", 1.0),
        ] {
            assert!((number(ours, column) - number(expected, column)).abs() <= tolerance, "{column} of {expected:?}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_annotation_file_has_the_areas_that_shapely_finds() {
    let expected = rows(include_str!("annotation_areas.csv"));
    for layers in expected.chunk_by(|a, b| a["file"] == b["file"]) {
        let ours =
            rows(&run(&["features", "layers", &shared(&format!("pathology/annotations/{}", layers[0]["file"]))]));
        assert_eq!(ours.len(), layers.len());
        ours.iter().zip(layers).for_each(|(ours, layer)| {
            assert_within(number(ours, "area_pixels"), number(layer, "area"), 1e-6, &layer["file"])
        });
    }
    assert_eq!(
        expected.chunk_by(|a, b| a["file"] == b["file"]).count(),
        files_under(shared("pathology/annotations").as_ref()).len()
    );
}

#[test]
#[ignore = "needs ../shared"]
fn calibration_on_a_slide_is_near_the_reference_estimate_from_part_of_it() {
    let ours = run(&["features", "stains", &shared("pathology/slides/ihc_dab_j2k_33003.svs")]);
    for (ours, expected) in ours.lines().nth(1).unwrap().split(',').zip(STAINS.split(',')) {
        assert!(
            (ours.parse::<f64>().unwrap() - expected.parse::<f64>().unwrap()).abs() < 0.04,
            "{ours} for {expected}"
        );
    }
    assert!(
        refusal(&["features", "stains", &shared("pathology/slides/CMU-1-Small-Region.svs")]).contains("no clear DAB")
    );
}

//! What the command line does not show: single pixels.

use super::*;

fn shared(path: &str) -> Vec<u8> {
    read(&format!("../../../shared/data/pathology/{path}"))
}

fn decoded(path: &str) -> DynamicImage {
    image::load_from_memory(&shared(path)).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn all_24_maps_match_pyradiomics_at_199_pixels() {
    let (rgb, dab) =
        (decoded("reference/ihc_crop_rgb.png").into_rgb8(), decoded("reference/ihc_crop_dab.png").into_luma8());
    let stains = Stains::parse("0.727173,0.636777,0.256386,0.362691,0.522547,0.771621").unwrap();
    assert_eq!(rgb.pixels().map(|pixel| stains.dab(pixel.0)).collect::<Vec<_>>(), *dab.as_raw());

    let (mask, table) = (
        decoded("reference/ihc_crop_mask.png").into_luma8(),
        String::from_utf8(shared("reference/ihc_crop_glcm_pixels.csv")).unwrap(),
    );
    for row in table.lines().skip(1).map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>())
    {
        let around = (0..9)
            .map(|place| ((row[0] as u32 + place % 3).wrapping_sub(1), (row[1] as u32 + place / 3).wrapping_sub(1)));
        let window: Vec<_> = around
            .map(|(x, y)| mask.get_pixel_checked(x, y).filter(|inside| inside[0] > 0).map(|_| dab[(x, y)][0]))
            .collect();
        for (map, expected) in crate::texture::summarise(&window, 3, &mut Default::default()).maps.iter().zip(&row[2..])
        {
            let ours = map.statistics()[2].unwrap();
            // pyradiomics takes the root of rounding noise for some values that are 0.
            assert!(
                (ours - expected).abs() <= 1e-6 * expected.abs().max(1.0),
                "at {:?}: {ours} for {expected}",
                &row[..2]
            );
        }
    }
    assert_eq!(table.lines().count(), 200);
}

#[test]
#[ignore = "needs ../shared"]
fn every_slide_reads_as_openslide_reads_it_or_is_refused_for_its_cause() {
    // From OpenSlide 4.0.1: the mean colour of the left half of `read_region(corner, 0, (side, side))`.
    for (name, corner, side, expected) in [
        ("CMU-1-Small-Region.svs", [897, 1_794], 600, [166.286, 115.551, 153.14]),
        ("dicom_tiled_full/sm_image.dcm", [0, 0], 50, [243.858, 243.831, 243.825]),
        ("ihc_dab_j2k_33003.svs", [5_000, 6_300], 600, [209.581, 211.616, 219.281]),
        ("reencoded_j2k_33005_no_mpp.svs", [0, 0], 600, [166.16, 115.529, 153.044]),
        ("reencoded_pyramid_ycbcr.tif", [0, 0], 600, [165.846, 115.554, 152.959]),
        ("reencoded_subifd.ome.tif", [0, 0], 600, [165.846, 115.554, 152.959]),
    ] {
        let slide = opened(&shared(&format!("slides/{name}")), name.contains("no_mpp").then_some(0.499)).unwrap();
        let half = pixels(&slide, 1.0, Some([corner[0]..corner[0] + side / 2, corner[1]..corner[1] + side])).unwrap();
        let mean = |channel: usize| {
            half.pixels().iter().map(|pixel| f64::from(pixel[channel])).sum::<f64>() / half.pixels().len() as f64
        };
        let tolerance = if name.contains("j2k") { 0.5 } else { 1e-3 };
        assert!(
            (0..3).all(|channel| (mean(channel) - expected[channel]).abs() < tolerance),
            "{name}: {:?}",
            [0, 1, 2].map(mean)
        );
        assert!((slide.mpp - if name.starts_with("ihc") { 0.5026 } else { 0.499 }).abs() < 1e-9, "{name}");
    }
    let slide = opened(&shared("slides/ihc_dab_j2k_33003.svs"), None).unwrap();
    let (ours, theirs) = (
        pixels(&slide, 1.0, Some([5_270..5_398, 6_660..6_788])).unwrap(),
        decoded("reference/ihc_crop_rgb.png").into_rgb8(),
    );
    assert!(
        ours.samples.iter().zip(theirs.iter()).map(|(a, b)| usize::from(a.abs_diff(*b))).sum::<usize>()
            < ours.samples.len()
    );

    refused(opened(&shared("slides/fluorescence_tritc.ndpi"), None), "is a fluorescence scan");
    refused(opened(&shared("slides/dicom_sparse/sparse_with_bot.dcm"), None), "implausible pixel size of 124");
    // Without the name of its filter, the NDPI's own tiles are decoded, and show what it is.
    let mut unnamed = shared("slides/fluorescence_tritc.ndpi");
    while let Some(place) = unnamed.windows(5).position(|word| word == b"TRITC") {
        unnamed[place] = b'_';
    }
    refused(opened(&unnamed, None), "is dark where glass is bright");
}

#[test]
#[ignore = "needs ../shared"]
fn nuclei_overlap_those_that_monusegs_annotators_drew() {
    for name in ["TCGA-44-2665-01B-06-BS6", "TCGA-69-7764-01A-01-TS1", "TCGA-HT-8564-01Z-00-DX1"] {
        let picture = pixels(&opened(&shared(&format!("nuclei/{name}.jpg")), Some(0.25)).unwrap(), 2.0, None).unwrap();
        let (ours, truth) =
            (crate::he::segment_nuclei(&picture, 0.5), decoded(&format!("nuclei/{name}_instances.png")).into_luma16());
        let pairs =
            || truth.enumerate_pixels().map(|(x, y, drawn)| [ours[(y / 2 * 256 + x / 2) as usize] > 0, drawn[0] > 0]);
        let dice = 2.0 * pairs().filter(|pair| *pair == [true; 2]).count() as f64
            / pairs().flatten().filter(|inside| *inside).count() as f64;
        println!("{name}: Dice {dice:.3}, {} nuclei", ours.iter().collect::<std::collections::BTreeSet<_>>().len() - 1);
        assert!(dice >= 0.7, "{name}: {dice}");
    }
}

use immunofuse_domain::catalogue::{ihc_a, ihc_g};

use immunofuse_domain::Warning;

use super::*;

fn assert_close(ours: &Block, expected: &Block) {
    for (column, (ours, expected)) in ours.columns.iter().zip(ours.rows[0].values.iter().zip(&expected.rows[0].values))
    {
        let (ours, expected) = (ours.unwrap(), expected.unwrap());
        assert!((ours - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{column}: {ours} for {expected}");
    }
}

#[test]
fn tile_edges_mask_scale_and_magnification_change_nothing() {
    let png = |image| encoded(image, ImageFormat::Png);
    let alone = extract(&png(stained(240, 0, 1)), Some(&square(240, 0..240)), Some(0.5)).unwrap();
    assert!(ihc_a().iter().chain(&ihc_g()).all(|column| alone.columns.contains(column)));
    assert_eq!((ihc_a().len(), ihc_g().len(), alone.value(0, "PixelIntensity_n")), (18, 150, Some(57_600.0)));
    assert_eq!(alone.rows[0].warnings, []);

    let across_four_tiles = extract(&png(stained(700, 400, 1)), Some(&square(175, 100..160)), Some(0.5)).unwrap();
    assert_close(&across_four_tiles, &alone);
    assert_close(&extract(&png(stained(240, 0, 2)), Some(&square(480, 0..480)), Some(0.25)).unwrap(), &alone);
}

#[test]
fn a_flat_stain_has_known_texture_and_no_skewness() {
    let slide = encoded(RgbImage::from_pixel(40, 40, image::Rgb([195, 144, 117])), ImageFormat::Png);
    let block = extract(&slide, None, Some(0.5)).unwrap();
    let level = (block.value(0, "PixelIntensity_mean").unwrap() / 16.0).floor() + 1.0;
    assert_eq!(block.value(0, "Autocorrelation_mean"), Some(level * level));
    assert_eq!((block.value(0, "MCC_max"), block.value(0, "Correlation_min")), (Some(0.0), Some(1.0)));
    assert_eq!(block.value(0, "Contrast_skewness"), None);
    let codes: Vec<_> = block.rows[0].warnings.iter().map(|warning| warning.code.as_str()).collect();
    assert_eq!(codes, ["no_tumour_mask", Warning::TOO_LITTLE_TISSUE]);
}

#[test]
fn bad_files_are_refused_by_cause() {
    let (png, jpeg) = (encoded(stained(64, 0, 1), ImageFormat::Png), encoded(stained(64, 0, 1), ImageFormat::Jpeg));
    let oblong = encoded(GrayImage::from_pixel(64, 32, image::Luma([255])), ImageFormat::Png);
    for (slide, mask, mpp, cause) in [
        (&png[..], &square(64, 0..9)[..], None, "does not record its pixel size"),
        (&png[..png.len() / 2], &square(64, 0..9), None, "truncated"),
        (&jpeg[..jpeg.len() - 40], &square(64, 0..9), Some(0.5), "truncated JPEG"),
        (b"II*\0\xff\xff\0\0", &square(64, 0..9), Some(0.5), "truncated or damaged TIFF"),
        (b"Hugo_Symbol\tVariant_Classification\n", &square(64, 0..9), Some(0.5), "is not a slide"),
        (&square(64, 0..9), &square(64, 0..9), Some(0.5), "has no colour"),
        (&png, &png, Some(0.5), "it is not a mask"),
        (&png, &square(64, 0..0), Some(0.5), "marks no tumour"),
        (&png, &oblong, Some(0.5), "64 x 32 pixels"),
    ] {
        refused(extract(slide, Some(mask), mpp), cause);
    }
}

#[test]
fn the_size_of_the_squares_changes_nothing() {
    // A disc of tissue, so that finding it is tested with the texture.
    let (mut picture, file) = (stained(500, 0, 1), tempfile::NamedTempFile::new().unwrap());
    picture
        .enumerate_pixels_mut()
        .filter(|(x, y, _)| x.abs_diff(250).pow(2) + y.abs_diff(270).pow(2) > 200 * 200)
        .for_each(|(.., pixel)| pixel.0 = [244; 3]);
    std::fs::write(&file, encoded(picture, ImageFormat::Png)).unwrap();
    let slide = Slide::open(file.path(), &FileFacts { mpp: Some(0.5), ..FileFacts::default() }).unwrap();
    let [whole, others @ ..] = [512, 32, 96].map(|side| {
        let (columns, row) =
            ihc::measure(&slide, None, &Stains::parse("0.65,0.7,0.29,0.27,0.57,0.78").unwrap(), side, None, |_| ())
                .unwrap();
        Block::new(Recipe::named(""), columns, vec![row], Vec::new())
    });
    others.iter().for_each(|other| assert_close(other, &whole));
    assert!((whole.value(0, "PixelIntensity_n").unwrap() / (std::f64::consts::PI * 200.0 * 200.0) - 1.1).abs() < 0.1);
}

#[test]
fn blank_fluorescent_and_miscoloured_slides_are_refused_by_cause() {
    let slide = |pixel: &dyn Fn(u32, u32) -> [u8; 3]| {
        encoded(RgbImage::from_fn(320, 320, |x, y| pixel(x, y).into()), ImageFormat::Png)
    };
    let speck = |x: u32, y: u32| (150..170).contains(&x) && (150..170).contains(&y);
    for (slide, cause) in [
        (slide(&|x, y| [225 + (x * y % 5) as u8; 3]), "it is blank"),
        (slide(&|x, y| if speck(x, y) { [150, 90, 60] } else { [244; 3] }), "it is blank"),
        (slide(&|x, y| [(x * y % 9) as u8, if x % 20 < 5 { 200 } else { 8 }, 10]), "fluorescence"),
        (
            slide(&|x, _| if x < 100 { [150, 140, 160] } else { [243, 128, 127] }),
            "not in the colour space that it states",
        ),
    ] {
        refused(extract(&slide, None, Some(0.5)), cause);
    }
}

#[test]
fn a_mask_on_glass_and_a_coarse_slide_give_no_prediction() {
    let slide = aperio([640, 320], 0.5, |column, _| if column < 5 { Tile::Of(BROWN) } else { Tile::Of([244; 3]) });
    let on_glass = extract(&slide, Some(&polygon("Tumor", [340, 0], [640, 320])), None).unwrap();
    assert!(
        on_glass.rows[0].warnings[0].forbids_prediction()
            && on_glass.rows[0].warnings[0].message.contains("misses the tissue")
    );
    let coarse = extract(&aperio([640, 320], 2.0, |_, _| Tile::Of(BROWN)), None, None).unwrap();
    assert!(coarse.rows[0].warnings[0].forbids_prediction() && coarse.rows[0].warnings[0].message.contains("20x"));
}

#[test]
fn a_sites_stain_vectors_are_recovered_from_their_mixtures() {
    let site = [[0.72, 0.64, 0.268], [0.36, 0.52, 0.775]];
    let mixed = |x: u32, y: u32| {
        let amounts = [f64::from(x.saturating_sub(20)) / 150.0, f64::from(y.saturating_sub(20)) / 150.0];
        image::Rgb(
            [0, 1, 2].map(|c| (255.0 * (-amounts[0] * site[0][c] - amounts[1] * site[1][c]).exp()).round() as u8),
        )
    };
    let of = |picture: RgbImage| {
        run(
            &Recipe::named(STAIN_VECTORS),
            FileKind::IhcSlide,
            &[&encoded(picture, ImageFormat::Png)],
            &[("mpp", "0.5")],
        )
    };
    let found = of(RgbImage::from_fn(200, 200, mixed)).unwrap().rows.remove(0).values;
    assert!(
        found.iter().zip(site.as_flattened()).all(|(found, site)| (found.unwrap() - site).abs() < 0.01),
        "{found:?}"
    );
    refused(of(RgbImage::from_fn(200, 200, |x, _| mixed(x, 0))), "no clear DAB");
}

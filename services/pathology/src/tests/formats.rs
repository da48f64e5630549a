//! The fixtures are synthetic, and tests/reference/make_slide_fixtures.py says how they were made.

use super::*;

const READ_BY_OPENSLIDE: [&str; 3] = ["gt450.svs", "leica.scn", "hamamatsu.ndpi"];
const LOSSLESS: [&str; 5] =
    ["planar_lzw.tif", "strips.tif", "channels.ome.tif", "j2k_own_transform.dcm", "sparse_planar.dcm"];
const LOSSY: [&str; 5] =
    ["rgb_unmarked.dcm", "ycbcr_tagged_rgb.dcm", "rgb_tagged_ycbcr.dcm", "j2k_no_transform.dcm", "series.zip"];

fn fixture(name: &str) -> Vec<u8> {
    read(&format!("fixtures/{name}"))
}

fn mean_difference(ours: &Picture, png: &str) -> f64 {
    let expected = image::load_from_memory(&fixture(png)).unwrap().into_rgb8().into_raw();
    assert_eq!(ours.samples.len(), expected.len());
    ours.samples.iter().zip(&expected).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / expected.len() as f64
}

#[test]
fn every_format_gives_its_pixels_and_pixel_size_whatever_its_colour_tag_says() {
    // A wrong colour space is off by tens of levels.
    let cases = READ_BY_OPENSLIDE.map(|name| (name, format!("{name}.png"), 0.0)).into_iter();
    let sources = LOSSLESS.map(|name| (name, 0.0)).into_iter().chain(LOSSY.map(|name| (name, 2.0)));
    for (name, png, tolerance) in cases.chain(sources.map(|(name, tolerance)| (name, "source.png".into(), tolerance))) {
        let slide = opened(&fixture(name), None).unwrap();
        assert!((slide.mpp - 0.5).abs() < 1e-9, "{name}: {}", slide.mpp);
        let difference = mean_difference(&pixels(&slide, 1.0, None).unwrap(), &png);
        assert!(difference <= tolerance, "{name}: {difference}");
    }
}

#[test]
fn labels_and_macro_images_are_never_levels_or_previews() {
    for name in ["gt450.svs", "leica.scn", "hamamatsu.ndpi", "channels.ome.tif", "series.zip"] {
        let slide = opened(&fixture(name), None).unwrap();
        assert_eq!(slide.levels.iter().map(|level| level.size).collect::<Vec<_>>(), [[96, 80], [48, 40]], "{name}");
        assert!(pixels(&slide, 2.0, None).unwrap().pixels().iter().all(|[red, ..]| *red > 100), "{name}");

        let block = run(
            &Service::Pathology.default_recipe().with("previews", true),
            FileKind::IhcSlide,
            &[&fixture(name)],
            &[],
        )
        .unwrap();
        assert_eq!(
            block.attachments.iter().map(|picture| &picture.name).collect::<Vec<_>>(),
            ["thumbnail.png", "region.png", "dab.png"]
        );
        let thumbnail = image::load_from_memory(&block.attachments[0].bytes).unwrap().into_rgb8();
        assert!(mean_difference(&Picture { width: 96, samples: thumbnail.into_raw() }, "source.png") < 3.0, "{name}");
    }
}

#[test]
fn a_cut_file_is_refused_or_whole_and_a_damaged_one_never_panics() {
    for name in READ_BY_OPENSLIDE.into_iter().chain(LOSSLESS).chain(LOSSY) {
        let (file, read) = (fixture(name), |bytes: &[u8]| {
            opened(bytes, None)
                .and_then(|slide| pixels(&slide, 1.0, Some([0..slide.size[0].min(96), 0..slide.size[1].min(80)])))
        });
        let whole = read(&file).unwrap().samples;
        for place in (0..600).chain((600..file.len()).step_by(23)) {
            assert!(read(&file[..place]).ok().is_none_or(|picture| picture.samples == whole), "{name} cut at {place}");
            read(&[&file[..place], &[file[place] ^ [0xff, 1, 0x80][place % 3]], &file[place + 1..]].concat()).ok();
        }
    }
}

#[test]
fn the_pixel_size_is_the_vendors_or_asked_for_and_never_guessed() {
    let slide = |mpp: f64| aperio([128, 128], mpp, |_, _| Tile::Of(BROWN));
    refused(opened(&fixture("source.png"), None), "does not record its pixel size");
    refused(opened(&slide(0.25), Some(0.5)), "records a pixel size of 0.25");
    refused(opened(&slide(353.0), None), "implausible pixel size of 353");
    assert_eq!(extract(&slide(353.0), None, Some(0.5)).unwrap().warnings[0].code, "stated_pixel_size");
    refused(opened(&fixture("gt450.svs")[..3_000], None), "truncated");
}

#[test]
fn no_colour_profile_is_applied_and_the_recipe_says_so() {
    let of = |recipe: Recipe| run(&recipe, FileKind::IhcSlide, &[&fixture("gt450.svs")], &[]);
    assert_eq!(of(Service::Pathology.default_recipe()).unwrap().recipe.settings["icc"], "ignored");
    refused(of(Service::Pathology.default_recipe().with("icc", "applied")), "always ignored");
}

#[test]
fn unscanned_and_black_tiles_are_glass() {
    let with = |empty: Tile| {
        extract(&aperio([640, 320], 0.5, |column, _| if column < 4 { Tile::Textured } else { empty }), None, None)
            .unwrap()
    };
    assert_eq!(with(Tile::Unscanned).value(0, "PixelIntensity_n"), Some(256.0 * 320.0));
    assert_eq!(with(Tile::Unscanned), with(Tile::Of([0; 3])));
    assert_eq!(with(Tile::Unscanned), with(Tile::Of([244; 3])));
}

#[test]
fn a_coarser_level_changes_which_glass_is_decoded_and_no_feature() {
    let of = |column, row| if (column, row) == (4, 0) { Tile::Of(BROWN) } else { Tile::Of([244; 3]) };
    let levels: [Layout; 2] = [([2_048, 1_024], 256, &of), ([512, 256], 64, &of)];
    let [alone, with_coarser] = [1, 2].map(|count| extract(&pyramid(&levels[..count], 0.5), None, None).unwrap());
    // The two free corners of the square count as debris.
    assert_eq!((alone.value(0, "PixelIntensity_n"), &alone), (Some(256.0 * 256.0 - 2.0 * 32.0 * 32.0), &with_coarser));
}

#[test]
fn a_corrupt_tile_is_named_unless_it_can_be_rebuilt_from_full_resolution() {
    let slide =
        aperio([640, 640], 0.5, |column, row| if (column, row) == (7, 2) { Tile::Corrupt } else { Tile::Of([244; 3]) });
    refused(extract(&slide, None, None), "the tile at (448, 128) of its 640 x 640 image is damaged");
    refused(run(&Recipe::named(HE_TILES), FileKind::HeSlide, &[&slide], &[]), "the tile at (448, 128)");

    for broken in [Tile::Corrupt, Tile::Unscanned] {
        let reduced = |column, _| if column == 1 { broken } else { Tile::Of(BROWN) };
        let slide = pyramid(&[([512, 256], 64, &|_, _| Tile::Of(BROWN)), ([128, 64], 64, &reduced)], 0.125);
        let block = extract(&slide, None, None).unwrap();
        assert_eq!(
            (block.value(0, "PixelIntensity_n"), block.value(0, "Contrast_max")),
            (Some(128.0 * 64.0), Some(0.0))
        );
    }
}

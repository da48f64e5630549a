use std::io::Cursor;

use image::{DynamicImage, GrayImage, ImageFormat, RgbImage};
use immunofuse_domain::catalogue::{ihc_a, ihc_g};
use immunofuse_domain::{FileFacts, Warning};

use super::*;

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// A brown pattern whose corner is at (`shift`, `shift`), drawn `zoom` times enlarged.
fn stained(side: u32, shift: u32, zoom: u32) -> RgbImage {
    RgbImage::from_fn(side * zoom, side * zoom, |x, y| {
        let [x, y] = [x, y].map(|at| (at / zoom + 1000 - shift) / 2);
        let depth = ((x * x * 3 + y * 17 + x * y) % 120) as u8;
        image::Rgb([200 - depth / 2, 180 - depth, 170 - depth])
    })
}

fn square(side: u32, inside: std::ops::Range<u32>) -> Vec<u8> {
    let pixel = |x, y| image::Luma([u8::from(inside.contains(&x) && inside.contains(&y))]);
    encoded(GrayImage::from_fn(side, side, pixel), ImageFormat::Png)
}

fn extract(slide: &[u8], mask: Option<&[u8]>, mpp: Option<f64>) -> Result<Block> {
    let folder = tempfile::tempdir().unwrap();
    let save = |kind: FileKind, bytes: &[u8]| {
        let path = folder.path().join(kind.name());
        std::fs::write(&path, bytes).unwrap();
        CaseFile { facts: FileFacts { mpp, ..FileFacts::default() }, ..CaseFile::local(kind, &path) }
    };
    let files: Vec<_> =
        [save(FileKind::IhcSlide, slide)].into_iter().chain(mask.map(|mask| save(FileKind::IhcMask, mask))).collect();
    Pathology.extract(&Service::Pathology.default_recipe(), &files)
}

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
        (b"Hugo_Symbol\tVariant_Classification\n", &square(64, 0..9), Some(0.5), "is not an Aperio SVS"),
        (&square(64, 0..9), &square(64, 0..9), Some(0.5), "has no colour"),
        (&png, &png, Some(0.5), "it is not a mask"),
        (&png, &square(64, 0..0), Some(0.5), "marks no tumour"),
        (&png, &oblong, Some(0.5), "64 x 32 pixels"),
    ] {
        let message = extract(slide, Some(mask), mpp).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}

/// A 40x Aperio file of 96 x 64 pixels in 32-pixel JPEG tiles, of which the last was not scanned.
fn aperio(colour: [u8; 3]) -> Vec<u8> {
    let tile = encoded(RgbImage::from_pixel(32, 32, image::Rgb(colour)), ImageFormat::Jpeg);
    let description = b"Aperio Image Library|AppMag = 40|MPP = 0.25\0";
    let (lists, length) = (8 + 2 + 10 * 12 + 4, tile.len() as u32);
    let (text, pixels) = (lists + 48, lists + 48 + description.len() as u32);
    let mut file = [&b"II*\0\x08\0\0\0"[..], &10_u16.to_le_bytes()].concat();
    for (tag, kind, count, value) in [
        (256_u16, 4_u16, 1_u32, 96_u32),
        (257, 4, 1, 64),
        (258, 3, 1, 8),
        (259, 3, 1, 7),
        (262, 3, 1, 6),
        (270, 2, description.len() as u32, text),
        (322, 4, 1, 32),
        (323, 4, 1, 32),
        (324, 4, 6, lists),
        (325, 4, 6, lists + 24),
    ] {
        file.extend([&tag.to_le_bytes()[..], &kind.to_le_bytes(), &count.to_le_bytes(), &value.to_le_bytes()].concat());
    }
    file.extend([0].into_iter().chain([pixels; 6]).chain([length; 5]).chain([0]).flat_map(u32::to_le_bytes));
    [&file[..], description, &tile].concat()
}

#[test]
fn an_aperio_slide_is_read_at_20x_with_its_own_pixel_size() {
    let (slide, brown) = (aperio([195, 144, 117]), Stains::parse(Stains::DEFAULT).unwrap().dab([195, 144, 117]));
    let block = extract(&slide, None, None).unwrap();
    // At 20x the unscanned tile shares a patch with tissue, so it is analysed, as glass.
    assert_eq!(
        (block.value(0, "PixelIntensity_n"), block.value(0, "PixelIntensity_min")),
        (Some(48.0 * 32.0), Some(0.0))
    );
    // JPEG moves a flat colour by a level or two.
    assert!((block.value(0, "PixelIntensity_mean").unwrap() - f64::from(brown) * 5.0 / 6.0).abs() < 3.0);
    assert!(extract(&slide, None, Some(0.5)).unwrap_err().message.contains("records a pixel size of 0.25"));
    for length in (0..slide.len()).step_by(7) {
        assert!(extract(&slide[..length], None, None).is_err(), "{length}");
    }
}

mod annotations;
mod formats;
mod he;
mod reference;
mod slow;
mod texture;

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, GrayImage, ImageFormat, RgbImage};
use immunofuse_domain::FileFacts;

use super::*;
use crate::picture::{Picture, Window};
use crate::view::View;

const BROWN: [u8; 3] = [195, 144, 117];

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

/// `files` are a slide and any mask, and each is given the facts.
fn run(recipe: &Recipe, kind: FileKind, files: &[&[u8]], facts: &[(&str, &str)]) -> Result<Block> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(kind, bytes): (FileKind, &&[u8])| {
        let mut file = CaseFile::local(kind, &folder.path().join(kind.name()));
        std::fs::write(&file.path, bytes).unwrap();
        facts.iter().for_each(|(name, text)| file.facts.set(name, text).unwrap());
        file
    };
    Pathology::default()
        .extract(recipe, &[kind, FileKind::IhcMask].into_iter().zip(files).map(save).collect::<Vec<_>>())
}

fn texture(files: &[&[u8]], facts: &[(&str, &str)]) -> Result<Block> {
    run(&Service::Pathology.default_recipe(), FileKind::IhcSlide, files, facts)
}

fn extract(slide: &[u8], mask: Option<&[u8]>, mpp: Option<f64>) -> Result<Block> {
    let mpp = mpp.map(|mpp| mpp.to_string());
    texture(
        &[slide].into_iter().chain(mask).collect::<Vec<_>>(),
        &Vec::from_iter(mpp.as_deref().map(|mpp| ("mpp", mpp))),
    )
}

#[track_caller]
fn refused<T>(result: Result<T>, cause: &str) {
    let message = result.err().unwrap_or_else(|| panic!("accepted, and not refused for '{cause}'")).message;
    assert!(message.contains(cause), "{message}");
}

fn read(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn opened(bytes: &[u8], mpp: Option<f64>) -> Result<Slide> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Slide::open(file.path(), &FileFacts { mpp, ..FileFacts::default() })
}

/// A window, or everything, at a multiple of the slide's own pixel size.
fn pixels(slide: &Slide, reduction: f64, window: Option<Window>) -> Result<Picture> {
    let mut view = View::at_mpp(slide, slide.mpp * reduction);
    let window = window.unwrap_or(view.size.map(|side| 0..side));
    Ok(view.map(&[(window, ())], |_, (), picture| picture)?.remove(0))
}

/// A rectangle of one class, as QuPath exports it.
fn feature(class: &str, [left, top]: [i32; 2], [right, bottom]: [i32; 2]) -> serde_json::Value {
    let ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]];
    serde_json::json!({"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"classification": {"name": class}}})
}

fn polygon(class: &str, from: [i32; 2], to: [i32; 2]) -> Vec<u8> {
    feature(class, from, to).to_string().into()
}

#[derive(Clone, Copy, PartialEq)]
enum Tile {
    Of([u8; 3]),
    Textured,
    Unscanned,
    Corrupt,
}

/// A size, a side of tile, and what each column and row holds.
type Layout<'a> = ([u32; 2], u32, &'a dyn Fn(u32, u32) -> Tile);

/// An Aperio file. Equal tiles share their bytes.
fn pyramid(levels: &[Layout], mpp: f64) -> Vec<u8> {
    let (mut file, mut pointer) = (b"II*\0\0\0\0\0".to_vec(), 4);
    for ([width, height], side, tile) in levels {
        let mut append = |bytes: &[u8]| {
            file.extend(bytes);
            [(file.len() - bytes.len()) as u32, bytes.len() as u32]
        };
        let mut stored: Vec<(Tile, [u32; 2])> = Vec::new();
        let mut extent = |tile: Tile| {
            let bytes = || match tile {
                Tile::Of(colour) => encoded(RgbImage::from_pixel(*side, *side, colour.into()), ImageFormat::Jpeg),
                Tile::Textured => encoded(stained(*side, 0, 1), ImageFormat::Jpeg),
                Tile::Unscanned => Vec::new(),
                Tile::Corrupt => [&encoded(stained(*side, 0, 1), ImageFormat::Jpeg)[..700], &[0xff, 0xd9]].concat(),
            };
            stored.iter().find(|(known, _)| *known == tile).map(|(_, extent)| *extent).unwrap_or_else(|| {
                stored.push((tile, append(&bytes())));
                stored[stored.len() - 1].1
            })
        };
        let places =
            (0..height.div_ceil(*side)).flat_map(|row| (0..width.div_ceil(*side)).map(move |column| (column, row)));
        let extents: Vec<[u32; 2]> = places.map(|(column, row)| extent(tile(column, row))).collect();
        let [offsets, lengths] = [0, 1]
            .map(|part| append(&extents.iter().flat_map(|extent| extent[part].to_le_bytes()).collect::<Vec<_>>())[0]);
        let ([text, letters], count) =
            (append(format!("Aperio Image Library|MPP = {mpp}\0").as_bytes()), extents.len() as u32);
        let singles =
            [(256, *width), (257, *height), (258, 8), (259, 7), (262, 6), (277, 3), (322, *side), (323, *side)];
        let lists = [(270, 2, letters, text), (324, 4, count, offsets), (325, 4, count, lengths)];
        let start = file.len() as u32;
        file[pointer..pointer + 4].copy_from_slice(&start.to_le_bytes());
        file.extend(11_u16.to_le_bytes());
        for (tag, kind, count, value) in singles.map(|(tag, value)| (tag, 4, 1, value)).into_iter().chain(lists) {
            file.extend([tag | kind << 16, count, value].map(u32::to_le_bytes).as_flattened());
        }
        pointer = file.len();
        file.extend([0; 4]);
    }
    file
}

/// One level, in tiles of 64.
fn aperio(size: [u32; 2], mpp: f64, tile: impl Fn(u32, u32) -> Tile) -> Vec<u8> {
    pyramid(&[(size, 64, &tile)], mpp)
}

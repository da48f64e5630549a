//! One small synthetic patient, saved in every way that the readers know.

mod dicom_masks;
mod dicom_series;
mod dicom_writer;
mod lungs;
mod perturbations;
mod recipes;
mod volumes;

use std::path::Path;

use immunofuse_domain::{RowKey, Service};

use super::*;

const SIZE: [usize; 3] = [20, 18, 8];
const SPACING: [f64; 3] = [0.75, 0.875, 2.5];
const ORIGIN: [f64; 3] = [10.0, 20.0, 30.0];

fn hounsfield([x, y, z]: [usize; 3]) -> i16 {
    ((x * 37 + y * y * 11 + z * 53 + x * y * 7) % 400) as i16 - 300
}

fn label([x, y, z]: [usize; 3]) -> i16 {
    255 * i16::from((4..15).contains(&x) && (3..12).contains(&y) && (2..6).contains(&z) && x + y < 22)
}

fn voxels(size: [usize; 3], value: impl Fn([usize; 3]) -> i16) -> Vec<i16> {
    (0..size.iter().product()).map(|place| value(mask::position(place, size))).collect()
}

fn metaimage_on(size: [usize; 3], spacing: [f64; 3], origin: [f64; 3], value: impl Fn([usize; 3]) -> i16) -> Vec<u8> {
    let [sizes, spacing, origin] =
        [size.map(|size| size as f64), spacing, origin].map(|[x, y, z]| format!("{x} {y} {z}"));
    let header = format!(
        "NDims = 3\nDimSize = {sizes}\nElementSpacing = {spacing}\nOffset = {origin}\n\
         ElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    );
    header.bytes().chain(voxels(size, value).into_iter().flat_map(i16::to_le_bytes)).collect()
}

fn metaimage(value: impl Fn([usize; 3]) -> i16) -> Vec<u8> {
    metaimage_on(SIZE, SPACING, ORIGIN, value)
}

/// `facts` are given to every file.
fn extract_with(recipe: &Recipe, files: &[&[u8]], facts: &[(&str, &str)]) -> Result<Block> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(kind, bytes): (FileKind, &&[u8])| {
        let mut file = CaseFile { path: folder.path().join(kind.name()), ..CaseFile::local(kind, Path::new("x")) };
        std::fs::write(&file.path, bytes).unwrap();
        facts.iter().for_each(|(name, text)| file.facts.set(name, text).unwrap());
        file
    };
    Radiology.extract(recipe, &[FileKind::Ct, FileKind::CtMask].into_iter().zip(files).map(save).collect::<Vec<_>>())
}

fn extract(scan: &[u8], mask: &[u8]) -> Result<Block> {
    extract_with(&Service::Radiology.default_recipe(), &[scan, mask], &[])
}

fn from_parameters(yaml: &str) -> Result<Recipe> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, yaml).unwrap();
    recipe(file.path().to_str().unwrap())
}

/// Each row's values.
fn values(block: Result<Block>) -> Vec<Vec<Option<f64>>> {
    block.unwrap().rows.into_iter().map(|row| row.values).collect()
}

fn plain() -> Vec<Vec<Option<f64>>> {
    values(extract(&metaimage(hounsfield), &metaimage(label)))
}

fn labels(block: &Block) -> Vec<u32> {
    block.rows.iter().map(|row| if let RowKey::Lesion { label, .. } = row.key { label } else { 0 }).collect()
}

fn warning<'a>(block: &'a Block, code: &str) -> Option<&'a str> {
    let mut warnings = block.warnings.iter().chain(block.rows.iter().flat_map(|row| &row.warnings));
    warnings.find(|warning| warning.code == code).map(|warning| warning.message.as_str())
}

fn attachment<'a>(block: &'a Block, name: &str) -> &'a [u8] {
    &block.attachments.iter().find(|attachment| attachment.name == name).unwrap().bytes
}

/// The samples of a NRRD file that we wrote.
fn samples_of(nrrd: &[u8]) -> Vec<u8> {
    let (start, mut samples) = (nrrd.windows(2).position(|pair| pair == b"\n\n").unwrap() + 2, Vec::new());
    std::io::copy(&mut flate2::read::GzDecoder::new(&nrrd[start..]), &mut samples).unwrap();
    samples
}

fn dice(a: &[u8], b: &[u8]) -> f64 {
    let count = |mask: &[u8]| mask.iter().filter(|inside| **inside > 0).count();
    2.0 * a.iter().zip(b).filter(|(a, b)| **a > 0 && **b > 0).count() as f64 / (count(a) + count(b)) as f64
}

#[track_caller]
fn refused<T>(result: Result<T>, cause: &str) {
    let message = result.err().unwrap_or_else(|| panic!("accepted, and not refused for '{cause}'")).message;
    assert!(message.contains(cause), "{message}");
}

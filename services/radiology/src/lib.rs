//! Lesion features from a CT scan and its mask. It may not depend on tokio, tonic or any other service.

mod formats;
mod grid;
mod lesions;
mod resample;
mod samples;
mod volume;

use immunofuse_domain::{
    Block, BlockRow, CaseFile, Error, Extractor, FileKind, Recipe, Result, RowKey, Service, Warning, refuse,
};
use immunofuse_radiomics::Unmeasurable;
use lesions::Lesion;
use rayon::prelude::*;
use volume::Volume;

/// pyradiomics' default.
const BIN_WIDTH_HU: f64 = 25.0;
/// A cube of 3 mm: below this no voxel has all its neighbours, and texture is noise.
const MIN_LESION_MM3: f64 = 27.0;
const NOT_HOUNSFIELD: &str = "has no negative value, so it is not a CT in Hounsfield units; \
    it may be a mask, an MR image, or a CT saved without its rescale intercept";

pub struct Radiology;

fn read_mask(file: &CaseFile) -> Result<(Volume, Vec<Lesion>)> {
    file.read(|path| {
        let mask = formats::read(path)?;
        let lesions = lesions::find(&mask)?;
        Ok((mask, lesions))
    })
}

fn measure(scan: &Volume, mask: &Volume, lesion: &Lesion) -> Result<(Vec<String>, BlockRow)> {
    let region = resample::to_one_millimetre(scan, mask, lesion)?;
    let features = immunofuse_radiomics::features(&region, BIN_WIDTH_HU).map_err(|cause| match cause {
        Unmeasurable::Empty => {
            Error::invalid("is so small that no voxel of it remains at 1 mm; remove it from the mask")
        }
        Unmeasurable::TooManyGreyLevels => {
            Error::invalid("spans over 25,000 units; the scan is not in Hounsfield units")
        }
    })?;
    let volume = region.values.len() as f64 * region.spacing_mm.iter().product::<f64>();
    let label = lesion.label;
    let too_small = (volume < MIN_LESION_MM3).then(|| {
        let message = format!("lesion {label} measures {volume:.0} mm3; texture needs at least {MIN_LESION_MM3}");
        Warning::new(Warning::TOO_LITTLE_TISSUE, message)
    });
    let (names, values) = features.into_iter().map(|(name, value)| (format!("original_{name}"), value)).unzip();
    Ok((names, BlockRow { key: RowKey::Lesion { label }, values, warnings: too_small.into_iter().collect() }))
}

fn measure_mask(
    scan: &Volume,
    mask: &Volume,
    lesions: &[Lesion],
    label: Option<&String>,
) -> Result<Vec<(Vec<String>, BlockRow)>> {
    let wanted: Vec<_> =
        lesions.iter().filter(|lesion| label.is_none_or(|label| *label == lesion.label.to_string())).collect();
    if let (Some(label), []) = (label, &wanted[..]) {
        refuse!("has no label {label}; it has {:?}", lesions.iter().map(|lesion| lesion.label).collect::<Vec<_>>());
    }
    let each =
        |lesion: &&Lesion| measure(scan, mask, lesion).map_err(|error| error.at(format!("lesion {}", lesion.label)));
    // Collected in two steps, so that the error reported does not depend on which thread was first.
    wanted.par_iter().map(each).collect::<Vec<_>>().into_iter().collect()
}

impl Extractor for Radiology {
    fn revision(&self) -> u32 {
        1
    }

    fn inspect(&self, file: &CaseFile) -> Result<String> {
        if file.kind == FileKind::CtMask {
            let (mask, lesions) = read_mask(file)?;
            return Ok(format!("{} lesion(s) in {}", lesions.len(), mask.grid));
        }
        file.read(|path| match formats::read(path)? {
            scan if scan.has_negative_value() => Ok(format!("a scan of {}", scan.grid)),
            _ => refuse!("{NOT_HOUNSFIELD}"),
        })
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::Radiology, &["label"])?;
        let (scans, masks): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.kind == FileKind::Ct);
        let ([scan_file], [_, ..]) = (&scans[..], &masks[..]) else {
            refuse!("lesion features need one ct and its ct_mask")
        };
        let (scan, first_mask) = rayon::join(|| scan_file.read(formats::read), || read_mask(masks[0]));
        let scan = scan?;

        let mut block = Block { recipe: recipe.clone(), columns: Vec::new(), rows: Vec::new(), warnings: Vec::new() };
        if !scan.has_negative_value() {
            block.warnings.push(Warning::new(Warning::UNUSABLE_IMAGE, format!("{scan_file} {NOT_HOUNSFIELD}")));
        }
        for (file, read) in
            masks.iter().zip([first_mask].into_iter().chain(masks[1..].iter().map(|file| read_mask(file))))
        {
            let (mask, lesions) = read?;
            for (columns, row) in file.read(|_| measure_mask(&scan, &mask, &lesions, recipe.settings.get("label")))? {
                block.columns = columns;
                block.rows.push(row);
            }
        }
        Ok(block)
    }
}

#[cfg(test)]
mod tests;

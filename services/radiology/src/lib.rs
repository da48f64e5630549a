//! Features of lesions and lungs from a CT scan. It may not depend on tokio, tonic or any other service.

mod dicom;
mod formats;
mod grid;
mod lesions;
mod lungs;
mod mask;
mod masks;
mod measure;
mod perturb;
mod preview;
mod recipe;
mod resample;
mod samples;
mod scan;
mod volume;

pub use recipe::recipe;

use immunofuse_domain::envelope::Envelope;
use immunofuse_domain::{Block, CaseFile, Extractor, FileKind, Inspection, Recipe, Result, refuse};

use formats::Contents;
use recipe::Steps;
use scan::{NOT_HOUNSFIELD, Scan};

pub struct Radiology;

fn inspect_mask(file: &CaseFile) -> Result<String> {
    let mask = masks::read(file)?;
    let (lesions, left_out) =
        file.read(|_| masks::choose(&mask.structures, file.facts.lesion_sites.as_deref(), None))?;
    let names: Vec<String> = lesions.iter().map(|lesion| lesion.structure.to_string()).collect();
    let notes = left_out.iter().chain(lesions.iter().filter_map(|lesion| lesion.doubt.as_ref()).take(1));
    let notes: String = notes.map(|note| format!("; {}", note.message)).collect();
    Ok(format!("{} lesion(s): {}{notes}", lesions.len(), names.join(", ")))
}

fn inspect_scan(file: &CaseFile) -> Result<String> {
    let volume = match file.read(formats::open)? {
        Contents::Volume(volume) => volume,
        Contents::Dicom(files) => match file.read(|_| dicom::describe(files, file.facts.series.as_deref()))? {
            Ok(volume) => Box::new(volume),
            Err(several) => return Ok(several),
        },
    };
    let scan = Scan::new(file, Contents::Volume(volume), &[])?;
    // A damaged slice is better found now than by a prediction.
    scan.decode_all()?;
    if !scan.is_hounsfield(0)? {
        refuse!("{file}: {NOT_HOUNSFIELD}");
    }
    Ok(format!("a scan of {}", scan.volume.grid))
}

impl Extractor for Radiology {
    fn revision(&self) -> u32 {
        3
    }

    fn inspect(&self, file: &CaseFile) -> Result<Inspection> {
        (if file.kind == FileKind::CtMask { inspect_mask(file) } else { inspect_scan(file) }).map(Inspection::from)
    }

    fn envelope(&self, file: &CaseFile) -> Result<Envelope> {
        file.read(immunofuse_dicom::envelope)
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        let steps = Steps::of(recipe)?;
        let (scans, masks): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.kind == FileKind::Ct);
        match (steps.lungs, &scans[..], &masks[..]) {
            (Some(side), [scan], []) => lungs::block(recipe, steps, scan, side),
            (Some(_), ..) => refuse!("lung features need one ct and no mask"),
            (None, [scan], [_, ..]) => lesions::block(recipe, &steps, scan, &masks),
            (None, ..) => refuse!("lesion features need one ct and its ct_mask"),
        }
    }
}

#[cfg(test)]
mod tests;

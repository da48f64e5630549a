//! CT series, RT structure sets and segmentations. Clause numbers are those of the DICOM standard.

mod codecs;
mod frames;
mod pixels;
mod rtstruct;
mod seg;
mod series;
mod stack;
#[cfg(test)]
mod tests;

pub use series::{describe, read_scan};

use immunofuse_dicom::{Collection, Item, tags};
use immunofuse_domain::{Result, refuse};

use crate::masks::Structure;

/// What a mask says that it was drawn on. Empty for a label image.
#[derive(Default)]
pub struct Reference {
    series: Vec<String>,
    frames_of_reference: Vec<String>,
}

impl Reference {
    fn of(mask: &Item) -> Self {
        let nested = |tag| mask.descendants().into_iter().filter_map(move |item| item.text(tag));
        let frames = nested(tags::REFERENCED_FRAME_OF_REFERENCE_UID).chain(mask.text(tags::FRAME_OF_REFERENCE_UID));
        Self { series: nested(tags::SERIES_INSTANCE_UID).collect(), frames_of_reference: frames.collect() }
    }
}

/// The structures of the one RTSTRUCT or SEG among the files.
pub fn read_mask(files: &Collection) -> Result<(Vec<Structure>, Reference)> {
    let is_mask = |header: &Item| matches!(header.text(tags::MODALITY).as_deref(), Some("RTSTRUCT" | "SEG"));
    let found = match files.len() {
        1 => vec![0],
        _ => (0..)
            .zip(files.survey(|file| Ok(is_mask(&file.header)))?)
            .filter(|(_, is)| *is == Some(true))
            .map(|(entry, _)| entry)
            .collect(),
    };
    let [entry] = found[..] else {
        refuse!("holds {} RTSTRUCT or SEG files; give exactly one as the mask", found.len())
    };
    files.read(entry, |file| {
        let reference = Reference::of(&file.header);
        match file.header.text(tags::MODALITY).unwrap_or_default().as_str() {
            "RTSTRUCT" => Ok((rtstruct::structures(&file.into_complete_header()?)?, reference)),
            "SEG" => Ok((seg::structures(file)?, reference)),
            other => refuse!("is DICOM of modality '{other}'; a DICOM mask is an RTSTRUCT or a SEG"),
        }
    })
}

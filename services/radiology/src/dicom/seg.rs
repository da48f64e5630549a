//! Segmentations: binary, fractional and label map (PS3.3 C.8.20). Frames are placed by position, since empty ones
//! are left out and segments may overlap.

use std::collections::BTreeMap;

use immunofuse_dicom::{File, damaged, tags};
use immunofuse_domain::{Error, Result, all_or_first_error, refuse};
use rayon::prelude::*;

use super::frames::{self, Plane};
use super::pixels::Pixels;
use crate::grid::Grid;
use crate::masks::{Budget, Outline, Stencil, Structure, labels};
use crate::samples::{SampleType, Samples};
use crate::volume::Volume;

/// How thick a slab each frame stands for.
fn frame_spacing(planes: &[(Plane, Option<u16>)]) -> Result<f64> {
    let first = &planes[0].0;
    let mut heights: Vec<f64> = planes.iter().map(|(plane, _)| plane.height(&first.normal)).collect();
    heights.sort_by(f64::total_cmp);
    let gaps = heights.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.01);
    let spacing = gaps.chain(first.between_slices.or(first.thickness)).reduce(f64::min);
    spacing.ok_or_else(|| Error::invalid("does not say how thick its frames are"))
}

pub fn structures(file: File) -> Result<Vec<Structure>> {
    let placed = |frame: &frames::Frame| match frame.plane()? {
        Some(plane) => Ok((plane, frame.short(tags::REFERENCED_SEGMENT_NUMBER))),
        None => refuse!("has a frame with no position in the patient"),
    };
    let planes: Vec<_> = frames::of(&file.header)?.iter().map(placed).collect::<Result<_>>()?;
    let is_label_map = file.header.text(tags::SEGMENTATION_TYPE).as_deref() == Some("LABELMAP");
    let background = file.header.short(tags::PIXEL_PADDING_VALUE).filter(|_| is_label_map).unwrap_or(0);
    // A fractional voxel is inside from a half up. So is a binary one, whose maximum is 1.
    let least_inside = file.header.short(tags::MAXIMUM_FRACTIONAL_VALUE).unwrap_or(1).div_ceil(2).max(1);
    let mut described = BTreeMap::new();
    for segment in file.header.items(tags::SEGMENT_SEQUENCE) {
        let kind = segment
            .items(tags::SEGMENTED_PROPERTY_TYPE_CODE_SEQUENCE)
            .first()
            .and_then(|code| code.text(tags::CODE_MEANING));
        described.insert(segment.short(tags::SEGMENT_NUMBER).map(u32::from), (segment.text(tags::SEGMENT_LABEL), kind));
    }
    let (spacing, pixels, budget) = (frame_spacing(&planes)?, Pixels::read(file, planes.len())?, Budget::default());

    let in_frame = |(index, (plane, segment)): (usize, &(Plane, Option<u16>))| {
        let size = [pixels.format.columns, pixels.format.rows, 1];
        let grid = Grid::new(size, plane.position, [plane.steps[0], plane.steps[1], plane.normal * spacing])?;
        let segment = if is_label_map { 0 } else { segment.ok_or_else(|| damaged("a frame names no segment"))? };
        let label = |word: u16| match is_label_map {
            true => {
                if word == background {
                    0
                } else {
                    word
                }
            }
            false => {
                if word >= least_inside {
                    segment
                } else {
                    0
                }
            }
        };
        let bytes = pixels.frame(index)?.into_iter().map(|word| label(word).to_le_bytes()).collect::<Vec<_>>();
        labels::stencils(&Volume::new(&grid, Samples::new(bytes.into_flattened(), SampleType::U16)), &budget)
    };
    let mut by_label = BTreeMap::<u32, Vec<Stencil>>::new();
    for (label, stencil) in all_or_first_error(planes.par_iter().enumerate().map(in_frame))?.into_iter().flatten() {
        by_label.entry(label).or_default().push(stencil);
    }
    let structure = |(label, stencils)| {
        let (name, kind) = described.remove(&Some(label)).unwrap_or_default();
        Structure { label, name, kind, outline: Outline::Voxels(stencils) }
    };
    Ok(by_label.into_iter().map(structure).collect())
}

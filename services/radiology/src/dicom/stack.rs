//! A series' slices as a volume. Order and spacing come from their positions, never from a number or thickness.

use std::collections::{BTreeMap, BTreeSet};

use immunofuse_dicom::Collection;
use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::Precision;

use super::frames::Plane;
use super::pixels::Pixels;
use crate::grid::Grid;
use crate::samples::{SampleType, Samples, check_size};
use crate::volume::Volume;

/// How far a slice may lie from its place in an even stack, as a share of the spacing. Positions written to 0.1 mm
/// on slices 0.625 mm apart are within it.
const MAX_DRIFT: f64 = 0.17;
/// In pixels.
const MAX_SIDEWAYS: f64 = 0.5;

pub struct Slice {
    /// Its file in the collection.
    pub entry: usize,
    pub frame: usize,
    pub frames: usize,
    pub instance: String,
    pub size: [usize; 2],
    pub plane: Plane,
    pub slope: f64,
    pub intercept: f64,
    pub lossy: bool,
}

impl Slice {
    fn stacks_with(&self, other: &Self) -> bool {
        let parallel = |axis: usize| (self.plane.steps[axis] - other.plane.steps[axis]).amax() < 2e-4;
        self.size == other.size && parallel(0) && parallel(1)
    }
}

/// The slices that stack with most others, once each and in order. A series may also hold a reference image.
fn in_order(mut slices: Vec<Slice>) -> Result<Vec<Slice>> {
    // Boyer and Moore's majority vote.
    let (candidate, _) = slices.iter().enumerate().fold((0, 0), |(candidate, lead), (place, slice)| match lead {
        0 => (place, 1),
        _ => (candidate, if slice.stacks_with(&slices[candidate]) { lead + 1 } else { lead - 1 }),
    });
    let mut keep: Vec<bool> = slices.iter().map(|slice| slice.stacks_with(&slices[candidate])).collect();
    if 2 * keep.iter().filter(|keep| **keep).count() <= slices.len() {
        refuse!("has a series whose images differ in size, pixel spacing or orientation, so they make no volume");
    }
    let normal = slices[candidate].plane.normal;
    keep.reverse();
    slices.retain(|_| keep.pop() == Some(true));
    slices.sort_by(|a, b| a.plane.height(&normal).total_cmp(&b.plane.height(&normal)));
    slices.dedup_by(|a, b| {
        !a.instance.is_empty() && (&a.instance, a.frame, a.plane.position) == (&b.instance, b.frame, b.plane.position)
    });
    Ok(slices)
}

/// The distance between slices. Interpolating across a gap or a tilt would alter texture, so both are refused.
fn spacing(slices: &[Slice]) -> Result<f64> {
    let (first, last) = (&slices[0].plane, &slices[slices.len() - 1].plane);
    if slices.len() == 1 {
        let Some(spacing) = first.between_slices.or(first.thickness) else {
            refuse!("has one slice, of unknown thickness")
        };
        return Ok(spacing);
    }
    let heights: Vec<f64> = slices.iter().map(|slice| slice.plane.height(&first.normal)).collect();
    let mut gaps: Vec<(f64, f64)> = heights.windows(2).map(|pair| (pair[1] - pair[0], pair[0])).collect();
    gaps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((least, repeated), (greatest, after)) = (gaps[0], gaps[gaps.len() - 1]);
    if least < 0.01 {
        refuse!(
            "has several images at {repeated:.2} mm in one series, as from contrast phases or 4-D CT; give one phase"
        );
    }
    let (across, pixel_mm) = (last.position - first.position, first.steps[0].norm());
    let sideways = |plane: &Plane| (plane.position - first.position).cross(&first.normal).norm();
    if slices.iter().any(|slice| sideways(&slice.plane) > MAX_SIDEWAYS * pixel_mm) {
        let degrees = across.angle(&first.normal).to_degrees();
        refuse!(
            "has a gantry tilt of {degrees:.1} degrees, or slices that are shifted sideways; export it without tilt"
        );
    }
    let spacing = across.norm() / gaps.len() as f64;
    if (0..)
        .zip(&heights)
        .any(|(place, height)| (height - heights[0] - f64::from(place) * spacing).abs() > MAX_DRIFT * spacing)
    {
        refuse!(
            "has uneven slice spacing: gaps from {least:.2} to {greatest:.2} mm, the widest after {after:.2} mm. \
             Slices are missing or of mixed thickness; send the whole series, or only its even part"
        );
    }
    Ok(spacing)
}

/// The volume, and how many files it is made from.
pub fn volume(files: Collection, slices: Vec<Slice>) -> Result<(Volume, usize)> {
    let slices = in_order(slices)?;
    let Slice { size: [columns, rows], plane, .. } = &slices[0];
    let size = [*columns, *rows, slices.len()];
    check_size(size, 2)?;
    let grid = Grid::new(size, plane.position, [plane.steps[0], plane.steps[1], plane.normal * spacing(&slices)?])?;

    let entries: BTreeSet<(usize, usize)> = slices.iter().map(|slice| (slice.entry, slice.frames)).collect();
    let read = |files: &Collection, entry: usize, frames: usize| files.read(entry, |file| Pixels::read(file, frames));
    let multi_frame = entries.iter().filter(|(_, frames)| *frames > 1);
    let multi_frame: BTreeMap<usize, Pixels> =
        multi_frame.map(|&(entry, frames)| Ok((entry, read(&files, entry, frames)?))).collect::<Result<_>>()?;
    let decode = move |z: usize| {
        let Slice { entry, frame, slope, intercept, .. } = slices[z];
        let pixels = match multi_frame.get(&entry) {
            Some(pixels) => pixels,
            None => &read(&files, entry, 1)?,
        };
        let words = pixels.frame(frame).map_err(|error| files.locate(entry, error))?;
        if words.len() != size[0] * size[1] {
            refuse!("changed while it was being read");
        }
        let bytes = words.into_iter().map(u16::to_le_bytes).collect::<Vec<_>>().into_flattened();
        let kind = if pixels.format.signed { SampleType::I16 } else { SampleType::U16 };
        Ok(Samples::new(bytes, kind).scaled(slope, intercept, Precision::Double))
    };
    Ok((Volume::on_demand(&grid, Box::new(decode)), entries.len()))
}

//! The box of voxels that a lesion is measured on, made as pyradiomics makes it.

mod lattice;
mod linear;
mod spline;

use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::filters::Filter;
use immunofuse_radiomics::{Image, Precision};

use crate::grid::Grid;
use crate::mask::Mask;
use crate::masks::Lesion;
use crate::scan::Scan;
use lattice::Axis;

/// A box of 400 mm a side at 1 mm, which is larger than a chest.
const MAX_BOX_VOXELS: usize = 64_000_000;
const MAX_BOX_SIDE: usize = 2_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interpolator {
    Nearest,
    Linear,
    Spline,
}

#[derive(Debug, Clone, Copy)]
pub struct Sampling {
    /// 0 keeps an axis as it is. With `None`, filters see the whole scan and not a box.
    pub spacing_mm: Option<[f64; 3]>,
    pub interpolator: Interpolator,
    /// The box's margin around the lesion, in new voxels.
    pub pad: usize,
}

pub struct Patch {
    pub grid: Grid,
    pub image: Image,
    pub mask: Mask,
}

/// A value as ITK stores it in an image of this precision. Whole numbers are truncated toward zero.
#[inline(always)]
fn stored(value: f64, precision: Precision) -> f64 {
    match precision {
        Precision::Whole => value.trunc(),
        Precision::Single => f64::from(value as f32),
        Precision::Double => value,
    }
}

/// With no resampling, a box that gives what the whole scan would: filters fade within its margin, and an axis is
/// taken whole where a wavelet wraps around it.
fn in_place_of_scan(scan: &Grid, lesion: &Lesion, filters: &[&Filter], room_mm: f64) -> [Axis; 3] {
    [0, 1, 2].map(|axis| {
        let (bound, length, spacing) = (&lesion.bounds[axis], scan.size[axis], scan.spacing_mm[axis]);
        let margin = |filter: &&Filter| match filter.fades_within(spacing) + (room_mm / spacing).ceil() as usize {
            margin if matches!(filter, Filter::Wavelet(_)) && (bound.start < margin || bound.end + margin > length) => {
                length
            }
            margin => margin,
        };
        Axis::unchanged(scan, axis, bound, filters.iter().chain([&&Filter::Original]).map(margin).max().unwrap_or(0))
    })
}

fn axes(scan: &Grid, lesion: &Lesion, wanted_mm: [f64; 3], pad: usize, room_mm: f64) -> ([Axis; 3], bool) {
    let old_mm = scan.spacing_mm;
    // An axis on which the lesion is one voxel thick keeps its spacing.
    let keeps = |axis: usize| wanted_mm[axis] == 0.0 || lesion.bounds[axis].len() == 1;
    let new_mm = [0, 1, 2].map(|axis| if keeps(axis) { old_mm[axis] } else { wanted_mm[axis] });
    let is_crop = (0..3).all(|axis| (old_mm[axis] - new_mm[axis]).abs() <= 1e-8 + 1e-5 * new_mm[axis]);
    let along = |axis: usize| match (pad + (room_mm / new_mm[axis]).ceil() as usize, &lesion.bounds[axis]) {
        (pad, bound) if is_crop => Axis::unchanged(scan, axis, bound, pad),
        (pad, bound) => Axis::resampled(scan, axis, bound, pad, new_mm[axis]),
    };
    ([0, 1, 2].map(along), is_crop)
}

fn nearest_mask(lesion: &Lesion, axes: &[Axis; 3]) -> Mask {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| axes[axis].nearest_within(&lesion.bounds[axis]));
    let mut mask = Mask::empty(axes.each_ref().map(Axis::len));
    let rows = zs.iter().flat_map(|z| ys.iter().map(move |y| y.zip(*z)));
    for (row, old) in mask.inside.chunks_mut(xs.len()).zip(rows) {
        if let Some(old) = old.map(|(y, z)| lesion.mask.row(y, z)) {
            row.iter_mut().zip(&xs).for_each(|(inside, x)| *inside = x.is_some_and(|x| old[x]));
        }
    }
    mask
}

/// `room_mm` widens the box for contours that may grow. `None` if no new voxel lies in the lesion.
pub fn patch(
    scan: &Scan,
    lesion: &Lesion,
    sampling: Sampling,
    filters: &[&Filter],
    room_mm: f64,
) -> Result<Option<Patch>> {
    let old = &scan.volume.grid;
    let (mut axes, is_crop) = match sampling.spacing_mm {
        Some(wanted_mm) => axes(old, lesion, wanted_mm, sampling.pad, room_mm),
        None => (in_place_of_scan(old, lesion, filters, room_mm), true),
    };
    if room_mm == 0.0 && filters.iter().all(|filter| **filter == Filter::Original) {
        axes.iter_mut().zip(&lesion.bounds).for_each(|(axis, bound)| axis.trim_to(bound));
    }
    let size = axes.each_ref().map(Axis::len);
    if size.contains(&0) {
        return Ok(None);
    }
    let deepest = size[2].max(axes[2].covered(0).len());
    if size[0] * size[1] * deepest > MAX_BOX_VOXELS || size.iter().any(|side| *side > MAX_BOX_SIDE) {
        refuse!("spans {size:?} voxels, and the limit is {MAX_BOX_VOXELS} in all; give each lesion its own label");
    }
    let interpolate = || match if is_crop { Interpolator::Nearest } else { sampling.interpolator } {
        Interpolator::Spline => spline::interpolate(scan, &axes),
        interpolator => linear::interpolate(scan, &axes, interpolator == Interpolator::Nearest),
    };
    let (interpolated, mask) = rayon::join(interpolate, || nearest_mask(lesion, &axes));
    let (values, precision) = interpolated?;
    if precision != Precision::Whole && !values.iter().all(|value| value.is_finite()) {
        refuse!("lies where the scan holds NaN or infinite values");
    }
    let needs_peak = filters.iter().any(|filter| matches!(filter, Filter::Pointwise(_)));
    let part_of_scan = match sampling.spacing_mm {
        None => Some((
            axes.each_ref().map(|axis| axis.covered(0).start),
            if needs_peak { scan.greatest_magnitude()? } else { 0.0 },
        )),
        Some(_) => None,
    };
    let spacing_mm = axes.each_ref().map(|axis| axis.spacing_mm);
    let origin = old.origin + old.steps() * nalgebra::Vector3::from(axes.each_ref().map(|axis| axis.positions[0]));
    Ok(Some(Patch {
        grid: Grid { size, spacing_mm, origin, directions: old.directions },
        image: Image { size, spacing_mm, values, precision, part_of_scan },
        mask,
    }))
}

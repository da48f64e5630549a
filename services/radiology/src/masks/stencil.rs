//! Voxels drawn on one grid, laid on another in patient space.

use std::sync::atomic::{AtomicUsize, Ordering};

use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::Bounds;
use nalgebra::{Matrix3, Vector3};

use super::Lesion;
use crate::grid::Grid;
use crate::mask::{self, Mask};

/// How far, in voxels, a mask's voxel may lie from the scan's and still be the same voxel.
const MAX_MISALIGNMENT: f64 = 0.05;
/// The boxes of a whole-body segmentation of a thin-slice scan come to about half of this.
const MAX_MASK_BYTES: usize = 1 << 30;

/// The memory that one mask file may take once decoded.
#[derive(Default)]
pub struct Budget(AtomicUsize);

impl Budget {
    pub fn spend(&self, bytes: usize) -> Result<()> {
        if self.0.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_MASK_BYTES {
            refuse!("has structures whose boxes hold over {MAX_MASK_BYTES} voxels in all; keep only the lesions");
        }
        Ok(())
    }
}

/// A tight box of a structure's voxels.
pub struct Stencil {
    pub grid: Grid,
    pub mask: Mask,
}

/// From one grid's indices to another's.
struct Mapping {
    steps: Matrix3<f64>,
    start: Vector3<f64>,
}

impl Mapping {
    fn new(from: &Grid, to: &Grid) -> Self {
        Self { steps: to.to_index() * from.steps(), start: to.to_index() * (from.origin - to.origin) }
    }

    fn of(&self, index: [usize; 3]) -> Vector3<f64> {
        self.start + self.steps * Vector3::from(index.map(|index| index as f64))
    }
}

fn nearest(index: Vector3<f64>, size: [usize; 3]) -> Option<[usize; 3]> {
    let within = (0..3).all(|axis| (0.0..size[axis] as f64).contains(&(index[axis] + 0.5)));
    within.then(|| [0, 1, 2].map(|axis| (index[axis] + 0.5) as usize))
}

impl Stencil {
    /// The scan's voxels that it may cover, and whether they are its own voxels.
    fn reach(&self, scan: &Grid) -> Result<(Bounds, bool)> {
        let (to_scan, size) = (Mapping::new(&self.grid, scan), self.grid.size);
        let corners =
            [0, 1, 2, 3, 4, 5, 6, 7].map(|corner| [0, 1, 2].map(|axis| (corner >> axis & 1) * (size[axis] - 1)));
        let in_scan = |index: [usize; 3]| nearest(to_scan.of(index), scan.size).is_some();
        let mut voxels = self.mask.inside.iter().enumerate().filter(|(_, inside)| **inside);
        if !corners.into_iter().all(in_scan) && !voxels.all(|(place, _)| in_scan(mask::position(place, size))) {
            refuse!("lies outside the scan, wholly or in part. It has {}; the scan has {scan}", self.grid);
        }
        let first = to_scan.start.map(f64::round);
        let on_voxel =
            |corner: [usize; 3]| (to_scan.of(corner) - first - Vector3::from(corner.map(|index| index as f64))).amax();
        let coincides = corners.map(on_voxel).into_iter().chain([(to_scan.steps - Matrix3::identity()).amax()]);
        let bounds = [0, 1, 2].map(|axis| {
            let (ends, half_voxel) =
                (corners.map(|corner| to_scan.of(corner)[axis]), to_scan.steps.row(axis).abs().sum() / 2.0);
            let (low, high) = (ends.into_iter().fold(f64::MAX, f64::min), ends.into_iter().fold(f64::MIN, f64::max));
            let end = scan.size[axis].min((high + half_voxel + 1.0) as usize);
            end.min((low - half_voxel).ceil() as usize)..end
        });
        Ok((bounds, coincides.fold(0.0, f64::max) <= MAX_MISALIGNMENT))
    }
}

/// Each of the scan's voxels takes the nearest voxel of the stencils.
pub fn lay(stencils: &[Stencil], scan: &Grid) -> Result<Option<Lesion>> {
    let reaches: Vec<(Bounds, bool)> = stencils.iter().map(|stencil| stencil.reach(scan)).collect::<Result<_>>()?;
    let Some(bounds) = reaches.iter().map(|(bounds, _)| bounds.clone()).reduce(|a, b| mask::enclosing(&a, &b)) else {
        return Ok(None);
    };
    let (mut laid, budget) = (Mask::empty(bounds.clone().map(|bound| bound.len())), Budget::default());
    for (stencil, ([xs, ys, zs], coincides)) in stencils.iter().zip(&reaches) {
        budget.spend(xs.len() * ys.len() * zs.len())?;
        let from_scan = Mapping::new(scan, &stencil.grid);
        for (y, z) in zs.clone().flat_map(|z| ys.clone().map(move |y| (y, z))) {
            let first = laid.place([xs.start - bounds[0].start, y - bounds[1].start, z - bounds[2].start]);
            let row = laid.inside[first..][..xs.len()].iter_mut();
            if *coincides {
                row.zip(stencil.mask.row(y - ys.start, z - zs.start)).for_each(|(laid, inside)| *laid |= inside);
                continue;
            }
            for (x, laid) in xs.clone().zip(row) {
                let index = nearest(from_scan.of([x, y, z]), stencil.grid.size);
                *laid |= index.is_some_and(|index| stencil.mask.inside[stencil.mask.place(index)]);
            }
        }
    }
    let resampled = reaches.iter().any(|(_, coincides)| !coincides);
    Ok(Lesion::new(&bounds, &laid).map(|lesion| Lesion { resampled, ..lesion }))
}

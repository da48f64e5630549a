//! Polygons to voxels. A voxel is inside if its centre is inside an odd number of its slice's polygons, so holes stay.

use std::collections::{BTreeSet, HashSet};

use immunofuse_domain::{Result, refuse};
use nalgebra::Vector3;

use super::Lesion;
use crate::grid::Grid;
use crate::mask::Mask;

/// How far from a slice a contour may lie, in slices. Contours drawn on thinner slices always exceed it somewhere.
const MAX_OFF_SLICE: f64 = 0.2;
/// How far beyond the outer pixels' centres a contour may run, in pixels. Body outlines follow the image's edge.
const MAX_OVERHANG: f64 = 1.5;

type Polygon = Vec<Vector3<f64>>;

fn extent(polygons: &[Polygon]) -> [Vector3<f64>; 2] {
    let start = [Vector3::repeat(f64::MAX), Vector3::repeat(f64::MIN)];
    polygons.iter().flatten().fold(start, |[low, high], point| [low.inf(point), high.sup(point)])
}

/// The axis across the slices on which all the polygons, given in the scan's indices, lie.
fn slice_axis(polygons: &[Polygon]) -> Result<usize> {
    let on_slice = |polygon: &Polygon, axis: usize| {
        polygon.iter().all(|point| (point[axis] - polygon[0][axis].round()).abs() <= MAX_OFF_SLICE)
    };
    let Some(axis) = [2, 1, 0].into_iter().find(|&axis| polygons.iter().all(|polygon| on_slice(polygon, axis))) else {
        refuse!("has contours that do not lie on the scan's slices; give the series that they were drawn on");
    };
    let slices =
        Vec::from_iter(polygons.iter().map(|polygon| polygon[0][axis].round() as i64).collect::<BTreeSet<_>>());
    if slices.len() > 2 && slices.windows(2).all(|pair| pair[1] - pair[0] > 1) {
        refuse!(
            "has contours on no two neighbouring slices; give the series that they were drawn on, or interpolate them"
        );
    }
    Ok(axis)
}

pub fn fill(polygons: &[Polygon], scan: &Grid) -> Result<Option<Lesion>> {
    // A contour that was saved twice would cancel itself.
    let mut seen = HashSet::new();
    let distinct = polygons
        .iter()
        .filter(|polygon| seen.insert(polygon.iter().flatten().map(|c| c.to_bits()).collect::<Vec<_>>()));
    let to_index = scan.to_index();
    let indexed: Vec<Polygon> =
        distinct.map(|polygon| polygon.iter().map(|point| to_index * (point - scan.origin)).collect()).collect();
    let [low, high] = extent(&indexed);
    let outside =
        |overhang: f64, axis: usize| low[axis] < -overhang || high[axis] > (scan.size[axis] - 1) as f64 + overhang;
    let across = if (0..3).any(|axis| outside(MAX_OVERHANG, axis)) { None } else { Some(slice_axis(&indexed)?) };
    let Some(across) = across.filter(|&axis| !outside(0.5, axis)) else {
        let [from, to]: [[f64; 3]; 2] = extent(polygons).map(Into::into);
        refuse!("lies outside the scan, wholly or in part. It runs from {from:.1?} to {to:.1?}; the scan has {scan}");
    };

    let bounds = [0, 1, 2].map(|axis| (low[axis] - 0.5) as usize..scan.size[axis].min((high[axis] + 1.5) as usize));
    let (along, down) = [(1, 2), (0, 2), (0, 1)][across];
    let mut mask = Mask::empty(bounds.clone().map(|bound| bound.len()));
    // Each crossing of a row is marked at the first voxel beyond it; a running parity then fills the row.
    for polygon in &indexed {
        let mut voxel = [0; 3];
        voxel[across] = polygon[0][across].round() as usize - bounds[across].start;
        for (a, b) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            let (a, b) = if a[down] <= b[down] { (a, b) } else { (b, a) };
            for row in a[down].ceil() as usize..bounds[down].end.min(b[down].ceil() as usize) {
                let crossing = a[along] + (row as f64 - a[down]) / (b[down] - a[down]) * (b[along] - a[along]);
                (voxel[along], voxel[down]) =
                    (crossing.ceil() as usize - bounds[along].start, row - bounds[down].start);
                if voxel[along] < mask.size[along] {
                    let place = mask.place(voxel);
                    mask.inside[place] ^= true;
                }
            }
        }
    }
    let step = [1, mask.size[0]][along];
    for line in mask.inside.chunks_mut(step * mask.size[along]) {
        (step..line.len()).for_each(|place| line[place] ^= line[place - step]);
    }
    Ok(Lesion::new(&bounds, &mask))
}

//! Label images. Their labels are discovered, because 255 is as common as 1.

use std::collections::BTreeMap;

use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::Bounds;

use super::{Budget, Stencil};
use crate::mask::{Mask, enclosing};
use crate::volume::Volume;

/// A whole-body segmentation has about 120. More labels than this is a scan.
const MAX_LABELS: usize = 200;

/// Calls `visit` with the label, the start and the length of each stretch of one label along x.
fn each_stretch(image: &Volume, mut visit: impl FnMut(u32, [usize; 3], usize) -> Result<()>) -> Result<()> {
    let [width, height, depth] = image.grid.size;
    let mut values = vec![0.0; width];
    for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))).filter(|&(y, z)| !image.is_blank(y, z)) {
        image.row([0, y, z], &mut values)?;
        let mut x = 0;
        for stretch in values.chunk_by(|a, b| a == b) {
            let (value, label) = (stretch[0], stretch[0] as u32);
            if f64::from(label) != value {
                refuse!("holds the value {value}; a mask has 0 outside and a positive whole number in each lesion");
            }
            if label > 0 {
                visit(label, [x, y, z], stretch.len())?;
            }
            x += stretch.len();
        }
    }
    Ok(())
}

pub fn stencils(image: &Volume, budget: &Budget) -> Result<Vec<(u32, Stencil)>> {
    let (mut found, mut stretches) = (BTreeMap::<u32, Bounds>::new(), Vec::new());
    each_stretch(image, |label, [x, y, z], length| {
        let here = [x..x + length, y..y + 1, z..z + 1];
        found.entry(label).and_modify(|bounds| *bounds = enclosing(bounds, &here)).or_insert(here);
        if found.len() > MAX_LABELS {
            refuse!("has more than {MAX_LABELS} labels, so it is an image and not a mask");
        }
        stretches.push((label, [x, y, z, length].map(|index| index as u16)));
        budget.spend(size_of::<(u32, [u16; 4])>())
    })?;
    budget.spend(found.values().map(|bounds| bounds.iter().map(|bound| bound.len()).product::<usize>()).sum())?;

    let blank =
        |(label, bounds): (u32, Bounds)| (label, (Mask::empty(bounds.clone().map(|bound| bound.len())), bounds));
    let mut masks: BTreeMap<u32, (Mask, Bounds)> = found.into_iter().map(blank).collect();
    for (label, stretch) in stretches {
        masks.entry(label).and_modify(|(mask, bounds)| {
            let first = mask.place([0, 1, 2].map(|axis| usize::from(stretch[axis]) - bounds[axis].start));
            mask.inside[first..][..stretch[3].into()].fill(true);
        });
    }
    Ok(masks
        .into_iter()
        .map(|(label, (mask, bounds))| (label, Stencil { grid: image.grid.cropped(&bounds), mask }))
        .collect())
}

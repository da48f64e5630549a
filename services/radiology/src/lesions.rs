use std::collections::BTreeMap;

use immunofuse_domain::{Result, refuse};

use crate::volume::{Bounds, Volume};

/// RECIST follows five lesions, and a full segmentation a few dozen. More labels than this is a scan.
const MAX_LESIONS: usize = 100;

pub struct Lesion {
    pub label: u32,
    /// In the mask's voxels.
    pub bounds: Bounds,
}

/// Every label of a mask, in order. They are discovered, because 255 is as common as 1.
pub fn find(mask: &Volume) -> Result<Vec<Lesion>> {
    let (mut values, mut found) = (vec![0.0; mask.grid.size[0]], BTreeMap::<u32, Bounds>::new());
    for (y, z) in mask.occupied_rows() {
        mask.row([0, y, z], &mut values);
        let mut end = 0;
        for stretch in values.chunk_by(|a, b| a == b) {
            let (value, label) = (stretch[0], stretch[0] as u32);
            let here = [end..end + stretch.len(), y..y + 1, z..z + 1];
            end += stretch.len();
            if f64::from(label) != value {
                refuse!("holds the value {value}; a mask has 0 outside and a positive whole number in each lesion");
            }
            if label > 0 {
                for (bound, here) in found.entry(label).or_insert_with(|| here.clone()).iter_mut().zip(here) {
                    *bound = bound.start.min(here.start)..bound.end.max(here.end);
                }
            }
        }
        if found.len() > MAX_LESIONS {
            refuse!("has more than {MAX_LESIONS} labels, so it is an image and not a mask");
        }
    }
    if found.is_empty() {
        refuse!("marks no lesion: every voxel is 0");
    }
    Ok(found.into_iter().map(|(label, bounds)| Lesion { label, bounds }).collect())
}

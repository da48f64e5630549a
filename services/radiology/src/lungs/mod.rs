//! The block of both lungs, for a scan with no contours.

mod segment;
mod windows;

use immunofuse_domain::catalogue::CHEST_VOLUME;
use immunofuse_domain::{Attachment, Block, CaseFile, Recipe, Result, RowKey, all_or_first_error};
use rayon::prelude::*;

use crate::formats::nrrd;
use crate::mask::Mask;
use crate::masks::Lesion;
use crate::recipe::Steps;
use crate::scan::Scan;
use crate::{lesions, preview};

/// The usual threshold of emphysema.
const LOW_ATTENUATION_HU: f64 = -950.0;
const SUMMARIES: [&str; 3] = ["volume_ml", "mean_hu", "low_attenuation_percent"];

/// On the scan's own voxels, in the order of [`SUMMARIES`].
fn summaries(scan: &Scan, lungs: &Lesion) -> Result<[f64; 3]> {
    let [xs, ys, zs] = &lungs.bounds;
    let in_slice = |(z, inside): (usize, &[bool])| {
        let values = scan.plane(xs, ys, z)?.0.into_iter().zip(inside).filter(|(_, inside)| **inside);
        Ok(values.fold([0.0; 3], |[count, sum, low], (value, _)| {
            [count + 1.0, sum + value, low + f64::from(value < LOW_ATTENUATION_HU)]
        }))
    };
    let slices = all_or_first_error(
        zs.clone().into_par_iter().zip(lungs.mask.inside.par_chunks(xs.len() * ys.len())).map(in_slice),
    )?;
    let [count, sum, low] = [0, 1, 2].map(|part| slices.iter().map(|slice| slice[part]).sum::<f64>());
    Ok([count * scan.volume.grid.voxel_mm3() / 1_000.0, sum / count, 100.0 * low / count])
}

fn on_whole_scan(lungs: &Lesion, size: [usize; 3]) -> Mask {
    let (mut whole, [xs, ys, zs]) = (Mask::empty(size), &lungs.bounds);
    for (row, inside) in lungs.mask.inside.chunks(xs.len()).enumerate() {
        let first = whole.place([xs.start, ys.start + row % ys.len(), zs.start + row / ys.len()]);
        whole.inside[first..][..xs.len()].copy_from_slice(inside);
    }
    whole
}

pub fn block(recipe: &Recipe, steps: Steps, file: &CaseFile, side: usize) -> Result<Block> {
    let mut scan = Scan::read(file)?;
    let (lungs, warnings) = file.read(|_| segment::lungs(&scan))?;
    let columns =
        SUMMARIES.into_iter().map(str::to_owned).chain(steps.parameters.columns()).map(|name| format!("lungs_{name}"));
    let mut block =
        Block::new(recipe.clone(), columns.collect(), Vec::new(), [scan.warnings.clone(), warnings].concat());
    if steps.volumes {
        let (grid, channels) = windows::volume(&scan, &lungs.bounds, side)?;
        let bytes: Vec<u8> = channels.iter().flat_map(|value| value.to_le_bytes()).collect();
        block.attachments.push(nrrd::write("lung-windows", &grid, "float", windows::WINDOWS.len(), &bytes)?);
        block.attachments.push(lesions::mask_file(
            "lungs",
            &scan.volume.grid,
            &on_whole_scan(&lungs, scan.volume.grid.size),
        )?);
    }
    block.attachments.extend(steps.previews.then(|| preview::of("lungs", &scan, &lungs, None)).transpose()?);
    if recipe.name == CHEST_VOLUME {
        let (windows, voxels) = (windows::volume(&scan, &lungs.bounds, side)?.1, side.pow(3));
        let values = (0..voxels).flat_map(|voxel| windows[voxel..].iter().step_by(voxels));
        let bytes = values.flat_map(|value| ((value * f32::from(u16::MAX)).round() as u16).to_le_bytes()).collect();
        block.attachments.push(Attachment { name: CHEST_VOLUME.into(), bytes });
    }
    let summaries = summaries(&scan, &lungs)?;

    scan.clip = steps.clip;
    let steps = Steps { volumes: false, perturbations: 0, ..steps };
    let mut measurement = lesions::measured(&scan, &lungs, &steps, "", &mut Vec::new())?.remove(0);
    measurement.values.splice(..0, summaries);
    block.rows.push(lesions::row(RowKey::Whole, "the lung region", measurement, block.columns.len()));
    Ok(block)
}

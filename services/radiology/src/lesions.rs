//! The block of a scan's lesions: a row for each as drawn, and one for each perturbed contour.

use immunofuse_domain::{Attachment, Block, BlockRow, CaseFile, Recipe, Result, RowKey, Warning, refuse};
use immunofuse_radiomics::Precision;
use immunofuse_radiomics::filters::Filter;

use crate::formats::{self, nrrd};
use crate::grid::Grid;
use crate::mask::Mask;
use crate::masks::{self, Chosen, Lesion};
use crate::measure::{self, Measurement};
use crate::recipe::Steps;
use crate::resample::{self, Patch};
use crate::scan::{NOT_HOUNSFIELD, Scan};
use crate::{perturb, preview};

pub fn mask_file(name: &str, grid: &Grid, mask: &Mask) -> Result<Attachment> {
    nrrd::write(name, grid, "uchar", 1, &mask.inside.iter().copied().map(u8::from).collect::<Vec<_>>())
}

fn volumes(name: &str, patch: &Patch, perturbed: &[Mask]) -> Result<Vec<Attachment>> {
    let values = patch.image.values.iter();
    let (kind, bytes): (_, Vec<u8>) = match patch.image.precision {
        Precision::Whole => ("int", values.flat_map(|&value| (value as i32).to_le_bytes()).collect()),
        Precision::Single => ("float", values.flat_map(|&value| (value as f32).to_le_bytes()).collect()),
        Precision::Double => ("double", values.flat_map(|value| value.to_le_bytes()).collect()),
    };
    let masks = [&patch.mask].into_iter().chain(perturbed).enumerate();
    let masks = masks.map(|(n, mask)| mask_file(&format!("{name}-contour-{n}"), &patch.grid, mask));
    [nrrd::write(name, &patch.grid, kind, 1, &bytes)].into_iter().chain(masks).collect()
}

/// The lesion as drawn, then each perturbed contour. What the recipe asks to see is added to `attachments`.
pub fn measured(
    scan: &Scan,
    lesion: &Lesion,
    steps: &Steps,
    name: &str,
    attachments: &mut Vec<Attachment>,
) -> Result<Vec<Measurement>> {
    let parameters = &steps.parameters;
    let filters: Vec<&Filter> = parameters.images.iter().map(|(filter, _)| filter).collect();
    let patch = |room_mm: f64| resample::patch(scan, lesion, parameters.sampling, &filters, room_mm);
    let Some(mut shown) = patch(0.0)? else {
        return Ok(vec![Measurement::too_small("is so small that no voxel of it remains after resampling")]);
    };
    let (mut measurements, mut perturbed) =
        (vec![measure::contour(parameters, &shown.image, &shown.mask)?], Vec::new());
    if steps.perturbations > 0 && !measurements[0].values.is_empty() {
        shown = patch(perturb::ROOM_MM)?.unwrap_or(shown);
        perturbed = perturb::contours(&shown.image, &shown.mask, steps.perturbations, steps.seed);
        measurements.extend(measure::contours(parameters, &shown.image, &perturbed)?);
    }
    if steps.volumes {
        attachments.extend(volumes(name, &shown, &perturbed)?);
    }
    Ok(measurements)
}

pub fn row(key: RowKey, subject: &str, measurement: Measurement, columns: usize) -> BlockRow {
    let mut values: Vec<Option<f64>> =
        measurement.values.into_iter().map(|value| value.is_finite().then_some(value + 0.0)).collect();
    values.resize(columns, None);
    let named = |warning: Warning| Warning::new(&warning.code, format!("{subject} {}", warning.message));
    BlockRow { key, values, warnings: measurement.warnings.into_iter().map(named).collect() }
}

fn placement_warnings(lesion: &Lesion, scan: &Grid) -> impl Iterator<Item = Warning> {
    let at_edge = (0..3).any(|axis| lesion.bounds[axis].start == 0 || lesion.bounds[axis].end == scan.size[axis]);
    let resampled = lesion
        .resampled
        .then(|| Warning::new("mask_resampled", "was drawn on other voxels, and moved to the scan's nearest"));
    resampled.into_iter().chain(
        at_edge.then(|| Warning::new("lesion_at_edge", "reaches the edge of the scan, so part of it may be missing")),
    )
}

fn add_lesion(block: &mut Block, scan: &Scan, steps: &Steps, chosen: Chosen, file_name: &str) -> Result<Option<usize>> {
    let Chosen { structure, site, doubt } = chosen;
    let lesion = structure.on(&scan.volume.grid)?;
    let mut measurements = vec![Measurement::too_small("covers no voxel of the scan")];
    if let Some(lesion) = &lesion {
        measurements = measured(scan, lesion, steps, file_name, &mut block.attachments)?;
        measurements[0].warnings.extend(placement_warnings(lesion, &scan.volume.grid));
        block.attachments.extend(steps.previews.then(|| preview::of(file_name, scan, lesion, site)).transpose()?);
    }
    for (perturbation, measurement) in (0..).zip(measurements) {
        let key = RowKey::Lesion { label: structure.label, name: structure.name.clone(), site, perturbation };
        let mut row = row(key, &format!("lesion {structure}"), measurement, block.columns.len());
        row.warnings.extend(doubt.clone());
        block.rows.push(row);
    }
    Ok(lesion.map(|lesion| lesion.bounds[2].start))
}

pub fn block(recipe: &Recipe, steps: &Steps, scan_file: &CaseFile, mask_files: &[&CaseFile]) -> Result<Block> {
    let read_masks = || mask_files.iter().map(|file| masks::read(file)).collect::<Result<Vec<_>>>();
    let (contents, masks) = rayon::join(|| scan_file.read(formats::open), read_masks);
    let (contents, masks) = (contents?, masks?);
    let mut scan = Scan::new(scan_file, contents, &masks.iter().map(|mask| &mask.reference).collect::<Vec<_>>())?;
    scan.clip = steps.clip;

    let mut block = Block::new(recipe.clone(), steps.parameters.columns(), Vec::new(), scan.warnings.clone());
    let mut slice_read = 0;
    for (number, (file, mask)) in (1..).zip(mask_files.iter().zip(&masks)) {
        let choice = |_: &_| {
            masks::choose(&mask.structures, file.facts.lesion_sites.as_deref(), steps.parameters.label.as_deref())
        };
        let (lesions, left_out) = file.read(choice)?;
        block.warnings.extend(left_out);
        for chosen in lesions {
            let (label, place) = (chosen.structure.label, format!("{file}: lesion {}", chosen.structure));
            let name = if number == 1 { format!("lesion-{label}") } else { format!("mask-{number}-lesion-{label}") };
            slice_read = add_lesion(&mut block, &scan, steps, chosen, &name)
                .map_err(|error| error.at(place))?
                .unwrap_or(slice_read);
        }
    }
    if block.rows.iter().flat_map(|row| &row.values).all(Option::is_none) {
        let causes: Vec<&str> =
            block.rows.iter().filter_map(|row| Some(row.warnings.first()?.message.as_str())).collect();
        refuse!("nothing can be measured: {}", causes.join("; "));
    }
    if !scan.is_hounsfield(slice_read)? {
        block.warnings.push(Warning::new(Warning::UNUSABLE_IMAGE, format!("{scan_file} {NOT_HOUNSFIELD}")));
    }
    Ok(block)
}

//! The features of one contour on a resampled box.

use std::borrow::Cow;

use immunofuse_domain::{Error, Result, Warning, all_or_first_error};
use immunofuse_radiomics::filters::Filter;
use immunofuse_radiomics::{Bounds, Image, Intensities, MAX_GREY_LEVELS, Measured, Region, cropped, shape};
use rayon::prelude::*;

use crate::mask::{Mask, widened};
use crate::recipe::{Parameters, Resegmentation, Threshold};

/// A cube of 3 mm: below this no voxel has all its neighbours, and texture is noise.
const MIN_LESION_MM3: f64 = 27.0;
/// From air to beyond calcified tumour. Soft tissue without its rescale intercept is about 1,050.
const POSSIBLE_MEAN_HU: std::ops::RangeInclusive<f64> = -1_100.0..=700.0;

pub struct Measurement {
    /// Empty if the contour is too small to measure.
    pub values: Vec<f64>,
    /// Each message continues from the lesion's name.
    pub warnings: Vec<Warning>,
}

impl Measurement {
    pub fn too_small(cause: &str) -> Self {
        Self { values: Vec::new(), warnings: vec![Warning::new(Warning::TOO_LITTLE_TISSUE, cause)] }
    }
}

pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}

fn resegmented(rule: &Resegmentation, image: &Image, mask: &Mask, values: &[f64]) -> Mask {
    let (origin, unit) = match rule.threshold {
        Threshold::Absolute => (0.0, 1.0),
        Threshold::Relative => (0.0, values.iter().copied().fold(f64::MIN, f64::max)),
        Threshold::Sigma => mean_and_deviation(values),
    };
    let [low, high] = rule.range.map(|bound| if bound.is_finite() { origin + unit * bound } else { bound });
    let inside = mask.inside.iter().zip(&image.values).map(|(&inside, value)| inside && (low..=high).contains(value));
    Mask { size: mask.size, inside: inside.collect() }
}

fn region(parameters: &Parameters, image: &Image, mask: &Mask) -> Result<Region, String> {
    let region = Region::new(mask.size, image.spacing_mm, &mask.inside).ok_or("has no voxel left to measure")?;
    let axes = region.bounds.iter().filter(|bound| bound.len() > 1).count();
    match (region.voxels, parameters.least_axes, parameters.too_few_voxels) {
        (1, ..) => Err("is one voxel, which has no shape or texture".into()),
        (_, least, _) if axes < least => {
            Err(format!("extends along {axes} of the 3 axes, and the recipe needs {least}"))
        }
        (voxels, _, too_few) if voxels <= too_few => {
            Err(format!("has {voxels} voxels, and the recipe needs over {too_few}"))
        }
        _ => Ok(region),
    }
}

/// The name and features of each image that a filter makes.
fn of_filter(
    filter: &Filter,
    intensities: Intensities,
    region: &Region,
    images: Vec<Vec<f64>>,
) -> Result<Vec<(String, Measured)>> {
    let of_image = |(values, name): (Vec<f64>, String)| {
        let measured = immunofuse_radiomics::measure(region, &values, intensities).map_err(|cause| {
            Error::invalid(format!(
                "has {} grey levels in its {name} image, and the limit is {MAX_GREY_LEVELS}; the scan is not in \
                 Hounsfield units, or the bins are too narrow",
                cause.levels
            ))
        })?;
        Ok((name, measured))
    };
    all_or_first_error(images.into_par_iter().zip(filter.images()).map(of_image))
}

/// `filtered` gives the images of the recipe's `n`th filter on a region.
fn measure(
    parameters: &Parameters,
    image: &Image,
    mask: &Mask,
    filtered: impl Fn(usize, &Region) -> Vec<Vec<f64>> + Sync,
) -> Result<Measurement> {
    let drawn = match region(parameters, image, mask) {
        Ok(region) => region,
        Err(cause) => return Ok(Measurement::too_small(&cause)),
    };
    let kept = parameters.resegmentation.as_ref().map(|rule| {
        region(parameters, image, &resegmented(rule, image, mask, &drawn.gather(image.size, &image.values)))
    });
    let kept = match kept.transpose() {
        Ok(region) => region,
        Err(cause) => return Ok(Measurement::too_small(&format!("{cause} after resegmentation"))),
    };
    let region = kept.as_ref().unwrap_or(&drawn);
    // Even when it keeps the drawn outline, pyradiomics cuts it to the box of what resegmentation left.
    let cut = parameters.resegmentation.as_ref().filter(|rule| !rule.for_shape).map(|_| mask.cropped(&region.bounds));
    let cut = cut.and_then(|mask| Region::new(mask.size, image.spacing_mm, &mask.inside));
    let outline = cut.as_ref().unwrap_or(region);
    let mean = drawn.places(image.size).flat_map(|places| &image.values[places]).sum::<f64>() / drawn.voxels as f64;
    let volume = region.voxels as f64 * region.voxel_mm3();

    let each_filter = parameters.images.par_iter().enumerate().with_max_len(1);
    let each_filter =
        each_filter.map(|(n, (filter, intensities))| of_filter(filter, *intensities, region, filtered(n, region)));
    let (images, shape) = rayon::join(|| all_or_first_error(each_filter), || shape::features(outline));
    let images: Vec<(String, Measured)> = images?.into_iter().flatten().collect();
    let features = images.iter().flat_map(|(_, image)| parameters.features.iter().map(|&place| image.values[place]));
    let listed = |test: fn(&Measured) -> bool| {
        images.iter().filter(|(_, image)| test(image)).map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let (single_bin, undefined) = (listed(|image| image.single_bin), listed(|image| image.values[0].is_nan()));
    let warnings = [
        (
            volume < MIN_LESION_MM3,
            Warning::TOO_LITTLE_TISSUE,
            format!("measures {volume:.0} mm3; texture needs at least {MIN_LESION_MM3}"),
        ),
        (
            !POSSIBLE_MEAN_HU.contains(&mean),
            Warning::UNUSABLE_IMAGE,
            format!("averages {mean:.0}, which is no tumour's value in Hounsfield units"),
        ),
        (
            !single_bin.is_empty(),
            "single_bin",
            format!("has one grey level, and so constants for texture, in {single_bin}"),
        ),
        (!undefined.is_empty(), "undefined_image", format!("is too thin or too flat to have a {undefined} image")),
    ];
    Ok(Measurement {
        values: parameters.shape.iter().map(|&place| shape[place]).chain(features).collect(),
        warnings: warnings
            .into_iter()
            .filter(|(applies, ..)| *applies)
            .map(|(_, code, message)| Warning::new(code, message))
            .collect(),
    })
}

pub fn contour(parameters: &Parameters, image: &Image, mask: &Mask) -> Result<Measurement> {
    measure(parameters, image, mask, |n, region| parameters.images[n].0.apply(image, region))
}

/// Several contours on one wide box. Each is measured as if it had been drawn on that box, and so on its own padded
/// part of it. A filter that reads only voxels within that part is computed once for them all.
pub fn contours(parameters: &Parameters, wide: &Image, masks: &[Mask]) -> Result<Vec<Measurement>> {
    let any = masks.iter().fold(Mask::empty(wide.size), |any, mask| any.combined(mask, |a, b| a | b));
    let Some(any) = Region::new(wide.size, wide.spacing_mm, &any.inside) else {
        return masks.iter().map(|mask| contour(parameters, wide, mask)).collect();
    };
    let is_scan = wide.part_of_scan.is_some();
    let share = |(filter, _): &(Filter, Intensities)| {
        (is_scan || filter.local_reach().is_some()).then(|| filter.apply(wide, &any))
    };
    let shared: Vec<Option<Vec<Vec<f64>>>> = parameters.images.par_iter().map(share).collect();
    let mut place_in_shared = vec![0_u32; wide.values.len()];
    any.places(wide.size).flatten().zip(0..).for_each(|(voxel, place)| place_in_shared[voxel] = place);

    let of_mask = |mask: &Mask| {
        let all: Bounds = wide.size.map(|size| 0..size);
        let part = mask
            .bounds()
            .filter(|_| !is_scan)
            .map_or(all, |tight| widened(&tight, [parameters.sampling.pad; 3], wide.size));
        let image = if is_scan { Cow::Borrowed(wide) } else { Cow::Owned(wide.cropped(&part)) };
        let places = cropped(&place_in_shared, wide.size, &part);
        measure(parameters, &image, &mask.cropped(&part), |n, region| {
            let clear_of_edges = |reach: usize| region.is_clear_of_edges(image.size, reach);
            let filter = &parameters.images[n].0;
            let Some(shared) =
                shared[n].as_ref().filter(|_| is_scan || filter.local_reach().is_some_and(clear_of_edges))
            else {
                return filter.apply(&image, region);
            };
            let places = region.gather(image.size, &places);
            shared.iter().map(|values| places.iter().map(|&place| values[place as usize]).collect()).collect()
        })
    };
    // One at a time: a contour's filters keep the threads busy, and memory stays that of one.
    masks.iter().map(of_mask).collect()
}

//! pyradiomics parameter files. A setting is honoured or refused, never ignored: an ignored one would give other
//! numbers under the same names.

use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::filters::{Filter, Pointwise, Wavelet};
use immunofuse_radiomics::{Binning, Intensities, MAX_GREY_LEVELS, feature_names, shape};
use serde_json::{Number, Value};

use super::fields::Fields;
use super::{Parameters, Resegmentation, Threshold};
use crate::resample::{Interpolator, Sampling};

const MAX_SIGMAS: usize = 20;
/// Those that an image type may also state for itself.
const IMAGE_DEFAULTS: [(&str, &str); 14] = [
    ("distances", "[1]"),
    ("force2D", "false"),
    ("force2Ddimension", "0"),
    ("symmetricalGLCM", "true"),
    ("weightingNorm", "None"),
    ("gldm_a", "0"),
    ("level", "1"),
    ("start_level", "0"),
    ("lbp2DRadius", "1"),
    ("lbp2DSamples", "8"),
    ("lbp2DMethod", "uniform"),
    ("lbp3DLevels", "2"),
    ("lbp3DIcosphereRadius", "1"),
    ("lbp3DIcosphereSubdivision", "1"),
];
/// SimpleITK's names and numbers.
const INTERPOLATORS: [(&str, Interpolator); 5] = [
    ("sitkBSpline", Interpolator::Spline),
    ("sitkLinear", Interpolator::Linear),
    ("sitkNearestNeighbor", Interpolator::Nearest),
    ("2", Interpolator::Linear),
    ("1", Interpolator::Nearest),
];

fn sampling(settings: &mut Fields) -> Result<Sampling> {
    let spacing_mm: Option<[f64; 3]> = settings.take("resampledPixelSpacing")?;
    if spacing_mm.iter().flatten().any(|&spacing| spacing != 0.0 && !(0.1..=20.0).contains(&spacing)) {
        refuse!("resampledPixelSpacing: use 0.1 to 20 mm, or 0 to keep an axis as it is");
    }
    // pyradiomics does not resample if the interpolator is written and left empty.
    let spacing_mm = spacing_mm.filter(|_| settings.0.get("interpolator") != Some(&Value::Null));
    let pre_crop = settings.take("preCrop")?.unwrap_or(false);
    Ok(Sampling {
        spacing_mm: spacing_mm.or(pre_crop.then_some([0.0; 3])),
        interpolator: settings.one_of("interpolator", &INTERPOLATORS)?.unwrap_or(Interpolator::Spline),
        pad: settings.within("padDistance", 0..=100)?.unwrap_or(5),
    })
}

fn resegmentation(settings: &mut Fields) -> Result<Option<Resegmentation>> {
    let modes = [("absolute", Threshold::Absolute), ("relative", Threshold::Relative), ("sigma", Threshold::Sigma)];
    let threshold = settings.one_of("resegmentMode", &modes)?.unwrap_or(Threshold::Absolute);
    let for_shape = settings.take("resegmentShape")?.unwrap_or(false);
    let range = match settings.take::<Vec<f64>>("resegmentRange")?.as_deref() {
        None => return Ok(None),
        Some(&[low]) => [low, f64::INFINITY],
        Some(&[a, b]) => [a.min(b), a.max(b)],
        Some(_) => refuse!("resegmentRange: give one or two numbers"),
    };
    Ok(Some(Resegmentation { threshold, range, for_shape }))
}

fn laplacians(sigmas: Vec<Number>) -> Result<Vec<Filter>> {
    if !(1..=MAX_SIGMAS).contains(&sigmas.len()) {
        refuse!("sigma: give from 1 to {MAX_SIGMAS} widths in mm, as in [1.0, 3.0]");
    }
    let filter = |sigma: Number| match sigma.as_f64().filter(|sigma| (0.1..=20.0).contains(sigma)) {
        Some(sigma_mm) => Ok(Filter::LaplacianOfGaussian { sigma_mm, written: sigma.to_string() }),
        None => refuse!("sigma: {sigma} is not honoured; use 0.1 to 20 mm"),
    };
    let mut filters: Vec<Filter> = Vec::new();
    for filter in sigmas.into_iter().map(filter) {
        filters.extend(Some(filter?).filter(|filter| !filters.contains(filter)));
    }
    Ok(filters)
}

/// `settings` are the image type's own over those of the whole file.
fn image_type(name: &str, mut settings: Fields) -> Result<Vec<(Filter, Intensities)>> {
    settings.defaults(&IMAGE_DEFAULTS)?;
    let width = Binning::Width(settings.within("binWidth", 1e-3..=1e4)?.unwrap_or(25.0));
    let binning = settings.within("binCount", 1..=MAX_GREY_LEVELS as u16)?.map_or(width, Binning::Count);
    let intensities = Intensities { binning, shift: settings.within("voxelArrayShift", -1e6..=1e6)?.unwrap_or(0.0) };
    let wavelet = settings.one_of("wavelet", &Wavelet::NAMED)?.unwrap_or(Wavelet::NAMED[0].1);
    let (sigmas, use_spacing) = (settings.take("sigma")?, settings.take("gradientUseSpacing")?.unwrap_or(true));
    settings.finish()?;
    let filters = match name {
        "Original" => vec![Filter::Original],
        "Exponential" => vec![Filter::Pointwise(Pointwise::Exponential)],
        "Logarithm" => vec![Filter::Pointwise(Pointwise::Logarithm)],
        "Square" => vec![Filter::Pointwise(Pointwise::Square)],
        "SquareRoot" => vec![Filter::Pointwise(Pointwise::SquareRoot)],
        "Gradient" => vec![Filter::Gradient { use_spacing }],
        "LBP2D" => vec![Filter::Lbp2d],
        "LBP3D" => vec![Filter::Lbp3d],
        "Wavelet" => wavelet.bands().map(Filter::Wavelet).collect(),
        "LoG" => laplacians(sigmas.unwrap_or_default())?,
        _ => refuse!(
            "is not an image type; use Original, LoG, Wavelet, Square, SquareRoot, Logarithm, Exponential, Gradient, \
             LBP2D or LBP3D"
        ),
    };
    Ok(filters.into_iter().map(|filter| (filter, intensities)).collect())
}

/// The places of the wanted features among the shape features followed by the others.
fn features(mut classes: Fields) -> Result<Vec<usize>> {
    let known: Vec<(&str, &str)> =
        shape::NAMES.into_iter().map(|name| ("shape", name)).chain(feature_names()).collect();
    if classes.0.is_empty() {
        return Ok((0..known.len()).collect());
    }
    let mut places = Vec::new();
    for class in known.chunk_by(|a, b| a.0 == b.0).map(|features| features[0].0) {
        let is_listed = classes.0.contains_key(class);
        let names: Vec<String> = classes.take(class)?.unwrap_or_default();
        if let Some(name) = names.iter().find(|name| !known.contains(&(class, name))) {
            refuse!("{class}: {name} is not honoured: it is misspelt, or one that pyradiomics has deprecated");
        }
        let is_wanted = |(family, feature): (&str, &str)| {
            family == class && (names.is_empty() || names.iter().any(|name| name == feature))
        };
        places.extend((0..known.len()).filter(|&place| is_listed && is_wanted(known[place])));
    }
    classes.finish().map(|()| places)
}

pub fn parse(file: Value) -> Result<Parameters> {
    let mut file = Fields::new(file)?;
    if file.0.is_empty() {
        refuse!("is empty");
    }
    let (mut settings, mut types, classes) =
        (file.section("setting")?, file.section("imageType")?, file.section("featureClass")?);
    file.finish()?;
    let (shape, others): (Vec<usize>, Vec<usize>) =
        features(classes)?.into_iter().partition(|&place| place < shape::NAMES.len());

    // Normalising would discard the Hounsfield scale. With it off, its two settings do nothing in pyradiomics either.
    settings.defaults(&[("normalize", "false"), ("label_channel", "0")])?;
    settings.take::<f64>("normalizeScale").and(settings.take::<f64>("removeOutliers"))?;
    // These change no feature: masks are always aligned in patient space, and no diagnostics are given.
    settings.take::<bool>("correctMask").and(settings.take::<bool>("additionalInfo"))?;
    settings.within("geometryTolerance", 0.0..=0.01)?;
    let mut parameters = Parameters {
        sampling: sampling(&mut settings)?,
        resegmentation: resegmentation(&mut settings)?,
        least_axes: settings.within("minimumROIDimensions", 1..=3)?.unwrap_or(2),
        too_few_voxels: settings.take("minimumROISize")?.unwrap_or(0),
        label: settings.take::<u32>("label")?.map(|label| label.to_string()),
        images: Vec::new(),
        shape,
        features: others.into_iter().map(|place| place - shape::NAMES.len()).collect(),
    };
    let original = image_type("Original", settings.clone())?;
    if types.0.is_empty() {
        parameters.images = original;
    }
    for name in types.0.keys().cloned().collect::<Vec<_>>() {
        let mut own = settings.clone();
        own.0.extend(types.section(&name)?.0);
        parameters.images.extend(image_type(&name, own).map_err(|error| error.at(&name))?);
    }
    if parameters.features.is_empty() {
        parameters.images.clear();
    }
    Ok(parameters)
}

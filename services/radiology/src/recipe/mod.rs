//! A recipe's name and settings as the steps to take.

mod fields;
mod parameters;

use std::io::Read;

use immunofuse_domain::catalogue::{CHEST_VOLUME, CT_RECIPES};
use immunofuse_domain::{Error, Recipe, Result, refuse, table};
use immunofuse_radiomics::filters::Filter;
use immunofuse_radiomics::{Intensities, feature_names, shape};
use serde_json::{Value, json};

use crate::resample::Sampling;

/// The name of any recipe that comes from a parameter file. The file is its `parameters` setting, as JSON.
const FROM_FILE: &str = "pyradiomics";
const SETTINGS: [&str; 9] =
    ["parameters", "label", "clip", "perturbations", "seed", "previews", "volumes", "region", "side"];
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_PERTURBATIONS: u32 = 100;
/// Our reading of the window in the name of the study's feature table.
const VANGURI_CLIP_HU: &str = "-1350,250";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Threshold {
    Absolute,
    /// A multiple of the lesion's greatest value.
    Relative,
    /// Standard deviations from the lesion's mean.
    Sigma,
}

/// Keeps the voxels within a range of values.
pub struct Resegmentation {
    pub threshold: Threshold,
    pub range: [f64; 2],
    pub for_shape: bool,
}

/// What a parameter file decides.
pub struct Parameters {
    pub sampling: Sampling,
    pub resegmentation: Option<Resegmentation>,
    /// A lesion must be thicker than one voxel on this many axes, and have more than this many voxels.
    pub least_axes: usize,
    pub too_few_voxels: usize,
    pub images: Vec<(Filter, Intensities)>,
    /// Places among [`shape::NAMES`] and among [`feature_names`].
    pub shape: Vec<usize>,
    pub features: Vec<usize>,
    pub label: Option<String>,
}

impl Parameters {
    pub fn columns(&self) -> Vec<String> {
        let (names, mut columns): (Vec<_>, Vec<_>) = (
            feature_names().collect(),
            self.shape.iter().map(|&place| format!("original_shape_{}", shape::NAMES[place])).collect(),
        );
        for image in self.images.iter().flat_map(|(filter, _)| filter.images()) {
            columns.extend(self.features.iter().map(|&place| format!("{image}_{}_{}", names[place].0, names[place].1)));
        }
        columns
    }
}

pub struct Steps {
    pub parameters: Parameters,
    pub clip: Option<[f64; 2]>,
    pub perturbations: u32,
    pub seed: u64,
    pub previews: bool,
    pub volumes: bool,
    /// Both lungs are measured in place of lesions, and their volume for Deep-CT has this many voxels a side.
    pub lungs: Option<usize>,
}

/// Vanguri 2022 states the spacing. Its bin width of 20 is in the name of the study's feature table.
fn built_in(name: &str) -> Result<Value> {
    let all = ["Original", "Exponential", "Gradient", "LBP2D", "LBP3D", "Logarithm", "Square", "SquareRoot", "Wavelet"];
    let (images, bin_width, spacing) = match name {
        "original-107" => (&all[..1], 25, 1),
        "all-1688" | "vanguri-2022" => (&all[..], 20, 1),
        // They only help to interpret Deep-CT, and at 1 mm would cost more than it does.
        CHEST_VOLUME => (&all[..1], 25, 3),
        _ => {
            refuse!("radiology has no recipe '{name}'; use {}, or a pyradiomics parameter file", CT_RECIPES.join(", "))
        }
    };
    let images: Value = images.iter().map(|&image| (image, json!({}))).collect();
    Ok(
        json!({"imageType": images, "setting": {"resampledPixelSpacing": [spacing, spacing, spacing], "binWidth": bin_width}}),
    )
}

fn clip(text: &str) -> Result<[f64; 2]> {
    match text.split(',').map(|bound| bound.trim().parse::<i16>()).collect::<Vec<_>>()[..] {
        [Ok(low), Ok(high)] if low < high => Ok([low, high].map(f64::from)),
        _ => refuse!("clip: '{text}' is not two whole Hounsfield units, the lower first, such as -1350,250"),
    }
}

impl Steps {
    pub fn of(recipe: &Recipe) -> Result<Self> {
        recipe.check_settings(&SETTINGS[usize::from(recipe.name != FROM_FILE)..])?;
        let file =
            if recipe.name == FROM_FILE { recipe.setting("parameters", Value::Null)? } else { built_in(&recipe.name)? };
        let mut parameters = parameters::parse(file)?;
        parameters.label = recipe.settings.get("label").cloned().or(parameters.label);
        let stated_clip = recipe.settings.get("clip").map(String::as_str);
        let steps = Self {
            parameters,
            clip: stated_clip.or((recipe.name == "vanguri-2022").then_some(VANGURI_CLIP_HU)).map(clip).transpose()?,
            perturbations: recipe.setting("perturbations", 0)?,
            seed: recipe.setting("seed", 0)?,
            previews: recipe.setting("previews", false)?,
            volumes: recipe.setting("volumes", false)?,
            lungs: match recipe
                .setting("region", if recipe.name == CHEST_VOLUME { "lungs" } else { "lesions" }.to_owned())?
                .as_str()
            {
                "lesions" => None,
                "lungs" => Some(recipe.setting("side", 128)?),
                other => refuse!("region: '{other}' is neither lesions nor lungs"),
            },
        };
        if steps.perturbations > MAX_PERTURBATIONS {
            refuse!("perturbations: at most {MAX_PERTURBATIONS}");
        }
        if steps.lungs.is_some_and(|side| !(8..=256).contains(&side)) {
            refuse!("side: from 8 to 256 voxels");
        }
        Ok(steps)
    }
}

/// The recipe with this name, or in the pyradiomics parameter file (YAML or JSON) at this path.
pub fn recipe(name_or_path: &str) -> Result<Recipe> {
    if let Some(name) = CT_RECIPES.into_iter().find(|name| table::key(name) == table::key(name_or_path)) {
        return Ok(Recipe::named(name));
    }
    let Ok(file) = std::fs::File::open(name_or_path) else {
        return built_in(name_or_path).map(|_| Recipe::named(name_or_path));
    };
    let read = || {
        if file.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
            refuse!("is larger than {} MiB, so it is not a parameter file", MAX_FILE_BYTES >> 20);
        }
        let options = serde_saphyr::options! { with_snippet: false };
        let parsed: Value = serde_saphyr::from_reader_with_options((&file).take(MAX_FILE_BYTES), options)
            .map_err(|cause| Error::invalid(format!("is not YAML or JSON: {cause}")))?;
        parameters::parse(parsed.clone())?;
        Ok(Recipe::named(FROM_FILE).with("parameters", parsed))
    };
    read().map_err(|error| error.at(format!("parameter file {name_or_path}")))
}

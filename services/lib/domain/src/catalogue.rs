//! Which feature comes from which service, so that fusion can ask for a column without knowing how it is computed.

use crate::{Service, analyte, table};

pub const DRIVER_GENES: [&str; 11] =
    ["EGFR", "ALK", "ROS1", "RET", "MET", "ERBB2", "BRAF", "KRAS", "STK11", "KEAP1", "ARID1A"];

pub const PRIOR_THERAPY: &str = "prior_systemic_therapy";
/// NLR, or failing that an estimate of it from dNLR.
pub const NLR_OR_DNLR: &str = "nlr_or_dnlr";

/// The 24 grey-level co-occurrence features, by pyradiomics' names and in its order.
pub const GLCM_FEATURES: [&str; 24] = [
    "Autocorrelation",
    "ClusterProminence",
    "ClusterShade",
    "ClusterTendency",
    "Contrast",
    "Correlation",
    "DifferenceAverage",
    "DifferenceEntropy",
    "DifferenceVariance",
    "Id",
    "Idm",
    "Idmn",
    "Idn",
    "Imc1",
    "Imc2",
    "InverseVariance",
    "JointAverage",
    "JointEnergy",
    "JointEntropy",
    "MCC",
    "MaximumProbability",
    "SumAverage",
    "SumEntropy",
    "SumSquares",
];

/// The recipes that radiology has built in.
pub const CT_RECIPES: [&str; 3] = ["original-107", "all-1688", "vanguri-2022"];
/// The first word of a radiomics feature's name.
const CT_IMAGES: [&str; 9] =
    ["original", "exponential", "gradient", "lbp", "log", "logarithm", "square", "squareroot", "wavelet"];
const CT_FAMILIES: [&str; 8] = ["shape", "firstorder", "glcm", "gldm", "gldzm", "glrlm", "glszm", "ngtdm"];

/// Radiology's recipe for Deep-CT: the lungs' radiomics, and attached, their box as a cube. Its voxels run along x, y and
/// then z, each as three windows of 16 bits.
pub const CHEST_VOLUME: &str = "chest-volume";
/// Deep-CT's risk. Fusion computes it.
pub const DEEP_CT_SCORE: &str = "deep_ct_score";
pub const METASTASES: [&str; 5] =
    ["liver_metastasis", "adrenal_metastasis", "bone_metastasis", "brain_metastasis", "other_metastasis"];

/// Pathology's recipes besides its default.
pub const HE_TILES: &str = "he-tiles";
pub const TILE_GRID: &str = "tile-grid";
pub const TILE_IMAGE: &str = "tile-image";
pub const STAIN_VECTORS: &str = "stain-vectors";
pub const ANNOTATION_LAYERS: &str = "annotation-layers";

pub const TILE_COLUMNS: [&str; 4] = ["background_fraction", "normalised_r", "normalised_g", "normalised_b"];
/// They follow those, if they are asked for.
pub const NUCLEUS_COLUMNS: [&str; 4] =
    ["nucleus_count", "nucleus_density_per_mm2", "nucleus_area_um2", "nucleus_eccentricity"];
/// A full-resolution pixel's size is `mpp`, and the others are in such pixels: a tile's side, the first tile's corner,
/// and a pixel of the thumbnail.
pub const TILE_GRID_COLUMNS: [&str; 5] = ["tile_side", "mpp", "left", "top", "thumbnail_pixel"];
/// The mean over a case's H&E slides of their tumour tiles' probability of no benefit. Fusion computes it.
pub const HE_SCORE: &str = "he_score";

pub const PIXEL_INTENSITY: &str = "PixelIntensity";
pub const IHC_G_STATISTICS: [&str; 6] = ["min", "max", "mean", "variance", "skewness", "kurtosis"];
pub const IHC_A_MAPS: [&str; 2] = ["Autocorrelation", PIXEL_INTENSITY];
/// What IHC-A has beyond the statistics of IHC-G.
pub const IHC_A_EXTRA_STATISTICS: [&str; 3] = ["n", "lognorm_shape", "lognorm_scale"];

pub fn driver_column(gene: &str) -> String {
    format!("{}_driver", gene.to_ascii_lowercase())
}

/// One spelling for `MSK-IMPACT468`, `impact 468` and `IMPACT468@msk`.
pub fn panel_key(name: &str) -> String {
    let name = name.split_once('@').map_or(name, |(name, _)| name);
    table::key(name).replace('_', "").to_uppercase().trim_start_matches("MSK").to_owned()
}

fn summaries(maps: &[&str], statistics: &[&str]) -> Vec<String> {
    maps.iter().flat_map(|map| statistics.iter().map(move |statistic| format!("{map}_{statistic}"))).collect()
}

/// The 18 features that Vanguri 2022 calls IHC-A. The study's list is unpublished; this is our reading.
pub fn ihc_a() -> Vec<String> {
    summaries(&IHC_A_MAPS, &[&IHC_G_STATISTICS[..], &IHC_A_EXTRA_STATISTICS].concat())
}

/// The 150 features of IHC-G, likewise.
pub fn ihc_g() -> Vec<String> {
    summaries(&[&GLCM_FEATURES[..], &[PIXEL_INTENSITY]].concat(), &IHC_G_STATISTICS)
}

/// Whether a column is measured in blood, and so is of one day. ECOG, PD-L1 and TMB come with the labs too, but are not.
pub fn is_blood(column: &str) -> bool {
    ["nlr", "dnlr"].contains(&column) || analyte::BLOOD.iter().any(|analyte| analyte.column == column)
}

/// The service that computes a column, given in lower case. The table alone supplies any other.
pub fn service_of(column: &str) -> Option<Service> {
    let (prefix, rest) = column.split_once('_').unwrap_or((column, ""));
    let is_map = GLCM_FEATURES.iter().chain([&PIXEL_INTENSITY]).any(|map| map.eq_ignore_ascii_case(prefix));
    let is_statistic = rest.contains('*') || IHC_G_STATISTICS.contains(&rest) || IHC_A_EXTRA_STATISTICS.contains(&rest);
    let names_family = rest.contains('*') || rest.split('_').any(|word| CT_FAMILIES.contains(&word));
    if CT_IMAGES.contains(&prefix) && names_family {
        Some(Service::Radiology)
    } else if is_map && is_statistic {
        Some(Service::Pathology)
    } else if rest == "driver" || ["tmb", "nonsynonymous_count"].contains(&column) {
        Some(Service::Genomics)
    } else if ["nlr", "dnlr", NLR_OR_DNLR].contains(&column) || analyte::by_column(column).is_some() {
        Some(Service::LabSeries)
    } else {
        None
    }
}

//! What can be asked of a cohort. Each option is declared once, for the command line and for HTTP.

use std::fmt;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalogue::{DEEP_CT_SCORE, HE_SCORE};
use crate::{Outcome, table};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Dyam,
    Uniform,
    Logistic,
    LogisticAverage,
    Mil,
    Simta,
    Recurrent,
    Tiles,
    Cox,
    SurvivalForest,
    BoostedCox,
    DeepCt,
    Auto,
}

impl Method {
    /// Whether it reads each dated modality as a series, and predicts as of any day.
    pub fn is_serial(self) -> bool {
        matches!(self, Self::Simta | Self::Recurrent)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Penalty {
    None,
    Lasso,
    Ridge,
    ElasticNet,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    #[default]
    Radiomics,
    Stepwise,
    None,
}

/// Deep-CT's size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    Small,
    Paper,
}

/// How Deep-CT's subnetworks are joined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Ensemble {
    Voting,
    Attention,
    Clustering,
    #[default]
    Trees,
}

impl Ensemble {
    pub const ALL: [Self; 4] = [Self::Voting, Self::Attention, Self::Clustering, Self::Trees];
}

fn write_name(choice: &impl ValueEnum, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    choice.to_possible_value().map_or(Ok(()), |value| formatter.write_str(value.get_name()))
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, formatter)
    }
}

impl fmt::Display for Penalty {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, formatter)
    }
}

impl fmt::Display for Ensemble {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(self, formatter)
    }
}

/// How Deep-CT is made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct ChestDesign {
    /// Deep-CT's size: small, the default, trains on two cores, and paper wants a GPU
    #[arg(long, ignore_case = true)]
    pub preset: Option<Preset>,
    /// How its subnetworks are joined; trees by default
    #[arg(long, ignore_case = true)]
    pub ensemble: Option<Ensemble>,
    /// The most epochs of each of its networks, in place of the preset's
    #[arg(long, value_name = "N")]
    pub ct_epochs: Option<u32>,
    /// The scans in one step, likewise
    #[arg(long, value_name = "N")]
    pub ct_batch: Option<u32>,
}

/// How a classifier of tiles is made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct TileDesign {
    /// inception-v3 (the default), resnet18, resnet50, dinov2-small, OWNER/NAME on the Hugging Face hub, or on the command
    /// line a folder. Add @SHA256 to check its weights
    #[arg(long, value_name = "NAME|DIR")]
    pub encoder: Option<String>,
    /// Train the whole encoder, with augmentation, and not only a head on it. It wants a GPU
    #[arg(long)]
    pub fine_tune: bool,
    /// Of fine-tuning; 10 by default
    #[arg(long, value_name = "N")]
    pub epochs: Option<u32>,
    /// Its peak learning rate; 0.00005 by default
    #[arg(long, value_name = "X")]
    pub rate: Option<f64>,
    /// The most tiles to learn from on each slide, or each layer of its annotations; 200 by default
    #[arg(long, value_name = "N")]
    pub tiles: Option<u32>,
    /// Micrometres per pixel: to cut tiles at, 0.5 by default, or that labelled images have
    #[arg(long, value_name = "X")]
    pub resolution: Option<f64>,
}

/// What is fitted, and how it is validated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Design {
    /// The default is dyam for a response, and cox for pfs and os
    #[arg(long, value_name = "M", ignore_case = true)]
    pub method: Option<Method>,
    /// response (CR or PR; the default), disease-control (also SD), pfs or os (the default for deep-ct)
    #[arg(long, value_name = "O")]
    pub outcome: Option<Outcome>,
    /// NAME=COLUMN,... A column may hold a *, or be radiomics, a CT recipe, ihc-a, ihc-g, he_score, deep_ct_score,
    /// labs, visits, log(COLUMN) or sqrt(COLUMN). The default is the standard ones that the cohort has
    #[arg(long = "modality", value_name = "NAME=COLUMN,...")]
    pub modalities: Vec<String>,
    /// Likewise, but read at every visit and summarised by SimTA. simta and recurrent read any dated modality so
    #[arg(long, value_name = "NAME=COLUMN,...")]
    pub series: Vec<String>,
    /// A series learns each assessment from data at least this many days before it; 90 by default
    #[arg(long, value_name = "DAYS")]
    pub horizon: Option<u16>,
    /// Settings of a series' network to try by random search in each fold; 6 by default, and 1 is the usual ones
    #[arg(long, value_name = "N")]
    pub trials: Option<u32>,
    /// original-107, all-1688, vanguri-2022, or on the command line a pyradiomics parameter file
    #[arg(long, value_name = "NAME|FILE")]
    pub ct_recipe: Option<String>,
    /// The site's optical densities of haematoxylin and DAB, as from `features stains`
    #[arg(long, value_name = "HR,HG,HB,DR,DG,DB")]
    pub stains: Option<String>,
    #[command(flatten)]
    pub slides: TileDesign,
    #[command(flatten)]
    pub chest: ChestDesign,
    /// A model from `tiles train`, to find the tumour on slides of its stain that have no annotation
    #[arg(long, value_name = "MODEL")]
    pub tissue: Vec<String>,
    /// Leave out patients whose best response was stable disease, as Johannet 2021 does
    #[arg(long)]
    pub without_stable: bool,
    /// Feature selection within each fold. stepwise is backward elimination after that of radiomics, the default
    #[arg(long, ignore_case = true)]
    pub select: Option<Selection>,
    /// Perturbed contours of each lesion, to tell which radiomics are robust; 10 by default
    #[arg(long, value_name = "N")]
    pub perturbations: Option<u32>,
    /// The default is elastic-net for logistic, ridge for tiles, and none for cox
    #[arg(long, ignore_case = true)]
    pub penalty: Option<Penalty>,
    /// Of the penalty: 1 over scikit-learn's C. The default is 10 for logistic, 1 for tiles, and for cox is cross-validated
    #[arg(long, value_name = "X")]
    pub strength: Option<f64>,
    /// The default is 200 in a forest and 100 in boosting
    #[arg(long, value_name = "N")]
    pub trees: Option<u32>,
    /// The fewest patients in a tree's leaf; by default 3 to 15 in a forest, by the cohort's size, and 1 in boosting
    #[arg(long, value_name = "N")]
    pub leaf_size: Option<u32>,
    /// 10 by default, and 5 with a series or H&E slides
    #[arg(long, value_name = "N")]
    pub folds: Option<u32>,
    /// 10 by default, 3 with a series or H&E slides, and 1 with fine-tuning
    #[arg(long, value_name = "N")]
    pub repeats: Option<u32>,
    /// Cross-validations with shuffled outcomes; by default 20 in a study with neither, and otherwise none
    #[arg(long, value_name = "N")]
    pub permutations: Option<u32>,
    /// Random 90/10 splits; by default 100 in a study with neither, and otherwise none
    #[arg(long, value_name = "N")]
    pub subsamples: Option<u32>,
    #[arg(long, value_name = "N", default_value_t)]
    pub seed: u64,
}

impl Design {
    pub fn is_serial(&self) -> bool {
        self.method.is_some_and(Method::is_serial)
    }

    pub fn has_series(&self) -> bool {
        self.is_serial() || !self.series.is_empty()
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome.unwrap_or(if self.method == Some(Method::DeepCt) { Outcome::Os } else { Outcome::default() })
    }

    /// Whether a modality names a column.
    pub fn names(&self, wanted: &str) -> bool {
        let columns =
            self.modalities.iter().filter_map(|text| text.split_once('=')).flat_map(|(_, all)| all.split(','));
        columns.map(table::key).any(|column| column == wanted)
    }

    /// Whether a response classifier is trained on H&E tiles.
    pub fn has_he(&self) -> bool {
        self.method == Some(Method::Tiles) || self.slides != TileDesign::default() || self.names(HE_SCORE)
    }

    /// Whether Deep-CT is trained.
    pub fn has_chest(&self) -> bool {
        self.method == Some(Method::DeepCt) || self.chest != ChestDesign::default() || self.names(DEEP_CT_SCORE)
    }
}

/// The columns that results are broken down by.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Breakdown {
    /// Report each of this column's groups; by default sex, age, ECOG, line, histology and PD-L1
    #[arg(long = "subgroup", value_name = "COLUMN", value_delimiter = ',')]
    pub subgroups: Vec<String>,
    /// Adjust hazard ratios for this column; by default the usual clinical ones that nine in ten patients have
    #[arg(long = "covariate", value_name = "COLUMN", value_delimiter = ',')]
    pub covariates: Vec<String>,
    /// Test whether the score's effect differs between this column's treatments
    #[arg(long, value_name = "COLUMN")]
    pub treatment: Option<String>,
}

/// What a trained model gives, and whom it is for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema, Args)]
#[serde(default, deny_unknown_fields)]
pub struct Purpose {
    /// Also give survival curves for pfs, os or both, each from a Cox model of the same modalities
    #[arg(long, value_name = "O,O", value_delimiter = ',')]
    pub curves: Vec<Outcome>,
    /// The patients' cancer, if the cohort has no cancer_type column
    #[arg(long)]
    pub cancer_type: Option<String>,
    /// The patients' stages, such as III,IV, if the cohort has no stage column
    #[arg(long, value_delimiter = ',')]
    pub stages: Vec<String>,
    /// The model is not for concurrent chemotherapy, if the cohort has no regimen column
    #[arg(long)]
    pub without_chemotherapy: bool,
    /// Whom the model is for, and credit for the data
    #[arg(long, default_value = "")]
    pub description: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "task", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Task {
    /// Estimate how well a method would do.
    CrossValidate {
        #[serde(default)]
        design: Design,
        #[serde(default)]
        breakdown: Breakdown,
    },
    /// Compare every modality and combination with PD-L1, TMB and LORIS.
    Study {
        #[serde(default)]
        design: Design,
        #[serde(default)]
        breakdown: Breakdown,
    },
    /// Train and calibrate a model.
    Train {
        /// A name that is in use gets a further version, which serves once it is promoted.
        name: String,
        #[serde(default)]
        design: Design,
        #[serde(default)]
        purpose: Purpose,
    },
    /// Test a locked model.
    Evaluate {
        model: String,
        /// The model's own by default.
        outcome: Option<Outcome>,
        #[serde(default)]
        breakdown: Breakdown,
    },
    /// Make a new version of a model, whose probabilities and curves fit this cohort.
    Recalibrate { model: String, name: String },
}

impl Task {
    /// The model that it reads.
    pub fn model(&self) -> Option<&str> {
        match self {
            Self::Evaluate { model, .. } | Self::Recalibrate { model, .. } => Some(model),
            _ => None,
        }
    }

    pub fn model_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Evaluate { model, .. } | Self::Recalibrate { model, .. } => Some(model),
            _ => None,
        }
    }

    /// The model that it makes.
    pub fn new_name(&self) -> Option<&str> {
        match self {
            Self::Train { name, .. } | Self::Recalibrate { name, .. } => Some(name),
            _ => None,
        }
    }
}

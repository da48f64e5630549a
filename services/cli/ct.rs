//! `immunofuse features ct` and `immunofuse features lungs`.

use std::path::PathBuf;

use clap::Args;
use immunofuse_domain::{Block, CaseFile, FileKind, Recipe, Service};

use crate::features::{file_with, save, with_settings};

#[derive(Args)]
struct Scan {
    /// A DICOM folder, zip or file, or NIfTI, NRRD or MHA
    image: PathBuf,
    /// original-107, all-1688, vanguri-2022, or a pyradiomics parameter file
    #[arg(long, default_value = "original-107", value_name = "NAME|FILE")]
    recipe: String,
    /// Which series of a DICOM study, by number or UID
    #[arg(long, value_name = "N|UID")]
    series: Option<String>,
    /// Limit Hounsfield units to this range before resampling
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true)]
    clip: Option<String>,
    /// Save a picture of each region with its contour here
    #[arg(long, value_name = "DIR")]
    previews: Option<PathBuf>,
    /// Save the volumes and masks that were made here, as NRRD
    #[arg(long, value_name = "DIR")]
    volumes: Option<PathBuf>,
}

#[derive(Args)]
pub struct Lesions {
    #[command(flatten)]
    scan: Scan,
    /// A label image, an RTSTRUCT or a DICOM SEG
    mask: PathBuf,
    /// Only the structure with this label or name
    #[arg(long, value_name = "N|NAME")]
    label: Option<String>,
    /// Which structures are lesions, and where, as in "1=parenchymal;2=nodal"
    #[arg(long, value_name = "LABEL=SITE;...")]
    lesion_sites: Option<String>,
    /// Also measure this many perturbed contours of each lesion; Vanguri 2022 uses 10
    #[arg(long, value_name = "N")]
    perturbations: Option<String>,
    /// For the perturbations [default: 0]
    #[arg(long, value_name = "N", requires = "perturbations")]
    seed: Option<String>,
}

#[derive(Args)]
pub struct Lungs {
    #[command(flatten)]
    scan: Scan,
    /// Voxels along each side of the three-window volume [default: 128]
    #[arg(long, value_name = "N", requires = "volumes")]
    side: Option<String>,
}

impl Scan {
    fn extract(self, recipe: Recipe, mask: Option<CaseFile>) -> anyhow::Result<Block> {
        let wanted = |folder: &Option<PathBuf>| folder.as_ref().map(|_| "true".to_owned());
        let recipe = with_settings(
            recipe,
            [("clip", self.clip), ("previews", wanted(&self.previews)), ("volumes", wanted(&self.volumes))],
        );
        let files: Vec<CaseFile> =
            [file_with(FileKind::Ct, &self.image, [("series", self.series)])?].into_iter().chain(mask).collect();
        let block = crate::extractor(Service::Radiology).extract(&recipe, &files)?;
        for attachment in &block.attachments {
            save(
                attachment,
                if attachment.name.ends_with(".png") { &self.previews } else { &self.volumes }.as_deref(),
            )?;
        }
        Ok(block)
    }
}

impl Lesions {
    pub fn extract(self) -> anyhow::Result<Block> {
        let mask = file_with(FileKind::CtMask, &self.mask, [("lesion_sites", self.lesion_sites)])?;
        let settings = [("label", self.label), ("perturbations", self.perturbations), ("seed", self.seed)];
        let recipe = with_settings(immunofuse_radiology::recipe(&self.scan.recipe)?, settings);
        self.scan.extract(recipe, Some(mask))
    }
}

impl Lungs {
    pub fn extract(self) -> anyhow::Result<Block> {
        let recipe = immunofuse_radiology::recipe(&self.scan.recipe)?.with("region", "lungs");
        self.scan.extract(with_settings(recipe, [("side", self.side)]), None)
    }
}

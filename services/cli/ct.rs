//! `immunofuse features ct` and `immunofuse features lungs`.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use immunofuse_domain::{Block, CaseFile, FileKind, Service};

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

fn with_fact(mut file: CaseFile, name: &str, text: Option<String>) -> anyhow::Result<CaseFile> {
    text.map(|text| file.facts.set(name, &text)).transpose()?;
    Ok(file)
}

impl Scan {
    fn extract(self, mask: Option<CaseFile>, settings: &[(&str, Option<String>)]) -> anyhow::Result<Block> {
        let mut recipe = immunofuse_radiology::recipe(&self.recipe)?;
        let wanted = |folder: &Option<PathBuf>| folder.as_ref().map(|_| "true".to_owned());
        let own = [("clip", self.clip), ("previews", wanted(&self.previews)), ("volumes", wanted(&self.volumes))];
        recipe
            .settings
            .extend(own.iter().chain(settings).filter_map(|(name, text)| Some(((*name).to_owned(), text.clone()?))));
        let scan = with_fact(CaseFile::local(FileKind::Ct, &self.image), "series", self.series)?;
        let files: Vec<CaseFile> = [scan].into_iter().chain(mask).collect();

        let block = crate::extractor(Service::Radiology).extract(&recipe, &files)?;
        for attachment in &block.attachments {
            let folder = if attachment.name.ends_with(".png") { &self.previews } else { &self.volumes };
            let folder = folder.as_ref().context("an attachment was not asked for")?;
            let saved =
                fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(&attachment.name), &attachment.bytes));
            saved.with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        Ok(block)
    }
}

impl Lesions {
    pub fn extract(self) -> anyhow::Result<Block> {
        let mask = with_fact(CaseFile::local(FileKind::CtMask, &self.mask), "lesion_sites", self.lesion_sites)?;
        self.scan
            .extract(Some(mask), &[("label", self.label), ("perturbations", self.perturbations), ("seed", self.seed)])
    }
}

impl Lungs {
    pub fn extract(self) -> anyhow::Result<Block> {
        self.scan.extract(None, &[("region", Some("lungs".into())), ("side", self.side)])
    }
}

//! `immunofuse features ihc`, `he`, `stains` and `layers`.

use std::path::PathBuf;

use clap::Args;
use immunofuse_domain::catalogue::{ANNOTATION_LAYERS, HE_TILES, STAIN_VECTORS};
use immunofuse_domain::{Block, CaseFile, Extractor, FileKind, Recipe, Service};
use immunofuse_pathology::Pathology;

use crate::features::{file_with, save, with_settings};
use crate::progress;

#[derive(Args)]
struct Slide {
    /// SVS, NDPI, SCN, TIFF, OME-TIFF, DICOM (a file, folder or zip), PNG or JPEG
    slide: PathBuf,
    /// A mask image, or HALO, ImageScope or QuPath annotations
    #[arg(long, value_name = "FILE", alias = "annotations")]
    mask: Option<PathBuf>,
    /// Micrometres per pixel, if the slide does not record it
    #[arg(long, value_name = "X")]
    mpp: Option<String>,
    /// Which layers or classes of the annotations to use
    #[arg(long, value_name = "NAME,...", requires = "mask")]
    layers: Option<String>,
    /// Whether annotations count from the corner of the glass or of the scanned area
    #[arg(long, value_name = "glass|scan", requires = "mask")]
    origin: Option<String>,
    /// Which of several DICOM slides, by series number or UID
    #[arg(long, value_name = "N|UID")]
    series: Option<String>,
    /// Save a thumbnail and pictures of what was analysed here
    #[arg(long, value_name = "DIR")]
    previews: Option<PathBuf>,
}

#[derive(Args)]
pub struct Ihc {
    #[command(flatten)]
    slide: Slide,
    /// Optical densities of haematoxylin and DAB, as from `features stains`
    #[arg(long, value_name = "HR,HG,HB,DR,DG,DB")]
    stains: Option<String>,
}

#[derive(Args)]
pub struct He {
    #[command(flatten)]
    slide: Slide,
    /// Micrometres per pixel of the tiles [default: 0.5]
    #[arg(long, value_name = "X")]
    resolution: Option<String>,
    /// Also measure each tile's nuclei
    #[arg(long)]
    nuclei: bool,
    /// Keep this many tiles, at random
    #[arg(long, value_name = "N")]
    sample: Option<String>,
    /// For the sample [default: 0]
    #[arg(long, value_name = "N", requires = "sample")]
    seed: Option<String>,
}

#[derive(Args)]
pub struct Stains {
    /// IHC slides from one laboratory and scanner, some of them strongly stained
    #[arg(required = true, value_name = "SLIDE")]
    slides: Vec<PathBuf>,
    /// Micrometres per pixel, if the slides do not record it
    #[arg(long, value_name = "X")]
    mpp: Option<String>,
}

pub const PATHOLOGY: Pathology = Pathology { progress: |share| progress::show("the slide", share) };

impl Slide {
    fn extract(self, recipe: Recipe, [slide_kind, mask_kind]: [FileKind; 2]) -> anyhow::Result<Block> {
        let mut files = vec![file_with(slide_kind, &self.slide, [("mpp", self.mpp), ("series", self.series)])?];
        files.extend(
            self.mask
                .map(|mask| file_with(mask_kind, &mask, [("layers", self.layers), ("origin", self.origin)]))
                .transpose()?,
        );
        let recipe = with_settings(recipe, [("previews", self.previews.as_ref().map(|_| "true".into()))]);
        let block = progress::during(|| PATHOLOGY.extract(&recipe, &files))?;
        block.attachments.iter().try_for_each(|picture| save(picture, self.previews.as_deref()))?;
        Ok(block)
    }
}

impl Ihc {
    pub fn extract(self) -> anyhow::Result<Block> {
        let recipe = with_settings(Service::Pathology.default_recipe(), [("stains", self.stains)]);
        self.slide.extract(recipe, [FileKind::IhcSlide, FileKind::IhcMask])
    }
}

impl He {
    pub fn extract(self) -> anyhow::Result<Block> {
        let recipe = Recipe::named(HE_TILES).with("nuclei", self.nuclei);
        let recipe =
            with_settings(recipe, [("resolution", self.resolution), ("sample", self.sample), ("seed", self.seed)]);
        self.slide.extract(recipe, [FileKind::HeSlide, FileKind::HeMask])
    }
}

impl Stains {
    pub fn extract(self) -> anyhow::Result<Block> {
        let files = self.slides.iter().map(|slide| file_with(FileKind::IhcSlide, slide, [("mpp", self.mpp.clone())]));
        let files = files.collect::<anyhow::Result<Vec<_>>>()?;
        Ok(progress::during(|| PATHOLOGY.extract(&Recipe::named(STAIN_VECTORS), &files))?)
    }
}

pub fn layers(annotations: &std::path::Path) -> anyhow::Result<Block> {
    Ok(PATHOLOGY.extract(&Recipe::named(ANNOTATION_LAYERS), &[CaseFile::local(FileKind::IhcMask, annotations)])?)
}

//! What `tiles train` saves: a classifier of tissue, or of whatever else its tiles were labelled with.

use std::path::Path;

use immunofuse_domain::catalogue::TILE_IMAGE;
use immunofuse_domain::tiles::Stain;
use immunofuse_domain::{BlockRow, CaseFile, Error, FileKind, Recipe, Result, Tensor, Warning, refuse};
use immunofuse_stats::order;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::embedding::{CutSlide, embed_tiles, image_for};
use super::{Classifier, pictures};
use crate::ImageAccess;
use crate::model_files::{self, ModelFiles, Read};

/// Enough for every thread, and few enough to hold.
pub const IMAGES_AT_ONCE: usize = 256;

/// How well one class was told from the rest, in tiles that the classifier had not seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClassValidation {
    pub class: String,
    pub tiles: usize,
    pub auc: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TileModel {
    pub(super) format_version: u32,
    pub stain: Stain,
    /// The classes that are tumour.
    pub tumour: Vec<String>,
    pub validation: Vec<ClassValidation>,
    /// Whether tiles were held out by their patient or slide. If not, the validation flatters.
    pub validated_by_group: bool,
    pub synthetic: bool,
    pub(crate) classifier: Classifier,
}

pub struct TilePrediction {
    /// In the order of the classes, as if they were equally common.
    pub probabilities: Vec<f64>,
    pub row: BlockRow,
}

/// Each file's image. One that cannot be read spoils no other.
pub fn read_images(access: &dyn ImageAccess, reinhard: bool, paths: &[impl AsRef<Path> + Sync]) -> Vec<Result<Tensor>> {
    let recipe = Recipe::named(TILE_IMAGE).with("reinhard", reinhard);
    let read = |path: &Path| {
        let mut image = None;
        access.stream(&recipe, &[CaseFile::local(FileKind::HeSlide, path)], &mut |tile| Ok(_ = image.replace(tile)))?;
        image.ok_or_else(|| Error::internal("pathology gave no image"))
    };
    paths.par_iter().map(|path| read(path.as_ref())).collect()
}

impl TileModel {
    pub const MANIFEST_FILE: &str = "tiles.json";

    /// `read` gives any other of its files.
    pub fn from_files(manifest: Vec<u8>, read: Read) -> Result<Self> {
        let mut model: Self = model_files::parse(Self::MANIFEST_FILE, &manifest)?;
        model.classifier.load(&mut Vec::new(), read).map(|()| model)
    }

    pub fn read(folder: &Path) -> Result<Self> {
        model_files::read(folder, Self::MANIFEST_FILE, Self::from_files)
    }

    pub fn files(&self) -> Result<ModelFiles<'_>> {
        let manifest = serde_json::to_vec_pretty(self).map_err(Error::internal)?;
        Ok(ModelFiles::new(self.classifier.encoder.file(), Self::MANIFEST_FILE, manifest))
    }

    pub fn classes(&self) -> &[String] {
        &self.classifier.classes
    }

    /// Refuses a model that cannot tell what size of tile to cut from a slide.
    fn check_scale(&self) -> Result<()> {
        let remedy =
            "its tiles' size on a slide is not known; train it again on squares of one size, with --resolution";
        self.classifier.cut.checked().map(drop).map_err(|_| Error::invalid(remedy))
    }

    /// Refuses a model that cannot find a slide's tumour.
    pub(crate) fn check_finds_tumour(&self) -> Result<()> {
        if self.tumour.is_empty() {
            refuse!("none of its classes is named as tumour; train it again with --tumour CLASS");
        }
        self.check_scale()
    }

    /// A tile is of its likeliest class, as in the paper.
    pub(super) fn is_tumour(&self, embedding: &[f32]) -> bool {
        let likeliest = order(&self.classifier.head.probabilities(embedding)).pop();
        likeliest.is_some_and(|class| self.tumour.contains(&self.classes()[class]))
    }

    fn prediction(&self, mut row: BlockRow, embedding: &[f32]) -> TilePrediction {
        let warning = || Warning::new("out_of_range", "it is unlike 99 in 100 of the training tiles");
        row.warnings.extend(self.classifier.head.is_unfamiliar(embedding).then(warning));
        TilePrediction { probabilities: self.classifier.head.probabilities(embedding), row }
    }

    /// One result for each image file.
    pub fn predict_images(
        &self,
        access: &dyn ImageAccess,
        paths: &[impl AsRef<Path> + Sync],
    ) -> Result<Vec<Result<TilePrediction>>> {
        let (mut fates, Classifier { cut, encoder, .. }) = (Vec::new(), &self.classifier);
        let tiles = embed_tiles(encoder.get()?, None, |sink| {
            for image in paths.chunks(IMAGES_AT_ONCE).flat_map(|some| read_images(access, cut.reinhard, some)) {
                access.progress()("the images", fates.len() as f64 / paths.len() as f64);
                fates.push(image.as_ref().map(drop).map_err(Clone::clone));
                let Ok(mut image) = image else { continue };
                if cut.side > 0 && image.shape[..2] != [cut.side as u32; 2] {
                    let message =
                        format!("the training tiles were {0} x {0} pixels, so it may be at another scale", cut.side);
                    image.row.warnings.push(Warning::new("other_size", message));
                }
                sink(image)?;
            }
            Ok(())
        })?;
        let mut scored =
            tiles.rows.iter().zip(tiles.each()).map(|(row, embedding)| self.prediction(row.clone(), embedding));
        Ok(fates.into_iter().filter_map(|fate| fate.map(|()| scored.next()).transpose()).collect())
    }

    /// The class activation map of an image file, as a PNG.
    pub fn activation_map(&self, access: &dyn ImageAccess, path: &Path, class: usize) -> Result<Vec<u8>> {
        let image = read_images(access, self.classifier.cut.reinhard, &[path]).remove(0)?;
        pictures::activation_map(&self.classifier, &image_for(self.classifier.encoder.get()?, image)?, class)
    }

    /// Each tile of a slide, and if pictures are wanted a heat map for each class.
    pub fn predict_slide(
        &self,
        access: &dyn ImageAccess,
        slide: CaseFile,
    ) -> Result<(Vec<TilePrediction>, Vec<Vec<u8>>)> {
        self.check_scale().map_err(|error| error.at("the model"))?;
        let files = [slide];
        let slide = CutSlide::open(access, &files, self.classifier.cut, access.wants_pictures())?;
        let tiles = slide.embed(&slide.recipe(), self.classifier.encoder.get()?, None)?;
        let scored = Vec::from_iter(
            tiles.rows.iter().zip(tiles.each()).map(|(row, embedding)| self.prediction(row.clone(), embedding)),
        );
        let map = |class: usize| {
            pictures::heat_map(&slide, &tiles.rows, &Vec::from_iter(scored.iter().map(|it| it.probabilities[class])))
        };
        let maps = (0..self.classes().len()).filter(|_| access.wants_pictures()).map(map).collect::<Result<_>>()?;
        Ok((scored, maps))
    }
}

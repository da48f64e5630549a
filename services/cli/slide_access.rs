//! Slides and tile models as the command line reaches them: pathology in this process, and folders.

use std::path::{Path, PathBuf};

use immunofuse_domain::{Attachment, Block, CaseFile, Error, Extraction, Extractor, Recipe, Result, Service, Tensor};
use immunofuse_fusion::slides::{Asker, Progress, SlideAccess, TileModel};
use immunofuse_runtime::cache;

use crate::slides::PATHOLOGY;

pub struct LocalSlides {
    pub cache: Option<PathBuf>,
    pub pictures: Option<PathBuf>,
}

impl SlideAccess for LocalSlides {
    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        PATHOLOGY.extract(recipe, files)
    }

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        PATHOLOGY.stream(recipe, files, sink)
    }

    fn cached(&self, recipe: &Recipe, files: &[CaseFile], make: &dyn Fn() -> Result<Block>) -> Result<Block> {
        let Some(folder) = &self.cache else { return make() };
        cache::in_folder(
            folder,
            0,
            Extraction { service: Service::Pathology, recipe: recipe.clone(), files: files.into() },
            make,
        )
    }

    fn wants_pictures(&self) -> bool {
        self.pictures.is_some()
    }

    fn keep_picture(&self, _: &[CaseFile], name: &str, bytes: Vec<u8>) -> Result<()> {
        let saved = crate::features::save(&Attachment { name: name.into(), bytes }, self.pictures.as_deref());
        saved.map_err(|error| Error::invalid(format!("{error:#}")))
    }

    fn tile_model(&self, name: &str) -> Result<TileModel> {
        TileModel::read(Path::new(name))
    }

    fn asker(&self) -> Asker {
        Asker::Operator
    }

    fn progress(&self) -> Progress {
        crate::progress::show
    }
}

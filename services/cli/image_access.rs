//! Images, tile models and checkpoints as the command line reaches them: the services in this process, and folders.

use std::path::{Path, PathBuf};

use immunofuse_domain::{Attachment, Block, CaseFile, Error, Extraction, Extractor, Recipe, Result, Service, Tensor};
use immunofuse_fusion::slides::TileModel;
use immunofuse_fusion::{Asker, ImageAccess, Progress};
use immunofuse_networks::encoders::user_cache;
use immunofuse_runtime::cache;

use crate::slides::PATHOLOGY;

pub struct LocalImages {
    pub cache: Option<PathBuf>,
    pub pictures: Option<PathBuf>,
}

/// From the cache in a folder, or else by its service.
pub fn extract_cached(folder: &Path, extraction: &Extraction) -> Result<Block> {
    let extractor = crate::extractor(extraction.service);
    let extract = || extractor.extract(&extraction.recipe, &extraction.files);
    cache::in_folder(folder, extractor.revision(), extraction.clone(), &extract)
}

impl LocalImages {
    fn checkpoints(&self, training: &str) -> PathBuf {
        self.cache.clone().unwrap_or_else(user_cache).join("checkpoints").join(training)
    }
}

impl ImageAccess for LocalImages {
    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        let extraction = Extraction::of_image(recipe, files);
        match (&self.cache, extraction.service) {
            (Some(folder), Service::Radiology) => extract_cached(folder, &extraction),
            (_, service) => crate::extractor(service).extract(recipe, files),
        }
    }

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        PATHOLOGY.stream(recipe, files, sink)
    }

    fn cached(&self, recipe: &Recipe, files: &[CaseFile], make: &dyn Fn() -> Result<Block>) -> Result<Block> {
        let Some(folder) = &self.cache else { return make() };
        cache::in_folder(folder, 0, Extraction::of_image(recipe, files), make)
    }

    fn wants_pictures(&self) -> bool {
        self.pictures.is_some()
    }

    fn keep_picture(&self, _: &[CaseFile], name: &str, bytes: Vec<u8>) -> Result<()> {
        let saved = crate::features::save(&Attachment { name: name.into(), bytes }, self.pictures.as_deref());
        saved.map_err(|error| Error::invalid(format!("{error:#}")))
    }

    fn picture(&self, _: &[CaseFile], name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.pictures.as_ref().and_then(|folder| std::fs::read(folder.join(name)).ok()))
    }

    fn tile_model(&self, name: &str) -> Result<TileModel> {
        TileModel::read(Path::new(name))
    }

    fn checkpoint(&self, training: &str, network: &str) -> Result<Option<Vec<u8>>> {
        let kept = std::fs::read(self.checkpoints(training).join(network)).ok();
        Ok(kept.inspect(|_| crate::progress::note(format_args!("resuming {network} from its checkpoint"))))
    }

    fn keep_checkpoint(&self, training: &str, network: &str, bytes: Vec<u8>) -> Result<()> {
        cache::keep_private(&self.checkpoints(training), network, &bytes)
    }

    /// What cannot be removed costs only room.
    fn drop_checkpoints(&self, training: &str) -> Result<()> {
        std::fs::remove_dir_all(self.checkpoints(training)).or(Ok(()))
    }

    fn asker(&self) -> Asker {
        Asker::Operator
    }

    fn progress(&self) -> Progress {
        crate::progress::show
    }
}
